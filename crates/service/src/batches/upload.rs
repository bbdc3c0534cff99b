//! Makes a batch of a CSV or JSON Lines file, and reports each fault by its place in that file.

use bytes::Bytes;
use renderhook_model::{Account, BatchFormat, BatchSummary, MAX_BATCH_BYTES, split_row_field};
use renderhook_render::{AssetOptions, JavaScriptMode, JavaScriptOptions};
use renderhook_rows::{DateOrder, DecimalMark, Place, Problem, Rows, Setting};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{NewBatch, create::check_row_count};
use crate::{
    Detail, Error, ErrorKind, Result, Service,
    input::{Created, IdempotencyKey},
};

pub const MAX_BATCH_FILE_BYTES: usize = 16 << 20;

#[derive(Debug, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct BatchUpload {
    pub template_id: String,
    /// The template's latest unless given.
    pub version: Option<u32>,
    /// PDF unless given.
    #[param(inline)]
    pub format: Option<BatchFormat>,
    pub brand_kit_id: Option<String>,
    /// A template that names each file. Without it, the first field that differs in every row does.
    #[param(example = "invoice-{{ number }}")]
    pub filename: Option<String>,
    /// Whether to run the template's scripts, if it has any.
    #[param(inline)]
    pub javascript: Option<JavaScriptMode>,
    /// Settles a number such as `1.234`, if the rest of the file does not.
    #[param(inline)]
    pub decimal: Option<DecimalMark>,
    /// Settles a date such as `01/02/2027`, if the rest of the file does not.
    #[param(inline)]
    pub date_order: Option<DateOrder>,
    /// UTF-8 unless given, or unless the file has a byte-order mark.
    #[param(example = "windows-1252")]
    pub encoding: Option<String>,
    /// True leaves out the columns that the template's schema has no field for.
    pub ignore_unknown_columns: Option<bool>,
    /// Whether a service key or the operator key sends it for the account.
    #[serde(skip)]
    pub is_acting: bool,
}

impl Service {
    pub async fn upload_batch(
        &self,
        account: &Account,
        upload: BatchUpload,
        file: Bytes,
        key: Option<IdempotencyKey>,
    ) -> Result<Created<BatchSummary>> {
        let library = crate::Library::new(account.seq, upload.is_acting);
        let found = self
            .renderable_template(library, &upload.template_id, upload.version)
            .await?;
        let content = found.content;
        let options = renderhook_rows::Options {
            encoding: upload.encoding,
            decimal: upload.decimal,
            date_order: upload.date_order,
            ignore_unknown_columns: upload.ignore_unknown_columns.unwrap_or(false),
        };
        let permit = self.template_permit(account).await;
        let reading = tokio::task::spawn_blocking(move || {
            let _permit = permit;
            let template = renderhook_rows::Template {
                source: &content.source,
                schema: content.schema_text(),
            };
            let rows = renderhook_rows::read(&file, template, &options).map_err(unreadable)?;
            check_row_count(rows.rows.len())?;
            if rows
                .rows
                .iter()
                .map(|row| row.data.get().len())
                .sum::<usize>()
                > MAX_BATCH_BYTES
            {
                return Err(Error::too_large(
                    "The file's data, as JSON,",
                    MAX_BATCH_BYTES,
                ));
            }
            let filename = upload.filename.or_else(|| rows.suggested_filename());
            Ok((rows, filename))
        });
        let (rows, filename) = reading.await.map_err(Error::internal)??;
        let request = NewBatch {
            is_acting: upload.is_acting,
            template_id: upload.template_id,
            version: upload.version,
            format: upload.format.unwrap_or_default(),
            rows: rows.rows.iter().map(|row| row.data.clone()).collect(),
            brand_kit_id: upload.brand_kit_id,
            filename,
            javascript: crate::Given {
                value: JavaScriptOptions {
                    mode: upload.javascript,
                    ..JavaScriptOptions::default()
                },
                fields: upload.javascript.map(|_| vec!["mode".into()]),
            },
            assets: AssetOptions::default(),
        };
        let created = self.create_batch(account, request, key).await;
        created.map_err(|error| locate(error, &rows))
    }
}

fn unreadable(problems: Vec<Problem>) -> Error {
    let described = problems.into_iter().map(|problem| {
        let advice = match problem.setting {
            None => "",
            Some(Setting::Decimal) => " Set decimal to point or comma.",
            Some(Setting::DateOrder) => " Set date_order to dmy, mdy or ymd.",
            Some(Setting::Encoding) => " Or set encoding, such as to windows-1252.",
            Some(Setting::IgnoreUnknownColumns) => {
                " To leave such columns out, set ignore_unknown_columns."
            }
        };
        (problem.place, problem.message + advice)
    });
    in_file(ErrorKind::InvalidRequest, described.collect())
}

/// Rewrites an error about rows as one about lines and columns.
fn locate(error: Error, rows: &Rows) -> Error {
    let located = error.details.iter().filter_map(|detail| {
        let (position, pointer) = split_row_field(&detail.field)?;
        Some((rows.place_of(position, pointer), detail.reason.clone()))
    });
    let located: Vec<_> = located.collect();
    if located.is_empty() {
        error
    } else {
        in_file(error.kind, located)
    }
}

/// The message has a line for each fault.
fn in_file(kind: ErrorKind, faults: Vec<(Place, String)>) -> Error {
    let lines: Vec<_> = faults
        .iter()
        .map(|(place, reason)| format!("{place}{reason}"))
        .collect();
    let detail = |(place, reason): (Place, String)| Detail {
        field: place.field.unwrap_or_else(|| "body".into()),
        reason,
        line: place.line,
        column: place.column,
    };
    Error {
        details: faults.into_iter().map(detail).collect(),
        ..Error::new(kind, lines.join("\n"))
    }
}
