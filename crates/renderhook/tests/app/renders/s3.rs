use std::process::Stdio;

use reqwest::Method;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    process::{Child, Command},
};

use super::*;

/// moto, from the development tools that `make test` installs.
pub async fn start_s3() -> (Child, Client) {
    let program = concat!(env!("CARGO_MANIFEST_DIR"), "/../../.venv/bin/moto_server");
    let mut command = Command::new(program);
    command
        .args(["--host=127.0.0.1", "--port=0"])
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .kill_on_drop(true);
    let mut server = command.spawn().expect("run `make script-deps` first");
    let mut lines = BufReader::new(server.stderr.take().unwrap()).lines();
    loop {
        if let Some((_, url)) = lines
            .next_line()
            .await
            .unwrap()
            .expect("moto ended")
            .split_once("Running on ")
        {
            tokio::spawn(async move { while let Ok(Some(_)) = lines.next_line().await {} });
            return (server, Client::new(url.trim(), None));
        }
    }
}

pub fn using_s3<'a>(command: &'a mut Command, s3: &Client) -> &'a mut Command {
    command
        .env("AWS_ENDPOINT", &s3.url)
        .env("AWS_ALLOW_HTTP", "true")
        .env("AWS_REGION", "us-east-1");
    command
        .env("AWS_ACCESS_KEY_ID", "test")
        .env("AWS_SECRET_ACCESS_KEY", "test")
        .env("NO_PROXY", "127.0.0.1")
}

#[tokio::test(flavor = "multi_thread")]
async fn files_go_to_a_bucket_and_come_back_through_the_server() {
    let site = Site::new().await;
    let (mut s3_process, s3) = start_s3().await;
    send(s3.request(Method::PUT, "/renders")).await.expect(200);
    let mut command = ServerProcess::command(&site, &["--files-url=s3://renders/some/prefix"]);
    let mut server = ServerProcess::spawn(using_s3(&mut command, &s3))
        .await
        .unwrap();
    let account = server.new_account().await;
    let is_in_bucket = async |job: &Value| {
        let query = format!(
            "SELECT file FROM jobs WHERE sha256 = '{}'",
            text(&job["artifact"]["sha256"])
        );
        let file = site.sql().await.run(&query).await.remove(0);
        let listing = s3.get("/renders?prefix=some/prefix/").await;
        String::from_utf8_lossy(&listing.bytes).contains(&file)
    };

    let deleted = json!({"html": "first"});
    let kept = json!({"html": "second"});
    let deleted = render(&account, "/v1/pdf", deleted).await;
    let kept = render(&account, "/v1/pdf", kept).await;
    assert!(is_in_bucket(&deleted).await && stored_files(&site) == 0);
    account.delete(&path_of(&deleted)).await.expect(200);
    assert!(!is_in_bucket(&deleted).await);
    assert_eq!(pdf_text(&account, &kept).await, "second");
    super::files::expect_ranges_to_work(&account, &kept).await;

    s3_process.kill().await.unwrap();
    download(&account, &kept)
        .await
        .expect_error(503, "overloaded");
    server.terminate().await;
}

/// A bucket, or our own timeout, ends a request whose reader is slow. Here every response ends early.
#[tokio::test(flavor = "multi_thread")]
async fn a_download_arrives_whole_however_often_the_bucket_cuts_it_off() {
    const BYTES_PER_CONNECTION: u64 = 1200;
    let site = Site::new().await;
    let (_s3_process, s3) = start_s3().await;
    send(s3.request(Method::PUT, "/renders")).await.expect(200);
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let flaky = Client::new(&format!("http://{}", listener.local_addr().unwrap()), None);
    let address = s3.url.trim_start_matches("http://").to_owned();
    tokio::spawn(async move {
        while let Ok((node, _)) = listener.accept().await {
            let (mut from_node, mut to_node) = node.into_split();
            let (from_s3, mut to_s3) = TcpStream::connect(&address).await.unwrap().into_split();
            tokio::spawn(async move { tokio::io::copy(&mut from_node, &mut to_s3).await });
            tokio::spawn(async move {
                tokio::io::copy(&mut from_s3.take(BYTES_PER_CONNECTION), &mut to_node).await?;
                to_node.shutdown().await
            });
        }
    });
    let mut command = ServerProcess::command(&site, &["--files-url=s3://renders"]);
    let server = ServerProcess::spawn(using_s3(&mut command, &flaky))
        .await
        .unwrap();
    let account = server.new_account().await;
    let job = render(&account, "/v1/pdf", json!({"html": "the whole file"})).await;
    // More than the S3 library's own three retries would fetch.
    assert!(job["artifact"]["byte_size"].as_u64().unwrap() > 4 * BYTES_PER_CONNECTION);
    assert_eq!(pdf_text(&account, &job).await, "the whole file");
}
