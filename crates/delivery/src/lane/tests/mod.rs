mod rates;
mod refusals;

use std::time::Duration;

use proptest::{prelude::*, test_runner::RngSeed};
use renderhook_model::EventId;
use renderhook_store::LaneSignal;

use super::{simulator::*, *};

const AT_ONCE: Duration = Duration::ZERO;

#[test]
fn concurrency_starts_at_four_and_grows_to_thirty_two() {
    let mut simulator = Simulator::new(|_| Reply::status(200));
    simulator.publish(1000, AT_ONCE);
    simulator.run_for(10 * MILLISECOND);
    assert_eq!(simulator.requests.len(), 4);
    simulator.run_for(SECOND);
    assert_eq!(simulator.peak_in_flight, 32);
    assert_eq!(simulator.delivered(), 1000);
    assert_eq!(simulator.requests.len(), 1000);
}

#[test]
fn a_refused_event_gets_eight_attempts_on_the_schedule() {
    let mut simulator = Simulator::new(|_| Reply::status(500));
    simulator.publish(1, AT_ONCE);
    simulator.run_for(100 * HOUR);
    assert_eq!(simulator.requests.len(), 8);
    let waits = default_settings().retry_schedule.0;
    for (pair, wait) in simulator.requests.windows(2).zip(waits) {
        let gap = pair[1].at - pair[0].at;
        assert!(gap >= wait.mul_f64(0.9) && gap <= wait + SECOND, "{gap:?}");
    }
}

#[test]
fn a_stream_of_new_events_does_not_starve_a_retry() {
    let mut simulator = Simulator::new(|request| match request.event {
        0 if request.at < SECOND => Reply::status(500),
        _ => Reply::status(200),
    });
    simulator.publish(12_000, MILLISECOND);
    simulator.run_for(11 * SECOND);
    assert!(simulator.rows[0].delivered_at.is_some());
}

#[test]
fn an_hour_of_outage_under_load_disables_nothing_and_loses_nothing() {
    for status in [400, 401, 404, 422, 429, 500, 503] {
        let outage = SECOND..SECOND + HOUR;
        let mut simulator = Simulator::new(move |request| {
            Reply::status(if outage.contains(&request.at) {
                status
            } else {
                200
            })
        });
        simulator.publish(4000, MILLISECOND);
        simulator.publish(3600, SECOND);
        simulator.run_for(5 * HOUR);
        assert!(!simulator.is_disabled, "{status}");
        assert_eq!(simulator.delivered(), 7600, "{status}");
    }
}

#[test]
fn a_long_outage_disables_at_exactly_fifty_failures() {
    let mut simulator = Simulator::new(|_| Reply::status(500));
    simulator.publish(500, AT_ONCE);
    simulator.run_for(48 * HOUR);
    assert!(simulator.is_disabled);
    assert_eq!(simulator.requests.len(), 50);
}

#[test]
fn a_flapping_receiver_gets_everything_soon_after_each_return() {
    let mut simulator = Simulator::new(|request| match request.at.as_secs() % 60 {
        0..40 => Reply::status(200),
        _ => Reply::status(502),
    });
    simulator.publish(18_000, 100 * MILLISECOND);
    simulator.run_for(6 * HOUR);
    assert_eq!(simulator.delivered(), 18_000);
    assert!(simulator.slowest(|_, row| row.attempts == 1) < 40 * SECOND);
}

#[test]
fn a_slow_receiver_gets_thirty_two_at_once_and_each_event_once() {
    let takes = 8 * SECOND;
    let mut simulator = Simulator::new(move |_| Reply {
        takes,
        ..Reply::status(200)
    });
    simulator.publish(320, AT_ONCE);
    simulator.run_for(14 * takes);
    assert_eq!(simulator.delivered(), 320);
    assert_eq!(simulator.requests.len(), 320);
}

#[test]
fn a_resend_skips_a_backlog_and_a_long_pause() {
    let mut simulator = Simulator::new(|request| match request.event {
        500 => Reply::status(200),
        _ => Reply::status(503),
    });
    simulator.publish(1000, AT_ONCE);
    simulator.run_for(20 * MINUTE);
    let before = simulator.requests.len();
    simulator.resend(0);
    simulator.run_for(SECOND);
    assert_eq!(
        simulator.requests.len(),
        before + 1,
        "a failed resend ends no pause"
    );
    simulator.resend(500);
    simulator.run_for(25 * MILLISECOND);
    assert!(simulator.rows[500].delivered_at.is_some());
}

#[test]
fn a_repair_wins_over_a_retry_that_is_in_flight_and_then_fails() {
    let mut simulator = Simulator::new(|request| match request.at < 12 * SECOND {
        true if request.at > SECOND => Reply {
            takes: 5 * SECOND,
            ..Reply::status(503)
        },
        true => Reply::status(503),
        false => Reply::status(200),
    });
    simulator.publish(1, AT_ONCE);
    simulator.run_for(12 * SECOND);
    simulator.repair();
    simulator.run_for(4 * SECOND);
    assert_eq!(simulator.delivered(), 1);
}

