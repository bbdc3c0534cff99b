//! Ties a shared store to its file storage, and carries files from one storage to another.
//!
//! The store names an empty file, its mark. A node that cannot find the mark is looking in the wrong place.

use bytes::{Bytes, BytesMut};
use futures_util::{StreamExt, TryStreamExt, stream};
use renderhook_store::Store;

use crate::{Files, FilesError, StartError};

/// The setting that holds the mark's name.
pub const FILES_MARK: &str = "files_mark";
const CONCURRENT_COPIES: usize = 16;

impl Files {
    /// Leaves a new mark, and returns its name.
    pub async fn mark(&self) -> Result<String, FilesError> {
        let name = format!("renderhook-store-{:016x}", rand::random::<u64>());
        self.put(&name, Bytes::new()).await?;
        Ok(name)
    }

    /// Copies those that `target` lacks, calling `copied` after each name. Returns the names that are in neither place.
    pub async fn copy_to(
        &self,
        target: &Files,
        names: Vec<String>,
        copied: impl Fn(),
    ) -> Result<Vec<String>, FilesError> {
        let copies = stream::iter(names).map(async |name| {
            // A file never changes once it has its name, so a copy that was interrupted resumes where it stopped.
            let is_there =
                target.get(&name).await?.is_some() || self.copy_one(target, &name).await?;
            copied();
            Ok((!is_there).then_some(name))
        });
        copies
            .buffer_unordered(CONCURRENT_COPIES)
            .filter_map(async |missing| missing.transpose())
            .try_collect()
            .await
    }

    async fn copy_one(&self, target: &Files, name: &str) -> Result<bool, FilesError> {
        let Some(chunks) = self.get(name).await? else {
            return Ok(false);
        };
        let content: BytesMut = chunks.try_collect().await?;
        target.put(name, content.freeze()).await?;
        Ok(true)
    }

    pub(crate) async fn check_shared_with(&self, store: &Store) -> Result<(), StartError> {
        let mark = match store.setting(FILES_MARK).await? {
            Some(mark) => mark,
            None => {
                // The file comes first, so a node that starts at the same moment finds whichever mark wins.
                let mine = self.mark().await?;
                let first = store.setting_or_insert(FILES_MARK, mine.as_bytes()).await?;
                if first != mine.as_bytes() {
                    self.remove(&mine).await.map_err(FilesError::from)?;
                }
                first
            }
        };
        let mark = String::from_utf8_lossy(&mark);
        if self.get(&mark).await.map_err(FilesError::from)?.is_none() {
            return Err(StartError::OtherFiles { mark: mark.into() });
        }
        // Every node stores or removes files, so it has to be allowed to write.
        Ok(self
            .put(&mark, Bytes::new())
            .await
            .map_err(FilesError::from)?)
    }
}
