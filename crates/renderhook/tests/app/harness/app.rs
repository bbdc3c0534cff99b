//! The real server, in the test's process, with a clock and name lookups that the test controls.

use std::{ops::Deref, sync::Arc};

use clap::Parser;
use renderhook::server::{Environment, GivenSecrets, Options, Server};
use renderhook_model::Clock;

use super::*;

/// Needs `#[tokio::test(flavor = "multi_thread")]`. It calls the API as its first account.
pub struct TestApp {
    pub url: String,
    pub account: TestAccount,
    pub operator: Client,
    pub clock: Clock,
    pub resolver: Arc<StubResolver>,
    server: Option<Server>,
    pub site: Site,
}

#[derive(Clone)]
pub struct TestAccount {
    pub id: String,
    pub api_key: String,
    client: Client,
}

pub struct TestWebhook {
    pub id: String,
    /// `/v1/webhooks/{id}`
    pub path: String,
    pub secret: String,
}

impl TestApp {
    pub async fn start() -> Self {
        Self::with(&[]).await
    }

    /// See [`Site::flags`].
    pub async fn with(flags: &[&str]) -> Self {
        let site = Site::new().await;
        let clock = Clock::default();
        let resolver = Arc::<StubResolver>::default();
        let server = start_server(&site, flags, &clock, &resolver).await.unwrap();
        let operator = Client::new(&server.url, Some(OPERATOR_KEY));
        let account = TestAccount::create(&operator, json!({"name": "Test"})).await;
        Self {
            url: server.url.clone(),
            account,
            operator,
            clock,
            resolver,
            server: Some(server),
            site,
        }
    }

    pub async fn stop(&mut self) {
        if let Some(server) = self.server.take() {
            server.stop().await;
        }
    }

    /// Stops gracefully, and starts again on the same store at a new address.
    pub async fn restart(&mut self, flags: &[&str]) {
        self.stop().await;
        let server = start_server(&self.site, flags, &self.clock, &self.resolver)
            .await
            .unwrap();
        (self.url, self.operator.url, self.account.client.url) =
            (server.url.clone(), server.url.clone(), server.url.clone());
        self.server = Some(server);
    }

    pub async fn new_account(&self) -> TestAccount {
        TestAccount::create(&self.operator, json!({"name": "Other"})).await
    }

    pub fn anonymous(&self) -> Client {
        self.operator.with_key(None)
    }
}

async fn start_server(
    site: &Site,
    flags: &[&str],
    clock: &Clock,
    resolver: &Arc<StubResolver>,
) -> anyhow::Result<Server> {
    logs::check_own_logs();
    let options = Options::try_parse_from(["serve".into()].into_iter().chain(site.flags(flags)))?;
    let given = GivenSecrets {
        master_key: Some(MASTER_KEY.into()),
        previous_master_key: None,
        operator_key: Some(OPERATOR_KEY.into()),
        publish_key: Some(PUBLISH_KEY.into()),
    };
    let program = env!("CARGO_BIN_EXE_renderhook").into();
    Server::start(
        options,
        given,
        Environment {
            clock: clock.clone(),
            resolver: resolver.clone(),
            program,
        },
    )
    .await
}

/// Leaves no browser, thread or connection behind, and does not wait for attempts that a test left hanging.
impl Drop for TestApp {
    fn drop(&mut self) {
        if let Some(server) = self.server.take() {
            let service = server.service.clone();
            let runtime = tokio::runtime::Handle::current();
            tokio::task::block_in_place(|| {
                runtime.block_on(async {
                    tokio::time::timeout(std::time::Duration::from_secs(1), server.stop())
                        .await
                        .ok();
                    service.close_store().await;
                })
            });
        }
    }
}

impl Deref for TestApp {
    type Target = TestAccount;
    fn deref(&self) -> &TestAccount {
        &self.account
    }
}

impl TestAccount {
    pub async fn create(operator: &Client, request: Value) -> Self {
        let account = operator.post("/v1/accounts", request).await.expect(201);
        let api_key = text(&account["api_key"]);
        Self {
            id: text(&account["id"]),
            client: operator.with_key(Some(&api_key)),
            api_key,
        }
    }

    /// The same account, calling the server at `url`.
    pub fn at(&self, url: &str) -> Self {
        let mut account = self.clone();
        account.client.url = url.into();
        account
    }

    /// Registers a destination for the three render types.
    pub async fn register(&self, url: &str) -> TestWebhook {
        let webhook = self
            .post("/v1/webhooks", json!({"url": url}))
            .await
            .expect(201);
        let id = text(&webhook["id"]);
        TestWebhook {
            path: format!("/v1/webhooks/{id}"),
            id,
            secret: text(&webhook["secret"]),
        }
    }

    /// Publishes a `render.succeeded` event, and gives its id.
    pub async fn publish(&self, data: Value) -> String {
        text(&self.publish_as("render.succeeded", data).await.expect(202)["id"])
    }
}

impl Deref for TestAccount {
    type Target = Client;
    fn deref(&self) -> &Client {
        &self.client
    }
}
