//! A costly template or schema is refused, and costs the server nothing.

use renderhook_template::{Code, Engine, Error, Request};

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_runaway_template_is_refused_and_the_next_one_works() {
    let app = TestApp::start().await;
    let repeat = |start, times, step| {
        format!(
            "{{% set n = namespace(x={start}) %}}{{% for i in range({times}) %}}{{% set n.x = {step} %}}{{% endfor %}}"
        )
    };
    for source in [
        "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}".to_owned(),
        repeat("'x'", 40, "n.x ~ n.x"),
        // Asks for the memory before any fuel is charged.
        "{{ 'a' | indent(2000000000, true) | length }}".to_owned(),
        // Well within its fuel, this overflows the stack.
        repeat("[]", 100_000, "[n.x]") + "{{ n.x }}",
        // And this overflows the compiler's.
        format!("{{{{ a{} }}}}", "+a".repeat(400_000)),
    ] {
        preview(&app, &source, json!({"a": 1}))
            .await
            .expect_error(400, "template_work_limit");
        assert_eq!(
            preview(&app, "{{ a + 1 }}", json!({"a": 1}))
                .await
                .expect(200)["html"],
            "2"
        );
    }
    let wide = "{% for a in range(6) %}{{ ('x' * 1000000) | safe }}{% endfor %}";
    preview(&app, wide, json!({}))
        .await
        .expect_error(400, "template_output_limit");
    preview(&app, "x", json!({"a": "x".repeat(1 << 20)}))
        .await
        .expect_error(400, "template_data_limit");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_costly_schema_is_refused_while_another_account_goes_on() {
    let app = TestApp::start().await;
    // Each match stays under the limit on backtracking, and together they would take hours.
    let patterns: Vec<_> = (0..50)
        .map(|n| json!({"not": {"pattern": format!(r"^(a|aa?)+\1(?=b{n})")}}))
        .collect();
    let schema = json!({"additionalProperties": {"items": {"allOf": patterns}}});
    let request =
        json!({"source": "x", "schema": schema, "data": {"rows": vec!["a".repeat(14); 50_000]}});
    let other = app.new_account().await;
    let (costly, cheap) = tokio::join!(
        app.post("/v1/templates/preview", request),
        preview(&other, "x", json!({}))
    );
    costly.expect_error(400, "template_work_limit");
    cheap.expect(200);
}

fn engine() -> Engine {
    Engine::new(env!("CARGO_BIN_EXE_renderhook").into(), 2)
}

fn request(source: &str) -> Request<'_> {
    Request {
        source,
        data: Some("{}"),
        ..Request::default()
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_caller_who_gives_up_leaves_no_reply_for_the_next() {
    use futures_util::FutureExt;
    let engine = engine();
    for _ in 0..3 {
        assert_eq!(engine.evaluate(request("mine")).await.unwrap(), "mine");
        let slow = "theirs{% for a in range(99999) %}{% endfor %}";
        assert!(engine.evaluate(request(slow)).now_or_never().is_none());
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_worker_that_cannot_start_is_our_fault_and_not_the_template_s() {
    let missing = Engine::new("/nonexistent/renderhook".into(), 2);
    assert!(matches!(
        missing.evaluate(request("x")).await,
        Err(Error::Worker(_))
    ));
    assert!(
        matches!(engine().evaluate(request("{{")).await, Err(Error::Fault(fault)) if fault.code == Code::Syntax)
    );
}
