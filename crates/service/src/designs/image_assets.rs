//! Images and PDFs that an account uploads once and names in its documents.

use renderhook_model::{Account, ImageAsset, MAX_IMAGE_ASSET_BYTES};
use renderhook_store::AssetFile;

use super::{
    asset_references::{find_file, not_found},
    image_files::identify,
};
use crate::{Error, ItemPage, PageQuery, Result, Service};

impl Service {
    pub async fn add_image_asset(&self, account: &Account, file: &[u8]) -> Result<ImageAsset> {
        if file.len() > MAX_IMAGE_ASSET_BYTES {
            return Err(Error::too_large("The file", MAX_IMAGE_ASSET_BYTES));
        }
        Ok(self
            .store
            .add_image_asset(account.seq, identify(file)?)
            .await?)
    }

    /// Newest first.
    pub async fn image_assets(
        &self,
        account: &Account,
        page: &PageQuery,
    ) -> Result<ItemPage<ImageAsset>> {
        let fetch = |before, limit| self.store.image_assets(account.seq, before, limit);
        let page = page.newest_first(|asset: &ImageAsset| asset.seq, fetch);
        Ok(page.await?.into())
    }

    /// An upload, or a brand kit's logo or font.
    pub async fn image_asset_file(&self, account: &Account, id: &str) -> Result<AssetFile> {
        find_file(&self.store, account.into(), id).await
    }

    /// Jobs that were already accepted keep it.
    pub async fn delete_image_asset(&self, account: &Account, id: &str) -> Result<()> {
        let id = id.parse().map_err(|_| not_found())?;
        let existed = self.store.delete_image_asset(account.seq, id).await?;
        existed.then_some(()).ok_or_else(not_found)
    }
}
