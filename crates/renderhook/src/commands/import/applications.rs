//! Carries an application over as an account, and its endpoints as destinations.

use anyhow::{Context, Result, ensure};
use renderhook_model::MAX_WEBHOOKS;
use renderhook_receiver::Api;
use serde_json::{Value, json};

use super::{
    Import, is_not_found,
    plan::{Destination, Origin, one_line},
    report::{Kind, Outcome, Severity},
    svix::{Application, Endpoint},
};
use crate::cli::client::idempotent;

const MAX_NAME_LENGTH: usize = 200;

/// A destination that an earlier import made.
struct Imported {
    id: String,
    url: String,
    is_enabled: bool,
    header_names: Vec<String>,
    origin: Origin,
}

struct Account {
    /// Acts for it.
    api: Api,
    imported: Vec<Imported>,
    /// Imported or not.
    destinations: usize,
}

impl Import {
    pub(super) async fn application(&self, application: &Application) {
        let subject = format!(
            "application {}",
            application.uid.as_ref().unwrap_or(&application.id)
        );
        let outcome = self.carry(application, &subject).await;
        self.report
            .borrow_mut()
            .record(Kind::Applications, &subject, outcome);
    }

    async fn carry(&self, application: &Application, subject: &str) -> Result<Outcome> {
        let endpoints = self.svix.endpoints(application).await?;
        let mut notes = Vec::new();
        let (mut account, outcome) = self.account(application, &mut notes).await?;
        if application
            .metadata
            .as_ref()
            .is_some_and(|metadata| !metadata.is_empty())
        {
            notes.push("its metadata is not carried over".into());
        }
        if application.rate_limit().is_some() && endpoints.len() > 1 {
            notes.push(
                "its rate limit now applies to each endpoint that has none of its own".into(),
            );
        }
        self.report
            .borrow_mut()
            .list(Severity::Note, subject, notes);

        for gone in &account.imported {
            if gone.is_enabled
                && endpoints
                    .iter()
                    .all(|endpoint| endpoint.id != gone.origin.endpoint)
            {
                self.change(account.api.post(&["webhooks", &gone.id, "disable"]))
                    .await?;
                let subject = format!("{subject}, endpoint {}", gone.origin.endpoint);
                self.report.borrow_mut().list(
                    Severity::Disabled,
                    &subject,
                    ["it has been deleted in Svix".into()],
                );
            }
        }
        // If there are too many, the enabled ones get the places.
        let (enabled, disabled): (Vec<_>, Vec<_>) =
            endpoints.iter().partition(|endpoint| !endpoint.disabled);
        for endpoint in enabled.into_iter().chain(disabled) {
            let subject = format!("{subject}, endpoint {}", endpoint.id);
            let outcome = self
                .endpoint(application, endpoint, &mut account, &subject)
                .await;
            self.report
                .borrow_mut()
                .record(Kind::Endpoints, &subject, outcome);
        }
        Ok(outcome)
    }

    async fn account(
        &self,
        application: &Application,
        notes: &mut Vec<String>,
    ) -> Result<(Account, Outcome)> {
        let mut external_id = application.uid.as_deref().unwrap_or(&application.id);
        if matches!(external_id, "system" | "." | "..") || external_id.starts_with("acct_") {
            external_id = &application.id;
            notes.push(format!(
                "its uid cannot be an external id here, so publish to it as {external_id}"
            ));
        }
        let mut account = Account {
            api: self.api().acting_for(external_id),
            imported: Vec::new(),
            destinations: 0,
        };
        let listed = match self.send(account.api.get(&["webhooks"])).await {
            Err(error) if is_not_found(&error) => {
                let name = one_line(Some(&application.name), MAX_NAME_LENGTH, notes);
                let mut new = json!({"external_id": external_id, "api_key": false});
                if let Some(name) = name {
                    new["name"] = name.into();
                }
                self.change(self.api().post(&["accounts"]).json(&new))
                    .await?;
                return Ok((account, Outcome::Created));
            }
            listed => listed?,
        };
        for webhook in listed["data"].as_array().into_iter().flatten() {
            let id = webhook["id"].as_str().context("a destination has no id")?;
            let settings = self
                .send(account.api.get(&["webhooks", id, "settings"]))
                .await?;
            let headers = settings["headers"].as_object().into_iter().flatten();
            account.destinations += 1;
            account
                .imported
                .extend(Origin::of(&settings).map(|origin| Imported {
                    id: id.into(),
                    url: webhook["url"].as_str().unwrap_or_default().into(),
                    is_enabled: webhook["status"] == "enabled",
                    header_names: headers.map(|(name, _)| name.clone()).collect(),
                    origin,
                }));
        }
        Ok((account, Outcome::Unchanged))
    }

