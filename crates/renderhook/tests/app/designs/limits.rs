//! A costly template or schema is refused, and harms neither the server nor another account.

use futures_util::{FutureExt, StreamExt, stream::FuturesUnordered};
use renderhook_template::{Code, Engine, Error, Request};

use super::*;

/// The process ids of the server's template workers.
fn workers(server: &ServerProcess) -> Vec<String> {
    let threads = std::fs::read_dir(format!("/proc/{}/task", server.pid)).unwrap();
    // A thread or a child may end while this reads.
    let read = |path: std::path::PathBuf| std::fs::read_to_string(path).unwrap_or_default();
    let children: String = threads
        .flatten()
        .map(|thread| read(thread.path().join("children")))
        .collect();
    children
        .split_whitespace()
        .filter(|pid| read(format!("/proc/{pid}/cmdline").into()).contains("template-worker"))
        .map(String::from)
        .collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_runaway_template_is_refused_and_the_next_one_works() {
    let app = TestApp::start().await;
    let repeat = |start, times, step| {
        format!(
            "{{% set n = namespace(x={start}) %}}{{% for i in range({times}) %}}{{% set n.x = {step} %}}{{% endfor %}}"
        )
    };
    // Running out of fuel is reported with a line. A worker that the kernel kills can't report one.
    for (limit, has_line, source) in [
        (
            "fuel for steps",
            true,
            "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"
                .to_owned(),
        ),
        ("fuel for text", true, repeat("'x'", 40, "n.x ~ n.x")),
        // It asks for the memory before any fuel is charged.
        (
            "memory",
            false,
            "{{ 'a' | indent(2000000000, true) | length }}".to_owned(),
        ),
        (
            "stack while printing",
            false,
            "{% set list = [] %}{% do list.append(list) %}{{ list }}".to_owned(),
        ),
        (
            "stack while compiling",
            false,
            format!("{{{{ a{} }}}}", "+a".repeat(400_000)),
        ),
    ] {
        let response = preview(&app, &source, json!({"a": 1})).await;
        let line = response.json["error"]["details"][0]["line"].clone();
        response.expect_error(400, "template_work_limit");
        assert_eq!(line.is_number(), has_line, "{limit}");
        let next = preview(&app, "{{ a + 1 }}", json!({"a": 1})).await;
        assert_eq!(next.expect(200)["html"], "2", "after {limit}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn output_and_data_are_accepted_up_to_their_limits() {
    let app = TestApp::start().await;
    let output = async |bytes: usize| preview(&app, "{{ 'x' * n }}", json!({"n": bytes})).await;
    output(5 << 20).await.expect(200);
    output((5 << 20) + 1)
        .await
        .expect_error(400, "template_output_limit");

    let overhead = json!({"a": ""}).to_string().len();
    let data =
        async |bytes: usize| preview(&app, "x", json!({"a": "x".repeat(bytes - overhead)})).await;
    data(1 << 20).await.expect(200);
    data((1 << 20) + 1)
        .await
        .expect_error(400, "template_data_limit");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_costly_schema_is_refused_while_another_account_goes_on() {
    let site = Site::new().await;
    let server = ServerProcess::start(&site, &[]).await;
    let greedy = server.new_account().await;
    let other = server.new_account().await;
    // Each match stays under the limit on backtracking, and together they would take minutes.
    let patterns: Vec<_> = (0..50)
        .map(|n| json!({"not": {"pattern": format!(r"^(a|aa?)+\1(?=b{n})")}}))
        .collect();
    let schema = json!({"additionalProperties": {"items": {"allOf": patterns}}});
    let request =
        json!({"source": "x", "schema": schema, "data": {"rows": vec!["a".repeat(14); 5_000]}});

    // Enough requests to occupy every worker, if one account were allowed to.
    let share = std::thread::available_parallelism()
        .unwrap()
        .get()
        .clamp(2, 4);
    let mut costly: FuturesUnordered<_> = (0..2 * share)
        .map(|_| greedy.post("/v1/templates/preview", request.clone()))
        .collect();
    let go_on = async {
        let is_busy = async || (workers(&server).len() >= share).then_some(());
        eventually("the costly requests are running", is_busy).await;
        for _ in 0..10 {
            preview(&other, "x", json!({})).await.expect(200);
        }
    };
    tokio::select! {
        () = go_on => {}
        _ = costly.next() => panic!("the other account waited for a costly request"),
    }
    let first = costly.next().await.unwrap();
    first.expect_error(400, "template_work_limit");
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
async fn a_cancelled_evaluation_leaves_no_reply_for_the_next() {
    let engine = engine();
    assert_eq!(engine.evaluate(request("warm")).await.unwrap(), "warm");
    // With a warm worker, one poll writes the request and then waits for the reply.
    let slow = "theirs{% for a in range(99999) %}{% endfor %}";
    assert!(engine.evaluate(request(slow)).now_or_never().is_none());
    assert_eq!(engine.evaluate(request("mine")).await.unwrap(), "mine");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_worker_that_cannot_start_is_a_server_error_and_not_a_template_error() {
    let missing = Engine::new("/nonexistent/renderhook".into(), 2);
    assert!(matches!(
        missing.evaluate(request("x")).await,
        Err(Error::Worker(_))
    ));
    assert!(
        matches!(engine().evaluate(request("{{")).await, Err(Error::Fault(fault)) if fault.code == Code::Syntax)
    );
}
