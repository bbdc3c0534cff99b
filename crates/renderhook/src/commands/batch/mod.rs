//! Renders a template for each row of a file, into a folder.
//!
//! The folder's `ledger` records which batch each row went into. So a second run pays only for the rows that have
//! changed or failed, and `collect` downloads only the files that are missing.

mod collect;
mod design;
mod existing;
mod ledger;
mod submit;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use collect::Collector;
use ledger::{Ledger, Output, RowKeys};
use renderhook_model::BatchFormat;
use renderhook_rows::{DateOrder, DecimalMark, Problem, Rows, Setting};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::cli::{
    client::{Client, ClientArgs, Role, without_nulls},
    input, output, templates,
    transfer::counted,
};

#[derive(clap::Args)]
#[command(
    after_help = "Run it again to resume. Rows that are done cost nothing the second time.\n\nExamples:\n  \
    renderhook batch --template invoice rows.csv -o out/\n  \
    renderhook batch --template card rows.jsonl -o cards/ --format png --filename '{{ slug }}'"
)]
pub struct Args {
    /// A CSV or JSON Lines file; - is standard input
    file: PathBuf,
    /// The saved template's name, slug or id
    #[arg(long, value_name = "NAME")]
    template: String,
    /// The template's version [default: the latest]
    #[arg(long, value_name = "N")]
    template_version: Option<u32>,
    /// The folder for the files. It is made if it is missing
    #[arg(short, long, value_name = "DIR", required_unless_present = "dry_run")]
    output: Option<PathBuf>,
    /// pdf, png, jpeg or webp
    #[arg(long, default_value = "pdf")]
    format: BatchFormat,
    /// A template for each file's name [default: the first field that differs in every row]
    #[arg(long, value_name = "TEMPLATE")]
    filename: Option<String>,
    /// The brand kit that the template gets as `brand`
    #[arg(long, value_name = "ID")]
    brand_kit: Option<String>,
    /// Run the template's scripts
    #[arg(long)]
    javascript: bool,
    /// Render without running the template's scripts
    #[arg(long, conflicts_with = "javascript")]
    no_javascript: bool,
    /// Render without an image, font or stylesheet that can't be had, instead of failing
    #[arg(long)]
    ignore_missing_assets: bool,
    /// Replace files in the folder that were not made from this file, or have changed since
    #[arg(long)]
    overwrite: bool,
    /// Print each row's data as JSON, and render nothing
    #[arg(long)]
    dry_run: bool,
    /// point or comma, for a number such as 1.234
    #[arg(long, value_name = "MARK", help_heading = "Reading a CSV")]
    decimal: Option<DecimalMark>,
    /// dmy, mdy or ymd, for a date such as 01/02/2027
    #[arg(long, value_name = "ORDER", help_heading = "Reading a CSV")]
    date_order: Option<DateOrder>,
    /// Such as windows-1252 [default: UTF-8, or as the byte-order mark says]
    #[arg(long, value_name = "NAME", help_heading = "Reading a CSV")]
    encoding: Option<String>,
    /// Leave out the columns that the template's schema has no field for
    #[arg(long, help_heading = "Reading a CSV")]
    ignore_unknown_columns: bool,
    #[command(flatten)]
    client: ClientArgs,
}

/// What is to be rendered.
struct Work {
    /// The file's name, for messages.
    source: String,
    rows: Rows,
    keys: RowKeys,
    /// A batch request without its rows.
    settings: Value,
    format: BatchFormat,
    /// A hash of the file's path, the template and the format. A run may replace what an earlier one of the same origin
    /// saved. `None` for a pipe, which may bring anything.
    origin: Option<String>,
    overwrite: bool,
}

impl Work {
    fn made(&self, output: &Output) -> bool {
        self.origin.is_some() && output.origin == self.origin
    }
}

pub async fn run(args: Args) -> Result<()> {
    let client = args.client.connect(Role::Account)?;
    let work = read(&client, &args).await?;
    let Some(folder) = args.output.as_deref().filter(|_| !args.dry_run) else {
        return work
            .rows
            .rows
            .iter()
            .try_for_each(|row| output::line(row.data.get().replace('\n', " ")));
    };
    let mut ledger = Ledger::open(folder)
        .with_context(|| format!("cannot use the folder {}", folder.display()))?;
    let mut collector = Collector::new(&client, &work, folder);
    for index in 0..ledger.batches.len() {
        if submit::resume(&client, &work, &mut ledger, index).await? {
            collector.collect(&mut ledger, index, false).await?;
        }
    }
    let first_new = ledger.batches.len();
    let filename = args.filename.or_else(|| work.rows.suggested_filename());
    let pending = submit::split(&work, &collector.unsaved_rows());
    collector
        .check_names(&ledger, &pending, filename.as_deref())
        .await?;
    for (index, rows) in (first_new..).zip(pending) {
        submit::start(&client, &work, &mut ledger, &rows, filename.clone()).await?;
        collector.collect(&mut ledger, index, true).await?;
    }
    let batches = ledger.batches[first_new..]
        .iter()
        .filter_map(|batch| batch.id.clone());
    report(
        &client,
        &work,
        folder,
        &ledger,
        collector,
        batches.collect(),
    )
}

