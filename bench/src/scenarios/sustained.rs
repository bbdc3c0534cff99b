//! Whether the flood's rate lasts once the store has to delete as much as it takes in.

use anyhow::Result;

use super::flood;
use crate::options::{Contender, Options, Scenario};
use crate::process::Process;
use crate::receiver::Receiver;
use crate::report::{Bound, Report, number};
use crate::sender::{Sender, WorkloadSpec};

const SHORT: &str = "Renderhook, short flood";
const LONG: &str = "Renderhook, long flood with expiry";
/// In lengths of the short flood: a minute and ten seconds by default.
const LONG_FLOOD: u32 = 30;
const RETENTION: u32 = 5;

pub async fn run(options: &Options, report: &mut Report) -> Result<()> {
    if !options.runs(Scenario::Sustained) || !options.includes(Contender::Renderhook) {
        return Ok(());
    }
    let receiver = Receiver::start(&options.tls, WorkloadSpec::USUAL.destinations())?;
    let retention = format!(
        "--event-retention={}ms",
        (options.trial * RETENTION).as_millis()
    );
    let names = [SHORT, LONG];
    let mut repeats = 0;
    // Each flood has a new store, so that no expiry is left over for the next.
    let trial = async |position: usize| {
        let is_long = names[position] == LONG;
        let process = Process::renderhook(options, |command, _| {
            _ = command.args(is_long.then_some(&retention))
        })
        .await?;
        let database = process.folder.path().join("data/renderhook.db");
        let sender = Sender::new(Contender::Renderhook, process.into());
        let spec = WorkloadSpec {
            random_order: is_long,
            ..WorkloadSpec::USUAL
        };
        receiver.hang_up();
        let workload = sender.create_workload(&receiver, 0, spec).await?;
        let length = options.trial * if is_long { LONG_FLOOD } else { 1 };
        let mut trial = flood::run_trial(options, &sender, &workload, length).await?;
        trial.bytes = std::fs::metadata(database)?.len() as f64;
        repeats += workload.ledger.repeats();
        Ok(trial)
    };
    let results = report
        .interleave(options, "sustained", &names, trial)
        .await?;
    report.repeats += repeats;
    flood::add_rows(report, "sustained", &results);
    // A store that keeps growing has gained its rate by putting expiry off.
    let size = number(results.of(LONG).median(|trial| trial.bytes) / 1e6);
    report.row(
        "sustained | store at the end, MB",
        format!("{LONG} | {size}"),
    );
    let share = 100.0 * results.of(LONG).rate() / results.of(SHORT).rate();
    report.target(
        "long flood with expiry",
        share,
        Bound::AtLeast(80.0),
        "% of the short flood",
    );
    Ok(())
}
