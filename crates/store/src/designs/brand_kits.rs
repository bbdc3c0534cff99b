//! Brand kits. Their files are in the database too, so a backup or another node needs nothing more.

use renderhook_model::{
    AccountSeq, AssetId, AssetSeq, BrandAsset, BrandAssetType, BrandKit, BrandKitId, BrandKitSeq,
    MAX_ASSETS_IN_A_KIT, Time,
};
use serde::Deserialize;

use crate::{
    db::{Value, params, space_separated},
    error::Result,
    store::Store,
};

/// `None` leaves a field as it is.
pub struct BrandKitChanges {
    pub name: Option<String>,
    pub colours: Option<Vec<String>>,
    pub tone_guidance: Option<Option<String>>,
}

#[derive(Deserialize)]
pub struct BrandFile {
    pub media_type: BrandAssetType,
    #[serde(with = "serde_bytes")]
    pub content: Vec<u8>,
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
    fn into_kit(self, assets: &[AssetRow]) -> BrandKit {
        let assets = assets.iter().filter(|asset| asset.kit == self.seq);
        BrandKit {
            seq: self.seq,
            id: self.id,
            name: self.name,
            colours: self.colours,
            tone_guidance: self.tone_guidance,
            created_at: self.created_at,
            assets: assets.map(BrandAsset::from).collect(),
        }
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
        let seq: BrandKitSeq = tx.new_seq().await?;
        let sql =
            "INSERT INTO brand_kits (seq, id, account, name, colours, tone_guidance, created_at)
                   VALUES ($1, $2, $3, $4, $5, $6, $7) RETURNING *";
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
        Ok(row.into_kit(&[]))
    }

    /// `None` for an archived one too.
    pub async fn brand_kit(&self, account: AccountSeq, id: BrandKitId) -> Result<Option<BrandKit>> {
        Ok(self
            .select_kits("id = $2", &params![account, id])
            .await?
            .pop())
    }

    /// Newest first, without archived ones.
    pub async fn brand_kits(
        &self,
        account: AccountSeq,
        before: BrandKitSeq,
        limit: i64,
    ) -> Result<Vec<BrandKit>> {
        let condition = "seq < $2 ORDER BY seq DESC LIMIT $3";
        self.select_kits(condition, &params![account, before, limit])
            .await
    }

    /// `$1` is the account.
    async fn select_kits(&self, condition: &str, params: &[Value<'_>]) -> Result<Vec<BrandKit>> {
        let kits =
            format!("FROM brand_kits WHERE account = $1 AND archived_at IS NULL AND {condition}");
        let assets = format!(
            "SELECT {ASSET_COLUMNS} FROM brand_assets WHERE account = $1 AND kit IN (SELECT seq {kits}) ORDER BY seq"
        );
        let mut conn = self.read().await?;
        let kits = conn.defer_query::<KitRow>(&format!("SELECT * {kits}"), params)?;
        let assets = conn.query(&assets, params).await?;
        let kits = conn.receive(kits).await?;
        Ok(kits.into_iter().map(|kit| kit.into_kit(&assets)).collect())
    }

    pub async fn update_brand_kit(
        &self,
        account: AccountSeq,
        kit: BrandKitSeq,
        changes: BrandKitChanges,
    ) -> Result<()> {
        let sql =
            "UPDATE brand_kits SET name = coalesce($2, name), colours = coalesce($3, colours),
                   tone_guidance = CASE WHEN $4 = 1 THEN $5 ELSE tone_guidance END WHERE seq = $1";
        let colours = changes.colours.map(|colours| colours.join(" "));
        let tone = changes.tone_guidance;
        let params = params![kit, changes.name, colours, tone.is_some(), tone.flatten()];
        self.write(account, sql, &params).await
    }

    pub async fn archive_brand_kit(&self, account: AccountSeq, kit: BrandKitSeq) -> Result<()> {
        let sql = "UPDATE brand_kits SET archived_at = $2 WHERE seq = $1";
        self.write(account, sql, &params![kit, self.clock().now()])
            .await
    }

    /// `None` if the kit is full.
    pub async fn add_brand_asset(
        &self,
        account: AccountSeq,
        kit: BrandKitSeq,
        media_type: BrandAssetType,
        content: &[u8],
    ) -> Result<Option<BrandAsset>> {
        let mut tx = self.begin(account).await?;
        let sql = "SELECT count(*) FROM brand_assets WHERE account = $1 AND kit = $2";
        if tx.one::<usize>(sql, &params![account, kit]).await? >= MAX_ASSETS_IN_A_KIT {
            return Ok(None);
        }
        let seq: AssetSeq = tx.new_seq().await?;
        let sql = format!(
            "INSERT INTO brand_assets (seq, id, account, kit, media_type, byte_size, content, created_at)
             VALUES ($1, $2, $3, $4, $5, length($6), $6, $7) RETURNING {ASSET_COLUMNS}"
        );
        let params = params![
            seq,
            AssetId::random(),
            account,
            kit,
            media_type.as_str(),
            content,
            tx.now
        ];
        let row: AssetRow = tx.one(&sql, &params).await?;
        tx.commit().await?;
        Ok(Some(BrandAsset::from(&row)))
    }

    pub async fn take_asset_out_of_kit(&self, account: AccountSeq, id: AssetId) -> Result<()> {
        let sql = "UPDATE brand_assets SET kit = NULL WHERE id = $1";
        self.write(account, sql, &params![id]).await
    }

    /// Also one that has left its kit, or whose kit is archived.
    pub async fn brand_file(&self, account: AccountSeq, id: AssetId) -> Result<Option<BrandFile>> {
        let sql = "SELECT media_type, content FROM brand_assets WHERE account = $1 AND id = $2";
        self.read().await?.find(sql, &params![account, id]).await
    }
}
