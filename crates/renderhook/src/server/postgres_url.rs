//! Reads `--database-url`. No message here quotes it, since it holds a password.

use std::{net::IpAddr, path::PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use renderhook_egress::{client_tls, client_tls_for_any_name};
use renderhook_store::PostgresSettings;
use tokio_postgres::config::{Config, Host, SslMode};

/// TLS is required unless the server is on this machine or the URL says otherwise. Whenever it is used,
/// the certificate and its name are checked: `require` means `verify-full`. Only `verify-ca` with an
/// `sslrootcert` leaves the name out.
pub fn parse_postgres_url(url: &str) -> Result<PostgresSettings> {
    let url = url.trim();
    ensure!(
        url.starts_with("postgres://") || url.starts_with("postgresql://"),
        "the database URL must start with postgres://"
    );
    // The driver knows neither `sslrootcert` nor the `verify-` modes, which the URLs of hosted databases carry.
    let (base, query) = url.split_once('?').unwrap_or((url, ""));
    let mut mode = None::<String>;
    let mut roots = None;
    let mut others = Vec::new();
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        match url::form_urlencoded::parse(pair.replace('+', "%2B").as_bytes()).next() {
            Some((name, value)) if name == "sslmode" => mode = Some(value.into()),
            Some((name, value)) if name == "sslrootcert" => roots = Some(PathBuf::from(&*value)),
            _ => others.push(pair),
        }
    }
    // The driver's own message could quote a piece of a password that was not percent-encoded.
    let mut config: Config = format!("{base}?{}", others.join("&")).parse().map_err(|_| {
        anyhow!(
            "the database URL is not valid: write postgres://USER:PASSWORD@HOST:PORT/DATABASE, percent-encode any of \
             @ : / ? % in the password, and leave out parameters that are not supported, such as sslcert"
        )
    })?;
    ensure!(
        !config.get_hosts().is_empty(),
        "the database URL names no host"
    );
    let hosts = config.get_hosts().len();
    ensure!(
        [0, 1, hosts].contains(&config.get_ports().len())
            && [0, hosts].contains(&config.get_hostaddrs().len()),
        "the database URL's lists of hosts, ports and hostaddrs differ in length"
    );
    // A stock install offers only a self-signed certificate, and nothing leaves the machine.
    let usual = if is_on_this_machine(&config) && roots.is_none() {
        SslMode::Disable
    } else {
        SslMode::Require
    };
    config.ssl_mode(mode.as_deref().map_or(Ok(usual), parse_mode)?);
    let roots = roots.filter(|path| path != "system");
    let tls = match (mode.as_deref(), roots.as_deref()) {
        (Some("verify-ca"), Some(roots)) => client_tls_for_any_name(roots),
        (_, roots) => client_tls(roots),
    };
    let tls = tls.context("cannot use the database URL's sslrootcert")?;
    Ok(PostgresSettings { config, tls })
}

fn parse_mode(mode: &str) -> Result<SslMode> {
    match mode {
        "disable" => Ok(SslMode::Disable),
        "allow" | "prefer" => Ok(SslMode::Prefer),
        "require" | "verify-ca" | "verify-full" => Ok(SslMode::Require),
        _ => Err(anyhow!(
            "the database URL's sslmode must be disable, prefer, require, verify-ca or verify-full"
        )),
    }
}

fn is_on_this_machine(config: &Config) -> bool {
    let is_local = |host: &Host| match host {
        Host::Tcp(name) => {
            name == "localhost"
                || name
                    .parse()
                    .is_ok_and(|address: IpAddr| address.is_loopback())
        }
        Host::Unix(_) => true,
    };
    config.get_hosts().iter().all(is_local)
        && config.get_hostaddrs().iter().all(IpAddr::is_loopback)
}

/// Adds what to change to the failures that a first connection commonly meets.
pub fn with_advice(error: renderhook_store::Error) -> anyhow::Error {
    let cause = error.to_string();
    let advice = if cause.contains("server does not support TLS") {
        "turn on TLS in PostgreSQL, or on a network that you trust add sslmode=disable to the database URL"
    } else if cause.contains("invalid peer certificate") {
        "add sslrootcert=FILE to the database URL for a private authority or a self-signed certificate, and name the host as its certificate does or add sslmode=verify-ca"
    } else if cause.contains("database does not allow writes") {
        "it is a standby or read-only, so name the primary in the database URL, or list every host"
    } else if cause.contains("permission denied for schema") {
        "make this role the database's owner"
    } else {
        return error.into();
    };
    anyhow!("{cause}; {advice}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tls_is_required_unless_the_server_is_local_or_the_url_says_otherwise() {
        for (url, mode) in [
            ("postgres://app@db.example/hooks", SslMode::Require),
            (
                "postgres://app@db.example/hooks?sslmode=disable",
                SslMode::Disable,
            ),
            (
                "postgresql://app@db.example/hooks?connect_timeout=3&sslmode=prefer",
                SslMode::Prefer,
            ),
            ("postgres://app@localhost/hooks\r\n", SslMode::Disable),
            ("postgres://app@[::1]:5433/hooks?", SslMode::Disable),
            ("postgres://app@%2Frun%2Fpostgresql/hooks", SslMode::Disable),
            (
                "postgres://app@localhost/hooks?sslmode=verify-full",
                SslMode::Require,
            ),
            (
                "postgres://app@localhost/hooks?sslrootcert=system",
                SslMode::Require,
            ),
            (
                "postgres://app@localhost/hooks?hostaddr=192.0.2.1",
                SslMode::Require,
            ),
            (
                "postgres://app@localhost,db.example/hooks",
                SslMode::Require,
            ),
        ] {
            assert_eq!(
                parse_postgres_url(url).unwrap().config.get_ssl_mode(),
                mode,
                "{url}"
            );
        }
    }

    #[test]
    fn a_bad_url_is_explained_and_not_quoted() {
        for (url, cause) in [
            (
                "mysql://app:hunter2@db.example/hooks",
                "must start with postgres://",
            ),
            (
                "postgres://app:a@b?hunter2=c@db.example/hooks",
                "percent-encode",
            ),
            ("postgres://app:hunter2@/hooks", "names no host"),
            (
                "postgres://app:hunter2@db.example/hooks?sslmode=yes",
                "sslmode must be",
            ),
            (
                "postgres://app:hunter2@db.example/hooks?sslrootcert=/no/such/file",
                "sslrootcert",
            ),
        ] {
            let message = format!("{:#}", parse_postgres_url(url).err().unwrap());
            assert!(
                message.contains(cause) && !message.contains("hunter2"),
                "{message}"
            );
        }
    }
}
