//! The same from the command line.

use axum::http::StatusCode;

use super::*;
use crate::receiving::shell::{Shell, finish};

#[tokio::test(flavor = "multi_thread")]
async fn support_finds_an_invoice_reads_the_refusal_and_sends_it_again() {
    let app = TestApp::with(&[HOURLY_RETRIES]).await;
    let receiver = Receiver::start().await;
    receiver.respond_with(|_| async { (StatusCode::UNPROCESSABLE_ENTITY, "Unknown\ncustomer") });
    let shell = Shell::of(&app);
    shell.write("headers.txt", "\u{feff}X-Key: one:two\r\n\r\nX-Old: 1\r\n");
    let create = format!(
        "webhooks create {} --keep-responses --headers headers.txt",
        receiver.url
    );
    let id = text(&shell.json(&create).await["id"]);
    let change = format!("webhooks settings {id} --rate-limit 50 --remove-header x-old");
    let shown = shell.run(&change).await.ok();
    assert!(
        shown.contains("X-Key") && shown.contains("50") && !shown.contains("one"),
        "{shown}"
    );

    let publish = "events publish render.failed --reference INV-17";
    shell.pipe(br#"{"to": "Ada"}"#, publish).await.ok();
    app.publish(json!({})).await;
    let found = shell.json("events list --reference INV-17").await;
    assert_eq!(
        found["data"],
        shell.json("events list --search ada --newest-first").await["data"]
    );
    let event = text(&found["data"][0]["id"]);
    eventually("it has been refused", async || {
        let shown = shell.run(&format!("events show {event}")).await.ok();
        shown.contains("Unknown customer").then_some(())
    })
    .await;
    let failed = format!("webhooks attempts {id} --outcome failed");
    shell
        .run(&failed)
        .await
        .says(&[&event, &receiver.url, "422", "Unknown customer"]);
    assert_eq!(receiver.wait_for(2).await[0].header("x-key"), "one:two");

    receiver.respond(200);
    shell.run(&format!("events resend {event} {id}")).await.ok();
    assert_eq!(receiver.wait_for(3).await[2].event_id(), event);
    shell
        .run(&format!("webhooks repair {id}"))
        .await
        .says(&["queued"]);
    receiver.wait_for(4).await;
    shell.run(&format!("events delete {event}")).await.ok();
    shell
        .run("events list --reference INV-17")
        .await
        .says(&["No events"]);

    let rotate = format!("webhooks rotate {id} --idempotency-key once");
    assert_eq!(
        shell.json(&rotate).await["secret"],
        shell.json(&rotate).await["secret"]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn data_that_is_legal_json_but_no_unicode_or_float_is_listed_and_shown() {
    let app = TestApp::start().await;
    let data = r#"{"note":"\ud83d","huge":1e999}"#;
    let event = publish_raw(&app, data, None).await;
    let shell = Shell::of(&app);
    shell.run("events list").await.says(&[&event]);
    shell.run("events list --json").await.says(&[data]);
    shell
        .run(&format!("events show {event}"))
        .await
        .says(&["\u{fffd}", "1e999"]);

    let params = json!({"name": "get_event", "arguments": {"event_id": event}});
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
    let request = app.request(Method::POST, "/mcp").json(&call);
    let response = send(request.header("accept", "application/json, text/event-stream")).await;
    let shown = &response.expect(200)["result"]["structuredContent"]["data"];
    assert_eq!(*shown, json!({"note": "\u{fffd}", "huge": "1e999"}));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_curl_command_makes_the_same_signed_request_and_holds_no_secret() {
    let app = TestApp::start().await;
    let receiver = Receiver::start().await;
    let webhook = app
        .register(&format!("{}/it's?a[]=$HOME", receiver.url))
        .await;
    set(&app, &webhook, json!({"headers": {"X-`Key'": "s3cret"}})).await;
    let text = format!(
        "'; touch injected; echo '$(id) `id` \\ %s é {}",
        "x".repeat(200_000)
    );
    let event = publish_raw(&app, &format!("{{\"a\":\r\n\t{}}}", json!(text)), None).await;
    receiver.wait_for(1).await;

    let shell = Shell::of(&app);
    let command = shell
        .run(&format!("events curl {event} {}", webhook.id))
        .await
        .ok();
    assert!(!command.contains("s3cret") && !command.contains(&webhook.secret));
    shell.write("send.sh", command);
    let mut sh = shell.command("sh");
    sh.arg("send.sh")
        .env("HEADER_X__KEY_", "s3cret")
        .env("CURL_CA_BUNDLE", app.site.folder.path().join("ca.pem"))
        .env("no_proxy", "*");
    let unsigned = finish(&mut sh, b"").await;
    assert!(unsigned.stderr.contains("WEBHOOK_SECRET") && unsigned.stdout.is_empty());
    sh.env("WEBHOOK_SECRET", &webhook.secret);
    finish(&mut sh, b"").await.says(&["204"]);
    let [original, copy] = &receiver.received()[..] else {
        panic!("there should be two requests");
    };
    copy.assert_signed_by(&[&webhook.secret]);
    assert_eq!((&copy.path, &copy.body), (&original.path, &original.body));
    assert_eq!(copy.header("x-`key'"), "s3cret");
    assert_eq!(shell.files(""), ["send.sh"]);
}
