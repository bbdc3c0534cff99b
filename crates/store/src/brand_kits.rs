//! Brand kits. Their files are in the database too, so a backup or another node needs nothing more.

use renderhook_model::{
    AssetId, BrandAsset, BrandAssetType, BrandKit, BrandKitId, MAX_ASSETS_IN_A_KIT, Seq, Time,
};

use crate::{
    Result, Store,
    db::{Row, Value, params},
};

/// `None` leaves a field as it is.
pub struct BrandKitChanges {
    pub name: Option<String>,
    pub colours: Option<Vec<String>>,
    pub tone_guidance: Option<Option<String>>,
}

pub struct BrandFile {
    pub media_type: BrandAssetType,
    pub content: Vec<u8>,
}

/// A kit with one of its assets, if it has any.
fn read_kit(row: &mut Row) -> Result<BrandKit> {
    let seq = row.take()?;
    let mut kit = BrandKit {
        seq,
        id: row.parse()?,
        name: row.take()?,
        colours: row
            .take::<String>()?
            .split_whitespace()
            .map(Into::into)
            .collect(),
        tone_guidance: row.take()?,
        created_at: Time(seq),
        assets: Vec::new(),
    };
    if let Some(id) = row.parse_optional()? {
        kit.assets
            .push(asset(id, row.parse()?, row.take()?, row.take()?));
    }
    Ok(kit)
}

fn asset(id: AssetId, media_type: BrandAssetType, byte_size: i64, created_at: Time) -> BrandAsset {
    BrandAsset {
        id,
        kind: media_type.kind(),
        media_type,
        byte_size,
        created_at,
    }
}

impl Store {
    pub async fn create_brand_kit(
        &self,
        account: Seq,
        name: String,
        colours: Vec<String>,
        tone_guidance: Option<String>,
    ) -> Result<BrandKit> {
        let mut tx = self.begin().await?;
        let (seq, id) = (tx.next_seq(), BrandKitId::random());
        let sql = "INSERT INTO brand_kits (seq, id, account, name, colours, tone_guidance) VALUES ($1, $2, $3, $4, $5, $6)";
        tx.execute(
            sql,
            &params![
                seq,
                id.to_string(),
                account,
                &name,
                colours.join(" "),
                tone_guidance.as_ref()
            ],
        )
        .await?;
        tx.commit().await?;
        Ok(BrandKit {
            seq,
            id,
            name,
            colours,
            tone_guidance,
            created_at: Time(seq),
            assets: Vec::new(),
        })
    }

    /// `None` for an archived one too.
    pub async fn brand_kit(&self, account: Seq, id: BrandKitId) -> Result<Option<BrandKit>> {
        Ok(self
            .kits_where("id = $2", &params![account, id.to_string()])
            .await?
            .pop())
    }

    /// Newest first, without archived ones.
    pub async fn brand_kits(&self, account: Seq, before: Seq, limit: i64) -> Result<Vec<BrandKit>> {
        self.kits_where(
            "seq < $2 ORDER BY seq DESC LIMIT $3",
            &params![account, before, limit],
        )
        .await
    }

    async fn kits_where(&self, condition: &str, params: &[Value<'_>]) -> Result<Vec<BrandKit>> {
        let sql = format!(
            "SELECT k.seq, k.id, name, colours, tone_guidance, a.id, media_type, byte_size, a.seq
             FROM (SELECT * FROM brand_kits WHERE account = $1 AND archived_at IS NULL AND {condition}) AS k
             LEFT JOIN brand_assets a ON a.account = k.account AND a.kit = k.seq ORDER BY k.seq DESC, a.seq"
        );
        let mut kits = self.read().await?.query(&sql, params, read_kit).await?;
        kits.dedup_by(|next, kit| {
            let is_same = next.seq == kit.seq;
            if is_same {
                kit.assets.append(&mut next.assets);
            }
            is_same
        });
        Ok(kits)
    }

    pub async fn update_brand_kit(&self, kit: Seq, changes: BrandKitChanges) -> Result<()> {
        let sql =
            "UPDATE brand_kits SET name = coalesce($2, name), colours = coalesce($3, colours),
                   tone_guidance = CASE WHEN $4 = 1 THEN $5 ELSE tone_guidance END WHERE seq = $1";
        let BrandKitChanges {
            name,
            colours,
            tone_guidance: tone,
        } = changes;
        let colours = colours.map(|colours| colours.join(" "));
        self.execute(
            sql,
            &params![kit, name, colours, tone.is_some(), tone.flatten()],
        )
        .await
        .map(drop)
    }

    pub async fn archive_brand_kit(&self, kit: Seq) -> Result<()> {
        let sql = "UPDATE brand_kits SET archived_at = $2 WHERE seq = $1";
        self.execute(sql, &params![kit, self.clock().now()])
            .await
            .map(drop)
    }

    /// `None` if the kit is full.
    pub async fn add_brand_asset(
        &self,
        account: Seq,
        kit: Seq,
        media_type: BrandAssetType,
        content: &[u8],
    ) -> Result<Option<BrandAsset>> {
        let mut tx = self.begin().await?;
        let sql = "SELECT count(*) FROM brand_assets WHERE account = $1 AND kit = $2";
        if tx.one::<i64>(sql, &params![account, kit]).await? >= MAX_ASSETS_IN_A_KIT as i64 {
            return Ok(None);
        }
        let (seq, id, size) = (tx.next_seq(), AssetId::random(), content.len() as i64);
        let sql = "INSERT INTO brand_assets (seq, id, account, kit, media_type, byte_size, content)
                   VALUES ($1, $2, $3, $4, $5, $6, $7)";
        tx.execute(
            sql,
            &params![
                seq,
                id.to_string(),
                account,
                kit,
                media_type.as_str(),
                size,
                content
            ],
        )
        .await?;
        tx.commit().await?;
        Ok(Some(asset(id, media_type, size, Time(seq))))
    }

    pub async fn take_asset_out_of_kit(&self, id: AssetId) -> Result<()> {
        self.execute(
            "UPDATE brand_assets SET kit = NULL WHERE id = $1",
            &params![id.to_string()],
        )
        .await
        .map(drop)
    }

    /// Also one that has left its kit, or whose kit is archived.
    pub async fn brand_file(&self, account: Seq, id: AssetId) -> Result<Option<BrandFile>> {
        let sql = "SELECT media_type, content FROM brand_assets WHERE account = $1 AND id = $2";
        let read = |row: &mut Row| {
            Ok(BrandFile {
                media_type: row.parse()?,
                content: row.take()?,
            })
        };
        self.read()
            .await?
            .find(sql, &params![account, id.to_string()], read)
            .await
    }
}
