-- Gives the large store the rest of a long life, in proportion to its events: a job for every ten, another account for
-- every hundred, and a template, a brand kit and a revoked key for every thousand. Each takes an event's key as its own.
INSERT INTO jobs (seq, created_at, salt, account, output, status, credit, search_text, reference, finished_at,
                  file, media_type, byte_size, sha256, expires_at)
SELECT seq, seq, salt, account, 'pdf', 'succeeded', 'none', 'invoice ' || salt, 'Invoice ' || salt, seq,
       format('%02x/pdf_%016x%016x-1', salt % 256, seq, salt), 'application/pdf', 27000, format('%064x', salt), seq
FROM events WHERE salt % 10 = 0;

INSERT INTO accounts (seq, created_at, id, name, status)
SELECT seq, seq, format('acct_%032x', seq), 'Customer ' || salt, 'active' FROM events WHERE salt % 100 = 0;

-- Each of those accounts has a destination. One in ten is failing, and has an event that ran out of attempts.
INSERT INTO webhooks (seq, created_at, id, account, events, url, display_prefix, secret, failure_count)
SELECT seq, seq, format('wh_%032x', seq), seq, 'render.succeeded', 'https://127.0.0.1/' || salt, 'whsec_0000', randomblob(64),
       8 * (salt % 1000 = 0)
FROM events WHERE salt % 100 = 0;
INSERT INTO deliveries (event, webhook, retry_count, state) SELECT seq, seq, 8, 'failed' FROM events WHERE salt % 1000 = 0;

CREATE TEMP TABLE few AS SELECT seq, salt, account FROM events WHERE salt % 1000 = 0;
INSERT INTO templates (seq, created_at, id, account, name, lowercase_name, tags, latest_version)
SELECT seq, seq, format('tpl_%032x', seq), account, 'Letter ' || salt, 'letter ' || salt, char(10), 1 FROM few;
INSERT INTO template_versions (seq, created_at, account, template, version, source)
SELECT seq, seq, account, seq, 1, CAST('<h1>Dear {{ name }}</h1>' AS BLOB) FROM few;
INSERT INTO brand_kits (seq, created_at, updated_at, id, account, name, colours)
SELECT seq, seq, seq, format('kit_%032x', seq), account, 'Brand ' || salt, '#2457c5' FROM few;
INSERT INTO api_keys (seq, created_at, id, account, name, hash, display_prefix, status)
SELECT seq, seq, format('key_%032x', seq), account, 'Old key', randomblob(32), 'thirds_sk_v1_00000000', 'revoked' FROM few;
