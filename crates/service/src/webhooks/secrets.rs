//! Signing secrets: made with a webhook or by a rotation, and shown again only to a repeat of that request.

use std::time::Duration;

use renderhook_model::{Account, Webhook, WebhookId, WebhookSeq};
use renderhook_signature::decode_standard_secret;
use renderhook_store::{EarlierRequest, Idempotent, IdempotentRequest, SealedSecret};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Error, Found, Result, Service,
    accounts::auth::{display_prefix, random_secret},
    input::{Created, IdempotencyKey},
};

const SHOW_AGAIN_FOR: Duration = Duration::from_secs(600);
const IMPORTED_KEY_BYTES: std::ops::RangeInclusive<usize> = 24..=64;
/// `whsec_` and three bytes.
const IMPORTED_PREFIX_LENGTH: usize = 10;

#[derive(Default, Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Rotation {
    /// The secret to change to: `whsec_` and 24 to 64 bytes in base64. Without it, a new one is made.
    pub secret: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct WebhookWithSecret {
    #[serde(flatten)]
    pub webhook: Webhook,
    /// Shown this once. A repeat with the same `Idempotency-Key` shows it again for ten minutes, and then leaves it out.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(
        nullable = false,
        pattern = "^(thirds_whsec_[0-9a-f]{64}|whsec_[A-Za-z0-9+/]+=*)$"
    )]
    pub secret: Option<String>,
}

impl Service {
    pub async fn rotate_webhook_secret(
        &self,
        account: &Account,
        id: &str,
        rotation: Rotation,
        key: Option<IdempotencyKey>,
    ) -> Result<Created<WebhookWithSecret>> {
        let webhook = self.webhook(account, id).await?;
        let request = self.idempotent_request(format!("{}/rotate", webhook.id), key, &rotation)?;
        let (secret, sealed) = self.new_signing_secret(webhook.id, rotation.secret)?;
        let rotation = self
            .store
            .rotate_webhook_secret(&webhook, sealed, request.as_ref());
        match rotation.await? {
            Idempotent::Done(webhook) => Ok(with_new_secret(webhook.or_not_found()?, secret)),
            Idempotent::Repeat(earlier) => self.repeat_with_secret(request.as_ref(), earlier).await,
        }
    }

    pub(super) fn new_signing_secret(
        &self,
        webhook: WebhookId,
        imported: Option<String>,
    ) -> Result<(String, SealedSecret)> {
        let (secret, prefix) = match imported {
            Some(secret) => {
                let secret = checked_secret(&secret)?;
                (
                    secret.to_owned(),
                    secret[..IMPORTED_PREFIX_LENGTH].to_owned(),
                )
            }
            None => {
                let secret = random_secret("thirds_whsec_");
                (secret.clone(), display_prefix(&secret).to_owned())
            }
        };
        let ciphertext = self
            .master_key
            .seal(&webhook.to_string(), secret.as_bytes());
        let sealed = SealedSecret {
            ciphertext,
            display_prefix: prefix,
        };
        Ok((secret, sealed))
    }

    /// A secret that a later rotation made is never shown.
    pub(super) async fn repeat_with_secret(
        &self,
        request: Option<&IdempotentRequest>,
        earlier: EarlierRequest,
    ) -> Result<Created<WebhookWithSecret>> {
        self.require_same_request(request, &earlier)?;
        let row = self.store.webhook_row(WebhookSeq(earlier.object)).await?;
        let row = row.or_not_found()?;
        let now = self.now();
        let may_show = now < earlier.created_at + SHOW_AGAIN_FOR
            && earlier.secret_prefix.as_ref() == Some(&row.display_prefix);
        let secret = may_show
            .then(|| self.master_key.open(&row.id.to_string(), &row.secret))
            .and_then(|secret| String::from_utf8(secret?).ok());
        Ok(Created {
            value: WebhookWithSecret {
                webhook: row.into_webhook(now),
                secret,
            },
            is_replay: true,
        })
    }
}

fn checked_secret(secret: &str) -> Result<&str> {
    let secret = secret.trim();
    match decode_standard_secret(secret) {
        Some(key) if IMPORTED_KEY_BYTES.contains(&key.len()) => Ok(secret),
        _ => Err(Error::invalid_value(
            "secret",
            "Give secret as whsec_ and 24 to 64 bytes in base64.",
        )),
    }
}

pub(super) fn with_new_secret(webhook: Webhook, secret: String) -> Created<WebhookWithSecret> {
    let secret = Some(secret);
    Created {
        value: WebhookWithSecret { webhook, secret },
        is_replay: false,
    }
}
