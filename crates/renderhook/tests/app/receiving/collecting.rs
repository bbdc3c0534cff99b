//! `renderhook receive`, from a signed event to a file on disk.

use futures_util::future::join_all;
use sha2::{Digest, Sha256};

use super::relay::{Fault, Relay};
use super::shell::*;
use crate::harness::*;

const DOWNLOADS: &str = "/v1/downloads/";

/// A finished job, whose event the test posts itself.
struct Fixture {
    app: TestApp,
    relay: Relay,
    shell: Shell,
    job: Value,
    event: Value,
}

impl Fixture {
    async fn new(plan: &[(&'static str, Fault)]) -> Fixture {
        let app = TestApp::start().await;
        let request = json!({"html": "<h1>Invoice</h1>", "reference": "order 7; $(touch spoiled)"});
        let job = app.post("/v1/pdf", request).await.expect(200);
        let event = app.get("/v1/events?wait=25").await.expect(200)["data"][0].take();
        let relay = Relay::to(&app.url, plan).await;
        let mut shell = Shell::of(&app);
        shell.set("API", &relay.url).set("WEBHOOK_SECRET", SECRET);
        Fixture {
            app,
            relay,
            shell,
            job,
            event,
        }
    }

    async fn deliver(&self, flags: &str) -> Running {
        let (receiver, url) = self.shell.receive(flags).await;
        post_signed(&url, SECRET, &self.event).await.expect(200);
        receiver
    }

    fn name(&self) -> String {
        format!("{}.pdf", text(&self.job["id"]))
    }

    async fn expect_only_the_file(&self) -> Value {
        let status = self.shell.inbox_with(1, "collected").await;
        assert_eq!(self.shell.files("received"), [self.name()]);
        let file = self.shell.read(&format!("received/{}", self.name()));
        assert_eq!(
            hex::encode(Sha256::digest(file)),
            self.job["artifact"]["sha256"]
        );
        status
    }

    fn lines(&self, name: &str) -> Vec<String> {
        String::from_utf8(self.shell.read(name))
            .unwrap()
            .lines()
            .map(Into::into)
            .collect()
    }
}

/// A receiver that the server itself delivers to. Gives the destination's path too.
async fn registered(app: &TestApp) -> (Shell, Running, String) {
    let webhook = app.register("http://127.0.0.1:1").await;
    let mut shell = Shell::of(app);
    let (receiver, url) = shell
        .set("WEBHOOK_SECRET", &webhook.secret)
        .receive("")
        .await;
    app.patch(&webhook.path, json!({"url": url}))
        .await
        .expect(200);
    (shell, receiver, webhook.path)
}

#[tokio::test(flavor = "multi_thread")]
async fn files_are_collected_and_failed_and_cancelled_jobs_are_recorded() {
    let app = TestApp::start().await;
    let (shell, _receiver, _) = registered(&app).await;
    let start = async |route, request| text(&app.post(route, request).await.json["id"]);

    let pdf = start("/v1/pdf", json!({"html": "<p>A page"})).await;
    let image = start(
        "/v1/image",
        json!({"html": "<p>A card", "image": {"format": "png"}}),
    )
    .await;
    start("/v1/pdf", json!({"html": "<img src='file:///logo.png'>"})).await;
    let never_ready = "<html data-thirds-render-ready='false'>";
    let stuck = start(
        "/v1/pdf",
        json!({"html": never_ready, "javascript": {"mode": "enabled"}, "wait": false}),
    )
    .await;
    app.act(&format!("/v1/pdf/{stuck}/cancel"))
        .await
        .expect(200);

    shell.inbox_with(2, "collected").await;
    shell.inbox_with(2, "failed").await;
    assert_eq!(
        shell.files("received"),
        [format!("{image}.png"), format!("{pdf}.pdf")]
    );
    assert!(
        shell
            .read(&format!("received/{pdf}.pdf"))
            .starts_with(b"%PDF-")
    );
    let expected = [
        "2 collected, 0 waiting, 2 failed",
        "the job failed: unsafe_asset",
        "was cancelled",
        &pdf,
    ];
    shell.run("receive status").await.says(&expected);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_test_event_is_noted_and_an_unknown_job_is_not_retried() {
    let app = TestApp::start().await;
    let (shell, _receiver, path) = registered(&app).await;
    assert_eq!(
        app.act(&format!("{path}/test")).await.expect(200)["delivered"],
        true
    );
    app.publish(json!({"job": {"id": format!("pdf_{}", "a".repeat(32))}}))
        .await;

    let status = shell.inbox_with(1, "failed").await;
    assert_eq!(
        [
            &status["waiting"],
            &status["noted"],
            &status["events"][0]["tries"]
        ],
        [0, 1, 1]
    );
    shell
        .run("receive status")
        .await
        .says(&["a test event", "no such job"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_same_event_twenty_times_concurrently_gives_one_file_and_one_run() {
    let fixture = Fixture::new(&[]).await;
    let report = r#"$# $1|$RENDERHOOK_JOB_REFERENCE|$RENDERHOOK_API_KEY$RENDERHOOK_WEBHOOK_SECRET|$(head -c 4 "$1")"#;
    fixture
        .shell
        .write_script("a;b$c", &format!("echo \"{report}\" >> runs"));
    let (receiver, url) = fixture
        .shell
        .receive("--exec ./a;b$c --log-level trace")
        .await;

    let responses = join_all((0..20).map(|_| post_signed(&url, SECRET, &fixture.event))).await;
    assert!(responses.iter().all(|response| response.status == 200));
    fixture.expect_only_the_file().await;
    post_signed(&url, SECRET, &fixture.event).await.expect(200);
    let log = receiver.stop().await;

    let file = fixture
        .shell
        .path("received")
        .canonicalize()
        .unwrap()
        .join(fixture.name());
    assert_eq!(
        fixture.lines("runs"),
        [format!(
            "1 {}|order 7; $(touch spoiled)||%PDF",
            file.display()
        )]
    );
    let [(job_path, true), (link, false)] = &fixture.relay.requests()[..] else {
        panic!("{:?}", fixture.relay.requests())
    };
    assert!(job_path.ends_with(&text(&fixture.job["id"])) && link.starts_with(DOWNLOADS));
    assert!(
        !log.contains(DOWNLOADS) && !log.contains(&fixture.app.api_key),
        "{log}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_kill_in_the_middle_of_a_download_leaves_no_partial_file() {
    let fixture = Fixture::new(&[(DOWNLOADS, Fault::Stall)]).await;
    let receiver = fixture.deliver("").await;
    let has_bytes = |name: &String| !fixture.shell.read(&format!("received/{name}")).is_empty();
    eventually("half the file is written", async || {
        fixture.shell.files("received").into_iter().find(has_bytes)
    })
    .await;
    receiver.kill().await;
    assert!(!fixture.shell.files("received").contains(&fixture.name()));

    let _receiver = fixture.shell.receive("").await;
    fixture.expect_only_the_file().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_link_in_an_event_is_never_followed() {
    let mut fixture = Fixture::new(&[]).await;
    let elsewhere = Relay::to(&fixture.app.url, &[]).await;
    fixture.event["data"]["job"]["url"] =
        format!("{}/v1/pdf/{}", elsewhere.url, text(&fixture.job["id"])).into();
    let (_receiver, url) = fixture.shell.receive("").await;
    post_signed(&url, SECRET, &fixture.event).await.expect(200);
    let job =
        json!({"id": "../keys", "output": "pdf", "url": format!("{}/v1/keys", fixture.relay.url)});
    post_signed(
        &url,
        SECRET,
        json!({"id": "evt_2", "type": "render.succeeded", "data": {"job": job}}),
    )
    .await
    .expect(200);

    assert_eq!(fixture.expect_only_the_file().await["failed"], 1);
    assert_eq!(
        (elsewhere.requests().len(), fixture.relay.requests().len()),
        (0, 2)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn it_backs_off_from_a_busy_api_and_reads_the_job_again_for_a_new_link() {
    let plan = [
        ("/v1/pdf", Fault::Status(429)),
        ("/v1/pdf", Fault::Status(500)),
        (DOWNLOADS, Fault::Status(403)),
    ];
    let fixture = Fixture::new(&plan).await;
    let started = std::time::Instant::now();
    let _receiver = fixture.deliver("").await;
    fixture.expect_only_the_file().await;

    assert!(
        started.elapsed().as_secs() >= 2,
        "each Retry-After is honoured"
    );
    let is_download: Vec<_> = fixture
        .relay
        .requests()
        .iter()
        .map(|(path, _)| path.starts_with(DOWNLOADS))
        .collect();
    assert_eq!(is_download, [false, false, false, true, false, true]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_damaged_download_is_fetched_again() {
    let fixture = Fixture::new(
        &[Fault::Cut, Fault::ChangeOneByte, Fault::AddOneByte].map(|it| (DOWNLOADS, it)),
    )
    .await;
    let _receiver = fixture.deliver("").await;
    assert_eq!(
        fixture.expect_only_the_file().await["events"][0]["tries"],
        4
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_program_that_fails_or_hangs_runs_again() {
    let fixture = Fixture::new(&[]).await;
    let script = "echo run >> runs; case $(($(wc -l < runs))) in 1) exit 3;; 2) sleep 600;; esac";
    fixture.shell.write_script("program", script);
    let receiver = fixture.deliver("--exec ./program --exec-timeout 2s").await;
    fixture.expect_only_the_file().await;

    // The log only ends once the hung script's own child is gone too.
    let log = receiver.stop().await;
    assert!(
        log.contains("exit status: 3") && log.contains("was killed after 2s"),
        "{log}"
    );
    assert!(fixture.lines("runs").len() >= 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_wrong_key_loses_nothing() {
    let mut fixture = Fixture::new(&[]).await;
    fixture.shell.set("API_KEY", "revoked");
    let mut receiver = fixture.deliver("").await;
    receiver.remark("401 unauthorized").await;
    receiver.stop().await;
    fixture
        .shell
        .run("receive status")
        .await
        .says(&["1 waiting", "401 unauthorized"]);

    let receiver = fixture
        .shell
        .set("API_KEY", &fixture.app.new_account().await.api_key)
        .receive("")
        .await
        .0;
    fixture.shell.inbox_with(1, "failed").await;
    receiver.stop().await;

    let _receiver = fixture
        .shell
        .set("API_KEY", &fixture.app.api_key)
        .receive("")
        .await;
    fixture.shell.run("receive retry").await.says(&["again: 1"]);
    fixture.expect_only_the_file().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_deleted_file_is_recorded_as_gone() {
    let fixture = Fixture::new(&[]).await;
    fixture
        .app
        .delete(&format!("/v1/pdf/{}", text(&fixture.job["id"])))
        .await
        .expect(200);
    let _receiver = fixture.deliver("").await;
    assert_eq!(
        fixture.shell.inbox_with(1, "failed").await["events"][0]["detail"],
        "the job's file is gone: deleted"
    );
    assert!(fixture.shell.files("received").is_empty());
}
