//! The operator's own ids for accounts, which are accepted wherever ours are.

use renderhook_model::{Account, AccountId, RequestContext};

use crate::{Error, Found, Result, Service};

const MAX_LENGTH: usize = 256;

/// An id with a space at either end could not be sent in a header.
fn is_external_id(text: &str) -> bool {
    (1..=MAX_LENGTH).contains(&text.len())
        && text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && text.trim_ascii() == text
        && !text.starts_with("acct_")
}

pub(super) fn check_external_id(text: &str) -> Result<()> {
    if !is_external_id(text) {
        let message = format!(
            "Give external_id 1 to {MAX_LENGTH} printable ASCII characters. It must not start with acct_, \
             nor start or end with a space."
        );
        return Err(Error::invalid_value("external_id", message));
    }
    Ok(())
}

impl Service {
    /// By its id or its external id.
    pub async fn account(&self, id: &str) -> Result<Account> {
        match id.parse() {
            Ok(id) => self.store.account(id).await?,
            Err(_) if is_external_id(id) => self.store.account_by_external_id(id).await?,
            Err(_) => None,
        }
        .inspect(|account| RequestContext::set_account(account.id))
        .or_not_found()
    }

    /// For publishing, where the usual case must not read the store. The account may have been erased.
    pub(crate) async fn resolve_account_id(&self, id: &str) -> Result<AccountId> {
        if let Ok(id) = id.parse() {
            return Ok(id);
        }
        let load = || async { Ok(Some(self.account(id).await?.id)) };
        let entries = self.directory.entries().await?;
        entries.accounts.get_or_load(id, load).await?.or_not_found()
    }
}
