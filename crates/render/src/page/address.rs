//! Fetches the page at a request's `url`. The browser is then given its HTML, in a document that has that address.

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use url::Url;

use super::{
    Page,
    download::{Fetched, MAX_REDIRECTS, Miss},
    problems::Problems,
};
use crate::{Category, Failure};

/// How far browsers look for a `<meta charset>`.
const CHARSET_RANGE: usize = 1024;

pub(super) struct FetchedPage {
    /// After any redirects.
    pub address: String,
    pub html: String,
}

impl Page<'_> {
    /// `None` if the request has its own HTML.
    pub(super) async fn fetch_page(&mut self) -> Result<Option<FetchedPage>, Failure> {
        let Some(mut address) = self.options.source.url.clone() else {
            return Ok(None);
        };
        for _ in 0..=MAX_REDIRECTS {
            let fetched = self.assets.fetch_page(&address).await;
            match fetched.map_err(|miss| not_loaded(&address, miss))? {
                Fetched::Redirect(next) => address = with_fragment_of(&address, next),
                Fetched::File {
                    media_type, body, ..
                } => {
                    let media_type = media_type.to_ascii_lowercase();
                    if !media_type.is_empty() && !media_type.contains("html") {
                        return Err(not_loaded(
                            &address,
                            Miss::unavailable("It is not a web page."),
                        ));
                    }
                    let html = decode(&media_type, &body);
                    if self.options.needs_javascript_mode(&html) {
                        let message = "The page has a script. Set javascript.mode to \"enabled\" to run it, or to \
                                       \"disabled\" to render without it.";
                        return Err(Failure::new(
                            Category::InvalidInput,
                            "javascript_mode_required",
                            message,
                        ));
                    }
                    // In the form in which the browser will ask for it.
                    let address = Url::parse(&address).map_or(address, String::from);
                    return Ok(Some(FetchedPage { address, html }));
                }
            }
        }
        Err(not_loaded(
            &address,
            Miss::unavailable("It redirects more than 20 times."),
        ))
    }
}

/// No option lets a job do without the page itself.
fn not_loaded(url: &str, Miss { severity, reason }: Miss) -> Failure {
    let mut problems = Problems::default();
    problems.note(severity, url, &reason);
    Failure {
        message: format!("The page at url could not be loaded. {reason}"),
        ..problems.failure(false).expect("a miss fails a job")
    }
}

/// A redirect keeps the fragment unless it has its own, and a page's script may choose what to show by it.
fn with_fragment_of(earlier: &str, next: String) -> String {
    match earlier.split_once('#') {
        Some((_, fragment)) if !next.contains('#') => format!("{next}#{fragment}"),
        _ => next,
    }
}

/// By its byte-order mark, its `Content-Type` or its `<meta>`, in that order.
fn decode(media_type: &str, body: &[u8]) -> String {
    let declared_in = |text: &str| {
        text.split("charset=").skip(1).find_map(|rest| {
            let label = rest
                .trim_start_matches(['"', '\''])
                .split(['"', '\'', ';', ' ', '/', '>'])
                .next()?;
            Encoding::for_label(label.as_bytes())
        })
    };
    let start =
        String::from_utf8_lossy(&body[..body.len().min(CHARSET_RANGE)]).to_ascii_lowercase();
    let encoding = declared_in(media_type)
        .or_else(|| declared_in(&start).map(Encoding::output_encoding))
        .unwrap_or_else(|| str::from_utf8(body).map_or(WINDOWS_1252, |_| UTF_8));
    encoding.decode(body).0.into_owned()
}
