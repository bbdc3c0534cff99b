//! A node's right to render one job. It lasts as long as the node's row.

use renderhook_model::{AccountId, AccountSeq, JobId, NodeId};

#[derive(Clone)]
pub struct Claim {
    pub id: JobId,
    pub account: AccountSeq,
    pub account_id: AccountId,
    pub(crate) node: NodeId,
    /// 1 for the first time that a node takes the job.
    pub number: i64,
    /// Where to put the file. Each claim has its own, so a stale node cannot write over a newer one's.
    pub file: String,
}
