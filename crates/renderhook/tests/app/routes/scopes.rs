//! Every route with every kind of service key and session. What each may reach is stated here from the manual,
//! and the document must agree.

use super::*;

const SCOPES: [&str; 5] = ["publish", "accounts", "act", "read", "metrics"];

impl Route {
    fn section(&self) -> &str {
        self.path
            .trim_start_matches("/v1")
            .split('/')
            .nth(1)
            .unwrap()
    }

    /// Whether a key with this one scope gets in, naming an account if the route is an account's.
    fn is_open_to(&self, scope: &str) -> bool {
        match scope {
            "publish" => self.takes("publish_key"),
            "accounts" => {
                matches!(self.section(), "accounts" | "event-types")
                    && !matches!(self.name(), "deleteAccount" | "createAccountKey")
            }
            "act" => self.takes("api_key") || self.section() == "event-search",
            "read" => self.is_open_to("act") && self.method == Method::GET,
            _ => self.path == "/metrics",
        }
    }

    fn declares(&self, scope: &str) -> bool {
        let ways = self.operation["security"].as_array().unwrap();
        ways.contains(&json!({"service_key": [scope]})) || (scope == "act" && self.declares("read"))
    }

    /// Ids are wrong and there is no body, so a caller that gets in is told so and changes nothing.
    async fn admits(&self, caller: &Client, headers: &[(&str, &str)]) -> bool {
        let request = caller.request(self.method.clone(), &self.path_with("1"));
        let request = headers.iter().fold(request, |request, (name, value)| {
            request.header(*name, *value)
        });
        let response = send(request).await;
        assert!(response.status < 500, "{}: {response:?}", self.name());
        if response.status == 403 {
            assert_eq!(
                response.json["error"]["code"],
                "forbidden",
                "{}",
                self.name()
            );
        }
        let is_key_only = !self.takes("session")
            && matches!(self.section(), "webhooks" | "events" | "event-types");
        let may_ask_for_key = match caller.key {
            Some(_) => self.name() == "signOut",
            None => is_key_only,
        };
        assert!(
            response.status != 401 || may_ask_for_key,
            "{}: {response:?}",
            self.name()
        );
        !matches!(response.status, 401 | 403)
    }
}

async fn guarded_routes(app: &TestApp) -> Vec<Route> {
    let mut routes = routes(app).await;
    routes.retain(|route| route.operation.get("security").is_some());
    routes
}

#[tokio::test(flavor = "multi_thread")]
async fn a_service_key_reaches_exactly_the_routes_of_its_scope() {
    let app = TestApp::start().await;
    let routes = guarded_routes(&app).await;
    let acting = [("renderhook-account", &*app.id)];
    for scope in SCOPES {
        let (key, _) = app.service_key(&[scope]).await;
        for route in &routes {
            let case = format!("{scope} on {}", route.name());
            let is_open = route.is_open_to(scope);
            assert_eq!(route.declares(scope), is_open, "{case}");
            let needs_account = route.takes("api_key") && !route.takes("operator_key");
            assert_eq!(
                route.admits(&key, &[]).await,
                is_open && !needs_account,
                "{case}"
            );
            let may_act = !route.takes("api_key") || matches!(scope, "act" | "read");
            assert_eq!(
                route.admits(&key, &acting).await,
                is_open && may_act,
                "{case}"
            );
        }
    }
    for route in routes.iter().filter(|route| route.takes("api_key")) {
        assert!(
            route.admits(&app.operator, &acting).await,
            "{}",
            route.name()
        );
        assert!(!route.admits(&app, &acting).await, "{}", route.name());
    }
    let (revoked, path) = app.service_key(&SCOPES).await;
    app.operator.delete(&path).await.expect(200);
    for route in &routes {
        let request = revoked.request(route.method.clone(), &route.path_with("1"));
        route
            .refuse(request.header(acting[0].0, acting[0].1), 401)
            .await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_session_reaches_exactly_the_routes_of_its_scope() {
    let app = TestApp::start().await;
    let mut routes = guarded_routes(&app).await;
    routes.sort_by_key(|route| route.name() == "signOut");
    let browser = app.anonymous();
    for (scope, read_only) in [
        ("webhooks", false),
        ("webhooks", true),
        ("account", false),
        ("account", true),
    ] {
        let cookie = app
            .link_session(json!({"scope": scope, "read_only": read_only}))
            .await;
        let me = send(
            browser
                .request(Method::GET, "/v1/me")
                .header("cookie", &cookie),
        )
        .await;
        let csrf_token = text(&me.json["csrf_token"]);
        let headers = [("cookie", &*cookie), ("x-csrf-token", &*csrf_token)];
        for route in routes
            .iter()
            .filter(|route| scope == "webhooks" || route.takes("session"))
        {
            let case = format!("{scope}, read-only {read_only}, on {}", route.name());
            let in_portal = route.takes("session")
                && matches!(
                    route.section(),
                    "webhooks" | "events" | "event-types" | "me" | "sign-out"
                );
            assert_eq!(route.takes("portal_session"), in_portal, "{case}");
            let may_send = !read_only || route.method == Method::GET || route.name() == "signOut";
            let acting = [headers[0], headers[1], ("renderhook-account", "system")];
            assert!(!route.admits(&browser, &acting).await, "{case}");
            let is_open = (in_portal || scope == "account") && may_send;
            assert_eq!(route.admits(&browser, &headers).await, is_open, "{case}");
        }
    }
}
