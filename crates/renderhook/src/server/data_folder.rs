//! The folder of an embedded store, and the one-line files in it.

use std::{
    fs::{self, DirBuilder, File, Permissions, TryLockError},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use secrecy::SecretString;
use url::Url;

pub struct DataFolder(pub PathBuf);

impl DataFolder {
    pub const API_KEY: &str = "api-key";
    pub const DATABASE: &str = "renderhook.db";
    pub const FILES: &str = "files";
    pub const MASTER_KEY: &str = "master-key";
    pub const OPERATOR_KEY: &str = "operator-key";
    /// Left by `renderhook keys rotate-master`.
    pub const PREVIOUS_MASTER_KEY: &str = "previous-master-key";
    pub const PUBLISH_KEY: &str = "publish-key";
    /// Left by `renderhook move`.
    pub const MOVED: &str = "moved-to-postgresql";
    /// Where the server listens, for client commands run beside it. It is locked while the server runs.
    const URL: &str = "url";

    /// Makes it if it is missing. A new or empty folder becomes its owner's alone.
    pub fn create(path: &Path) -> Result<Self> {
        let create = || -> io::Result<()> {
            DirBuilder::new().recursive(true).mode(0o700).create(path)?;
            if fs::read_dir(path)?.next().is_none() {
                // A mounted volume may belong to someone else; the files in it are private all the same.
                fs::set_permissions(path, Permissions::from_mode(0o700)).ok();
            }
            Ok(())
        };
        create().with_context(|| format!("cannot use {} as the data folder", path.display()))?;
        Ok(Self(path.into()))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    /// The address holds for as long as the returned file is open.
    pub(super) fn announce(&self, url: &str) -> io::Result<File> {
        self.write_line(Self::URL, url)?;
        let file = File::open(self.path(Self::URL))?;
        file.lock()?;
        Ok(file)
    }

    /// `None` unless its server is running: any other program may have the port by now, and must not get the keys.
    pub fn running_at(&self) -> Result<Option<Url>> {
        let path = self.path(Self::URL);
        let file = match File::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => opened.with_context(|| format!("cannot read {}", path.display()))?,
        };
        let is_running = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
        is_running
            .then(|| Ok(io::read_to_string(file)?.trim().parse()?))
            .transpose()
    }

    /// A store that has moved would send its waiting events a second time, and a backup of it would be out of date.
    pub fn refuse_if_moved(&self) -> Result<()> {
        let mark = self.path(Self::MOVED);
        ensure!(
            !mark.exists(),
            "this store has moved to PostgreSQL, so use --database-url and pg_dump; to go back to it as it was then, \
             delete {}",
            mark.display()
        );
        Ok(())
    }

    pub fn read_secret(&self, name: &str) -> Result<Option<SecretString>> {
        match fs::read_to_string(self.path(name)) {
            Ok(text) => Ok(Some(text.trim_start_matches('\u{feff}').trim().into())),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => {
                Err(error).with_context(|| format!("cannot read {}", self.path(name).display()))
            }
        }
    }

    /// All or nothing, for the owner alone, and on disk when this returns.
    pub fn write_line(&self, name: &str, line: &str) -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
        writeln!(file, "{line}")?;
        file.as_file().sync_all()?;
        file.persist(self.path(name))?;
        File::open(&self.0)?.sync_all()
    }
}