/// With `--account`, the `system` account's template goes first, as it does in a render.
async fn find_template<'a>(
    client: &'a Client,
    system: Option<&'a Client>,
    name: &str,
) -> Result<(&'a Client, String)> {
    if let Some(system) = system
        && let Some(id) = templates::by_id_or_slug(system, name).await?
    {
        return Ok((system, id));
    }
    Ok((client, templates::resolve(client, name).await?))
}

async fn read(client: &Client, args: &Args) -> Result<Work> {
    let source = input::name(&args.file);
    let file = input::bytes(&args.file)?;
    let system = Client {
        api: client.api.acting_for("system"),
        json: client.json,
    };
    let shared = args.client.account.is_some().then_some(&system);
    let (owner, id) = find_template(client, shared, &args.template).await?;
    let version = templates::version(owner, &id, args.template_version).await?;
    let template = renderhook_rows::Template {
        source: &version.source,
        schema: version.schema.as_deref().map(|schema| schema.get()),
    };
    let options = renderhook_rows::Options {
        encoding: args.encoding.clone(),
        decimal: args.decimal,
        date_order: args.date_order,
        ignore_unknown_columns: args.ignore_unknown_columns,
    };
    let rows = renderhook_rows::read(&file, template, &options).map_err(|problems| {
        let lines: String = problems.iter().map(describe).collect();
        anyhow!("cannot read {source}, so nothing was rendered{lines}")
    })?;
    let mode = args
        .javascript
        .then_some("enabled")
        .or(args.no_javascript.then_some("disabled"));
    let mut settings = json!({
        "template_id": id, "version": version.version, "format": args.format, "brand_kit_id": args.brand_kit,
        "filename": args.filename, "javascript": {"mode": mode},
    });
    let owners = Vec::from_iter(shared.into_iter().chain([client]));
    let brand = match &args.brand_kit {
        Some(kit) => design::brand_kit(&owners, kit).await?,
        None => Value::Null,
    };
    // Saved options belong to the version, which is among the settings.
    let layouts = design::layouts(owner, &version).await?;
    let keys = RowKeys::new(&json!([settings, brand, layouts]), &rows);
    let path = args.file.canonicalize().ok();
    let origin = path
        .filter(|path| path.is_file() && !input::is_stdin(&args.file))
        .map(|path| {
            let origin = json!([path.to_string_lossy(), id, args.format]);
            hex::encode(Sha256::digest(origin.to_string()))
        });
    // Not part of the keys: it changes nothing about a row that succeeded without it.
    settings["assets"] = json!({"on_error": args.ignore_missing_assets.then_some("ignore")});
    Ok(Work {
        source,
        rows,
        keys,
        settings: without_nulls(settings),
        format: args.format,
        origin,
        overwrite: args.overwrite,
    })
}

fn describe(
    Problem {
        place,
        message,
        setting,
    }: &Problem,
) -> String {
    let advice = match setting {
        None => "",
        Some(Setting::Decimal) => " Pass --decimal point or --decimal comma.",
        Some(Setting::DateOrder) => " Pass --date-order dmy, mdy or ymd.",
        Some(Setting::Encoding) => " Or pass its encoding, such as --encoding windows-1252.",
        Some(Setting::IgnoreUnknownColumns) => {
            " To leave such columns out, pass --ignore-unknown-columns."
        }
    };
    format!("\n  {place}{message}{advice}")
}

fn report(
    client: &Client,
    work: &Work,
    folder: &Path,
    ledger: &Ledger,
    collector: Collector,
    batches: Vec<String>,
) -> Result<()> {
    let left_over = collector.left_over(ledger);
    let (files, failures) = collector.finish();
    let kept = files.iter().filter(|file| file.was_there).count();
    if client.json {
        output::line(
            json!({"batches": batches, "files": files, "failures": failures, "left_over": left_over}),
        )?;
    } else {
        let earlier = if kept > 0 {
            format!(" ({kept} there already)")
        } else {
            String::new()
        };
        output::line(format!(
            "{} in {}{earlier}",
            counted(files.len() as u64, "file"),
            folder.display()
        ))?;
        if !left_over.is_empty() {
            eprintln!(
                "Left from rows that are gone or changed: {}",
                existing::listed(&left_over)
            );
        }
    }
    let lines: String = failures
        .iter()
        .map(|failure| format!("\n  line {}: {}", failure.line, failure.reason))
        .collect();
    ensure!(
        failures.is_empty(),
        "{} of {} made no file. Run the command again to retry only those{lines}",
        counted(failures.len() as u64, "row"),
        work.source
    );
    Ok(())
}
