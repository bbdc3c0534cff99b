//! `renderhook backup`

use std::{
    collections::HashSet,
    fs::{self, File},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use renderhook::server::{DataFolder, secrets::MASTER_KEY};
use renderhook_service::Files;
use renderhook_store::EmbeddedStore;
use secrecy::ExposeSecret;
use tempfile::TempDir;

use crate::cli::{
    client::{SERVER_FOLDER, spinner},
    output, shutdown,
    transfer::{self, Source},
};

#[derive(clap::Args)]
#[command(
    after_help = "The copy is a data folder: to restore it, run `renderhook serve --data` on it or on a copy of it."
)]
pub struct Args {
    /// A new or empty folder for the copy
    #[arg(value_name = "DIR")]
    to: PathBuf,
    /// The server's data folder; the server may be running
    #[arg(long, value_name = "DIR", default_value = SERVER_FOLDER)]
    data: PathBuf,
    /// The server's --files-url, if it has one
    #[arg(long, value_name = "URL")]
    files_url: Option<String>,
}

pub async fn run(
    Args {
        to,
        data,
        files_url,
    }: Args,
) -> Result<()> {
    let source = Source::find(data, files_url.as_deref())?;
    let live = EmbeddedStore::open(&source.database).with_context(|| source.cannot_read())?;
    let is_free =
        !to.exists() || fs::read_dir(&to).is_ok_and(|mut entries| entries.next().is_none());
    ensure!(
        is_free,
        "{} is not an empty folder; name a new one for each backup",
        to.display()
    );
    let stop = shutdown::on_signal()?;
    let target = DataFolder::create(&to)?;
    // Removed on any failure, so that half a backup is never taken for a whole one.
    let unfinished =
        TempDir::with_prefix_in("unfinished-", &to).with_context(|| cannot_write(&to))?;
    let copy = DataFolder(unfinished.path().into());
    let copied = stop
        .run_until_cancelled(copy_store(&source, &live, &copy))
        .await
        .context("it was interrupted")?;
    let (files, lost) = copied.with_context(|| cannot_write(&to))?;
    finish(&copy, &target).with_context(|| cannot_write(&to))?;

    ensure!(
        lost == 0,
        "{lost} of {files} rendered files are missing, so the backup in {} lacks them; \
         if the server has a --files-url, give it here too",
        to.display()
    );
    if !target.path(DataFolder::MASTER_KEY).exists() {
        eprintln!(
            "The master key is not in the data folder. To restore this copy, you need {MASTER_KEY} too."
        );
    }
    output::line(format!(
        "Backed up the store and {} to {}",
        transfer::counted(files as u64, "file"),
        to.display()
    ))
}

/// Returns how many files the store has, and how many of them are missing.
async fn copy_store(
    source: &Source,
    live: &EmbeddedStore,
    copy: &DataFolder,
) -> Result<(usize, usize)> {
    let progress = spinner("Copying the store");
    let database = copy.path(DataFolder::DATABASE);
    live.snapshot(&database)?;
    drop(progress);
    // Files come second: each was on disk before the snapshot could name it.
    let names = EmbeddedStore::open(&database)?.retained_files()?;
    let count = names.len();
    let missing = source
        .copy_files(&Files::in_folder(&copy.path(DataFolder::FILES))?, names)
        .await?;
    let still_retained = if missing.is_empty() {
        HashSet::new()
    } else {
        live.retained_files()?.into_iter().collect()
    };
    let (lost, deleted_since): (Vec<_>, Vec<_>) = missing
        .into_iter()
        .partition(|name| still_retained.contains(name));
    EmbeddedStore::note_deleted_files(&database, &deleted_since)?;
    let mut key_files = vec![
        DataFolder::OPERATOR_KEY,
        DataFolder::PUBLISH_KEY,
        DataFolder::API_KEY,
    ];
    if source.has_master_keys_of(&EmbeddedStore::open(&database)?)? {
        key_files.extend([DataFolder::MASTER_KEY, DataFolder::PREVIOUS_MASTER_KEY]);
    }
    for name in key_files {
        if let Some(key) = source.folder.read_secret(name)? {
            copy.write_line(name, key.expose_secret())?;
        }
    }
    Ok((count - deleted_since.len(), lost.len()))
}

/// The database goes last, so a folder that has it has everything.
fn finish(copy: &DataFolder, target: &DataFolder) -> std::io::Result<()> {
    let mut names = fs::read_dir(&copy.0)?
        .map(|entry| Ok(entry?.file_name()))
        .collect::<std::io::Result<Vec<_>>>()?;
    names.sort_by_key(|name| name == DataFolder::DATABASE);
    for name in names {
        fs::rename(copy.0.join(&name), target.0.join(&name))?;
    }
    File::open(&target.0)?.sync_all()
}

fn cannot_write(folder: &Path) -> String {
    format!("cannot make a backup in {}", folder.display())
}
