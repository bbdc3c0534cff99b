//! Opens a pool's connections, and discards those that are out of date.

use std::sync::Arc;

use deadpool::managed::{self, Metrics, RecycleError, RecycleResult};
use deadpool_postgres::ClientWrapper;

use super::connect::{CONNECT_TIMEOUT, Connector};
use crate::error::{Error, Result};

pub(super) struct Manager {
    pub(super) connector: Arc<Connector>,
    /// Run on each new connection.
    pub(super) settings: String,
}

impl managed::Manager for Manager {
    type Type = ClientWrapper;
    type Error = Error;

    async fn create(&self) -> Result<ClientWrapper> {
        let (client, _) = self.connector.connect().await?;
        let settings = tokio::time::timeout(CONNECT_TIMEOUT, client.batch_execute(&self.settings));
        settings.await.map_err(Error::unavailable)??;
        Ok(client)
    }

    async fn recycle(&self, client: &mut ClientWrapper, metrics: &Metrics) -> RecycleResult<Error> {
        if client.is_closed() || !self.connector.is_current(metrics.created) {
            return Err(RecycleError::message("the connection is out of date"));
        }
        Ok(())
    }
}
