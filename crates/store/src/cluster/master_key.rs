//! Which master key the store's secrets are encrypted with, and the steps by which the nodes replace it.
//!
//! Every step, and every node's joining, takes the global lock. So no node writes what another cannot read.

use renderhook_model::{AuditAction, NodeId};
use serde::Deserialize;

use super::lease::Lease;
use crate::{
    accounts::audit::Change,
    db::{Conn, params},
    error::{Error, Result},
    store::Store,
    tx::Tx,
};

/// The id of the key that nodes write with.
pub(crate) const ACTIVE: &str = "master_key_id";
/// The id of the one before it, for as long as something may be encrypted with that.
pub(crate) const RETIRING: &str = "previous_master_key_id";

/// The keys that a node was given.
#[derive(Clone, Copy, Default)]
pub struct MasterKeyIds<'a> {
    pub current: &'a [u8],
    pub previous: Option<&'a [u8]>,
    /// Whether it may still write with the previous one.
    pub uses_previous: bool,
}

/// How far the change to a node's current key has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RotationState {
    /// Some node lacks the new key, so all write with the old one.
    WaitingForKey,
    /// The new key is the one to write with, and some node has yet to finish its writes with the old one.
    Switching,
    Reencrypting,
    Done,
}

#[derive(Deserialize)]
struct StoredIds {
    #[serde(with = "serde_bytes")]
    active: Option<Vec<u8>>,
    #[serde(with = "serde_bytes")]
    retiring: Option<Vec<u8>>,
    nodes_with_another_key: i64,
    nodes_using_previous: i64,
}

impl StoredIds {
    async fn read(conn: &mut Conn, current: &[u8]) -> Result<Self> {
        let sql = "SELECT (SELECT value FROM settings WHERE name = $1) AS active,
                       (SELECT value FROM settings WHERE name = $2) AS retiring,
                       (SELECT count(*) FROM nodes WHERE master_key_id <> $3) AS nodes_with_another_key,
                       (SELECT count(*) FROM nodes WHERE uses_previous_key = 1) AS nodes_using_previous";
        conn.one(sql, &params![ACTIVE, RETIRING, current]).await
    }

    fn state(&self, current: &[u8]) -> RotationState {
        if self.active.as_deref() != Some(current) {
            RotationState::WaitingForKey
        } else if self.nodes_using_previous > 0 {
            RotationState::Switching
        } else if self.retiring.is_some() {
            RotationState::Reencrypting
        } else {
            RotationState::Done
        }
    }

    /// Refuses a node that could not read everything.
    fn require_readable_with(&self, keys: MasterKeyIds<'_>) -> Result<()> {
        let lacks = |id: &Vec<u8>| id != keys.current && Some(&id[..]) != keys.previous;
        if self.active.as_ref().is_some_and(lacks) {
            Err(Error::WrongMasterKey)
        } else if self.retiring.as_ref().is_some_and(lacks) {
            Err(Error::PreviousMasterKeyNeeded)
        } else {
            Ok(())
        }
    }
}

impl Store {
    /// Fails unless these keys open the store. A new store takes the current one.
    pub async fn check_master_keys(&self, keys: MasterKeyIds<'_>) -> Result<RotationState> {
        self.setting_or_insert(ACTIVE, keys.current).await?;
        let stored = StoredIds::read(&mut self.read().await?, keys.current).await?;
        stored.require_readable_with(keys)?;
        Ok(stored.state(keys.current))
    }

    /// Makes `current` the key to write with, if every node has it by now.
    pub async fn advance_rotation(&self, current: &[u8]) -> Result<RotationState> {
        let can_switch = |stored: &StoredIds| {
            stored.state(current) == RotationState::WaitingForKey
                && stored.nodes_with_another_key == 0
        };
        let stored = StoredIds::read(&mut self.read().await?, current).await?;
        if !can_switch(&stored) {
            return Ok(stored.state(current));
        }
        let mut tx = self.begin_global().await?;
        let stored = StoredIds::read(&mut tx, current).await?;
        let Some(old) = stored.active.as_ref().filter(|_| can_switch(&stored)) else {
            return Ok(stored.state(current));
        };
        tx.set_setting(RETIRING, old)?;
        tx.set_setting(ACTIVE, current)?;
        tx.audit_change(Change {
            action: AuditAction::MasterKeyReplaced,
            account: None,
            target_id: None,
            fields: &[],
        })
        .await?;
        tx.commit().await?;
        Ok(RotationState::Switching)
    }

    /// Says that this node has no write with the previous key in progress, and will start none.
    pub async fn stop_using_previous_key(&self, lease: &Lease) -> Result<()> {
        let mut tx = self.begin_global().await?;
        let sql = "UPDATE nodes SET uses_previous_key = 0 WHERE id = $1";
        tx.defer(sql, &params![lease.node()])?;
        tx.commit().await
    }

    /// For when nothing is left to re-encrypt.
    pub async fn finish_rotation(&self, current: &[u8]) -> Result<()> {
        let mut tx = self.begin_global().await?;
        if StoredIds::read(&mut tx, current).await?.state(current) == RotationState::Reencrypting {
            tx.defer("DELETE FROM settings WHERE name = $1", &params![RETIRING])?;
            tx.scrub_later()?;
        }
        tx.commit().await
    }
}

impl Tx<'_> {
    /// A node that was cut off during a rotation takes requests until it tries to join again.
    pub(crate) async fn require_current_key(&mut self, sealed: &[u8]) -> Result<()> {
        let sql = "SELECT count(*) FROM settings WHERE name IN ($1, $2) AND value = substr($3, 1, length(value))";
        match self
            .one::<i64>(sql, &params![ACTIVE, RETIRING, sealed])
            .await?
        {
            0 => Err(Error::unavailable(
                "this node's master key has been replaced",
            )),
            _ => Ok(()),
        }
    }

    /// For a node that is joining. The keys may have changed since it started.
    pub(super) async fn record_master_keys(
        &mut self,
        node: NodeId,
        keys: MasterKeyIds<'_>,
    ) -> Result<()> {
        let stored = StoredIds::read(self, keys.current).await?;
        stored.require_readable_with(keys)?;
        let is_switched = stored.active.is_none_or(|active| active == keys.current);
        match keys.previous.filter(|_| keys.uses_previous) {
            // While it was cut off, the others may have finished without what it wrote.
            Some(previous) if is_switched => self.set_setting(RETIRING, previous)?,
            None if !is_switched => return Err(Error::WrongMasterKey),
            _ => {}
        }
        let sql = "UPDATE nodes SET master_key_id = $2, uses_previous_key = $3 WHERE id = $1";
        self.defer(sql, &params![node, keys.current, keys.uses_previous])
    }
}
