//! Accepts a batch. Every row is evaluated first, so a fault in any of them is found before there is a job.

use std::{collections::BTreeSet, time::Duration};

use futures_util::{StreamExt, stream};
use renderhook_model::{
    Account, BatchFormat, BatchId, BatchSummary, FileNames, JobTemplate, MAX_BATCH_ROWS,
    json::{fingerprint, object, up_to_one_too_many},
};
use renderhook_render::{AssetOptions, JavaScriptOptions};
use renderhook_store::{BatchRefusal, MAX_LIVE_BATCH_ROWS, NewBatchRow};
use renderhook_template::{Code, Request};
use serde::{Deserialize, Serialize};
use serde_json::{
    json,
    value::{RawValue, to_raw_value},
};
use tokio::task::block_in_place;
use utoipa::ToSchema;

use super::input::{Design, seal_row};
use crate::{
    Detail, Error, ErrorKind, Given, Result, Service,
    designs::{KnownAssets, Library, SavedOptions, XML_FIELD, check_invoice, has_template_tags},
    input::{Created, IdempotencyKey, check_line},
    renders::{batch_options, check_document},
};

const MAX_FILENAME_TEMPLATE_LENGTH: usize = 500;
const MAX_DETAILS: usize = 20;
const MAX_CHECKING_TIME: Duration = Duration::from_secs(120);
/// Rows that are checked one after another, and so look each stored image up once.
const ROWS_PER_CHUNK: usize = 100;
const CONCURRENT_CHUNKS: usize = 4;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({
    "template_id": "tpl_5f0c2a9e7b3d4c1f8a6e0b9d2c4f7a13", "format": "pdf", "filename": "invoice-{{ number }}",
    "rows": [{"number": "0041", "total": 120}, {"number": "0042", "total": 75.5}],
})))]
pub struct NewBatch {
    /// A template's id or slug. Its saved options apply.
    pub template_id: String,
    /// The template's latest unless given. The batch keeps to it, on a retry too.
    #[schema(minimum = 1)]
    pub version: Option<u32>,
    pub format: BatchFormat,
    /// The template's data for each file.
    #[serde(deserialize_with = "up_to_one_too_many::<MAX_BATCH_ROWS, _, _>")]
    #[schema(value_type = Vec<Object>, min_items = 1, max_items = 10000)]
    pub rows: Vec<Box<RawValue>>,
    pub brand_kit_id: Option<String>,
    /// A template that names each file from its row. Without it, files are numbered: `001.pdf`.
    #[schema(max_length = 500)]
    pub filename: Option<String>,
    #[serde(default)]
    #[schema(value_type = JavaScriptOptions)]
    pub javascript: Given<JavaScriptOptions>,
    #[serde(default, deserialize_with = "object")]
    pub assets: AssetOptions,
    /// Whether a service key or the operator key sends it for the account.
    #[serde(skip)]
    pub is_acting: bool,
}

/// What is the same for every row.
struct RowCheck<'a> {
    service: &'a Service,
    account: &'a Account,
    design: &'a Design,
    schema: Option<&'a str>,
    filename_source: Option<String>,
}

impl NewBatch {
    /// Hashes are stored, so a new field may count only when it is given.
    fn hash(&self) -> serde_json::Result<[u8; 32]> {
        #[derive(Serialize)]
        struct Hashed<'a>(serde_json::Value, &'a [Box<RawValue>]);
        let settings = json!([
            self.template_id,
            self.version,
            self.format,
            self.brand_kit_id,
            self.filename,
            self.javascript.value.mode,
            self.javascript.value.on_error,
            self.assets.on_error,
            BTreeSet::from_iter(self.javascript.fields.iter().flatten()),
        ]);
        Ok(fingerprint(&to_raw_value(&Hashed(settings, &self.rows))?))
    }
}

