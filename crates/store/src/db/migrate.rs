//! Brings the schema up to this release's format.

use super::{conn::Conn, driver::Driver, value::params};
use crate::error::{Error, Result};

/// The scripts of each format, oldest first. A released format's scripts never change.
#[rustfmt::skip]
pub(crate) const FORMATS: &[&[&str]] = &[
    &[
        include_str!("../../migrations/1/accounts.sql"),
        include_str!("../../migrations/1/delivery.sql"),
        include_str!("../../migrations/1/charts.sql"),
        include_str!("../../migrations/1/jobs.sql"),
        include_str!("../../migrations/1/designs.sql"),
        include_str!("../../migrations/1/statistics.sql"),
    ],
    &[include_str!("../../migrations/2/job_search.sql")],
];
pub(crate) const FORMAT: i64 = FORMATS.len() as i64;

/// One transaction under the write lock, so nodes that start together migrate once.
pub(crate) async fn migrate(driver: &Driver) -> Result<()> {
    let mut conn = driver.begin().await?;
    upgrade(&mut conn).await?;
    conn.commit().await
}

pub(crate) async fn upgrade(conn: &mut Conn) -> Result<()> {
    let found = format(conn).await?;
    let supported = FORMAT;
    if found > supported {
        return Err(Error::NewerFormat { found, supported });
    }
    if found < supported {
        require_unicode(conn).await?;
        for script in FORMATS[found as usize..].iter().copied().flatten() {
            conn.define(script).await?;
        }
        conn.execute("UPDATE state SET format = $1", &params![supported])
            .await?;
    }
    Ok(())
}

/// In another encoding, all would seem well until a customer's text held a character that it lacks.
async fn require_unicode(conn: &mut Conn) -> Result<()> {
    let sql = "SELECT current_setting('server_encoding') IN ('UTF8', 'SQL_ASCII')";
    if conn.is_postgres() && !conn.one::<bool>(sql, &[]).await? {
        return Err(Error::fault(
            "the database cannot hold all of Unicode; create one with ENCODING 'UTF8'",
        ));
    }
    Ok(())
}

/// Zero if there is no schema.
pub(crate) async fn format(conn: &mut Conn) -> Result<i64> {
    let has_schema = match conn.is_postgres() {
        false => "SELECT count(*) FROM sqlite_schema WHERE name = 'state'",
        true => {
            "SELECT count(*) FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'state'"
        }
    };
    if conn.one(has_schema, &[]).await? {
        conn.one("SELECT format FROM state", &[]).await
    } else {
        Ok(0)
    }
}
