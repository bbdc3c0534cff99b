-- It has no foreign key and no value that a customer gave, so it outlives an erased account.
CREATE TABLE audit_log (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    action TEXT NOT NULL,
    account_id TEXT,
    target_id TEXT,
    -- Separated by spaces.
    fields TEXT NOT NULL,
    actor_type TEXT NOT NULL,
    actor_id TEXT,
    session_id TEXT,
    request_id TEXT
);
CREATE INDEX audit_log_by_account ON audit_log (account_id, seq);
CREATE INDEX audit_log_by_target ON audit_log (target_id, seq);
CREATE INDEX audit_log_by_action ON audit_log (action, seq);

-- The master key that the node was given, and whether it may still write with the previous one.
ALTER TABLE nodes ADD COLUMN master_key_id BLOB;
ALTER TABLE nodes ADD COLUMN uses_previous_key BIGINT NOT NULL DEFAULT 0;

-- A table of its own, so that an event that is not traced costs no byte.
CREATE TABLE event_traces (
    event INTEGER PRIMARY KEY,
    traceparent TEXT NOT NULL
);
ALTER TABLE job_queue ADD COLUMN traceparent TEXT;

-- When it left its kit. Format 2 did not record that, so it is taken to be after every job.
ALTER TABLE brand_assets ADD COLUMN deleted_at BIGINT;
UPDATE brand_assets SET deleted_at = (SELECT last_seq FROM state) WHERE kit IS NULL;
CREATE INDEX brand_assets_deleted ON brand_assets (deleted_at) WHERE deleted_at IS NOT NULL;

-- The size of an account's templates and assets. It changes in the transactions that change them.
CREATE TABLE storage_use (
    account INTEGER PRIMARY KEY REFERENCES accounts ON DELETE CASCADE,
    bytes BIGINT NOT NULL,
    -- Of files that have been deleted, and are retained for jobs. They are not in bytes.
    deleted_bytes BIGINT NOT NULL
);
INSERT INTO storage_use SELECT account, sum(bytes), sum(deleted_bytes) FROM (
    SELECT account, 1024 + length(source) + coalesce(octet_length(data_schema), 0) AS bytes, 0 AS deleted_bytes FROM template_versions
    UNION ALL SELECT account, octet_length(settings), 0 FROM template_settings
    UNION ALL SELECT account, 1024, 0 FROM brand_kits
    UNION ALL SELECT account, byte_size, 0 FROM brand_assets WHERE kit IS NOT NULL
    UNION ALL SELECT account, 0, byte_size FROM brand_assets WHERE kit IS NULL
) AS stored GROUP BY account;
