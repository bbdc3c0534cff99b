//! What templates and brand kits have in common when they are archived.

use renderhook_model::string_enum;
use serde::de::IgnoredAny;

use crate::{Error, Result};

string_enum! {
    #[derive(Default)]
    pub enum ArchiveStatus {
        #[default]
        Active = "active",
        Archived = "archived",
        All = "all",
    }
}

impl ArchiveStatus {
    /// As the store's filters take it.
    pub(super) fn is_archived(self) -> Option<bool> {
        (self != Self::All).then_some(self == Self::Archived)
    }
}

/// Whether a patch has `"archived_at": null`.
pub(super) fn restores(archived_at: Option<Option<IgnoredAny>>) -> Result<bool> {
    match archived_at {
        Some(Some(_)) => Err(Error::invalid_value(
            "archived_at",
            "Send null for archived_at, to restore. To archive, use DELETE.",
        )),
        given => Ok(given.is_some()),
    }
}
