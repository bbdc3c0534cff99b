//! Random histories of one account with two destinations, checked step by step against a simple model.

use std::collections::BTreeMap;

use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed, TestRunner},
};

use crate::harness::*;

const TYPES: [&str; 2] = ["render.failed", "render.succeeded"];

#[derive(Debug, Clone, Copy)]
enum Step {
    /// An index into [`TYPES`].
    Publish(usize),
    At(usize, Action),
}

#[derive(Debug, Clone, Copy)]
enum Action {
    Break,
    Mend,
    Disable,
    Enable,
    Rotate,
    Replay,
    Recover,
    /// Deletes the destination, and registers another in its place.
    Delete,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Outcome {
    Waiting { attempts_left: usize },
    Delivered,
    Failed,
}

const FRESH: Outcome = Outcome::Waiting { attempts_left: 8 };

#[derive(Debug, Clone, Default)]
struct Model {
    is_broken: bool,
    disabled_reason: Option<&'static str>,
    failure_count: usize,
    /// By the event's place in the log: its outcome, and how many requests it has had.
    events: BTreeMap<usize, (Outcome, usize)>,
}

impl Model {
    /// Queues those events whose outcome, if they have one, is `Failed`, and says how many.
    fn queue(&mut self, events: impl Iterator<Item = usize>) -> usize {
        let mut queue_one = |event| {
            let (outcome, _) = self.events.entry(event).or_insert((Outcome::Failed, 0));
            (*outcome == Outcome::Failed).then(|| *outcome = FRESH)
        };
        events.filter_map(&mut queue_one).count()
    }

    /// Makes every attempt that can be made. `None` if several events race to the fiftieth failure.
    fn settle(mut self) -> Option<Self> {
        let waiting = self
            .events
            .values()
            .filter(|(outcome, _)| matches!(outcome, Outcome::Waiting { .. }))
            .count();
        for (outcome, requests) in self.events.values_mut() {
            while let (Outcome::Waiting { attempts_left }, None) = (*outcome, self.disabled_reason)
            {
                *requests += 1;
                (*outcome, self.failure_count) = match (self.is_broken, attempts_left) {
                    (false, _) => (Outcome::Delivered, 0),
                    (true, 1) => (Outcome::Failed, self.failure_count + 1),
                    (true, _) => (
                        Outcome::Waiting {
                            attempts_left: attempts_left - 1,
                        },
                        self.failure_count + 1,
                    ),
                };
                if self.failure_count == 50 {
                    (waiting == 1).then_some(())?;
                    self.disabled_reason = Some("delivery_failure");
                }
            }
        }
        Some(self)
    }
}

struct Destination {
    /// The first destination takes one type, and the second both.
    types: &'static [&'static str],
    model: Model,
    receiver: Receiver,
    webhook: TestWebhook,
    /// Those that sign, the newest first.
    secrets: Vec<String>,
    requests_checked: usize,
    /// Events as they were when they were last compared with the server.
    events_checked: BTreeMap<usize, (Outcome, usize)>,
}

