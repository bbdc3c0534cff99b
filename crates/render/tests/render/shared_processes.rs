//! The limits bind the processes that pages share, and a job that passes them fails alone.
#![cfg(target_os = "linux")]

use std::{path::Path, sync::Arc, time::Duration};

use axum::{Router, routing::get};
use renderhook_render::{Category, Options};
use rustix::process::{Pid, Signal, getpgid, kill_process};
use serde_json::json;
use tokio::sync::Notify;

use crate::support::*;

const SQUARE: &str = "<body style='background: red'>";

/// Those of the rig's own browser, whose first process has the scratch folder on its command line.
fn processes(scratch: &Path, kind: &str) -> Vec<Pid> {
    let has_argument = |pid: Pid, text: &str| {
        let line = std::fs::read(format!("/proc/{}/cmdline", pid.as_raw_nonzero()));
        line.is_ok_and(|line| String::from_utf8_lossy(&line).contains(text))
    };
    let entries = std::fs::read_dir("/proc").unwrap().flatten();
    entries
        .filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?))
        .filter(|pid| has_argument(*pid, &format!("--type={kind}")))
        .filter(|pid| {
            getpgid(Some(*pid)).is_ok_and(|leader| has_argument(leader, scratch.to_str().unwrap()))
        })
        .collect()
}

/// Renders `html` while another account renders one image after another, all of which must be right.
async fn fail_beside_others(rig: &Rig, html: &str, options: &Options) -> (Category, &'static str) {
    let has_ended = std::cell::Cell::new(false);
    let harmful = async {
        let failure = rig
            .renderer
            .render("harmful", html, options)
            .await
            .map(drop)
            .unwrap_err();
        has_ended.set(true);
        failure
    };
    let others = async {
        while !has_ended.get() {
            assert!(rig.picture(SQUARE, &small_png()).await.has(RED));
        }
    };
    let (failure, ()) = tokio::join!(harmful, others);
    assert!(rig.picture(SQUARE, &small_png()).await.has(RED));
    assert!(failure.code != "memory_limit" || failure.message.contains("--max-render-memory"));
    (failure.category, failure.code)
}

#[tokio::test]
async fn a_filter_that_blocks_the_compositor_times_out_alone() {
    let rig = Rig::with(|config| {
        config.limits.time = Duration::from_secs(12);
        config.stall_timeout = Duration::from_secs(2);
    });
    let step = format!(
        "<feConvolveMatrix order='15' kernelMatrix='{}'/>",
        "1 ".repeat(225)
    );
    let html = format!(
        "<svg width=0 height=0><filter id=f>{}</filter></svg>
        <div style='position: fixed; inset: 0; background: linear-gradient(red, blue); will-change: transform; filter: url(#f)'></div>",
        step.repeat(30)
    );
    let options = image(json!({"format": "png", "width": 1920, "height": 1080}));
    assert_eq!(
        fail_beside_others(&rig, &html, &options).await,
        (Category::Timeout, "render_timeout")
    );
}

#[tokio::test]
async fn memory_outside_the_page_counts_against_its_job() {
    let rig = Rig::with(|config| config.limits.memory_bytes = 300 << 20);
    let layer = "<div style='position: fixed; inset: 0; background: #f008; will-change: transform; filter: blur(9px)'>";
    let blobs = "<html data-thirds-render-ready=false><script>(async () => {
        const part = new Uint8Array(5e7).fill(1); window.kept = [];
        while (kept.length < 50) { kept.push(new Blob([part])); await kept.at(-1).slice(0, 1).text() }
        document.documentElement.dataset.thirdsRenderReady = true })()</script>";
    let jobs = [
        (
            &*layer.repeat(30),
            image(json!({"format": "png", "width": 7680, "height": 4320})),
        ),
        (blobs, with_scripts(a4())),
    ];
    for (html, options) in jobs {
        assert_eq!(
            fail_beside_others(&rig, html, &options).await,
            (Category::ResourceLimit, "memory_limit")
        );
    }
}

#[tokio::test]
async fn a_document_that_runs_out_of_memory_while_printing_says_so() {
    let rig = Rig::with(|config| {
        config.limits.memory_bytes = 150 << 20;
        config.limits.pages = 1000;
    });
    let html = format!(
        "<table border=1>{}</table>",
        "<tr><td>a<td>b<td>c<td>d<td>e<td>f".repeat(12_000)
    );
    assert_eq!(rig.failure(&html, &a4()).await.code, "memory_limit");
}

#[tokio::test]
async fn a_job_is_tried_again_when_a_process_is_killed_or_stopped_from_outside() {
    for (kind, signal) in [("renderer", Signal::KILL), ("gpu-process", Signal::STOP)] {
        let rig = Rig::with(|config| {
            config.stall_timeout = Duration::from_secs(2);
            config.response_timeout = Duration::from_secs(8);
        });
        let requested = Arc::new(Notify::new());
        let signalled = Arc::new(tokio::sync::Semaphore::new(0));
        let shared = (requested.clone(), signalled.clone());
        let image = async move || {
            shared.0.notify_one();
            drop(shared.1.acquire().await);
            swatch(RED)
        };
        let site = Site::serve(Router::new().route("/image", get(image))).await;
        let interfere = async {
            requested.notified().await;
            let processes = processes(rig.scratch.path(), kind);
            assert!(!processes.is_empty(), "{kind}");
            processes
                .into_iter()
                .for_each(|pid| kill_process(pid, signal).unwrap());
            signalled.add_permits(1);
        };
        let html = format!("<img src='{}/image'>", site.url);
        let options = small_png();
        let (picture, ()) = tokio::join!(rig.picture(&html, &options), interfere);
        assert!(picture.has(RED), "{kind}");
    }
}
