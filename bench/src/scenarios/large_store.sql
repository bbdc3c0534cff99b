-- Fills a stopped server's store with a day's events for one account, which publishing would take hours to leave
-- behind. The temporary table `given` holds their number, and the ids of the account's two destinations.
CREATE TEMP TABLE fill AS
SELECT given.events, stuck.account, stuck.seq AS stuck, failed.seq AS failed,
       stuck.seq - 86400000000 AS start, 86000000000 / given.events AS step, given.data
FROM given, webhooks stuck, webhooks failed WHERE stuck.id = given.stuck AND failed.id = given.failed;

WITH RECURSIVE numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers LIMIT (SELECT events FROM fill))
INSERT INTO events (seq, salt, account, type, body)
SELECT start + n * step, n, account, 'render.succeeded',
       CAST(format('{"id":"evt_%016x%016x","type":"render.succeeded","created_at":"%s","data":%s}', start + n * step, n,
                   strftime('%Y-%m-%dT%H:%M:%fZ', (start + n * step) / 1e6, 'unixepoch'), data) AS BLOB)
FROM numbers CROSS JOIN fill;

-- At the first destination each event has failed five times and is due again.
INSERT INTO deliveries (event, webhook, retry_count, due_at) SELECT seq, stuck, 5, seq FROM fill CROSS JOIN events;
INSERT INTO attempts (seq, webhook, event, type, status_code, reason, duration_ms, retry_count)
SELECT seq + 1 + column1, stuck, seq, type, 503, 'http_status', 40, column1
FROM fill CROSS JOIN events CROSS JOIN (VALUES (0), (1), (2), (3), (4));

-- At the second, every fifth is out of attempts, for replay. The rest were missed, for recover.
INSERT INTO deliveries (event, webhook, retry_count, state)
SELECT seq, failed, 8, 'failed' FROM fill CROSS JOIN events WHERE salt % 5 = 0;
