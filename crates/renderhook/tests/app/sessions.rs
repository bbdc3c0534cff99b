//! Sign-in links, the browser's cookie and its CSRF token.

use futures_util::future::join_all;
use reqwest::Method;

use crate::harness::*;

struct Session {
    client: Client,
    set_cookie: String,
}

impl Session {
    async fn open(app: &TestApp, credential: Value) -> Self {
        let response = app.anonymous().post("/v1/sign-in", credential).await;
        assert_eq!(response.status, 204);
        Self {
            client: app.anonymous(),
            set_cookie: response.header("set-cookie").into(),
        }
    }

    async fn call(&self, method: Method, path: &str, csrf_token: Option<&str>) -> TestResponse {
        let cookie = format!("other=1; {}", self.set_cookie.split(';').next().unwrap());
        let request = self.client.request(method, path).header("cookie", cookie);
        send(csrf_token.into_iter().fold(request, |request, token| {
            request.header("x-csrf-token", token)
        }))
        .await
    }

    async fn me(&self) -> TestResponse {
        self.call(Method::GET, "/v1/me", None).await
    }
}

async fn link_token(app: &TestApp) -> Value {
    let link = app
        .operator
        .act(&format!("/v1/accounts/{}/sign-in-links", app.id))
        .await
        .expect(201);
    assert_fields(&link, "url expires_at");
    assert!(
        (9 * MINUTE..=10 * MINUTE).contains(&app.clock.now().until(instant(&link["expires_at"])))
    );
    let url = url::Url::parse(&text(&link["url"])).unwrap();
    assert_eq!(
        (url.origin().ascii_serialization(), url.query()),
        (app.url.clone(), None)
    );
    json!({"token": url.fragment().unwrap()})
}

#[tokio::test(flavor = "multi_thread")]
async fn a_link_opens_its_account_once_and_within_ten_minutes() {
    let app = TestApp::start().await;
    let used = link_token(&app).await;
    let raced = link_token(&app).await;
    let late = link_token(&app).await;
    app.clock.advance(8 * MINUTE);
    assert_eq!(
        Session::open(&app, used.clone())
            .await
            .me()
            .await
            .expect(200)["account"]["id"],
        *app.id
    );
    let sign_in = async |credential: Value| app.anonymous().post("/v1/sign-in", credential).await;
    sign_in(used).await.expect_error(401, "unauthorized");
    let responses = join_all((0..10).map(|_| sign_in(raced.clone()))).await;
    assert_eq!(
        responses
            .iter()
            .filter(|response| response.status == 204)
            .count(),
        1
    );
    app.clock.advance(2 * MINUTE);
    sign_in(late).await.expect_error(401, "unauthorized");

    sign_in(json!({"api_key": PUBLISH_KEY}))
        .await
        .expect_error(401, "unauthorized");
    sign_in(json!({}))
        .await
        .expect_error(400, "invalid_request");
    sign_in(json!({"token": "a", "api_key": app.api_key}))
        .await
        .expect_error(400, "invalid_request");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_cookie_drops_its_host_prefix_only_over_plain_http() {
    let mut app = TestApp::start().await;
    for (flag, name) in [
        ("--public-url=", "thirds_session="),
        ("--public-url=https://public.test", "__Host-thirds_session="),
    ] {
        app.restart(&[flag]).await;
        let session = Session::open(&app, json!({"api_key": app.api_key})).await;
        let parts: Vec<_> = session.set_cookie.split("; ").collect();
        assert!(parts[0].starts_with(name) && !parts[0].contains(&app.api_key));
        assert!(
            ["HttpOnly", "SameSite=Lax", "Path=/"]
                .iter()
                .all(|part| parts.contains(part)),
            "{parts:?}"
        );
        assert_eq!(parts.contains(&"Secure"), name.starts_with("__Host-"));
        session.me().await.expect(200);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_browser_writes_only_with_its_own_csrf_token() {
    let (app, receiver, webhook) = TestApp::with_receiver(&[]).await;
    let key = json!({"api_key": app.api_key});
    let session = Session::open(&app, key.clone()).await;
    let other = Session::open(&app, key).await;
    let token = text(&session.me().await.expect(200)["csrf_token"]);
    for wrong in [None, Some(""), other.me().await.json["csrf_token"].as_str()] {
        session
            .call(Method::POST, &webhook.route("test"), wrong)
            .await
            .expect_error(403, "csrf_rejected");
    }
    assert!(receiver.received().is_empty());
    session
        .call(Method::POST, &webhook.route("test"), Some(&token))
        .await
        .expect(200);
    session
        .call(Method::GET, &webhook.route("deliveries"), None)
        .await
        .expect(200);
    // The other eight routes of the protocol take a key alone.
    session
        .call(Method::GET, "/v1/webhooks", None)
        .await
        .expect_error(401, "unauthorized");
    session
        .call(Method::POST, &webhook.route("rotate"), Some(&token))
        .await
        .expect_error(401, "unauthorized");

    session
        .call(Method::POST, "/v1/sign-out", Some(&token))
        .await
        .expect(204);
    session.me().await.expect_error(401, "unauthorized");
    other.me().await.expect(200);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_session_ends_with_its_key_its_account_or_its_week() {
    let app = TestApp::start().await;
    let key = app
        .post("/v1/keys", json!({"name": "Browser"}))
        .await
        .expect(201);
    let by_key = Session::open(&app, json!({"api_key": key["secret"]})).await;
    let by_link = Session::open(&app, link_token(&app).await).await;
    app.set_status("suspended").await;
    for session in [&by_key, &by_link] {
        session.me().await.expect_error(401, "unauthorized");
    }
    for credential in [link_token(&app).await, json!({"api_key": app.api_key})] {
        app.anonymous()
            .post("/v1/sign-in", credential)
            .await
            .expect_error(403, "account_suspended");
    }
    app.set_status("active").await;
    by_link.me().await.expect_error(401, "unauthorized");
    let by_key = Session::open(&app, json!({"api_key": key["secret"]})).await;
    let by_link = Session::open(&app, link_token(&app).await).await;
    app.delete(&format!("/v1/keys/{}", text(&key["id"])))
        .await
        .expect(200);
    by_key.me().await.expect_error(401, "unauthorized");
    by_link.me().await.expect(200);
    app.clock.advance(7 * DAY);
    by_link.me().await.expect_error(401, "unauthorized");
}
