//! `renderhook keys rotate-master`

use std::{os::unix::fs::MetadataExt, path::PathBuf};

use anyhow::{Context, Result, bail, ensure};
use renderhook::server::{
    DataFolder,
    secrets::{MASTER_KEY, PREVIOUS_MASTER_KEY, parse_master_keys},
};
use renderhook_model::Clock;
use renderhook_service::{KeyRotation, random_secret};
use renderhook_store::{Database, Error, Store};
use secrecy::ExposeSecret;

use crate::cli::{client::spinner, output, transfer::Source, variables::secret};

pub const HELP: &str = "It generates a new key into the data folder. If you keep the key elsewhere, give the new one as \
    RENDERHOOK_MASTER_KEY and the old one as RENDERHOOK_PREVIOUS_MASTER_KEY. If it is interrupted, run it again or start the server.";

pub async fn run(data: PathBuf) -> Result<()> {
    let source = Source::find(data, None)?;
    // Files that root wrote would keep the server's user from starting.
    let file = source.database.metadata();
    ensure!(
        file.with_context(|| source.cannot_read())?.uid() == rustix::process::geteuid().as_raw(),
        "run this as the user who owns {}",
        source.database.display()
    );
    let database = Database::Sqlite(source.database.clone());
    let store = match Store::open(database, Clock::default()).await {
        Err(Error::InUse) => bail!("the server is running; stop it first"),
        opened => opened.with_context(|| source.cannot_read())?,
    };
    let progress = spinner("Re-encrypting");
    let rotated = rotate(&store, &source.folder).await;
    store.close().await;
    drop(progress);
    output::line(format!(
        "Replaced the master key. Keep a copy of the new one, and take a new backup.\n\
         Links that the old key signed work until you {}.",
        rotated?
    ))
}

/// Returns how to be rid of the old key.
async fn rotate(store: &Store, folder: &DataFolder) -> Result<String> {
    match (secret(MASTER_KEY)?, secret(PREVIOUS_MASTER_KEY)?) {
        (None, None) => {
            rotate_in_folder(store, folder).await?;
            let file = folder.path(DataFolder::PREVIOUS_MASTER_KEY);
            Ok(format!("delete {}", file.display()))
        }
        (Some(new), Some(old)) if new.expose_secret() != old.expose_secret() => {
            let keys = parse_master_keys(&new, Some(&old))?;
            let rotation = KeyRotation::prepare(store, &keys).await?;
            rotation.run_alone().await?;
            Ok(format!("start the server without {PREVIOUS_MASTER_KEY}"))
        }
        _ => bail!(
            "set {MASTER_KEY} to a new key (`openssl rand -hex 32` makes one), and {PREVIOUS_MASTER_KEY} to the old one"
        ),
    }
}

async fn rotate_in_folder(store: &Store, folder: &DataFolder) -> Result<()> {
    let current = folder.read_secret(DataFolder::MASTER_KEY)?.with_context(|| {
        format!("the master key is not in the data folder; set {MASTER_KEY} to a new key, and {PREVIOUS_MASTER_KEY} to the old one")
    })?;
    let previous = folder.read_secret(DataFolder::PREVIOUS_MASTER_KEY)?;
    let keys = parse_master_keys(&current, previous.as_ref())?;
    let mut rotation = KeyRotation::prepare(store, &keys).await?;
    if !rotation.is_unfinished() {
        ensure!(
            previous.is_none_or(|previous| previous.expose_secret() == current.expose_secret()),
            "the master key has already been replaced; to replace it again, first delete {}, which ends the links that the old key signed",
            folder.path(DataFolder::PREVIOUS_MASTER_KEY).display()
        );
        let new = random_secret("");
        // In this order, the folder has the key that opens the store at every moment.
        folder
            .write_line(DataFolder::PREVIOUS_MASTER_KEY, current.expose_secret())
            .and_then(|()| folder.write_line(DataFolder::MASTER_KEY, &new))
            .with_context(|| format!("cannot write the keys to {}", folder.0.display()))?;
        let keys = parse_master_keys(&new.into(), Some(&current))?;
        rotation = KeyRotation::prepare(store, &keys).await?;
    }
    Ok(rotation.run_alone().await?)
}