    async fn endpoint(
        &self,
        application: &Application,
        endpoint: &Endpoint,
        account: &mut Account,
        subject: &str,
    ) -> Result<Outcome> {
        let details = self.svix.details(application, endpoint).await?;
        let wanted = Destination::new(application, endpoint, details, &self.types)?;
        let existing = account
            .imported
            .iter()
            .find(|it| it.origin.endpoint == endpoint.id);
        // A destination that moves to another server loses its headers.
        let server = |url: &str| url::Url::parse(url).ok().map(|url| url.origin());
        let keeps_headers =
            |it: &&Imported| it.origin == wanted.origin || server(&it.url) == server(&wanted.url);
        let header_names = existing
            .filter(keeps_headers)
            .map_or(&[][..], |existing| &existing.header_names);
        let mut reasons = wanted.reasons_to_disable(|name| has_name(header_names, name));
        let is_disabled = wanted.is_disabled(&reasons);
        let outcome = match existing {
            Some(existing) if existing.origin == wanted.origin => {
                // Somebody has dealt with them, if it is enabled.
                reasons.retain(|_| !existing.is_enabled);
                Outcome::Unchanged
            }
            Some(existing) => {
                self.update(&account.api, existing, &wanted, is_disabled)
                    .await?;
                Outcome::Updated
            }
            None => {
                ensure!(
                    account.destinations < MAX_WEBHOOKS as usize,
                    "an account can have {MAX_WEBHOOKS} destinations"
                );
                let new = json!({
                    "url": wanted.url, "events": wanted.events, "secret": wanted.secret,
                    "settings": wanted.settings(), "disabled": is_disabled,
                });
                // With this key, two imports that run at once make one destination.
                let key = format!("svix:{}", endpoint.id);
                self.change(idempotent(
                    account.api.post(&["webhooks"]).json(&new),
                    Some(key),
                ))
                .await?;
                account.destinations += 1;
                Outcome::Created
            }
        };
        let mut report = self.report.borrow_mut();
        report.list(Severity::Disabled, subject, reasons);
        report.list(Severity::Note, subject, wanted.notes);
        Ok(outcome)
    }

    /// The origin is stored last, so an update that is cut short is made again by the next import.
    async fn update(
        &self,
        api: &Api,
        existing: &Imported,
        wanted: &Destination,
        is_disabled: bool,
    ) -> Result<()> {
        let post = |action| api.post(&["webhooks", &existing.id, action]);
        let patch_settings = |settings: &Value| {
            api.patch(&["webhooks", &existing.id, "settings"])
                .json(settings)
        };
        if is_disabled {
            self.change(post("disable")).await?;
        }
        let patch = json!({"url": wanted.url, "events": wanted.events});
        self.change(api.patch(&["webhooks", &existing.id]).json(&patch))
            .await?;
        if existing.origin.secret_hash != wanted.origin.secret_hash {
            let rotation = post("rotate").json(&json!({"secret": wanted.secret}));
            self.change(idempotent(rotation, None)).await?;
        }
        let mut settings = wanted.settings();
        for name in &existing.header_names {
            if !has_name(wanted.headers.keys().chain(&wanted.hidden_headers), name) {
                settings["headers"][name] = Value::Null;
            }
        }
        let origin = settings
            .as_object_mut()
            .and_then(|fields| fields.remove("imported_from"));
        self.change(patch_settings(&settings)).await?;
        if !is_disabled && !existing.is_enabled {
            self.change(post("enable")).await?;
        }
        self.change(patch_settings(&json!({"imported_from": origin})))
            .await
    }
}

fn has_name<'a>(names: impl IntoIterator<Item = &'a String>, name: &str) -> bool {
    names
        .into_iter()
        .any(|known| known.eq_ignore_ascii_case(name))
}
