//! Carries event types over. One that exists here keeps what it has.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use futures_util::{StreamExt, stream};
use renderhook_model::{is_built_in_event, is_event_type_name};
use renderhook_template::Schema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};

use super::{
    CONCURRENCY, Import,
    plan::one_line,
    report::{Kind, Outcome, Severity},
    svix::EventType,
};

const MAX_DESCRIPTION_LENGTH: usize = 500;

#[derive(Serialize)]
struct Declaration<'a> {
    name: &'a str,
    description: Option<String>,
    schema: Option<&'a RawValue>,
    example: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
struct Examples<'a> {
    #[serde(borrow, default)]
    examples: Vec<&'a RawValue>,
}

impl Import {
    /// Returns the names that exist afterwards, and those of them that are to be archived.
    pub(super) async fn event_types(
        &self,
        types: &[EventType],
    ) -> Result<(HashSet<String>, Vec<String>)> {
        let listing = self
            .api()
            .get(&["event-types"])
            .query(&[("include_archived", true)]);
        let listed = self.send(listing).await?;
        let listed = listed["data"].as_array().map_or(&[][..], Vec::as_slice);
        let import_one = async |kind: &EventType| {
            let existing = listed.iter().find(|existing| existing["name"] == kind.name);
            let subject = format!("event type {}", kind.name);
            let mut notes = Vec::new();
            let outcome = self.event_type(kind, existing, &mut notes).await;
            let is_archived = kind.archived || existing.is_some_and(|it| it["archived"] == true);
            let carried = outcome.is_ok().then(|| (kind.name.clone(), is_archived));
            let mut report = self.report.borrow_mut();
            report.list(Severity::Note, &subject, notes);
            report.record(Kind::EventTypes, &subject, outcome);
            carried
        };
        let results: Vec<_> = stream::iter(types)
            .map(&import_one)
            .buffered(CONCURRENCY)
            .collect()
            .await;
        let carried = results.iter().flatten();
        let archived = carried.clone().filter(|(_, is_archived)| *is_archived);
        Ok((
            carried.map(|(name, _)| name.clone()).collect(),
            archived.map(|(name, _)| name.clone()).collect(),
        ))
    }

    async fn event_type(
        &self,
        kind: &EventType,
        existing: Option<&Value>,
        notes: &mut Vec<String>,
    ) -> Result<Outcome> {
        ensure!(
            !is_built_in_event(&kind.name),
            "Renderhook has a built-in type of this name"
        );
        ensure!(
            is_event_type_name(&kind.name),
            "a name here has up to 100 characters, and a word between any two dots"
        );
        if let Some(existing) = existing {
            if existing["archived"] == true {
                self.set_archived(&kind.name, false).await?;
            }
            return Ok(Outcome::Unchanged);
        }
        if kind.feature_flag.is_some()
            || kind
                .feature_flags
                .as_ref()
                .is_some_and(|flags| !flags.is_empty())
        {
            notes.push("its feature flag is not carried over, so every customer sees it; archive it to hide it".into());
        }
        let description = one_line(kind.description.as_deref(), MAX_DESCRIPTION_LENGTH, notes);
        let (schema, example) = latest_schema(kind, notes).unzip();
        let declaration = Declaration {
            name: &kind.name,
            description,
            schema,
            example: example.flatten(),
        };
        self.change(self.api().post(&["event-types"]).json(&declaration))
            .await?;
        Ok(Outcome::Created)
    }

    pub(super) async fn archive(&self, names: &[String]) -> Result<()> {
        for name in names {
            self.set_archived(name, true).await?;
        }
        Ok(())
    }

    async fn set_archived(&self, name: &str, archived: bool) -> Result<()> {
        let request = self.api().patch(&["event-types", name]);
        self.change(request.json(&json!({"archived": archived})))
            .await
    }
}

/// With the first of its examples that fits it.
fn latest_schema<'a>(
    kind: &'a EventType,
    notes: &mut Vec<String>,
) -> Option<(&'a RawValue, Option<&'a RawValue>)> {
    let versions = kind.schemas.as_ref()?;
    let (version, schema) = versions
        .iter()
        .max_by_key(|(version, _)| (version.len(), *version))?;
    let Some(compiled) = Schema::compile(schema.get())
        .ok()
        .filter(|_| schema.get().starts_with('{'))
    else {
        notes.push("its schema is not a usable JSON Schema, and is not carried over".into());
        return None;
    };
    notes.push(format!(
        "version {version} of its schema is now enforced: data that does not fit it is refused"
    ));
    let Examples { examples } = serde_json::from_str(schema.get()).unwrap_or_default();
    let fits = |example: &&RawValue| {
        example.get().starts_with('{') && compiled.check_json(example.get()).is_ok()
    };
    Some((schema, examples.into_iter().find(fits)))
}
