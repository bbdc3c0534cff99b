//! What a node checks before it joins.

use super::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn nodes_that_start_together_share_one_store_and_generate_nothing() {
    let cluster = Cluster::new().await;
    let nodes = cluster.nodes::<5>(&[NO_RENDERS]).await;
    cluster.settle(5).await;
    assert_eq!(
        cluster.postgres.numbers("SELECT format FROM state").await,
        [3]
    );
    assert!(!cluster.site.data().exists());
    assert_eq!(
        nodes[0].operator.get("/v1/accounts").await.expect(200)["data"],
        json!([])
    );
    nodes[0]
        .wait_for_log("make one with: renderhook accounts create NAME --api http://127.0.0.1:")
        .await;
    assert_eq!(
        std::fs::read_dir(cluster.site.folder.path().join("files"))
            .unwrap()
            .count(),
        1,
        "one mark is left"
    );
    let account = nodes[0].new_account().await;
    for node in &nodes {
        account.at(&node.url).get("/v1/me").await.expect(200);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_misconfigured_node_refuses_to_start_and_says_why() {
    let cluster = Cluster::new().await;
    let _running = cluster.node(&[NO_RENDERS]).await;
    let command = || ServerProcess::command(&cluster.site, &[NO_RENDERS]);
    let refusal = async |command: &mut _| {
        ServerProcess::spawn(command)
            .await
            .err()
            .expect("it started")
    };
    let says = |log: String, needle: &str| {
        assert!(log.contains(needle) && !log.contains("p%40ss"), "{log}")
    };

    says(
        refusal(command().env("RENDERHOOK_MASTER_KEY", "ab".repeat(32))).await,
        "the master key is not the one",
    );
    says(
        refusal(command().env_remove("RENDERHOOK_MASTER_KEY")).await,
        "set RENDERHOOK_MASTER_KEY",
    );
    says(
        refusal(command().env_remove("RENDERHOOK_OPERATOR_KEY")).await,
        "set RENDERHOOK_OPERATOR_KEY",
    );
    says(cluster.refusal(&["--files-url="]).await, "give --files-url");
    let elsewhere = format!(
        "--files-url=file://{}/elsewhere",
        cluster.site.folder.path().display()
    );
    says(
        cluster.refusal(&[&elsewhere]).await,
        "cannot see the store's files",
    );
    says(
        cluster
            .refusal(&[&format!("--database-url={}_typo", cluster.postgres.url())])
            .await,
        "does not exist",
    );
    assert_eq!(
        cluster.postgres.numbers("SELECT count(*) FROM nodes").await,
        [1]
    );

    let admin = cluster.postgres.admin().await;
    admin
        .batch_execute("CREATE DATABASE hooks_latin OWNER app ENCODING 'LATIN1' TEMPLATE template0")
        .await
        .unwrap();
    says(
        cluster
            .refusal(&[&format!("--database-url={}_latin", cluster.postgres.url())])
            .await,
        "ENCODING 'UTF8'",
    );

    admin
        .batch_execute("UPDATE state SET format = 99")
        .await
        .unwrap();
    says(cluster.refusal(&[]).await, "run a newer release");
    assert_eq!(
        cluster.postgres.numbers("SELECT format FROM state").await,
        [99]
    );
}
