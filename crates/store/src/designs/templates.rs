//! Saved templates. A version is written once and never changed.

use std::collections::BTreeSet;

use renderhook_model::{
    AccountSeq, NoSizes, Template, TemplateContent, TemplateId, TemplateName, TemplateSeq,
    TemplateSummary, TemplateVersion, TemplateVersionSeq, Time,
};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::archiving::ArchiveColumns;
use crate::{
    db::{Conn, Value, containing, params},
    error::{Error, Result},
    store::Store,
    tx::Tx,
};

const COLUMNS: &str =
    "seq, id, name, slug, tags, archived_at, past_archives, latest_version, created_at";

/// `None` leaves a field as it is.
#[derive(Default)]
pub struct TemplateChanges {
    pub name: Option<Option<String>>,
    pub slug: Option<Option<String>>,
    pub tags: Option<Vec<String>>,
    pub archived: Option<bool>,
}

/// `None` matches everything.
#[derive(Clone, Copy)]
pub struct TemplateFilter<'a> {
    pub archived: Option<bool>,
    pub name_contains: Option<&'a str>,
    pub tag: Option<&'a str>,
}

#[derive(Deserialize)]
struct SummaryRow {
    seq: TemplateSeq,
    id: TemplateId,
    name: Option<String>,
    slug: Option<String>,
    /// Each between two line feeds.
    tags: String,
    created_at: Time,
    archive: ArchiveColumns,
    latest_version: i64,
}

#[derive(Deserialize)]
struct ContentRow {
    /// Stored as bytes.
    source: String,
    data_schema: Option<String>,
    options: Option<String>,
}

#[derive(Deserialize)]
struct TemplateRow {
    summary: SummaryRow,
    content: ContentRow,
}

#[derive(Deserialize)]
struct VersionRow {
    version: i64,
    created_at: Time,
    content: ContentRow,
}

impl From<SummaryRow> for TemplateSummary {
    fn from(row: SummaryRow) -> Self {
        Self {
            seq: row.seq,
            id: row.id,
            name: row.name,
            slug: row.slug,
            tags: row.tags.lines().skip(1).map(Into::into).collect(),
            created_at: row.created_at,
            archived_at: row.archive.archived_at,
            latest_version: row.latest_version,
        }
    }
}

impl TryFrom<ContentRow> for TemplateContent {
    type Error = Error;
    fn try_from(row: ContentRow) -> Result<Self> {
        let json = |text: Option<String>| {
            text.map(RawValue::from_string)
                .transpose()
                .map_err(Error::fault)
        };
        Ok(Self {
            source: row.source,
            schema: json(row.data_schema)?,
            options: json(row.options)?,
            sizes: NoSizes::default(),
        })
    }
}

fn tags_column(tags: &[String]) -> String {
    tags.iter()
        .fold("\n".to_owned(), |column, tag| column + tag + "\n")
}

/// The column to look in, and the parameters for the account, the name and a version.
fn lookup(
    account: AccountSeq,
    name: TemplateName<'_>,
    version: Option<i64>,
) -> (&'static str, [Value<'_>; 3]) {
    match name {
        TemplateName::Id(id) => ("id", params![account, id, version]),
        TemplateName::Slug(slug) => ("slug", params![account, slug, version]),
    }
}

pub(super) async fn read_template(
    conn: &mut Conn,
    account: AccountSeq,
    name: TemplateName<'_>,
    version: Option<i64>,
) -> Result<Option<Template>> {
    let (column, params) = lookup(account, name, version);
    let sql = format!(
            "SELECT t.*, source, data_schema, options
             FROM (SELECT {COLUMNS} FROM templates WHERE account = $1 AND {column} = $2) AS t
             JOIN template_versions v ON v.template = t.seq AND v.version = coalesce($3, t.latest_version)"
        );
    let Some(row) = conn.find::<TemplateRow>(&sql, &params).await? else {
        return Ok(None);
    };
    Ok(Some(Template {
        archive_history: row.summary.archive.history()?,
        summary: row.summary.into(),
        content: row.content.try_into()?,
    }))
}

impl Store {
    /// `None` if another template has the slug.
    pub async fn create_template(
        &self,
        account: AccountSeq,
        name: Option<&str>,
        slug: Option<&str>,
        tags: &[String],
        content: TemplateContent,
    ) -> Result<Option<Template>> {
        let mut tx = self.begin(account).await?;
        if tx.slug_holder(account, slug).await?.is_some() {
            return Ok(None);
        }
        let seq: TemplateSeq = tx.new_seq().await?;
        let sql = format!(
            "INSERT INTO templates (seq, id, account, name, lowercase_name, tags, latest_version, created_at, slug)
             VALUES ($1, $2, $3, $4, $5, $6, 1, $7, $8) RETURNING {COLUMNS}"
        );
        let lowercase = name.unwrap_or_default().to_lowercase();
        let params = params![
            seq,
            TemplateId::random(),
            account,
            name,
            lowercase,
            tags_column(tags),
            tx.now,
            slug
        ];
        let summary = tx.one::<SummaryRow>(&sql, &params).await?.into();
        let content = tx.insert_version(account, &summary, content).await?.content;
        tx.commit().await?;
        Ok(Some(Template {
            summary,
            content,
            archive_history: Vec::new(),
        }))
    }

    /// With the content of `version`, or of the latest.
    pub async fn template(
        &self,
        account: AccountSeq,
        name: TemplateName<'_>,
        version: Option<i64>,
    ) -> Result<Option<Template>> {
        read_template(&mut self.read().await?, account, name, version).await
    }

