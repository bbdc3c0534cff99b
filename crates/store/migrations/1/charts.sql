-- A destination's attempts, counted by the minute and by the hour.
CREATE TABLE attempt_counts (
    webhook BIGINT NOT NULL,
    -- A minute or an hour, in microseconds.
    span BIGINT NOT NULL,
    start BIGINT NOT NULL,
    succeeded BIGINT NOT NULL,
    failed BIGINT NOT NULL,
    -- The key of the last attempt in it. In a destination's newest hour, that is how far it has been counted.
    last_attempt BIGINT NOT NULL,
    PRIMARY KEY (webhook, span, start)
) WITHOUT ROWID;
-- On an expression, so that only expiry uses it.
CREATE INDEX attempt_counts_by_age ON attempt_counts ((span + 0), start);
