CREATE TABLE batches (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    account BIGINT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    template_id TEXT NOT NULL,
    template_version BIGINT NOT NULL,
    template_name TEXT,
    format TEXT NOT NULL,
    -- Counts of rows. They change in the transactions in which the rows' jobs end or are retried.
    total BIGINT NOT NULL,
    succeeded BIGINT NOT NULL DEFAULT 0,
    failed BIGINT NOT NULL DEFAULT 0,
    cancelled BIGINT NOT NULL DEFAULT 0,
    idempotency_key TEXT,
    request_hash BLOB,
    created_at BIGINT NOT NULL,
    finished_at BIGINT,
    CHECK (succeeded + failed + cancelled <= total)
);
CREATE INDEX batches_by_account ON batches (account, seq);
CREATE INDEX batches_by_age ON batches (finished_at) WHERE finished_at IS NOT NULL;
CREATE INDEX live_batches ON batches (account) WHERE finished_at IS NULL;
CREATE UNIQUE INDEX batches_by_key ON batches (account, idempotency_key) WHERE idempotency_key IS NOT NULL;

-- What all of a batch's rows are rendered with. It is apart, so that counting a row does not rewrite it.
CREATE TABLE batch_designs (
    batch INTEGER PRIMARY KEY REFERENCES batches ON DELETE CASCADE,
    sealed BLOB NOT NULL
);

CREATE TABLE batch_rows (
    -- Its latest job. A retry gives it a new one.
    job INTEGER PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
    batch BIGINT NOT NULL REFERENCES batches ON DELETE CASCADE,
    position BIGINT NOT NULL,
    filename TEXT NOT NULL,
    -- Its data. Null once it has succeeded, since it can no longer be retried.
    sealed BLOB,
    UNIQUE (batch, position)
);
