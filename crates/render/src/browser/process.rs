//! Starts the browser's processes and sees that none outlives it.

use std::{io, process::Stdio, time::Duration};

use rustix::process::{Pid, Signal, geteuid, kill_process_group};
use tokio::{
    io::AsyncReadExt,
    process::{Child, ChildStderr, Command},
    task::JoinHandle,
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{
    Pipe,
    flags::{DISABLED_FEATURES, FLAGS, INHERITED_VARIABLES},
    profile::Profile,
};
use crate::Config;

/// Chromium speaks on descriptors 3 and 4. A shell can set those up; Rust cannot without `unsafe`.
const MOVE_PIPES: &str = r#"exec "$0" "$@" 3<&0 4>&1 </dev/null >/dev/null"#;
/// The user and group `nobody`. Chromium has no sandbox as root.
const UNPRIVILEGED_ID: u32 = 65534;
const KEPT_ERROR_BYTES: u64 = 8192;
const EXIT_TIMEOUT: Duration = Duration::from_secs(2);

struct Processes {
    leader: Child,
    _profile: Profile,
}

impl Processes {
    /// Does nothing once the leader has been reaped, when its number may be someone else's.
    fn kill(&self) {
        if let Some(group) = self.leader.id().and_then(|id| Pid::from_raw(id as i32)) {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

impl Drop for Processes {
    fn drop(&mut self) {
        self.kill();
    }
}

/// The browser runs until `stop` is cancelled or its pipe closes. The handle then gives its first error output.
pub(super) fn spawn(
    config: &Config,
    stop: CancellationToken,
    tasks: &TaskTracker,
) -> io::Result<(Pipe, JoinHandle<String>)> {
    let profile = Profile::create(&config.scratch)?;
    let mut command = Command::new("/bin/sh");
    command
        .args(["-c", MOVE_PIPES])
        .arg(&config.browser)
        .args(FLAGS)
        .arg(format!(
            "--disable-features={}",
            DISABLED_FEATURES.join(",")
        ))
        .arg(format!("--user-data-dir={}", profile.path().display()))
        .arg(format!(
            "--js-flags=--max-old-space-size={}",
            config.limits.memory_bytes >> 20
        ))
        .args((!config.sandbox).then_some("--no-sandbox"))
        .env_clear()
        .envs(
            INHERITED_VARIABLES
                .iter()
                .filter_map(|name| Some((name, std::env::var_os(name)?))),
        )
        .envs(["TMPDIR", "CHROME_CONFIG_HOME"].map(|name| (name, profile.path())))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        // Its own group: one signal ends all of it, and Ctrl-C in our terminal does not.
        .process_group(0);
    if config.sandbox && geteuid().is_root() {
        let id = Some(UNPRIVILEGED_ID);
        std::os::unix::fs::chown(profile.path(), id, id)?;
        command
            .uid(UNPRIVILEGED_ID)
            .gid(UNPRIVILEGED_ID)
            .env("HOME", profile.path())
            .current_dir("/");
    }
    let mut leader = command.spawn()?;
    let (Some(input), Some(output), Some(errors)) = (
        leader.stdin.take(),
        leader.stdout.take(),
        leader.stderr.take(),
    ) else {
        unreachable!("all three were piped")
    };
    // A capture comes in base64, and a PNG several times larger than it will end up.
    let largest_message = (config.limits.file_bytes as u64 * 6).max(1 << 20);
    let pipe = Pipe::open(input, output, largest_message, stop.clone());
    let errors = tokio::spawn(first_errors(errors));
    let mut processes = Processes {
        leader,
        _profile: profile,
    };
    let ended = tasks.spawn(async move {
        stop.cancelled().await;
        processes.kill();
        let _ = processes.leader.wait().await;
        // The error output closes when the last process has gone, and then nothing writes to the profile.
        tokio::time::timeout(EXIT_TIMEOUT, errors)
            .await
            .ok()
            .and_then(Result::ok)
            .unwrap_or_default()
    });
    Ok((pipe, ended))
}

/// Later output is dropped: it can quote documents.
async fn first_errors(mut errors: ChildStderr) -> String {
    let mut first = Vec::new();
    let _ = (&mut errors)
        .take(KEPT_ERROR_BYTES)
        .read_to_end(&mut first)
        .await;
    let _ = tokio::io::copy(&mut errors, &mut tokio::io::sink()).await;
    String::from_utf8_lossy(&first).into_owned()
}
