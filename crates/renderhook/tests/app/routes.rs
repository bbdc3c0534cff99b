//! Walks the OpenAPI document, so that every route is tried: with the wrong caller, the wrong ids, and as intended.

mod scopes;

use std::collections::{BTreeSet, HashMap};

use jsonschema::Validator;
use parking_lot::Mutex;
use reqwest::{Method, RequestBuilder};

use crate::{batches::finished_batch, designs::files::logo, harness::*};

const PUBLIC_ROUTES: &str = "getLiveness getReadiness getOpenApi signIn download getBatchArchive";

struct Route {
    method: Method,
    path: String,
    operation: Value,
    components: Value,
    /// For its answers, by status.
    validators: Mutex<HashMap<u16, Validator>>,
    /// A destination of the account that last owned its path.
    webhook: Mutex<String>,
    /// And a template of it, for a route that needs one.
    template: Mutex<String>,
}

async fn routes(app: &TestApp) -> Vec<Route> {
    let document = app.anonymous().get("/v1/openapi.json").await.expect(200);
    let mut routes = Vec::new();
    for (path, item) in document["paths"].as_object().unwrap() {
        for (method, operation) in item.as_object().unwrap() {
            let (method, components) = (
                method.to_uppercase().parse().unwrap(),
                document["components"].clone(),
            );
            routes.push(Route {
                method,
                path: path.clone(),
                operation: operation.clone(),
                components,
                validators: Mutex::default(),
                webhook: Mutex::default(),
                template: Mutex::default(),
            });
        }
    }
    routes
}

impl Route {
    fn name(&self) -> &str {
        self.operation["operationId"].as_str().unwrap()
    }

    fn takes(&self, credential: &str) -> bool {
        self.operation["security"]
            .as_array()
            .into_iter()
            .flatten()
            .any(|way| way.get(credential).is_some())
    }

    /// The path with every parameter set to one value.
    fn path_with(&self, value: &str) -> String {
        self.path
            .split('/')
            .map(|part| if part.starts_with('{') { value } else { part })
            .collect::<Vec<_>>()
            .join("/")
    }

    /// The path, naming things that are made for `owner` on the way.
    async fn path_owned_by(&self, owner: &TestAccount, receiver: &Receiver) -> String {
        if self.name() == "resendEvent" {
            let webhook = owner.register(&receiver.url).await;
            *self.webhook.lock() = webhook.id;
        }
        let mut path = String::new();
        for part in self.path.split('/').skip(1) {
            let create = async |request: RequestBuilder| text(&send(request).await.json["id"]);
            let post = |body: Value| create(owner.request(Method::POST, &path).json(&body));
            let value = match part {
                "{account_id}" => owner.id.clone(),
                "{webhook_id}" => owner.register(&receiver.url).await.id,
                "{event_id}" => owner.publish(json!({})).await,
                "{key_id}" | "{kit_id}" => post(json!({"name": "Name"})).await,
                "{service_key_id}" => {
                    let request = owner
                        .with_key(Some(OPERATOR_KEY))
                        .request(Method::POST, &path);
                    create(request.json(&json!({"name": "Name", "scopes": ["read"]}))).await
                }
                "{name}" => {
                    let request = owner
                        .with_key(Some(OPERATOR_KEY))
                        .request(Method::POST, &path);
                    text(&send(request.json(&json!({"name": "a.b"}))).await.json["name"])
                }
                "{template_id}" => post(json!({"source": "Hello"})).await,
                "{job_id}" => post(render(&path)).await,
                "{asset_id}" => create(with_logo(owner.request(Method::POST, &path))).await,
                "{grant_id}" => {
                    crate::oauth::Flow::of(owner).await.connect().await;
                    text(&owner.get(&path).await.json["data"][0]["id"])
                }
                "{version}" => "1".into(),
                "{slug}" => "client-invoice".into(),
                "{batch_id}" => text(&finished_batch(owner).await["id"]),
                "{token}" if path.ends_with("archive") => {
                    return text(&finished_batch(owner).await["archive_url"]);
                }
                "{token}" => {
                    return text(
                        &owner.post("/v1/pdf", render("/v1/pdf")).await.expect(200)["download"]["url"],
                    );
                }
                _ if part.starts_with('{') => {
                    panic!("say here how to make a {part} for {}", self.path)
                }
                _ => part.into(),
            };
            path = format!("{path}/{value}");
        }
        if matches!(
            self.name(),
            "listTemplateSchemas" | "createBatch" | "uploadBatch"
        ) {
            let template = owner
                .post("/v1/templates", json!({"source": "Hello"}))
                .await;
            *self.template.lock() = text(&template.json["id"]);
        }
        path
    }

