//! Keeps a node in the middle of a request for as long as a test needs.

use axum::http::StatusCode;
use tokio::sync::watch;

use super::Receiver;

pub struct Gate(watch::Sender<Option<StatusCode>>);

impl Gate {
    /// The requests that come from now on get no answer until it opens.
    pub fn before(receiver: &Receiver) -> Self {
        let (gate, state) = watch::channel(None);
        receiver.answer_with(move |_| {
            let mut state = state.clone();
            async move { state.wait_for(Option::is_some).await.ok().and_then(|status| *status).unwrap_or(StatusCode::GONE) }
        });
        Self(gate)
    }

    pub fn open(&self, status: u16) {
        self.0.send_replace(Some(StatusCode::from_u16(status).unwrap()));
    }
}
