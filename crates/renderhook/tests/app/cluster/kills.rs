//! The proof of no loss, with three nodes.

use super::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn every_accepted_event_arrives_however_often_one_of_three_nodes_is_killed() {
    crate::crashes::kill_under_load(&Cluster::new().await.site, 3).await;
}
