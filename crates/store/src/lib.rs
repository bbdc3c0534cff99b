//! Schema, SQL and the batching writer, on SQLite or PostgreSQL.
//!
//! `db` runs statements, `tx` is a write transaction, and `writer` puts many events in one. The other folders hold
//! the statements of one area of the product each. Reads never wait for writes.

mod accounts;
mod batches;
mod clock;
mod cluster;
mod db;
mod designs;
mod error;
mod idempotency;
#[cfg(test)]
mod plans;
mod renders;
mod settings;
mod store;
mod tx;
mod webhooks;
mod writer;

pub use accounts::{
    audit::AuditFilter,
    grants::{NewGrant, NewTokens, PresentedGrant, TokenUse},
    keys::{KeyUse, NewKey},
    manage::{AccountChanges, AccountCreation, AccountFields, AccountUpdate},
    sessions::{NewSignInLink, Session},
    submissions::SubmissionClaim,
    support::{ReferencedEvent, Usage},
};
pub use batches::{
    admission::{BatchRefusal, MAX_LIVE_BATCH_ROWS, NewBatch, NewBatchRow},
    reads::{SealedRowInput, StoredBatchRow},
};
pub use cluster::{
    lease::Lease,
    master_key::{MasterKeyIds, RotationState},
    membership::{Duties, Membership},
    notifications::{LaneSignal, Topic, Watcher},
    sealed::{SEALED_COLUMNS, SealedColumn},
};
pub use db::{
    Database, PostgresSettings,
    inspection::{Inspection, inspect},
    transfer::{EmbeddedStore, MoveTarget},
};
pub use designs::{
    brand_kits::BrandKitChanges,
    editor::EditorChanges,
    files::AssetFile,
    image_assets::{AssetInfo, NewImageAsset},
    templates::{TemplateChanges, TemplateFilter},
};
pub use error::{Error, Result};
pub use idempotency::{EarlierRequest, Idempotent, IdempotentRequest};
pub use renders::{
    admission::{Admission, NewJob},
    claim::Claim,
    ending::{JobEnd, JobOutcome, TeamEvent},
    jobs::JobFilter,
    queue::{ClaimedJob, JobCounts, WaitingAccount},
};
pub use store::{Store, StoreOptions};
pub use webhooks::{
    append::{NewEvent, Published},
    backlog::{BacklogEntry, BacklogSize},
    browse::{Capped, EventSummary, QueueSize, Undelivered},
    charts::{HOUR, MINUTE, Periods, Tally},
    event_log::EventFilter,
    event_row::StoredEvent,
    event_types::TypeDeletion,
    health_changes::HealthChange,
    queue::{Backlog, Candidate, Waiting},
    requeue::Resent,
    results::{AttemptResult, Next},
    row::{SealedSecret, WebhookRow},
    search::{EventSearch, FoundEvents},
    test_events::TestQueued,
};
