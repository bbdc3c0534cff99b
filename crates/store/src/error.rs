//! What can go wrong in the store. No message holds a stored value.

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// Locked, full, overloaded or unreachable: worth trying again.
    #[error("the store is unavailable: {0}")]
    Unavailable(String),
    /// Nothing was written, and it is worth trying again.
    #[error("the store is unavailable: another transaction holds a lock")]
    LockTimeout,
    #[error("the store failed: {0}")]
    Fault(String),
    /// It was erased after the request had been authenticated.
    #[error("the account no longer exists")]
    AccountErased,
    #[error(
        "another Renderhook process is using this store; stop it, or give this one its own --data folder"
    )]
    InUse,
    #[error(
        "the database URL leads to a pooler in transaction mode, such as PgBouncer; connect to PostgreSQL directly, or set the pooler's pool_mode to session"
    )]
    TransactionPooler,
    #[error(
        "the master key is not the one that this store's secrets are encrypted with; set RENDERHOOK_MASTER_KEY \
         to that key, or to replace it, give it as RENDERHOOK_PREVIOUS_MASTER_KEY"
    )]
    WrongMasterKey,
    #[error(
        "this store's master key is being replaced, and some secrets are still encrypted with the old one; \
         give that as RENDERHOOK_PREVIOUS_MASTER_KEY until the log says that it can go"
    )]
    PreviousMasterKeyNeeded,
    #[error("the account has reached its storage limit")]
    StorageLimit {
        /// It would fit, but for deleted files that have not been erased yet.
        is_temporary: bool,
    },
    #[error("the database already holds a Renderhook store; name an empty one")]
    NotEmpty,
    #[error(
        "this store has format {found}, and this release reads up to {supported}; run a newer release"
    )]
    NewerFormat { found: i64, supported: i64 },
}

impl Error {
    pub(crate) fn unavailable(cause: impl ToString) -> Self {
        Self::Unavailable(cause.to_string())
    }

    pub(crate) fn fault(cause: impl ToString) -> Self {
        Self::Fault(cause.to_string())
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::unavailable(error)
    }
}
