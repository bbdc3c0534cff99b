CREATE TABLE event_types (
    name TEXT PRIMARY KEY,
    description TEXT
);

CREATE TABLE webhooks (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    account BIGINT NOT NULL,
    -- Null while it is enabled.
    disabled_reason TEXT,
    failure_count BIGINT NOT NULL DEFAULT 0,
    paused_until BIGINT NOT NULL DEFAULT 0,
    failed_probes BIGINT NOT NULL DEFAULT 0,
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
    test_finished_at BIGINT
);
CREATE INDEX webhooks_by_account ON webhooks (account, seq);

CREATE TABLE events (
    seq INTEGER PRIMARY KEY,
    -- The random half of its id; seq is the other.
    salt BIGINT NOT NULL,
    account BIGINT NOT NULL,
    type TEXT NOT NULL,
    idempotency_key TEXT,
    body BLOB NOT NULL
);
-- postgres: ALTER TABLE events ALTER COLUMN body SET STORAGE EXTERNAL;
CREATE INDEX events_by_account ON events (account, seq, type);
CREATE UNIQUE INDEX events_by_key ON events (account, idempotency_key) WHERE idempotency_key IS NOT NULL;

-- What has not arrived yet. A row goes when its delivery succeeds.
CREATE TABLE deliveries (
    event BIGINT NOT NULL,
    webhook BIGINT NOT NULL,
    retry_count BIGINT NOT NULL,
    -- -1 once it is out of attempts.
    due_at BIGINT NOT NULL,
    PRIMARY KEY (event, webhook)
) WITHOUT ROWID;
CREATE INDEX deliveries_by_webhook ON deliveries (webhook, due_at, event);
-- postgres: ALTER TABLE deliveries SET (autovacuum_vacuum_scale_factor = 0.02);

CREATE TABLE attempts (
    seq INTEGER PRIMARY KEY,
    webhook BIGINT NOT NULL,
    -- Null for a test.
    event BIGINT,
    type TEXT NOT NULL,
    status_code BIGINT,
    -- Null on success.
    reason TEXT,
    duration_ms BIGINT NOT NULL,
    retry_count BIGINT NOT NULL
);
CREATE INDEX attempts_by_webhook ON attempts (webhook, seq);
CREATE INDEX attempts_by_event ON attempts (event);
