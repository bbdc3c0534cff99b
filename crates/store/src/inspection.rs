//! A look at a store that changes nothing in it, and works beside a running server.

use renderhook_model::Time;
use rusqlite::{Connection, OpenFlags};

use crate::{
    Database, Error, Result,
    db::Driver,
    migrate::{FORMAT, format},
};

#[derive(Default)]
pub struct Inspection {
    /// `None` if nothing has been stored yet.
    pub last_write: Option<Time>,
    /// The database server's own time.
    pub server_time: Option<Time>,
}

/// Fails if this release could not open the store.
pub async fn inspect(database: Database) -> Result<Inspection> {
    const STATE: &str = "SELECT format, last_seq FROM state";
    let (state, server_time): (Option<(i64, i64)>, _) = match database {
        Database::Sqlite(path) if !path.try_exists()? => (None, None),
        Database::Sqlite(path) => {
            let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
            (
                Some(connection.query_row(STATE, [], |row| Ok((row.get(0)?, row.get(1)?)))?),
                None,
            )
        }
        postgres => {
            let driver = Driver::open(postgres)?;
            let mut conn = driver.reader().await?;
            let state = match format(&mut conn).await? {
                0 => None,
                _ => {
                    conn.find(STATE, &[], |row| Ok((row.take()?, row.take()?)))
                        .await?
                }
            };
            let now = "SELECT CAST(extract(epoch FROM clock_timestamp()) * 1000000 AS BIGINT)";
            (state, Some(conn.one(now, &[]).await?))
        }
    };
    match state {
        Some((found, _)) if found > FORMAT => Err(Error::NewerFormat {
            found,
            supported: FORMAT,
        }),
        _ => Ok(Inspection {
            last_write: state.map(|(_, last_seq)| Time(last_seq)),
            server_time,
        }),
    }
}