impl Service {
    /// Returns once every row's job is on disk, with its credit reserved.
    pub async fn create_batch(
        &self,
        account: &Account,
        request: NewBatch,
        key: Option<IdempotencyKey>,
    ) -> Result<Created<BatchSummary>> {
        check_row_count(request.rows.len())?;
        // Megabytes of small JSON values take a second or more to hash.
        let hash = key
            .as_ref()
            .map(|_| block_in_place(|| request.hash()))
            .transpose()
            .map_err(Error::internal)?;
        let replay =
            |value, first_hash: Vec<u8>| match hash.is_some_and(|hash| hash[..] == first_hash) {
                true => Ok(Created {
                    value,
                    is_replay: true,
                }),
                false => Err(Error::idempotency_conflict()),
            };
        // Before the template is looked at, since it may have been changed or archived since the first time.
        if let Some(key) = &key
            && let Some((batch, first_hash)) =
                self.store.batch_with_key(account.seq, &key.0).await?
        {
            return replay(batch, first_hash);
        }

        let library = Library::new(account.seq, request.is_acting);
        let found = self
            .renderable_template(library, &request.template_id, request.version)
            .await?;
        let content = found.content;
        let requested = batch_options(request.format, &request.javascript, request.assets);
        let saved = SavedOptions::parse(content.options.as_deref())?;
        let options = self.settle_options(library, &requested, saved).await?;
        let margins = options.margin_html().into_iter().map(|(_, html)| html);
        let margins = margins.filter(|html| has_template_tags(html));
        let in_options = String::from_iter(margins.chain(options.invoice_xml()));
        let brand = match request.brand_kit_id.as_deref() {
            None => {
                self.default_brand_json(found.layout_library, &content.source)
                    .await?
            }
            id => self.brand_json(library, id).await?,
        };
        let design = Design {
            layouts: self
                .layouts(found.layout_library, &content.source, None)
                .await?,
            option_layouts: self
                .layouts(found.layout_library, &in_options, None)
                .await?,
            brand,
            source: content.source,
            options,
            includes_system: library.includes_system,
        };
        let check = RowCheck {
            service: self,
            account,
            design: &design,
            schema: content.schema.as_deref().map(RawValue::get),
            filename_source: self
                .filename_source(account, request.filename.as_deref())
                .await?,
        };
        let wanted_names = check.all(&request.rows).await?;
        self.require_a_renderer().await?;

        let idempotency = key.map(|key| key.0).zip(hash);
        let new = self.seal_batch(account, found.label, &design, request, wanted_names);
        match self
            .store
            .create_batch(renderhook_store::NewBatch { idempotency, ..new })
            .await?
        {
            Ok(value) => Ok(Created {
                value,
                is_replay: false,
            }),
            Err(BatchRefusal::KeyInUse(batch, first_hash)) => replay(*batch, first_hash),
            Err(refusal) => Err(explain_refusal(refusal)),
        }
    }

    /// The `filename` template as the engine takes it. A name is not HTML, so nothing in it is escaped.
    async fn filename_source(
        &self,
        account: &Account,
        filename: Option<&str>,
    ) -> Result<Option<String>> {
        let Some(filename) = filename else {
            return Ok(None);
        };
        check_line("filename", filename, MAX_FILENAME_TEMPLATE_LENGTH)?;
        let request = Request {
            source: filename,
            ..Request::default()
        };
        self.evaluate(&self.template_permit(account).await, "filename", request)
            .await?;
        Ok(Some(format!(
            "{{% autoescape false %}}{filename}{{% endautoescape %}}"
        )))
    }

    fn seal_batch(
        &self,
        account: &Account,
        template: JobTemplate,
        design: &Design,
        request: NewBatch,
        wanted_names: Vec<String>,
    ) -> renderhook_store::NewBatch {
        let id = BatchId::random();
        let mut names = FileNames::new(request.format.extension(), request.rows.len());
        let rows = request.rows.into_iter().zip(wanted_names).enumerate();
        let rows = rows.map(|(position, (data, wanted))| NewBatchRow {
            filename: names.assign(&wanted, position),
            sealed_data: seal_row(&self.master_key, id, position as i64, data.get()),
        });
        renderhook_store::NewBatch {
            id,
            account: account.seq,
            template,
            format: request.format,
            idempotency: None,
            sealed_design: design.seal(&self.master_key, id),
            rows: rows.collect(),
        }
    }
}

