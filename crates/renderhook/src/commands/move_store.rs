//! `renderhook move`

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use renderhook::server::{DataFolder, parse_postgres_url, secrets, with_advice};
use renderhook_service::{FILES_MARK, Files};
use renderhook_store::{EmbeddedStore, Error, MoveTarget};

use crate::cli::{
    client::SERVER_FOLDER,
    output,
    transfer::{Source, counted, progress_bar},
};

#[derive(clap::Args)]
#[command(
    after_help = "Stop the server first. The data folder keeps all that it holds, and a move that fails leaves \
    the database empty, so it can be run again."
)]
pub struct Args {
    /// The postgres:// URL of an empty database; best given as its variable
    #[arg(long, value_name = "URL", env = "RENDERHOOK_DATABASE_URL")]
    to: String,
    /// Where the nodes will keep rendered files: file:///path or s3://bucket/prefix
    #[arg(long, value_name = "URL")]
    files_url: String,
    /// The stopped server's data folder
    #[arg(long, value_name = "DIR", default_value = SERVER_FOLDER)]
    data: PathBuf,
    /// The stopped server's --files-url, if it had another one
    #[arg(long, value_name = "URL")]
    from_files_url: Option<String>,
    /// Move even if some rendered files cannot be found
    #[arg(long)]
    skip_missing_files: bool,
}

pub async fn run(
    Args {
        to,
        files_url,
        data,
        from_files_url,
        skip_missing_files,
    }: Args,
) -> Result<()> {
    let settings = parse_postgres_url(&to)?;
    let source = Source::find(data, from_files_url.as_deref())?;
    let store = match EmbeddedStore::open_alone(&source.database).await {
        Err(Error::InUse) => {
            bail!(
                "the server is running; stop it first, or what it accepts meanwhile would stay behind"
            )
        }
        opened => opened.with_context(|| source.cannot_read())?,
    };
    let target = MoveTarget::open(settings)
        .await
        .map_err(with_advice)
        .context("cannot move to that database")?;

    let has_master_keys = source.has_master_keys_of(&store)?;
    let files = Files::at_url(&files_url)?;
    let names = store.retained_files()?;
    let file_count = names.len();
    let missing = source
        .copy_files(&files, names)
        .await
        .context("cannot copy the files")?
        .len();
    ensure!(
        missing == 0 || skip_missing_files,
        "{missing} of {file_count} rendered files are missing, so the store was not moved; \
         say where they are with --from-files-url, or go on without them with --skip-missing-files"
    );
    let mark = files.mark().await?;
    let rows = store.count_rows()?;
    let progress = progress_bar("Copying rows", rows);
    let filled = target
        .fill(&store, (FILES_MARK, mark.as_bytes()), |rows| {
            progress.inc(rows)
        })
        .await;
    drop(progress);
    filled.context("the store was not moved, and can be used as before")?;

    source
        .folder
        .write_line(DataFolder::MOVED, "")
        .context("the store has moved, but its folder could not be marked")?;
    output::line(format!(
        "Moved {} and {}.",
        counted(rows, "row"),
        counted((file_count - missing) as u64, "file")
    ))?;
    explain_next_steps(&source.folder, has_master_keys);
    Ok(())
}

fn explain_next_steps(folder: &DataFolder, has_master_keys: bool) {
    eprintln!(
        "\nStart each node with this database URL, this --files-url, and the keys that the server had:"
    );
    for (variable, name) in [
        (secrets::MASTER_KEY, DataFolder::MASTER_KEY),
        (secrets::OPERATOR_KEY, DataFolder::OPERATOR_KEY),
        (secrets::PUBLISH_KEY, DataFolder::PUBLISH_KEY),
    ] {
        let is_current = has_master_keys || name != DataFolder::MASTER_KEY;
        match folder.path(name) {
            file if is_current && file.exists() => {
                eprintln!("  {variable}_FILE={}", file.display())
            }
            _ => eprintln!("  {variable}"),
        }
    }
    let previous = folder.path(DataFolder::PREVIOUS_MASTER_KEY);
    if has_master_keys && previous.exists() {
        eprintln!(
            "  {}_FILE={}",
            secrets::PREVIOUS_MASTER_KEY,
            previous.display()
        );
    }
}
