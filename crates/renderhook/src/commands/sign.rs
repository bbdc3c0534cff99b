use std::path::PathBuf;

use anyhow::Result;
use renderhook_receiver::unix_seconds;
use renderhook_signature::thirds_signature;

use crate::cli::{input, output, variables};

#[derive(clap::Args)]
#[command(
    after_help = "The secret comes from RENDERHOOK_WEBHOOK_SECRET. Two, with a comma between, give the header \
    of a rotation.\n\nExample:\n  curl localhost:3000 --data-binary @event.json -H 'Content-Type: application/json' \
    \\\n    -H \"Thirds-Signature: $(renderhook sign event.json)\""
)]
pub struct Args {
    /// The body, signed byte for byte; - is standard input
    #[arg(default_value = "-")]
    file: PathBuf,
    /// Sign for this Unix time instead of now
    #[arg(long, value_name = "SECONDS")]
    timestamp: Option<u64>,
}

pub fn run(args: Args) -> Result<()> {
    let keys = variables::signing_keys(&variables::required_webhook_secrets()?);
    let body = input::bytes(&args.file)?;
    output::line(thirds_signature(
        &keys,
        args.timestamp.unwrap_or_else(unix_seconds),
        &body,
    ))
}
