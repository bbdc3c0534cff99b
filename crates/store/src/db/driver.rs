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

    /// Opens a transaction that runs once no other node is writing. Dropping it rolls back.
    pub(crate) async fn begin(&self) -> Result<Conn> {
        match self {
            Self::Sqlite(sqlite) => sqlite.begin().await.map(Conn::sqlite),
            Self::Postgres(postgres) => {
                let mut conn = Conn::postgres(postgres.begin().await?);
                conn.defer("SELECT pg_advisory_xact_lock(1919446892, 1)", &[])?;
                Ok(conn)
            }
        }
    }

    pub(crate) fn close(&self) {
        match self {
            Self::Sqlite(sqlite) => sqlite.close(),
            Self::Postgres(postgres) => postgres.close(),
        }
    }
}
