//! Brand kits. Their files are in the database too, so a backup or another node needs nothing more.

use renderhook_model::{
    AccountSeq, AssetId, AssetSeq, BrandAsset, BrandAssetType, BrandKit, BrandKitId, BrandKitSeq,
    MAX_ASSETS_IN_A_KIT, Time,
};
use serde::Deserialize;

use super::{archiving::ArchiveColumns, deleted_files::BRAND_FILES};
use crate::{
    db::{Value, params, space_separated},
    error::{Error, Result},
    store::Store,
    tx::Tx,
};

/// `None` leaves a field as it is.
#[derive(Default)]
pub struct BrandKitChanges {
    pub name: Option<String>,
    pub colours: Option<Vec<String>>,
    pub tone_guidance: Option<Option<String>>,
    pub archived: Option<bool>,
}

#[derive(Deserialize)]
struct KitRow {
    seq: BrandKitSeq,
    id: BrandKitId,
    name: String,
    #[serde(deserialize_with = "space_separated")]
    colours: Vec<String>,
    tone_guidance: Option<String>,
    created_at: Time,
    updated_at: Time,
    archive: ArchiveColumns,
}

#[derive(Deserialize)]
struct AssetRow {
    id: AssetId,
    kit: BrandKitSeq,
    media_type: BrandAssetType,
    byte_size: i64,
    created_at: Time,
}

impl KitRow {
    /// Picks its own from `assets`.
    fn into_kit(self, assets: &[AssetRow]) -> Result<BrandKit> {
        let assets = assets.iter().filter(|asset| asset.kit == self.seq);
        Ok(BrandKit {
            seq: self.seq,
            id: self.id,
            name: self.name,
            colours: self.colours,
            tone_guidance: self.tone_guidance,
            created_at: self.created_at,
            updated_at: self.updated_at,
            archived_at: self.archive.archived_at,
            archive_history: self.archive.history()?,
            assets: assets.map(BrandAsset::from).collect(),
        })
    }
}

impl From<&AssetRow> for BrandAsset {
    fn from(row: &AssetRow) -> Self {
        Self {
            id: row.id,
            kind: row.media_type.kind(),
            media_type: row.media_type,
            byte_size: row.byte_size,
            created_at: row.created_at,
        }
    }
}

const ASSET_COLUMNS: &str = "id, kit, media_type, byte_size, created_at";

impl Store {
    pub async fn create_brand_kit(
        &self,
        account: AccountSeq,
        name: String,
        colours: Vec<String>,
        tone_guidance: Option<String>,
    ) -> Result<BrandKit> {
        let mut tx = self.begin(account).await?;
        tx.use_storage_for_row(account, &[]).await?;
        let seq: BrandKitSeq = tx.new_seq().await?;
        let sql =
            "INSERT INTO brand_kits (seq, id, account, name, colours, tone_guidance, created_at, updated_at)
                   VALUES ($1, $2, $3, $4, $5, $6, $7, $7) RETURNING *";
        let params = params![
            seq,
            BrandKitId::random(),
            account,
            name,
            colours.join(" "),
            tone_guidance,
            tx.now
        ];
        let row: KitRow = tx.one(sql, &params).await?;
        tx.commit().await?;
        row.into_kit(&[])
    }

    pub async fn brand_kit(&self, account: AccountSeq, id: BrandKitId) -> Result<Option<BrandKit>> {
        Ok(self
            .select_kits("id = $2", &params![account, id])
            .await?
            .pop())
    }

    /// Newest first. `None` for `archived` matches every kit.
    pub async fn brand_kits(
        &self,
        account: AccountSeq,
        archived: Option<bool>,
        before: BrandKitSeq,
        limit: i64,
    ) -> Result<Vec<BrandKit>> {
        let condition = "seq < $2 AND ($4 IS NULL OR ($4 = 1) = (archived_at IS NOT NULL)) ORDER BY seq DESC LIMIT $3";
        self.select_kits(condition, &params![account, before, limit, archived])
            .await
    }

