//! The work that is measured, and the target for each figure.

mod branded;
mod documents;
mod flood;
mod large_store;
mod latency;
mod month_end;
mod receive;
mod remote;
mod render;
mod service_key;
mod soak;
mod sustained;
mod width;

use anyhow::Result;

use crate::options::Options;
use crate::report::Report;

pub async fn run(options: &Options, report: &mut Report) -> Result<()> {
    flood::run(options, report).await?;
    service_key::run(options, report).await?;
    latency::run(options, report).await?;
    sustained::run(options, report).await?;
    remote::run(options, report).await?;
    receive::run(options, report).await?;
    render::run(options, report).await?;
    branded::run(options, report).await?;
    month_end::run(options, report).await?;
    documents::run(options, report).await?;
    large_store::run(options, report).await?;
    width::run(options, report).await?;
    soak::run(options, report).await
}
