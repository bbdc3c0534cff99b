//! The audit log: who changed what, and when. An entry has ids and the names of fields, and never a value.

use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    AccountId, AuditId, AuditSeq, GrantId, KeyId, ServiceKeyId, SessionId, SignInLinkId, Time,
    string_enum,
};

string_enum! {
    pub enum AuditAction {
        AccountCreated = "account.created",
        AccountUpdated = "account.updated",
        AccountSuspended = "account.suspended",
        AccountReactivated = "account.reactivated",
        AccountErased = "account.erased",
        AccountSessionsEnded = "account.sessions_ended",
        ApiKeyCreated = "api_key.created",
        ApiKeyUpdated = "api_key.updated",
        ApiKeyRevoked = "api_key.revoked",
        AssistantConnected = "assistant.connected",
        AssistantDisconnected = "assistant.disconnected",
        MasterKeyReplaced = "master_key.replaced",
        ServiceKeyCreated = "service_key.created",
        ServiceKeyRevoked = "service_key.revoked",
        SessionStarted = "session.started",
        SessionEnded = "session.ended",
        SignInLinkCreated = "sign_in_link.created",
        WebhookCreated = "webhook.created",
        WebhookUpdated = "webhook.updated",
        WebhookSecretRotated = "webhook.secret_rotated",
        WebhookDisabled = "webhook.disabled",
        WebhookEnabled = "webhook.enabled",
        WebhookDeleted = "webhook.deleted",
    }
}

string_enum! {
    pub enum ActorType {
        ApiKey = "api_key",
        Assistant = "assistant",
        Operator = "operator",
        Server = "server",
        ServiceKey = "service_key",
        SignInLink = "sign_in_link",
    }
}

/// What a caller proved its right with.
#[derive(Debug, Clone, Copy, Default)]
pub enum Credential {
    ApiKey(KeyId),
    Assistant(GrantId),
    Operator,
    /// There is no caller.
    #[default]
    Server,
    ServiceKey(ServiceKeyId),
    /// A session does not know which link opened it. The entry for its start does.
    SignInLink(Option<SignInLinkId>),
}

/// Who made a change.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct AuditActor {
    #[serde(rename = "type")]
    pub kind: ActorType,
    /// The id of the API key, service key, assistant or sign-in link.
    #[schema(required, example = "key_5d1c0a4be0a94f0c8f6f2f7d9b3e4a61")]
    pub id: Option<String>,
    /// Set if the change was made in a browser session.
    #[schema(required)]
    pub session_id: Option<SessionId>,
}

impl AuditActor {
    pub fn new(credential: Credential, session_id: Option<SessionId>) -> Self {
        let (kind, id) = match credential {
            Credential::ApiKey(id) => (ActorType::ApiKey, Some(id.to_string())),
            Credential::Assistant(id) => (ActorType::Assistant, Some(id.to_string())),
            Credential::Operator => (ActorType::Operator, None),
            Credential::Server => (ActorType::Server, None),
            Credential::ServiceKey(id) => (ActorType::ServiceKey, Some(id.to_string())),
            Credential::SignInLink(id) => (ActorType::SignInLink, id.map(|id| id.to_string())),
        };
        Self {
            kind,
            id,
            session_id,
        }
    }
}

/// One change.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct AuditEntry {
    #[serde(skip)]
    pub seq: AuditSeq,
    pub id: AuditId,
    pub created_at: Time,
    pub action: AuditAction,
    /// Null for what belongs to no account, such as a service key.
    #[schema(required)]
    pub account_id: Option<AccountId>,
    /// The id of what was changed. Null for the master key.
    #[schema(required, example = "wh_0b7f3c1e5a2d4e6f8a9b0c1d2e3f4a5b")]
    pub target_id: Option<String>,
    /// The names of the fields that an update changed.
    #[schema(example = json!(["url"]))]
    pub fields: Vec<String>,
    pub actor: AuditActor,
    /// The request's `x-request-id`, which is in the server's log too.
    #[schema(required, format = "uuid")]
    pub request_id: Option<String>,
}
