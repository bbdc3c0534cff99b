//! Saved templates. A version is written once and never changed.

use renderhook_model::{
    Seq, Template, TemplateContent, TemplateId, TemplateSummary, TemplateVersion, Time,
};
use serde_json::value::RawValue;

use crate::{
    Error, Result, Store,
    db::{Row, params},
    tx::Tx,
};

const COLUMNS: &str = "seq, id, name, tags, archived_at, latest_version";
const VERSION_COLUMNS: &str = "version, seq, source, data_schema";

/// `None` leaves a field as it is.
pub struct TemplateChanges {
    pub name: Option<Option<String>>,
    pub tags: Option<Vec<String>>,
    pub archived: Option<bool>,
}

/// `None` lets everything through.
#[derive(Clone, Copy)]
pub struct TemplateFilter<'a> {
    pub archived: Option<bool>,
    pub name_contains: Option<&'a str>,
    pub tag: Option<&'a str>,
}

fn read_summary(row: &mut Row) -> Result<TemplateSummary> {
    let seq = row.take()?;
    Ok(TemplateSummary {
        seq,
        id: row.parse()?,
        name: row.take()?,
        tags: row
            .take::<String>()?
            .lines()
            .skip(1)
            .map(Into::into)
            .collect(),
        created_at: Time(seq),
        archived_at: row.take()?,
        latest_version: row.take()?,
    })
}

fn read_content(row: &mut Row) -> Result<TemplateContent> {
    Ok(TemplateContent {
        source: String::from_utf8(row.take()?).map_err(Error::fault)?,
        schema: row
            .take::<Option<String>>()?
            .map(RawValue::from_string)
            .transpose()
            .map_err(Error::fault)?,
    })
}

fn read_version(row: &mut Row) -> Result<TemplateVersion> {
    Ok(TemplateVersion {
        version: row.take()?,
        created_at: row.take()?,
        content: read_content(row)?,
    })
}

fn tags_column(tags: &[String]) -> String {
    tags.iter()
        .fold("\n".to_owned(), |column, tag| column + tag + "\n")
}

/// A `LIKE … ESCAPE '!'` pattern for text that holds `part`.
pub(crate) fn containing(part: &str) -> String {
    format!(
        "%{}%",
        part.replace('!', "!!")
            .replace('%', "!%")
            .replace('_', "!_")
    )
}

impl Store {
    pub async fn create_template(
        &self,
        account: Seq,
        name: Option<&str>,
        tags: &[String],
        content: TemplateContent,
    ) -> Result<Template> {
        let mut tx = self.begin().await?;
        let (seq, id) = (tx.next_seq(), TemplateId::random());
        let sql =
            "INSERT INTO templates (seq, id, account, name, lowercase_name, tags, latest_version)
                   VALUES ($1, $2, $3, $4, $5, $6, 1)";
        let lowercase = name.unwrap_or_default().to_lowercase();
        tx.execute(
            sql,
            &params![
                seq,
                id.to_string(),
                account,
                name,
                lowercase,
                tags_column(tags)
            ],
        )
        .await?;
        tx.insert_version(account, seq, 1, &content).await?;
        tx.commit().await?;
        let (name, tags) = (name.map(Into::into), tags.to_vec());
        let summary = TemplateSummary {
            seq,
            id,
            name,
            tags,
            created_at: Time(seq),
            archived_at: None,
            latest_version: 1,
        };
        Ok(Template { summary, content })
    }

    /// With the content of `version`, or of the latest.
    pub async fn template(
        &self,
        account: Seq,
        id: TemplateId,
        version: Option<i64>,
    ) -> Result<Option<Template>> {
        let sql = "SELECT t.seq, id, name, tags, archived_at, latest_version, source, data_schema
                   FROM templates t JOIN template_versions v ON v.template = t.seq
                   WHERE t.account = $1 AND id = $2 AND version = coalesce($3, latest_version)";
        let read = |row: &mut Row| {
            Ok(Template {
                summary: read_summary(row)?,
                content: read_content(row)?,
            })
        };
        self.read()
            .await?
            .find(sql, &params![account, id.to_string(), version], read)
            .await
    }

    pub async fn template_summary(
        &self,
        account: Seq,
        id: TemplateId,
    ) -> Result<Option<TemplateSummary>> {
        let sql = format!("SELECT {COLUMNS} FROM templates WHERE account = $1 AND id = $2");
        self.read()
            .await?
            .find(&sql, &params![account, id.to_string()], read_summary)
            .await
    }

