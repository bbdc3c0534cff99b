//! Gives the same work to Renderhook and its peers, and prints Markdown tables of the figures and the targets.
//! `bench/README.md` describes the method.

mod api;
mod cluster;
mod ledger;
mod load;
mod meter;
mod options;
mod process;
mod proxy;
mod puppeteer;
mod receiver;
mod relay;
mod report;
mod scenarios;
mod sender;
mod signatures;
mod tls;
mod wire;

use std::time::Instant;

use anyhow::{Result, bail};
use clap::Parser;
use rustix::process::{Resource, getrlimit, setrlimit};

use options::Options;
use report::Report;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<()> {
    let options = Options::parse();
    // Thousands of destinations need a socket or two each.
    let mut files = getrlimit(Resource::Nofile);
    files.current = files.maximum;
    setrlimit(Resource::Nofile, files)?;

    if let Some(address) = options.relay {
        return tokio::runtime::Runtime::new()?.block_on(relay::serve(address, &options.tls));
    }
    // The other half of the cores is the least that a sender gets.
    let threads = std::thread::available_parallelism()?.get().div_ceil(2);
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(threads)
        .enable_all()
        .build()?
        .block_on(async {
            let started = Instant::now();
            let mut report = Report::default();
            // Dropping the run stops its servers and removes their stores.
            tokio::select! {
                outcome = scenarios::run(&options, &mut report) => {
                    report.print(&options, started.elapsed());
                    outcome
                }
                _ = tokio::signal::ctrl_c() => bail!("interrupted"),
            }
        })
}
