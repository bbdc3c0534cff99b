//! Checks the plans of the hot statements on SQLite, by the work that they do on large tables.

use std::time::Duration;

use bytes::Bytes;
use renderhook_model::{AccountId, AccountSeq, Clock, JobOutput, Outcome, Pause, Time, WebhookSeq};

use crate::{db::MOST_STEPS, *};

const ACCOUNT: AccountSeq = AccountSeq(7);
const WEBHOOK: WebhookSeq = WebhookSeq(8);
/// One account and one webhook have everything, so a statement that walks their part of an index is slow too.
const FILL: &str = "
    INSERT INTO accounts (seq, id, name, status, monthly_credits, created_at) VALUES (7, printf('acct_%032x', 7), '', 'active', 9, 0);
    INSERT INTO webhooks (seq, id, account, events, url, display_prefix, secret, created_at)
        VALUES (8, printf('wh_%032x', 8), 7, 'render.failed', '', '', x'', 0);
    CREATE TEMP TABLE n AS WITH RECURSIVE n (i) AS (SELECT 100 UNION ALL SELECT i + 1 FROM n WHERE i < 5000) SELECT i FROM n;
    INSERT INTO events (seq, salt, account, type, idempotency_key, body) SELECT i, 0, 7, 'x', i, x'' FROM n;
    INSERT INTO deliveries (event, webhook, retry_count, due_at) SELECT i, 8, 1, i FROM n;
    INSERT INTO attempts (seq, webhook, event, type, duration_ms, retry_count) SELECT i, 8, i, 'x', 1, 0 FROM n;
    INSERT INTO jobs (seq, salt, account, output, status, credit, search_text, created_at, idempotency_key, request_hash)
        SELECT i, 0, 7, 'pdf', 'queued', 'none', '', i, i, x'' FROM n;
    INSERT INTO job_queue (job, account, rank) SELECT i, 7, i FROM n;
    INSERT INTO job_inputs (job, sealed) SELECT i, x'' FROM n;
    INSERT INTO files (name, account, remove_at) SELECT i, 7, i FROM n;";

#[tokio::test(flavor = "multi_thread")]
async fn no_hot_statement_walks_a_large_table() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let store = Store::open(
        Database::Sqlite(folder.path().join("plans.db")),
        Clock::default(),
    )
    .await?;
    store.configure(StoreOptions {
        reads_traces: true,
        ..StoreOptions::default()
    });
    let membership = store
        .join(
            Duties {
                delivers: true,
                leads: true,
            },
            MasterKeyIds::default(),
        )
        .await?;
    let lease = membership.lease();
    let mut tx = store.begin_global().await?;
    tx.define(FILL).await?;
    tx.commit().await?;

    let event = || NewEvent {
        account: AccountId(7),
        kind: "render.failed".into(),
        data: Bytes::from("{}"),
        idempotency_key: Some("key".into()),
        reference: Some("reference".into()),
        trace: Some("trace".into()),
    };
    assert!(matches!(store.publish(event()).await?, Published::New(_)));
    store.webhook_row(WEBHOOK).await?.unwrap();
    let deliveries = store.with_bodies(&store.waiting(WEBHOOK, 3).await?).await?;
    for (delivery, next) in
        deliveries
            .into_iter()
            .zip([Next::Delivered, Next::GiveUp, Next::RetryAt(Time(9))])
    {
        let outcome = Outcome {
            status_code: None,
            reason: None,
            duration: Duration::ZERO,
            url_version: 0,
            response: None,
        };
        let mut result = AttemptResult::new(
            lease.clone(),
            ACCOUNT,
            WEBHOOK,
            delivery,
            outcome,
            next,
            Pause::default(),
        );
        result.may_be_recorded = true;
        store.record(result);
    }
    assert!(matches!(
        store.publish(event()).await?,
        Published::KeyInUse(_)
    ));

    let job = NewJob {
        account: ACCOUNT,
        output: JobOutput::Pdf,
        salt: 0,
        reference: None,
        filename: None,
        template: None,
        idempotency: Some(("key".into(), Vec::new())),
        sealed_input: Vec::new(),
        max_live_jobs: 1,
        trace: None,
    };
    assert!(matches!(store.create_job(job).await?, Admission::New(_)));
    assert_eq!(store.waiting_accounts(ACCOUNT, 3).await?[0].jobs, 3);
    let claim = store.claim_jobs(lease, &[ACCOUNT]).await?.remove(0).claim;
    store.job(ACCOUNT, claim.id).await?.unwrap();
    let end = JobEnd {
        event: None,
        outcome: JobOutcome::Cancelled,
        diagnostics: None,
        trace: None,
        public_url: String::new(),
    };
    store.finish_job(claim, end).await?;

    let attempts: i64 = store
        .read()
        .await?
        .one("SELECT count(*) FROM attempts WHERE seq > 5000", &[])
        .await?;
    assert_eq!(attempts, 3);
    let (steps, sql) = MOST_STEPS.lock().clone();
    assert!((10..1000).contains(&steps), "{steps} steps: {sql}");
    store.close().await;
    Ok(())
}
