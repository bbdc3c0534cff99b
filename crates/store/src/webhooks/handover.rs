//! Hands lanes the deliveries that other nodes have queued. One read serves all the lanes, which is far cheaper than
//! each of them reading its own queue.

use std::{collections::HashMap, sync::Arc};

use renderhook_model::{Delivery, EventSeq, WebhookSeq};
use serde::Deserialize;

use super::event_row::{DeliverableEvent, deliverable_columns};
use crate::{db::params, error::Result, tx::Transactions};

/// A lane reads larger ones itself, within delivery's memory budget.
const MAX_BODY_BYTES: usize = 16 << 10;

#[derive(Deserialize)]
struct QueuedRow {
    webhook: WebhookSeq,
    event: DeliverableEvent,
}

/// Never returns.
pub(crate) async fn hand_over_remote_deliveries(transactions: Arc<Transactions>) {
    loop {
        let queued = transactions.notifier.next_remote_deliveries().await;
        // If this fails, the lanes are told to read for themselves, and report it.
        let loaded = load(&transactions, &queued).await.unwrap_or_default();
        transactions
            .notifier
            .dispatch_remote_deliveries(queued, loaded);
    }
}

async fn load(
    transactions: &Transactions,
    queued: &[(WebhookSeq, EventSeq)],
) -> Result<HashMap<(WebhookSeq, EventSeq), Delivery>> {
    let keys: Vec<_> = queued
        .iter()
        .map(|(webhook, event)| params![*event, *webhook])
        .collect();
    let columns = deliverable_columns(transactions.options());
    let sql = format!(
        "SELECT r.column2 AS webhook, {columns} FROM ({{rows}}) AS r JOIN events e ON e.seq = r.column1
         WHERE length(e.body) <= {MAX_BODY_BYTES}
         AND (SELECT retry_count FROM deliveries WHERE event = r.column1 AND webhook = r.column2) = 0"
    );
    let rows: Vec<QueuedRow> = transactions
        .driver
        .reader()
        .await?
        .query_rows(&sql, &keys)
        .await?;
    let entry = |QueuedRow { webhook, event }| {
        (
            (webhook, event.stored.head.id.seq()),
            event.into_delivery(0),
        )
    };
    Ok(rows.into_iter().map(entry).collect())
}
