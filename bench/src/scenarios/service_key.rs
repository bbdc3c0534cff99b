//! What a service key costs a publisher, since it can be revoked and the publish key cannot.

use anyhow::Result;
use serde_json::json;

use super::flood;
use crate::api::text;
use crate::options::{Contender, Options, Scenario};
use crate::process::Process;
use crate::report::{Bound, Report};
use crate::sender::{Sender, WorkloadSpec};
use crate::signatures;

const PUBLISH_KEY: &str = "Renderhook, publish key";
const SERVICE_KEY: &str = "Renderhook, service key";

pub async fn run(options: &Options, report: &mut Report) -> Result<()> {
    if !options.runs(Scenario::ServiceKey) || !options.includes(Contender::Renderhook) {
        return Ok(());
    }
    let with_publish_key = start(options).await?;
    let mut with_service_key = start(options).await?;
    let request = json!({"name": "Benchmark", "scopes": ["publish"]});
    let created = with_service_key
        .api
        .post("/v1/service-keys", &request)
        .await?;
    with_service_key.publishing_key = text(&created, "/secret")?;

    let participants = [
        (PUBLISH_KEY, &with_publish_key),
        (SERVICE_KEY, &with_service_key),
    ];
    let spec = WorkloadSpec::USUAL;
    let results = flood::compare(options, report, "by key", spec, &participants).await?;
    report.target(
        "flood with a service key",
        100.0 * results.of(SERVICE_KEY).rate() / results.of(PUBLISH_KEY).rate(),
        Bound::AtLeast(100.0),
        "% of the publish key's",
    );
    Ok(())
}

/// A server that is published to with its publish key.
async fn start(options: &Options) -> Result<Sender> {
    let key = signatures::random_secret();
    let process = Process::renderhook(options, |command, _| {
        command.env("RENDERHOOK_PUBLISH_KEY", &key);
    })
    .await?;
    Ok(Sender {
        publishing_key: key,
        ..Sender::new(Contender::Renderhook, process.into())
    })
}
