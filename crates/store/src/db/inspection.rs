//! A look at a store that changes nothing in it, and works beside a running server.

use renderhook_model::Time;
use rusqlite::{Connection, OpenFlags};
use serde::Deserialize;

use super::{
    driver::{Database, Driver},
    migrate::{FORMAT, format},
};
use crate::error::{Error, Result};

#[derive(Default)]
pub struct Inspection {
    /// `None` if nothing has been stored yet.
    pub last_write: Option<Time>,
    /// The database server's own time.
    pub server_time: Option<Time>,
}

const SELECT_STATE: &str = "SELECT format, last_seq AS last_write FROM state";

#[derive(Deserialize)]
struct State {
    format: i64,
    last_write: Time,
}

/// Fails if this release could not open the store.
pub async fn inspect(database: Database) -> Result<Inspection> {
    let mut server_time = None;
    let state = match database {
        Database::Sqlite(path) if !path.try_exists()? => None,
        Database::Sqlite(path) => {
            let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
            Some(connection.query_row(SELECT_STATE, [], |row| {
                Ok(State {
                    format: row.get("format")?,
                    last_write: Time(row.get("last_write")?),
                })
            })?)
        }
        postgres => {
            let driver = Driver::open(postgres)?;
            let mut conn = driver.reader().await?;
            let now = "SELECT CAST(extract(epoch FROM clock_timestamp()) * 1000000 AS BIGINT)";
            server_time = Some(conn.one(now, &[]).await?);
            match format(&mut conn).await? {
                0 => None,
                _ => conn.find(SELECT_STATE, &[]).await?,
            }
        }
    };
    match state {
        Some(state) if state.format > FORMAT => Err(Error::NewerFormat {
            found: state.format,
            supported: FORMAT,
        }),
        _ => Ok(Inspection {
            last_write: state.map(|state| state.last_write),
            server_time,
        }),
    }
}
