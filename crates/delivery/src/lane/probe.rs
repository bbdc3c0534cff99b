//! Chooses the event for a probe. A refused event says little about the receiver, so an untried one is preferred.

use std::{sync::Arc, time::Duration};

use renderhook_model::{EventSeq, Pace, Probe, Time};
use renderhook_store::{Candidate, Waiting};

/// How many of the newest deliveries a probe chooses from.
const CANDIDATES: usize = 256;
/// In an outage any untried event will do.
const CANDIDATES_IN_AN_OUTAGE: usize = 16;
/// Of events that are published together, so many get an early probe.
const MAX_NEW_EVENTS: usize = 3;
/// The wait after a search that found nothing to try early.
const SEARCH_INTERVAL: Duration = Duration::from_secs(1);
const MAX_REFUSED_TYPES: usize = 64;

/// What a lane has learned since its last success.
#[derive(Default)]
pub(super) struct ProbeSearch {
    refused_types: Vec<Arc<str>>,
    /// The newest untried delivery of the last search.
    newest_seen: Option<(Time, EventSeq)>,
    /// Events that were published between searches, and are still owed a probe.
    new_events: usize,
    has_tried_newest: bool,
    samples: u32,
    /// Whether a search might find an event to try early.
    has_lead: bool,
    not_before: Time,
}

impl ProbeSearch {
    pub(super) fn candidates(pace: &Pace) -> usize {
        match pace.refuses_some_events() {
            true => CANDIDATES,
            false => CANDIDATES_IN_AN_OUTAGE,
        }
    }

    pub(super) fn event_refused(&mut self, kind: &Arc<str>) {
        if !self.refused_types.contains(kind) && self.refused_types.len() < MAX_REFUSED_TYPES {
            self.refused_types.push(kind.clone());
        }
        self.has_lead = true;
    }

    /// `kind` is the event's type, if that is known.
    pub(super) fn event_queued(&mut self, kind: Option<&str>, pace: &Pace) {
        let is_refused = kind.is_some_and(|kind| self.is_refused(kind));
        self.has_lead |= !is_refused || pace.new_event_probe_at().is_some();
    }

    /// When to search for an early probe's event.
    pub(super) fn early_search_at(&self, pace: &Pace, now: Time) -> Option<Time> {
        (self.has_lead && pace.probe(now).is_some()).then_some(self.not_before)
    }

    /// `untried` are the newest first.
    pub(super) fn choose(
        &mut self,
        untried: &[Candidate],
        pace: &Pace,
        now: Time,
    ) -> Option<Waiting> {
        self.count_new_events(untried);
        let probe = pace.probe(now)?;
        let chosen = self.choose_untried(untried, probe);
        if chosen.is_none() {
            self.has_lead = self.new_events > 0 && pace.new_event_probe_at().is_some();
            self.not_before = now + SEARCH_INTERVAL;
        }
        chosen.map(|row| row.delivery)
    }

    fn count_new_events(&mut self, untried: &[Candidate]) {
        let position = |row: &Candidate| (row.delivery.due_at, row.delivery.event);
        if let Some(seen) = self.newest_seen {
            let new = untried.iter().filter(|row| position(row) > seen).count();
            self.new_events = (self.new_events + new).min(MAX_NEW_EVENTS);
        }
        self.new_events = self.new_events.min(untried.len());
        let newest = untried.first().map(position).unwrap_or_default();
        self.newest_seen = self.newest_seen.max(Some(newest));
    }

    fn choose_untried<'a>(
        &mut self,
        untried: &'a [Candidate],
        probe: Probe,
    ) -> Option<&'a Candidate> {
        let newest = untried.first()?;
        if let Some(other_type) = untried.iter().find(|row| !self.is_refused(&row.r#type)) {
            return Some(other_type);
        }
        if probe >= Probe::NewEvent && self.new_events > 0 {
            self.new_events -= 1;
            return Some(newest);
        }
        if probe < Probe::AnyUntried {
            return None;
        }
        if !std::mem::replace(&mut self.has_tried_newest, true) {
            return Some(newest);
        }
        // Refused events often come in runs. Steps of the golden ratio spread the samples evenly.
        self.samples += 1;
        let position = (f64::from(self.samples) * 0.618_034).fract();
        Some(&untried[(position * untried.len() as f64) as usize])
    }

    fn is_refused(&self, kind: &str) -> bool {
        self.refused_types.iter().any(|name| **name == *kind)
    }
}
