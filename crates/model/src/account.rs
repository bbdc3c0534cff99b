//! Accounts and their API keys.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{AccountId, AccountSeq, ApiKeySeq, KeyId, Time, string_enum};

pub const MAX_ACTIVE_KEYS: i64 = 10;

string_enum! {
    pub enum AccountStatus {
        Active = "active",
        Suspended = "suspended",
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Account {
    #[serde(skip_serializing)]
    pub seq: AccountSeq,
    pub id: AccountId,
    pub name: String,
    pub status: AccountStatus,
    /// Null for an unmetered account.
    #[schema(required)]
    pub monthly_credits: Option<i64>,
    pub created_at: Time,
}

string_enum! {
    pub enum KeyStatus {
        Active = "active",
        Revoked = "revoked",
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct ApiKey {
    #[serde(skip_serializing)]
    pub seq: ApiKeySeq,
    pub id: KeyId,
    pub name: String,
    pub display_prefix: String,
    pub status: KeyStatus,
    pub created_at: Time,
}
