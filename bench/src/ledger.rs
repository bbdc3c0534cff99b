//! Which events were published, and which of their deliveries have arrived.

use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use parking_lot::Mutex;
use rand::distr::{Alphanumeric, SampleString};

/// Every event's data is `{"bench":"<number>","pad":"…"}`.
const MARKER: &str = r#"{"bench":""#;
const DIGITS: usize = 10;
/// With no arrival for this long, what is missing is lost. It covers a timeout and the first retry.
const LOSS_TIMEOUT: Duration = Duration::from_secs(40);

struct Event {
    published: Instant,
    /// Until its latest delivery.
    latency: Duration,
    first_destination: usize,
    /// A bit for each destination that has yet to get it.
    missing: u16,
}

#[derive(Default)]
struct LedgerState {
    events: Vec<Event>,
    expected: usize,
    arrived: usize,
    repeats: usize,
    fault: Option<anyhow::Error>,
}

pub struct Ledger {
    state: Mutex<LedgerState>,
    /// What follows the number in each event's data: random, so that no store can compress it away.
    pub data_tail: String,
}

impl Ledger {
    pub fn new(data_bytes: usize) -> Self {
        let padding = data_bytes - MARKER.len() - DIGITS - r#"","pad":""}"#.len();
        let padding = Alphanumeric.sample_string(&mut rand::rng(), padding);
        Self {
            state: Mutex::default(),
            data_tail: format!(r#"","pad":"{padding}"}}"#),
        }
    }

    /// Expects a new event at each of `destinations`. Returns the start of its data.
    pub fn expect(&self, destinations: Range<usize>, published: Instant) -> String {
        let mut state = self.state.lock();
        let missing = (1 << destinations.len()) - 1;
        state.events.push(Event {
            published,
            latency: Duration::ZERO,
            first_destination: destinations.start,
            missing,
        });
        state.expected += destinations.len();
        format!("{MARKER}{:0DIGITS$}", state.events.len() - 1)
    }

    pub fn arrive(&self, destination: usize, body: &[u8]) -> Result<()> {
        let start = body
            .windows(MARKER.len())
            .position(|window| window == MARKER.as_bytes());
        let (digits, rest) = start
            .and_then(|start| body[start + MARKER.len()..].split_at_checked(DIGITS))
            .context("the body holds no published data")?;
        ensure!(
            rest.starts_with(self.data_tail.as_bytes()),
            "the data was changed on the way"
        );
        let number: usize = str::from_utf8(digits)?.parse()?;

        let state = &mut *self.state.lock();
        let event = state
            .events
            .get_mut(number)
            .context("the event was never published")?;
        let position = destination
            .checked_sub(event.first_destination)
            .filter(|position| *position < u16::BITS as usize);
        let bit = 1 << position.context("the event went to another account")?;
        if event.missing & bit == 0 {
            state.repeats += 1;
        } else {
            event.missing &= !bit;
            event.latency = event.published.elapsed();
            state.arrived += 1;
        }
        Ok(())
    }

    /// Fails the run, at the next [`Ledger::drain`].
    pub fn fail(&self, fault: anyhow::Error) {
        self.state.lock().fault.get_or_insert(fault);
    }

    pub fn published(&self) -> usize {
        self.state.lock().events.len()
    }

    /// Distinct deliveries so far.
    pub fn arrived(&self) -> usize {
        self.state.lock().arrived
    }

    pub fn repeats(&self) -> usize {
        self.state.lock().repeats
    }

    pub fn outstanding(&self) -> usize {
        let state = self.state.lock();
        state.expected - state.arrived
    }

    /// Seconds from publishing to receipt, from event number `first` on. Infinite for one that hasn't arrived.
    pub fn latencies(&self, first: usize) -> Vec<f64> {
        let latency = |event: &Event| {
            if event.missing == 0 {
                event.latency.as_secs_f64()
            } else {
                f64::INFINITY
            }
        };
        self.state.lock().events[first..]
            .iter()
            .map(latency)
            .collect()
    }

    /// Waits for everything that was published.
    pub async fn drain(&self) -> Result<()> {
        let mut least = usize::MAX;
        let mut since = Instant::now();
        loop {
            if let Some(fault) = self.state.lock().fault.take() {
                return Err(fault.context("a bad delivery"));
            }
            match self.outstanding() {
                0 => return Ok(()),
                left if left < least => (least, since) = (left, Instant::now()),
                left if since.elapsed() > LOSS_TIMEOUT => bail!("{left} deliveries were lost"),
                _ => {}
            }
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_distinct_intact_deliveries_count() {
        let ledger = Ledger::new(400);
        let data = ledger.expect(20..22, Instant::now()) + &ledger.data_tail;
        assert_eq!(data.len(), 400);
        ledger.arrive(20, data.as_bytes()).unwrap();
        ledger.arrive(20, data.as_bytes()).unwrap();
        assert!(ledger.arrive(19, data.as_bytes()).is_err());
        assert!(ledger.arrive(21, &data.as_bytes()[..399]).is_err());
        assert_eq!(
            (ledger.arrived(), ledger.repeats(), ledger.outstanding()),
            (1, 1, 1)
        );
        assert_eq!(ledger.latencies(0), [f64::INFINITY]);

        ledger
            .arrive(21, format!(r#"{{"data":{data}}}"#).as_bytes())
            .unwrap();
        assert_eq!(ledger.outstanding(), 0);
    }
}
