//! The owner's rate limit, and the rate that is learned from 429s.

use std::num::NonZeroU32;

use super::*;

fn throttled(retry_after: Option<Duration>) -> Reply {
    Reply {
        retry_after,
        ..Reply::status(429)
    }
}

/// Accepts `limit` requests in each calendar second.
fn fixed_window(limit: u32, retry_after: Option<Duration>) -> Simulator {
    let mut window = 0;
    let mut used = 0;
    Simulator::new(move |request| {
        if std::mem::replace(&mut window, request.at.as_secs()) != window {
            used = 0;
        }
        used += 1;
        match used <= limit {
            true => Reply::status(200),
            false => throttled(retry_after),
        }
    })
}

fn token_bucket(rate: f64, burst: f64) -> Simulator {
    let mut tokens = burst;
    let mut filled_at = Duration::ZERO;
    Simulator::new(move |request| {
        let elapsed = request.at - std::mem::replace(&mut filled_at, request.at);
        tokens = burst.min(tokens + elapsed.as_secs_f64() * rate);
        if tokens < 1.0 {
            return throttled(Some(SECOND));
        }
        tokens -= 1.0;
        Reply::status(200)
    })
}

#[test]
fn a_hundred_events_at_five_a_second_take_about_thirty_seconds() {
    for start in [0, 300, 600, 990] {
        let receivers = [
            fixed_window(5, Some(SECOND)),
            fixed_window(5, None),
            token_bucket(5.0, 5.0),
        ];
        for (index, mut simulator) in receivers.into_iter().enumerate() {
            simulator.run_for(start * MILLISECOND);
            simulator.publish(100, MILLISECOND);
            simulator.run_for(HOUR);
            let slowest = simulator.slowest(|_, _| true);
            let refused = simulator.requests.len() - 100;
            assert!(slowest < 34 * SECOND, "{index} from {start}: {slowest:?}");
            assert!(refused < 25, "{index} from {start}: {refused}");
        }
    }
}

#[test]
fn most_of_any_receivers_rate_is_used_and_few_requests_are_refused() {
    for (rate, mut simulator) in [
        (1, fixed_window(1, Some(SECOND))),
        (50, fixed_window(50, Some(SECOND))),
        (500, fixed_window(500, None)),
        (10, token_bucket(10.0, 1.0)),
        (100, token_bucket(100.0, 10.0)),
    ] {
        simulator.publish(rate * 180, AT_ONCE);
        simulator.run_for(3 * MINUTE);
        let delivered = simulator.delivered();
        let refused = simulator.requests.len() - delivered;
        assert!(delivered > rate as usize * 180 / 2, "{rate}: {delivered}");
        assert!(refused < delivered / 4, "{rate}: {refused} of {delivered}");
    }
}

#[test]
fn one_retry_after_holds_everything_and_full_speed_then_returns() {
    let mut simulator = Simulator::new(|request| match request.event {
        1 if request.at < MINUTE => Reply {
            retry_after: Some(MINUTE),
            ..Reply::status(503)
        },
        _ => Reply::status(200),
    });
    simulator.publish(2, SECOND);
    simulator.run_for(2 * SECOND);
    simulator.publish(10_000, AT_ONCE);
    simulator.run_for(58 * SECOND);
    assert_eq!(simulator.requests.len(), 2);
    simulator.run_for(70 * SECOND);
    assert_eq!(simulator.delivered(), 10_002);
}

#[test]
fn no_second_holds_more_than_the_rate_limit_and_waiting_costs_no_attempt() {
    for limit in [1, 7, 400] {
        let mut simulator = Simulator::new(|request| match request.event % 10 {
            0 if request.at < 5 * SECOND => Reply::status(500),
            _ => Reply::status(200),
        });
        simulator.rate_limit = NonZeroU32::new(limit);
        simulator.publish(limit * 20, AT_ONCE);
        simulator.run_for(3 * SECOND);
        simulator.resend(1);
        simulator.run_for(22 * SECOND);
        assert_eq!(simulator.delivered(), simulator.rows.len(), "{limit}");
        assert!(simulator.rows.iter().all(|row| row.attempts <= 2));
        for run in simulator.requests.windows(limit as usize + 1) {
            assert!(run[limit as usize].at - run[0].at >= SECOND, "{limit}");
        }
    }
}
