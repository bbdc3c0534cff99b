//! Clusters whose database is on another machine, as a proxy makes it seem.

use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::future::try_join_all;
use serde_json::json;

use super::{flood, latency, render};
use crate::api::Api;
use crate::cluster::{Cluster, Topology};
use crate::meter::Meter;
use crate::options::Contender::{self, Postgres, Svix};
use crate::options::{Options, Scenario};
use crate::report::{Bound, Report, Results};
use crate::sender::{Sender, WorkloadSpec};

const NEAR: Duration = Duration::from_millis(1);
const FAR: Duration = Duration::from_millis(5);
const THREE_NEAR: Topology = Topology {
    nodes: 3,
    delay: NEAR,
};
const CONCURRENT_RENDERS_PER_NODE: usize = 4;

const ONE: &str = "Renderhook, one node";
const THREE: &str = "Renderhook, three nodes";
const SVIX_ONE: &str = "Svix, one node";
const SVIX_THREE: &str = "Svix, three nodes";
const CLUSTERS: [(&str, Contender, usize); 4] = [
    (ONE, Postgres, 1),
    (THREE, Postgres, 3),
    (SVIX_ONE, Svix, 1),
    (SVIX_THREE, Svix, 3),
];

pub async fn run(options: &Options, report: &mut Report) -> Result<()> {
    if options.runs(Scenario::Remote) {
        let work = "PostgreSQL 1 ms away";
        let results = floods(
            options,
            report,
            work,
            &[Postgres, Svix],
            NEAR,
            WorkloadSpec::USUAL,
        )
        .await?;
        for (nodes, ours, theirs, target, unit) in [
            ("one node", ONE, SVIX_ONE, 15.0, "× Svix"),
            ("three nodes", THREE, SVIX_THREE, 10.0, "× Svix"),
            ("three nodes", THREE, ONE, 0.6, "× one node"),
        ] {
            let ratio = results.of(ours).rate() / results.of(theirs).rate();
            report.target(
                &format!("flood, {work}, {nodes}"),
                ratio,
                Bound::AtLeast(target),
                unit,
            );
        }
    }
    if options.runs(Scenario::RemoteLatency) {
        latencies(options, report).await?;
    }
    if options.runs(Scenario::RemoteRenders) && options.includes(Postgres) {
        renders(options, report).await?;
    }
    if options.runs(Scenario::Distant) {
        let work = "PostgreSQL 5 ms away, 256 publishers";
        let spec = WorkloadSpec {
            publishers: 256,
            ..WorkloadSpec::USUAL
        };
        let results = floods(options, report, work, &[Postgres], FAR, spec).await?;
        let ratio = results.of(THREE).rate() / results.of(ONE).rate();
        report.target(
            &format!("flood, {work}, three nodes"),
            ratio,
            Bound::AtLeast(1.0),
            "× one node",
        );
    }
    Ok(())
}

/// Floods one node and three, of each contender.
async fn floods(
    options: &Options,
    report: &mut Report,
    work: &str,
    usual: &[Contender],
    delay: Duration,
    spec: WorkloadSpec,
) -> Result<Results> {
    let contenders = options.among(usual, &[Postgres, Svix]);
    let mut senders = Vec::new();
    for (name, contender, nodes) in CLUSTERS {
        if contenders.contains(&contender) {
            senders.push((
                name,
                Sender::start_with(options, contender, Topology { nodes, delay }).await?,
            ));
        }
    }
    let participants: Vec<_> = senders
        .iter()
        .map(|(name, sender)| (*name, sender))
        .collect();
    flood::compare(options, report, work, spec, &participants).await
}

async fn latencies(options: &Options, report: &mut Report) -> Result<()> {
    let work = "PostgreSQL 1 ms away, three nodes";
    let both = [Postgres, Svix];
    let mut senders = Vec::new();
    for contender in options.among(&both, &both) {
        senders.push(Sender::start_with(options, contender, THREE_NEAR).await?);
    }
    let results = latency::compare(options, report, work, 0, senders).await?;
    let [ours, theirs] =
        both.map(|contender| results.of(contender.name()).median(|trial| trial.p50));
    report.target(
        &format!("p50, {work}"),
        ours / theirs,
        Bound::AtMost(0.5),
        "× Svix",
    );
    Ok(())
}

/// One-line PDFs, so that the store's share of each job is as large as it can be.
async fn renders(options: &Options, report: &mut Report) -> Result<()> {
    let work = "one-line PDF, three nodes";
    let names = ["PostgreSQL on loopback", "PostgreSQL 1 ms away"];
    let browser = options.browser()?;
    let mut clusters = Vec::new();
    for delay in [Duration::ZERO, NEAR] {
        let cluster = Cluster::renderhook(options, Topology { nodes: 3, delay }, |command| {
            _ = command.arg("--browser").arg(&browser)
        })
        .await?;
        let account = cluster.nodes[0].api.create_account().await?;
        let clients = cluster
            .nodes
            .iter()
            .map(|node| Api::new(node.api.address, &account.api.key))
            .collect::<Result<Vec<_>>>()?;
        // Starts each node's browser.
        render_for(&clients, options.trial).await?;
        clusters.push((cluster, clients));
    }
    let trial = async |position: usize| {
        let (cluster, clients) = &clusters[position];
        render_for(clients, options.trial / 10).await?;
        let meter = Meter::start(cluster.pids())?;
        meter.finish(render_for(clients, options.trial).await?)
    };
    let results = report.interleave(options, work, &names, trial).await?;
    render::add_rows(report, work, &results);
    let [local, remote] = names.map(|name| results.of(name).rate());
    report.target(
        "renders, PostgreSQL 1 ms away, three nodes",
        100.0 * remote / local,
        Bound::AtLeast(75.0),
        "% of loopback",
    );
    Ok(())
}

/// Returns how many files were made and downloaded.
async fn render_for(nodes: &[Api], length: Duration) -> Result<usize> {
    let end = Instant::now() + length;
    let client = async |api| {
        let mut made = 0;
        while Instant::now() < end {
            let request = json!({"html": format!("<p>Invoice {}", rand::random::<u32>())});
            render::render(api, "/v1/pdf", request.to_string()).await?;
            made += 1;
        }
        anyhow::Ok(made)
    };
    let clients = nodes
        .iter()
        .cycle()
        .take(nodes.len() * CONCURRENT_RENDERS_PER_NODE);
    Ok(try_join_all(clients.map(client)).await?.into_iter().sum())
}
