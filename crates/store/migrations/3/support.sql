ALTER TABLE events ADD COLUMN reference TEXT;
CREATE INDEX events_by_reference ON events (reference, account, seq) WHERE reference IS NOT NULL;

-- A JSON object, which a test of this type sends as its data.
ALTER TABLE event_types ADD COLUMN example TEXT;

-- A JSON object. What it leaves out has its default.
ALTER TABLE webhooks ADD COLUMN settings TEXT NOT NULL DEFAULT '{}';
-- The extra request headers: a JSON object, encrypted. Null if there are none.
ALTER TABLE webhooks ADD COLUMN headers BLOB;
-- Rises with each change of the URL.
ALTER TABLE webhooks ADD COLUMN url_version BIGINT NOT NULL DEFAULT 0;
ALTER TABLE webhooks ADD COLUMN test_type TEXT;

ALTER TABLE attempts ADD COLUMN url_version BIGINT NOT NULL DEFAULT 0;
-- The start of a failed attempt's response, if its webhook keeps them.
ALTER TABLE attempts ADD COLUMN response TEXT;
CREATE INDEX failed_attempts_by_webhook ON attempts (webhook, seq) WHERE reason IS NOT NULL;

-- URLs that were changed, or whose webhook was deleted. Attempts outlive both.
CREATE TABLE past_urls (
    webhook BIGINT NOT NULL,
    version BIGINT NOT NULL,
    account BIGINT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    webhook_id TEXT NOT NULL,
    url TEXT NOT NULL,
    retired_at BIGINT NOT NULL,
    PRIMARY KEY (webhook, version)
);
CREATE INDEX past_urls_by_account ON past_urls (account);

-- The events that were published while a webhook was disabled, until they are repaired.
CREATE TABLE skipped_ranges (
    webhook BIGINT NOT NULL,
    after_event BIGINT NOT NULL,
    -- Null while it is still disabled.
    last_event BIGINT,
    PRIMARY KEY (webhook, after_event)
);
-- Format 2 did not record when a webhook was disabled.
INSERT INTO skipped_ranges (webhook, after_event) SELECT seq, seq FROM webhooks WHERE disabled_reason IS NOT NULL;

-- Requests that created an account or a webhook, or rotated a secret, with an Idempotency-Key.
CREATE TABLE idempotent_requests (
    -- The operation, and whose it is.
    scope TEXT NOT NULL,
    idempotency_key TEXT NOT NULL,
    request_hash BLOB NOT NULL,
    account BIGINT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    -- The key of the account or the webhook.
    object BIGINT NOT NULL,
    -- The display prefix of the signing secret that it made.
    secret_prefix TEXT,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (scope, idempotency_key)
);
CREATE INDEX idempotent_requests_by_account ON idempotent_requests (account);
CREATE INDEX idempotent_requests_by_age ON idempotent_requests (created_at);

-- The dashboard's forms that create something, for an hour, so that a retry creates nothing more.
CREATE TABLE submissions (
    -- Of who sent it, to where, and its Idempotency-Key.
    hash BLOB PRIMARY KEY,
    -- The page that shows what it made, or empty for the form's own. Null while it is in progress.
    location TEXT,
    expires_at BIGINT NOT NULL
);
