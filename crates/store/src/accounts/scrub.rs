//! Removes from SQLite's files what an erasure leaves behind. SQLite overwrites a deleted row, but its log has older
//! versions of the page, and a row that was once moved may have left a copy in the unused part of another.

use std::time::{Duration, Instant};

use crate::{
    db::{Driver, params},
    error::Result,
    store::Store,
    tx::Tx,
};

/// Present from an erasure until the file is compacted. It is `LOG` until the log has been emptied, and then `PAGES`.
const SETTING: &str = "erased_data_in";
const LOG: &[u8] = b"log";
const PAGES: &[u8] = b"pages";
const MAX_PURGE_TIME_AT_STOP: Duration = Duration::from_secs(5);

impl Tx<'_> {
    /// For a transaction that completes an erasure.
    pub(crate) fn scrub_later(&mut self) -> Result<()> {
        match self.is_postgres() {
            true => Ok(()),
            false => self.set_setting(SETTING, LOG),
        }
    }
}

impl Store {
    pub(super) async fn scrub_log(&self) -> Result<()> {
        let Driver::Sqlite(sqlite) = self.driver() else {
            return Ok(());
        };
        if self.setting(SETTING).await?.as_deref() == Some(LOG) {
            // First, so that an erasure that comes meanwhile is not forgotten.
            self.set_scrub_state(PAGES).await?;
            if !sqlite.empty_log().await.unwrap_or(false) {
                self.set_scrub_state(LOG).await?;
            }
        }
        Ok(())
    }

    /// Compacting stops all writes, so it waits until the server stops.
    pub(crate) async fn scrub_pages(&self) -> Result<()> {
        let Driver::Sqlite(sqlite) = self.driver() else {
            return Ok(());
        };
        let started = Instant::now();
        while started.elapsed() < MAX_PURGE_TIME_AT_STOP && self.purge_some().await? {}
        if self.setting(SETTING).await?.is_some() && sqlite.compact().await? {
            let mut tx = self.begin_global().await?;
            tx.defer("DELETE FROM settings WHERE name = $1", &params![SETTING])?;
            tx.commit().await?;
        }
        Ok(())
    }

    async fn set_scrub_state(&self, state: &[u8]) -> Result<()> {
        let mut tx = self.begin_global().await?;
        tx.set_setting(SETTING, state)?;
        tx.commit().await
    }
}
