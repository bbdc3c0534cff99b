//! Makes any of the dashboard's forms safe to send again when its response was lost.

use renderhook_model::RequestContext;
use renderhook_store::SubmissionClaim;

use super::auth::hash;
use crate::{Error, ErrorKind, Result, Service, input::IdempotencyKey};

pub enum Submitted<T> {
    Now(T),
    /// With the page that the earlier one led to, if any. Nothing else of it is stored, since it may have shown a secret.
    Earlier {
        location: Option<String>,
    },
}

impl Service {
    /// Runs `work` unless it has succeeded with this key in this `scope` within the hour. `work` gives its result and the
    /// page that this leads to. It runs to its end even if the caller goes away, so that a retry learns how it ended.
    pub async fn submit_once<T: Send + 'static>(
        &self,
        scope: &str,
        IdempotencyKey(key): IdempotencyKey,
        work: impl Future<Output = Result<(T, Option<String>)>> + Send + 'static,
    ) -> Result<Submitted<T>> {
        let hash = hash(&format!("{scope}\n{key}"));
        let service = self.clone();
        let submission = async move {
            match service.store.claim_submission(&hash).await? {
                SubmissionClaim::Claimed => {}
                SubmissionClaim::InProgress => {
                    let message = "Your earlier try is still in progress. Try again shortly.";
                    return Err(Error::new(ErrorKind::RateLimited, message));
                }
                SubmissionClaim::Finished { location } => {
                    let location = Some(location).filter(|location| !location.is_empty());
                    return Ok(Submitted::Earlier { location });
                }
            }
            let result = work.await;
            let location = result.as_ref().ok();
            let location = location.map(|(_, location)| location.as_deref().unwrap_or_default());
            // The result matters more: it may hold a key that is shown only once.
            if let Err(error) = service.store.end_submission(&hash, location).await {
                tracing::warn!(%error, "a form's result could not be recorded");
            }
            result.map(|(value, _)| Submitted::Now(value))
        };
        tokio::spawn(RequestContext::current().enter(submission))
            .await
            .map_err(Error::internal)?
    }
}
