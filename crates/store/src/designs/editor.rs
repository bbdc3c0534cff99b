//! What the editor shows a template with, and its Save, which is one transaction.

use renderhook_model::{
    AccountSeq, Template, TemplateContent, TemplateName, TemplateSeq, TemplateSummary,
};

use super::templates::{TemplateChanges, read_template};
use crate::{
    db::params,
    error::{Error, Result},
    store::Store,
};

const SELECT_SETTINGS: &str = "SELECT settings FROM template_settings WHERE template = $1";

#[derive(Default)]
pub struct EditorChanges {
    pub template: TemplateChanges,
    /// Becomes a version.
    pub content: Option<TemplateContent>,
    /// JSON.
    pub settings: String,
}

impl Store {
    pub async fn template_settings(&self, template: TemplateSeq) -> Result<Option<String>> {
        let mut conn = self.read().await?;
        conn.find(SELECT_SETTINGS, &params![template]).await
    }

    /// `decide` gets the template and its settings as they are under the account's lock. Returns the latest version, or
    /// `None`, with nothing changed, if another template has the slug.
    pub async fn edit_template<E: From<Error>>(
        &self,
        account: AccountSeq,
        TemplateSummary { id, seq, .. }: TemplateSummary,
        decide: impl FnOnce(&Template, Option<String>) -> std::result::Result<EditorChanges, E>,
    ) -> std::result::Result<Option<i64>, E> {
        let mut tx = self.begin(account).await?;
        let current = read_template(&mut tx, account, TemplateName::Id(id), None).await?;
        let current = current.ok_or(Error::AccountErased)?;
        let settings: Option<String> = tx.find(SELECT_SETTINGS, &params![seq]).await?;
        let old_bytes = settings.as_ref().map_or(0, String::len);
        let changes = decide(&current, settings)?;
        if !tx.update_template(account, seq, changes.template).await? {
            return Ok(None);
        }
        let added = match changes.content {
            Some(content) => tx.add_template_version(account, id, content).await?,
            None => None,
        };
        tx.use_storage(account, changes.settings.len() as i64 - old_bytes as i64)
            .await?;
        let sql = "INSERT INTO template_settings (template, account, settings) VALUES ($1, $2, $3)
                   ON CONFLICT (template) DO UPDATE SET settings = excluded.settings";
        tx.defer(sql, &params![seq, account, changes.settings])?;
        tx.commit().await?;
        let latest = current.summary.latest_version;
        Ok(Some(added.map_or(latest, |added| added.version)))
    }
}
