//! Archives and restores templates and brand kits, which have the same two columns for it.

use renderhook_model::{ArchivePeriod, Time};
use serde::Deserialize;

use crate::{
    db::params,
    error::{Error, Result},
    tx::Tx,
};

const MAX_PAST_PERIODS: usize = 100;

#[derive(Deserialize)]
pub(super) struct ArchiveColumns {
    pub(super) archived_at: Option<Time>,
    past_archives: Option<String>,
}

impl ArchiveColumns {
    /// Oldest first.
    pub(super) fn history(&self) -> Result<Vec<ArchivePeriod>> {
        let past = self.past_archives.as_deref().unwrap_or("[]");
        let mut periods: Vec<_> = serde_json::from_str(past).map_err(Error::fault)?;
        periods.extend(self.archived_at.map(|archived_at| ArchivePeriod {
            archived_at,
            restored_at: None,
        }));
        Ok(periods)
    }
}

impl Tx<'_> {
    /// Does nothing if the row is in that state already.
    pub(super) async fn set_archived(
        &mut self,
        table: &str,
        seq: i64,
        archived: bool,
    ) -> Result<()> {
        let now = self.now;
        if archived {
            let sql = format!(
                "UPDATE {table} SET archived_at = $2 WHERE seq = $1 AND archived_at IS NULL"
            );
            return self.defer(&sql, &params![seq, now]);
        }
        let sql = format!("SELECT archived_at, past_archives FROM {table} WHERE seq = $1");
        let columns: ArchiveColumns = self.one(&sql, &params![seq]).await?;
        let mut periods = columns.history()?;
        if let Some(latest) = periods.last_mut() {
            latest.restored_at.get_or_insert(now);
        }
        let newest = &periods[periods.len().saturating_sub(MAX_PAST_PERIODS)..];
        let json = serde_json::to_string(newest).map_err(Error::fault)?;
        let sql =
            format!("UPDATE {table} SET archived_at = NULL, past_archives = $2 WHERE seq = $1");
        self.defer(&sql, &params![seq, json])
    }
}
