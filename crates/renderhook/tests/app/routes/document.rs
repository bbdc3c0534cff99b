//! The OpenAPI document itself.

use super::*;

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