    /// With a body that the route accepts from `owner`.
    fn request(&self, caller: &Client, path: &str, owner: &TestAccount) -> RequestBuilder {
        let request = caller.request(self.method.clone(), path);
        let template = self.template.lock().clone();
        let body = match self.name() {
            "listTemplateSchemas" => return request.query(&[("template_id", template)]),
            "uploadBatch" => {
                return request
                    .query(&[("template_id", template)])
                    .body("name\nAna");
            }
            "createBatch" => json!({"template_id": template, "format": "pdf", "rows": [{}]}),
            "searchEvents" => return request.query(&[("reference", "INV-17")]),
            _ if self.operation.get("requestBody").is_none() => return request,
            _ if self.method == Method::PATCH => json!({}),
            _ if matches!(path, "/v1/pdf" | "/v1/image") => render(path),
            "addBrandAsset" | "replaceBrandAsset" | "uploadImage" => return with_logo(request),
            "createAccount" | "createAccountKey" | "createKey" | "createBrandKit"
            | "createEventType" => {
                json!({"name": "Name"})
            }
            "createTemplate" | "createTemplateVersion" => json!({"source": "Hello"}),
            "previewTemplate" => json!({"source": "Hello", "data": {}}),
            "createWebhook" => json!({"url": UNUSED_URL}),
            "testWebhook" => json!({}),
            "resendEvent" => json!({"webhook_id": self.webhook.lock().clone()}),
            "recoverWebhook" => json!({"since": "2000-01-01T00:00:00Z"}),
            "publishEvent" => json!({"account_id": owner.id, "type": "render.failed", "data": {}}),
            "createServiceKey" => json!({"name": "Name", "scopes": ["read"]}),
            "createSignInLink" | "rotateWebhookSecret" => json!({}),
            "publishEvents" => {
                json!({"events": [{"account_id": owner.id, "type": "render.failed", "data": {}}, {}]})
            }
            "signIn" => json!({"api_key": owner.api_key}),
            name => panic!("say here what body {name} takes"),
        };
        request.json(&body)
    }

    /// Sends it, and checks that the document describes the answer.
    async fn send(&self, request: RequestBuilder, status: impl Fn(u16) -> bool) -> Answer {
        let (answer, name) = (send(request).await, self.name());
        assert!(status(answer.status), "{name}: {answer:?}");
        let described = &self.operation["responses"][answer.status.to_string()];
        assert!(
            described.is_object(),
            "{name} does not list {}",
            answer.status
        );
        if !answer.json.is_null() {
            let schema = || json!({"allOf": [described["content"]["application/json"]["schema"]], "components": self.components});
            let mut validators = self.validators.lock();
            let validator = validators
                .entry(answer.status)
                .or_insert_with(|| jsonschema::validator_for(&schema()).unwrap());
            validator
                .validate(&answer.json)
                .unwrap_or_else(|error| panic!("{name}: {error}"));
        }
        answer
    }

    async fn refuse(&self, request: RequestBuilder, status: u16) -> Value {
        let mut error = self.send(request, |found| found == status).await.json["error"].take();
        error["request_id"].take();
        error
    }
}

fn render(path: &str) -> Value {
    if path == "/v1/pdf" {
        json!({"html": "Hello"})
    } else {
        json!({"html": "Hello", "image": {"format": "png"}})
    }
}

fn with_logo(request: RequestBuilder) -> RequestBuilder {
    request
        .header("content-type", "image/png")
        .body(logo([0; 3]))
}

