//! Replay and recover. Both walk forward in small transactions, so other writes go on between them,
//! and a delivery that fails again meanwhile is not taken twice.

use renderhook_model::{Seq, Time, Webhook};

use crate::{
    LaneSignal, Result, Store,
    db::{Row, params},
    tx::Tx,
};

const STEP: i64 = 200;
const LOOK_AHEAD: i64 = 5000;
/// The last of the next `$4` events of account `$1`, from after `$2` up to `$3`.
const STEP_END: &str = "SELECT max(seq) FROM (
    SELECT seq FROM events WHERE account = $1 AND seq > $2 AND seq <= $3 ORDER BY seq LIMIT $4) AS step";
/// Those between the same points that destination `$4` has neither received nor waiting. LIKE lets through the types
/// in `$5`, and a few that resemble them. `+ 0` keeps the planner on an event's few attempts, not the destination's many.
const MISSING: &str = "SELECT e.seq, e.type FROM events e
    WHERE e.account = $1 AND e.seq > $2 AND e.seq <= $3 AND $5 LIKE '%' || e.type || '%'
    AND NOT EXISTS (SELECT 1 FROM deliveries WHERE event = e.seq AND webhook = $4 AND due_at + 0 >= 0)
    AND NOT EXISTS (SELECT 1 FROM attempts WHERE event = e.seq AND webhook + 0 = $4 AND reason IS NULL)
    AND EXISTS (SELECT 1 FROM webhooks WHERE seq = $4) ORDER BY e.seq LIMIT $6";

impl Store {
    /// Gives every failed delivery a fresh budget of attempts, and says how many there were.
    pub async fn replay(&self, webhook: Seq) -> Result<u64> {
        self.end_pause(webhook).await?;
        let failed = "SELECT event FROM deliveries WHERE webhook = $1 AND due_at = -1 AND event > $2 ORDER BY event LIMIT $3";
        let (mut after, mut replayed) = (0, 0);
        loop {
            let mut tx = self.begin().await?;
            let events = tx
                .query(failed, &params![webhook, after, STEP], Row::take::<Seq>)
                .await?;
            let Some(last) = events.last() else {
                return Ok(replayed);
            };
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
        let (mut after, mut recovered, types) =
            (since.0.saturating_sub(1), 0, webhook.events.join(" "));
        // Most events have arrived, so a reader skips to the next that has not, and no write waits meanwhile.
        loop {
            let mut reader = self.read().await?;
            let Some(end) = reader
                .one(STEP_END, &params![account, after, newest, LOOK_AHEAD])
                .await?
            else {
                return Ok(recovered);
            };
            let first: Option<Seq> = reader
                .value(
                    MISSING,
                    &params![account, after, end, webhook.seq, &types, 1],
                )
                .await?;
            drop(reader);
            after = first.map_or(end, |first| first - 1);

            let mut is_finding = first.is_some();
            while is_finding {
                let mut tx = self.begin().await?;
                let Some(end) = tx
                    .one(STEP_END, &params![account, after, newest, STEP])
                    .await?
                else {
                    break;
                };
                let read = |row: &mut Row| Ok((row.take::<Seq>()?, row.take::<String>()?));
                let mut events = tx
                    .query(
                        MISSING,
                        &params![account, after, end, webhook.seq, &types, STEP],
                        read,
                    )
                    .await?;
                events.retain(|(_, kind)| webhook.events.contains(kind));
                (after, is_finding) = (end, !events.is_empty());
                recovered += tx
                    .queue_afresh(webhook.seq, events.into_iter().map(|(event, _)| event))
                    .await?;
                tx.commit().await?;
            }
        }
    }
}

impl Tx<'_> {
    /// Due now, with all their attempts before them.
    async fn queue_afresh(
        &mut self,
        webhook: Seq,
        events: impl Iterator<Item = Seq>,
    ) -> Result<u64> {
        let rows: Vec<_> = events
            .map(|event| params![event, webhook, 0, self.now])
            .collect();
        self.signal(webhook, LaneSignal::Due);
        let sql = "INSERT INTO deliveries (event, webhook, retry_count, due_at) {rows}
                   ON CONFLICT (event, webhook) DO UPDATE SET retry_count = 0, due_at = excluded.due_at";
        self.execute_rows(sql, &rows).await
    }
}
