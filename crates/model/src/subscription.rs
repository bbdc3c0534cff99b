//! Which event types a webhook takes. Its list holds names, `prefix.*` and `*`.

use crate::{RENDER_EVENTS, is_event_type_name};

pub const ALL_EVENTS: &str = "*";
/// Stands in the stored list of a webhook with `own_events_only`, so that routing reads one column.
pub const NOT_BUILT_IN: &str = "!built-in";

/// The events that Renderhook itself makes in any account.
pub fn is_built_in_event(kind: &str) -> bool {
    RENDER_EVENTS.contains(&kind) || kind == crate::BATCH_COMPLETED
}

/// `*`, or a prefix such as `invoice.*`.
pub fn is_wildcard(entry: &str) -> bool {
    entry == ALL_EVENTS || entry.strip_suffix(".*").is_some_and(is_event_type_name)
}

pub fn subscribes(entries: &[String], kind: &str) -> bool {
    let own_events_only = || entries.iter().any(|entry| entry == NOT_BUILT_IN);
    entries
        .iter()
        .any(|entry| covers(entry, kind, own_events_only))
}

pub(crate) fn covers(entry: &str, kind: &str, own_events_only: impl Fn() -> bool) -> bool {
    match entry.strip_suffix('*') {
        Some("") => !(is_built_in_event(kind) && own_events_only()),
        Some(prefix) => kind.starts_with(prefix),
        None => entry == kind,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wildcard_covers_whole_words_at_any_depth() {
        let takes =
            |list: &str, kind| subscribes(&Vec::from_iter(list.split(' ').map(Into::into)), kind);
        assert!(takes("invoice.*", "invoice.paid") && takes("invoice.*", "invoice.line.added"));
        assert!(!takes("invoice.*", "invoice") && !takes("invoice.*", "invoices.paid"));
        assert!(takes("*", "render.failed") && takes("* !built-in", "invoice.paid"));
        assert!(!takes("* !built-in", "render.failed"));
        assert!(takes("* render.* !built-in", "render.failed"));
    }
}
