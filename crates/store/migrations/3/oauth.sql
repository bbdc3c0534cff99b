CREATE TABLE oauth_grants (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    account BIGINT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    -- The hash of the API key that the approving session was opened with, which it does not outlive. Null for a link.
    key_hash BLOB,
    -- The service key that made that link, which it does not outlive either.
    service_key BIGINT,
    client_id TEXT NOT NULL,
    client_name TEXT NOT NULL,
    client_host TEXT NOT NULL,
    redirect_uri TEXT NOT NULL,
    -- The URL that its tokens are for.
    resource TEXT NOT NULL,
    -- What can be exchanged for tokens, once: first the authorization code, then each refresh token.
    secret_hash BLOB NOT NULL,
    -- Of the code, and once that is spent, of the part that all of its refresh tokens share.
    code_hash BLOB NOT NULL UNIQUE,
    -- Set until the code has been exchanged.
    code_challenge TEXT,
    access_hash BLOB UNIQUE,
    access_expires_at BIGINT,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX oauth_grants_by_account ON oauth_grants (account, seq);
CREATE INDEX oauth_grants_by_expiry ON oauth_grants (expires_at);
