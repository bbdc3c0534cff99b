//! Verifies as the libraries do. On failure, undoes each common mistake to find the cause.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use renderhook_receiver::unix_seconds;
use renderhook_signature::{Error, Key, TOLERANCE_SECONDS, verify};
use secrecy::ExposeSecret;
use serde_json::json;

use crate::cli::variables::{self, WEBHOOK_SECRET};
use crate::cli::{input, output};

#[derive(clap::Args)]
#[command(
    after_help = "The secret comes from RENDERHOOK_WEBHOOK_SECRET; several are separated by commas.\n\n\
    Example:\n  renderhook verify body.json --header 't=1800000000,v1=5257a8…'"
)]
pub struct Args {
    /// The request body as it arrived; - is standard input
    #[arg(default_value = "-")]
    file: PathBuf,
    /// The value of the Thirds-Signature header
    #[arg(long, value_name = "VALUE")]
    header: String,
    /// Judge the timestamp against this Unix time, such as when the request arrived
    #[arg(long, value_name = "SECONDS")]
    now: Option<u64>,
    /// Print the verdict as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<()> {
    let list = variables::untrimmed_secret(WEBHOOK_SECRET)?
        .with_context(|| format!("set {WEBHOOK_SECRET} to the destination's signing secret"))?;
    let secrets: Vec<_> = list.expose_secret().split(',').collect();
    let body = input::bytes(&args.file)?;
    let request = Request {
        body: &body,
        header: &args.header,
        secrets: &secrets,
    };

    let failure = request.failure(args.now.unwrap_or_else(unix_seconds));
    if args.json {
        let (cause, message) = failure.clone().unzip();
        output::line(json!({"valid": failure.is_none(), "cause": cause, "message": message}))?;
    }
    match failure {
        Some((_, message)) => bail!(message),
        None if args.json => Ok(()),
        None => output::line("The signature is valid."),
    }
}

#[derive(Clone, Copy)]
struct Request<'a> {
    body: &'a [u8],
    header: &'a str,
    secrets: &'a [&'a str],
}

impl Request<'_> {
    fn check(self, now: u64) -> Result<(), Error> {
        let keys: Vec<_> = self.secrets.iter().map(|secret| Key::new(secret)).collect();
        verify(self.body, self.header, &keys, now)
    }

    /// A stable name for the cause, and its explanation.
    fn failure(self, now: u64) -> Option<(&'static str, String)> {
        Some(match self.check(now).err()? {
            Error::NoSecret => ("secret", format!("{WEBHOOK_SECRET} is empty.")),
            Error::NoMatch => self.mismatch(now),
            Error::Clock { timestamp, now } => ("clock", self.clock(timestamp, now)),
            malformed => {
                let form = "Pass the header's value alone, without its name: t=UNIX_SECONDS,v1=64_HEX_DIGITS.";
                ("header", format!("{malformed}.\n{form}"))
            }
        })
    }

    fn clock(self, timestamp: u64, now: u64) -> String {
        let skew = timestamp.abs_diff(now);
        let spelled = humantime::format_duration(Duration::from_secs(skew));
        let side = if timestamp < now {
            "behind"
        } else {
            "ahead of"
        };
        let rest = match self.failure(timestamp) {
            None => format!(
                "The signature itself matches. Set the receiver's clock, or pass --now {timestamp} for a saved request."
            ),
            Some((_, also)) => format!("Besides, {also}"),
        };
        format!(
            "the timestamp is {skew} s ({spelled}) {side} the clock, and {TOLERANCE_SECONDS} s is the limit.\n{rest}"
        )
    }

    fn mismatch(self, now: u64) -> (&'static str, String) {
        let passes_with_secrets = |repair: fn(&str) -> &str| {
            let repaired: Vec<_> = self
                .secrets
                .iter()
                .flat_map(|list| list.lines())
                .map(repair)
                .collect();
            Request {
                secrets: &repaired,
                ..self
            }
            .check(now)
            .is_ok()
        };
        if passes_with_secrets(str::trim) {
            return (
                "secret",
                "the secret has stray whitespace, such as a newline. It matches once trimmed."
                    .into(),
            );
        }
        if passes_with_secrets(|secret| secret.trim().trim_matches(['"', '\''])) {
            return (
                "secret",
                "the secret has quotes around it. It matches without them.".into(),
            );
        }
        let whole = body_repairs(self.body)
            .into_iter()
            .find(|(_, body)| Request { body, ..self }.check(now).is_ok());
        if let Some((change, _)) = whole {
            return (
                "body",
                format!(
                    "the body changed after it was signed: {change}. Verify the bytes as received."
                ),
            );
        }
        if (Request {
            header: &self.header.to_ascii_lowercase(),
            ..self
        })
        .check(now)
        .is_ok()
        {
            return (
                "header",
                "the v1 value is in upper case. Signatures are lowercase hex.".into(),
            );
        }
        if self
            .secrets
            .iter()
            .all(|secret| secret.starts_with("thirds_sk_"))
        {
            return (
                "secret",
                "that is an API key. The signing secret starts with thirds_whsec_.".into(),
            );
        }
        (
            "no_match",
            format!("{}. The likely causes:\n{LIKELY_CAUSES}", Error::NoMatch),
        )
    }
}

const LIKELY_CAUSES: &str =
    "  - The secret is another destination's, or was rotated out more than 24 hours ago.
  - The secret is incomplete. The key is the whole string, thirds_whsec_ included.
  - The body was parsed and encoded again, or a proxy changed it.
  - The header and the body come from different requests.";

/// What the body would have been before each common mistake.
fn body_repairs(body: &[u8]) -> Vec<(&'static str, Vec<u8>)> {
    let text = String::from_utf8_lossy(body);
    let mut repairs = vec![
        (
            "a newline or space was added at its end",
            text.trim_end().into(),
        ),
        ("its final newline was removed", format!("{text}\n").into()),
        (
            "a byte-order mark was added",
            text.trim_start_matches('\u{feff}').into(),
        ),
        (
            "its line endings became CRLF",
            text.replace("\r\n", "\n").into(),
        ),
    ];
    let mut in_string = false;
    let mut escaped = false;
    let compact = body.iter().copied().filter(|&byte| {
        in_string ^= byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        in_string || !byte.is_ascii_whitespace()
    });
    repairs.push((
        "its JSON was formatted again, with other spacing",
        compact.collect(),
    ));
    repairs
}