#[tokio::test(flavor = "multi_thread")]
async fn each_route_serves_its_owner_and_gives_a_stranger_the_404_of_any_wrong_id() {
    let (app, receiver) = (TestApp::start().await, Receiver::start().await);
    // Sessions have tests of their own, and an account is erased only once it is suspended.
    for route in routes(&app)
        .await
        .iter()
        .filter(|route| !matches!(route.name(), "signOut" | "deleteAccount"))
    {
        let owner = app.new_account().await;
        let path = route.path_owned_by(&owner, &receiver).await;
        if route.takes("api_key") && route.path.contains('{') && !route.path.contains("{slug}") {
            let foreign = route.refuse(route.request(&app, &path, &owner), 404).await;
            let id = path.split('/').nth(3).unwrap();
            let unknown = path.replace(
                id,
                &format!("{}{:032}", id.trim_end_matches(|c| c != '_'), 0),
            );
            for wrong in [
                unknown,
                path.replace(id, &id.to_uppercase()),
                path.replace(id, "x%00'"),
            ] {
                assert_eq!(
                    route
                        .refuse(route.request(&owner, &wrong, &owner), 404)
                        .await,
                    foreign,
                    "{wrong}"
                );
            }
        }
        let caller = if route.takes("operator_key") {
            &app.operator
        } else {
            &*owner
        };
        route
            .send(route.request(caller, &path, &owner), |status| {
                (200..300).contains(&status)
            })
            .await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn each_route_refuses_every_caller_that_it_does_not_name() {
    let (app, suspended) = (TestApp::start().await, json!({"status": "suspended"}));
    let (barred, anonymous) = (app.new_account().await, app.anonymous());
    app.operator
        .patch(&format!("/v1/accounts/{}", barred.id), suspended)
        .await
        .expect(200);
    let signed_in = anonymous
        .post("/v1/sign-in", json!({"api_key": app.api_key}))
        .await;
    let cookie = signed_in.header("set-cookie").split(';').next().unwrap();
    for route in routes(&app).await {
        if route.operation.get("security").is_none() {
            assert!(
                PUBLIC_ROUTES.split(' ').any(|name| name == route.name()),
                "{} needs no key",
                route.name()
            );
            continue;
        }
        let request =
            |key: Option<&str>| route.request(&app.with_key(key), &route.path_with("1"), &app);
        assert_eq!(
            route.refuse(request(None), 401).await["code"],
            "unauthorized"
        );
        for (credential, key) in [
            ("api_key", &*app.api_key),
            ("operator_key", OPERATOR_KEY),
            ("publish_key", PUBLISH_KEY),
        ] {
            if !route.takes(credential) {
                route.refuse(request(Some(key)), 401).await;
            }
        }
        if route.takes("api_key") {
            assert_eq!(
                route.refuse(request(Some(&barred.api_key)), 403).await["code"],
                "account_suspended"
            );
        }
        let by_cookie = request(None).header("cookie", cookie);
        if !route.takes("session") {
            let refusal = send(by_cookie).await;
            assert!(
                matches!(refusal.status, 401 | 403),
                "{}: {refusal:?}",
                route.name()
            );
        } else if route.method != Method::GET {
            assert_eq!(route.refuse(by_cookie, 403).await["code"], "csrf_rejected");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn each_route_has_the_405_413_415_and_431_and_no_method_that_is_not_listed() {
    let app = TestApp::start().await;
    let routes = routes(&app).await;
    for route in &routes {
        let (caller, path) = (
            if route.takes("operator_key") {
                &app.operator
            } else {
                &**app
            },
            route.path_with("1"),
        );
        let answer = send(caller.request(Method::TRACE, &path)).await;
        let allowed: BTreeSet<_> = answer
            .header("allow")
            .split(',')
            .map(str::trim)
            .filter(|name| *name != "HEAD")
            .collect();
        let listed = routes
            .iter()
            .filter(|other| other.path == route.path)
            .map(|other| other.method.as_str());
        assert_eq!(allowed, listed.collect(), "{path}");
        answer.expect_error(405, "method_not_allowed");
        let request = || caller.request(route.method.clone(), &path);
        route
            .refuse(request().header("pad", "p".repeat(33_000)), 431)
            .await;
        if route.operation["requestBody"]["content"]
            .get("application/json")
            .is_some()
        {
            route.refuse(request().body("{}"), 415).await;
            let json = || request().header("content-type", "application/json");
            route
                .refuse(json().header("content-length", 1_u64 << 30), 413)
                .await;
            route.refuse(json().body("[".repeat(10_000)), 400).await;
            route.refuse(json().body(r#"{"unheard_of": 1}"#), 400).await;
        }
    }
}

/// Bad input gets a 4xx that the document lists, and whatever is accepted gets an answer that fits its schema.
#[tokio::test(flavor = "multi_thread")]
async fn no_odd_value_in_any_field_or_parameter_makes_the_server_fail() {
    let (app, receiver) = (TestApp::start().await, Receiver::start().await);
    let odd = [
        json!(null),
        json!(-1),
        json!(u64::MAX),
        json!("a\0'%\\"),
        json!(["\0"]),
        json!({"\0": "\0"}),
    ];
    for route in routes(&app).await {
        let body = route.operation["requestBody"]["content"]["application/json"]["schema"]["$ref"]
            .as_str();
        let fields = body.and_then(|name| {
            route
                .components
                .pointer(name.strip_prefix("#/components")?)?["properties"]
                .as_object()
        });
        let parameters = route.operation["parameters"]
            .as_array()
            .into_iter()
            .flatten();
        let parameters: Vec<_> = parameters
            .filter(|parameter| parameter["in"] == "query")
            .collect();
        if fields.is_none() && parameters.is_empty() {
            continue;
        }
        let owner = app.new_account().await;
        let path = route.path_owned_by(&owner, &receiver).await;
        let request = || {
            route.request(
                if route.takes("operator_key") {
                    &app.operator
                } else {
                    &owner
                },
                &path,
                &owner,
            )
        };
        for value in &odd {
            for parameter in &parameters {
                let written = value.as_str().map_or_else(|| value.to_string(), Into::into);
                // The longest wait would be granted.
                if parameter["name"] != "wait" {
                    route
                        .send(
                            request().query(&[(&parameter["name"], written)]),
                            |status| status < 500,
                        )
                        .await;
                }
            }
            for field in fields.into_iter().flat_map(|fields| fields.keys()) {
                let mut body: Value = serde_json::from_slice(
                    request()
                        .build()
                        .unwrap()
                        .body()
                        .unwrap()
                        .as_bytes()
                        .unwrap(),
                )
                .unwrap();
                body[field] = value.clone();
                route
                    .send(request().json(&body), |status| status < 500)
                    .await;
            }
        }
    }
}

fn references(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(items) => items.iter().flat_map(references).collect(),
        Value::Object(fields) => fields
            .values()
            .flat_map(references)
            .chain(value["$ref"].as_str())
            .collect(),
        _ => Vec::new(),
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_document_names_the_protocols_operations_and_its_references_resolve() {
    let app = TestApp::start().await;
    let routes = routes(&app).await;
    let names: BTreeSet<_> = routes.iter().map(Route::name).collect();
    assert_eq!(names.len(), routes.len());
    let protocol = "testWebhook listWebhookDeliveries createWebhook listWebhooks getWebhook deleteWebhook \
        rotateWebhookSecret disableWebhook enableWebhook replayWebhook";
    assert!(names.is_superset(&protocol.split(' ').collect()));
    let document = app.get("/v1/openapi.json").await.expect(200);
    assert!(references(&document).len() > routes.len());
    for reference in references(&document) {
        assert!(
            document
                .pointer(reference.trim_start_matches('#'))
                .is_some(),
            "{reference}"
        );
    }
}

/// The snapshot shows every change to the API in the diff of the commit that makes it.
#[test]
fn the_openapi_document_matches_its_snapshot() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/openapi.json");
    let current = renderhook_api::openapi().to_pretty_json().unwrap() + "\n";
    if std::env::var_os("UPDATE_SNAPSHOT").is_some() {
        std::fs::write(path, &current).unwrap();
    }
    let snapshot = std::fs::read_to_string(path).unwrap();
    let first_difference = snapshot
        .lines()
        .zip(current.lines())
        .find(|(old, new)| old != new);
    assert!(
        snapshot == current,
        "the API has changed, first at {first_difference:?}; if that is intended, run `make openapi`"
    );
}
