//! What `backup` and `move` share: the embedded store that they read, and their progress.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use renderhook::server::{DataFolder, secrets::parse_master_keys};
use renderhook_service::Files;
use renderhook_store::EmbeddedStore;
use rustix::{fs::Mode, process::umask};

pub struct Source {
    pub folder: DataFolder,
    pub database: PathBuf,
    files_url: Option<String>,
}

impl Source {
    pub fn find(data: PathBuf, files_url: Option<&str>) -> Result<Self> {
        // Copies are as private as what they copy.
        umask(Mode::RWXG | Mode::RWXO);
        let folder = DataFolder(data);
        let database = folder.path(DataFolder::DATABASE);
        ensure!(
            // A folder that may not be read gets its own error when the store is opened.
            database.try_exists().unwrap_or(true),
            "there is no embedded store in {}; name the server's folder with --data (for PostgreSQL, use pg_dump)",
            folder.0.display()
        );
        folder.refuse_if_moved()?;
        Ok(Self {
            folder,
            database,
            files_url: files_url.map(Into::into),
        })
    }

    pub fn cannot_read(&self) -> String {
        format!("cannot read {}", self.database.display())
    }

    /// Whether the folder's master key files open `store`. After a rotation by variables, they hold retired keys.
    pub fn has_master_keys_of(&self, store: &EmbeddedStore) -> Result<bool> {
        let Some(current) = self.folder.read_secret(DataFolder::MASTER_KEY)? else {
            return Ok(false);
        };
        let previous = self.folder.read_secret(DataFolder::PREVIOUS_MASTER_KEY)?;
        let needed = store.needed_master_keys()?;
        let keys = parse_master_keys(&current, previous.as_ref());
        Ok(keys.is_ok_and(|keys| needed.iter().all(|id| keys.has(id))))
    }

    /// Returns the names that it could not find.
    pub async fn copy_files(&self, target: &Files, names: Vec<String>) -> Result<Vec<String>> {
        let files = match &self.files_url {
            Some(url) => Files::at_url(url)?,
            None => Files::in_folder(&self.folder.path(DataFolder::FILES))?,
        };
        let progress = progress_bar("Copying files", names.len() as u64);
        Ok(files.copy_to(target, names, || progress.inc(1)).await?)
    }
}

/// Shows on a terminal only, and clears itself when dropped.
pub fn progress_bar(message: &'static str, total: u64) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{msg} {wide_bar} {human_pos}/{human_len}, {eta} left");
    ProgressBar::new(total)
        .with_style(style.expect("the template is valid"))
        .with_message(message)
}

pub fn counted(count: u64, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        indicatif::HumanCount(count),
        if count == 1 { "" } else { "s" }
    )
}
