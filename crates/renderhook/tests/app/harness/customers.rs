//! Service keys and portal sessions.

use super::*;

impl TestApp {
    /// A client with a new service key, and the key's path.
    pub async fn service_key(&self, scopes: &[&str]) -> (Client, String) {
        let request = json!({"name": "Backend", "scopes": scopes});
        let key = self
            .operator
            .post("/v1/service-keys", request)
            .await
            .expect(201);
        let path = format!("/v1/service-keys/{}", text(&key["id"]));
        (self.with_key(key["secret"].as_str()), path)
    }

    /// The cookie of a session that a link to the first account opened.
    pub async fn link_session(&self, request: Value) -> String {
        let token = self.operator.link_token(&self.id, request).await;
        self.anonymous().post("/v1/sign-in", token).await.cookie()
    }
}

impl Client {
    /// The body that signs in with a new link.
    pub async fn link_token(&self, account: &str, request: Value) -> Value {
        let path = format!("/v1/accounts/{account}/sign-in-links");
        let link = self.post(&path, request).await.expect(201);
        json!({"token": text(&link["url"]).split_once('#').unwrap().1})
    }

    /// A request for the account with this id or external id.
    pub fn acting(
        &self,
        account: &str,
        method: reqwest::Method,
        path: &str,
    ) -> reqwest::RequestBuilder {
        self.request(method, path)
            .header("renderhook-account", account)
    }
}

impl TestResponse {
    /// As a browser sends it back.
    pub fn cookie(&self) -> String {
        self.header("set-cookie").split(';').next().unwrap().into()
    }
}
