//! Uploaded images. A document can name a brand kit's files in the same way, so the lookups by id cover both.

use renderhook_model::{AccountSeq, AssetId, AssetSeq, ImageAsset, ImageAssetType, Time};
use serde::Deserialize;

use super::deleted_files::UPLOADS;
use crate::{db::params, error::Result, store::Store};

const COLUMNS: &str = "seq, id, media_type, byte_size, width, height, created_at";

pub struct NewImageAsset<'a> {
    pub media_type: ImageAssetType,
    /// Width and height.
    pub size: Option<(i64, i64)>,
    pub content: &'a [u8],
}

#[derive(Clone, Deserialize)]
pub struct AssetInfo {
    pub id: AssetId,
    pub media_type: String,
    pub byte_size: usize,
}

#[derive(Deserialize)]
struct ImageRow {
    seq: AssetSeq,
    id: AssetId,
    media_type: ImageAssetType,
    byte_size: i64,
    width: Option<i64>,
    height: Option<i64>,
    created_at: Time,
}

impl From<ImageRow> for ImageAsset {
    fn from(row: ImageRow) -> Self {
        Self {
            seq: row.seq,
            id: row.id,
            reference: format!("asset://{}", row.id),
            media_type: row.media_type,
            byte_size: row.byte_size,
            width: row.width,
            height: row.height,
            created_at: row.created_at,
        }
    }
}

impl Store {
    pub async fn add_image_asset(
        &self,
        account: AccountSeq,
        new: NewImageAsset<'_>,
    ) -> Result<ImageAsset> {
        let mut tx = self.begin(account).await?;
        tx.use_storage(account, new.content.len() as i64).await?;
        let seq: AssetSeq = tx.new_seq().await?;
        let sql = format!(
            "INSERT INTO image_assets (seq, id, account, media_type, width, height, created_at, byte_size, content)
             VALUES ($1, $2, $3, $4, $5, $6, $7, length($8), $8) RETURNING {COLUMNS}"
        );
        let (width, height) = new.size.unzip();
        let id = AssetId::random();
        let media_type = new.media_type.as_str();
        let params = params![
            seq,
            id,
            account,
            media_type,
            width,
            height,
            tx.now,
            new.content
        ];
        let row: ImageRow = tx.one(&sql, &params).await?;
        tx.commit().await?;
        Ok(row.into())
    }

    /// Newest first.
    pub async fn image_assets(
        &self,
        account: AccountSeq,
        before: AssetSeq,
        limit: i64,
    ) -> Result<Vec<ImageAsset>> {
        let sql = format!(
            "SELECT {COLUMNS} FROM image_assets WHERE account = $1 AND seq < $2 AND deleted_at IS NULL
             ORDER BY seq DESC LIMIT $3"
        );
        let params = params![account, before, limit];
        let rows: Vec<ImageRow> = self.read().await?.query(&sql, &params).await?;
        Ok(rows.into_iter().map(Into::into).collect())
    }

    /// False if there is no such upload.
    pub async fn delete_image_asset(&self, account: AccountSeq, id: AssetId) -> Result<bool> {
        let mut tx = self.begin(account).await?;
        let existed = tx.delete_file(UPLOADS, account, id).await?;
        tx.commit().await?;
        Ok(existed)
    }

    /// Those of the distinct `ids` that a new document of this account may use.
    pub async fn usable_assets(
        &self,
        account: AccountSeq,
        ids: &[AssetId],
    ) -> Result<Vec<AssetInfo>> {
        let keys: Vec<_> = ids.iter().map(|id| params![*id, account]).collect();
        let mut conn = self.read().await?;
        let sql = "SELECT id, media_type, byte_size FROM image_assets WHERE deleted_at IS NULL AND (id, account) IN {rows}";
        let uploads = conn.defer_query_rows(sql, &keys)?;
        let sql = "SELECT id, media_type, byte_size FROM brand_assets
                   WHERE kit IS NOT NULL AND place IS NOT NULL AND (id, account) IN {rows}";
        let mut found: Vec<AssetInfo> = conn.query_rows(sql, &keys).await?;
        found.extend(conn.receive::<AssetInfo>(uploads).await?);
        Ok(found)
    }
}
