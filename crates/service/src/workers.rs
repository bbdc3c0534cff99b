//! Background tasks, and how the service stops.

use std::time::Duration;

use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::Service;

#[derive(Default)]
pub(crate) struct Workers {
    /// Once cancelled, workers take on nothing new, finish what they hold, and return.
    pub(crate) stopping: CancellationToken,
    pub(crate) tasks: TaskTracker,
    /// Apart from `tasks`, because it keeps the lease alive until they are done.
    pub(crate) node: TaskTracker,
    crashed: CancellationToken,
}

impl Workers {
    /// `work` must run until the service stops. If it ends sooner, by a panic or otherwise, so does the process.
    pub(crate) fn supervise(
        &self,
        tracker: &TaskTracker,
        name: &'static str,
        work: impl Future<Output = ()> + Send + 'static,
    ) {
        let (work, stopping, crashed) = (
            tokio::spawn(work),
            self.stopping.clone(),
            self.crashed.clone(),
        );
        tracker.spawn(async move {
            if work.await.is_err() || !stopping.is_cancelled() {
                tracing::error!(worker = name, "a worker has died");
                crashed.cancel();
            }
        });
    }
}

impl Service {
    pub(crate) fn spawn_worker(
        &self,
        name: &'static str,
        work: impl Future<Output = ()> + Send + 'static,
    ) {
        self.workers.supervise(&self.workers.tasks, name, work);
    }

    /// Returns if a worker dies. The caller then stops the server, so that nothing is accepted and left undone.
    pub async fn crashed(&self) {
        self.workers
            .crashed
            .run_until_cancelled(self.store.writer_stopped())
            .await;
    }

    /// `None` if time runs out or the server is stopping: a request that only waits must not hold that up.
    pub(crate) async fn wait_up_to<T>(
        &self,
        limit: Duration,
        wait: impl Future<Output = T>,
    ) -> Option<T> {
        self.workers
            .stopping
            .run_until_cancelled(tokio::time::timeout(limit, wait))
            .await?
            .ok()
    }

    /// Finishes the work in flight, waits for `requests` to end too, and closes the store.
    pub async fn stop(&self, requests: impl Future<Output = ()>) {
        self.workers.stopping.cancel();
        self.workers.tasks.close();
        self.workers.node.close();
        tokio::join!(requests, self.workers.node.wait());
        self.close_store().await;
    }

    /// The last step of [`Service::stop`], for a caller that cannot wait for the others.
    pub async fn close_store(&self) {
        self.store.close().await;
    }
}
