//! A PostgreSQL server that lasts as long as one test.

use std::{
    fs,
    net::TcpListener,
    os::unix::fs::{MetadataExt, PermissionsExt, chown},
    path::PathBuf,
    process::{Command, Output},
};

use rcgen::{CertifiedKey, generate_simple_self_signed};
use tempfile::TempDir;
use tokio::task::block_in_place;
use tokio_postgres::{Client, NoTls};

use super::eventually;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/postgres.sh");

/// Nodes sign in as `app`, which owns the database `hooks` and is no superuser.
pub struct Postgres {
    pub port: u16,
    folder: TempDir,
}

impl Postgres {
    pub async fn start() -> Self {
        // Below the range that the kernel hands out, so that no connection takes it during a restart.
        let mut ports = std::iter::repeat_with(|| rand::random_range(10_000..20_000));
        let port = ports
            .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
            .unwrap();
        // Not in TMPDIR, which the user that PostgreSQL runs as may be unable to enter.
        let postgres = Self {
            port,
            folder: TempDir::with_prefix_in("renderhook-postgres.", "/tmp").unwrap(),
        };
        postgres.resume();
        let admin = connect(&format!("postgres://postgres@127.0.0.1:{port}/postgres")).await;
        admin
            .batch_execute("CREATE ROLE app LOGIN PASSWORD 'p@ss word'")
            .await
            .unwrap();
        admin
            .batch_execute("CREATE DATABASE hooks OWNER app")
            .await
            .unwrap();
        postgres
    }

    pub fn url(&self) -> String {
        Self::url_at("127.0.0.1", self.port)
    }

    pub fn url_at(host: &str, port: u16) -> String {
        format!("postgres://app:p%40ss%20word@{host}:{port}/hooks")
    }

    /// With no checkpoint, as in a crash.
    pub fn crash(&self) {
        expect_success(self.script("stop"));
    }

    pub fn resume(&self) {
        expect_success(self.script("start"));
    }

    fn script(&self, action: &str) -> Output {
        let mut command = Command::new(SCRIPT);
        block_in_place(|| {
            command
                .arg(action)
                .arg(self.folder.path())
                .arg(self.port.to_string())
                .output()
                .unwrap()
        })
    }

    /// From now on `app` needs TLS and its password. Returns the certificate, which is for `127.0.0.1` alone.
    pub fn require_tls(&self) -> PathBuf {
        self.crash();
        let data = self.folder.path().join("data");
        let write = |name: &str, content: &str| {
            fs::write(data.join(name), content).unwrap();
            fs::set_permissions(data.join(name), fs::Permissions::from_mode(0o600)).unwrap();
            chown(
                data.join(name),
                Some(fs::metadata(&data).unwrap().uid()),
                None,
            )
            .unwrap();
        };
        let CertifiedKey { cert, signing_key } =
            generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        write("server.crt", &cert.pem());
        write("server.key", &signing_key.serialize_pem());
        write("postgresql.auto.conf", "ssl = on\n");
        write(
            "pg_hba.conf",
            "hostssl all app 127.0.0.1/32 scram-sha-256\nhost all postgres 127.0.0.1/32 trust\n",
        );
        self.resume();
        data.join("server.crt")
    }

    /// A session of the superuser in the nodes' database.
    pub async fn admin(&self) -> Client {
        connect(&format!(
            "postgres://postgres@127.0.0.1:{}/hooks",
            self.port
        ))
        .await
    }

    /// A session of the nodes' own role.
    pub async fn app(&self) -> Client {
        connect(&self.url()).await
    }

    /// The first column of each row.
    pub async fn numbers(&self, sql: &str) -> Vec<i64> {
        self.admin()
            .await
            .query(sql, &[])
            .await
            .unwrap()
            .iter()
            .map(|row| row.get(0))
            .collect()
    }

    pub async fn wait_until(&self, condition: &str) {
        let admin = self.admin().await;
        let sql = format!("SELECT {condition}");
        eventually(condition, async || {
            admin
                .query_one(&sql, &[])
                .await
                .unwrap()
                .get::<_, bool>(0)
                .then_some(())
        })
        .await;
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.script("stop");
    }
}

async fn connect(url: &str) -> Client {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await.unwrap();
    tokio::spawn(connection);
    client
}

fn expect_success(output: Output) {
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
}
