//! Jobs on several nodes.

use std::collections::HashSet;

use rustix::process::Signal;

use super::support::*;
use crate::backup::file_of;

#[tokio::test(flavor = "multi_thread")]
async fn no_job_is_rendered_twice_while_nodes_join_and_leave() {
    const ROUND: usize = 8;
    let cluster = Cluster::new().await;
    let assets = Receiver::start().await;
    let receiver = Receiver::start().await;
    let ([api, other_api], workers) = tokio::join!(
        cluster.nodes(&[NO_RENDERS]),
        cluster.nodes::<3>(&RENDERS_ONLY)
    );
    let account = api.new_account().await;
    let mut workers = Vec::from(workers);
    let mut jobs = Vec::new();
    account.register(&receiver.url).await;

    // A node takes one job at a time, so three that are held up are on three nodes.
    let release = tokio_util::sync::CancellationToken::new();
    serve_pictures(&assets, release.clone().cancelled_owned());
    for number in 0..ROUND {
        jobs.push(start_job(&account, &assets, number).await);
    }
    assets.wait_for(3).await;
    workers[0].signal(Signal::TERM);
    release.cancel();
    workers.push(cluster.node(&RENDERS_ONLY).await);
    for number in ROUND..2 * ROUND {
        jobs.push(start_job(&account.at(&other_api.url), &assets, number).await);
    }
    assert!(workers[0].exit().await.success());
    for job in &jobs {
        assert!(file_of(&account, job).await.is_some());
    }
    cluster.drain().await;
    let fetched: HashSet<_> = assets
        .received()
        .into_iter()
        .map(|request| request.path)
        .collect();
    assert_eq!(
        (
            fetched.len(),
            assets.received().len(),
            receiver.received().len()
        ),
        (jobs.len(), jobs.len(), jobs.len())
    );

    // One node holds the request, another renders, and a third takes the first one's link.
    let job = account
        .post("/v1/pdf", json!({"html": "<h1>Waited for</h1>"}))
        .await
        .expect(200);
    let file = other_api
        .operator
        .with_key(None)
        .get(&text(&job["download"]["url"]))
        .await;
    assert!(file.bytes.starts_with(b"%PDF") && job["artifact"]["byte_size"] == file.bytes.len());
    account
        .at(&other_api.url)
        .delete(&format!("/v1/pdf/{}", text(&job["id"])))
        .await
        .expect(200);
    account
        .get(&text(&job["download"]["url"]))
        .await
        .expect_error(404, "not_found");
}
