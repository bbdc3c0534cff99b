//! `webhooks`, `events`, `keys`, `accounts` and `completions`.

use super::relay::{Fault, Relay};
use super::shell::*;
use crate::harness::*;

#[tokio::test(flavor = "multi_thread")]
async fn beside_a_data_folder_no_set_up_is_needed_and_its_keys_go_nowhere_else() {
    let shell = Shell::new();
    shell
        .run("webhooks list")
        .await
        .fails("no server is running in ./renderhook-data");
    let _server = shell.start("serve --listen 127.0.0.1:0");
    eventually("the server is up", async || {
        shell
            .run("webhooks list")
            .await
            .code
            .filter(|code| *code == 0)
    })
    .await;

    shell
        .run("accounts list")
        .await
        .says(&["ID", "acct_", "active"]);
    shell
        .pipe(b"{}", "events publish render.failed")
        .await
        .says(&["evt_"]);
    let folder = shell.path("renderhook-data");
    Shell::new()
        .run(&format!("events list --data {}", folder.display()))
        .await
        .says(&["render.failed"]);
    let mut receiving = Shell::new();
    receiving
        .set("WEBHOOK_SECRET", SECRET)
        .run("receive --listen 127.0.0.1:0")
        .await
        .fails("no server is running in ./renderhook-data");
    let (_receiver, url) = receiving
        .receive(&format!("--server-data {}", folder.display()))
        .await;
    assert!(url.starts_with("http://127.0.0.1:"), "{url}");

    let elsewhere = Relay::to("http://127.0.0.1:1", &[]).await;
    shell
        .run(&format!("keys list --api {}", elsewhere.url))
        .await
        .fails("set RENDERHOOK_API_KEY");

    // As if the folder's server had stopped, and another program had taken its port.
    let stopped = Shell::new();
    stopped.write("renderhook-data/url", &elsewhere.url);
    stopped.write(
        "renderhook-data/api-key",
        shell.read("renderhook-data/api-key"),
    );
    stopped.run("keys list").await.fails("no server is running");
    stopped
        .run(&format!("keys list --api {}", elsewhere.url))
        .await
        .fails("set RENDERHOOK_API_KEY");
    assert_eq!(elsewhere.requests(), []);

    shell
        .run("listen --forward-to 3000 --events render.faild")
        .await
        .fails("there is no event type render.faild");
}

