//! The addresses that documents believe they have. They use HTTPS, so that a page is a secure context and `//host/a`
//! means HTTPS, and a name that can never exist.

const PREFIX: &str = "https://renderhook-document";
const SUFFIX: &str = ".invalid";

/// For documents without scripts, which can store nothing.
pub(crate) fn shared() -> String {
    format!("{PREFIX}{SUFFIX}/")
}

/// A site of its own, and so with its own cookies and storage, which no later page can name.
pub(crate) fn unique() -> String {
    format!("{PREFIX}-{:032x}{SUFFIX}/", rand::random::<u128>())
}

/// What follows the made-up origin, if `url` was relative to one.
pub(crate) fn relative_part(url: &str) -> Option<&str> {
    let (host, path) = url.strip_prefix(PREFIX)?.split_once('/')?;
    host.ends_with(SUFFIX).then_some(path)
}

/// Whether `text` shows one, with its scheme or without.
pub(crate) fn is_in(text: &str) -> bool {
    text.contains(PREFIX.trim_start_matches("https://")) && text.contains(SUFFIX)
}
