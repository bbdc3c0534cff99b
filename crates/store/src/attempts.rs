//! Reads the log of attempts.

use renderhook_model::{Attempt, AttemptId, EventId, Seq, Time};

use crate::{
    Result, Store,
    db::{Conn, Row, Value, params},
};

/// Reads the attempts of the table `t` that `rest` picks.
pub(crate) async fn select_attempts(
    conn: &mut Conn,
    rest: &str,
    params: &[Value<'_>],
) -> Result<Vec<Attempt>> {
    let sql = format!(
        "SELECT t.seq, t.webhook, t.event, (SELECT salt FROM events WHERE seq = t.event), t.type, t.status_code, t.reason,
                t.duration_ms, t.retry_count FROM attempts t {rest}"
    );
    let read = |row: &mut Row| {
        let (seq, webhook, event): (_, _, Option<Seq>) = (row.take()?, row.take()?, row.take()?);
        Ok(Attempt {
            seq,
            webhook,
            id: AttemptId::new(seq, webhook),
            created_at: Time(seq),
            is_test: event.is_none(),
            event: event
                .zip(row.take()?)
                .map(|(event, salt)| EventId::new(event, salt)),
            kind: row.take()?,
            status_code: row.take()?,
            reason: row.take()?,
            duration_ms: row.take()?,
            retry_count: row.take()?,
        })
    };
    conn.query(&sql, params, read).await
}

impl Store {
    /// A destination's attempts between two points, newest first.
    pub async fn attempts(
        &self,
        webhook: Seq,
        after: Seq,
        before: Seq,
        limit: i64,
    ) -> Result<Vec<Attempt>> {
        let rest =
            "WHERE t.webhook = $1 AND t.seq > $2 AND t.seq < $3 ORDER BY t.seq DESC LIMIT $4";
        select_attempts(
            &mut self.read().await?,
            rest,
            &params![webhook, after, before, limit],
        )
        .await
    }

    /// The attempt of the test that was queued at `queued`, once it has ended.
    pub async fn test_attempt(&self, webhook: Seq, queued: Seq) -> Result<Option<Attempt>> {
        let rest = "WHERE t.webhook = $1 AND t.seq > $2 AND t.event IS NULL ORDER BY t.seq LIMIT 1";
        Ok(
            select_attempts(&mut self.read().await?, rest, &params![webhook, queued])
                .await?
                .pop(),
        )
    }
}
