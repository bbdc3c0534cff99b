CREATE TABLE jobs (
    seq INTEGER PRIMARY KEY,
    -- The random half of its id; seq is the other.
    salt BIGINT NOT NULL,
    account BIGINT NOT NULL,
    output TEXT NOT NULL,
    status TEXT NOT NULL,
    credit TEXT NOT NULL,
    -- Its reference and its template's name, in lower case.
    search_text TEXT NOT NULL,
    reference TEXT,
    filename TEXT,
    template_id TEXT,
    template_version BIGINT,
    template_name TEXT,
    idempotency_key TEXT,
    request_hash BLOB,
    finished_at BIGINT,
    error_category TEXT,
    error_code TEXT,
    -- These five are set together, on success.
    file TEXT,
    media_type TEXT,
    byte_size BIGINT,
    sha256 TEXT,
    expires_at BIGINT,
    deleted BIGINT NOT NULL DEFAULT 0,
    -- JSON.
    diagnostics TEXT
);
CREATE INDEX jobs_by_account ON jobs (account, seq, output);
CREATE UNIQUE INDEX jobs_by_key ON jobs (account, output, idempotency_key) WHERE idempotency_key IS NOT NULL;

-- A row for each live job. Whoever deletes it ends the job, so a job ends once.
CREATE TABLE job_queue (
    job INTEGER PRIMARY KEY,
    account BIGINT NOT NULL,
    -- The node that is rendering it, or 0.
    node BIGINT NOT NULL,
    claims BIGINT NOT NULL
);
CREATE INDEX job_queue_by_node ON job_queue (node, account, job);
CREATE INDEX job_queue_by_account ON job_queue (account);

-- Apart from the queue, so that a claim does not rewrite megabytes.
CREATE TABLE job_inputs (
    job INTEGER PRIMARY KEY,
    account BIGINT NOT NULL,
    sealed BLOB NOT NULL
);
-- postgres: ALTER TABLE job_inputs ALTER COLUMN sealed SET STORAGE EXTERNAL;

-- Every file that may exist. Its row comes before it and goes after it, so a crash leaves none behind for good.
CREATE TABLE files (
    name TEXT PRIMARY KEY,
    account BIGINT NOT NULL,
    remove_at BIGINT NOT NULL
) WITHOUT ROWID;
CREATE INDEX files_by_removal ON files (remove_at);
CREATE INDEX files_by_account ON files (account);

CREATE TABLE credit_use (
    account BIGINT NOT NULL,
    -- When the month began.
    month BIGINT NOT NULL,
    used BIGINT NOT NULL,
    PRIMARY KEY (account, month)
) WITHOUT ROWID;
