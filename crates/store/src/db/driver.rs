//! Hands out connections to whichever database is in use.

use std::path::PathBuf;

use super::{
    conn::Conn,
    postgres::{connect::PostgresSettings, pool::Postgres},
    sqlite::pool::Sqlite,
};
use crate::error::Result;

pub enum Database {
    /// The path of the file, which is created if it is missing.
    Sqlite(PathBuf),
    Postgres(Box<PostgresSettings>),
}

pub(crate) enum Driver {
    Sqlite(Sqlite),
    Postgres(Box<Postgres>),
}

/// What a transaction is for. The batching writer has a connection of its own, so it never waits for one.
/// On a disk that is nearly full, there is still room for results and upkeep.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// A batch with new events or jobs.
    Intake,
    /// Any other batch.
    Results,
    Account,
    Upkeep,
}

impl Purpose {
    pub(crate) fn is_batch(self) -> bool {
        matches!(self, Self::Intake | Self::Results)
    }
}

impl Driver {
    pub(crate) fn open(database: Database) -> Result<Self> {
        match database {
            Database::Sqlite(path) => Sqlite::open(&path).map(Self::Sqlite),
            Database::Postgres(settings) => Ok(Self::Postgres(Box::new(Postgres::new(*settings)?))),
        }
    }

    /// Whether other nodes may be using it too.
    pub(crate) fn is_shared(&self) -> bool {
        matches!(self, Self::Postgres(_))
    }

    pub(crate) async fn reader(&self) -> Result<Conn> {
        match self {
            Self::Sqlite(sqlite) => sqlite.reader().await.map(Conn::sqlite),
            Self::Postgres(postgres) => postgres.reader().await.map(Conn::postgres),
        }
    }

    /// Opens a transaction. Dropping it rolls back.
    pub(crate) async fn begin(&self, purpose: Purpose) -> Result<Conn> {
        let is_upkeep = matches!(purpose, Purpose::Results | Purpose::Upkeep);
        match self {
            Self::Sqlite(sqlite) => sqlite.begin(is_upkeep).await.map(Conn::sqlite),
            Self::Postgres(postgres) if purpose.is_batch() => {
                postgres.begin_batch().await.map(Conn::postgres)
            }
            Self::Postgres(postgres) => postgres.begin().await.map(Conn::postgres),
        }
    }

    /// For a change of the schema.
    pub(super) async fn begin_global(&self) -> Result<Conn> {
        let mut conn = self.begin(Purpose::Upkeep).await?;
        conn.lock_global()?;
        Ok(conn)
    }

    pub(crate) fn close(&self) {
        match self {
            Self::Sqlite(sqlite) => sqlite.close(),
            Self::Postgres(postgres) => postgres.close(),
        }
    }
}
