//! The OAuth 2.1 authorization server by which assistants connect to `/mcp`, as the MCP specification describes it.
//!
//! `clients` says who is asking, `authorization` is the account's consent, and `tokens` follow from that.

mod authorization;
mod clients;
mod tokens;

pub use authorization::{AuthorizationRequest, Consent};
pub use clients::{ClientMetadata, register_client};
use renderhook_model::{Account, Grant};
pub use tokens::{ACCESS_TOKEN_PREFIX, OAuthError, TokenRequest, Tokens};

use crate::{Found, Result, Service, input::parse_id};

impl Service {
    /// The one thing that tokens open.
    pub fn mcp_url(&self) -> String {
        format!("{}/mcp", self.public_url())
    }

    /// Whether a client's `resource` parameter names this server. Clients differ on the path and the last slash.
    fn is_own_resource(&self, resource: &str) -> bool {
        let normal = |text: &str| url::Url::parse(text.trim_end_matches('/')).ok();
        let given = normal(resource);
        given.is_some() && [normal(&self.mcp_url()), normal(&self.public_url())].contains(&given)
    }

    /// Newest first.
    pub async fn assistants(&self, account: &Account) -> Result<Vec<Grant>> {
        Ok(self.store.grants(account.seq).await?)
    }

    /// Its tokens stop working at once.
    pub async fn revoke_assistant(&self, account: &Account, id: &str) -> Result<()> {
        let existed = self.store.delete_grant(account.seq, parse_id(id)?).await?;
        existed.then_some(()).or_not_found()
    }
}