impl Destination {
    async fn register(account: &TestAccount, types: &'static [&'static str]) -> Self {
        let receiver = Receiver::start().await;
        let webhook = account.register(&receiver.url).await;
        account
            .patch(&webhook.path, json!({"events": types}))
            .await
            .expect(200);
        let secrets = vec![webhook.secret.clone()];
        Self {
            types,
            model: Model::default(),
            receiver,
            webhook,
            secrets,
            requests_checked: 0,
            events_checked: BTreeMap::new(),
        }
    }

    async fn act(&mut self, account: &TestAccount, action: Action, log: &[(String, &str)]) {
        let mut next = self.model.clone();
        let mut queued = 0;
        match action {
            Action::Break | Action::Mend => next.is_broken = matches!(action, Action::Break),
            Action::Disable => next.disabled_reason = Some("owner_request"),
            Action::Enable => (next.disabled_reason, next.failure_count) = (None, 0),
            Action::Replay => queued = next.queue(self.model.events.keys().copied()),
            Action::Recover => {
                queued =
                    next.queue((0..log.len()).filter(|event| self.types.contains(&log[*event].1)))
            }
            Action::Rotate | Action::Delete => {}
        }
        // A step whose outcome the model cannot predict is left out.
        let Some(next) = next.settle() else { return };
        self.model = next;
        let route = self.webhook.route(&format!("{action:?}").to_lowercase());
        match action {
            Action::Break => self.receiver.respond(500),
            Action::Mend => self.receiver.respond(200),
            Action::Disable | Action::Enable => drop(account.act(&route).await.expect(200)),
            Action::Replay => assert_eq!(account.act(&route).await.expect(200)["replayed"], queued),
            Action::Recover => {
                let response = account
                    .post(&route, json!({"since": "2000-01-01T00:00:00Z"}))
                    .await;
                assert_eq!(response.expect(200)["recovered"], queued);
            }
            Action::Rotate => {
                self.secrets = vec![
                    text(&account.act(&route).await.expect(200)["secret"]),
                    self.secrets.remove(0),
                ]
            }
            Action::Delete => {
                account.delete(&self.webhook.path).await.expect(204);
                *self = Self::register(account, self.types).await;
            }
        }
    }

    /// Compares the events that the model has changed, or with `is_last` all of them.
    async fn check(&mut self, account: &TestAccount, log: &[(String, &str)], is_last: bool) {
        let total = self
            .model
            .events
            .values()
            .map(|(_, requests)| requests)
            .sum();
        let received = self.receiver.wait_for(total).await;
        for (event, (id, _)) in log.iter().enumerate() {
            let expected = self.model.events.get(&event);
            if !is_last && expected == self.events_checked.get(&event) {
                continue;
            }
            let requests = expected.map_or(0, |(_, requests)| *requests);
            let delivery = match requests {
                0 => account.delivery(id, &self.webhook).await,
                _ => account.wait_for_attempts(id, &self.webhook, requests).await,
            };
            let state = expected.map(|(outcome, _)| match outcome {
                Outcome::Waiting { .. } => "held",
                Outcome::Delivered => "delivered",
                Outcome::Failed => "failed",
            });
            assert_eq!(
                (
                    delivery["state"].as_str(),
                    delivery["attempts"].as_array().map_or(0, Vec::len)
                ),
                (state, requests)
            );
            assert_eq!(
                received
                    .iter()
                    .filter(|request| request.header("webhook-id") == id)
                    .count(),
                requests
            );
        }
        let shown = account.get(&self.webhook.path).await.expect(200);
        assert_eq!(
            shown["disabled_reason"].as_str(),
            self.model.disabled_reason
        );
        assert_eq!(shown["failure_count"], self.model.failure_count);
        let secrets: Vec<_> = self.secrets.iter().map(String::as_str).collect();
        received[self.requests_checked..]
            .iter()
            .for_each(|request| request.assert_signed_by(&secrets));
        (self.requests_checked, self.events_checked) = (received.len(), self.model.events.clone());
    }
}

/// Says whether a destination was disabled by its failures along the way.
async fn run(account: TestAccount, history: Vec<Step>) -> bool {
    let mut destinations = [
        Destination::register(&account, &TYPES[..1]).await,
        Destination::register(&account, &TYPES).await,
    ];
    let mut log = Vec::new();
    let mut was_disabled = false;
    for (done, step) in (1..).zip(&history) {
        match *step {
            Step::At(index, action) => destinations[index].act(&account, action, &log).await,
            Step::Publish(kind) => {
                for Destination { types, model, .. } in &mut destinations {
                    if types.contains(&TYPES[kind]) && model.disabled_reason.is_none() {
                        model.queue([log.len()].into_iter());
                        *model = model.clone().settle().expect("only this event waits");
                    }
                }
                log.push((
                    text(&account.publish_as(TYPES[kind], json!({})).await.expect(202)["id"]),
                    TYPES[kind],
                ));
            }
        }
        for destination in &mut destinations {
            destination
                .check(&account, &log, done == history.len())
                .await;
            was_disabled |= destination.model.disabled_reason == Some("delivery_failure");
        }
    }
    was_disabled
}

#[test]
fn any_history_ends_as_the_model_says() {
    use Action::*;
    let action = proptest::sample::select(
        &[
            Break, Break, Break, Mend, Disable, Enable, Rotate, Replay, Replay, Recover, Recover,
            Delete,
        ][..],
    );
    let step = prop_oneof![1 => (0..2_usize).prop_map(Step::Publish), 2 => (0..2_usize, action).prop_map(|(index, action)| Step::At(index, action))];
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let _context = runtime.enter();
    let app = runtime.block_on(TestApp::with(&[
        "--retry-schedule=1ms,1ms,1ms,1ms,1ms,1ms,1ms",
        "--probe-pause=1ms",
    ]));
    let config = Config {
        cases: 8,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_time: 60_000,
        ..Config::default()
    };
    let disablings = std::cell::Cell::new(0);
    let outcome = TestRunner::new(config).run(&prop::collection::vec(step, 20..40), |history| {
        let was_disabled = runtime.block_on(async { run(app.new_account().await, history).await });
        disablings.set(disablings.get() + usize::from(was_disabled));
        Ok(())
    });
    outcome.unwrap();
    assert!(
        disablings.get() > 0,
        "no history reached fifty failures in a row"
    );
}
