use std::{os::unix::fs::PermissionsExt, path::Path, sync::Arc, time::Duration};

use axum::{Router, routing::get};
use renderhook_render::{Category, Config};
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process};
use tokio::sync::Notify;

use crate::support::*;

/// Puts a script before the browser that notes its process id and environment, then runs `before`.
fn wrap(config: &mut Config, before: &str) {
    let folder = config.scratch.display();
    let browser = config.browser.display();
    let script = format!(
        "cd '{folder}'\necho $$ >> started\nenv > environment\n{before}\nexec '{browser}' \"$@\"\n"
    );
    config.browser = config.scratch.join("browser");
    // Written by another process, so that no child of this one can hold it open for writing when it is run.
    run(
        "sh",
        &[
            "-c",
            "printf '#!/bin/sh\\n%s' \"$0\" > \"$1\"",
            &script,
            config.browser.to_str().unwrap(),
        ],
    );
    std::fs::set_permissions(&config.browser, PermissionsExt::from_mode(0o755)).unwrap();
}

fn started(folder: &Path) -> Vec<Pid> {
    let noted = std::fs::read_to_string(folder.join("started")).unwrap();
    noted
        .lines()
        .map(|id| Pid::from_raw(id.parse().unwrap()).unwrap())
        .collect()
}

async fn assert_nothing_is_left(rig: &Rig) {
    rig.renderer.stop().await;
    assert!(
        started(rig.scratch.path())
            .into_iter()
            .all(|pid| test_kill_process(pid).is_err())
    );
    let names: Vec<_> = rig
        .scratch
        .path()
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().file_name())
        .collect();
    assert_eq!(names.len(), 3, "{names:?}");
}

/// Renders a page whose image, the first `times` that it is asked for, sends `signal` to the browser.
async fn render_through(rig: &Rig, signal: Signal, times: usize) -> Result<String, Category> {
    let folder = rig.scratch.path().to_owned();
    let image = async move || {
        let browsers = started(&folder);
        if browsers.len() <= times {
            kill_process_group(*browsers.last().unwrap(), signal).unwrap();
        }
        swatch(RED)
    };
    let site = Site::serve(Router::new().route("/image", get(image))).await;
    let rendered = rig
        .render(&format!("<img src='{}/image'>Done", site.url), &a4())
        .await;
    rendered
        .map(|rendered| Pdf::new(&rendered.bytes).text())
        .map_err(|failure| failure.category)
}

#[tokio::test]
async fn a_killed_browser_is_replaced_and_the_job_tried_once_more() {
    let rig = Rig::with(|config| wrap(config, ""));
    assert_eq!(
        render_through(&rig, Signal::KILL, 1).await.as_deref(),
        Ok("Done")
    );
    assert_eq!(
        render_through(&rig, Signal::KILL, 4).await,
        Err(Category::RendererFailure)
    );
    assert_eq!(rig.pdf("next", &a4()).await.text(), "next");
    assert_eq!(started(rig.scratch.path()).len(), 5);
    assert_nothing_is_left(&rig).await;
}

#[tokio::test]
async fn a_browser_that_hangs_while_starting_or_rendering_is_replaced() {
    let rig = Rig::with(|config| {
        wrap(config, "[ $(wc -l < started) -gt 1 ] || exec sleep 60");
        config.response_timeout = Duration::from_secs(8);
    });
    assert_eq!(rig.pdf("first", &a4()).await.text(), "first");
    assert_eq!(
        render_through(&rig, Signal::STOP, 3).await.as_deref(),
        Ok("Done")
    );
    assert_eq!(started(rig.scratch.path()).len(), 4);
    assert_nothing_is_left(&rig).await;
}

#[tokio::test]
async fn a_browser_that_cannot_start_says_why() {
    let rig = Rig::with(|config| wrap(config, "echo 'libnss3.so is missing' >&2; exit 127"));
    let failure = rig.failure("x", &a4()).await;
    assert_eq!(
        (failure.category, failure.code),
        (Category::RendererFailure, "browser_unavailable")
    );
    assert!(failure.message.contains("libnss3.so"), "{failure}");
    assert_nothing_is_left(&rig).await;
}

#[tokio::test]
async fn the_browser_has_its_sandbox_and_is_not_root() {
    let rig = Rig::with(|config| wrap(config, "echo \"$(id -u) $*\" > environment"));
    rig.renderer.start().await.unwrap();
    let noted = std::fs::read_to_string(rig.scratch.path().join("environment")).unwrap();
    assert!(
        !noted.starts_with("0 ") && !noted.contains("--no-sandbox"),
        "{noted}"
    );
}

#[tokio::test]
async fn the_browser_inherits_only_the_variables_that_it_needs() {
    let rig = Rig::with(|config| wrap(config, ""));
    rig.renderer.start().await.unwrap();
    let environment = std::fs::read_to_string(rig.scratch.path().join("environment")).unwrap();
    let needed = [
        "PATH",
        "HOME",
        "TZ",
        "FONTCONFIG_",
        "XDG_DATA",
        "LD_LIBRARY",
        "TMPDIR",
        "CHROME_",
    ];
    let from_the_shell = ["PWD", "OLDPWD", "SHLVL", "_"];
    for line in environment.lines() {
        assert!(
            needed
                .iter()
                .chain(&from_the_shell)
                .any(|name| line.starts_with(name)),
            "{:?}",
            line.split('=').next()
        );
    }
}

#[tokio::test]
async fn dropping_a_render_stops_its_page() {
    struct Dropped(Arc<Notify>);
    impl Drop for Dropped {
        fn drop(&mut self) {
            self.0.notify_one();
        }
    }
    let asked = Arc::new(Notify::new());
    let hung_up = Arc::new(Notify::new());
    let signals = (asked.clone(), hung_up.clone());
    let never = async move || {
        let _dropped = Dropped(signals.1);
        signals.0.notify_one();
        std::future::pending::<()>().await
    };
    let site = Site::serve(Router::new().route("/never", get(never))).await;
    let rig = Rig::with(|config| config.limits.asset_time = Duration::from_secs(3600));
    let html = format!("<img src='{}/never'>", site.url);
    let options = a4();
    tokio::select! {
        _ = rig.render(&html, &options) => panic!("the image never comes"),
        () = asked.notified() => {}
    }
    tokio::time::timeout(Duration::from_secs(60), hung_up.notified())
        .await
        .unwrap();
    assert_eq!(rig.pdf("next", &a4()).await.text(), "next");
}
