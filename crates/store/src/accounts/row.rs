//! How an account is read.

/// Reads as an [`Account`](renderhook_model::Account). The table is called `a`, and has no erased account.
pub(crate) const SELECT_ACCOUNT: &str =
    "SELECT a.* FROM (SELECT * FROM accounts WHERE status <> 'erased') AS a";
