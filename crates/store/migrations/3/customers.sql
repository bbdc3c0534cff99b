ALTER TABLE accounts ADD COLUMN external_id TEXT;
CREATE UNIQUE INDEX accounts_by_external_id ON accounts (external_id);

INSERT INTO accounts (seq, id, external_id, name, status, created_at)
    VALUES (1, 'acct_00000000000000000000000000000001', 'system', 'System', 'active', 0);

CREATE TABLE service_keys (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    -- Separated by spaces.
    scopes TEXT NOT NULL,
    hash BLOB NOT NULL UNIQUE,
    display_prefix TEXT NOT NULL,
    status TEXT NOT NULL CHECK (status IN ('active', 'revoked')),
    created_at BIGINT NOT NULL
);

-- One row. It rises when a service key, an external id or an event type's schema stops being what nodes may have cached.
CREATE TABLE directory (version BIGINT NOT NULL);
INSERT INTO directory VALUES (0);

-- Links from before scopes, and their sessions, were given to customers, so they get the narrow scope.
ALTER TABLE sign_in_links ADD COLUMN scope TEXT NOT NULL DEFAULT 'webhooks';
ALTER TABLE sign_in_links ADD COLUMN read_only BIGINT NOT NULL DEFAULT 0;
ALTER TABLE sign_in_links ADD COLUMN session_seconds BIGINT NOT NULL DEFAULT 604800;
-- The service key that made it, which neither it nor its session outlives.
ALTER TABLE sign_in_links ADD COLUMN service_key BIGINT;

ALTER TABLE sessions ADD COLUMN scope TEXT NOT NULL DEFAULT 'webhooks';
ALTER TABLE sessions ADD COLUMN read_only BIGINT NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN service_key BIGINT;
ALTER TABLE sessions ADD COLUMN created_at BIGINT NOT NULL DEFAULT 0;
UPDATE sessions SET created_at = expires_at - 604800000000;
UPDATE sessions SET scope = 'account' WHERE key_hash IS NOT NULL;

-- A JSON Schema.
ALTER TABLE event_types ADD COLUMN data_schema TEXT;
ALTER TABLE event_types ADD COLUMN archived BIGINT NOT NULL DEFAULT 0;

-- What has been reported of its health.
ALTER TABLE webhooks ADD COLUMN is_failing BIGINT NOT NULL DEFAULT 0;
ALTER TABLE webhooks ADD COLUMN failing_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE webhooks ADD COLUMN exhausted_at BIGINT NOT NULL DEFAULT 0;

-- An outbox. A row commits with the change that it reports, and goes once the system account has its event.
CREATE TABLE health_changes (
    seq INTEGER PRIMARY KEY,
    account BIGINT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    webhook_id TEXT NOT NULL,
    type TEXT NOT NULL
);
CREATE INDEX health_changes_by_account ON health_changes (account);
