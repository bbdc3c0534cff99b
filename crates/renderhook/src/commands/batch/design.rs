//! What a row is rendered with that can change while the template's version stays: the brand kit and the layouts.

use std::collections::BTreeMap;

use anyhow::Result;
use renderhook_receiver::ApiError;
use renderhook_template::layout_names;
use serde_json::{Value, json};

use crate::cli::{client::Client, templates};

/// What a template sees of the first owner's kit with this id. Null if there is none, which the server then reports.
pub async fn brand_kit(owners: &[&Client], id: &str) -> Result<Value> {
    for Client { api, .. } in owners {
        match api.json::<Value>(api.get(&["brand-kits", id])).await {
            Ok(kit) => return Ok(json!([kit["name"], kit["colours"], kit["assets"]])),
            Err(ApiError::Refused(response)) if matches!(response.status.as_u16(), 400 | 404) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(Value::Null)
}

/// The source of each layout that the version or its e-invoice names, directly or through another.
pub async fn layouts(owner: &Client, version: &templates::Version) -> Result<Value> {
    let slugs_in =
        |source: &str| Vec::from_iter(layout_names(source).into_iter().map(String::from));
    let options: Value =
        serde_json::from_str(version.options.as_deref().map_or("{}", |it| it.get()))?;
    let mut pending = slugs_in(&version.source);
    pending.extend(slugs_in(
        options["pdf"]["factur_x"]["xml"]
            .as_str()
            .unwrap_or_default(),
    ));
    let mut sources = BTreeMap::new();
    while let Some(slug) = pending.pop() {
        if !sources.contains_key(&slug)
            && let Some(id) = templates::by_id_or_slug(owner, &slug).await?
        {
            let source = templates::version(owner, &id, None).await?.source;
            pending.extend(slugs_in(&source));
            sources.insert(slug, source);
        }
    }
    Ok(json!(sources))
}
