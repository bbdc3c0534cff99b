//! The folder that holds everything one browser writes.

use std::{
    fs::{self, File},
    io,
    path::Path,
};

use tempfile::TempDir;

const PREFIX: &str = "renderhook-browser-";
const LOCK: &str = "in-use";

/// Removed on drop. Locked meanwhile, so that one left by a killed server can be told from a live one.
pub(super) struct Profile {
    folder: TempDir,
    _lock: File,
}

impl Profile {
    pub fn create(parent: &Path) -> io::Result<Self> {
        remove_abandoned(parent)?;
        let owner_only = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let folder = tempfile::Builder::new()
            .prefix(PREFIX)
            .permissions(owner_only)
            .tempdir_in(parent)?;
        // Locked before it gets its name, or another server could take the folder for abandoned.
        let lock = tempfile::NamedTempFile::new_in(&folder)?;
        lock.as_file().lock()?;
        Ok(Self {
            _lock: lock.persist(folder.path().join(LOCK))?,
            folder,
        })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

fn remove_abandoned(parent: &Path) -> io::Result<()> {
    for entry in fs::read_dir(parent)?.flatten() {
        let is_profile = entry.file_name().to_string_lossy().starts_with(PREFIX);
        if is_profile
            && File::open(entry.path().join(LOCK)).is_ok_and(|lock| lock.try_lock().is_ok())
        {
            // Another server may be removing it too.
            let _ = fs::remove_dir_all(entry.path());
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_abandoned_profile_is_removed_and_a_live_one_kept() {
        let parent = tempfile::tempdir().unwrap();
        let live = Profile::create(parent.path()).unwrap();
        let abandoned = parent.path().join(format!("{PREFIX}old"));
        fs::create_dir(&abandoned).unwrap();
        File::create(abandoned.join(LOCK)).unwrap();

        let _next = Profile::create(parent.path()).unwrap();
        assert!(live.path().exists());
        assert!(!abandoned.exists());
    }
}