    /// Newest first.
    pub async fn templates(
        &self,
        account: Seq,
        filter: TemplateFilter<'_>,
        before: Seq,
        limit: i64,
    ) -> Result<Vec<TemplateSummary>> {
        // A tag is found with replace(), since LIKE ignores case on SQLite alone.
        let sql = format!(
            "SELECT {COLUMNS} FROM templates WHERE account = $1 AND seq < $2
             AND ($3 IS NULL OR ($3 = 1) = (archived_at IS NOT NULL))
             AND lowercase_name LIKE $4 ESCAPE '!' AND ($5 IS NULL OR replace(tags, $5, '') <> tags)
             ORDER BY seq DESC LIMIT $6"
        );
        let name = containing(&filter.name_contains.unwrap_or_default().to_lowercase());
        let tag = filter.tag.map(|tag| tags_column(&[tag.into()]));
        self.read()
            .await?
            .query(
                &sql,
                &params![account, before, filter.archived, name, tag, limit],
                read_summary,
            )
            .await
    }

    pub async fn update_template(&self, template: Seq, changes: TemplateChanges) -> Result<()> {
        let sql = "UPDATE templates SET name = CASE WHEN $2 IS NULL THEN name ELSE $3 END,
                   lowercase_name = coalesce($2, lowercase_name), tags = coalesce($4, tags),
                   archived_at = CASE $5 WHEN 1 THEN coalesce(archived_at, $6) WHEN 0 THEN NULL ELSE archived_at END
                   WHERE seq = $1";
        let TemplateChanges {
            name,
            tags,
            archived,
        } = changes;
        let lowercase = name
            .as_ref()
            .map(|name| name.as_deref().unwrap_or_default().to_lowercase());
        let params = params![
            template,
            lowercase,
            name.flatten(),
            tags.as_deref().map(tags_column),
            archived,
            self.clock().now()
        ];
        self.execute(sql, &params).await.map(drop)
    }

    /// `None` if the template is unknown or archived, or if `after` is given and is not its latest version.
    pub async fn add_template_version(
        &self,
        account: Seq,
        id: TemplateId,
        after: Option<i64>,
        content: TemplateContent,
    ) -> Result<Option<TemplateVersion>> {
        let mut tx = self.begin().await?;
        let sql = "UPDATE templates SET latest_version = latest_version + 1
                   WHERE account = $1 AND id = $2 AND archived_at IS NULL AND latest_version = coalesce($3, latest_version)
                   RETURNING seq, latest_version";
        let found = tx
            .find(sql, &params![account, id.to_string(), after], |row| {
                Ok((row.take()?, row.take()?))
            })
            .await?;
        let Some((template, version)) = found else {
            return Ok(None);
        };
        let created_at = tx
            .insert_version(account, template, version, &content)
            .await?;
        tx.commit().await?;
        Ok(Some(TemplateVersion {
            version,
            created_at,
            content,
        }))
    }

    /// Those up to and including `newest`, newest first.
    pub async fn template_versions(
        &self,
        template: Seq,
        newest: i64,
        limit: i64,
    ) -> Result<Vec<TemplateVersion>> {
        let sql = format!(
            "SELECT {VERSION_COLUMNS} FROM template_versions WHERE template = $1 AND version <= $2
             ORDER BY version DESC LIMIT $3"
        );
        self.read()
            .await?
            .query(&sql, &params![template, newest, limit], read_version)
            .await
    }

    pub async fn template_settings(&self, template: Seq) -> Result<Option<String>> {
        self.read()
            .await?
            .value(
                "SELECT settings FROM template_settings WHERE template = $1",
                &params![template],
            )
            .await
    }

    pub async fn set_template_settings(
        &self,
        account: Seq,
        template: Seq,
        settings: &str,
    ) -> Result<()> {
        let sql = "INSERT INTO template_settings (template, account, settings) VALUES ($1, $2, $3)
                   ON CONFLICT (template) DO UPDATE SET settings = excluded.settings";
        self.execute(sql, &params![template, account, settings])
            .await
            .map(drop)
    }
}

impl Tx<'_> {
    async fn insert_version(
        &mut self,
        account: Seq,
        template: Seq,
        version: i64,
        content: &TemplateContent,
    ) -> Result<Time> {
        let seq = self.next_seq();
        let sql = format!(
            "INSERT INTO template_versions ({VERSION_COLUMNS}, account, template) VALUES ($1, $2, $3, $4, $5, $6)"
        );
        self.execute(
            &sql,
            &params![
                version,
                seq,
                content.source.as_bytes(),
                content.schema_text(),
                account,
                template
            ],
        )
        .await?;
        Ok(Time(seq))
    }
}
