//! Accounts, and how callers prove who they are: API keys and sessions.

mod audit;
pub(crate) mod auth;
mod external_ids;
mod keys;
mod service_keys;
mod sessions;
mod submissions;
mod support;

pub use audit::AuditQuery;
pub use auth::{Caller, random_secret};
pub use keys::*;
pub use service_keys::*;
pub use sessions::*;
pub use submissions::*;
pub use support::*;

use renderhook_model::{Account, AccountSeq, AccountStatus, RequestContext, SYSTEM_ACCOUNT};
use renderhook_store::{AccountChanges, AccountCreation, AccountFields, AccountUpdate};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Base, Error, ErrorKind, Found, Page, PageQuery, Result, Service,
    input::{Created, IdempotencyKey, check_line, present},
};
use external_ids::check_external_id;

pub(crate) const MAX_NAME_LENGTH: usize = 200;
const FIRST_KEY_NAME: &str = "First key";

#[derive(Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewAccount {
    /// It may be left out if there is an `external_id`, which then serves as the name.
    #[serde(default, deserialize_with = "present")]
    #[schema(nullable = false, min_length = 1, max_length = 200, example = "Acme")]
    pub name: Option<String>,
    /// Your own id for it, which is then accepted wherever its id is. Printable ASCII, not starting with `acct_`.
    #[schema(min_length = 1, max_length = 256, example = "cus_123")]
    pub external_id: Option<String>,
    /// False makes an account with no API key, which only your backend and the portal use.
    #[serde(default, deserialize_with = "present")]
    #[schema(nullable = false, default = true)]
    pub api_key: Option<bool>,
    /// Renders a month. Without it the account is unmetered.
    #[schema(format = Int64, maximum = 4294967295_u32)]
    pub monthly_credits: Option<u32>,
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct AccountPatch {
    #[serde(default, deserialize_with = "present")]
    #[schema(nullable = false, min_length = 1, max_length = 200)]
    pub name: Option<String>,
    /// Null removes it.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<String>, min_length = 1, max_length = 256, example = "cus_123")]
    pub external_id: Option<Option<String>>,
    /// Null makes the account unmetered.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<u32>, format = Int64, maximum = 4294967295_u32)]
    pub monthly_credits: Option<Option<u32>>,
    #[serde(default, deserialize_with = "present")]
    #[schema(nullable = false)]
    pub status: Option<AccountStatus>,
    #[serde(skip)]
    pub base: Base,
}

#[derive(Serialize, ToSchema)]
pub struct AccountWithKey {
    #[serde(flatten)]
    pub account: Account,
    /// Shown this once. It is left out if the account existed, or was made without one.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub api_key: Option<String>,
    /// An account had that external id already.
    #[serde(skip)]
    pub existed: bool,
}

impl Service {
    pub async fn create_account(
        &self,
        new: NewAccount,
        key: Option<IdempotencyKey>,
    ) -> Result<Created<AccountWithKey>> {
        let external_id = new.external_id.as_deref();
        external_id.map(check_external_id).transpose()?;
        let as_name = external_id.map(|id| &id[..id.len().min(MAX_NAME_LENGTH)]);
        let no_name = || Error::invalid("name", "missing field", "Add the field name.");
        let name = new.name.as_deref().or(as_name).ok_or_else(no_name)?;
        check_line("name", name, MAX_NAME_LENGTH)?;
        let request = self.idempotent_request("accounts".into(), key, &new)?;
        let api_key = (new.api_key != Some(false)).then(new_api_key);
        let fields = AccountFields {
            name,
            external_id,
            monthly_credits: new.monthly_credits.map(i64::from),
            first_key: api_key
                .as_deref()
                .map(|secret| stored_key(FIRST_KEY_NAME, secret)),
        };
        let creation = self.store.create_account(fields, request.as_ref()).await?;
        let is_replay = matches!(creation, AccountCreation::Repeat(_));
        let existed = matches!(creation, AccountCreation::Exists(_));
        let (account, api_key) = match creation {
            AccountCreation::Created(account) => (account, api_key),
            AccountCreation::Exists(account) => (account, None),
            AccountCreation::Repeat(earlier) => {
                self.require_same_request(request.as_ref(), &earlier)?;
                let account = self.store.account_by_seq(AccountSeq(earlier.object));
                (account.await?.or_not_found()?, None)
            }
        };
        RequestContext::set_account(account.id);
        Ok(Created {
            is_replay,
            value: AccountWithKey {
                account,
                api_key,
                existed,
            },
        })
    }

    /// Makes an account the first time that a store is started. It exists only if `save_key` succeeds.
    pub async fn create_first_account(
        &self,
        save_key: impl FnOnce(&str) -> std::io::Result<()>,
    ) -> renderhook_store::Result<Option<Account>> {
        let api_key = new_api_key();
        self.store
            .create_first_account("Default", stored_key(FIRST_KEY_NAME, &api_key), || {
                save_key(&api_key)
            })
            .await
    }

    pub async fn accounts(&self, page: &PageQuery) -> Result<Page<Account>> {
        page.newest_first(
            |account: &Account| account.seq,
            |before, limit| self.store.accounts(before, limit),
        )
        .await
    }

    pub async fn update_account(&self, id: &str, patch: AccountPatch) -> Result<Account> {
        let account = self.account(id).await?;
        if let Some(name) = &patch.name {
            check_line("name", name, MAX_NAME_LENGTH)?;
        }
        let external_id = patch.external_id.filter(|new| *new != account.external_id);
        let changes_external_id = external_id.is_some();
        if changes_external_id && account.seq == SYSTEM_ACCOUNT {
            return Err(Error::invalid_value(
                "external_id",
                "The system account keeps its external id.",
            ));
        }
        if let Some(Some(external_id)) = &external_id {
            check_external_id(external_id)?;
        }
        let changes = AccountChanges {
            name: patch.name,
            external_id,
            status: patch.status,
            monthly_credits: patch.monthly_credits.map(|credits| credits.map(i64::from)),
        };
        let check = |before: &Account, after: &Account| patch.base.check(before, after);
        let AccountUpdate::Updated(account) = self
            .store
            .update_account(account.seq, changes, check)
            .await?
        else {
            let error = Error::new(ErrorKind::InUse, "Another account has this external id.");
            return Err(error.with_detail("external_id", "in use"));
        };
        if changes_external_id {
            self.directory.wait_until_seen().await;
        }
        Ok(account)
    }

    /// Everything that it owned is out of reach when this returns, and leaves the store within moments.
    pub async fn erase_account(&self, id: &str) -> Result<()> {
        let account = self.account(id).await?;
        if account.seq == SYSTEM_ACCOUNT {
            return Err(Error::new(
                ErrorKind::InUse,
                "The system account cannot be erased.",
            ));
        }
        if !self.store.delete_suspended_account(account.seq).await? {
            return Err(Error::new(
                ErrorKind::AccountNotSuspended,
                "Only a suspended account can be erased. Suspend it first.",
            ));
        }
        if account.external_id.is_some() {
            // A new account may take it.
            self.directory.wait_until_seen().await;
        }
        Ok(())
    }
}
