//! What keeps a wrong clock from doing lasting harm.
//!
//! New rows are dated by the clock, since it is usually right. Expiry cannot be undone, so it goes by a trusted time,
//! which follows a jump of the clock only once the jump has lasted for a day of running.

use std::time::Duration;

use parking_lot::Mutex;
use renderhook_model::{Clock, ROTATION_OVERLAP, Time, WebhookSeq};
use serde::Deserialize;

use crate::{
    cluster::notifications::{LaneSignal, Topic},
    db::params,
    error::Result,
    tx::{Transactions, Tx},
};

pub(crate) const CHECK_INTERVAL: Duration = Duration::from_secs(20);
/// A smaller difference is not a jump. In microseconds.
const TOLERANCE: i64 = 60_000_000;
const PROBATION: Duration = Duration::from_secs(24 * 3600);
/// The longest that an access token, a sign-in link or a form's submission lasts.
const MAX_SHORT_LIFETIME: Duration = Duration::from_secs(3600);

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
struct Trust {
    trusted_time: Time,
    /// In microseconds: the least that the clock has been ahead since `drift_since`, or behind if negative.
    drift: i64,
    drift_since: Time,
}

impl Trust {
    /// After running for `elapsed`, at the end of which the clock reads `now`.
    fn advance(self, elapsed: Duration, now: Time) -> Self {
        let trusted_time = self.trusted_time + elapsed;
        let drift = now.0 - trusted_time.0;
        let at = |trusted_time| Self {
            trusted_time,
            ..Self::default()
        };
        let is_new_store = self.trusted_time == Time(0);
        if drift.abs() <= TOLERANCE || is_new_store {
            return at(now);
        }
        if drift.signum() != self.drift.signum() {
            return Self {
                trusted_time,
                drift,
                drift_since: trusted_time,
            };
        }
        // Only the part of a jump that has lasted all along counts.
        let drift = drift.signum() * drift.abs().min(self.drift.abs());
        match self.drift_since.until(trusted_time) >= PROBATION {
            true => at(Time(trusted_time.0 + drift)).advance(Duration::ZERO, now),
            false => Self {
                trusted_time,
                drift,
                ..self
            },
        }
    }
}

#[derive(Deserialize)]
struct State {
    trust: Trust,
    checked_at: Time,
    checked_seq: i64,
}

/// The trust that this node last read or wrote, and its uptime then.
#[derive(Default)]
pub(crate) struct TrustedClock(Mutex<Option<(Trust, Duration)>>);

impl TrustedClock {
    pub(crate) fn now(&self, clock: &Clock) -> Time {
        let now = clock.now();
        let advanced =
            |(trust, uptime): (Trust, Duration)| trust.advance(clock.uptime() - uptime, now);
        self.0.lock().map(advanced).unwrap_or_default().trusted_time
    }

    /// Records that time has passed, and undoes what it can if the clock has been set back.
    pub(crate) async fn check(&self, transactions: &Transactions) -> Result<()> {
        let mut tx = transactions.begin_global().await?;
        let now = tx.now;
        let uptime = transactions.clock.uptime();
        let state: State = tx.one("SELECT * FROM state", &[]).await?;
        let seen = *self.0.lock();
        let elapsed = match seen {
            None => Duration::ZERO,
            Some((trust, then)) if trust == state.trust => uptime - then,
            // Another node is keeping the time, and no second may be counted twice.
            Some(_) => {
                *self.0.lock() = Some((state.trust, uptime));
                return tx.commit().await;
            }
        };
        let trust = state.trust.advance(elapsed, now);
        if trust.drift.abs() > 60 * TOLERANCE && trust.drift_since != state.trust.drift_since {
            tracing::warn!(
                last_trusted = %trust.trusted_time,
                "the clock has jumped, or the store was not in use; nothing expires by the new time until it has held for a day"
            );
        }

        let last_seq: i64 = tx.new_seq().await?;
        // Keys follow the clock up, so they show how far it got since the last check.
        let latest_reading = Time(state.checked_at.0 + (last_seq - state.checked_seq));
        if latest_reading.0 > now.0 + TOLERANCE {
            tracing::warn!(from = %latest_reading, to = %now, "the clock has been set back");
            let right = now.max(trust.trusted_time);
            tx.pull_deadlines_back(latest_reading, right).await?;
        }
        if last_seq > now.0 + TOLERANCE && trust.drift >= 0 {
            let sql = "INSERT INTO key_times (written_before, last_seq) VALUES ($1, $2)
                       ON CONFLICT (written_before) DO UPDATE SET last_seq = excluded.last_seq";
            tx.defer(
                sql,
                &params![now.0 - now.0 % TOLERANCE + TOLERANCE, last_seq],
            )?;
        }
        let sql = "UPDATE state SET checked_at = $1, checked_seq = $2, trusted_time = $3, drift = $4, drift_since = $5";
        tx.defer(
            sql,
            &params![
                now,
                last_seq,
                trust.trusted_time,
                trust.drift,
                trust.drift_since
            ],
        )?;
        tx.commit().await?;
        *self.0.lock() = Some((trust, uptime));
        Ok(())
    }
}

