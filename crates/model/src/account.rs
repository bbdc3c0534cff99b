//! Accounts and their API keys.

use serde::Serialize;
use utoipa::ToSchema;

use crate::{AccountId, KeyId, Seq, Time, words};

pub const MAX_ACTIVE_KEYS: i64 = 10;

words! {
    pub enum AccountStatus {
        Active = "active",
        Suspended = "suspended",
    }
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Account {
    #[serde(skip)]
    pub seq: Seq,
    pub id: AccountId,
    pub name: String,
    pub status: AccountStatus,
    /// Null for an unmetered account.
    #[schema(required)]
    pub monthly_credits: Option<i64>,
    pub created_at: Time,
}

words! {
    pub enum KeyStatus {
        Active = "active",
        Revoked = "revoked",
    }
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct ApiKey {
    #[serde(skip)]
    pub seq: Seq,
    pub id: KeyId,
    pub name: String,
    pub display_prefix: String,
    pub status: KeyStatus,
    pub created_at: Time,
}
