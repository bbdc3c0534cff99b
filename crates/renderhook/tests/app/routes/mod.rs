//! Walks the OpenAPI document, so that every route is tried: with the wrong caller, the wrong ids, and as intended.

mod document;
mod requests;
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
    /// For its responses, by status.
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
            let method = method.to_uppercase().parse().unwrap();
            let components = document["components"].clone();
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
        let template = path.split("/versions").next().unwrap();
        match self.name() {
            "eraseTemplate" => drop(owner.delete(template).await),
            "deleteTemplateVersion" => {
                let newer = json!({"source": "Newer"});
                owner.post(&format!("{template}/versions"), newer).await;
            }
            _ => {}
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

    /// Sends it, and checks that the document describes the response.
    async fn send(&self, request: RequestBuilder, status: impl Fn(u16) -> bool) -> TestResponse {
        let response = send(request).await;
        let name = self.name();
        assert!(status(response.status), "{name}: {response:?}");
        let described = &self.operation["responses"][response.status.to_string()];
        assert!(
            described.is_object(),
            "{name} does not list {}",
            response.status
        );
        if !response.json.is_null() {
            let schema = || json!({"allOf": [described["content"]["application/json"]["schema"]], "components": self.components});
            let mut validators = self.validators.lock();
            let validator = validators
                .entry(response.status)
                .or_insert_with(|| jsonschema::validator_for(&schema()).unwrap());
            validator
                .validate(&response.json)
                .unwrap_or_else(|error| panic!("{name}: {error}"));
        }
        response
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
