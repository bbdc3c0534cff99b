//! Whose templates, brand kits and files a request may name.

use std::collections::BTreeMap;

use renderhook_model::{
    Account, AccountSeq, BrandKit, JobTemplate, SYSTEM_ACCOUNT, Template, TemplateContent,
    TemplateName,
};
use renderhook_template::{Code, MAX_SOURCE_BYTES, layout_names};

use super::templates::{template_name, template_not_found};
use crate::{Error, ErrorKind, Result, Service, input::parse_id};

const MAX_LAYOUTS: usize = 32;

/// An account's designs, and for the operator's own requests the `system` account's too.
#[derive(Clone, Copy)]
pub struct Library {
    pub account: AccountSeq,
    /// True when a service key or the operator key acts for the account.
    pub includes_system: bool,
}

impl From<&Account> for Library {
    fn from(account: &Account) -> Self {
        Self::new(account.seq, false)
    }
}

impl Library {
    pub fn new(account: AccountSeq, includes_system: bool) -> Self {
        Self {
            account,
            includes_system,
        }
    }

    /// `system` comes first, so that a customer cannot replace the operator's design by taking its slug.
    pub(super) fn owners(self) -> Vec<AccountSeq> {
        if self.includes_system && self.account != SYSTEM_ACCOUNT {
            vec![SYSTEM_ACCOUNT, self.account]
        } else {
            vec![self.account]
        }
    }
}

/// One version of a template, for a render.
pub(crate) struct RenderableTemplate {
    pub label: JobTemplate,
    pub content: TemplateContent,
    /// Its owner's alone, so that nobody else can change what it means.
    pub layout_library: Library,
}

impl Service {
    /// `version` or the latest, unless the template is archived.
    pub(crate) async fn renderable_template(
        &self,
        library: Library,
        name: &str,
        version: Option<u32>,
    ) -> Result<RenderableTemplate> {
        let version = version.map(i64::from);
        let found = self
            .find_template(library, template_name(name)?, version)
            .await?;
        let (
            Template {
                summary, content, ..
            },
            owner,
        ) = found.ok_or_else(template_not_found)?;
        let label = JobTemplate {
            id: summary.id,
            version: version.unwrap_or(summary.latest_version),
            name: summary.name,
        };
        Ok(RenderableTemplate {
            label,
            content,
            layout_library: Library::new(owner, false),
        })
    }

    async fn find_template(
        &self,
        library: Library,
        name: TemplateName<'_>,
        version: Option<i64>,
    ) -> Result<Option<(Template, AccountSeq)>> {
        for owner in library.owners() {
            if let Some(template) = self.store.template(owner, name, version).await? {
                return Ok(template
                    .summary
                    .archived_at
                    .is_none()
                    .then_some((template, owner)));
            }
            // Nor may a customer's template stand in for a version that the operator's lacks.
            if version.is_some() && self.store.template_summary(owner, name).await?.is_some() {
                break;
            }
        }
        Ok(None)
    }

    pub(super) async fn usable_brand_kit(&self, library: Library, id: &str) -> Result<BrandKit> {
        for owner in library.owners() {
            if let Some(kit) = self.store.brand_kit(owner, parse_id(id)?).await? {
                return super::brand_kits::require_active(kit);
            }
        }
        Err(Error::not_found())
    }

    /// The latest source of each template that `source` names, directly or through another, as a JSON object.
    /// `own_slug` stands for `source` itself. The evaluation reports a slug that is missing.
    pub(crate) async fn layouts(
        &self,
        library: Library,
        source: &str,
        own_slug: Option<&str>,
    ) -> Result<Option<String>> {
        if source.len() > MAX_SOURCE_BYTES {
            return Ok(None);
        }
        let slugs_in =
            |source: &str| Vec::from_iter(layout_names(source).into_iter().map(String::from));
        let mut pending = slugs_in(source);
        let mut layouts = BTreeMap::new();
        let mut size = 0;
        while let Some(slug) = pending.pop() {
            let Some(name @ TemplateName::Slug(_)) = TemplateName::parse(&slug) else {
                continue;
            };
            if layouts.contains_key(&slug) {
                continue;
            }
            let layout = if own_slug == Some(&slug) {
                Some(source.to_owned())
            } else {
                let found = self.find_template(library, name, None).await?;
                found.map(|(template, _)| template.content.source)
            };
            size += layout.as_ref().map_or(0, String::len);
            if layouts.len() == MAX_LAYOUTS || size > MAX_SOURCE_BYTES {
                let message =
                    "The template uses over 32 layouts, or over 1 MiB of them. Use fewer.";
                return Err(Error::new(ErrorKind::Template(Code::SourceLimit), message));
            }
            pending.extend(layout.iter().flat_map(|layout| slugs_in(layout)));
            layouts.insert(slug, layout);
        }
        layouts.retain(|_, layout| layout.is_some());
        let json = (!layouts.is_empty()).then(|| serde_json::to_string(&layouts));
        json.transpose().map_err(Error::internal)
    }
}
