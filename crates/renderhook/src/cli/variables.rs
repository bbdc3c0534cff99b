//! `RENDERHOOK_` variables: one for each flag, and the secrets, which have no flags.

use std::env::{self, VarError};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use clap::builder::BoolishValueParser;
use clap::{Arg, ArgAction, Command};
use secrecy::{ExposeSecret, SecretString};

use super::input;

pub const WEBHOOK_SECRET: &str = "RENDERHOOK_WEBHOOK_SECRET";

/// `--log-level` reads `RENDERHOOK_LOG_LEVEL`, and so on in every subcommand, unless a flag names its own variable.
pub fn give_each_flag_a_variable(command: Command) -> Command {
    command
        .mut_args(give_variable)
        .mut_subcommands(give_each_flag_a_variable)
}

fn give_variable(mut flag: Arg) -> Arg {
    let Some(long) = flag.get_long() else {
        return flag;
    };
    let usual = format!("RENDERHOOK_{}", long.to_uppercase().replace('-', "_"));
    if flag.get_env().is_none_or(|named| *named == *usual) {
        // Help states the rule once, and lists only the exceptions.
        flag = flag.env(&*usual.leak()).hide_env(true);
    }
    if matches!(flag.get_action(), ArgAction::SetTrue) {
        flag = flag.value_parser(BoolishValueParser::new());
    }
    // A database URL holds a password.
    flag.hide_env_values(true)
}

/// The variable `name`, or else the file that `<name>_FILE` names, exactly as written.
pub fn untrimmed_secret(name: &str) -> Result<Option<SecretString>> {
    match (env::var(name), env::var_os(format!("{name}_FILE"))) {
        (Err(VarError::NotUnicode(_)), _) => bail!("{name} is not UTF-8 text"),
        (Ok(_), Some(_)) => bail!("both {name} and {name}_FILE are set; keep one"),
        (Ok(value), None) => Ok(Some(value.into())),
        (Err(_), Some(path)) => Ok(Some(
            input::text(Path::new(&path))
                .with_context(|| format!("{name}_FILE"))?
                .into(),
        )),
        (Err(_), None) => Ok(None),
    }
}

/// A secret without the whitespace that pasting adds. An empty one is refused.
pub fn secret(name: &str) -> Result<Option<SecretString>> {
    let Some(value) = untrimmed_secret(name)? else {
        return Ok(None);
    };
    let value = value.expose_secret().trim();
    let source = if env::var_os(name).is_some() {
        name.into()
    } else {
        format!("the file in {name}_FILE")
    };
    ensure!(!value.is_empty(), "{source} is empty");
    Ok(Some(value.into()))
}

/// The signing secrets, which are separated by commas or line breaks.
pub fn webhook_secrets() -> Result<Option<Vec<SecretString>>> {
    let Some(list) = secret(WEBHOOK_SECRET)? else {
        return Ok(None);
    };
    let secrets: Vec<SecretString> = list
        .expose_secret()
        .split([',', '\r', '\n'])
        .map(str::trim)
        .filter(|s| !s.is_empty())
        .map(Into::into)
        .collect();
    ensure!(!secrets.is_empty(), "{WEBHOOK_SECRET} is empty");
    Ok(Some(secrets))
}

pub fn required_webhook_secrets() -> Result<Vec<SecretString>> {
    webhook_secrets()?.with_context(|| {
        format!("set {WEBHOOK_SECRET} to the signing secret that `renderhook webhooks create` or `listen` printed")
    })
}

pub fn signing_keys(secrets: &[SecretString]) -> Vec<renderhook_signature::Key> {
    secrets
        .iter()
        .map(|secret| renderhook_signature::Key::new(secret.expose_secret()))
        .collect()
}
