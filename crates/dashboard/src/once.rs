//! For writes that create something, which a retry must not create again.

use renderhook_api::{ApiError, ApiResult};
use renderhook_service::{Service, Submitted, input::IdempotencyKey};

use crate::done::Done;

const REPEATED: &str = "Your earlier try went through, with the values that it had then.";

/// From [`Frame::once`](crate::frame::Frame::once).
pub struct Once {
    pub service: Service,
    /// Who writes, and to where.
    pub scope: String,
    pub key: Option<IdempotencyKey>,
}

impl Once {
    pub async fn run(
        self,
        write: impl Future<Output = ApiResult<Done>> + Send + 'static,
    ) -> ApiResult<Done> {
        self.run_or_say(REPEATED.into(), write).await
    }

    /// For a write that shows a new key, which is stored nowhere.
    pub async fn show_key(
        self,
        write: impl Future<Output = ApiResult<Done>> + Send + 'static,
    ) -> ApiResult<Done> {
        let message =
            format!("{REPEATED} Its key cannot be shown again, so revoke that and create another.");
        self.run_or_say(message, write).await
    }

    async fn run_or_say(
        self,
        message: String,
        write: impl Future<Output = ApiResult<Done>> + Send + 'static,
    ) -> ApiResult<Done> {
        let Some(key) = self.key else {
            return write.await;
        };
        let work = async {
            let done = write.await.map_err(|ApiError(error)| error)?;
            let location = done.location.clone();
            Ok((done, location))
        };
        Ok(
            match self.service.submit_once(&self.scope, key, work).await? {
                Submitted::Now(done) => done,
                Submitted::Earlier {
                    location: Some(location),
                } => Done::say(message).then_go(location),
                Submitted::Earlier { location: None } => Done::say(message),
            },
        )
    }
}
