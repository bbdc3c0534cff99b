//! The database, the file storage and the clock.

use std::{path::Path, time::Duration};

use anyhow::{Context, Result, ensure};
use renderhook::server::{DataFolder, Options, parse_postgres_url, with_advice};
use renderhook_model::{Clock, Time};
use renderhook_service::Files;
use renderhook_store::{Database, Inspection, inspect};

use super::Finding::{self, Fault, Good, Warning};

const LOW_SPACE_BYTES: u64 = 1 << 30;
const NOTABLE_DRIFT: Duration = Duration::from_secs(5);
const CLOCK_FIX: &str = "Keep it in step with NTP: timedatectl set-ntp true";

/// With this machine's time at the moment that the store was inspected.
type Inspected = Option<(Inspection, Time)>;

pub(super) async fn check(options: &Options) -> (Vec<(&'static str, Finding)>, Inspected) {
    let (checked, fix) = match &options.database_url {
        Some(url) => (
            check_postgres(url).await,
            "Check --database-url, and that PostgreSQL runs and lets this user in.",
        ),
        None => (
            check_folder(&options.data).await,
            "Give --data a folder that this user owns.",
        ),
    };
    let (store, inspected) = match checked {
        Ok((finding, inspection)) => (finding, Some((inspection, Clock::default().now()))),
        Err(error) => (Fault(format!("{error:#}"), fix.into()), None),
    };
    let files_fix =
        "Give --files-url a place that every node can write to; for S3, set the AWS_* variables."
            .into();
    let files = match (&options.files_url, &options.database_url) {
        (None, None) => None,
        (None, Some(_)) => Some(Fault("--database-url needs --files-url.".into(), files_fix)),
        (Some(url), _) => Some(
            check_files(url)
                .await
                .unwrap_or_else(|error| Fault(error.to_string(), files_fix)),
        ),
    };
    (
        [("store", store)]
            .into_iter()
            .chain(files.map(|files| ("files", files)))
            .collect(),
        inspected,
    )
}

async fn check_postgres(url: &str) -> Result<(Finding, Inspection)> {
    let inspection = inspect(Database::Postgres(Box::new(parse_postgres_url(url)?)))
        .await
        .map_err(with_advice)?;
    let state = if inspection.last_write.is_some() {
        "holds a store that this release reads"
    } else {
        "is empty"
    };
    Ok((
        Good(format!(
            "PostgreSQL is reachable, and the database {state}."
        )),
        inspection,
    ))
}

async fn check_folder(data: &Path) -> Result<(Finding, Inspection)> {
    let data = std::path::absolute(data)?;
    let nearest = data
        .ancestors()
        .find(|folder| folder.exists())
        .unwrap_or(&data);
    tempfile::tempfile_in(nearest)
        .with_context(|| format!("cannot write in {}", nearest.display()))?;
    let inspection = inspect(Database::Sqlite(data.join(DataFolder::DATABASE))).await?;
    let disk = rustix::fs::statvfs(nearest)?;
    let free = disk.f_bavail.saturating_mul(disk.f_frsize);
    let state = if inspection.last_write.is_some() {
        "SQLite in"
    } else {
        "The first start will make one in"
    };
    let what = format!(
        "{state} {}, with {} free.",
        data.display(),
        indicatif::HumanBytes(free)
    );
    let fix = "Free some disk space, or shorten --file-retention.";
    Ok((
        if free < LOW_SPACE_BYTES {
            Warning(what, fix.into())
        } else {
            Good(what)
        },
        inspection,
    ))
}

async fn check_files(url: &str) -> Result<Finding> {
    let files = Files::at_url(url)?;
    let name = format!("doctor-{:016x}", rand::random::<u64>());
    files
        .put(&name, "A trial file, safe to delete.".into())
        .await?;
    let found = files.get(&name).await?;
    files.remove(&name).await?;
    ensure!(
        found.is_some(),
        "a file that was just written could not be read"
    );
    Ok(Good("A file was written, read and removed.".into()))
}

/// Receivers refuse a signature whose time is five minutes from their own.
pub(super) async fn check_clock(inspected: Inspected) -> Finding {
    let (
        Inspection {
            last_write,
            server_time,
        },
        now,
    ) = inspected.unwrap_or((Inspection::default(), Clock::default().now()));
    let behind = last_write.map(|written| (now.until(written), "behind the store's last write"));
    let apart = server_time.map(|theirs| {
        (
            now.until(theirs).max(theirs.until(now)),
            "away from PostgreSQL's clock",
        )
    });
    if let Some((drift, from)) = behind
        .max(apart)
        .filter(|(drift, _)| *drift > NOTABLE_DRIFT)
    {
        let what = format!(
            "It is {} s {from}. Receivers refuse signatures that are 300 s off.",
            drift.as_secs()
        );
        let is_too_far = drift.as_secs() >= renderhook_signature::TOLERANCE_SECONDS;
        return if is_too_far {
            Fault(what, CLOCK_FIX.into())
        } else {
            Warning(what, CLOCK_FIX.into())
        };
    }
    let ntp = tokio::process::Command::new("timedatectl")
        .args(["show", "--value", "-p", "NTPSynchronized"])
        .output();
    match ntp.await.as_ref().map(|output| output.stdout.trim_ascii()) {
        Ok(b"yes") => Good(format!("{now}, kept by NTP.")),
        Ok(b"no") => Warning(
            format!("{now}, and NTP is not keeping it."),
            CLOCK_FIX.into(),
        ),
        _ => Good(format!(
            "{now}. Nothing here contradicts it; it must be within 300 s of your receivers' clocks."
        )),
    }
}
