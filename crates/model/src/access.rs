//! Who may do what: service keys and their scopes, and browser sessions.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{KeyStatus, ServiceKeyId, ServiceKeySeq, Time, string_enum};

string_enum! {
    pub enum Scope {
        Accounts = "accounts",
        Act = "act",
        Metrics = "metrics",
        Publish = "publish",
        Read = "read",
    }
}

/// A key for the operator's backend.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct ServiceKey {
    #[serde(skip)]
    pub seq: ServiceKeySeq,
    pub id: ServiceKeyId,
    pub name: String,
    pub scopes: Vec<Scope>,
    /// The start of the secret.
    pub display_prefix: String,
    pub status: KeyStatus,
    pub created_at: Time,
}

impl ServiceKey {
    /// `act` includes `read`.
    pub fn allows(&self, scope: Scope) -> bool {
        self.scopes.contains(&scope) || (scope == Scope::Read && self.allows(Scope::Act))
    }
}

string_enum! {
    pub enum SessionScope {
        Webhooks = "webhooks",
        Account = "account",
    }
}

/// What a browser session may do.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, ToSchema)]
pub struct SessionAccess {
    pub scope: SessionScope,
    pub read_only: bool,
}

impl SessionAccess {
    pub fn is_portal(self) -> bool {
        self.scope == SessionScope::Webhooks
    }
}

/// A session that has not ended.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct OpenSession {
    pub scope: SessionScope,
    pub read_only: bool,
    /// The name of the API key that opened it. Null if a link did.
    #[schema(required)]
    pub key_name: Option<String>,
    pub created_at: Time,
    pub expires_at: Time,
}
