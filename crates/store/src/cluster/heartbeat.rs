//! A node's own connection to PostgreSQL. It holds the node's session locks, receives notifications, and sends the
//! heartbeat, which waits for no lock and no pool, so a busy store cannot cost the node its lease.
//!
//! Nodes form a ring in the order of their ids, and each one watches only the next. An idle cluster thus costs
//! one statement a second for each node.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use deadpool_postgres::ClientWrapper;
use parking_lot::Mutex;
use renderhook_model::NodeId;
use tokio::time::sleep;
use tokio_postgres::types::Type;

use super::{
    lease::Lease,
    notifications::{Notifier, Topic},
};
use crate::{
    db::{Notifications, Postgres},
    error::{Error, Result},
};

/// A node that could not renew for this long stops starting work.
pub(super) const LEASE: Duration = Duration::from_secs(12);
const INTERVAL: Duration = Duration::from_secs(1);
/// After this much silence from the next node, others may have gone silent with it, so all are looked at.
const SUSPICION_TIMEOUT: Duration = Duration::from_secs(3);
/// The session that holds this advisory lock is the leader's. Node ids, which are such keys too, are positive.
const LEADER_LOCK: i64 = -1919446892;

/// Each node's session holds the lock of its id, so a lock that can be taken means a closed connection.
const BEAT: &str = "UPDATE nodes SET heartbeat = heartbeat + 1 WHERE id = $1 RETURNING
    (SELECT value FROM settings WHERE name = 'cluster_version') AS version,
    (SELECT heartbeat FROM nodes WHERE id = $2) AS next_heartbeat,
    pg_try_advisory_xact_lock_shared($2) AS next_is_gone,
    pg_try_advisory_lock($3) AS is_elected";

/// PostgreSQL's own timeout ends a transaction that is idle, but not one whose client froze while a large response
/// was on its way to it. Write locks are the only advisory locks with two keys.
pub(super) const END_STALLED_WRITERS: &str = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = session_user
    AND wait_event_type = 'Client' AND state_change < now() - interval '5 seconds'
    AND (application_name = 'renderhook' AND backend_xid IS NOT NULL
         OR pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 2 AND granted))";

/// What the heartbeat and the membership know together.
#[derive(Default)]
pub(super) struct Ring {
    /// `None` while this node is alone.
    pub(super) next: Option<NodeId>,
    /// The cluster's version when the nodes were last read.
    pub(super) version: Vec<u8>,
    /// Set when the nodes should be read again.
    pub(super) is_stale: bool,
}

pub(super) struct Heartbeat {
    client: ClientWrapper,
    notifications: Notifications,
}

/// The next node's heartbeat, and since when it has stood there.
struct Watched {
    heartbeat: Option<i64>,
    since: Instant,
}

impl Heartbeat {
    pub(super) async fn connect(postgres: &Postgres, node: NodeId) -> Result<Self> {
        let (client, notifications) = postgres.node_connection().await?;
        // A heartbeat need not be durable: if the database restarts, every lease ends anyway.
        let setup = format!(
            "SET synchronous_commit = off; SELECT pg_advisory_lock({node}); LISTEN renderhook"
        );
        tokio::time::timeout(LEASE, client.batch_execute(&setup))
            .await
            .map_err(Error::unavailable)??;
        Ok(Self {
            client,
            notifications,
        })
    }

    /// Runs until the lease is lost, and then closes the connection.
    pub(super) async fn run(
        self,
        lease: Lease,
        ring: Arc<Mutex<Ring>>,
        notifier: Arc<Notifier>,
        is_candidate: bool,
    ) {
        let Self {
            client,
            mut notifications,
        } = self;
        let listen = async {
            while let Some(payload) = notifications.recv().await {
                notifier.dispatch_remote(&payload);
            }
        };
        let beats = async {
            let mut watched = Watched {
                heartbeat: None,
                since: Instant::now(),
            };
            loop {
                if let Err(error) = beat(&client, &lease, &ring, &mut watched, is_candidate).await {
                    tracing::warn!(%error, "cannot renew the lease, and will try again");
                }
                if ring.lock().is_stale {
                    notifier.wake(Topic::Nodes);
                }
                sleep(INTERVAL).await;
            }
        };
        tokio::select! {
            // Without notifications of changes, it must not go on delivering.
            () = listen => lease.revoke(),
            () = lease.lost() => {}
            never = beats => never,
        }
    }
}

async fn beat(
    client: &ClientWrapper,
    lease: &Lease,
    ring: &Mutex<Ring>,
    watched: &mut Watched,
    is_candidate: bool,
) -> Result<()> {
    let started = Instant::now();
    let next = ring.lock().next.map(|node| node.0);
    let leader_lock = (is_candidate && !lease.is_leader()).then_some(LEADER_LOCK);
    let statement = client
        .prepare_typed_cached(BEAT, &[const { Type::INT8 }; 3])
        .await?;
    let Some(row) = client
        .query_opt(&statement, &[&lease.node().0, &next, &leader_lock])
        .await?
    else {
        lease.revoke();
        return Err(Error::unavailable("the other nodes evicted this one"));
    };
    lease.extend(started + LEASE);
    if row.try_get::<_, Option<bool>>("is_elected")? == Some(true) {
        lease.elect();
    }

    let heartbeat = row.try_get("next_heartbeat")?;
    if next.is_none() || heartbeat != watched.heartbeat {
        *watched = Watched {
            heartbeat,
            since: started,
        };
    }
    let is_next_silent = watched.since.elapsed() > SUSPICION_TIMEOUT;
    let is_next_gone = row.try_get::<_, Option<bool>>("next_is_gone")? == Some(true);
    let version: Option<&[u8]> = row.try_get("version")?;
    {
        let mut ring = ring.lock();
        ring.is_stale |= is_next_silent || is_next_gone || version != Some(&ring.version);
    }
    // The leader may be the one that froze.
    if (lease.is_leader() || is_next_silent)
        && client
            .execute(&client.prepare_cached(END_STALLED_WRITERS).await?, &[])
            .await?
            > 0
    {
        tracing::warn!("ended the transaction of a node that had frozen in it");
    }
    Ok(())
}
