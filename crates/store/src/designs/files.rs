//! Reads the content of uploads and of brand kits' files.

use renderhook_model::{AccountSeq, AssetId, BrandKitSeq};
use serde::Deserialize;

use crate::{db::params, error::Result, store::Store};

/// A PostgreSQL connection keeps a buffer as large as its largest row, so larger files are read in slices.
const SLICE_BYTES: usize = 2 << 20;

pub struct AssetFile {
    pub media_type: String,
    pub content: Vec<u8>,
}

#[derive(Deserialize)]
struct FileRow {
    media_type: String,
    byte_size: usize,
    #[serde(with = "serde_bytes")]
    content: Option<Vec<u8>>,
}

impl Store {
    /// For a job that has been accepted: also an upload that was deleted since, or a file that has left its kit.
    pub async fn asset_file(&self, account: AccountSeq, id: AssetId) -> Result<Option<AssetFile>> {
        let if_small = format!("CASE WHEN byte_size <= {SLICE_BYTES} THEN content END");
        let Some(file) = self.file_row(account, id, &if_small).await? else {
            return Ok(None);
        };
        let content = match file.content {
            Some(content) => Some(content),
            None => self.large_content(account, id, file.byte_size).await?,
        };
        Ok(content.map(|content| AssetFile {
            media_type: file.media_type,
            content,
        }))
    }

    /// Also one that has been replaced, until it is erased.
    pub async fn brand_file(
        &self,
        account: AccountSeq,
        kit: BrandKitSeq,
        id: AssetId,
    ) -> Result<Option<AssetFile>> {
        let sql = "SELECT id FROM brand_assets WHERE kit = $1 AND id = $2";
        let in_kit = self.read().await?.find(sql, &params![kit, id]).await?;
        match in_kit {
            Some(id) => self.asset_file(account, id).await,
            None => Ok(None),
        }
    }

    /// `None` if the file is erased meanwhile. Its content never changes.
    async fn large_content(
        &self,
        account: AccountSeq,
        id: AssetId,
        byte_size: usize,
    ) -> Result<Option<Vec<u8>>> {
        let _permit = self.large_file_permit(account).await;
        let mut content = Vec::with_capacity(byte_size);
        for start in (1..=byte_size).step_by(SLICE_BYTES) {
            let slice = format!("substr(content, {start}, {SLICE_BYTES})");
            let row = self.file_row(account, id, &slice).await?;
            let Some(slice) = row.and_then(|row| row.content) else {
                return Ok(None);
            };
            content.extend(slice);
        }
        Ok(Some(content))
    }

    /// `content` is an SQL expression.
    async fn file_row(
        &self,
        account: AccountSeq,
        id: AssetId,
        content: &str,
    ) -> Result<Option<FileRow>> {
        let sql = ["image_assets", "brand_assets"]
            .map(|table| {
                format!(
                    "SELECT media_type, byte_size, {content} AS content FROM {table} WHERE account = $1 AND id = $2"
                )
            })
            .join(" UNION ALL ");
        self.read().await?.find(&sql, &params![account, id]).await
    }
}
