//! Assistants that connect by signing in. The official client's whole flow is in the dashboard's browser tests.

use std::{collections::HashMap, time::Duration};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use reqwest::{Method, RequestBuilder};
use sha2::{Digest, Sha256};
use url::{Url, form_urlencoded::Serializer};

use crate::harness::*;

const REDIRECT: &str = "https://assistant.example/back?kept=1";
const VERIFIER: &str = "a-verifier-that-is-at-least-forty-three-characters-long";

/// An assistant, and the signed-in browser of the person who is connecting it.
pub struct Flow {
    http: Client,
    client_id: String,
    cookie: String,
    csrf_token: String,
}

impl Flow {
    pub async fn of(account: &TestAccount) -> Self {
        Self::signed_in(account, json!({"api_key": account.api_key})).await
    }

    async fn signed_in(server: &Client, credential: Value) -> Self {
        let http = server.with_key(None);
        let metadata =
            json!({"client_name": "<b>Desk</b>", "redirect_uris": [REDIRECT], "unheard_of": 1});
        let client_id =
            text(&http.post("/oauth/register", metadata).await.expect(201)["client_id"]);
        let signed_in = http.post("/v1/sign-in", credential).await;
        let cookie = signed_in
            .header("set-cookie")
            .split(';')
            .next()
            .unwrap()
            .to_owned();
        let me = send(
            http.request(Method::GET, "/v1/me")
                .header("cookie", &cookie),
        )
        .await;
        let csrf_token = text(&me.expect(200)["csrf_token"]);
        Self {
            http,
            client_id,
            cookie,
            csrf_token,
        }
    }

    /// `changes` go over a valid request's parameters.
    fn browse(&self, method: Method, path: &str, changes: &[(&str, &str)]) -> RequestBuilder {
        let challenge = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(VERIFIER));
        let resource = format!("{}/mcp", self.http.url);
        let mut query = HashMap::from([
            ("response_type", "code"),
            ("client_id", &self.client_id),
            ("redirect_uri", REDIRECT),
            ("code_challenge", &challenge),
            ("code_challenge_method", "S256"),
            ("resource", &resource),
            ("state", "a&b"),
        ]);
        query.extend(changes.iter().copied());
        self.http
            .request(method, path)
            .query(&query)
            .header("cookie", &self.cookie)
    }

    async fn decide(&self, decision: &str, changes: &[(&str, &str)]) -> TestResponse {
        let request = self.browse(
            Method::POST,
            &format!("/oauth/authorize/{decision}"),
            changes,
        );
        send(request.header("x-csrf-token", &self.csrf_token)).await
    }

    /// The parameters that the assistant gets back.
    async fn returned(&self, decision: &str) -> HashMap<String, String> {
        let location = text(&self.decide(decision, &[]).await.expect(200)["location"]);
        assert!(location.starts_with(REDIRECT), "{location}");
        Url::parse(&location)
            .unwrap()
            .query_pairs()
            .into_owned()
            .collect()
    }

    async fn post_form(&self, path: &str, fields: &[(&str, &str)]) -> TestResponse {
        let mut form = HashMap::from([("client_id", &*self.client_id)]);
        form.extend(fields.iter().copied());
        let body = Serializer::new(String::new()).extend_pairs(form).finish();
        send(self.http.request(Method::POST, path).body(body)).await
    }

    async fn redeem(&self, code: &str, changes: &[(&str, &str)]) -> TestResponse {
        let fields = [
            ("grant_type", "authorization_code"),
            ("code", code),
            ("code_verifier", VERIFIER),
            ("redirect_uri", REDIRECT),
        ];
        self.post_form("/oauth/token", &[&fields, changes].concat())
            .await
    }

    async fn refresh(&self, token: &Value) -> TestResponse {
        self.post_form(
            "/oauth/token",
            &[
                ("grant_type", "refresh_token"),
                ("refresh_token", &text(token)),
            ],
        )
        .await
    }

    pub async fn connect(&self) -> Value {
        self.redeem(&self.returned("allow").await["code"], &[])
            .await
            .expect(200)
    }
}

fn list_tools(server: &Client, token: &Value) -> RequestBuilder {
    let request = server
        .with_key(token.as_str())
        .request(Method::POST, "/mcp");
    let request = request.header("accept", "application/json, text/event-stream");
    request.json(&json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}))
}

