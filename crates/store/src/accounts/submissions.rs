//! Which of the dashboard's forms have been sent already.

use std::time::Duration;

use crate::{db::params, error::Result, store::Store};

/// A claim that is older belongs to a node that has died.
const CLAIM_LIFETIME: Duration = Duration::from_secs(60);
const RETENTION: Duration = Duration::from_secs(3600);

pub enum SubmissionClaim {
    Claimed,
    InProgress,
    Finished { location: String },
}

impl Store {
    pub async fn claim_submission(&self, hash: &[u8]) -> Result<SubmissionClaim> {
        let mut tx = self.begin_unlocked().await?;
        let now = self.clock().now();
        let sql = "INSERT INTO submissions (hash, expires_at) VALUES ($1, $2)
                   ON CONFLICT (hash) DO UPDATE SET location = NULL, expires_at = $2 WHERE submissions.expires_at <= $3";
        let values = params![hash, now + CLAIM_LIFETIME, now];
        if tx.execute(sql, &values).await? == 1 {
            tx.commit().await?;
            return Ok(SubmissionClaim::Claimed);
        }
        let sql = "SELECT location FROM submissions WHERE hash = $1 AND location IS NOT NULL";
        Ok(match tx.find(sql, &params![hash]).await? {
            Some(location) => SubmissionClaim::Finished { location },
            None => SubmissionClaim::InProgress,
        })
    }

    /// Without a `location` it failed, and may be claimed again.
    pub async fn end_submission(&self, hash: &[u8], location: Option<&str>) -> Result<()> {
        let now = self.clock().now();
        let expires_at = location.map_or(now - CLAIM_LIFETIME, |_| now + RETENTION);
        let mut tx = self.begin_unlocked().await?;
        let sql = "UPDATE submissions SET location = $2, expires_at = $3 WHERE hash = $1";
        tx.defer(sql, &params![hash, location, expires_at])?;
        tx.commit().await
    }
}
