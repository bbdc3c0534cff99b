//! Which targets may be dialled. Pure: the addresses are an argument.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;

use crate::{Proxy, Target, address::is_public};

/// Where connections may go, and by which way.
#[derive(Clone)]
pub struct Policy {
    /// Networks that may be reached on any port, over HTTP too.
    pub trusted: Vec<IpNet>,
    /// The HTTPS ports of public addresses.
    pub ports: Vec<u16>,
    pub proxy: Option<Proxy>,
}

impl From<Vec<IpNet>> for Policy {
    fn from(trusted: Vec<IpNet>) -> Self {
        Self {
            trusted,
            ports: vec![443],
            proxy: None,
        }
    }
}

/// Why the policy refuses a URL. The messages are shown to users.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("The URL is not well formed. Write it in full, starting with https://.")]
    UrlMalformed,
    #[error("The URL is longer than {limit} characters.")]
    UrlTooLong { limit: usize },
    #[error("The URL must use HTTPS.")]
    SchemeNotHttps,
    #[error("The URL must use port 443, or another that the operator allows.")]
    PortNot443,
    #[error("The URL must not hold a user name or password.")]
    UrlHasCredentials,
    #[error("The URL's host name does not resolve to any address.")]
    HostUnresolved,
    #[error("The URL's host is, or resolves to, an address that is not on the public internet.")]
    AddressNotPublic,
}

impl Refusal {
    pub fn code(self) -> &'static str {
        match self {
            Self::UrlMalformed => "url_malformed",
            Self::UrlTooLong { .. } => "url_too_long",
            Self::SchemeNotHttps => "scheme_not_https",
            Self::PortNot443 => "port_not_443",
            Self::UrlHasCredentials => "url_has_credentials",
            Self::HostUnresolved => "host_unresolved",
            Self::AddressNotPublic => "address_not_public",
        }
    }
}

/// `localhost` resolves to both loopback addresses, and whoever trusts 127.0.0.1 means it too. `::1` is then not dialled.
pub(crate) fn without_untrusted_ipv6_loopback(
    mut addresses: Vec<IpAddr>,
    trusted: &[IpNet],
) -> Vec<IpAddr> {
    let v4 = IpAddr::from(Ipv4Addr::LOCALHOST);
    let v6 = IpAddr::from(Ipv6Addr::LOCALHOST);
    if addresses.contains(&v4) && is_trusted(v4, trusted) && !is_trusted(v6, trusted) {
        addresses.retain(|address| *address != v6);
    }
    addresses
}

fn is_trusted(address: IpAddr, trusted: &[IpNet]) -> bool {
    trusted
        .iter()
        .any(|net| net.contains(&address.to_canonical()))
}

/// Every address must pass: one private address among public ones refuses the name.
pub(crate) fn check_addresses(
    target: &Target,
    addresses: &[IpAddr],
    policy: &Policy,
) -> Result<(), Refusal> {
    if addresses.is_empty() {
        return Err(Refusal::HostUnresolved);
    }
    for address in addresses
        .iter()
        .filter(|address| !is_trusted(**address, &policy.trusted))
    {
        target.require_https_on(&policy.ports)?;
        if !is_public(*address) {
            return Err(Refusal::AddressNotPublic);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(url: &str, records: &[&str], trusted: &[&str]) -> Result<(), Refusal> {
        let target = Target::parse(url)?;
        let records = records.iter().map(|address| address.parse().unwrap());
        let addresses: Vec<IpAddr> = target
            .literal_address()
            .into_iter()
            .chain(records)
            .collect();
        check_addresses(
            &target,
            &addresses,
            &trusted
                .iter()
                .map(|net| net.parse().unwrap())
                .collect::<Vec<_>>()
                .into(),
        )
    }

    #[test]
    fn a_public_https_name_passes() {
        assert_eq!(
            verdict(
                "https://a.example:443/in?x=1",
                &["11.0.0.1", "2a00::1"],
                &[]
            ),
            Ok(())
        );
    }

    #[test]
    fn localhost_loses_its_ipv6_address_only_where_just_the_other_is_trusted() {
        let remaining = |trusted: &str| {
            let both = ["::1", "127.0.0.1"].map(|address| address.parse().unwrap());
            let trusted: Vec<_> = trusted
                .split_whitespace()
                .map(|net| net.parse().unwrap())
                .collect();
            format!(
                "{:?}",
                without_untrusted_ipv6_loopback(both.into(), &trusted)
            )
        };
        assert_eq!(remaining("127.0.0.0/8"), "[127.0.0.1]");
        assert_eq!(
            [remaining(""), remaining("127.0.0.1/32 ::1/128")],
            ["[::1, 127.0.0.1]"; 2]
        );
    }

    #[test]
    fn another_port_lifts_no_other_rule() {
        let policy = Policy {
            ports: vec![443, 8443],
            ..Vec::new().into()
        };
        for (url, address, expected) in [
            ("https://a.example:8443", "11.0.0.1", Ok(())),
            (
                "https://a.example:8444",
                "11.0.0.1",
                Err(Refusal::PortNot443),
            ),
            (
                "http://a.example:8443",
                "11.0.0.1",
                Err(Refusal::SchemeNotHttps),
            ),
            (
                "https://a.example:8443",
                "10.0.0.1",
                Err(Refusal::AddressNotPublic),
            ),
        ] {
            let target = Target::parse(url).unwrap();
            assert_eq!(
                check_addresses(&target, &[address.parse().unwrap()], &policy),
                expected,
                "{url}"
            );
        }
    }

    #[test]
    fn one_private_address_refuses_the_name() {
        assert_eq!(
            verdict("https://a.example", &["11.0.0.1", "169.254.0.9"], &[]),
            Err(Refusal::AddressNotPublic)
        );
    }

    #[test]
    fn other_spellings_of_a_private_address_are_refused() {
        let hosts = "2130706433 0x7f000001 0177.0.0.1 127.1 １２７.0.0.1 [::ffff:7f00:1] [64:ff9b::7f00:1] [2002:7f00:1::]";
        for host in hosts.split(' ') {
            assert_eq!(
                verdict(&format!("https://{host}/"), &[], &[]),
                Err(Refusal::AddressNotPublic),
                "{host}"
            );
        }
    }

    #[test]
    fn trust_lifts_the_scheme_and_port_rules_for_that_network_alone() {
        let trusted = ["10.0.0.0/8"];
        assert_eq!(
            verdict("http://a.example:81", &["10.1.1.1"], &trusted),
            Ok(())
        );
        assert_eq!(
            verdict("http://a.example", &["10.1.1.1", "11.0.0.1"], &trusted),
            Err(Refusal::SchemeNotHttps)
        );
        assert_eq!(
            verdict("https://a.example:81", &["11.0.0.1"], &trusted),
            Err(Refusal::PortNot443)
        );
        assert_eq!(
            verdict("https://a.example", &["192.168.0.1"], &trusted),
            Err(Refusal::AddressNotPublic)
        );
        assert_eq!(
            verdict("https://me@a.example", &["10.1.1.1"], &trusted),
            Err(Refusal::UrlHasCredentials)
        );
    }
}