impl RowCheck<'_> {
    /// Returns the name that each row asks for, or one error that names the first bad rows.
    async fn all(&self, rows: &[Box<RawValue>]) -> Result<Vec<String>> {
        let deadline = tokio::time::Instant::now() + MAX_CHECKING_TIME;
        let chunks: Vec<_> = rows
            .chunks(ROWS_PER_CHUNK)
            .map(|chunk| self.chunk(chunk))
            .collect();
        let mut results = stream::iter(chunks)
            .buffered(CONCURRENT_CHUNKS)
            .flat_map(stream::iter)
            .enumerate();
        let mut names = Vec::new();
        let mut refusal: Option<Error> = None;
        while refusal
            .as_ref()
            .is_none_or(|refusal| refusal.details.len() < MAX_DETAILS)
        {
            let next = tokio::time::timeout_at(deadline, results.next()).await;
            let (position, error) = match next.map_err(|_| too_slow())? {
                None => break,
                Some((_, Ok(name))) => {
                    names.push(name);
                    continue;
                }
                Some((_, Err(error)))
                    if matches!(error.kind, ErrorKind::Internal | ErrorKind::Overloaded) =>
                {
                    return Err(error);
                }
                Some((position, Err(error))) => (position, error),
            };
            let first = || {
                Error::new(
                    error.kind,
                    format!("rows[{position}]: {} No job was made.", error.message),
                )
            };
            refusal
                .get_or_insert_with(first)
                .details
                .extend(row_details(position, &error));
        }
        refusal.map_or(Ok(names), Err)
    }

    async fn chunk(&self, rows: &[Box<RawValue>]) -> Vec<Result<String>> {
        let mut assets = KnownAssets::default();
        let mut results = Vec::new();
        for row in rows {
            results.push(self.row(row.get(), &mut assets).await);
        }
        results
    }

    async fn row(&self, data: &str, assets: &mut KnownAssets) -> Result<String> {
        let Self {
            service,
            account,
            design,
            ..
        } = *self;
        // Taken for each row, so that the account's other requests get their turns.
        let permit = service.template_permit(account).await;
        let request = Request {
            schema: self.schema,
            ..design.request(data)
        };
        let html = service.evaluate(&permit, "source", request).await?;
        let library = Library::new(account.seq, design.includes_system);
        assets.check(&service.store, library, &html).await?;
        check_document(&design.options, &html)?;
        for (field, margin) in design.options.margin_html() {
            let html = match has_template_tags(margin) {
                true => {
                    &service
                        .evaluate(&permit, field, design.option_request(margin, data))
                        .await?
                }
                false => margin,
            };
            assets.check(&service.store, library, html).await?;
        }
        if let Some(xml) = design.options.invoice_xml() {
            let request = design.option_request(xml, data);
            check_invoice(service.evaluate(&permit, XML_FIELD, request).await?).await?;
        }
        let Some(source) = &self.filename_source else {
            return Ok(String::new());
        };
        let request = Request {
            source,
            layouts: None,
            ..design.request(data)
        };
        let mut name = service.evaluate(&permit, "filename", request).await?;
        name.truncate(name.floor_char_boundary(MAX_FILENAME_TEMPLATE_LENGTH));
        name.shrink_to_fit();
        Ok(name)
    }
}

/// An error's details as those of a batch, whose `field` is `rows/3` and then the JSON Pointer of the value, if known.
fn row_details(position: usize, error: &Error) -> Vec<Detail> {
    let detail = |pointer: &str, reason: String| Detail {
        field: format!("rows/{position}{pointer}"),
        reason,
        line: None,
        column: None,
    };
    let moved = error
        .details
        .iter()
        .filter_map(|found| match (found.field.as_str(), found.line) {
            ("source", Some(line)) => Some(detail(
                "",
                format!("{}, on line {line} of the template", found.reason),
            )),
            ("filename", _) => Some(detail("", format!("{}, in the filename", found.reason))),
            (field, _) if field.ends_with("_template") => {
                Some(detail("", format!("{}, in {field}", found.reason)))
            }
            (field, _) => Some(detail(field.strip_prefix("data")?, found.reason.clone())),
        });
    let moved: Vec<_> = moved.collect();
    if moved.is_empty() {
        vec![detail("", error.message.to_string())]
    } else {
        moved
    }
}

pub(super) fn check_row_count(count: usize) -> Result<()> {
    match count {
        0 => Err(Error::invalid_value("rows", "Send at least one row.")),
        1..=MAX_BATCH_ROWS => Ok(()),
        _ => {
            let message =
                "A batch takes 10,000 rows at most. Split them, as `renderhook batch` does.";
            Err(Error::new(ErrorKind::BatchRowLimit, message).with_detail("rows", "invalid value"))
        }
    }
}

fn too_slow() -> Error {
    let message = "Checking the rows took over two minutes. Send fewer in each batch, or simplify the template.";
    Error::new(ErrorKind::Template(Code::WorkLimit), message)
}

pub(super) fn explain_refusal(refusal: BatchRefusal) -> Error {
    match refusal {
        BatchRefusal::KeyInUse(..) => Error::idempotency_conflict(),
        BatchRefusal::NoCredit { needed, remaining } => Error::new(
            ErrorKind::InsufficientCredits,
            format!(
                "These rows need {needed} credits, and this month has {remaining} left. No job was made."
            ),
        ),
        BatchRefusal::TooManyLive => {
            let message = format!(
                "An account can have {MAX_LIVE_BATCH_ROWS} batch rows queued or running. Wait for some to end."
            );
            Error::new(ErrorKind::TooManyJobs, message).retry_after(60)
        }
    }
}