    /// `$1` is the account.
    async fn select_kits(&self, condition: &str, params: &[Value<'_>]) -> Result<Vec<BrandKit>> {
        let kits = format!("FROM brand_kits WHERE account = $1 AND {condition}");
        let assets = format!(
            "SELECT {ASSET_COLUMNS} FROM brand_assets
             WHERE account = $1 AND kit IN (SELECT seq {kits}) AND place IS NOT NULL ORDER BY place"
        );
        let mut conn = self.read().await?;
        let kits = conn.defer_query::<KitRow>(&format!("SELECT * {kits}"), params)?;
        let assets = conn.query(&assets, params).await?;
        let kits = conn.receive(kits).await?;
        kits.into_iter().map(|kit| kit.into_kit(&assets)).collect()
    }

    /// `check` sees the kit before and after, without its files, and can refuse the change.
    pub async fn update_brand_kit<E: From<Error>>(
        &self,
        account: AccountSeq,
        kit: BrandKitSeq,
        changes: BrandKitChanges,
        check: impl FnOnce(&BrandKit, &BrandKit) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let mut tx = self.begin(account).await?;
        let select = "SELECT * FROM brand_kits WHERE seq = $1";
        let before: KitRow = tx.one(select, &params![kit]).await?;
        let sql =
            "UPDATE brand_kits SET name = coalesce($2, name), colours = coalesce($3, colours),
                   tone_guidance = CASE WHEN $4 = 1 THEN $5 ELSE tone_guidance END WHERE seq = $1";
        let colours = changes.colours.map(|colours| colours.join(" "));
        let tone = changes.tone_guidance;
        let params = params![kit, changes.name, colours, tone.is_some(), tone.flatten()];
        tx.defer(sql, &params)?;
        if let Some(archived) = changes.archived {
            tx.set_archived("brand_kits", kit.0, archived).await?;
        }
        tx.touch_kit(kit)?;
        let after: KitRow = tx.one(select, &params![kit]).await?;
        check(&before.into_kit(&[])?, &after.into_kit(&[])?)?;
        Ok(tx.commit().await?)
    }

    /// `None` if the kit is full or, with `replaced`, no longer has that file.
    pub async fn add_brand_asset(
        &self,
        account: AccountSeq,
        kit: BrandKitSeq,
        replaced: Option<AssetId>,
        media_type: BrandAssetType,
        content: &[u8],
    ) -> Result<Option<BrandAsset>> {
        let mut tx = self.begin(account).await?;
        let seq: AssetSeq = tx.new_seq().await?;
        let place: Option<i64> = match replaced {
            Some(old) => {
                let sql = "SELECT place FROM brand_assets WHERE kit = $1 AND id = $2 AND place IS NOT NULL";
                let place = tx.find(sql, &params![kit, old]).await?;
                let sql = "UPDATE brand_assets SET place = NULL WHERE kit = $1 AND id = $2";
                tx.defer(sql, &params![kit, old])?;
                tx.delete_file(BRAND_FILES, account, old).await?;
                place
            }
            None => {
                let sql = "SELECT count(place) FROM brand_assets WHERE kit = $1";
                let count: usize = tx.one(sql, &params![kit]).await?;
                (count < MAX_ASSETS_IN_A_KIT).then_some(seq.0)
            }
        };
        let Some(place) = place else {
            return Ok(None);
        };
        tx.use_storage(account, content.len() as i64).await?;
        let sql = format!(
            "INSERT INTO brand_assets (seq, id, account, kit, media_type, place, created_at, byte_size, content)
             VALUES ($1, $2, $3, $4, $5, $6, $7, length($8), $8) RETURNING {ASSET_COLUMNS}"
        );
        let id = AssetId::random();
        let media_type = media_type.as_str();
        let params = params![seq, id, account, kit, media_type, place, tx.now, content];
        let row: AssetRow = tx.one(&sql, &params).await?;
        tx.touch_kit(kit)?;
        tx.commit().await?;
        Ok(Some(BrandAsset::from(&row)))
    }

    pub async fn take_asset_out_of_kit(
        &self,
        account: AccountSeq,
        kit: BrandKitSeq,
        id: AssetId,
    ) -> Result<()> {
        let mut tx = self.begin(account).await?;
        let sql = "UPDATE brand_assets SET kit = NULL WHERE kit = $1 AND id = $2";
        tx.defer(sql, &params![kit, id])?;
        tx.delete_file(BRAND_FILES, account, id).await?;
        tx.touch_kit(kit)?;
        tx.commit().await
    }
}

impl Tx<'_> {
    fn touch_kit(&mut self, kit: BrandKitSeq) -> Result<()> {
        let params = params![kit, self.now];
        self.defer(
            "UPDATE brand_kits SET updated_at = $2 WHERE seq = $1",
            &params,
        )
    }
}
