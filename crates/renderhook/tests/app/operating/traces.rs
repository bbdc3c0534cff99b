//! Traces, as an OTLP receiver on loopback gets them.

use std::sync::Arc;

use axum::{Router, body::Bytes, http::HeaderMap, routing::post};
use opentelemetry_proto::tonic::{
    collector::trace::v1::ExportTraceServiceRequest,
    common::v1::{KeyValue, any_value},
    trace::v1::Span,
};
use parking_lot::Mutex;
use prost::Message;
use reqwest::Method;
use tokio::process::Command;

use crate::{batches, harness::*, operating::master_key::start};

const CALLER_SPAN: &str = "00f067aa0ba902b7";

struct Collector {
    url: String,
    spans: Arc<Mutex<Vec<Span>>>,
}

impl Collector {
    async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let spans = Arc::<Mutex<Vec<Span>>>::default();
        let stored = spans.clone();
        let export = async move |headers: HeaderMap, body: Bytes| {
            assert_eq!(headers["content-type"], "application/x-protobuf");
            assert_eq!(headers["x-team"], "billing");
            assert!(!String::from_utf8_lossy(&body).contains("private"));
            for batch in ExportTraceServiceRequest::decode(body)
                .unwrap()
                .resource_spans
            {
                let resource = batch.resource.unwrap();
                assert_eq!(
                    attribute(&resource.attributes, "service.name"),
                    "renderhook"
                );
                let spans = batch.scope_spans.into_iter().flat_map(|scope| scope.spans);
                stored.lock().extend(spans);
            }
        };
        let router = Router::new().route("/v1/traces", post(export));
        tokio::spawn(axum::serve(listener, router).into_future());
        Self { url, spans }
    }

    fn server(&self, site: &Site, flags: &[&str]) -> Command {
        let mut command = ServerProcess::command(site, flags);
        command.env("OTEL_EXPORTER_OTLP_ENDPOINT", &self.url);
        command.env("OTEL_EXPORTER_OTLP_HEADERS", "x-team=billing");
        command
    }

    /// The spans from the caller's down to the attempt that the receiver saw.
    fn path_to(&self, attempt: &Received) -> Vec<Span> {
        let parts: Vec<_> = attempt.header("traceparent").split('-').collect();
        let spans = self.spans.lock();
        let mut path = Vec::new();
        let mut id = parts[2].to_owned();
        while id != CALLER_SPAN {
            let span = spans.iter().find(|span| hex::encode(&span.span_id) == id);
            let span = span.unwrap_or_else(|| panic!("{id} is missing above {path:?}"));
            assert_eq!(hex::encode(&span.trace_id), parts[1]);
            id = hex::encode(&span.parent_span_id);
            path.insert(0, span.clone());
        }
        path
    }
}

fn attribute(attributes: &[KeyValue], name: &str) -> String {
    let found = attributes.iter().find(|pair| pair.key == name);
    match found.and_then(|pair| pair.value.clone()?.value) {
        Some(any_value::Value::StringValue(text)) => text,
        Some(any_value::Value::IntValue(number)) => number.to_string(),
        _ => String::new(),
    }
}

async fn post_traced(client: &Client, path: &str, body: Value, flags: &str) -> Value {
    let traceparent = format!("00-{:032x}-{CALLER_SPAN}-{flags}", rand::random::<u128>());
    let request = client
        .request(Method::POST, path)
        .header("traceparent", traceparent);
    let response = send(request.json(&body)).await;
    assert!(response.status < 300, "{response:?}");
    response.json
}

#[tokio::test(flavor = "multi_thread")]
async fn a_request_s_trace_reaches_each_attempt_through_renders_retries_and_a_restart() {
    let site = Site::new().await;
    let collector = Collector::start().await;
    let receiver = Receiver::start().await;
    let mut server = start(collector.server(&site, &[HOURLY_RETRIES])).await;
    let account = server.new_account().await;
    let webhook = account.register(&format!("{}/private", receiver.url)).await;
    let event =
        json!({"account_id": account.id, "type": "render.failed", "data": {"a": "private"}});

    post_traced(&account, "/v1/pdf", json!({"html": "private"}), "01").await;
    receiver.wait_for(1).await;
    let row = json!({"number": "private", "client": {"name": "Ana"}, "total": 1});
    post_traced(
        &account,
        "/v1/batches",
        batches::request(&account, [row]).await,
        "01",
    )
    .await;
    receiver.wait_for(2).await;
    post_traced(&server.operator, "/v1/events", event.clone(), "00").await;
    assert!(
        !receiver.wait_for(3).await[2]
            .headers
            .contains_key("traceparent")
    );
    receiver.respond(500);
    let id = text(&post_traced(&server.operator, "/v1/events", event.clone(), "01").await["id"]);
    account.wait_for_attempts(&id, &webhook, 1).await;
    server.terminate().await;

    receiver.respond(200);
    let mut server = start(collector.server(&site, &[HOURLY_RETRIES])).await;
    let resend = json!({"webhook_id": webhook.id});
    let path = format!("/v1/events/{id}/resend");
    account
        .at(&server.url)
        .post(&path, resend)
        .await
        .expect(202);
    let attempts = receiver.wait_for(5).await;
    server.terminate().await;

    let published = "POST /v1/events > deliver";
    for (attempt, names, error) in [
        (0, "POST /v1/pdf > render > deliver", ""),
        (1, "POST /v1/batches > render > deliver", ""),
        (3, published, "http_status"),
        (4, published, ""),
    ] {
        let path = collector.path_to(&attempts[attempt]);
        assert_eq!(
            Vec::from_iter(path.iter().map(|span| &*span.name)).join(" > "),
            names
        );
        for span in &path {
            assert_eq!(
                attribute(&span.attributes, "renderhook.account.id"),
                account.id
            );
        }
        let delivery = &path.last().unwrap().attributes;
        assert_eq!(attribute(delivery, "error.type"), error);
        assert_eq!(
            attribute(delivery, "renderhook.event.id"),
            attempts[attempt].event_id()
        );
    }

    // With traces off, nothing is stored or passed on.
    let stored = site.count("event_traces").await;
    let server = ServerProcess::start(&site, &[]).await;
    post_traced(&server.operator, "/v1/events", event, "01").await;
    assert!(
        !receiver.wait_for(6).await[5]
            .headers
            .contains_key("traceparent")
    );
    assert_eq!(site.count("event_traces").await, stored);

    let mut grpc = collector.server(&site, &[]);
    let refusal = ServerProcess::spawn(grpc.env("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")).await;
    assert!(refusal.err().unwrap().contains("http/protobuf"));
}
