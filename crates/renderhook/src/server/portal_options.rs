//! The flags that brand the portal and let other sites frame it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use renderhook_model::{BrandAssetKind, BrandAssetType};
use renderhook_service::{Portal, PortalLogo};
use url::{Host, Url};

use super::options::parse_origin;

const MAX_LOGO_BYTES: u64 = 1 << 20;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Portal")]
pub struct PortalOptions {
    /// Your product's name, which customers see in the portal
    #[arg(long, value_name = "NAME")]
    portal_name: Option<String>,
    /// Your logo: a PNG, JPEG, WebP or SVG file of up to 1 MiB
    #[arg(long, value_name = "FILE")]
    portal_logo: Option<PathBuf>,
    /// The colour of buttons and links, such as '#0a7d55'
    #[arg(long, alias = "portal-color", value_name = "HEX", value_parser = parse_colour)]
    portal_colour: Option<[u8; 3]>,
    /// The sites that may show the portal in a frame
    #[arg(long, value_name = "URL,…", value_delimiter = ',', value_parser = parse_framing_origin)]
    portal_origins: Vec<String>,
}

impl PortalOptions {
    pub(super) fn settings(&self, public_url: Option<&str>) -> Result<Portal> {
        ensure!(
            self.portal_origins.is_empty() || public_url.is_none_or(is_secure_context),
            "--portal-origins needs an https:// --public-url, because browsers keep no other cookie in a frame"
        );
        let read = |path: &Path| {
            read_logo(path).with_context(|| format!("cannot use --portal-logo {}", path.display()))
        };
        Ok(Portal {
            name: self
                .portal_name
                .clone()
                .filter(|name| !name.trim().is_empty()),
            logo: self.portal_logo.as_deref().map(read).transpose()?,
            colour: self.portal_colour,
            origins: self.portal_origins.clone(),
        })
    }
}

/// Browsers treat loopback as secure.
fn is_secure_context(origin: &str) -> bool {
    Url::parse(origin).is_ok_and(|url| match url.host() {
        _ if url.scheme() == "https" => true,
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        Some(Host::Domain(name)) => name.rsplit('.').next() == Some("localhost"),
        None => false,
    })
}

fn read_logo(path: &Path) -> Result<PortalLogo> {
    ensure!(
        path.metadata()?.len() <= MAX_LOGO_BYTES,
        "it is larger than 1 MiB"
    );
    let content = std::fs::read(path)?;
    let media_type = BrandAssetType::of(&content)
        .filter(|media_type| media_type.kind() == BrandAssetKind::Logo)
        .context("it is not a PNG, JPEG, WebP or SVG image")?;
    Ok(PortalLogo {
        media_type: media_type.as_str(),
        content: content.into(),
    })
}

fn parse_colour(text: &str) -> Result<[u8; 3], &'static str> {
    let digits = text.trim().trim_start_matches('#');
    let digits: String = match digits.len() {
        3 => digits.chars().flat_map(|digit| [digit, digit]).collect(),
        _ => digits.into(),
    };
    hex::FromHex::from_hex(digits).map_err(|_| "write six hexadecimal digits, such as '#0a7d55'")
}

/// It goes into a header, where `;` and `,` would start another directive.
fn parse_framing_origin(text: &str) -> Result<String, String> {
    let origin = parse_origin(text.trim())?;
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b":/.-*".contains(&byte);
    match origin.bytes().all(is_plain) {
        true => Ok(origin),
        false => Err("write a host name of letters, digits, dots and hyphens".into()),
    }
}
