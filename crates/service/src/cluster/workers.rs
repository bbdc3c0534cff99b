//! Supervises background tasks, and stops them in order.

use std::time::Duration;

use tokio_util::{sync::CancellationToken, task::TaskTracker};

/// Clones share everything.
#[derive(Clone, Default)]
pub(crate) struct Workers {
    /// Once cancelled, workers take on nothing new, finish what they hold, and return.
    pub(crate) stopping: CancellationToken,
    pub(crate) crashed: CancellationToken,
    pub(super) tasks: TaskTracker,
    /// Tracked apart from `tasks`, because the node keeps the lease alive until they are done.
    node: TaskTracker,
}

impl Workers {
    /// `work` must run until the service stops. If it ends sooner, by a panic or otherwise, so does the process.
    pub(crate) fn spawn(
        &self,
        name: &'static str,
        work: impl Future<Output = ()> + Send + 'static,
    ) {
        self.tasks.spawn(self.supervise(name, work));
    }

    pub(super) fn spawn_node(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.node.spawn(self.supervise("node", work));
    }

    fn supervise<Work: Future<Output = ()> + Send + 'static>(
        &self,
        name: &'static str,
        work: Work,
    ) -> impl Future<Output = ()> + use<Work> {
        let work = tokio::spawn(work);
        let workers = self.clone();
        async move {
            if work.await.is_err() || !workers.stopping.is_cancelled() {
                tracing::error!(worker = name, "a worker has died");
                workers.crashed.cancel();
            }
        }
    }

    /// `None` if time runs out or the server is stopping: a request that only waits must not delay a shutdown.
    pub(crate) async fn wait_up_to<T>(
        &self,
        limit: Duration,
        wait: impl Future<Output = T>,
    ) -> Option<T> {
        self.stopping
            .run_until_cancelled(tokio::time::timeout(limit, wait))
            .await?
            .ok()
    }

    /// Returns once the work in progress is done and the node has given up its lease.
    pub(crate) async fn stop(&self) {
        self.stopping.cancel();
        self.tasks.close();
        self.node.close();
        self.node.wait().await;
    }
}
