//! What a saved template and a brand kit cost: the gallery's invoice against the HTML that it expands to.

use anyhow::Result;
use renderhook_template::gallery::INVOICE;
use reqwest::Method;
use serde_json::{Value, json};

use super::render::{self, Jobs, NUMBER};
use crate::api::{self, Api, text};
use crate::options::{Contender, Options, Scenario};
use crate::report::{Bound, Report};

const WORK: &str = "branded invoice";
const NAMES: [&str; 2] = ["saved template", "raw HTML"];

pub async fn run(options: &Options, report: &mut Report) -> Result<()> {
    if !options.runs(Scenario::Branded) || !options.includes(Contender::Renderhook) {
        return Ok(());
    }
    let server = render::start_server(options).await?;
    let api = server.api.create_account().await?.api;
    let kit = create_kit(&api).await?;
    let schema: Value = serde_json::from_str(INVOICE.schema)?;
    let mut data: Value = serde_json::from_str(INVOICE.sample)?;
    // Letters and digits alone come through every kind of escaping.
    let stand_in = "JOBNUMBER";
    data["number"] = stand_in.into();

    let template = api
        .post(
            "/v1/templates",
            &json!({"source": INVOICE.source, "schema": schema}),
        )
        .await?;
    let preview =
        json!({"source": INVOICE.source, "schema": schema, "data": data, "brand_kit_id": kit});
    let html = text(&api.post("/v1/templates/preview", &preview).await?, "/html")?;
    data["number"] = NUMBER.into();
    let saved = json!({"template_id": template["id"], "data": data, "brand_kit_id": kit});
    let raw = json!({"html": html.replace(stand_in, NUMBER)});
    let jobs = [saved, raw].map(|request| Jobs::new(vec![api.clone()], &request));

    let trial = async |position: usize| jobs[position].run_trial(options, Some(server.pid)).await;
    let results = report.interleave(options, WORK, &NAMES, trial).await?;
    render::add_rows(report, WORK, &results);
    let [saved, raw] = NAMES.map(|name| results.of(name).rate());
    report.target(
        "saved, branded invoice",
        saved / raw * 100.0,
        Bound::AtLeast(80.0),
        "% of raw HTML",
    );
    Ok(())
}

/// A kit with two colours and a logo, which the server itself draws.
async fn create_kit(api: &Api) -> Result<String> {
    let kit = api
        .post(
            "/v1/brand-kits",
            &json!({"name": "Example Studio", "colours": ["#2457c5", "#ee5396"]}),
        )
        .await?;
    let kit = text(&kit, "/id")?;
    let html = r#"<p style="font: bold 64px sans-serif; color: #2457c5">Example</p>"#;
    let drawing = json!({"html": html, "image": {"format": "png", "width": 320, "height": 200, "transparent": true}});
    let logo = render::render(api, "/v1/image", drawing.to_string()).await?;
    let upload = api.request(Method::POST, &format!("/v1/brand-kits/{kit}/assets"));
    api::send(upload.header("content-type", "image/png").body(logo)).await?;
    Ok(kit)
}
