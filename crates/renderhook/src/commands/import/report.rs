//! What an import did, and what it could not carry.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use crate::cli::output;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    EventTypes,
    Applications,
    Endpoints,
}

#[derive(Clone, Copy)]
pub enum Outcome {
    Created,
    Updated,
    Unchanged,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// It is not here.
    Failed,
    /// It is here, and needs a decision before it is enabled.
    Disabled,
    Note,
}

#[derive(Default, Serialize)]
struct Counts {
    created: u64,
    updated: u64,
    unchanged: u64,
    failed: u64,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct Problem {
    severity: Severity,
    /// Svix's ids.
    subject: String,
    message: String,
}

#[derive(Default, Serialize)]
pub struct Report {
    pub dry_run: bool,
    #[serde(flatten)]
    counts: BTreeMap<Kind, Counts>,
    problems: Vec<Problem>,
}

impl Report {
    pub fn record(&mut self, kind: Kind, subject: &str, outcome: Result<Outcome>) {
        let counts = self.counts.entry(kind).or_default();
        match outcome {
            Ok(Outcome::Created) => counts.created += 1,
            Ok(Outcome::Updated) => counts.updated += 1,
            Ok(Outcome::Unchanged) => counts.unchanged += 1,
            Err(error) => {
                counts.failed += 1;
                self.list(
                    Severity::Failed,
                    subject,
                    [format!("{error:#}").replace("\n ", "")],
                );
            }
        }
    }

    pub fn list(
        &mut self,
        severity: Severity,
        subject: &str,
        messages: impl IntoIterator<Item = String>,
    ) {
        self.problems
            .extend(messages.into_iter().map(|message| Problem {
                severity,
                subject: subject.into(),
                message,
            }));
    }

    pub fn failures(&self) -> u64 {
        self.counts.values().map(|counts| counts.failed).sum()
    }

    pub fn print(&mut self, as_json: bool) -> Result<()> {
        self.problems.sort();
        if as_json {
            return output::line(serde_json::to_string(self)?);
        }
        for Problem {
            severity,
            subject,
            message,
        } in &self.problems
        {
            let label = match severity {
                Severity::Failed => "Not carried",
                Severity::Disabled => "Disabled",
                Severity::Note => "Note",
            };
            output::line(output::printable(&format!("{label}: {subject}: {message}")))?;
        }
        for (
            kind,
            Counts {
                created,
                updated,
                unchanged,
                failed,
            },
        ) in &self.counts
        {
            let label = match kind {
                Kind::EventTypes => "Event types",
                Kind::Applications => "Applications",
                Kind::Endpoints => "Endpoints",
            };
            output::line(format!(
                "{label}: {created} new, {updated} updated, {unchanged} unchanged, {failed} not carried"
            ))?;
        }
        if self.dry_run {
            output::line(
                "This was a dry run, so nothing was changed. A real run also checks each URL's address.",
            )?;
        }
        Ok(())
    }
}
