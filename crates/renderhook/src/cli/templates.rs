//! Finds a saved template by what a person calls it.

use anyhow::{Result, bail};
use renderhook_receiver::ApiError;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::client::Client;

#[derive(Deserialize)]
pub struct Version {
    #[serde(alias = "latest_version")]
    pub version: u32,
    pub source: String,
    pub schema: Option<Box<RawValue>>,
    pub options: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
struct Summary {
    id: String,
    name: Option<String>,
}

#[derive(Deserialize)]
struct Page {
    items: Vec<Summary>,
}

/// The template's id, if there is one.
pub async fn by_id_or_slug(client: &Client, wanted: &str) -> Result<Option<String>> {
    let api = &client.api;
    match api.json::<Summary>(api.get(&["templates", wanted])).await {
        Ok(found) => Ok(Some(found.id)),
        Err(ApiError::Refused(response)) if matches!(response.status.as_u16(), 400 | 404 | 405) => {
            Ok(None)
        }
        Err(error) => Err(error.into()),
    }
}

/// The id of the template with this id, slug or name. An active template goes before an archived one of the same name.
pub async fn resolve(client: &Client, wanted: &str) -> Result<String> {
    let api = &client.api;
    if let Some(id) = by_id_or_slug(client, wanted).await? {
        return Ok(id);
    }
    for status in ["active", "archived"] {
        let request =
            api.get(&["templates"])
                .query(&[("q", wanted), ("status", status), ("limit", "100")]);
        let mut found = api.json::<Page>(request).await?.items;
        found.retain(|template| {
            template
                .name
                .as_ref()
                .is_some_and(|name| name.to_lowercase() == wanted.to_lowercase())
        });
        match &found[..] {
            [] => {}
            [template] => return Ok(template.id.clone()),
            several => {
                let ids: Vec<_> = several
                    .iter()
                    .map(|template| template.id.as_str())
                    .collect();
                bail!(
                    "several templates are called {wanted:?}; name one by its id: {}",
                    ids.join(", ")
                )
            }
        }
    }
    bail!("there is no template {wanted:?}; see `renderhook templates list`")
}

/// The latest unless `number` is given.
pub async fn version(client: &Client, id: &str, number: Option<u32>) -> Result<Version> {
    let request = match number {
        Some(number) => client
            .api
            .get(&["templates", id, "versions", &number.to_string()]),
        None => client.api.get(&["templates", id]),
    };
    Ok(client.api.json(request).await?)
}
