//! Accounts, and how callers prove who they are: API keys and sessions.

pub(crate) mod auth;
mod keys;
mod sessions;

pub use auth::{Caller, random_secret};
pub use keys::*;
pub use sessions::*;

use renderhook_model::{Account, AccountSeq, AccountStatus};
use renderhook_store::{AccountChanges, Idempotent};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Error, ErrorKind, Found, Page, PageQuery, Result, Service,
    idempotency::require_same_request,
    input::{Created, IdempotencyKey, check_line, parse_id, present},
};

pub(crate) const MAX_NAME_LENGTH: usize = 200;
const FIRST_KEY_NAME: &str = "First key";

#[derive(Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewAccount {
    #[schema(min_length = 1, max_length = 200)]
    pub name: String,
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
    /// Null makes the account unmetered.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<u32>, format = Int64, maximum = 4294967295_u32)]
    pub monthly_credits: Option<Option<u32>>,
    #[serde(default, deserialize_with = "present")]
    #[schema(nullable = false)]
    pub status: Option<AccountStatus>,
}

#[derive(Serialize, ToSchema)]
pub struct AccountWithKey {
    #[serde(flatten)]
    pub account: Account,
    /// Shown this once. A repeat with the same `Idempotency-Key` leaves it out.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub api_key: Option<String>,
}

impl Service {
    pub async fn create_account(
        &self,
        new: NewAccount,
        key: Option<IdempotencyKey>,
    ) -> Result<Created<AccountWithKey>> {
        check_line("name", &new.name, MAX_NAME_LENGTH)?;
        let request = self.idempotent_request("accounts".into(), key, &new)?;
        let api_key = new_api_key();
        let first_key = stored_key(FIRST_KEY_NAME, &api_key);
        let credits = new.monthly_credits.map(i64::from);
        let creation = self
            .store
            .create_account(&new.name, credits, first_key, request.as_ref());
        let (account, api_key) = match creation.await? {
            Idempotent::Done(account) => (account, Some(api_key)),
            Idempotent::Repeat(earlier) => {
                require_same_request(request.as_ref(), &earlier)?;
                let account = self.store.account_by_seq(AccountSeq(earlier.object));
                (account.await?.or_not_found()?, None)
            }
        };
        Ok(Created {
            is_replay: api_key.is_none(),
            value: AccountWithKey { account, api_key },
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

    pub async fn account(&self, id: &str) -> Result<Account> {
        self.store.account(parse_id(id)?).await?.or_not_found()
    }

    pub async fn update_account(&self, id: &str, patch: AccountPatch) -> Result<Account> {
        let id = parse_id(id)?;
        let AccountPatch {
            name,
            monthly_credits,
            status,
        } = patch;
        if let Some(name) = &name {
            check_line("name", name, MAX_NAME_LENGTH)?;
        }
        let monthly_credits = monthly_credits.map(|credits| credits.map(i64::from));
        self.store
            .update_account(
                id,
                AccountChanges {
                    name,
                    status,
                    monthly_credits,
                },
            )
            .await?
            .or_not_found()
    }

    /// Everything that it owned is out of reach when this returns, and leaves the store within moments.
    pub async fn erase_account(&self, id: &str) -> Result<()> {
        let account = self.account(id).await?;
        if !self.store.delete_suspended_account(account.seq).await? {
            return Err(Error::new(
                ErrorKind::AccountNotSuspended,
                "Only a suspended account can be erased. Suspend it first.",
            ));
        }
        Ok(())
    }
}
