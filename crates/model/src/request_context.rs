//! What is known about the request that a task is serving. The log, the audit log and traces read it, so no operation
//! has to pass it on. Outside a request, setting a part does nothing, and the server itself is the actor.

use std::sync::Arc;

use parking_lot::Mutex;
use uuid::Uuid;

use crate::{AccountId, AuditActor, Credential, SessionId};

/// A W3C `traceparent` value: a trace, and the span in it that later work belongs under.
pub type TraceParent = Arc<str>;

tokio::task_local! {
    static CURRENT: RequestContext;
}

/// Clones share everything.
#[derive(Clone, Default)]
pub struct RequestContext(Arc<Mutex<Known>>);

#[derive(Default)]
struct Known {
    id: Option<Uuid>,
    trace: Option<TraceParent>,
    credential: Credential,
    session: Option<SessionId>,
    account: Option<AccountId>,
}

fn with_current<T>(access: impl FnOnce(&mut Known) -> T) -> Option<T> {
    CURRENT
        .try_with(|context| access(&mut context.0.lock()))
        .ok()
}

impl RequestContext {
    pub fn new(id: Uuid, trace: Option<TraceParent>) -> Self {
        Self(Arc::new(Mutex::new(Known {
            id: Some(id),
            trace,
            ..Known::default()
        })))
    }

    /// For a request that goes on in another task, which must then [`enter`](Self::enter) it.
    pub fn current() -> Self {
        CURRENT.try_with(Self::clone).unwrap_or_default()
    }

    pub fn enter<Work: Future>(self, work: Work) -> impl Future<Output = Work::Output> {
        CURRENT.scope(self, work)
    }

    /// The account that the request turned out to be for.
    pub fn account(&self) -> Option<AccountId> {
        self.0.lock().account
    }

    pub fn set_account(account: AccountId) {
        with_current(|known| known.account = Some(account));
    }

    pub fn set_credential(credential: Credential) {
        with_current(|known| known.credential = credential);
    }

    pub fn set_session(session: SessionId) {
        with_current(|known| known.session = Some(session));
    }

    pub fn actor() -> AuditActor {
        let caller = with_current(|known| (known.credential, known.session));
        let (credential, session) = caller.unwrap_or_default();
        AuditActor::new(credential, session)
    }

    pub fn request_id() -> Option<Uuid> {
        with_current(|known| known.id).flatten()
    }

    /// `None` unless the request is being traced.
    pub fn trace() -> Option<TraceParent> {
        with_current(|known| known.trace.clone()).flatten()
    }
}
