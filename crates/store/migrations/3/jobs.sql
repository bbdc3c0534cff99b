ALTER TABLE jobs RENAME TO old_jobs;
CREATE TABLE jobs (
    seq INTEGER PRIMARY KEY,
    -- The random half of its id; seq is the other.
    salt BIGINT NOT NULL,
    account BIGINT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    output TEXT NOT NULL CHECK (output IN ('pdf', 'image')),
    -- It stays queued until it ends. Whether it is running is in job_queue.
    status TEXT NOT NULL CHECK (status IN ('queued', 'succeeded', 'failed', 'cancelled')),
    credit TEXT NOT NULL CHECK (credit IN ('reserved', 'settled', 'released', 'none')),
    -- Its reference, its template's name and its file's name, in lower case.
    search_text TEXT NOT NULL,
    reference TEXT,
    filename TEXT,
    template_id TEXT,
    template_version BIGINT,
    template_name TEXT,
    idempotency_key TEXT,
    request_hash BLOB,
    created_at BIGINT NOT NULL,
    finished_at BIGINT,
    error_category TEXT,
    error_code TEXT,
    file TEXT,
    media_type TEXT,
    byte_size BIGINT,
    sha256 TEXT,
    expires_at BIGINT,
    deleted BIGINT NOT NULL DEFAULT 0,
    -- JSON.
    diagnostics TEXT,
    CHECK ((status = 'queued') = (finished_at IS NULL)),
    CHECK ((status = 'failed') = (error_category IS NOT NULL AND error_code IS NOT NULL)),
    CHECK ((status = 'succeeded') = (
        file IS NOT NULL AND media_type IS NOT NULL AND byte_size IS NOT NULL AND sha256 IS NOT NULL AND expires_at IS NOT NULL)),
    CHECK ((idempotency_key IS NULL) = (request_hash IS NULL))
);
INSERT INTO jobs
    SELECT seq, salt, account, output, replace(status, 'running', 'queued'), credit,
        search_text || coalesce(' ' || lower(filename), ''), reference, filename,
        template_id, template_version, template_name, idempotency_key, request_hash, seq, finished_at, error_category,
        error_code, file, media_type, byte_size, sha256, expires_at, deleted, diagnostics
    FROM old_jobs WHERE account IN (SELECT seq FROM accounts);
DROP TABLE old_jobs;
-- A search reads an index alone, and an account's few images are found without passing its many PDFs.
CREATE INDEX jobs_by_account ON jobs (account, seq, search_text);
CREATE INDEX jobs_by_output ON jobs (account, output, seq, search_text);
CREATE UNIQUE INDEX jobs_by_key ON jobs (account, output, idempotency_key) WHERE idempotency_key IS NOT NULL;
-- postgres: ALTER TABLE jobs ALTER COLUMN account SET (n_distinct = 1000);

-- A row for each live job. Whoever deletes it ends the job, so a job ends once.
ALTER TABLE job_queue RENAME TO old_job_queue;
CREATE TABLE job_queue (
    job INTEGER PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
    account BIGINT NOT NULL,
    -- An account's jobs are claimed in the order of rank. Only those of rank 0 count towards its limit of live jobs.
    rank BIGINT NOT NULL DEFAULT 0,
    -- The node that is rendering it. Evicting a node thus puts its jobs back.
    node BIGINT REFERENCES nodes ON DELETE SET NULL,
    claims BIGINT NOT NULL DEFAULT 0 CHECK (claims >= 0),
    -- Where the latest claim puts its file. Each has its own, so a stale node cannot write over a newer one's.
    claim_file TEXT
);
INSERT INTO job_queue (job, account, claims) SELECT job, account, claims FROM old_job_queue WHERE job IN (SELECT seq FROM jobs);
DROP TABLE old_job_queue;
CREATE INDEX waiting_jobs ON job_queue (account, rank, job) WHERE node IS NULL;
CREATE INDEX running_jobs ON job_queue (node) WHERE node IS NOT NULL;
CREATE INDEX limited_jobs ON job_queue (account) WHERE rank = 0;

-- Apart from the queue, so that a claim does not rewrite megabytes.
ALTER TABLE job_inputs RENAME TO old_job_inputs;
CREATE TABLE job_inputs (
    job INTEGER PRIMARY KEY REFERENCES job_queue ON DELETE CASCADE,
    sealed BLOB NOT NULL
);
-- postgres: ALTER TABLE job_inputs ALTER COLUMN sealed SET STORAGE EXTERNAL;
INSERT INTO job_inputs SELECT job, sealed FROM old_job_inputs WHERE job IN (SELECT job FROM job_queue);
DROP TABLE old_job_inputs;

-- Every file that may exist. Its row comes before it and goes after it, so a crash leaves none behind for good.
ALTER TABLE files RENAME TO old_files;
CREATE TABLE files (
    name TEXT PRIMARY KEY,
    -- Null once it belongs to nobody.
    account BIGINT REFERENCES accounts ON DELETE SET NULL,
    remove_at BIGINT NOT NULL
) WITHOUT ROWID;
INSERT INTO files SELECT f.name, a.seq, CASE WHEN a.seq IS NULL THEN 0 ELSE remove_at END
    FROM old_files f LEFT JOIN accounts a ON a.seq = account;
DROP TABLE old_files;
CREATE INDEX files_by_removal ON files (remove_at);
CREATE INDEX files_by_account ON files (account);

ALTER TABLE credit_use RENAME TO old_credit_use;
CREATE TABLE credit_use (
    account BIGINT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    -- When the month began.
    month BIGINT NOT NULL,
    used BIGINT NOT NULL CHECK (used >= 0),
    PRIMARY KEY (account, month)
) WITHOUT ROWID;
INSERT INTO credit_use SELECT * FROM old_credit_use WHERE account IN (SELECT seq FROM accounts) AND used >= 0;
DROP TABLE old_credit_use;
