//! A receiver that refuses some events still gets the others at once.

use super::*;

/// The same pseudo-random half on every run.
fn is_in_bad_half(event: usize) -> bool {
    let mixed = (event as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ (mixed >> 29)).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 63 == 1
}

fn refusing(status: i64, is_bad: impl Fn(Request) -> bool + 'static) -> Simulator {
    Simulator::new(move |request| Reply::status(if is_bad(request) { status } else { 200 }))
}

#[test]
fn after_thirty_refusals_the_next_event_arrives_within_seconds() {
    let waits = [AT_ONCE, SECOND, 20 * SECOND, 10 * MINUTE, HOUR];
    let intervals = [AT_ONCE, 10 * MILLISECOND, 100 * MILLISECOND, MINUTE];
    for (status, warm_up) in [(422, 0), (422, 100), (400, 0), (500, 0)] {
        for kind in ["invoice.paid", "customer.created"] {
            for (wait, interval) in waits.into_iter().flat_map(|w| intervals.map(|i| (w, i))) {
                // Half an hour of 500s is an outage, for all that anyone can tell.
                if status == 500 && interval == MINUTE {
                    continue;
                }
                let bad = warm_up..warm_up + 30;
                let mut simulator = refusing(status, move |request| bad.contains(&request.event));
                simulator.publish(warm_up as u32, AT_ONCE);
                simulator.run_for(SECOND);
                simulator.publish(30, interval);
                simulator.run_for(30 * interval + wait);
                simulator.publish_as(kind, 1, AT_ONCE);
                simulator.run_for(MINUTE);
                let took = simulator.slowest(|event, _| event == warm_up + 30);
                assert!(
                    took < 8 * SECOND,
                    "{status} after {warm_up}, {kind}, {interval:?} apart, then {wait:?}: {took:?}"
                );
            }
        }
    }
}

#[test]
fn the_good_half_of_a_mixed_stream_arrives_within_seconds() {
    let patterns: [fn(usize) -> bool; 2] = [is_in_bad_half, |event| event % 2 == 0];
    for is_bad in patterns {
        for (count, interval) in [(200, AT_ONCE), (12_000, 20 * MILLISECOND), (3600, SECOND)] {
            let mut simulator = refusing(422, move |request| is_bad(request.event));
            simulator.publish(count, interval);
            simulator.run_for(count * interval + MINUTE);
            let slowest = simulator.slowest(|event, _| !is_bad(event));
            assert!(slowest < 15 * SECOND, "{interval:?} apart: {slowest:?}");
            assert!(!simulator.is_disabled);
        }
    }
}

#[test]
fn a_rare_good_type_gets_through_a_steady_stream_of_a_refused_one() {
    let mut simulator = refusing(422, |request| request.kind == "invoice.paid");
    simulator.publish(7200, SECOND);
    simulator.publish_as("customer.created", 12, 10 * MINUTE);
    simulator.run_for(2 * HOUR);
    assert!(simulator.slowest(|_, row| row.kind == "customer.created") < 2 * SECOND);
    assert!(!simulator.is_disabled);
}

#[test]
fn good_events_behind_or_between_runs_of_refused_ones_arrive() {
    for good in [300..600, 250..550] {
        let bad = good.clone();
        let mut simulator = refusing(422, move |request| !bad.contains(&request.event));
        simulator.publish(600, AT_ONCE);
        simulator.run_for(5 * MINUTE);
        let slowest = simulator.slowest(|event, _| good.contains(&event));
        assert!(slowest < 30 * SECOND, "{good:?}: {slowest:?}");
    }
}

#[test]
fn a_probe_in_an_outage_uses_the_newest_untried_event() {
    let mut simulator = Simulator::new(|_| Reply::status(503));
    simulator.publish(100, AT_ONCE);
    simulator.run_for(MINUTE);
    let probes: Vec<_> = simulator.requests[5..].iter().map(|it| it.event).collect();
    assert_eq!(probes, [99, 98, 97, 96, 95]);
}

#[test]
fn refused_events_still_get_their_eight_attempts() {
    let mut simulator = refusing(422, |request| request.event < 30);
    simulator.publish(30, AT_ONCE);
    simulator.publish(600, 5 * MINUTE);
    simulator.run_for(50 * HOUR);
    assert!(simulator.rows[..30].iter().all(|row| row.attempts == 8));
    assert_eq!(simulator.delivered(), 600);
}