#[test]
fn a_slow_store_bounds_the_results_that_could_be_lost() {
    let mut simulator = Simulator::new(|_| Reply::status(200));
    simulator.commit_takes = MINUTE;
    simulator.publish(2000, AT_ONCE);
    simulator.run_for(50 * SECOND);
    assert_eq!(simulator.requests.len(), MAX_UNRECORDED);
}

#[test]
fn failed_reads_and_missing_sockets_only_delay() {
    let mut simulator = Simulator::new(|_| Reply::status(200));
    simulator.failing_reads = 3;
    simulator.missing_sockets = 3;
    simulator.publish(1, AT_ONCE);
    simulator.run_for(2 * SECOND);
    let row = &simulator.rows[0];
    assert!(row.delivered_at.unwrap() - row.published_at > SECOND);
    assert_eq!(row.attempts, 1);
}

#[test]
fn a_held_lane_sends_its_test_once_and_then_stops() {
    let now = Time(1);
    let event = EventId::new(EventSeq(7), 0);
    let stored = || StoredState {
        is_held: true,
        failure_count: 50,
        pause: Pause::default(),
        rate_limit: None,
        test: Some(Delivery {
            trace: None,
            event,
            kind: "render.succeeded".into(),
            created_at: Time(0),
            body: Default::default(),
            retry_count: 0,
        }),
    };
    let mut lane = Lane::new(default_settings());
    assert!(matches!(lane.next_action(true, now), Action::LoadWebhook));
    lane.handle(Input::WebhookLoaded(Some(stored())), now);
    assert!(matches!(lane.next_action(true, now), Action::Send(..)));

    lane.handle(Input::Signal(LaneSignal::Changed), now);
    assert!(matches!(lane.next_action(true, now), Action::LoadWebhook));
    lane.handle(Input::WebhookLoaded(Some(stored())), now);
    assert!(matches!(lane.next_action(true, now), Action::Wait(None)));

    let recorded = LaneSignal::Recorded {
        event: event.seq(),
        retry_at: None,
    };
    lane.handle(Input::Signal(recorded), now);
    assert!(matches!(lane.next_action(true, now), Action::Stop));
}

#[derive(Debug, Clone)]
enum Change {
    Publish(u32),
    Wait(u32),
    Disable,
    Enable,
    Restart,
    FailReads(usize),
    WithholdSockets(usize),
    WithholdMemory(usize),
    Resend(proptest::sample::Index),
    Repair,
}

fn change() -> impl Strategy<Value = Change> {
    prop_oneof![
        4 => (1..80_u32).prop_map(Change::Publish),
        4 => (0..200_u32).prop_map(Change::Wait),
        2 => (0..200_000_u32).prop_map(Change::Wait),
        1 => Just(Change::Disable),
        1 => Just(Change::Enable),
        1 => Just(Change::Restart),
        1 => (1..4_usize).prop_map(Change::FailReads),
        1 => (1..4_usize).prop_map(Change::WithholdSockets),
        1 => (1..4_usize).prop_map(Change::WithholdMemory),
        2 => any::<proptest::sample::Index>().prop_map(Change::Resend),
        1 => Just(Change::Repair),
    ]
}

fn reply() -> impl Strategy<Value = Reply> {
    let status = proptest::sample::select(vec![200, 200, 200, 422, 429, 500, 503]);
    let retry_after = proptest::option::weighted(0.2, 0..100_u32);
    (status, retry_after, 1..3000_u32).prop_map(|(status, retry_after, takes)| Reply {
        status,
        retry_after: retry_after
            .filter(|_| matches!(status, 429 | 503))
            .map(|seconds| seconds * SECOND),
        takes: takes * MILLISECOND,
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    /// The simulator checks the rest: nothing is sent early, twice at once, after it arrived or while held.
    #[test]
    fn whatever_happens_every_event_arrives_or_has_eight_attempts(
        changes in proptest::collection::vec(change(), 1..30),
        replies in proptest::collection::vec(reply(), 0..200),
    ) {
        let mut replies = replies.into_iter();
        let mut simulator = Simulator::new(move |_| replies.next().unwrap_or(Reply::status(200)));
        for change in changes {
            match change {
                Change::Publish(count) => simulator.publish(count, MILLISECOND),
                Change::Wait(milliseconds) => simulator.run_for(milliseconds * MILLISECOND),
                Change::Disable => simulator.disable(),
                Change::Enable => simulator.enable(),
                Change::Restart => simulator.restart(),
                Change::FailReads(count) => simulator.failing_reads = count,
                Change::WithholdSockets(count) => simulator.missing_sockets = count,
                Change::WithholdMemory(count) => simulator.missing_memory = count,
                Change::Resend(_) if simulator.rows.is_empty() || simulator.is_disabled => {}
                Change::Resend(index) => simulator.resend(index.index(simulator.rows.len())),
                Change::Repair => simulator.repair(),
            }
        }
        simulator.enable();
        simulator.run_for(100 * HOUR);
        for row in &simulator.rows {
            prop_assert!(row.attempts <= 8);
            prop_assert!(row.delivered_at.is_some() || row.attempts == 8);
        }
    }
}
