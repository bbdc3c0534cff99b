//! `renderhook doctor`

pub(super) mod browser;
mod store;

use anyhow::{Result, ensure};
use renderhook::server::Options;

use crate::cli::output;

#[derive(clap::Args)]
#[command(
    after_help = "Give it the flags and variables that you give `renderhook serve`, and run it as the same user. \
    It leaves the store as it is, and may run beside the server."
)]
pub struct Args {
    #[command(flatten)]
    options: Options,
}

enum Finding {
    Good(String),
    /// The problem, and how to fix it. The server still works.
    Warning(String, String),
    Fault(String, String),
}

pub async fn run(Args { options }: Args) -> Result<()> {
    let (rendering, (storing, inspection)) =
        tokio::join!(browser::check(&options.render), store::check(&options));
    let findings = rendering
        .into_iter()
        .chain(storing)
        .chain([("clock", store::check_clock(inspection).await)]);
    let mut faults = 0;
    for (subject, finding) in findings {
        faults += usize::from(matches!(finding, Finding::Fault(..)));
        let (verdict, what, fix) = match finding {
            Finding::Good(what) => ("ok", what, None),
            Finding::Warning(what, fix) => ("warn", what, Some(fix)),
            Finding::Fault(what, fix) => ("FAIL", what, Some(fix)),
        };
        output::line(format_args!(
            "{verdict:<6}{subject:<9}{}",
            output::printable(&what)
        ))?;
        fix.iter()
            .try_for_each(|fix| output::line(format_args!("{:15}Fix: {fix}", "")))?;
    }
    ensure!(faults == 0, "{faults} of the checks failed");
    Ok(())
}
