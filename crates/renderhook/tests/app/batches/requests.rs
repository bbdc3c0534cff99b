//! What a batch accepts, what it refuses, and its archive.

use std::time::Duration;

use renderhook_service::{NewBatch, input::parse_json};

use super::*;
use crate::renders::{
    s3::{start_s3, using_s3},
    text_of_pdf,
};

#[tokio::test(flavor = "multi_thread")]
async fn rows_become_jobs_with_events_and_an_archive_named_from_the_data() {
    let app = TestApp::start().await;
    let receiver = Receiver::start().await;
    let subscription = json!({"url": receiver.url, "events": ["batch.completed"]});
    app.post("/v1/webhooks", subscription).await.expect(201);
    let mut rows = [row(1), row_with_css(2, BROKEN_CSS), row(3), row(4)];
    rows[0]["client"]["name"] = "../Müller & Co".into();
    let mut request = request(&app, rows).await;
    request["filename"] = "{{ client.name }}".into();
    let path = start(&app, request).await;

    let batch = ended(&app, &path).await;
    assert_fields(
        &batch,
        "id template_id version format created_at state quoted_credits rows archive_url",
    );
    assert_fields(&batch["rows"][1], "position state error download_url");
    assert_eq!(
        json!([batch["state"], batch["quoted_credits"]]),
        json!(["partial", 4])
    );
    assert_eq!(
        column(&batch["rows"], "state"),
        json!(["succeeded", "failed", "succeeded", "succeeded"])
    );
    let events = app.get("/v1/events").await.expect(200)["data"].take();
    assert_eq!(events.as_array().unwrap().len(), 5);
    assert_eq!(events[4]["type"], "batch.completed");
    let counts = json!({"total": 4, "succeeded": 3, "failed": 1, "cancelled": 0});
    assert_eq!(events[4]["data"]["batch"]["counts"], counts);
    assert_eq!(
        receiver.wait_for(1).await[0].event_id(),
        text(&events[4]["id"])
    );
    assert_eq!(
        app.get("/v1/batches").await.expect(200)["items"][0]["counts"],
        counts
    );

    let rows = app.get(&format!("{path}/rows?limit=3")).await.expect(200);
    let rest = app
        .get(&format!(
            "{path}/rows?cursor={}",
            text(&rows["next_cursor"])
        ))
        .await
        .expect(200);
    assert_eq!(
        rest["items"][0]["job"]["reference"],
        format!("{}/3", text(&batch["id"]))
    );
    app.delete(&format!("/v1/pdf/{}", text(&rest["items"][0]["job"]["id"])))
        .await
        .expect(200);

    let (folder, manifest) = unpack(&app, &batch).await;
    assert_eq!(
        column(&manifest["rows"], "filename"),
        json!(["Müller & Co.pdf", null, "Ana (2).pdf", null])
    );
    assert_eq!(
        manifest["rows"][1]["error"],
        batch["rows"][1]["error"]["code"]
    );
    assert_eq!(manifest["rows"][3]["error"], "file_deleted");
    assert_eq!(folder.path().read_dir().unwrap().count(), 3);
    assert_eq!(
        text_of_pdf(&folder.path().join("Ana (2).pdf")),
        "Invoice 00003 for Ana: 1"
    );

    let link = text(&batch["archive_url"]);
    let file_token =
        text(&batch["rows"][0]["download_url"]).replace("downloads", "batches/archive");
    app.get(&file_token).await.expect_error(404, "not_found");
    app.clock.advance(Duration::from_secs(16 * 60));
    app.get(&link).await.expect_error(403, "download_expired");
    // A retry starts the retention of the batch, and of all of its rows, again.
    app.clock.advance(29 * DAY);
    app.act(&format!("{path}/retry")).await;
    eventually("the retry has ended", async || {
        app.get(&path).await.json["state"]
            .eq("partial")
            .then_some(())
    })
    .await;
    app.clock.advance(2 * DAY);
    eventually("the job that the retry replaced has expired", async || {
        (app.site.count("jobs").await == 4).then_some(())
    })
    .await;
    assert_eq!(
        app.get(&path).await.expect(200)["rows"]
            .as_array()
            .unwrap()
            .len(),
        4
    );
    app.clock.advance(29 * DAY);
    eventually("the batch has expired", async || {
        (app.get(&path).await.status == 404).then_some(())
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn one_bad_row_makes_no_job_and_is_named() {
    let app = TestApp::start().await;
    let account = metered(&app.operator, 200).await;
    let mut rows: Vec<_> = (0..150).map(row).collect();
    rows[3]["total"] = "12".into();
    rows[120]["client"] = json!({});
    let good = request(&account, [row(0)]).await;
    let with = async |field: &str, value: Value| {
        let mut request = good.clone();
        request[field] = value;
        account.post("/v1/batches", request).await
    };
    let error = with("rows", rows.into())
        .await
        .expect_error(400, "template_data_invalid");
    assert_eq!(
        column(&error["details"], "field"),
        json!(["rows/3/total", "rows/120/client/name"])
    );
    with("rows", json!([row(0), 7]))
        .await
        .expect_error(400, "template_data_invalid");
    with("rows", json!([]))
        .await
        .expect_invalid("rows", "invalid value");
    with("rows", vec![json!({}); 10_001].into())
        .await
        .expect_error(400, "batch_row_limit");
    with("rows", (0..201).map(row).collect())
        .await
        .expect_error(402, "insufficient_credits");
    with("filename", "{{ nmber }}".into())
        .await
        .expect_error(400, "template_missing_data");
    with("filename", "{{".into())
        .await
        .expect_error(400, "template_syntax_error");
    with("version", 2.into())
        .await
        .expect_error(404, "template_not_found");
    let unknown_image = format!("asset://asset_{:032}", 0);
    with("rows", json!([row_with_css(0, &unknown_image)]))
        .await
        .expect_error(404, "image_asset_not_found");
    assert_eq!(account.get("/v1/pdf").await.expect(200)["items"], json!([]));
    assert_eq!(credits_used(&account).await, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_key_sent_twice_at_once_makes_one_batch() {
    let app = TestApp::start().await;
    let account = metered(&app.operator, 10).await;
    let mut request = request(&account, (0..3).map(row)).await;
    let post = |body: &Value| {
        send(
            account
                .request(Method::POST, "/v1/batches")
                .header("idempotency-key", "k")
                .json(body),
        )
    };
    let (first, second) = tokio::join!(post(&request), post(&request));
    assert_eq!(first.expect(201)["id"], second.expect(201)["id"]);
    assert_eq!(credits_used(&account).await, 3);
    request["rows"][2]["total"] = 2.into();
    post(&request)
        .await
        .expect_error(409, "idempotency_conflict");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_uploaded_file_s_faults_have_their_line_and_column() {
    let app = TestApp::start().await;
    let path = format!(
        "/v1/batches/upload?template_id={}",
        save_template(&app).await
    );
    let upload = |query: &str, file: &'static str| {
        send(
            app.request(Method::POST, &format!("{path}{query}"))
                .body(file),
        )
    };
    let file = "\u{feff}January\r\n\r\nNumber;Client Name;Total\r\n007;Ana;1.234\r\n";
    let error = upload("", file).await.expect_invalid(
        "Total",
        "\"1.234\" could be 1.234 or 1234. Set decimal to point or comma.",
    );
    assert_eq!(
        [&error["details"][0]["line"], &error["details"][0]["column"]],
        [4, 3]
    );
    let error = upload("", "number,client.name,total\n1,Ana,5\n\n2,,5")
        .await
        .expect_error(400, "template_data_invalid");
    assert_eq!(
        error["message"],
        "line 4, column 2 (client.name): missing field"
    );

    let id = text(&upload("&decimal=comma", file).await.expect(201)["id"]);
    let (folder, _) = unpack(&app, &ended(&app, &format!("/v1/batches/{id}")).await).await;
    assert_eq!(
        text_of_pdf(&folder.path().join("007.pdf")),
        "Invoice 007 for Ana: 1234"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn an_archive_comes_from_a_bucket_and_breaks_off_if_a_file_is_lost() {
    let site = Site::new().await;
    let (_process, s3) = start_s3().await;
    send(s3.request(Method::PUT, "/renders")).await.expect(200);
    let mut command = ServerProcess::command(&site, &["--files-url=s3://renders"]);
    let server = ServerProcess::spawn(using_s3(&mut command, &s3))
        .await
        .unwrap();
    let account = server.new_account().await;
    let mut request = request(&account, (0..3).map(row)).await;
    request["format"] = "jpeg".into();
    let batch = ended(&account, &start(&account, request).await).await;
    let (_, manifest) = unpack(&account, &batch).await;
    assert_eq!(
        column(&manifest["rows"], "filename"),
        json!(["001.jpg", "002.jpg", "003.jpg"])
    );

    let listing = String::from_utf8(s3.get("/renders").await.bytes.to_vec()).unwrap();
    let mut keys = listing
        .split("<Key>")
        .skip(1)
        .filter_map(|rest| rest.split('<').next());
    let file = keys.find(|key| key.contains('/')).unwrap();
    let delete = s3.request(Method::DELETE, &format!("/renders/{file}"));
    let as_owner = "AWS4-HMAC-SHA256 Credential=test/20270101/us-east-1/s3/aws4_request";
    send(delete.header("authorization", as_owner))
        .await
        .expect(204);
    let download = async {
        account
            .request(Method::GET, &text(&batch["archive_url"]))
            .send()
            .await?
            .bytes()
            .await
    };
    assert!(download.await.is_err());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_deeply_nested_row_with_an_idempotency_key_is_refused() {
    let site = Site::new().await;
    let server = ServerProcess::start(&site, &[]).await;
    let account = server.new_account().await;
    let template = json!({"source": "x", "slug": "plain"});
    account.post("/v1/templates", template).await.expect(201);
    let row = format!(r#"{{"a":{}{}}}"#, "[".repeat(20_000), "]".repeat(20_000));
    let upload = account.request(Method::POST, "/v1/batches/upload?template_id=plain");
    send(upload.header("idempotency-key", "deep").body(row))
        .await
        .expect_error(400, "template_data_limit");
}

#[test]
fn rows_past_the_limit_take_no_memory() {
    let rows = vec![1; 30_000];
    let body = json!({"template_id": "plain", "format": "pdf", "rows": rows}).to_string();
    let batch: NewBatch = parse_json(body.as_bytes()).unwrap();
    assert_eq!(batch.rows.len(), 10_001);
}
