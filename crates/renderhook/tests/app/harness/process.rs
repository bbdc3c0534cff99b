//! The real binary, as `renderhook serve` in a process of its own.

use std::process::{ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, BufReader},
    process::{Child, Command},
    sync::watch,
    time::timeout,
};

use super::*;

/// Dropping it kills the process. On PostgreSQL, several may share one [`Site`].
pub struct ServerProcess {
    pub url: String,
    pub operator: Client,
    pub pid: Pid,
    child: Child,
    log: watch::Receiver<String>,
}

impl ServerProcess {
    /// Returns once it listens. See [`Site::flags`].
    pub async fn start(site: &Site, flags: &[&str]) -> Self {
        Self::spawn(&mut Self::command(site, flags))
            .await
            .unwrap_or_else(|log| panic!("it did not start:\n{log}"))
    }

    /// The same through `wrapper`, a command that sets a limit and then becomes the command in its last arguments.
    pub async fn start_under(wrapper: &[&str], site: &Site, flags: &[&str]) -> Self {
        let server = Self::command(site, flags).into_std();
        let mut command = Command::new(wrapper[0]);
        command
            .args(&wrapper[1..])
            .arg(server.get_program())
            .args(server.get_args())
            .current_dir(site.folder.path());
        command.envs(
            server
                .get_envs()
                .filter_map(|(name, value)| Some((name, value?))),
        );
        Self::spawn(&mut command)
            .await
            .unwrap_or_else(|log| panic!("it did not start:\n{log}"))
    }

    /// What [`ServerProcess::start`] runs, for a test that changes its variables first.
    pub fn command(site: &Site, flags: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_renderhook"));
        command
            .arg("serve")
            .args(site.flags(flags))
            .current_dir(site.folder.path());
        command
            .env("RENDERHOOK_MASTER_KEY", MASTER_KEY)
            .env("RENDERHOOK_LOG_LEVEL", "trace");
        command
            .env("RENDERHOOK_OPERATOR_KEY", OPERATOR_KEY)
            .env("RENDERHOOK_PUBLISH_KEY", PUBLISH_KEY);
        command
    }

    /// The error is all that it printed, if it failed before it listened.
    pub async fn spawn(command: &mut Command) -> Result<Self, String> {
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        let mut child = command.spawn().unwrap();
        let pid = Pid::from_raw(child.id().unwrap() as i32).unwrap();
        let (lines, mut log) = watch::channel(String::new());
        tokio::spawn(capture(child.stdout.take().unwrap(), lines.clone()));
        tokio::spawn(capture(child.stderr.take().unwrap(), lines));
        let listening = timeout(TIMEOUT, log.wait_for(|log| listening_url(log).is_some())).await;
        let Ok(url) = listening.map(|log| log.ok().and_then(|log| listening_url(&log))) else {
            panic!("it neither listened nor ended:\n{}", *log.borrow());
        };
        let Some(url) = url else {
            assert!(
                !child.wait().await.unwrap().success(),
                "it ended without an error:\n{}",
                *log.borrow()
            );
            return Err(log.borrow().clone());
        };
        Ok(Self {
            operator: Client::new(&url, Some(OPERATOR_KEY)),
            url,
            pid,
            child,
            log,
        })
    }

    /// Use [`TestAccount::at`] to call another process as the same account.
    pub async fn new_account(&self) -> TestAccount {
        TestAccount::create(&self.operator, json!({"name": "Test"})).await
    }

    /// Standard output and standard error so far.
    pub fn log(&self) -> String {
        self.log.borrow().clone()
    }

    /// The most memory that it has had resident.
    pub fn peak_megabytes(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.pid)).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        let kilobytes = peak.expect("it has ended").trim_end_matches("kB").trim();
        kilobytes.parse::<u64>().unwrap() / 1000
    }

    /// Waits for a line that contains `needle`, and returns it.
    pub async fn wait_for_log(&self, needle: &str) -> String {
        timeout(
            TIMEOUT,
            self.log.clone().wait_for(|log| log.contains(needle)),
        )
        .await
        .ok();
        let log = self.log();
        let line = log.lines().find(|line| line.contains(needle));
        line.unwrap_or_else(|| panic!("it never logged {needle:?}:\n{log}"))
            .to_owned()
    }

    /// `Signal::STOP` freezes it, and `Signal::CONT` lets it go on.
    pub fn signal(&self, signal: Signal) {
        assert!(
            self.child.id().is_some(),
            "it has ended, so its id may be another process's by now"
        );
        kill_process(self.pid, signal).unwrap();
    }

    /// SIGKILL. It is gone when this returns.
    pub async fn kill(&mut self) {
        self.child.kill().await.unwrap();
    }

    /// SIGTERM, after which it must end cleanly.
    pub async fn terminate(&mut self) {
        self.signal(Signal::TERM);
        let status = self.exit().await;
        assert!(status.success(), "it ended with {status}:\n{}", self.log());
    }

    /// Waits for it to end. Its log is complete afterwards.
    pub async fn exit(&mut self) -> ExitStatus {
        let ended = async {
            self.log.wait_for(|_| false).await.ok();
            self.child.wait().await.unwrap()
        };
        timeout(TIMEOUT, ended)
            .await
            .unwrap_or_else(|_| panic!("it did not end:\n{}", self.log()))
    }
}

/// A failed request does not say why the server was not there.
impl Drop for ServerProcess {
    fn drop(&mut self) {
        if std::thread::panicking()
            && let Ok(Some(status)) = self.child.try_wait()
        {
            let log = self.log();
            let last_lines = &log[log.floor_char_boundary(log.len().saturating_sub(2000))..];
            eprintln!("the server had ended with {status}:\n{last_lines}");
        }
    }
}

async fn capture(output: impl AsyncRead + Unpin, log: watch::Sender<String>) {
    let mut lines = BufReader::new(output).lines();
    while let Ok(Some(line)) = lines.next_line().await {
        // A refusal to start is not a log, and may quote the flag at fault.
        if !line.starts_with("error: ") {
            logs::check_log_line(&line);
        }
        log.send_modify(|log| log.extend([&line, "\n"]));
    }
}

fn listening_url(log: &str) -> Option<String> {
    let (_, rest) = log.split_once("istening on ")?;
    rest.split([' ', '"', ',', '\n']).next().map(Into::into)
}
