//! Test events. One waits in its webhook's row, and is not in the event log.

use renderhook_model::{AttemptSeq, EventHead, EventId, TEST_INTERVAL, Time, Webhook};

use crate::{cluster::notifications::LaneSignal, error::Result, store::Store};

pub enum TestQueued {
    /// Its attempt will be logged after this point.
    Now(AttemptSeq),
    /// An earlier test is still in progress.
    Already,
    NotBefore(Time),
}

impl Store {
    /// Queues an event of this type and `data` for one webhook. `None` if it has been deleted.
    pub async fn queue_test(
        &self,
        webhook: &Webhook,
        kind: &str,
        data: &[u8],
    ) -> Result<Option<TestQueued>> {
        let mut tx = self.begin(webhook.account).await?;
        let Some(mut row) = tx.webhook_row(webhook.seq).await? else {
            return Ok(None);
        };
        if row.test_event.is_some() {
            return Ok(Some(TestQueued::Already));
        }
        let allowed_at = row.test_finished_at.unwrap_or_default() + TEST_INTERVAL;
        if allowed_at > tx.now {
            return Ok(Some(TestQueued::NotBefore(allowed_at)));
        }
        let head = EventHead {
            id: EventId::new(tx.new_seq().await?, rand::random()),
            kind: kind.into(),
            created_at: tx.now,
        };
        row.test_event = Some(head.id);
        row.test_type = Some(kind.into());
        row.test_body = Some(head.body(data).into());
        row.save(&mut tx)?;
        tx.signal(row.seq, LaneSignal::Changed);
        tx.commit().await?;
        // All tables draw their keys from one sequence.
        Ok(Some(TestQueued::Now(AttemptSeq(head.id.seq().0))))
    }
}
