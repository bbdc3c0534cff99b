//! Files made from templates, read back with Poppler.

use std::process::Command;

use super::*;

struct Pdf(tempfile::NamedTempFile);

impl Pdf {
    async fn of(client: &Client, job: &Value) -> Self {
        let path = format!("/v1/pdf/{}", text(&job["id"]));
        let ended = async || {
            Some(client.get(&path).await.expect(200)).filter(|job| job["finished_at"].is_string())
        };
        let job = eventually("the job has ended", ended).await;
        assert_eq!(
            job["status"],
            "succeeded",
            "{}",
            client.get(&format!("{path}/diagnostics")).await.json
        );
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(
            &file,
            client.get(&text(&job["download"]["url"])).await.bytes,
        )
        .unwrap();
        Self(file)
    }

    fn ask(&self, tool: &str, arguments: &[&str]) -> String {
        let output = Command::new(tool)
            .arg(self.0.path())
            .args(arguments)
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// Each page's text, with single spaces between words.
    fn pages(&self) -> Vec<String> {
        let text = self.ask("pdftotext", &["-layout", "-"]);
        text.split_terminator('\u{c}')
            .map(|page| page.split_whitespace().collect::<Vec<_>>().join(" "))
            .collect()
    }

    fn image_count(&self) -> usize {
        self.ask("pdfimages", &["-list"]).lines().skip(2).count()
    }
}

async fn start_pdf(client: &Client, mut request: Value) -> Value {
    request["wait"] = json!(false);
    client.post("/v1/pdf", request).await.expect(202)
}

/// Returns the template's id, and the sample data.
async fn copy_design(client: &Client, slug: &str) -> (String, Value) {
    let design = client.get(&format!("/v1/gallery/{slug}")).await.expect(200);
    let id = save(
        client,
        json!({"name": design["name"], "source": design["source"], "schema": design["schema"]}),
    )
    .await;
    (id, design["sample"].clone())
}

async fn full_kit(client: &Client) -> String {
    let kit = create_kit(client, json!({"name": "Acme", "colours": ["#0f766e"]})).await;
    upload(client, &kit, "image/png", files::logo([200, 0, 0]))
        .await
        .expect(201);
    upload(client, &kit, "font/woff2", files::font())
        .await
        .expect(201);
    kit
}

#[tokio::test(flavor = "multi_thread")]
async fn a_render_uses_the_latest_version_or_the_one_named() {
    let app = TestApp::start().await;
    let id = save(&app, json!({"source": "first {{ who }}"})).await;
    app.post(
        &format!("/v1/templates/{id}/versions"),
        json!({"source": "second {{ who }}"}),
    )
    .await
    .expect(201);
    for (mut request, template, needle) in [
        (
            json!({"template_id": id}),
            json!({"id": id, "version": 2}),
            "second <Ada>",
        ),
        (
            json!({"template_id": id, "version": 1}),
            json!({"id": id, "version": 1}),
            "first <Ada>",
        ),
        (
            json!({"html": "inline {{ who }}"}),
            json!(null),
            "inline <Ada>",
        ),
    ] {
        request["data"] = json!({"who": "<Ada>"});
        let job = start_pdf(&app, request).await;
        assert_eq!(
            (&job["template"], Pdf::of(&app, &job).await.pages()),
            (&template, vec![needle.to_owned()])
        );
    }
    assert_eq!(
        Pdf::of(
            &app,
            &start_pdf(&app, json!({"html": "raw {{ who }}"})).await
        )
        .await
        .pages(),
        ["raw {{ who }}"]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refused_render_makes_no_job_and_costs_no_credit() {
    let app = TestApp::start().await;
    let account = TestAccount::create(
        &app.operator,
        json!({"name": "Metered", "monthly_credits": 1}),
    )
    .await;
    let (id, mut data) = copy_design(&account, "client-invoice").await;
    data["items"] = json!(vec![
        json!({"description": "A", "quantity": "many", "unit_price": 1});
        20
    ]);
    let response = account
        .post("/v1/pdf", json!({"template_id": id, "data": data}))
        .await;
    let fields = each(
        &response.expect_error(400, "template_data_invalid")["details"],
        "field",
    );
    assert_eq!(
        fields,
        (0..16)
            .map(|row| format!("data/items/{row}/quantity"))
            .collect::<Value>()
    );

    let foreign = save(&app, json!({"source": "x"})).await;
    let archived = save(&account, json!({"source": "x"})).await;
    account
        .delete(&format!("/v1/templates/{archived}"))
        .await
        .expect(200);
    let kit = create_kit(&account, json!({"name": "A"})).await;
    for (request, status, code) in [
        (json!({}), 400, "invalid_request"),
        (
            json!({"html": "x", "template_id": id, "data": {}}),
            400,
            "invalid_request",
        ),
        (json!({"html": "x", "version": 1}), 400, "invalid_request"),
        (
            json!({"html": "{{ brand.name }} {{ gone }}", "brand_kit_id": kit}),
            400,
            "template_missing_data",
        ),
        (json!({"template_id": id}), 400, "invalid_request"),
        (
            json!({"html": "{{ gone }}", "data": {}}),
            400,
            "template_missing_data",
        ),
        (
            json!({"html": "x", "data": {"brand": 1}, "brand_kit_id": kit}),
            400,
            "brand_data_conflict",
        ),
        (
            json!({"html": "x", "data": {}, "brand_kit_id": "kit_0"}),
            404,
            "not_found",
        ),
        (
            json!({"template_id": id, "data": {}, "version": 2}),
            404,
            "template_not_found",
        ),
        (
            json!({"template_id": foreign, "data": {}}),
            404,
            "template_not_found",
        ),
        (
            json!({"template_id": archived, "data": {}}),
            404,
            "template_not_found",
        ),
    ] {
        account
            .post("/v1/pdf", request)
            .await
            .expect_error(status, code);
    }
    assert_eq!(account.get("/v1/pdf").await.expect(200)["items"], json!([]));
    assert_eq!(
        account.get("/v1/me").await.expect(200)["credits"]["remaining"],
        1
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_long_invoice_repeats_its_header_and_numbers_its_pages() {
    let app = TestApp::start().await;
    let (id, mut data) = copy_design(&app, "client-invoice").await;
    data["items"] = (1..=70)
        .map(
            |row| json!({"description": format!("Part {row}"), "quantity": 3, "unit_price": 1.115}),
        )
        .collect();
    let pages = Pdf::of(
        &app,
        &start_pdf(&app, json!({"template_id": id, "data": data})).await,
    )
    .await
    .pages();
    assert!(pages.len() >= 3);
    for (page, number) in pages.iter().zip(1..) {
        assert!(
            page.contains("INV-2027-014")
                && page.ends_with(&format!("Page {number} of {}", pages.len())),
            "{page}"
        );
        // Letter spacing can put spaces inside the headings.
        assert_eq!(
            page.replace(' ', "")
                .contains("DESCRIPTIONQTYUNITPRICEAMOUNT"),
            page.contains("Part "),
            "{page}"
        );
    }
    let whole = pages.join(" ");
    assert!(
        (1..=70).all(|row| whole.contains(&format!("Part {row} 3 1.115 USD $3.35"))),
        "{whole}"
    );
    assert!(
        whole.contains("Subtotal $234.50 Sales tax (8.25%) $19.35 Total $253.85"),
        "{whole}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn each_design_fills_one_page_of_its_own_size_with_a_kit_or_without() {
    let app = TestApp::start().await;
    let kit = full_kit(&app).await;
    for design in app.get("/v1/gallery").await.expect(200)["data"]
        .as_array()
        .unwrap()
    {
        let (id, data) = copy_design(&app, &text(&design["slug"])).await;
        for kit in [None, Some(&kit)] {
            let pdf = Pdf::of(
                &app,
                &start_pdf(
                    &app,
                    json!({"template_id": id, "data": data, "brand_kit_id": kit}),
                )
                .await,
            )
            .await;
            assert_eq!(
                (pdf.pages().len(), pdf.image_count()),
                (1, usize::from(kit.is_some())),
                "{design}"
            );
            assert_eq!(
                pdf.ask("pdffonts", &[]).contains("LiberationMono"),
                kit.is_some(),
                "{design}"
            );
            let info = pdf.ask("pdfinfo", &[]);
            let size = info
                .split_once("Page size:")
                .unwrap()
                .1
                .split_whitespace()
                .step_by(2);
            for (points, pixels) in size.zip([&design["width"], &design["height"]]) {
                assert!(
                    (points.parse::<f64>().unwrap() / 0.75 - pixels.as_f64().unwrap()).abs() < 2.0,
                    "{design} {info}"
                );
            }
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_queued_job_keeps_its_logo_when_the_kit_goes() {
    let app = TestApp::with(&["--render-concurrency", "1"]).await;
    let kit = create_kit(&app, json!({"name": "Acme"})).await;
    let logo = text(
        &upload(&app, &kit, "image/png", files::logo([0; 3]))
            .await
            .expect(201)["id"],
    );
    let never_ready =
        json!({"html": "<html data-thirds-render-ready=false>", "javascript": {"mode": "enabled"}});
    let ahead = text(&start_pdf(&app, never_ready).await["id"]);
    let job = start_pdf(
        &app,
        json!({"html": "<img src='{{ brand.logo }}'>", "data": {}, "brand_kit_id": kit}),
    )
    .await;
    app.delete(&format!("/v1/brand-kits/{kit}/assets/{logo}"))
        .await
        .expect(204);
    app.delete(&format!("/v1/brand-kits/{kit}"))
        .await
        .expect(204);
    assert_eq!(
        app.get(&format!("/v1/pdf/{}", text(&job["id"])))
            .await
            .expect(200)["status"],
        "queued"
    );
    app.act(&format!("/v1/pdf/{ahead}/cancel"))
        .await
        .expect(200);
    assert_eq!(Pdf::of(&app, &job).await.image_count(), 1);
}
