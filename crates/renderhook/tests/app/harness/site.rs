//! A folder and a database of a test's own, on which it can start servers again and again.

use std::{ffi::OsString, path::PathBuf};

use tempfile::TempDir;

use super::{Sql, authority};

pub const MASTER_KEY: &str = "7e577e577e577e577e577e577e577e577e577e577e577e577e577e577e577e57";
pub const OPERATOR_KEY: &str = "operator-key-for-tests-0123456789abcdef";
pub const PUBLISH_KEY: &str = "publish-key-for-tests-0123456789abcdef";

pub struct Site {
    pub folder: TempDir,
    /// `None` on SQLite.
    pub database_url: Option<String>,
    _cleanup: Option<DropDatabase>,
}

impl Site {
    /// On the database that this run of the suite is for.
    pub async fn new() -> Self {
        let mut site = Self::embedded();
        if let Ok(server_url) = std::env::var("RENDERHOOK_TEST_POSTGRES") {
            site.database_url = Some(create_database(&server_url).await);
            site._cleanup = site
                .database_url
                .as_deref()
                .map(|url| DropDatabase::new(server_url, url));
        }
        site
    }

    /// On SQLite in either run.
    pub fn embedded() -> Self {
        let folder = TempDir::new().unwrap();
        std::fs::write(folder.path().join("ca.pem"), &authority().pem).unwrap();
        Self {
            folder,
            database_url: None,
            _cleanup: None,
        }
    }

    pub fn data(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    /// The flags of `renderhook serve`: loopback is trusted, waits are short and no rate is limited, unless `overrides` say otherwise.
    /// An override is `--flag=value`, or `--flag=` to leave the flag out.
    pub fn flags(&self, overrides: &[&str]) -> Vec<OsString> {
        let folder = self.folder.path().display();
        let mut flags = vec![
            format!("--data={}", self.data().display()),
            format!("--egress-ca={folder}/ca.pem"),
            "--listen=127.0.0.1:0".into(),
            "--allow-egress=127.0.0.0/8".into(),
            "--retry-schedule=20ms,20ms,20ms,20ms,20ms,20ms,20ms".into(),
            "--probe-pause=5ms".into(),
            "--account-rate-limit=0".into(),
        ];
        if let Some(url) = &self.database_url {
            flags.extend([
                format!("--database-url={url}"),
                format!("--files-url=file://{folder}/files"),
            ]);
        }
        let name = |flag: &str| flag.split('=').next().unwrap().to_owned();
        flags.retain(|flag| overrides.iter().all(|other| name(other) != name(flag)));
        flags.extend(
            overrides
                .iter()
                .filter(|flag| !flag.ends_with('='))
                .map(|flag| flag.to_string()),
        );
        flags.into_iter().map(Into::into).collect()
    }
}

/// Returns the URL of a new, empty database on that server.
pub async fn create_database(server_url: &str) -> String {
    let name = format!("test_{:016x}", rand::random::<u64>());
    Sql::postgres(server_url)
        .await
        .run(&format!("CREATE DATABASE {name}"))
        .await;
    let mut url = url::Url::parse(server_url).unwrap();
    url.set_path(&name);
    url.into()
}

/// An empty database is 7 MB, and a run makes hundreds.
struct DropDatabase {
    server_url: String,
    statement: String,
}

impl DropDatabase {
    fn new(server_url: String, database_url: &str) -> Self {
        let name = &url::Url::parse(database_url).unwrap()
            [url::Position::BeforePath..url::Position::AfterPath][1..];
        Self {
            server_url,
            statement: format!("DROP DATABASE {name} WITH (FORCE)"),
        }
    }
}

impl Drop for DropDatabase {
    fn drop(&mut self) {
        let remove = async {
            Sql::postgres(&self.server_url)
                .await
                .run(&self.statement)
                .await
        };
        // On a thread of its own, since the test's runtime may be shutting down.
        std::thread::scope(|scope| {
            scope
                .spawn(|| tokio::runtime::Runtime::new().unwrap().block_on(remove))
                .join()
                .ok()
        });
    }
}
