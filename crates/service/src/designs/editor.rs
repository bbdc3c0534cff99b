//! What the dashboard's editor opens and saves: a template, and the data and choices that it is shown with.

use renderhook_model::{Account, Seq, Template, TemplateSeq};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{
    Error, ErrorKind, NewTemplate, NewTemplateVersion, Result, Service, TemplatePatch,
    designs::templates::{checked_name, template_not_found},
    gallery_design,
};

const A4_PIXELS: (u32, u32) = (794, 1123);

/// They play no part in renders through the API.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EditorSettings {
    pub data: Box<RawValue>,
    pub brand_kit_id: Option<renderhook_model::BrandKitId>,
    /// Of the canvas, and of an exported image.
    pub width: u32,
    pub height: u32,
}

#[derive(Serialize)]
pub struct EditorState {
    pub template: Template,
    pub settings: EditorSettings,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EditorSave {
    pub name: Option<String>,
    /// Left out if it did not change.
    #[serde(default, deserialize_with = "crate::input::present")]
    pub slug: Option<Option<String>>,
    /// Becomes a version. Left out if source, schema and options are as they were.
    pub content: Option<NewTemplateVersion>,
    /// The version that `content` was edited from.
    pub base_version: i64,
    pub settings: EditorSettings,
}

impl Service {
    /// Saves a gallery design as a template, which opens in the editor with its sample data and the newest kit.
    pub async fn copy_design(
        &self,
        account: &Account,
        slug: &str,
        name: Option<String>,
    ) -> Result<Template> {
        let crate::GalleryDesign {
            entry,
            source,
            schema,
            options,
            sample,
        } = gallery_design(slug)?;
        let name = name.or_else(|| Some(entry.name.into()));
        let request = NewTemplate {
            source: source.into(),
            name,
            schema: Some(schema),
            options,
            ..NewTemplate::default()
        };
        let template = self.create_template(account, request).await?;
        let brand_kit_id = self
            .store
            .brand_kits(account.seq, Some(false), Seq::MAX, 1)
            .await?
            .pop()
            .map(|kit| kit.id);
        let settings = EditorSettings {
            data: sample,
            brand_kit_id,
            width: entry.width,
            height: entry.height,
        };
        self.save_editor_settings(account, template.summary.seq, &settings)
            .await?;
        Ok(template)
    }

    pub async fn editor_state(&self, account: &Account, id: &str) -> Result<EditorState> {
        let template = self.template_summary(account, id).await?;
        let settings = match self.store.template_settings(template.seq).await? {
            Some(stored) => serde_json::from_str(&stored)
                .map_err(|_| Error::internal("stored settings are not JSON"))?,
            None => {
                let data = RawValue::from_string("{}".into()).map_err(Error::internal)?;
                EditorSettings {
                    data,
                    brand_kit_id: None,
                    width: A4_PIXELS.0,
                    height: A4_PIXELS.1,
                }
            }
        };
        Ok(EditorState {
            template: self.template(account, id).await?,
            settings,
        })
    }

    /// Returns the version that the editor now holds. The data is not checked, so a half-filled form can be kept.
    pub async fn save_from_editor(
        &self,
        account: &Account,
        id: &str,
        save: EditorSave,
    ) -> Result<i64> {
        let EditorSave {
            name,
            slug,
            content,
            mut base_version,
            settings,
        } = save;
        let template = self.template_summary(account, id).await?;
        if template.archived_at.is_some() {
            return Err(template_not_found());
        }
        let name = checked_name(name)?;
        if settings.data.get().len() > renderhook_template::MAX_DATA_BYTES {
            return Err(Error::too_large(
                "The data",
                renderhook_template::MAX_DATA_BYTES,
            ));
        }
        let message = "This template got a newer version after you opened it. Copy your source, then discard your changes.";
        let conflict = || Error::new(ErrorKind::TemplateVersionConflict, message);
        if content.is_some() && base_version != template.latest_version {
            return Err(conflict());
        }
        // First, so that a slug that is refused leaves no new version behind.
        let template = if name != template.name || slug.is_some() {
            let patch = TemplatePatch {
                name: Some(name),
                slug,
                ..TemplatePatch::default()
            };
            self.update_template(account, id, patch).await?.summary
        } else {
            template
        };
        if let Some(content) = content {
            let content = self
                .checked_content(account, template.slug.as_deref(), content)
                .await?;
            let added = self.store.add_template_version(
                account.seq,
                template.id,
                Some(base_version),
                content,
            );
            base_version = added.await?.ok_or_else(conflict)?.version;
        }
        self.save_editor_settings(account, template.seq, &settings)
            .await?;
        Ok(base_version)
    }

    async fn save_editor_settings(
        &self,
        account: &Account,
        template: TemplateSeq,
        settings: &EditorSettings,
    ) -> Result<()> {
        let json = serde_json::to_string(settings).map_err(Error::internal)?;
        Ok(self
            .store
            .set_template_settings(account.seq, template, &json)
            .await?)
    }
}
