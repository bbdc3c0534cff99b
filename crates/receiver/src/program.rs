//! The user's program, which runs for each collected file.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;
use std::{env, io};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::Command;

use crate::Job;

pub struct Program {
    path: PathBuf,
    timeout: Duration,
}

impl Program {
    /// Looks a bare name up on `PATH`. A typo is reported at start-up, not at the first file.
    pub fn find(name: &Path, timeout: Duration) -> io::Result<Program> {
        let advice = "no such executable; give one program without arguments, as ./NAME if it is in this folder";
        let path = which::which(name).map_err(|_| io::Error::other(advice))?;
        Ok(Program {
            path: std::path::absolute(path)?,
            timeout,
        })
    }

    /// No shell is involved: the file's path is the one argument.
    pub(crate) async fn run(&self, file: &Path, event_id: &str, job: &Job) -> Result<(), String> {
        let mut command = Command::new(&self.path);
        // Our own variables hold the key and the secrets.
        let inherited =
            env::vars_os().filter(|(name, _)| !name.as_encoded_bytes().starts_with(b"RENDERHOOK_"));
        command
            .env_clear()
            .envs(inherited)
            .arg(file)
            .stdin(Stdio::null())
            .process_group(0);
        command
            .env("RENDERHOOK_EVENT_ID", event_id)
            .env("RENDERHOOK_JOB_ID", job.id.to_string());
        command.env(
            "RENDERHOOK_JOB_REFERENCE",
            job.reference.as_deref().unwrap_or_default(),
        );

        let mut child = command
            .spawn()
            .map_err(|error| format!("did not start: {error}"))?;
        let mut group = KillOnDrop(child.id().and_then(|id| Pid::from_raw(id as i32)));
        let ended = tokio::time::timeout(self.timeout, child.wait()).await;
        let status = ended.map_err(|_| format!("was killed after {:?}", self.timeout))?;
        group.0 = None;
        match status {
            Ok(status) if status.success() => Ok(()),
            Ok(status) => Err(format!("ended with {status}")),
            Err(error) => Err(format!("was lost: {error}")),
        }
    }
}

/// Ends a script together with whatever it started, so that the next attempt does not run beside them.
struct KillOnDrop(Option<Pid>);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        if let Some(group) = self.0 {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}
