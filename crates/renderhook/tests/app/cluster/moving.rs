//! `renderhook move`

use super::support::*;
use crate::{
    backup::{LivedIn, command, file_of, render, serve_with_own_keys},
    receiving::shell::{Ended, finish},
    renders::s3::{start_s3, using_s3},
};

const TABLES: &str = "SELECT count(*) FROM pg_tables WHERE schemaname = 'public'";

async fn move_store(source: &Site, cluster: &Cluster, flags: &[&str]) -> Ended {
    let files = format!(
        "--files-url=file://{}/files",
        cluster.site.folder.path().display()
    );
    finish(
        command(
            source,
            &[
                "move",
                "--data=data",
                "--to",
                &cluster.postgres.url(),
                &files,
            ],
        )
        .args(flags),
        b"",
    )
    .await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_store_moves_whole_and_a_failed_move_changes_nothing() {
    let (mut source, cluster) = tokio::join!(LivedIn::start(), Cluster::new());
    move_store(&source.site, &cluster, &[])
        .await
        .fails("the server is running");
    source.server.terminate().await;

    // It fails at the last table, after all the others have been copied.
    source
        .site
        .sql()
        .await
        .run("CREATE TABLE stray (n BIGINT)")
        .await;
    move_store(&source.site, &cluster, &[])
        .await
        .fails("the store was not moved");
    assert_eq!(cluster.postgres.numbers(TABLES).await, [0]);
    source.site.sql().await.run("DROP TABLE stray").await;
    let mut again = serve_with_own_keys(&source.site, &[]).await;
    assert!(
        file_of(&source.account.at(&again.url), &source.files[0].0)
            .await
            .is_some()
    );
    again.terminate().await;

    let moved = move_store(&source.site, &cluster, &[]).await;
    assert!(
        moved
            .stderr
            .contains("RENDERHOOK_MASTER_KEY_FILE=data/master-key"),
        "{moved:?}"
    );
    moved.says(&["rows and 2 files"]);
    move_store(&source.site, &cluster, &[])
        .await
        .fails("has moved to PostgreSQL");
    for arguments in [
        ["serve", "--data=data", "--listen=127.0.0.1:0"],
        ["backup", "--data=data", "stale"],
    ] {
        finish(&mut command(&source.site, &arguments), b"")
            .await
            .fails("has moved to PostgreSQL");
    }
    std::fs::remove_file(source.site.data().join("moved-to-postgresql")).unwrap();
    move_store(&source.site, &cluster, &[])
        .await
        .fails("already holds a Renderhook store");

    let start = async |flags: &[&str]| {
        let mut command = ServerProcess::command(&cluster.site, flags);
        command.env_remove("RENDERHOOK_MASTER_KEY");
        ServerProcess::spawn(command.env(
            "RENDERHOOK_MASTER_KEY_FILE",
            source.site.data().join("master-key"),
        ))
        .await
    };
    // Even the first node is held to the key and the files that the store came with.
    assert!(
        cluster
            .refusal(&[])
            .await
            .contains("the master key is not the one")
    );
    let elsewhere = format!(
        "--files-url=file://{}/elsewhere",
        cluster.site.folder.path().display()
    );
    assert!(
        start(&[&elsewhere])
            .await
            .err()
            .unwrap()
            .contains("cannot see the store's files")
    );
    let make_due = async |_api| {
        cluster
            .postgres
            .admin()
            .await
            .batch_execute("UPDATE deliveries SET due_at = 0 WHERE state = 'pending'")
            .await
            .unwrap();
        start(&["--roles=deliver"]).await.unwrap()
    };
    source
        .expect_in(start(&["--roles=api"]).await.unwrap(), make_due)
        .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_job_of_a_killed_server_and_many_batches_of_rows_move_but_lost_files_need_consent() {
    let site = Site::embedded();
    let cluster = Cluster::new().await;
    let assets = Receiver::start().await;
    let mut server = ServerProcess::start(&site, &[ALLOW_ASSETS]).await;
    let account = server.new_account().await;
    render(&account, "<p>Lost</p>").await;
    let _gate = assets.hold(404);
    let job = start_job(&account, &assets, 0).await;
    assets.wait_for(1).await;
    server.kill().await;
    std::fs::remove_dir_all(site.data().join("files")).unwrap();
    let filler = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 12000)
         INSERT INTO settings SELECT 'filler ' || i, randomblob(CASE WHEN i < 10 THEN 1000000 ELSE 1 END) FROM n";
    site.sql().await.run(filler).await;

    move_store(&site, &cluster, &[])
        .await
        .fails("1 of 1 rendered files are missing");
    assert_eq!(cluster.postgres.numbers(TABLES).await, [0]);
    move_store(&site, &cluster, &["--skip-missing-files"])
        .await
        .ok();
    let filler = "SELECT sum(length(value)) FROM settings WHERE name LIKE 'filler %'";
    assert_eq!(
        cluster.postgres.numbers(filler).await,
        [9 * 1_000_000 + 11_991]
    );
    serve_pictures(&assets, std::future::ready(()));
    let node = cluster.node(&[ALLOW_ASSETS]).await;
    assert!(file_of(&account.at(&node.url), &job).await.is_some());
}

#[tokio::test(flavor = "multi_thread")]
async fn files_move_to_a_bucket_that_nodes_then_share() {
    let site = Site::embedded();
    let (cluster, (_s3_process, s3)) = tokio::join!(Cluster::new(), start_s3());
    send(s3.request(reqwest::Method::PUT, "/renders"))
        .await
        .expect(200);
    let mut server = ServerProcess::start(&site, &[]).await;
    let account = server.new_account().await;
    let old_job = render(&account, "<p>From before</p>").await;
    let old_file = file_of(&account, &old_job).await.unwrap();
    server.terminate().await;

    let bucket = "--files-url=s3://renders/hooks";
    let mut move_store = command(&site, &["move", "--data=data", bucket]);
    finish(
        using_s3(&mut move_store, &s3).env("RENDERHOOK_DATABASE_URL", cluster.postgres.url()),
        b"",
    )
    .await
    .ok();
    let start = async |flags: [&str; 2]| {
        ServerProcess::spawn(using_s3(
            &mut ServerProcess::command(&cluster.site, &flags),
            &s3,
        ))
        .await
    };
    let refusal = start(["--roles=api", "--files-url=s3://renders/other"])
        .await
        .err()
        .unwrap();
    assert!(
        refusal.contains("cannot see the store's files"),
        "{refusal}"
    );
    let api = start(["--roles=api", bucket]).await.unwrap();
    let _worker = start(["--roles=render", bucket]).await.unwrap();
    let account = account.at(&api.url);
    assert_eq!(file_of(&account, &old_job).await, Some(old_file));
    assert!(
        file_of(&account, &render(&account, "<p>From after</p>").await)
            .await
            .is_some()
    );
}
