//! The dashboard's pages, as an account and as the operator.

use std::collections::HashSet;

use anyhow::{Context, Result};
use reqwest::Method;
use serde_json::json;

use super::Fixture;
use super::stopwatch::{Stopwatch, without_ids};
use crate::api::{self, Api};

/// The start page, the pages that it links to, and theirs.
const LEVELS: usize = 3;

pub async fn visit(watch: &mut Stopwatch, fixture: &Fixture<'_>) -> Result<()> {
    // No link leads to a search. These find nothing, which is the most work.
    let searches = [
        "/events?type=render.failed",
        "/events?q=nothing",
        "/renders?q=nothing",
        "/templates?q=nothing",
    ];
    crawl(watch, fixture.owner, &searches).await?;
    let searches = [
        "/accounts?q=nothing",
        "/backlog?view=failed&q=nothing",
        "/event-search?q=nothing",
    ];
    crawl(watch, fixture.operator, &searches).await
}

/// Signs in with the client's key, and returns the cookie.
pub async fn sign_in(watch: &mut Stopwatch, client: &Api) -> Result<String> {
    let request = client
        .without_key(Method::POST, "/v1/sign-in")
        .json(&json!({"api_key": client.key}));
    let signed_in = watch
        .time("route", "POST /v1/sign-in", api::send(request))
        .await?;
    let cookie = signed_in
        .headers()
        .get("set-cookie")
        .context("signing in set no cookie")?
        .to_str()?;
    Ok(cookie.split(';').next().unwrap_or(cookie).into())
}

/// Times one page of each kind.
async fn crawl(watch: &mut Stopwatch, client: &Api, unlinked: &[&str]) -> Result<()> {
    let cookie = sign_in(watch, client).await?;
    let mut paths: Vec<_> = ["/"]
        .iter()
        .chain(unlinked)
        .map(|path| path.to_string())
        .collect();
    let mut seen = HashSet::<_>::from_iter(paths.clone());
    for _ in 0..LEVELS {
        for path in std::mem::take(&mut paths) {
            let page = watch
                .send(
                    "page",
                    &path,
                    client
                        .without_key(Method::GET, &path)
                        .header("cookie", &cookie),
                )
                .await?;
            paths.extend(
                links(&String::from_utf8_lossy(&page))
                    .filter(|link| seen.insert(without_ids(link))),
            );
        }
    }
    Ok(())
}

/// The paths on this server that a page's anchors lead to.
fn links(page: &str) -> impl Iterator<Item = String> {
    page.split("<a ").skip(1).filter_map(|anchor| {
        let (_, rest) = anchor.split('>').next()?.split_once("href=\"")?;
        let target = rest.replace("&amp;", "&").replace("&#38;", "&");
        let path = target.split(['"', '#']).next()?;
        (path.starts_with('/') && !path.starts_with("//")).then(|| path.to_owned())
    })
}

#[cfg(test)]
mod tests {
    use super::{links, without_ids};

    #[test]
    fn only_local_anchors_are_followed_and_ids_are_folded() {
        let page = r#"<link href="/a.css"><a class="x" href="/events/evt_0123456789?a=1&#38;b=2#top">
            <a href="https://example.com/"><a href="//example.com/"><a name="x">"#;
        assert_eq!(
            links(page)
                .map(|link| without_ids(&link))
                .collect::<Vec<_>>(),
            ["/events/…?a=1&b=2"]
        );
    }
}
