//! The flags of `renderhook serve`.

use std::{
    net::{IpAddr, SocketAddr},
    path::PathBuf,
    time::Duration,
};

use ipnet::IpNet;
use renderhook_model::RetrySchedule;
use url::Url;

#[derive(Clone, clap::Parser)]
pub struct Options {
    /// Folder for the SQLite file, rendered files and generated keys
    #[arg(long, value_name = "DIR", default_value = "./renderhook-data")]
    pub data: PathBuf,
    /// Address of the API and the dashboard
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080", value_parser = parse_address)]
    pub listen: SocketAddr,
    /// Origin at which customers reach this server [default: as last given on PostgreSQL, or from --listen]
    #[arg(long, value_name = "URL", value_parser = parse_origin)]
    pub public_url: Option<String>,
    /// A postgres:// URL, for several nodes; best given as its variable [default: SQLite in --data]
    #[arg(long, value_name = "URL")]
    pub database_url: Option<String>,
    /// Where rendered files go: file:///path or s3://bucket/prefix [default: a folder in --data]
    #[arg(long, value_name = "URL")]
    pub files_url: Option<String>,
    /// What this node does
    #[arg(
        long,
        value_name = "ROLE,…",
        value_delimiter = ',',
        default_value = "api,deliver,render"
    )]
    pub roles: Vec<Role>,

    /// Networks trusted as destinations, on any port and over HTTP too
    #[arg(long, value_name = "CIDR,…", value_delimiter = ',', value_parser = parse_network, help_heading = "Delivery")]
    pub allow_egress: Vec<IpNet>,
    /// The HTTPS ports that may be reached on public addresses
    #[arg(
        long,
        value_name = "PORT,…",
        value_delimiter = ',',
        default_value = "443",
        help_heading = "Delivery"
    )]
    #[arg(value_parser = |text: &str| text.trim().parse::<std::num::NonZeroU16>().map(u16::from))]
    pub egress_ports: Vec<u16>,
    /// An HTTP proxy that deliveries and assets are tunnelled through; with a password, best given as its variable
    #[arg(long, value_name = "URL", help_heading = "Delivery")]
    pub egress_proxy: Option<String>,
    /// PEM file of extra trusted root certificates
    #[arg(long, value_name = "FILE", help_heading = "Delivery")]
    pub egress_ca: Option<PathBuf>,
    /// The seven waits between eight attempts [default: as last given on PostgreSQL, or 10s,2m,30m,3h,5h,7h,8h]
    #[arg(long, value_name = "D,…",  value_parser = parse_schedule, help_heading = "Delivery")]
    pub retry_schedule: Option<RetrySchedule>,
    /// Longest pause between attempts to a destination that keeps failing
    #[arg(long, value_name = "D", default_value = "15m", value_parser = parse_duration, help_heading = "Delivery")]
    pub probe_pause: Duration,
    /// How long events and attempts are retained [default: as last given, or 30d]
    #[arg(long, value_name = "D",  value_parser = parse_duration, help_heading = "Delivery")]
    pub event_retention: Option<Duration>,

    /// Most requests a second to this node with one account's own keys and sessions; 0 for no limit
    #[arg(
        long,
        value_name = "N",
        default_value_t = 1000,
        help_heading = "Accounts"
    )]
    pub account_rate_limit: u32,
    /// Most storage for one account's templates, brand kits and images, in MiB; 0 for no limit
    #[arg(
        long,
        value_name = "MIB",
        default_value_t = 1024,
        help_heading = "Accounts"
    )]
    pub account_storage: u32,

    #[command(flatten)]
    pub render: super::RenderOptions,
    #[command(flatten)]
    pub portal: super::portal_options::PortalOptions,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Role {
    Api,
    Deliver,
    Render,
}

pub(super) fn parse_duration(text: &str) -> Result<Duration, String> {
    const LONGEST: Duration = Duration::from_secs(100 * 365 * 24 * 3600);
    let duration = humantime::parse_duration(text.trim())
        .ok()
        .filter(|duration| *duration <= LONGEST);
    duration.ok_or_else(|| "write a number and a unit, such as 50ms, 10s, 2m, 3h or 30d".into())
}

pub fn parse_address(text: &str) -> Result<SocketAddr, String> {
    text.parse()
        .map_err(|_| "write an IP address and a port, such as 127.0.0.1:8080 or [::]:8080".into())
}

fn parse_schedule(text: &str) -> Result<RetrySchedule, String> {
    let waits = text
        .split(',')
        .map(parse_duration)
        .collect::<Result<Vec<_>, _>>()?;
    waits
        .try_into()
        .map(RetrySchedule)
        .map_err(|waits: Vec<_>| format!("give seven waits, not {}", waits.len()))
}

pub(super) fn parse_network(text: &str) -> Result<IpNet, String> {
    let text = text.trim();
    let network = text
        .parse()
        .or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
    network.map_err(|_| "write a network such as 10.0.0.0/8, or one address".into())
}

pub(super) fn parse_origin(text: &str) -> Result<String, String> {
    let url = Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"));
    let origin = url
        .map(|url| (url.origin().ascii_serialization(), url))
        .filter(|(origin, url)| url.as_str() == format!("{origin}/"));
    origin.map(|(origin, _)| origin).ok_or_else(|| {
        "write a scheme and a host with no path, such as https://hooks.example.com".into()
    })
}