async fn opens_mcp(server: &Client, tokens: &Value) -> bool {
    send(list_tools(server, &tokens["access_token"]))
        .await
        .status
        == 200
}

#[tokio::test(flavor = "multi_thread")]
async fn a_token_opens_only_this_server_s_mcp_until_it_expires() {
    let mut app = TestApp::start().await;
    let stranger = send(list_tools(&app, &Value::Null)).await;
    let metadata = format!("{}/.well-known/oauth-protected-resource/mcp", app.url);
    assert_eq!(
        stranger.header("www-authenticate"),
        format!("Bearer resource_metadata=\"{metadata}\"")
    );

    let flow = Flow::of(&app).await;
    let tokens = flow.connect().await;
    assert!(opens_mcp(&app, &tokens).await);
    let holder = app.with_key(tokens["access_token"].as_str());
    holder.get("/v1/me").await.expect_error(401, "unauthorized");
    let sign_in = app
        .anonymous()
        .post("/v1/sign-in", json!({"api_key": tokens["access_token"]}))
        .await;
    sign_in.expect_error(401, "unauthorized");
    send(list_tools(&app, &tokens["refresh_token"]))
        .await
        .expect_error(401, "unauthorized");
    for (origin, status) in [
        (&*app.url, 200),
        ("https://other.example", 403),
        ("null", 403),
    ] {
        send(list_tools(&app, &tokens["access_token"]).header("origin", origin))
            .await
            .expect(status);
    }

    app.clock.advance(Duration::from_secs(3601));
    assert!(!opens_mcp(&app, &tokens).await);
    let renewed = flow.refresh(&tokens["refresh_token"]).await.expect(200);
    assert!(opens_mcp(&app, &renewed).await);
    app.restart(&["--public-url", "https://moved.example"])
        .await;
    assert!(!opens_mcp(&app, &renewed).await);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_code_or_a_refresh_token_works_once_for_its_own_client() {
    let app = TestApp::start().await;
    let flow = Flow::of(&app).await;
    let returned = flow.returned("allow").await;
    assert_eq!([&returned["state"], &returned["iss"]], ["a&b", &app.url]);
    for (change, error) in [
        (("code_verifier", "another"), "invalid_grant"),
        (("client_id", "another"), "invalid_grant"),
        (
            ("redirect_uri", "https://assistant.example/other"),
            "invalid_grant",
        ),
        (("resource", "https://other.example/mcp"), "invalid_target"),
        (("grant_type", "password"), "unsupported_grant_type"),
    ] {
        assert_eq!(
            flow.redeem(&returned["code"], &[change]).await.expect(400)["error"],
            error
        );
    }
    flow.refresh(&json!(returned["code"])).await.expect(400);
    let tokens = flow.redeem(&returned["code"], &[]).await.expect(200);
    // Whoever finds the spent code lacks its verifier, and can end nothing.
    let code = &returned["code"];
    flow.redeem(code, &[("code_verifier", "another")])
        .await
        .expect(400);
    flow.refresh(&json!(code.replace("_code_", "_rt_")))
        .await
        .expect(400);
    flow.post_form("/oauth/revoke", &[("token", code)])
        .await
        .expect(200);
    assert!(opens_mcp(&app, &tokens).await);
    flow.redeem(&returned["code"], &[]).await.expect(400);
    assert!(!opens_mcp(&app, &tokens).await);

    let first = flow.connect().await;
    let second = flow.refresh(&first["refresh_token"]).await.expect(200);
    let third = flow.refresh(&second["refresh_token"]).await.expect(200);
    assert!(opens_mcp(&app, &third).await);
    flow.refresh(&first["refresh_token"]).await.expect(400);
    assert!(!opens_mcp(&app, &third).await);

    let late = flow.returned("allow").await;
    app.clock.advance(Duration::from_secs(301));
    flow.redeem(&late["code"], &[]).await.expect(400);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_grant_ends_when_it_or_its_key_or_the_account_s_sessions_do() {
    let app = TestApp::start().await;
    let flow = Flow::of(&app).await;
    let tokens = flow.connect().await;
    let grant = app.get("/v1/assistants").await.expect(200)["data"][0].take();
    assert_eq!(
        [&grant["client_name"], &grant["client_host"]],
        ["<b>Desk</b>", "assistant.example"]
    );
    app.delete(&format!("/v1/assistants/{}", text(&grant["id"])))
        .await
        .expect(204);
    assert!(!opens_mcp(&app, &tokens).await);
    flow.refresh(&tokens["refresh_token"]).await.expect(400);

    let tokens = flow.connect().await;
    flow.post_form(
        "/oauth/revoke",
        &[("token", &text(&tokens["refresh_token"]))],
    )
    .await
    .expect(200);
    assert!(!opens_mcp(&app, &tokens).await);

    let key = app
        .post("/v1/keys", json!({"name": "Second"}))
        .await
        .expect(201);
    let tokens = Flow::signed_in(&app, json!({"api_key": key["secret"]}))
        .await
        .connect()
        .await;
    app.delete(&format!("/v1/keys/{}", text(&key["id"])))
        .await
        .expect(200);
    assert!(!opens_mcp(&app, &tokens).await);

    let (backend, service_key) = app.service_key(&["accounts", "act"]).await;
    let link = backend
        .link_token(&app.id, json!({"scope": "account"}))
        .await;
    let linked = Flow::signed_in(&app, link).await;
    let tokens = linked.connect().await;
    assert!(opens_mcp(&app, &tokens).await);
    app.operator.delete(&service_key).await.expect(200);
    assert!(!opens_mcp(&app, &tokens).await);
    linked.refresh(&tokens["refresh_token"]).await.expect(400);

    let tokens = flow.connect().await;
    app.operator
        .delete(&format!("/v1/accounts/{}/sessions", app.id))
        .await;
    assert!(!opens_mcp(&app, &tokens).await);
}

#[tokio::test(flavor = "multi_thread")]
async fn abandoned_approvals_push_out_each_other_and_the_audit_log_says_so() {
    let app = TestApp::start().await;
    let flow = Flow::of(&app).await;
    let tokens = flow.connect().await;
    for _ in 0..100 {
        flow.returned("allow").await;
    }
    assert!(opens_mcp(&app, &tokens).await);
    assert_eq!(app.site.count("oauth_grants").await, 100);
    let log = app.get("/v1/audit-log?action=assistant.disconnected").await;
    assert_eq!(log.expect(200)["data"].as_array().unwrap().len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn only_a_valid_request_from_a_full_session_is_approved() {
    let app = TestApp::start().await;
    let flow = Flow::of(&app).await;
    assert_eq!(flow.returned("deny").await["error"], "access_denied");
    let without_token = send(flow.browse(Method::POST, "/oauth/authorize/allow", &[])).await;
    without_token.expect_error(403, "csrf_rejected");
    for change in [
        ("redirect_uri", "https://assistant.example/other"),
        ("code_challenge_method", "plain"),
        ("code_challenge", ""),
        ("response_type", "token"),
        ("resource", "https://other.example/mcp"),
        ("client_id", "unknown"),
    ] {
        flow.decide("allow", &[change])
            .await
            .expect_error(400, "invalid_request");
    }
    let unsafe_uri = json!({"redirect_uris": ["http://assistant.example/"]});
    assert_eq!(
        flow.http
            .post("/oauth/register", unsafe_uri)
            .await
            .expect(400)["error"],
        "invalid_redirect_uri"
    );

    for link in [
        json!({"scope": "webhooks"}),
        json!({"scope": "account", "read_only": true}),
    ] {
        let link = app
            .operator
            .post(&format!("/v1/accounts/{}/sign-in-links", app.id), link)
            .await
            .expect(201);
        let token = text(&link["url"]).split_once('#').unwrap().1.to_owned();
        let limited = Flow::signed_in(&app, json!({"token": token})).await;
        limited
            .decide("allow", &[])
            .await
            .expect_error(403, "forbidden");
    }
    assert_eq!(
        app.get("/v1/assistants").await.expect(200)["data"],
        json!([])
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_client_s_id_may_be_the_address_of_its_metadata() {
    let app = TestApp::start().await;
    let publisher = Receiver::start().await;
    let flow = Flow {
        client_id: publisher.url.clone(),
        ..Flow::of(&app).await
    };
    let publish = |client_id: &str| {
        let metadata =
            json!({"client_id": client_id, "client_name": "Desk", "redirect_uris": [REDIRECT]})
                .to_string();
        publisher.respond_with(move |_| std::future::ready(metadata.clone()));
    };
    publish(&format!("{}/another", publisher.url));
    flow.decide("allow", &[])
        .await
        .expect_invalid("client_id", "invalid value");
    publish(&publisher.url);
    assert!(opens_mcp(&app, &flow.connect().await).await);
}
