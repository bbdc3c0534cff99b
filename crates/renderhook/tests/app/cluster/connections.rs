//! How nodes reach PostgreSQL: TLS, lists of hosts, failovers and poolers.

use std::{os::unix::fs::PermissionsExt, process::Stdio};

use rcgen::{BasicConstraints, Certificate, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use tokio::{
    net::{TcpListener, TcpStream},
    process::{Child, Command},
};

use super::support::*;

/// The parameter of a database URL that trusts this certificate.
fn root_file(cluster: &Cluster, name: &str, certificate: &Certificate) -> String {
    let path = cluster.site.folder.path().join(name);
    std::fs::write(&path, certificate.pem()).unwrap();
    format!("sslrootcert={}", path.display())
}

fn two_hosts(first_port: u16, second_port: u16) -> String {
    Postgres::url_at(&format!("127.0.0.1:{first_port},127.0.0.1"), second_port)
}

#[tokio::test(flavor = "multi_thread")]
async fn tls_to_postgresql_checks_the_certificate_and_its_name() {
    let cluster = Cluster::new().await;
    let receiver = Receiver::start().await;
    let flag = |host, query: &str| {
        format!(
            "--database-url={}?{query}",
            Postgres::url_at(host, cluster.postgres.port)
        )
    };
    let refused = async |flag: String, words: &str| {
        let log = cluster.refusal(&[&flag]).await;
        assert!(log.contains(words), "{log}");
    };
    refused(
        flag("127.0.0.1", "sslmode=require"),
        "turn on TLS in PostgreSQL",
    )
    .await;

    let (certificate, key) = self_signed("127.0.0.1", |_| {});
    cluster.postgres.require_tls(&certificate, &key);
    let trusted = root_file(&cluster, "own.pem", &certificate);
    let stranger = root_file(&cluster, "other.pem", &self_signed("127.0.0.1", |_| {}).0);
    refused(
        flag("127.0.0.1", &format!("sslmode=verify-ca&{stranger}")),
        "invalid peer certificate",
    )
    .await;
    refused(flag("127.0.0.1", "sslmode=disable"), "no encryption").await;
    refused(flag("127.0.0.1", "sslmode=require"), "add sslrootcert=FILE").await;
    refused(
        flag("localhost", &format!("hostaddr=127.0.0.1&{trusted}")),
        "not valid for name",
    )
    .await;
    refused(
        flag("127.0.0.1", &trusted).replace("p%40ss", "wrong"),
        "password authentication failed",
    )
    .await;

    let strictest = flag(
        "127.0.0.1",
        &format!("sslmode=verify-full&channel_binding=require&{trusted}"),
    );
    let api = cluster.node(&["--roles=api", &strictest]).await;
    let _worker = cluster
        .node(&["--roles=deliver", &flag("127.0.0.1", &trusted)])
        .await;
    let account = api.new_account().await;
    account.register(&receiver.url).await;
    let event = account.publish(json!({})).await;
    assert_eq!(receiver.wait_for(1).await[0].event_id(), event);
}

#[tokio::test(flavor = "multi_thread")]
async fn verify_ca_takes_any_name_from_the_given_authority_alone() {
    let cluster = Cluster::new().await;
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let params = CertificateParams::new(["elsewhere.test".into()]).unwrap();
    cluster
        .postgres
        .require_tls(&params.signed_by(&key, &authority).unwrap(), &key);
    let trusted = root_file(&cluster, "authority.pem", authority.as_ref());
    let flag = |query: &str| format!("--database-url={}?{query}", cluster.postgres.url());

    cluster
        .node(&[NO_RENDERS, &flag(&format!("sslmode=verify-ca&{trusted}"))])
        .await;
    let log = cluster
        .refusal(&[&flag(&format!("sslmode=verify-full&{trusted}"))])
        .await;
    assert!(log.contains("not valid for name"), "{log}");
    // Trusted by the machine, as a public authority would be.
    let mut command = ServerProcess::command(&cluster.site, &[&flag("sslmode=verify-ca")]);
    command.env(
        "SSL_CERT_FILE",
        cluster.site.folder.path().join("authority.pem"),
    );
    let log = ServerProcess::spawn(&mut command)
        .await
        .err()
        .expect("it started");
    assert!(log.contains("not valid for name"), "{log}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_silent_first_host_is_passed_over() {
    let cluster = Cluster::new().await;
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = two_hosts(silent.local_addr().unwrap().port(), cluster.postgres.port);
    let node = cluster
        .node(&[NO_RENDERS, &format!("--database-url={url}")])
        .await;
    node.new_account().await.publish(json!({})).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn nodes_find_the_new_primary_when_the_old_one_returns_as_a_standby() {
    let mut cluster = Cluster::new().await;
    let replica = cluster.postgres.replicate().await;
    let log = cluster
        .refusal(&[&format!("--database-url={}", replica.url())])
        .await;
    assert!(log.contains("it is a standby"), "{log}");
    cluster.site.database_url = Some(two_hosts(cluster.postgres.port, replica.port));
    let nodes = cluster.nodes::<2>(&[NO_RENDERS]).await;
    let mut load = Load::prepare(&nodes[0]).await;
    nodes.iter().for_each(|node| load.publish_through(node));
    cluster.settle(2).await;
    load.flow().await;

    // For a while both are standbys, and the one that stays so is the first in the list.
    cluster.postgres.crash();
    cluster.postgres.resume_as_standby_of(&replica);
    for node in &nodes {
        node.wait_for_log("database does not allow writes").await;
    }
    replica.promote().await;
    let _old_primary = std::mem::replace(&mut cluster.postgres, replica);
    for node in &nodes {
        wait_for_readiness(node, 200).await;
    }
    cluster.settle(2).await;
    load.flow().await;
    load.finish(&cluster).await;
}

/// Returns the process, and its port.
async fn start_pgbouncer(cluster: &Cluster, settings: &str) -> (Child, u16) {
    let port = free_port();
    let server = cluster.postgres.port;
    let config = tempfile::NamedTempFile::new_in("/tmp").unwrap();
    // It refuses to run as root.
    let user = if rustix::process::geteuid().is_root() {
        "user = nobody"
    } else {
        ""
    };
    let text = format!(
        "[databases]\nhooks = host=127.0.0.1 port={server} user=app\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
         listen_port = {port}\nunix_socket_dir =\nauth_type = any\n{user}\n{settings}\n"
    );
    std::fs::write(&config, text).unwrap();
    std::fs::set_permissions(&config, PermissionsExt::from_mode(0o644)).unwrap();
    let path = format!("{}:/usr/sbin", std::env::var("PATH").unwrap());
    let mut command = Command::new("pgbouncer");
    command
        .env("PATH", path)
        .arg(config.path())
        .stderr(Stdio::null())
        .kill_on_drop(true);
    let pooler = command.spawn().expect("run `make tools` first");
    eventually("PgBouncer listens", async || {
        TcpStream::connect(("127.0.0.1", port)).await.ok()
    })
    .await;
    (pooler, port)
}

#[tokio::test(flavor = "multi_thread")]
async fn pgbouncer_works_in_session_mode_and_is_refused_untouched_in_transaction_mode() {
    let cluster = Cluster::new().await;
    for settings in [
        "pool_mode = transaction",
        "pool_mode = transaction\nserver_round_robin = 1\nmin_pool_size = 2",
        "pool_mode = statement",
    ] {
        let (_pooler, port) = start_pgbouncer(&cluster, settings).await;
        let url = Postgres::url_at("127.0.0.1", port);
        let flag = format!("--database-url={url}");
        let log = cluster.refusal(&[&flag]).await;
        assert!(
            log.contains("set the pooler's pool_mode to session"),
            "{log}"
        );
        let mut doctor = Command::new(env!("CARGO_BIN_EXE_renderhook"));
        let report = doctor
            .args(["doctor", NO_RENDERS, &flag])
            .output()
            .await
            .unwrap();
        assert!(!report.status.success());
        assert!(String::from_utf8_lossy(&report.stdout).contains("pool_mode"));
        let mut neighbour = Sql::postgres(&url).await;
        for _ in 0..3 {
            assert_eq!(neighbour.run("SHOW enable_seqscan").await, ["on"]);
        }
    }

    let (_pooler, port) = start_pgbouncer(&cluster, "pool_mode = session").await;
    let flag = format!("--database-url={}", Postgres::url_at("127.0.0.1", port));
    let node = cluster.node(&[NO_RENDERS, &flag]).await;
    let account = node.new_account().await;
    let receiver = Receiver::start().await;
    account.register(&receiver.url).await;
    receiver
        .wait_for_events(&account.publish_many(3).await)
        .await;
}
