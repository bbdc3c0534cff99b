//! An account's brand kits, with their logos and fonts.

use renderhook_model::{
    Account, AssetId, BrandAsset, BrandAssetType, BrandKit, MAX_BRAND_ASSET_BYTES,
};
use renderhook_store::{BrandFile, BrandKitChanges};
use serde::Deserialize;
use utoipa::ToSchema;

use crate::{
    Error, Found, ItemPage, PageQuery, Result, Service,
    accounts::MAX_NAME_LENGTH,
    input::{check_line, parse_id, present},
};

const MAX_COLOURS: usize = 16;
const MAX_TONE_LENGTH: usize = 2000;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewBrandKit {
    #[schema(min_length = 1, max_length = 200)]
    pub name: String,
    /// Primary, secondary, accent, then any others, each as `#rrggbb`.
    #[serde(default)]
    #[schema(max_items = 16)]
    pub colours: Vec<String>,
    /// How the brand writes, for whoever drafts its documents.
    #[schema(max_length = 2000)]
    pub tone_guidance: Option<String>,
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct BrandKitPatch {
    #[serde(default, deserialize_with = "present")]
    #[schema(nullable = false, min_length = 1, max_length = 200)]
    pub name: Option<String>,
    /// Primary, secondary, accent, then any others, each as `#rrggbb`.
    #[serde(default, deserialize_with = "present")]
    #[schema(nullable = false, max_items = 16)]
    pub colours: Option<Vec<String>>,
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<String>, max_length = 2000)]
    pub tone_guidance: Option<Option<String>>,
}

fn check_kit(name: Option<&str>, colours: &[String], tone: Option<&str>) -> Result<()> {
    if let Some(name) = &name {
        check_line("name", name, MAX_NAME_LENGTH)?;
    }
    if colours.len() > MAX_COLOURS {
        return Err(Error::invalid_value(
            "colours",
            "Give a kit 16 colours at most.",
        ));
    }
    let is_colour = |text: &str| matches!(text.as_bytes(), [b'#', hex @ ..] if hex.len() == 6 && hex.iter().all(u8::is_ascii_hexdigit));
    if let Some(index) = colours.iter().position(|colour| !is_colour(colour)) {
        return Err(Error::invalid_value(
            format!("colours.{index}"),
            "Write each colour as #rrggbb.",
        ));
    }
    if tone.is_some_and(|tone| tone.chars().count() > MAX_TONE_LENGTH || tone.contains('\0')) {
        return Err(Error::invalid_value(
            "tone_guidance",
            "Give tone_guidance 2,000 characters of text at most.",
        ));
    }
    Ok(())
}

fn checked_type(file: &[u8]) -> Result<BrandAssetType> {
    if file.len() > MAX_BRAND_ASSET_BYTES {
        return Err(Error::too_large("The file", MAX_BRAND_ASSET_BYTES));
    }
    match BrandAssetType::of(file) {
        Some(media_type) if media_type.is_complete(file) => Ok(media_type),
        Some(_) => Err(Error::invalid_value(
            "body",
            "The file is cut short or damaged. Save it again.",
        )),
        None => Err(Error::invalid_value(
            "body",
            "The file is not PNG, JPEG, WebP or WOFF2. Convert it to one of them.",
        )),
    }
}

impl Service {
    pub async fn create_brand_kit(
        &self,
        account: &Account,
        request: NewBrandKit,
    ) -> Result<BrandKit> {
        let NewBrandKit {
            name,
            colours,
            tone_guidance,
        } = request;
        check_kit(Some(&name), &colours, tone_guidance.as_deref())?;
        Ok(self
            .store
            .create_brand_kit(account.seq, name, colours, tone_guidance)
            .await?)
    }

    /// Newest first.
    pub async fn brand_kits(
        &self,
        account: &Account,
        page: &PageQuery,
    ) -> Result<ItemPage<BrandKit>> {
        let fetch = |before, limit| self.store.brand_kits(account.seq, before, limit);
        Ok(page
            .newest_first(|kit: &BrandKit| kit.seq, fetch)
            .await?
            .into())
    }

    pub async fn brand_kit(&self, account: &Account, id: &str) -> Result<BrandKit> {
        self.store
            .brand_kit(account.seq, parse_id(id)?)
            .await?
            .or_not_found()
    }

    pub async fn update_brand_kit(
        &self,
        account: &Account,
        id: &str,
        patch: BrandKitPatch,
    ) -> Result<BrandKit> {
        let kit = self.brand_kit(account, id).await?;
        let BrandKitPatch {
            name,
            colours,
            tone_guidance,
        } = patch;
        let tone = tone_guidance.as_ref().and_then(Option::as_deref);
        check_kit(
            name.as_deref(),
            colours.as_deref().unwrap_or_default(),
            tone,
        )?;
        self.store
            .update_brand_kit(
                account.seq,
                kit.seq,
                BrandKitChanges {
                    name,
                    colours,
                    tone_guidance,
                },
            )
            .await?;
        self.brand_kit(account, id).await
    }

    /// Jobs that were already accepted keep their branding.
    pub async fn archive_brand_kit(&self, account: &Account, id: &str) -> Result<()> {
        Ok(self
            .store
            .archive_brand_kit(account.seq, self.brand_kit(account, id).await?.seq)
            .await?)
    }

    pub async fn add_brand_asset(
        &self,
        account: &Account,
        kit_id: &str,
        file: &[u8],
    ) -> Result<BrandAsset> {
        let kit = self.brand_kit(account, kit_id).await?;
        let asset = self
            .store
            .add_brand_asset(account.seq, kit.seq, checked_type(file)?, file)
            .await?;
        asset
            .ok_or_else(|| Error::invalid_value("body", "This kit has 20 files. Remove one first."))
    }

    pub async fn brand_asset_file(
        &self,
        account: &Account,
        kit_id: &str,
        id: &str,
    ) -> Result<BrandFile> {
        self.store
            .brand_file(account.seq, self.asset_in_kit(account, kit_id, id).await?)
            .await?
            .or_not_found()
    }

    /// Jobs that were already accepted keep it.
    pub async fn remove_brand_asset(
        &self,
        account: &Account,
        kit_id: &str,
        id: &str,
    ) -> Result<()> {
        Ok(self
            .store
            .take_asset_out_of_kit(account.seq, self.asset_in_kit(account, kit_id, id).await?)
            .await?)
    }

    async fn asset_in_kit(&self, account: &Account, kit_id: &str, id: &str) -> Result<AssetId> {
        let id = parse_id(id)?;
        self.brand_kit(account, kit_id)
            .await?
            .assets
            .iter()
            .any(|asset| asset.id == id)
            .then_some(id)
            .or_not_found()
    }
}
