-- One row.
ALTER TABLE state RENAME TO old_state;
CREATE TABLE state (
    format BIGINT NOT NULL,
    -- The latest key of any table. On PostgreSQL the sequence below has it instead.
    last_seq BIGINT NOT NULL,
    -- What the clock read when it was last checked, and the latest key at that moment.
    checked_at BIGINT NOT NULL,
    checked_seq BIGINT NOT NULL,
    -- The time that expiry goes by. It does not follow a jump of the clock until the jump has lasted.
    trusted_time BIGINT NOT NULL,
    -- How far the clock has been ahead of that, at least, and since which trusted time. Zero while they agree.
    drift BIGINT NOT NULL,
    drift_since BIGINT NOT NULL
);
INSERT INTO state SELECT format, last_seq, last_seq, last_seq, last_seq, 0, 0 FROM old_state;
DROP TABLE old_state;

-- Keys never go back, so they stay ahead of a clock that has been set back. Meanwhile this has a row for each minute:
-- every row with a key up to last_seq was written before that time.
CREATE TABLE key_times (
    written_before INTEGER PRIMARY KEY,
    last_seq BIGINT NOT NULL
);

/* postgres:
-- A row that every transaction updated would be a global lock, so keys come from a sequence.
CREATE SEQUENCE row_keys MINVALUE 0;
SELECT setval('row_keys', last_seq) FROM state;

-- Reserves consecutive keys that are above all earlier ones, and no lower than the time. Tests move the time by shift.
CREATE FUNCTION reserve_keys(wanted BIGINT, shift BIGINT, OUT last_seq BIGINT, OUT now BIGINT) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(1919446892, 2);
    now := CAST(extract(epoch FROM clock_timestamp()) * 1000000 AS BIGINT) + shift;
    last_seq := setval('row_keys', greatest(nextval('row_keys'), now) + wanted - 1);
    -- Rolling this block back releases the lock at once. The sequence and the variables keep their values.
    RAISE SQLSTATE 'RH001';
EXCEPTION WHEN SQLSTATE 'RH001' THEN
    RETURN;
END $$;
*/
