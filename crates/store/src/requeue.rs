//! Replay and recover. Both walk forward in small transactions, so other writes go on between them,
//! and a delivery that fails again meanwhile is not taken twice.

use renderhook_model::{Seq, Time, Webhook};

use crate::{
    LaneSignal, Result, Store,
    db::{Row, params},
    tx::Tx,
};

const STEP: i64 = 200;

impl Store {
    /// Gives every failed delivery a fresh budget of attempts, and says how many there were.
    pub async fn replay(&self, webhook: Seq) -> Result<u64> {
        self.end_pause(webhook).await?;
        let failed =
            "SELECT event FROM deliveries WHERE webhook = $1 AND due_at = -1 AND event > $2 ORDER BY event LIMIT $3";
        let (mut after, mut replayed) = (0, 0);
        loop {
            let mut tx = self.begin().await?;
            let events = tx.query(failed, &params![webhook, after, STEP], Row::take::<Seq>).await?;
            let Some(last) = events.last() else { return Ok(replayed) };
            replayed += tx.queue_afresh(webhook, events.iter().copied()).await?;
            tx.commit().await?;
            after = *last;
        }
    }

    /// Queues each of the account's events from `since` on that the destination takes, and has neither
    /// received nor waiting. Says how many.
    pub async fn recover(&self, account: Seq, webhook: &Webhook, since: Time) -> Result<u64> {
        self.end_pause(webhook.seq).await?;
        let newest = "SELECT coalesce(max(seq), 0) FROM events WHERE account = $1";
        let newest: Seq = self.read().await?.one(newest, &params![account]).await?;
        let step_end = "SELECT max(seq) FROM (
                            SELECT seq FROM events WHERE account = $1 AND seq > $2 AND seq <= $3 ORDER BY seq LIMIT $4) AS step";
        // `+ 0` keeps the planner on the event's few attempts rather than the destination's many.
        let missing = "SELECT e.seq, e.type FROM events e WHERE e.account = $1 AND e.seq > $2 AND e.seq <= $3
                       AND NOT EXISTS (SELECT 1 FROM deliveries WHERE event = e.seq AND webhook = $4 AND due_at + 0 >= 0)
                       AND NOT EXISTS (SELECT 1 FROM attempts WHERE event = e.seq AND webhook + 0 = $4 AND reason IS NULL)
                       AND EXISTS (SELECT 1 FROM webhooks WHERE seq = $4)";
        let (mut after, mut recovered) = (since.0.saturating_sub(1), 0);
        loop {
            let mut tx = self.begin().await?;
            let end: Option<Seq> = tx.one(step_end, &params![account, after, newest, STEP]).await?;
            let Some(end) = end else { return Ok(recovered) };
            let read = |row: &mut Row| Ok((row.take::<Seq>()?, row.take::<String>()?));
            let mut events = tx.query(missing, &params![account, after, end, webhook.seq], read).await?;
            events.retain(|(_, kind)| webhook.events.contains(kind));
            recovered += tx.queue_afresh(webhook.seq, events.into_iter().map(|(event, _)| event)).await?;
            tx.commit().await?;
            after = end;
        }
    }
}

impl Tx<'_> {
    /// Due now, with all their attempts before them.
    async fn queue_afresh(&mut self, webhook: Seq, events: impl Iterator<Item = Seq>) -> Result<u64> {
        let rows: Vec<_> = events.map(|event| params![event, webhook, 0, self.now]).collect();
        self.signal(webhook, LaneSignal::Due);
        let sql = "INSERT INTO deliveries (event, webhook, retry_count, due_at) {rows}
                   ON CONFLICT (event, webhook) DO UPDATE SET retry_count = 0, due_at = excluded.due_at";
        self.execute_rows(sql, &rows).await
    }
}
