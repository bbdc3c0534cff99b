//! How long the dashboard's pages take on the large store.

use std::collections::HashSet;
use std::time::Instant;

use anyhow::{Context, Result};
use reqwest::Method;
use serde_json::json;

use crate::api::{self, Api};
use crate::meter::percentile;
use crate::options::Options;
use crate::report::{Bound, Report, number};

const TABLE: &str = "dashboard | page | ms | slowest, ms | kB";
/// The start page, the pages that it links to, and theirs.
const LEVELS: usize = 3;

pub async fn run(options: &Options, report: &mut Report, account: &Api, operator: &Api) -> Result<()> {
    let slowest =
        visit(options, report, "account", account).await?.max(visit(options, report, "operator", operator).await?);
    report.target("slowest dashboard page", slowest, Bound::AtMost(50.0), " ms");
    Ok(())
}

/// Signs in with the client's key and times one page of each kind. Returns the slowest, in milliseconds.
async fn visit(options: &Options, report: &mut Report, visitor: &str, client: &Api) -> Result<f64> {
    let signed_in = api::send(client.without_key(Method::POST, "/v1/sign-in").json(&json!({"api_key": client.key})));
    let signed_in = signed_in.await?;
    let cookie = signed_in.headers().get("set-cookie").context("signing in set no cookie")?.to_str()?;
    let cookie = cookie.split(';').next().unwrap_or(cookie);

    let (mut paths, mut seen, mut slowest) = (vec!["/".to_owned()], HashSet::from(["/".to_owned()]), f64::NAN);
    for _ in 0..LEVELS {
        for path in std::mem::take(&mut paths) {
            let (mut times, mut page) = (Vec::new(), String::new());
            for _ in 0..options.rounds {
                let started = Instant::now();
                page = api::send(client.without_key(Method::GET, &path).header("cookie", cookie)).await?.text().await?;
                times.push(started.elapsed().as_secs_f64() * 1e3);
            }
            let [median, most] = [0.5, 1.0].map(|share| percentile(times.iter().copied(), share));
            let cells = [median, most, page.len() as f64 / 1e3].map(number).join(" | ");
            report.row(TABLE, format!("{visitor} | `{}` | {cells}", kind(&path)));
            slowest = slowest.max(median);
            paths.extend(links(&page).filter(|link| seen.insert(kind(link))));
        }
    }
    Ok(slowest)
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

/// A path without its ids and cursors, so that a list's fifty links are timed as one page.
fn kind(path: &str) -> String {
    let is_id = |word: &str| word.len() > 8 && word.contains(|character: char| character.is_ascii_digit());
    let separators = ['/', '?', '&', '='];
    let without_id = |part: &str| {
        let word = part.trim_end_matches(separators);
        format!("{}{}", if is_id(word) { "…" } else { word }, &part[word.len()..])
    };
    path.split_inclusive(separators).map(without_id).collect()
}

#[cfg(test)]
mod tests {
    use super::{kind, links};

    #[test]
    fn only_local_anchors_are_followed_and_ids_are_folded() {
        let page = r#"<link href="/a.css"><a class="x" href="/events/evt_0123456789?a=1&#38;b=2#top">
            <a href="https://example.com/"><a href="//example.com/"><a name="x">"#;
        assert_eq!(links(page).map(|link| kind(&link)).collect::<Vec<_>>(), ["/events/…?a=1&b=2"]);
    }
}
