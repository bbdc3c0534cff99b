//! Reads `--database-url`. No message here quotes it, since it holds a password.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use renderhook_egress::client_tls;
use renderhook_store::{Database, PostgresSettings};
use tokio_postgres::config::{Config, Host, SslMode};

/// Whenever TLS is used, the certificate and its name are checked: `require` means `verify-full`.
pub fn parse_postgres_url(url: &str) -> Result<Database> {
    let url = url.trim();
    ensure!(
        url.starts_with("postgres://") || url.starts_with("postgresql://"),
        "the database URL must start with postgres://"
    );
    // The driver knows neither `sslrootcert` nor the `verify-` modes, which the URLs of hosted databases carry.
    let (base, query) = url.split_once('?').unwrap_or((url, ""));
    let (roots, others): (Vec<_>, Vec<_>) = query.split('&').partition(|pair| pair.starts_with("sslrootcert="));
    let others =
        others.into_iter().map(|pair| if pair.starts_with("sslmode=verify-") { "sslmode=require" } else { pair });
    let mut config: Config =
        format!("{base}?{}", others.collect::<Vec<_>>().join("&")).parse().context("the database URL is not valid")?;
    let roots = roots.last().and_then(|pair| url::form_urlencoded::parse(pair.as_bytes()).next());
    let roots = roots.filter(|(_, path)| path != "system").map(|(_, path)| PathBuf::from(&*path));
    if config.get_ssl_mode() == SslMode::Prefer && config.get_hosts().iter().all(is_this_machine) {
        // A stock install offers a self-signed certificate, and nothing leaves the machine.
        config.ssl_mode(SslMode::Disable);
    }
    let tls = client_tls(roots.as_deref()).context("cannot use the database URL's sslrootcert")?;
    Ok(Database::Postgres(Box::new(PostgresSettings { config, tls })))
}

fn is_this_machine(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|address: std::net::IpAddr| address.is_loopback())
        }
        Host::Unix(_) => true,
    }
}
