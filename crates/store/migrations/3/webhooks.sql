ALTER TABLE webhooks RENAME TO old_webhooks;
CREATE TABLE webhooks (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    account BIGINT NOT NULL REFERENCES accounts,
    -- Null while it is enabled.
    disabled_reason TEXT CHECK (disabled_reason IN ('owner_request', 'delivery_failure')),
    failure_count BIGINT NOT NULL DEFAULT 0 CHECK (failure_count >= 0),
    paused_until BIGINT NOT NULL DEFAULT 0,
    failed_probes BIGINT NOT NULL DEFAULT 0 CHECK (failed_probes >= 0),
    -- Sorted, and separated by spaces.
    events TEXT NOT NULL,
    url TEXT NOT NULL,
    display_prefix TEXT NOT NULL,
    secret BLOB NOT NULL,
    previous_secret BLOB,
    previous_secret_expires_at BIGINT,
    -- The test event that is waiting, if any. Tests are not in the event log.
    test_event TEXT,
    test_body BLOB,
    test_finished_at BIGINT,
    created_at BIGINT NOT NULL,
    -- The key of its last attempt that is in attempt_counts.
    counted_through BIGINT NOT NULL DEFAULT 0,
    CHECK ((previous_secret IS NULL) = (previous_secret_expires_at IS NULL)),
    CHECK ((test_event IS NULL) = (test_body IS NULL))
);
INSERT INTO webhooks SELECT *, seq, coalesce((SELECT max(last_attempt) FROM attempt_counts WHERE webhook = seq), 0)
    FROM old_webhooks WHERE account IN (SELECT seq FROM accounts);
DROP TABLE old_webhooks;
CREATE INDEX webhooks_by_account ON webhooks (account, seq);

-- A webhook's attempts, counted by the minute and by the hour.
ALTER TABLE attempt_counts RENAME TO old_attempt_counts;
CREATE TABLE attempt_counts (
    webhook BIGINT NOT NULL REFERENCES webhooks ON DELETE CASCADE,
    -- A minute or an hour, in microseconds.
    span BIGINT NOT NULL,
    start BIGINT NOT NULL,
    succeeded BIGINT NOT NULL CHECK (succeeded >= 0),
    failed BIGINT NOT NULL CHECK (failed >= 0),
    PRIMARY KEY (webhook, span, start)
) WITHOUT ROWID;
INSERT INTO attempt_counts SELECT webhook, span, start, succeeded, failed
    FROM old_attempt_counts WHERE webhook IN (SELECT seq FROM webhooks);
DROP TABLE old_attempt_counts;
-- On an expression, so that only expiry uses it.
CREATE INDEX attempt_counts_by_age ON attempt_counts ((span + 0), start);
-- postgres: ALTER TABLE attempt_counts ALTER COLUMN webhook SET (n_distinct = 1000);

-- Events, deliveries and attempts have no foreign keys, which would cost a lookup and a lock for each row.
-- The first and the last are too large to copy, so they only gain columns.

-- How far its key was ahead of the clock. It was created at seq - key_lead.
ALTER TABLE events ADD COLUMN key_lead BIGINT NOT NULL DEFAULT 0;
ALTER TABLE attempts ADD COLUMN key_lead BIGINT NOT NULL DEFAULT 0;

-- What has not arrived yet. A row is deleted when its delivery succeeds.
ALTER TABLE deliveries RENAME TO old_deliveries;
CREATE TABLE deliveries (
    event BIGINT NOT NULL,
    webhook BIGINT NOT NULL,
    -- A failed delivery is out of attempts, until it is replayed.
    state TEXT NOT NULL DEFAULT 'pending',
    retry_count BIGINT NOT NULL,
    due_at BIGINT,
    PRIMARY KEY (event, webhook),
    CHECK (state = 'pending' AND due_at IS NOT NULL OR state = 'failed' AND due_at IS NULL)
) WITHOUT ROWID;
INSERT INTO deliveries
    SELECT event, webhook, CASE due_at WHEN -1 THEN 'failed' ELSE 'pending' END, retry_count, nullif(due_at, -1)
    FROM old_deliveries;
DROP TABLE old_deliveries;
CREATE INDEX deliveries_by_webhook ON deliveries (webhook, state, due_at, event);
CREATE INDEX failed_deliveries ON deliveries (webhook, event) WHERE state = 'failed';
-- postgres: ALTER TABLE deliveries SET (autovacuum_vacuum_scale_factor = 0.02);
