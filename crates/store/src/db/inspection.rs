//! A look at a store that changes nothing in it, and works beside a running server.

use renderhook_model::Time;
use rusqlite::{Connection, OpenFlags};

use super::{
    driver::{Database, Driver},
    migrate::{format, require_supported},
};
use crate::error::Result;

#[derive(Default)]
pub struct Inspection {
    /// `None` if nothing has been stored yet.
    pub last_write: Option<Time>,
    /// The database server's own time.
    pub server_time: Option<Time>,
}

const SERVER_TIME: &str = "SELECT CAST(extract(epoch FROM clock_timestamp()) * 1000000 AS BIGINT)";

/// Keys follow the clock up, from where both stood when it was last checked. `last_seq` is the latest key.
fn select_last_write(format: i64, last_seq: &str) -> Result<String> {
    require_supported(format)?;
    match format {
        ..3 => Ok("SELECT last_seq FROM state".into()),
        _ => Ok(format!(
            "SELECT checked_at + {last_seq} - checked_seq FROM state"
        )),
    }
}

/// Fails if this release could not open the store.
pub async fn inspect(database: Database) -> Result<Inspection> {
    let mut inspection = Inspection::default();
    match database {
        Database::Sqlite(path) if !path.try_exists()? => {}
        Database::Sqlite(path) => {
            let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
            let number = |sql: &str| connection.query_row(sql, [], |row| row.get(0));
            let sql = select_last_write(number("SELECT format FROM state")?, "last_seq")?;
            inspection.last_write = Some(Time(number(&sql)?));
        }
        postgres => {
            let driver = Driver::open(postgres)?;
            let mut conn = driver.reader().await?;
            inspection.server_time = Some(conn.one(SERVER_TIME, &[]).await?);
            if let found @ 1.. = format(&mut conn).await? {
                let sql = select_last_write(found, "(SELECT last_value FROM row_keys)")?;
                inspection.last_write = conn.find(&sql, &[]).await?;
            }
        }
    }
    Ok(inspection)
}
