//! Runs programs as a user would: in a folder of their own, with only the variables that the test sets.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStderr, ChildStdout, Command};
use tokio::time::timeout;

use crate::harness::*;

pub const SECRET: &str = "thirds_whsec_for_tests";
const RENDERHOOK: &str = env!("CARGO_BIN_EXE_renderhook");

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../..")
        .join(path)
}

pub struct Shell {
    folder: TempDir,
    variables: BTreeMap<String, String>,
}

impl Shell {
    pub fn new() -> Shell {
        Shell {
            folder: TempDir::new().unwrap(),
            variables: BTreeMap::new(),
        }
    }

    /// With the app's address and keys in its variables.
    pub fn of(app: &TestApp) -> Shell {
        let mut shell = Shell::new();
        shell
            .set("API", &app.url)
            .set("API_KEY", &app.api_key)
            .set("OPERATOR_KEY", OPERATOR_KEY);
        shell
    }

    /// Sets `RENDERHOOK_` plus `name`.
    pub fn set(&mut self, name: &str, value: &str) -> &mut Shell {
        self.variables
            .insert(format!("RENDERHOOK_{name}"), value.to_owned());
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn write_script(&self, name: &str, script: &str) {
        self.write(name, format!("#!/bin/sh\n{script}\n"));
        std::fs::set_permissions(self.path(name), std::fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    /// Sorted, hidden ones included.
    pub fn files(&self, folder: &str) -> Vec<String> {
        let entries = std::fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<_> = entries
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        let inherited = std::env::vars().filter(|(name, _)| !name.starts_with("RENDERHOOK_"));
        command
            .env_clear()
            .envs(inherited)
            .envs(&self.variables)
            .env("PYTHONPATH", repository("sdk/python"));
        command.current_dir(self.folder.path()).kill_on_drop(true);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    /// Runs `renderhook` with `line` split at whitespace.
    pub async fn run(&self, line: &str) -> Ended {
        self.pipe(b"", line).await
    }

    pub async fn pipe(&self, input: &[u8], line: &str) -> Ended {
        finish(self.command(RENDERHOOK).args(line.split(' ')), input).await
    }

    pub async fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{line} --json")).await.ok()).unwrap()
    }

    pub fn start(&self, line: &str) -> Running {
        Running::start(self.command(RENDERHOOK).args(line.split(' ')))
    }

    /// Starts `renderhook receive`, and gives its URL.
    pub async fn receive(&self, flags: &str) -> (Running, String) {
        let mut receiver = self.start(format!("receive --listen 127.0.0.1:0 {flags}").trim());
        let url = url_in(&receiver.line().await);
        (receiver, url)
    }

    /// The inbox's status, once `count` events are in `state`.
    pub async fn inbox_with(&self, count: u64, state: &str) -> Value {
        let probe = async || {
            Some(self.json("receive status").await).filter(|status| status[state] == count)
        };
        eventually(&format!("{count} events are {state}"), probe).await
    }
}

pub fn url_in(line: &str) -> String {
    line.split(' ')
        .find(|word| word.starts_with("http://"))
        .unwrap_or_else(|| panic!("no URL in {line}"))
        .to_owned()
}

pub async fn finish(command: &mut Command, input: &[u8]) -> Ended {
    let mut child = command
        .spawn()
        .expect("the program is installed; see `make script-deps`");
    child.stdin.take().unwrap().write_all(input).await.unwrap();
    let output = timeout(TIMEOUT, child.wait_with_output())
        .await
        .expect("the program ends")
        .unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ended {
        code: output.status.code(),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}

#[derive(Debug)]
pub struct Ended {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ended {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{self:?}");
        self.stdout
    }

    /// Checks that it succeeded, and printed each of `needles`.
    #[track_caller]
    pub fn says(self, needles: &[&str]) {
        let stdout = self.ok();
        assert!(
            needles.iter().all(|needle| stdout.contains(needle)),
            "{needles:?} are not all in:\n{stdout}"
        );
    }

    #[track_caller]
    pub fn fails(self, why: &str) -> Ended {
        assert!(
            self.code == Some(1) && self.stderr.contains(why),
            "expected {why:?} from {self:?}"
        );
        self
    }
}

/// Dropping it kills the process.
pub struct Running {
    child: Child,
    stdout: Lines<BufReader<ChildStdout>>,
    stderr: Lines<BufReader<ChildStderr>>,
}

impl Running {
    pub fn start(command: &mut Command) -> Running {
        let mut child = command
            .spawn()
            .expect("the program is installed; see `make script-deps`");
        let stdout = BufReader::new(child.stdout.take().unwrap()).lines();
        Running {
            stdout,
            stderr: BufReader::new(child.stderr.take().unwrap()).lines(),
            child,
        }
    }

    pub async fn line(&mut self) -> String {
        match next(&mut self.stdout).await {
            Some(line) => line,
            None => panic!("the program ended: {}", self.rest_of_stderr().await),
        }
    }

    /// The next line of standard error that contains `needle`.
    pub async fn remark(&mut self, needle: &str) -> String {
        loop {
            let line = next(&mut self.stderr).await.expect("the program goes on");
            if line.contains(needle) {
                return line;
            }
        }
    }

    /// Sends SIGTERM, checks that the exit is clean, and returns the log.
    pub async fn stop(mut self) -> String {
        kill_process(
            Pid::from_raw(self.child.id().unwrap() as i32).unwrap(),
            Signal::TERM,
        )
        .unwrap();
        let log = self.rest_of_stderr().await;
        assert!(self.child.wait().await.unwrap().success(), "{log}");
        log
    }

    pub async fn kill(mut self) {
        self.child.kill().await.unwrap();
    }

    async fn rest_of_stderr(&mut self) -> String {
        let mut rest = String::new();
        while let Some(line) = next(&mut self.stderr).await {
            rest += &(line + "\n");
        }
        rest
    }
}

async fn next(lines: &mut Lines<BufReader<impl AsyncRead + Unpin>>) -> Option<String> {
    timeout(TIMEOUT, lines.next_line())
        .await
        .expect("the program prints a line")
        .unwrap()
}

/// Posts `body` as a sender would, and returns the response.
pub async fn post_signed(url: &str, secret: &str, body: impl ToString) -> TestResponse {
    let body = body.to_string();
    let keys = [renderhook_signature::Key::new(secret)];
    let header = renderhook_signature::thirds_signature(
        &keys,
        renderhook_receiver::unix_seconds(),
        body.as_bytes(),
    );
    send(
        Client::new(url, None)
            .request(reqwest::Method::POST, "")
            .header("thirds-signature", header)
            .body(body),
    )
    .await
}
