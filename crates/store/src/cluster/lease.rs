//! The lease under which a node delivers and renders.

use std::{sync::Arc, time::Instant};

use parking_lot::Mutex;
use renderhook_model::NodeId;
use tokio_util::sync::CancellationToken;

/// This node's right to work. Clones share it.
#[derive(Clone)]
pub struct Lease(Arc<LeaseState>);

struct LeaseState {
    node: NodeId,
    /// `None` on an embedded store, where no other node can take over.
    valid_until: Mutex<Option<Instant>>,
    lost: CancellationToken,
    /// Cancelled once this node is the leader, which it stays until the lease is lost.
    elected: CancellationToken,
}

impl Lease {
    pub(super) fn new(node: NodeId, valid_until: Option<Instant>, lost: CancellationToken) -> Self {
        Self(Arc::new(LeaseState {
            node,
            valid_until: Mutex::new(valid_until),
            lost,
            elected: CancellationToken::new(),
        }))
    }

    /// A lease that has expired stays so: lanes and jobs that saw it expire have abandoned their work.
    pub(super) fn extend(&self, to: Instant) {
        if let Some(until) = &mut *self.0.valid_until.lock()
            && Instant::now() < *until
        {
            *until = to;
        }
    }

    pub(super) fn revoke(&self) {
        self.0.lost.cancel();
    }

    pub(super) fn elect(&self) {
        self.0.elected.cancel();
    }

    pub fn is_leader(&self) -> bool {
        self.0.elected.is_cancelled()
    }

    /// Returns once this node is the cluster's one leader, which it stays for as long as the lease lasts.
    pub async fn elected(&self) {
        self.0.elected.cancelled().await;
    }

    pub fn node(&self) -> NodeId {
        self.0.node
    }

    pub fn is_valid(&self) -> bool {
        !self.0.lost.is_cancelled()
            && self
                .0
                .valid_until
                .lock()
                .is_none_or(|until| Instant::now() < until)
    }

    /// Returns when work under this lease must stop.
    pub async fn lost(&self) {
        let expiry = async {
            loop {
                let until = *self.0.valid_until.lock();
                match until {
                    Some(until) if until <= Instant::now() => return self.0.lost.cancel(),
                    Some(until) => tokio::time::sleep_until(until.into()).await,
                    None => std::future::pending().await,
                }
            }
        };
        self.0.lost.run_until_cancelled(expiry).await;
    }
}
