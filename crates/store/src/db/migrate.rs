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
    &[
        include_str!("../../migrations/3/accounts.sql"),
        include_str!("../../migrations/3/designs.sql"),
        include_str!("../../migrations/3/jobs.sql"),
        include_str!("../../migrations/3/state.sql"),
        include_str!("../../migrations/3/webhooks.sql"),
        include_str!("../../migrations/3/job_expiry.sql"),
        include_str!("../../migrations/3/support.sql"),
        include_str!("../../migrations/3/customers.sql"),
        include_str!("../../migrations/3/oauth.sql"),
        include_str!("../../migrations/3/batches.sql"),
        include_str!("../../migrations/3/operations.sql"),
    ],
];
pub(crate) const FORMAT: i64 = FORMATS.len() as i64;

/// One transaction under the global lock, so nodes that start together migrate once,
/// and a migration that is killed leaves the store as it was.
pub(crate) async fn migrate(driver: &Driver) -> Result<()> {
    loop {
        let mut conn = driver.begin_global().await?;
        match upgrade(&mut conn).await {
            Ok(()) => return conn.commit().await,
            Err(Error::LockTimeout) => tracing::info!(
                "waiting for a lock, which another node may hold while it migrates the store"
            ),
            Err(error) => return Err(error),
        }
    }
}

pub(crate) async fn upgrade(conn: &mut Conn) -> Result<()> {
    let found = format(conn).await?;
    require_supported(found)?;
    if found < FORMAT {
        require_unicode(conn).await?;
        if found > 0 {
            tracing::info!(from = found, to = FORMAT, "migrating the store");
        }
        // The session's planner settings suit small statements, and these copy whole tables.
        conn.define("-- postgres: SET LOCAL enable_seqscan = on; SET LOCAL enable_hashjoin = on;")
            .await?;
        for script in FORMATS[found as usize..].iter().copied().flatten() {
            conn.define(script).await?;
        }
        conn.execute("UPDATE state SET format = $1", &params![FORMAT])
            .await?;
    }
    Ok(())
}

pub(super) fn require_supported(found: i64) -> Result<()> {
    if found > FORMAT {
        return Err(Error::NewerFormat {
            found,
            supported: FORMAT,
        });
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::db::driver::Database;

    /// Account 4 is live. Account 2 is erased and not yet purged. Account 3 is gone, but got a row too late.
    const ROWS_OF_FORMAT_1: &str = "
        UPDATE state SET format = 1;
        INSERT INTO accounts VALUES (4, 'acct_4', 'Live', 'active', NULL);
        INSERT INTO purges VALUES (2, 'account');
        INSERT INTO jobs (seq, salt, account, output, status, credit, search_text, finished_at)
            VALUES (10, 0, 4, 'pdf', 'cancelled', 'none', 'old invoice', 11);
        INSERT INTO templates (seq, id, account, lowercase_name, tags, latest_version)
            VALUES (21, 'a', 4, '', '', 1), (22, 'b', 2, '', '', 1), (23, 'c', 3, '', '', 1);";

    #[tokio::test(flavor = "multi_thread")]
    async fn the_first_format_migrates_with_its_unfinished_erasures() {
        let folder = tempfile::tempdir().unwrap();
        let driver = Driver::open(Database::Sqlite(folder.path().join("store.db"))).unwrap();
        let mut conn = driver.begin_global().await.unwrap();
        for script in FORMATS[0].iter().chain([&ROWS_OF_FORMAT_1]) {
            conn.define(script).await.unwrap();
        }
        upgrade(&mut conn).await.unwrap();
        assert_eq!(format(&mut conn).await.unwrap(), FORMAT);
        for (sql, expected) in [
            ("SELECT seq FROM accounts WHERE status = 'erased'", vec![2]),
            (
                "SELECT created_at FROM templates ORDER BY seq",
                vec![21, 22],
            ),
            (
                "SELECT seq FROM jobs INDEXED BY jobs_by_output WHERE search_text = 'old invoice'",
                vec![10],
            ),
            ("SELECT count(*) FROM pragma_foreign_key_check", vec![0]),
        ] {
            assert_eq!(
                conn.query::<i64>(sql, &[]).await.unwrap(),
                expected,
                "{sql}"
            );
        }
    }
}
