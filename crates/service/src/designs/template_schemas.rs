//! Several templates' data schemas in one request, for a client that builds forms from them.

use renderhook_model::{Account, TemplateId};
use serde::Serialize;
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::templates::{template_name, template_not_found};
use crate::{Error, Result, Service};

const MAX_TEMPLATES: usize = 100;

#[derive(Serialize, ToSchema)]
pub struct TemplateSchemas {
    /// In the order asked for.
    pub items: Vec<TemplateSchema>,
}

#[derive(Serialize, ToSchema)]
pub struct TemplateSchema {
    pub template_id: TemplateId,
    pub version: i64,
    /// Null if the version has none.
    #[schema(required, value_type = Value)]
    pub schema: Option<Box<RawValue>>,
}

impl Service {
    /// Of each template's `version`, or of its latest.
    pub async fn template_schemas(
        &self,
        account: &Account,
        ids: &[String],
        version: Option<u32>,
    ) -> Result<TemplateSchemas> {
        if !(1..=MAX_TEMPLATES).contains(&ids.len()) {
            let message = "Give template_id 1 to 100 times.";
            return Err(Error::invalid_value("template_id", message));
        }
        let version = version.map(i64::from);
        let mut items = Vec::new();
        for id in ids {
            let found = self
                .store
                .template(account.seq, template_name(id)?, version);
            let template = found.await?.ok_or_else(template_not_found)?;
            items.push(TemplateSchema {
                template_id: template.summary.id,
                version: version.unwrap_or(template.summary.latest_version),
                schema: template.content.schema,
            });
        }
        Ok(TemplateSchemas { items })
    }
}
