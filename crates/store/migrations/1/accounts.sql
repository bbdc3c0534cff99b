-- One row. Every write transaction reads it first and writes it last.
CREATE TABLE state (
    format BIGINT NOT NULL,
    last_seq BIGINT NOT NULL,
    -- Rises whenever what writers cache changes: destinations, event types or nodes.
    routing_version BIGINT NOT NULL
);
INSERT INTO state VALUES (0, 0, 0);

CREATE TABLE settings (
    name TEXT PRIMARY KEY,
    value BLOB NOT NULL
);

CREATE TABLE nodes (
    id INTEGER PRIMARY KEY,
    heartbeat BIGINT NOT NULL,
    delivers BIGINT NOT NULL,
    -- One bit for each shard of destinations that it leases.
    shards BIGINT NOT NULL
);

CREATE TABLE accounts (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    status TEXT NOT NULL,
    monthly_credits BIGINT
);

CREATE TABLE api_keys (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    account BIGINT NOT NULL,
    name TEXT NOT NULL,
    hash BLOB NOT NULL UNIQUE,
    display_prefix TEXT NOT NULL,
    status TEXT NOT NULL
);
CREATE INDEX api_keys_by_account ON api_keys (account, seq);

CREATE TABLE sign_in_links (
    hash BLOB PRIMARY KEY,
    account BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);

CREATE TABLE sessions (
    hash BLOB PRIMARY KEY,
    -- Null for the operator.
    account BIGINT,
    -- The hash of the key that opened it, which it does not outlive. Null if a link did.
    key_hash BLOB,
    expires_at BIGINT NOT NULL
);
CREATE INDEX sessions_by_expiry ON sessions (expires_at);

-- Deleted owners whose many rows are still being removed, a few at a time.
CREATE TABLE purges (
    owner INTEGER PRIMARY KEY,
    kind TEXT NOT NULL
);
