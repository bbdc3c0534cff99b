//! Instants, and the one clock that they come from.

use std::{
    fmt,
    ops::{Add, Sub},
    str::FromStr,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Microseconds since 1970, written as RFC 3339 in UTC to the millisecond.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, utoipa::ToSchema)]
#[schema(value_type = String, format = DateTime)]
pub struct Time(pub i64);

impl Time {
    pub fn unix_seconds(self) -> u64 {
        (self.0 / 1_000_000).max(0) as u64
    }

    /// Zero if `later` has passed.
    pub fn until(self, later: Time) -> Duration {
        Duration::from_micros(later.0.saturating_sub(self.0).max(0) as u64)
    }

    pub fn timestamp(self) -> Timestamp {
        Timestamp::from_microsecond(self.0).unwrap_or(Timestamp::MAX)
    }
}

fn micros(duration: Duration) -> i64 {
    i64::try_from(duration.as_micros()).unwrap_or(i64::MAX)
}

impl Add<Duration> for Time {
    type Output = Time;
    fn add(self, duration: Duration) -> Time {
        Time(self.0.saturating_add(micros(duration)))
    }
}

impl Sub<Duration> for Time {
    type Output = Time;
    fn sub(self, duration: Duration) -> Time {
        Time(self.0.saturating_sub(micros(duration)))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:.3}", self.timestamp())
    }
}

impl FromStr for Time {
    type Err = jiff::Error;
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse()
            .map(|timestamp: Timestamp| Time(timestamp.as_microsecond()))
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if !deserializer.is_human_readable() {
            return i64::deserialize(deserializer).map(Time);
        }
        String::deserialize(deserializer)?
            .parse()
            .map_err(|_| de::Error::custom("not an RFC 3339 time"))
    }
}

/// The system's clock, corrected to a shared database's if there is one. Clones share everything.
#[derive(Debug, Clone, Default)]
pub struct Clock(Arc<Offsets>);

/// In microseconds. Only tests change any but the first.
#[derive(Debug, Default)]
struct Offsets {
    correction: AtomicI64,
    /// Added to this clock and to the database's.
    test: AtomicI64,
    /// Added to this clock alone.
    skew: AtomicI64,
    uptime: AtomicI64,
}

static STARTED: LazyLock<Instant> = LazyLock::new(Instant::now);

impl Clock {
    pub fn now(&self) -> Time {
        Time(self.uncorrected() + self.0.correction.load(Relaxed))
    }

    /// Time since some moment in this process's life. It never jumps.
    pub fn uptime(&self) -> Duration {
        STARTED.elapsed() + Duration::from_micros(self.0.uptime.load(Relaxed) as u64)
    }

    /// Takes the time of a database that read `theirs` at some moment since this clock read `asked_at`,
    /// unless the two agree as closely as can be told.
    pub fn follow(&self, theirs: Time, asked_at: Time) {
        if !(asked_at..=self.now()).contains(&theirs) {
            self.0
                .correction
                .store(theirs.0 - self.uncorrected(), Relaxed);
        }
    }

    fn uncorrected(&self) -> i64 {
        Timestamp::now().as_microsecond() + self.test_offset() + self.0.skew.load(Relaxed)
    }

    pub fn test_offset(&self) -> i64 {
        self.0.test.load(Relaxed)
    }

    /// For tests: the clock jumps, as the database's does, but no time passes.
    pub fn set(&self, now: Time) {
        self.0.test.fetch_add(now.0 - self.now().0, Relaxed);
    }

    /// For tests: time passes.
    pub fn advance(&self, by: Duration) {
        self.0.uptime.fetch_add(micros(by), Relaxed);
        self.0.test.fetch_add(micros(by), Relaxed);
    }

    /// For tests: this machine's clock is ahead of the database's, or behind it.
    pub fn skew(&self, seconds: i64) {
        self.0.skew.store(seconds * 1_000_000, Relaxed);
    }
}
