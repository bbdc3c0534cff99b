//! What the dashboard's editor opens and saves: a template, and the data and choices that it is shown with.

use renderhook_model::{Account, BrandKitId, Seq, Template, TemplateContent};
use renderhook_store::{EditorChanges, TemplateChanges};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{
    Edit, Error, NewTemplate, NewTemplateVersion, Result, Service,
    designs::templates::{check_slug, checked_name, slug_in_use, template_not_found},
    gallery_design,
    input::present,
};

const A4_PIXELS: (u32, u32) = (794, 1123);

/// They play no part in renders through the API.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EditorSettings {
    pub data: Box<RawValue>,
    pub brand_kit_id: Option<BrandKitId>,
    /// Of the canvas, and of an exported image.
    pub width: u32,
    pub height: u32,
}

#[derive(Serialize)]
pub struct EditorState {
    pub template: Template,
    pub settings: EditorSettings,
}

/// A field that is left out stays as it is.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EditorPatch {
    #[serde(deserialize_with = "present")]
    name: Option<Option<String>>,
    #[serde(deserialize_with = "present")]
    slug: Option<Option<String>>,
    /// Becomes a version. Its base is `version`.
    content: Option<NewTemplateVersion>,
    data: Option<Box<RawValue>>,
    #[serde(deserialize_with = "present")]
    brand_kit_id: Option<Option<BrandKitId>>,
    width: Option<u32>,
    height: Option<u32>,
}

/// All that a save can conflict over.
#[derive(Serialize)]
struct Editable<'a> {
    name: &'a Option<String>,
    slug: &'a Option<String>,
    version: i64,
    #[serde(flatten)]
    settings: &'a EditorSettings,
}

impl EditorSettings {
    fn read(stored: Option<String>) -> Result<Self> {
        match stored {
            Some(json) => serde_json::from_str(&json)
                .map_err(|_| Error::internal("stored settings are not JSON")),
            None => Ok(Self {
                data: RawValue::from_string("{}".into()).map_err(Error::internal)?,
                brand_kit_id: None,
                width: A4_PIXELS.0,
                height: A4_PIXELS.1,
            }),
        }
    }

    fn to_json(&self) -> Result<String> {
        serde_json::to_string(self).map_err(Error::internal)
    }
}

fn is_same_content(a: &TemplateContent, b: &TemplateContent) -> bool {
    a.source == b.source
        && a.schema_text() == b.schema_text()
        && a.options.as_deref().map(RawValue::get) == b.options.as_deref().map(RawValue::get)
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
        let changes = EditorChanges {
            settings: settings.to_json()?,
            ..EditorChanges::default()
        };
        self.store
            .edit_template(account.seq, template.summary.clone(), |_, _| {
                Result::Ok(changes)
            })
            .await?;
        Ok(template)
    }

    pub async fn editor_state(&self, account: &Account, id: &str) -> Result<EditorState> {
        let template = self.template(account, id).await?;
        let stored = self.store.template_settings(template.summary.seq).await?;
        Ok(EditorState {
            template,
            settings: EditorSettings::read(stored)?,
        })
    }

    /// Saves all of it or nothing, and returns the latest version. The data is not checked against the schema, so a
    /// half-filled form can be kept.
    pub async fn save_from_editor(
        &self,
        account: &Account,
        id: &str,
        Edit {
            changes: patch,
            base,
        }: Edit<EditorPatch>,
    ) -> Result<i64> {
        let template = self.template_summary(account, id).await?;
        let name = patch.name.map(checked_name).transpose()?;
        let slug = patch.slug;
        let own_slug = slug.as_ref().unwrap_or(&template.slug).as_deref();
        check_slug(own_slug)?;
        let max_bytes = renderhook_template::MAX_DATA_BYTES;
        if patch
            .data
            .as_ref()
            .is_some_and(|data| data.get().len() > max_bytes)
        {
            return Err(Error::too_large("The data", max_bytes));
        }
        let content = match patch.content {
            Some(content) => Some(self.checked_content(account, own_slug, content).await?),
            None => None,
        };
        let decide = |current: &Template, stored| {
            let summary = &current.summary;
            if summary.archived_at.is_some() {
                let message = "This template is archived. Restore it, then save again.";
                return Err(template_not_found().with_message(message));
            }
            let content = content.filter(|content| !is_same_content(content, &current.content));
            let old = EditorSettings::read(stored)?;
            let new = EditorSettings {
                data: patch.data.unwrap_or_else(|| old.data.clone()),
                brand_kit_id: patch.brand_kit_id.unwrap_or(old.brand_kit_id),
                width: patch.width.unwrap_or(old.width),
                height: patch.height.unwrap_or(old.height),
            };
            let before = Editable {
                name: &summary.name,
                slug: &summary.slug,
                version: summary.latest_version,
                settings: &old,
            };
            let after = Editable {
                name: name.as_ref().unwrap_or(before.name),
                slug: slug.as_ref().unwrap_or(before.slug),
                version: before.version + i64::from(content.is_some()),
                settings: &new,
            };
            base.check(&before, &after)?;
            Ok(EditorChanges {
                template: TemplateChanges {
                    name,
                    slug,
                    ..TemplateChanges::default()
                },
                content,
                settings: new.to_json()?,
            })
        };
        let version = self
            .store
            .edit_template(account.seq, template, decide)
            .await?;
        version.ok_or_else(slug_in_use)
    }
}
