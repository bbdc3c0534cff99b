//! How an account is read.

/// Reads as an [`Account`](renderhook_model::Account). The table is called `a`.
pub(crate) const SELECT_ACCOUNT: &str =
    "SELECT a.seq, a.id, a.name, a.status, a.monthly_credits, a.seq AS created_at FROM accounts a";
