//! Accounts and their API keys.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{AccountId, AccountSeq, ApiKeySeq, KeyId, Time, string_enum};

pub const MAX_ACTIVE_KEYS: i64 = 10;
/// The operator's own account, which always exists. Its external id is `system`.
pub const SYSTEM_ACCOUNT: AccountSeq = AccountSeq(1);
pub const SYSTEM_ACCOUNT_ID: AccountId = AccountId(1);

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
    /// Your own id for it, which is accepted wherever `id` is.
    #[schema(required, example = "cus_123")]
    pub external_id: Option<String>,
    pub name: String,
    pub status: AccountStatus,
    /// Null for an unmetered account.
    #[schema(required)]
    pub monthly_credits: Option<i64>,
    pub created_at: Time,
    /// Whether a portal session is calling as this account. Operations then keep back what the portal hides.
    #[serde(skip)]
    pub is_in_portal: bool,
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
    /// Null while it is active, and for a key that was revoked before this was recorded.
    #[schema(required)]
    pub revoked_at: Option<Time>,
    /// To within a minute.
    #[schema(required)]
    pub last_used_at: Option<Time>,
    /// Always null: there is no overage.
    #[schema(required)]
    pub monthly_overage_cap: Option<i64>,
}