#[tokio::test(flavor = "multi_thread")]
async fn every_webhook_operation() {
    let app = TestApp::start().await;
    let receiver = Receiver::start().await;
    let shell = Shell::of(&app);
    shell.run("webhooks list").await.says(&["No destinations"]);
    shell
        .run("webhooks create ftp://receiver.test")
        .await
        .fails("url: scheme_not_https");
    let created = shell
        .json(&format!(
            "webhooks create {} --events render.failed,render.cancelled",
            receiver.url
        ))
        .await;
    assert_eq!(
        created["events"],
        json!(["render.cancelled", "render.failed"])
    );
    let id = text(&created["id"]);
    let on = async |action: &str| shell.run(&format!("webhooks {action} {id}")).await;

    shell
        .run("webhooks list")
        .await
        .says(&[&id, &receiver.url, "enabled"]);
    on("update --events render.succeeded")
        .await
        .says(&["render.succeeded"]);
    assert_eq!(on("update").await.code, Some(2));
    on("rotate").await.says(&["secret", "thirds_whsec_"]);
    on("test").await.says(&["Delivered", "204"]);
    on("test").await.fails("429 rate_limited");

    receiver.respond(403);
    let event = app.publish(json!({})).await;
    let has_failed = async || Some(()).filter(|()| receiver.received().len() == 9);
    eventually("eight attempts are made", has_failed).await;
    let state = async || {
        app.get(&format!("/v1/events/{event}")).await.json["deliveries"][0]["state"].take()
    };
    eventually("the event has failed", async || {
        (state().await == "failed").then_some(())
    })
    .await;
    on("deliveries").await.says(&["RETRY COUNT", "403", "204"]);
    shell
        .run(&format!("events show {event}"))
        .await
        .says(&[&id, "failed", "403", "http_status"]);
    receiver.respond(200);
    on("replay").await.says(&["again: 1"]);
    receiver.wait_for(10).await;

    on("disable").await.says(&["owner_request"]);
    let missed = app.publish(json!({})).await;
    on("enable").await.says(&["enabled"]);
    on("recover --since 1h").await.says(&["again: 1"]);
    assert_eq!(receiver.wait_for(11).await[10].event_id(), missed);

    on("show").await.says(&[&receiver.url]);
    on("delete").await.says(&["deleted"]);
    on("show").await.fails("404 not_found");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_test_event_that_is_not_taken_exits_1() {
    let app = TestApp::start().await;
    let receiver = Receiver::start().await;
    receiver.respond(500);
    for (url, why) in [
        (&*receiver.url, "returned 500"),
        ("http://127.0.0.1:1", "no response came"),
    ] {
        let ended = Shell::of(&app)
            .run(&format!(
                "webhooks test {} --json",
                app.register(url).await.id
            ))
            .await;
        assert_eq!(
            serde_json::from_str::<Value>(&ended.fails(why).stdout).unwrap()["delivered"],
            false
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn events_are_declared_published_and_listed_over_pages() {
    let app = TestApp::start().await;
    let shell = Shell::of(&app);
    shell.run("events list").await.says(&["No events"]);
    shell.write("data.json", "\u{feff}{\r\n\"total\": 1.10\r\n}\r\n");
    shell
        .run("events publish invoice.paid data.json")
        .await
        .fails("400 invalid_request");
    shell
        .run("events declare invoice.paid --description Settled")
        .await
        .ok();
    shell
        .run("events types")
        .await
        .says(&["invoice.paid", "Settled", "render.failed"]);
    shell
        .pipe(b"[1]", "events publish invoice.paid")
        .await
        .fails("must hold a JSON object");
    shell
        .pipe(b"{\n'a'}", "events publish invoice.paid")
        .await
        .fails("line 2");

    let publish = format!(
        "events publish invoice.paid data.json --account {} --idempotency-key k",
        app.id
    );
    let mut ids = vec![text(&shell.json(&publish).await["id"])];
    assert_eq!(shell.json(&publish).await["id"], ids[0]);
    shell
        .run("events list --type invoice.paid --json")
        .await
        .says(&["\"total\": 1.10"]);
    for _ in 0..110 {
        ids.push(app.publish(json!({})).await);
    }
    let first = shell.json("events list --since 1h --limit 105").await;
    let rest = shell
        .json(&format!(
            "events list --cursor {}",
            text(&first["next_cursor"])
        ))
        .await;
    let listed = [&first, &rest]
        .into_iter()
        .flat_map(|page| page["data"].as_array().unwrap());
    assert_eq!(
        listed.map(|event| text(&event["id"])).collect::<Vec<_>>(),
        ids
    );
    assert!(shell.run("events list").await.stderr.contains("--cursor"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_publish_whose_response_is_lost_makes_one_event() {
    let app = TestApp::start().await;
    let relay = Relay::to(&app.url, &[("/v1/events", Fault::Cut)]).await;
    Shell::of(&app)
        .set("API", &relay.url)
        .pipe(b"{}", "events publish render.failed")
        .await
        .ok();
    assert_eq!(
        relay
            .requests()
            .iter()
            .filter(|(path, _)| path == "/v1/events")
            .count(),
        2
    );
    assert_eq!(
        app.get("/v1/events").await.json["data"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn keys_are_made_listed_and_revoked() {
    let app = TestApp::start().await;
    let mut shell = Shell::of(&app);
    let key = shell.json("keys create deploy").await;
    shell
        .run(&format!("keys create spare --for-account {}", app.id))
        .await
        .says(&["thirds_sk_v1_"]);
    shell
        .set("API_KEY", &text(&key["secret"]))
        .run("keys list")
        .await
        .says(&["deploy", "spare"]);
    shell
        .run(&format!("keys revoke {}", text(&key["id"])))
        .await
        .says(&["revoked"]);
    shell.run("keys list").await.fails("401 unauthorized");
}

#[tokio::test(flavor = "multi_thread")]
async fn every_account_operation() {
    let app = TestApp::start().await;
    let mut shell = Shell::of(&app);
    let account = shell
        .json("accounts create Café --monthly-credits 50")
        .await;
    let on = |action: &str| format!("accounts {action} {}", text(&account["id"]));
    assert_eq!(
        shell.json(&on("update --name Bar")).await["monthly_credits"],
        50
    );
    assert_eq!(
        shell.json(&on("update --unmetered")).await["monthly_credits"],
        Value::Null
    );
    shell.run(&on("show")).await.says(&["Bar"]);
    shell
        .run(&on("sign-in-link"))
        .await
        .says(&[&app.url, "expires_at"]);
    shell.run(&on("delete")).await.fails("Suspend it first");
    shell.run(&on("suspend")).await.says(&["suspended"]);
    shell.run(&on("activate")).await.says(&["active"]);
    shell.run(&on("suspend")).await.ok();
    shell.run(&on("delete")).await.says(&["erased"]);

    let before = shell.json("accounts list").await["data"]
        .as_array()
        .unwrap()
        .len();
    for _ in 0..25 {
        app.new_account().await;
    }
    let all: Value =
        serde_json::from_str(&shell.set("JSON", "1").run("accounts list").await.ok()).unwrap();
    assert_eq!(all["data"].as_array().unwrap().len(), before + 25);
}

#[tokio::test]
async fn help_hides_secrets_and_completions_know_the_commands() {
    let mut shell = Shell::new();
    shell
        .set("DATABASE_URL", "postgres://user:hunter2@localhost")
        .set("API_KEY", "hunter2")
        .set("DATA_FILE", "hunter2");
    for command in ["serve", "receive", "render"] {
        assert!(
            !shell
                .run(&format!("{command} --help"))
                .await
                .ok()
                .contains("hunter2")
        );
    }
    for name in ["bash", "zsh", "fish"] {
        shell
            .run(&format!("completions {name}"))
            .await
            .says(&["webhooks", "forward-to"]);
    }
    shell
        .run("keys list --api http://127.0.0.1:1")
        .await
        .fails("no response from http://127.0.0.1:1");
}
