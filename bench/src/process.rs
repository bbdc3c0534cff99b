//! The servers that the benchmark starts itself. Dropping one kills it and removes its folder.

use std::fs::File;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use reqwest::Method;
use tempfile::TempDir;
use tokio::process::{Child, Command};
use url::Url;

use crate::api::{self, Api};
use crate::options::Options;
use crate::{signatures, tls};

const START_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Process {
    /// Under the operator's key.
    pub api: Api,
    pub pid: u32,
    child: Child,
    command: Command,
    ready_path: &'static str,
    pub folder: TempDir,
}

impl Process {
    /// `renderhook serve` with default settings, on an empty embedded store unless `configure` says otherwise.
    pub async fn renderhook(
        options: &Options,
        configure: impl FnOnce(&mut Command, &TempDir),
    ) -> Result<Self> {
        Self::renderhook_with_key(options, &signatures::random_secret(), configure).await
    }

    /// `key` is both its master key and its operator key.
    pub async fn renderhook_with_key(
        options: &Options,
        key: &str,
        configure: impl FnOnce(&mut Command, &TempDir),
    ) -> Result<Self> {
        let folder = options.scratch_folder()?;
        let mut command = Command::new(options.server()?);
        command
            .args(["serve", "--allow-egress", "127.0.0.0/8", "--egress-ca"])
            .arg(tls::certificate(&options.tls)?);
        command.arg("--data").arg(folder.path().join("data"));
        command
            .env("RENDERHOOK_OPERATOR_KEY", key)
            .env("RENDERHOOK_MASTER_KEY", key)
            // As a variable, which a release from before the limit ignores.
            .env("RENDERHOOK_ACCOUNT_RATE_LIMIT", "0");
        // A developer's own settings must not point the load at their real store.
        command
            .env_remove("RENDERHOOK_DATABASE_URL")
            .env_remove("RENDERHOOK_FILES_URL");
        configure(&mut command, &folder);
        command.arg("--listen");
        Self::start(command, folder, key, "/readyz").await
    }

    pub async fn relay(options: &Options) -> Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        command.arg("--tls").arg(&options.tls).arg("--relay");
        Self::start(command, options.scratch_folder()?, "none", "/readyz").await
    }

    /// Runs `command` with a free address as its last argument, and waits until `ready_path` responds there.
    pub async fn start(
        mut command: Command,
        folder: TempDir,
        key: &str,
        ready_path: &'static str,
    ) -> Result<Self> {
        let address = free_address()?;
        let log = File::create(folder.path().join("log"))?;
        command
            .arg(address.to_string())
            .stdout(log.try_clone()?)
            .stderr(log)
            .kill_on_drop(true);
        let child = command
            .spawn()
            .with_context(|| format!("running {:?}", command.as_std().get_program()))?;
        let mut process = Self {
            api: Api::new(address, key)?,
            pid: 0,
            child,
            command,
            ready_path,
            folder,
        };
        process.wait_until_ready().await?;
        Ok(process)
    }

    pub async fn kill(&mut self) -> Result<()> {
        Ok(self.child.kill().await?)
    }

    /// Sets a variable for the next start.
    pub fn set(&mut self, name: &str, value: &str) {
        self.command.env(name, value);
    }

    pub async fn start_again(&mut self) -> Result<()> {
        self.child = self.command.spawn()?;
        self.wait_until_ready().await
    }

    async fn wait_until_ready(&mut self) -> Result<()> {
        self.pid = self.child.id().context("the server has exited")?;
        let started = Instant::now();
        while api::send(self.api.without_key(Method::GET, self.ready_path))
            .await
            .is_err()
        {
            if self.child.try_wait()?.is_some() || started.elapsed() > START_TIMEOUT {
                bail!(
                    "the server did not start:\n{}",
                    std::fs::read_to_string(self.folder.path().join("log"))?
                );
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        Ok(())
    }
}

impl Drop for Process {
    /// The log goes with the folder, so its first errors are passed on.
    fn drop(&mut self) {
        let log = std::fs::read_to_string(self.folder.path().join("log")).unwrap_or_default();
        let errors = log
            .lines()
            .filter(|line| line.contains("ERROR") || line.contains("panicked"));
        errors
            .take(5)
            .for_each(|line| eprintln!("the server logged: {line}"));
    }
}

fn free_address() -> Result<SocketAddr> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?)
}

/// Replaces one of the benchmark's own databases with an empty one. Returns its URL.
pub async fn empty_database(options: &Options, name: &str) -> Result<Url> {
    let url = options.database_url.as_ref().context("no --database-url")?;
    let name = format!("renderhook_bench_{name}");
    let (client, connection) = tokio_postgres::connect(url.as_str(), tokio_postgres::NoTls).await?;
    tokio::spawn(connection);
    client
        .batch_execute(&format!("DROP DATABASE IF EXISTS {name} WITH (FORCE)"))
        .await?;
    client
        .batch_execute(&format!("CREATE DATABASE {name}"))
        .await?;
    let mut url = url.clone();
    url.set_path(&name);
    Ok(url)
}
