-- SQLite cannot add a constraint to a table, so format 3 copies each table that gets one.
-- A row whose owner is gone was unreachable already, and is not copied.

ALTER TABLE accounts RENAME TO old_accounts;
CREATE TABLE accounts (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    -- An erased account stays, without its name, until its many rows have been removed.
    status TEXT NOT NULL CHECK (status IN ('active', 'suspended', 'erased')),
    monthly_credits BIGINT CHECK (monthly_credits >= 0),
    created_at BIGINT NOT NULL
);
INSERT INTO accounts SELECT seq, id, name, status, monthly_credits, seq FROM old_accounts;
INSERT INTO accounts SELECT owner, 'erased ' || owner, '', 'erased', NULL, owner FROM purges WHERE kind = 'account';
DELETE FROM purges WHERE kind = 'account';
DROP TABLE old_accounts;
CREATE INDEX accounts_erased ON accounts (seq) WHERE status = 'erased';

ALTER TABLE api_keys RENAME TO old_api_keys;
CREATE TABLE api_keys (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    account BIGINT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    name TEXT NOT NULL,
    hash BLOB NOT NULL UNIQUE,
    display_prefix TEXT NOT NULL,
    status TEXT NOT NULL CHECK (status IN ('active', 'revoked')),
    created_at BIGINT NOT NULL,
    revoked_at BIGINT,
    last_used_at BIGINT
);
INSERT INTO api_keys SELECT *, seq, NULL, NULL FROM old_api_keys WHERE account IN (SELECT seq FROM accounts);
DROP TABLE old_api_keys;
CREATE INDEX api_keys_by_account ON api_keys (account, seq);

ALTER TABLE sign_in_links RENAME TO old_sign_in_links;
CREATE TABLE sign_in_links (
    hash BLOB PRIMARY KEY,
    account BIGINT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    expires_at BIGINT NOT NULL
);
INSERT INTO sign_in_links SELECT * FROM old_sign_in_links WHERE account IN (SELECT seq FROM accounts);
DROP TABLE old_sign_in_links;
CREATE INDEX sign_in_links_by_account ON sign_in_links (account);

ALTER TABLE sessions RENAME TO old_sessions;
CREATE TABLE sessions (
    hash BLOB PRIMARY KEY,
    -- Null for the operator.
    account BIGINT REFERENCES accounts ON DELETE CASCADE,
    -- The hash of the key that opened it, which it does not outlive. Null if a link did.
    key_hash BLOB,
    expires_at BIGINT NOT NULL
);
INSERT INTO sessions SELECT * FROM old_sessions WHERE account IS NULL OR account IN (SELECT seq FROM accounts);
DROP TABLE old_sessions;
CREATE INDEX sessions_by_expiry ON sessions (expires_at);
CREATE INDEX sessions_by_account ON sessions (account);
