//! Assistants that an account has connected to `/mcp` by signing in.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{GrantId, Time};

/// One approval on the consent page, and the tokens that have followed from it.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[schema(examples(json!({
    "id": "grant_5f0c2a9e7b3d4c1f8a6e0b9d2c4f7a13", "client_name": "Desk assistant", "client_host": "assistant.example",
    "created_at": "2027-01-15T09:30:00.000Z", "expires_at": "2027-02-14T09:30:00.000Z",
})))]
pub struct Grant {
    pub id: GrantId,
    /// As the client gave it. Nothing vouches for it.
    pub client_name: String,
    /// Where the approval was sent.
    pub client_host: String,
    pub created_at: Time,
    /// Each use of its refresh token moves this 30 days ahead.
    pub expires_at: Time,
}
