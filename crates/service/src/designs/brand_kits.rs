//! An account's brand kits, with their logos and fonts.

use renderhook_model::{
    Account, AssetId, BrandAsset, BrandAssetType, BrandKit, BrandKitDetail, BrandKitId,
    MAX_BRAND_ASSET_BYTES,
};
use renderhook_store::{AssetFile, BrandKitChanges};
use serde::{Deserialize, de::IgnoredAny};
use utoipa::{IntoParams, ToSchema};

use super::{ArchiveStatus, archiving::restores, image_files::check_content};
use crate::{
    Base, Error, Found, ItemPage, PageQuery, Result, Service,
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
    /// Null restores an archived kit. No other value is accepted.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<String>)]
    pub archived_at: Option<Option<IgnoredAny>>,
    #[serde(skip)]
    pub base: Base,
}

impl BrandKitPatch {
    pub fn restore() -> Self {
        Self {
            archived_at: Some(None),
            ..Self::default()
        }
    }
}

#[derive(Debug, Default, Deserialize, IntoParams, ToSchema)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct BrandKitQuery {
    /// Active ones if left out.
    #[param(inline)]
    pub status: Option<ArchiveStatus>,
    /// The `next_cursor` of the previous page.
    pub cursor: Option<String>,
    /// Clamped to 1–100; 20 if left out.
    pub limit: Option<i64>,
}

fn lowercase(colours: Vec<String>) -> Vec<String> {
    colours
        .iter()
        .map(|colour| colour.to_ascii_lowercase())
        .collect()
}

pub(super) fn require_active(kit: BrandKit) -> Result<BrandKit> {
    match kit.archived_at {
        None => Ok(kit),
        Some(_) => Err(Error::not_found()
            .with_message("This brand kit is archived. Restore it with {\"archived_at\": null}.")),
    }
}

fn current_asset<'a>(kit: &'a BrandKit, id: &str) -> Result<&'a BrandAsset> {
    let id: AssetId = parse_id(id)?;
    kit.assets
        .iter()
        .find(|asset| asset.id == id)
        .or_not_found()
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

async fn checked_type(file: &[u8]) -> Result<BrandAssetType> {
    if file.len() > MAX_BRAND_ASSET_BYTES {
        return Err(Error::too_large("The file", MAX_BRAND_ASSET_BYTES));
    }
    let message =
        "The file is not PNG, JPEG, WebP, SVG, WOFF2, TTF or OTF. Convert it to one of them.";
    let media_type =
        BrandAssetType::of(file).ok_or_else(|| Error::invalid_value("body", message))?;
    // Unpacking a font can take a good part of a second.
    let file = file.to_vec();
    let checking = tokio::task::spawn_blocking(move || check_content(media_type, &file));
    checking.await.map_err(Error::internal)??;
    Ok(media_type)
}

impl Service {
    pub async fn create_brand_kit(
        &self,
        account: &Account,
        request: NewBrandKit,
    ) -> Result<BrandKitDetail> {
        let NewBrandKit {
            name,
            colours,
            tone_guidance,
        } = request;
        check_kit(Some(&name), &colours, tone_guidance.as_deref())?;
        let kit = self
            .store
            .create_brand_kit(account.seq, name, lowercase(colours), tone_guidance);
        Ok(kit.await?.into())
    }

    /// Newest first.
    pub async fn brand_kits(
        &self,
        account: &Account,
        query: BrandKitQuery,
    ) -> Result<ItemPage<BrandKit>> {
        let BrandKitQuery {
            status,
            cursor,
            limit,
        } = query;
        let archived = status.unwrap_or_default().is_archived();
        let fetch = |before, limit| self.store.brand_kits(account.seq, archived, before, limit);
        let page = PageQuery { cursor, limit };
        Ok(page
            .newest_first(|kit: &BrandKit| kit.seq, fetch)
            .await?
            .into())
    }

    /// An archived one too.
    pub async fn brand_kit(&self, account: &Account, id: &str) -> Result<BrandKit> {
        self.find_brand_kit(account, parse_id(id)?)
            .await?
            .or_not_found()
    }

    pub async fn find_brand_kit(
        &self,
        account: &Account,
        id: BrandKitId,
    ) -> Result<Option<BrandKit>> {
        Ok(self.store.brand_kit(account.seq, id).await?)
    }

    pub(crate) async fn active_brand_kit(&self, account: &Account, id: &str) -> Result<BrandKit> {
        require_active(self.brand_kit(account, id).await?)
    }

    pub async fn update_brand_kit(
        &self,
        account: &Account,
        id: &str,
        patch: BrandKitPatch,
    ) -> Result<BrandKitDetail> {
        let kit = self.brand_kit(account, id).await?;
        let BrandKitPatch {
            name,
            colours,
            tone_guidance,
            archived_at,
            base,
        } = patch;
        let is_restored = restores(archived_at)?;
        let kit = if is_restored {
            kit
        } else {
            require_active(kit)?
        };
        let tone = tone_guidance.as_ref().and_then(Option::as_deref);
        check_kit(
            name.as_deref(),
            colours.as_deref().unwrap_or_default(),
            tone,
        )?;
        let changes = BrandKitChanges {
            name,
            colours: colours.map(lowercase),
            tone_guidance,
            archived: is_restored.then_some(false),
        };
        self.store
            .update_brand_kit(account.seq, kit.seq, changes, |before, after| {
                base.check(before, after)
            })
            .await?;
        Ok(self.brand_kit(account, id).await?.into())
    }

    /// Jobs that were already accepted keep their branding.
    pub async fn archive_brand_kit(&self, account: &Account, id: &str) -> Result<()> {
        let kit = self.brand_kit(account, id).await?;
        if kit.archived_at.is_some() {
            return Ok(());
        }
        let changes = BrandKitChanges {
            archived: Some(true),
            ..BrandKitChanges::default()
        };
        self.store
            .update_brand_kit(account.seq, kit.seq, changes, |_, _| Ok(()))
            .await
    }

    /// With `replaced_id`, the file takes the place of that logo or font.
    pub async fn set_brand_asset(
        &self,
        account: &Account,
        kit_id: &str,
        replaced_id: Option<&str>,
        file: &[u8],
    ) -> Result<BrandAsset> {
        let kit = self.active_brand_kit(account, kit_id).await?;
        let replaced = replaced_id.map(|id| current_asset(&kit, id)).transpose()?;
        let media_type = checked_type(file).await?;
        if replaced.is_some_and(|old| old.kind != media_type.kind()) {
            let message = "Replace a logo with a logo, and a font with a font.";
            return Err(Error::invalid_value("body", message));
        }
        let replaced = replaced.map(|old| old.id);
        let added = self
            .store
            .add_brand_asset(account.seq, kit.seq, replaced, media_type, file);
        added.await?.ok_or_else(|| match replaced {
            Some(_) => Error::not_found(),
            None => Error::invalid_value("body", "This kit has 20 files. Remove one first."),
        })
    }

    pub async fn brand_asset_file(
        &self,
        account: &Account,
        kit_id: &str,
        id: &str,
    ) -> Result<AssetFile> {
        let kit = self.brand_kit(account, kit_id).await?;
        self.store
            .brand_file(account.seq, kit.seq, parse_id(id)?)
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
        let kit = self.active_brand_kit(account, kit_id).await?;
        let id = current_asset(&kit, id)?.id;
        Ok(self
            .store
            .take_asset_out_of_kit(account.seq, kit.seq, id)
            .await?)
    }
}