    pub async fn template_summary(
        &self,
        account: AccountSeq,
        name: TemplateName<'_>,
    ) -> Result<Option<TemplateSummary>> {
        let (column, params) = lookup(account, name, None);
        let sql = format!("SELECT {COLUMNS} FROM templates WHERE account = $1 AND {column} = $2");
        let row: Option<SummaryRow> = self.read().await?.find(&sql, &params[..2]).await?;
        Ok(row.map(Into::into))
    }

    /// Newest first.
    pub async fn templates(
        &self,
        account: AccountSeq,
        filter: TemplateFilter<'_>,
        before: TemplateSeq,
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
        let params = params![account, before, filter.archived, name, tag, limit];
        let rows: Vec<SummaryRow> = self.read().await?.query(&sql, &params).await?;
        Ok(rows.into_iter().map(Into::into).collect())
    }

    /// False, with nothing changed, if another template has the slug.
    pub async fn update_template(
        &self,
        account: AccountSeq,
        template: TemplateSeq,
        changes: TemplateChanges,
    ) -> Result<bool> {
        let mut tx = self.begin(account).await?;
        if !tx.update_template(account, template, changes).await? {
            return Ok(false);
        }
        tx.commit().await.map(|()| true)
    }

    /// Every tag that the account's templates have.
    pub async fn template_tags(&self, account: AccountSeq) -> Result<BTreeSet<String>> {
        let sql = "SELECT DISTINCT tags FROM templates WHERE account = $1";
        let columns: Vec<String> = self.read().await?.query(sql, &params![account]).await?;
        let tags = columns.iter().flat_map(|column| column.lines().skip(1));
        Ok(tags.map(Into::into).collect())
    }

    /// `None` if the template is unknown or archived.
    pub async fn add_template_version(
        &self,
        account: AccountSeq,
        id: TemplateId,
        content: TemplateContent,
    ) -> Result<Option<TemplateVersion>> {
        let mut tx = self.begin(account).await?;
        let version = tx.add_template_version(account, id, content).await?;
        tx.commit().await?;
        Ok(version)
    }

    /// Those up to and including `newest`, newest first.
    pub async fn template_versions(
        &self,
        template: TemplateSeq,
        newest: i64,
        limit: i64,
    ) -> Result<Vec<TemplateVersion>> {
        let sql = "SELECT version, created_at, source, data_schema, options FROM template_versions
                   WHERE template = $1 AND version <= $2 ORDER BY version DESC LIMIT $3";
        let rows = self
            .read()
            .await?
            .query(sql, &params![template, newest, limit])
            .await?;
        let version = |row: VersionRow| {
            Ok(TemplateVersion {
                version: row.version,
                created_at: row.created_at,
                content: row.content.try_into()?,
            })
        };
        rows.into_iter().map(version).collect()
    }
}

impl Tx<'_> {
    /// False if another template has the slug.
    pub(super) async fn update_template(
        &mut self,
        account: AccountSeq,
        template: TemplateSeq,
        changes: TemplateChanges,
    ) -> Result<bool> {
        let sql = "UPDATE templates SET name = CASE WHEN $2 IS NULL THEN name ELSE $3 END,
                   lowercase_name = coalesce($2, lowercase_name), tags = coalesce($4, tags) WHERE seq = $1";
        let TemplateChanges {
            name,
            slug,
            tags,
            archived,
        } = changes;
        let lowercase = name
            .as_ref()
            .map(|name| name.as_deref().unwrap_or_default().to_lowercase());
        let tags = tags.as_deref().map(tags_column);
        if let Some(slug) = slug {
            let holder = self.slug_holder(account, slug.as_deref()).await?;
            if holder.is_some_and(|holder| holder != template) {
                return Ok(false);
            }
            self.defer(
                "UPDATE templates SET slug = $2 WHERE seq = $1",
                &params![template, slug],
            )?;
        }
        self.defer(sql, &params![template, lowercase, name.flatten(), tags])?;
        if let Some(archived) = archived {
            self.set_archived("templates", template.0, archived).await?;
        }
        Ok(true)
    }

    pub(super) async fn add_template_version(
        &mut self,
        account: AccountSeq,
        id: TemplateId,
        content: TemplateContent,
    ) -> Result<Option<TemplateVersion>> {
        let sql = format!(
            "UPDATE templates SET latest_version = latest_version + 1
             WHERE account = $1 AND id = $2 AND archived_at IS NULL RETURNING {COLUMNS}"
        );
        let Some(template) = self.find::<SummaryRow>(&sql, &params![account, id]).await? else {
            return Ok(None);
        };
        self.insert_version(account, &template.into(), content)
            .await
            .map(Some)
    }

    async fn slug_holder(
        &mut self,
        account: AccountSeq,
        slug: Option<&str>,
    ) -> Result<Option<TemplateSeq>> {
        let sql = "SELECT seq FROM templates WHERE account = $1 AND slug = $2";
        self.find(sql, &params![account, slug]).await
    }

    /// Stores `content` as the template's `latest_version`.
    async fn insert_version(
        &mut self,
        account: AccountSeq,
        template: &TemplateSummary,
        content: TemplateContent,
    ) -> Result<TemplateVersion> {
        let options = content.options.as_deref().map(RawValue::get);
        let texts = [Some(&*content.source), content.schema_text(), options];
        self.use_storage_for_row(account, &texts).await?;
        let seq: TemplateVersionSeq = self.new_seq().await?;
        let version = template.latest_version;
        let sql =
            "INSERT INTO template_versions (seq, account, template, version, source, data_schema, options, created_at)
                   VALUES ($1, $2, $3, $4, $5, $6, $7, $8)";
        let created_at = self.now;
        let source = content.source.as_bytes();
        self.defer(
            sql,
            &params![
                seq,
                account,
                template.seq,
                version,
                source,
                content.schema_text(),
                options,
                created_at
            ],
        )?;
        Ok(TemplateVersion {
            version,
            created_at,
            content,
        })
    }
}
