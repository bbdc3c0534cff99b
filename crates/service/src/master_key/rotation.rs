//! Replaces the master key. All of its state is in the store, so it goes on after a kill at any point.
//!
//! 1. Nodes write with the old key until every one of them has the new one.
//! 2. Each switches, and says so once its requests that used the old key have ended.
//! 3. Each node that has the old key re-encrypts, until it finds nothing more. The leader may no longer have it.

use std::{sync::atomic::Ordering::SeqCst, time::Duration};

use renderhook_store::{Duties, Lease, Result, RotationState, SEALED_COLUMNS, Store};
use tokio::{sync::watch, time::sleep};

use super::{Key, MasterKey};
use crate::cluster::{throttled, valid_lease};

const POLL_INTERVAL: Duration = Duration::from_millis(250);

pub struct KeyRotation {
    store: Store,
    keys: MasterKey,
    /// Whether there was anything to do at the start.
    is_unfinished: bool,
}

impl KeyRotation {
    /// Fails unless the keys open the store.
    pub async fn prepare(store: &Store, keys: &MasterKey) -> Result<Self> {
        let state = store.check_master_keys(keys.ids()).await?;
        let is_waiting = state == RotationState::WaitingForKey;
        keys.0.writes_with_previous.store(is_waiting, SeqCst);
        Ok(Self {
            store: store.clone(),
            keys: keys.clone(),
            is_unfinished: state != RotationState::Done,
        })
    }

    pub fn is_unfinished(&self) -> bool {
        self.is_unfinished
    }

    /// For an embedded store that no server is using.
    pub async fn run_alone(&self) -> Result<()> {
        let duties = Duties {
            delivers: false,
            leads: true,
        };
        let mut membership = self.store.join(duties, self.keys.ids()).await?;
        // This evicts a server that was killed.
        membership.rebalance(0).await?;
        while self.step(membership.lease(), drop).await? != RotationState::Done {}
        membership.leave().await
    }

    /// Works until the node stops. Even after the end, a node that was cut off can bring back work.
    pub(crate) async fn run(&self, mut leases: watch::Receiver<Option<Lease>>) {
        let mut logged = None;
        while let Some(lease) = valid_lease(&mut leases).await {
            let log_change = |state| {
                if logged.replace(state) != Some(state) {
                    log(state);
                }
            };
            match self.step(&lease, log_change).await {
                Ok(RotationState::Done) => sleep(20 * POLL_INTERVAL).await,
                Ok(_) => sleep(POLL_INTERVAL).await,
                Err(error) => {
                    tracing::warn!(%error, "could not go on replacing the master key, and will try again");
                    sleep(4 * POLL_INTERVAL).await;
                }
            }
        }
    }

    /// `report` gets the state before the work that it calls for, which may take long.
    async fn step(
        &self,
        lease: &Lease,
        report: impl FnOnce(RotationState),
    ) -> Result<RotationState> {
        let current = self.keys.0.current.id();
        let state = self.store.advance_rotation(current).await?;
        // The others evicted this node and went on, and it has yet to notice. Joining again reopens the rotation.
        if matches!(state, RotationState::Reencrypting | RotationState::Done)
            && self.keys.0.writes_with_previous.load(SeqCst)
        {
            return Ok(RotationState::Switching);
        }
        report(state);
        match (state, &self.keys.0.previous) {
            (RotationState::Switching, _) => {
                self.keys.switch_to_current().await;
                self.store.stop_using_previous_key(lease).await?;
            }
            (RotationState::Reencrypting, Some(previous)) => {
                while self.reencrypt_all(previous).await? {}
                self.store.finish_rotation(current).await?;
            }
            _ => {}
        }
        Ok(state)
    }

    /// One pass over the store. False if it changed nothing.
    async fn reencrypt_all(&self, previous: &Key) -> Result<bool> {
        let mut has_changed = false;
        for sealed in SEALED_COLUMNS {
            let mut damaged = 0;
            let mut reencrypt = |context: &str, value: &[u8]| {
                let plaintext = previous.open(context, value);
                has_changed |= plaintext.is_some();
                damaged += usize::from(plaintext.is_none());
                Some(self.keys.0.current.seal(context, &plaintext?))
            };
            let mut position = Some(i64::MIN);
            while let Some(after) = position {
                let step = self
                    .store
                    .reencrypt_some(sealed, previous.id(), after, &mut reencrypt);
                position = throttled(step).await?;
            }
            if damaged > 0 {
                let table = sealed.table;
                let column = sealed.column;
                tracing::error!(
                    table,
                    column,
                    damaged,
                    "some values are damaged, and no key opens them"
                );
            }
        }
        Ok(has_changed)
    }
}

fn log(state: RotationState) {
    match state {
        RotationState::WaitingForKey => {
            tracing::info!("the new master key comes into use once every node has it")
        }
        RotationState::Switching => {
            tracing::info!(
                "the new master key is in use, and stored secrets are being re-encrypted"
            )
        }
        RotationState::Reencrypting => {}
        RotationState::Done => tracing::info!(
            "the previous master key can go, since nothing is encrypted with it; links that it signed stop working then"
        ),
    }
}
