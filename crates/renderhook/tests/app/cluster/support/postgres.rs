//! A PostgreSQL server that lasts as long as one test.

use std::{
    fs,
    net::TcpListener,
    os::unix::fs::{MetadataExt, PermissionsExt, chown},
    process::{Command, Output},
};

use rcgen::{Certificate, KeyPair};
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
    fn unstarted() -> Self {
        // Not in TMPDIR, which the user that PostgreSQL runs as may be unable to enter.
        let folder = TempDir::with_prefix_in("renderhook-postgres.", "/tmp").unwrap();
        Self {
            port: free_port(),
            folder,
        }
    }

    pub async fn start() -> Self {
        let postgres = Self::unstarted();
        let port = postgres.port;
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

    /// Writes a file in the data folder, as the user that owns it.
    fn write(&self, name: &str, content: &str) {
        let data = self.folder.path().join("data");
        let path = data.join(name);
        fs::write(&path, content).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
        chown(&path, Some(fs::metadata(&data).unwrap().uid()), None).unwrap();
    }

    /// From now on `app` needs TLS and its password.
    pub fn require_tls(&self, certificate: &Certificate, key: &KeyPair) {
        self.crash();
        self.write("server.crt", &certificate.pem());
        self.write("server.key", &key.serialize_pem());
        self.write("postgresql.auto.conf", "ssl = on\n");
        self.write(
            "pg_hba.conf",
            "hostssl all app 127.0.0.1/32 scram-sha-256\nhost all postgres 127.0.0.1/32 trust\n",
        );
        self.resume();
    }

    /// Starts a synchronous replica, so that a failover loses no commit.
    pub async fn replicate(&self) -> Self {
        let replica = Self::unstarted();
        self.crash();
        let mut copy = Command::new("cp");
        copy.arg("-a")
            .arg(self.folder.path().join("."))
            .arg(replica.folder.path());
        expect_success(block_in_place(|| copy.output().unwrap()));
        self.write("postgresql.auto.conf", "synchronous_standby_names = '*'\n");
        self.resume();
        replica.resume_as_standby_of(self);
        self.wait_until("EXISTS (SELECT FROM pg_stat_replication WHERE sync_state = 'sync')")
            .await;
        replica
    }

    pub fn resume_as_standby_of(&self, primary: &Self) {
        self.write("standby.signal", "");
        self.write(
            "postgresql.auto.conf",
            &format!(
                "primary_conninfo = 'host=127.0.0.1 port={} user=postgres'\n",
                primary.port
            ),
        );
        self.resume();
    }

    pub async fn promote(&self) {
        self.admin()
            .await
            .batch_execute("SELECT pg_promote()")
            .await
            .unwrap();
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

/// Below the range that the kernel hands out, so that no connection takes it during a restart.
pub fn free_port() -> u16 {
    let mut ports = std::iter::repeat_with(|| rand::random_range(10_000..20_000));
    ports
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .unwrap()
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
