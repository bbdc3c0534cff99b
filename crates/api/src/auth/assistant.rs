//! The one extractor that takes an OAuth access token, so that a token opens nothing but `/mcp`.

use axum::{extract::FromRequestParts, http::request::Parts};
use renderhook_model::Account;
use renderhook_service::{ACCESS_TOKEN_PREFIX, Caller, Service};

use super::{KeyHolder, admit, bearer};
use crate::{ApiError, ApiResult};

/// An account, by a token that it granted to an assistant, or else as a [`KeyHolder`].
pub struct TokenHolder(pub Account);

impl FromRequestParts<Service> for TokenHolder {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, service: &Service) -> ApiResult<Self> {
        let Some(token) =
            bearer(&parts.headers).filter(|token| token.starts_with(ACCESS_TOKEN_PREFIX))
        else {
            return Ok(Self(KeyHolder::from_request_parts(parts, service).await?.0));
        };
        let account = service.authenticate_access_token(token).await?;
        admit(parts, Caller::Account(account.clone()))?;
        Ok(Self(account))
    }
}