impl Tx<'_> {
    /// What was scheduled while the clock read up to `wrong` would otherwise wait for that time to come round.
    /// The clock may be the one that is wrong now, so credentials are never cut short by more than `right` calls for.
    async fn pull_deadlines_back(&mut self, wrong: Time, right: Time) -> Result<()> {
        let now = params![self.now];
        self.defer("UPDATE deliveries SET due_at = $1 WHERE due_at > $1", &now)?;
        self.defer(
            "UPDATE webhooks SET test_finished_at = NULL WHERE test_finished_at > $1",
            &now,
        )?;
        let overlap_end = params![right + ROTATION_OVERLAP];
        let sql = "UPDATE webhooks SET previous_secret_expires_at = $1 WHERE previous_secret_expires_at > $1";
        self.defer(sql, &overlap_end)?;
        for column in ["failing_at", "exhausted_at"] {
            self.defer(
                &format!("UPDATE webhooks SET {column} = 0 WHERE {column} > $1"),
                &now,
            )?;
        }
        self.redate_credentials(wrong, right)?;
        let sql = "UPDATE webhooks SET paused_until = $1 WHERE paused_until > $1 RETURNING seq";
        for webhook in self.query::<WebhookSeq>(sql, &now).await? {
            self.signal(webhook, LaneSignal::Resumed);
        }
        self.notify(Topic::Missed);
        Ok(())
    }

    /// Moves their times back by the size of the jump. One that ran out by the wrong clock would otherwise be valid again.
    fn redate_credentials(&mut self, wrong: Time, right: Time) -> Result<()> {
        let jump = (wrong.0 - right.0).max(0);
        let future = Time(right.0 + TOLERANCE);
        let sql = "UPDATE sessions SET expires_at = expires_at - $1 WHERE expires_at > $2 OR created_at > $3";
        self.defer(sql, &params![jump, wrong, future])?;
        let past_short_lifetime = wrong.min(future + MAX_SHORT_LIFETIME);
        for (table, column, misdated_after) in [
            ("api_keys", "last_used_at", future),
            ("idempotent_requests", "created_at", future),
            ("oauth_grants", "access_expires_at", past_short_lifetime),
            ("oauth_grants", "expires_at", wrong),
            ("sessions", "created_at", future),
            ("sign_in_links", "expires_at", past_short_lifetime),
            ("submissions", "expires_at", past_short_lifetime),
        ] {
            let sql = format!("UPDATE {table} SET {column} = {column} - $1 WHERE {column} > $2");
            self.defer(&sql, &params![jump, misdated_after])?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);
    const START: Time = Time(1_800_000_000_000_000);

    fn day(count: u32) -> Time {
        START + 24 * count * HOUR
    }

    fn settled() -> Trust {
        Trust::default().advance(Duration::ZERO, START)
    }

    /// Starts when the clock reads `now`, and runs for `hours`.
    fn run(trust: Trust, now: Time, hours: u32) -> Trust {
        let started = trust.advance(Duration::ZERO, now);
        (1..=hours).fold(started, |trust, hour| {
            trust.advance(HOUR, now + hour * HOUR)
        })
    }

    #[test]
    fn a_jump_that_is_put_right_is_never_trusted() {
        let wrong = run(settled(), day(40), 23);
        assert_eq!(wrong.trusted_time, START + 23 * HOUR);
        assert_eq!(run(wrong, START + 23 * HOUR, 25).trusted_time, day(2));
    }

    #[test]
    fn a_long_stop_is_trusted_after_a_day_of_running_however_that_is_split() {
        let first = run(settled(), day(40), 12);
        let second = run(first, day(41), 12);
        assert_eq!(second.trusted_time, day(41));
        assert_eq!(
            run(second, day(41) + 12 * HOUR, 24).trusted_time,
            day(42) + 12 * HOUR
        );
    }

    #[test]
    fn a_jump_does_not_inherit_the_probation_of_an_earlier_stop() {
        let after_stop = run(settled(), START + HOUR, 23);
        assert_eq!(run(after_stop, day(40), 2).trusted_time, day(1) + 2 * HOUR);
    }

    #[test]
    fn a_store_that_began_with_a_wrong_clock_comes_to_trust_the_right_one() {
        let wrong = Trust::default().advance(Duration::ZERO, day(40));
        assert_eq!(run(wrong, START, 24).trusted_time, day(1));
    }
}
