//! Every route of the API, as the owner of the store's history. Searches look for what is not there.

mod accounts;
mod designs;
mod renders;
mod webhooks;

use anyhow::{Context, Result, ensure};
use reqwest::{Method, RequestBuilder};
use serde_json::Value;

use super::{Fixture, Stopwatch};
use crate::api::{self, Api, text};

struct Caller<'a>(&'a mut Stopwatch, &'a Api);

impl Caller<'_> {
    /// `line` is a method and a path. `complete` adds to the request.
    async fn send(
        &mut self,
        line: &str,
        complete: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<Vec<u8>> {
        let (method, path) = line.split_once(' ').context("no method")?;
        let request = complete(self.1.request(method.parse()?, path));
        self.0.send("route", line, request).await
    }

    /// A null body is not sent.
    async fn with(&mut self, line: &str, body: Value) -> Result<Value> {
        let add_body = |request: RequestBuilder| match body.is_null() {
            true => request,
            false => request.json(&body),
        };
        Ok(serde_json::from_slice(&self.send(line, add_body).await?).unwrap_or_default())
    }

    /// Returns the id of what it made.
    async fn upload(&mut self, line: &str, media_type: &str, file: &[u8]) -> Result<String> {
        let add_file = |request: RequestBuilder| {
            request
                .header("content-type", media_type)
                .body(file.to_vec())
        };
        text(
            &serde_json::from_slice(&self.send(line, add_file).await?)?,
            "/id",
        )
    }

    /// Follows the link at `pointer` in the response to `path`.
    async fn download(&mut self, path: &str, pointer: &str) -> Result<Vec<u8>> {
        let link = text(
            &self.with(&format!("GET {path}"), Value::Null).await?,
            pointer,
        )?;
        let request = self.1.without_key(Method::GET, &link);
        self.0.send("route", &format!("GET {link}"), request).await
    }

    async fn create(&mut self, path: &str, body: Value) -> Result<String> {
        Ok(format!(
            "{path}/{}",
            text(&self.with(&format!("POST {path}"), body).await?, "/id")?
        ))
    }

    /// Calls without bodies, separated by commas, in which `@` stands for `path`.
    async fn each(&mut self, lines: &str, path: &str) -> Result<()> {
        for line in lines.split(',') {
            self.with(&line.trim().replace('@', path), Value::Null)
                .await?;
        }
        Ok(())
    }
}

pub async fn call_all(watch: &mut Stopwatch, fixture: &Fixture<'_>) -> Result<()> {
    accounts::as_operator(Caller(watch, fixture.operator)).await?;
    accounts::as_owner(Caller(watch, fixture.owner)).await?;
    webhooks::as_operator(Caller(watch, fixture.operator), fixture).await?;
    webhooks::as_owner(Caller(watch, fixture.owner), fixture).await?;
    let logo = renders::jobs(Caller(watch, fixture.owner)).await?;
    renders::batches(Caller(watch, fixture.owner)).await?;
    designs::templates(Caller(watch, fixture.owner)).await?;
    designs::files(Caller(watch, fixture.owner), &logo).await
}

/// Fails if the OpenAPI document has an operation that the tour leaves out.
pub async fn require_all_timed(watch: &Stopwatch, fixture: &Fixture<'_>) -> Result<()> {
    let document: Value = api::send(fixture.owner.request(Method::GET, "/v1/openapi.json"))
        .await?
        .json()
        .await?;
    let mut missing = Vec::new();
    for (path, methods) in document["paths"].as_object().context("no paths")? {
        for method in methods.as_object().context("no methods")?.keys() {
            let operation = format!("{} {path}", method.to_uppercase());
            let is_it = |call: &str| {
                let wanted: Vec<_> = operation.split('/').collect();
                let made: Vec<_> = call
                    .split('?')
                    .take(1)
                    .flat_map(|path| path.split('/'))
                    .collect();
                wanted.len() == made.len()
                    && wanted
                        .iter()
                        .zip(made)
                        .all(|(a, b)| a.starts_with('{') || *a == b)
            };
            if !watch.calls().any(|call| is_it(&call.1)) {
                missing.push(operation);
            }
        }
    }
    ensure!(missing.is_empty(), "not timed: {}", missing.join(", "));
    Ok(())
}
