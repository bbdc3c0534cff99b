//! Looks into a site's database, behind the server's back.

use rusqlite::types::ValueRef;
use tokio_postgres::{NoTls, SimpleQueryMessage};

use super::Site;

pub enum Sql {
    Sqlite(rusqlite::Connection),
    Postgres(tokio_postgres::Client),
}

impl Site {
    pub async fn sql(&self) -> Sql {
        match &self.database_url {
            None => {
                Sql::Sqlite(rusqlite::Connection::open(self.data().join("renderhook.db")).unwrap())
            }
            Some(url) => Sql::postgres(url).await,
        }
    }

    pub async fn count(&self, table: &str) -> usize {
        self.sql()
            .await
            .run(&format!("SELECT count(*) FROM {table}"))
            .await[0]
            .parse()
            .unwrap()
    }

    /// Whether any row of any table contains `needle`, as text, as bytes or as the hex of its bytes.
    pub async fn holds(&self, needle: &str) -> bool {
        let mut sql = self.sql().await;
        let as_bytes = hex::encode(needle);
        let tables = match sql {
            Sql::Sqlite(_) => "SELECT name FROM sqlite_schema WHERE type = 'table'",
            Sql::Postgres(_) => "SELECT tablename FROM pg_tables WHERE schemaname = 'public'",
        };
        let mut cells = Vec::new();
        for table in sql.run(tables).await {
            cells.extend(sql.run(&format!("SELECT * FROM {table}")).await);
        }
        cells
            .iter()
            .any(|cell| cell.contains(needle) || cell.contains(&as_bytes))
    }

    /// No event can be written until the returned value is dropped.
    pub async fn lock_store(&self) -> Sql {
        let mut sql = self.sql().await;
        let lock = match sql {
            Sql::Sqlite(_) => "BEGIN IMMEDIATE",
            Sql::Postgres(_) => "BEGIN; LOCK TABLE state, accounts IN EXCLUSIVE MODE",
        };
        sql.run(lock).await;
        sql
    }
}

impl Sql {
    pub async fn postgres(url: &str) -> Self {
        let (client, connection) = tokio_postgres::connect(url, NoTls).await.unwrap();
        tokio::spawn(connection);
        Self::Postgres(client)
    }

    /// Gives every cell of the result that is not null, as text; bytes are in hex.
    pub async fn run(&mut self, sql: &str) -> Vec<String> {
        let mut cells = Vec::new();
        match self {
            Self::Sqlite(connection) => {
                connection.busy_timeout(super::TIMEOUT).unwrap();
                let mut statement = connection.prepare(sql).unwrap();
                let columns = statement.column_count();
                let mut rows = statement.raw_query();
                while let Some(row) = rows.next().unwrap() {
                    cells.extend((0..columns).filter_map(
                        |index| match row.get_ref(index).unwrap() {
                            ValueRef::Integer(number) => Some(number.to_string()),
                            ValueRef::Text(text) => Some(String::from_utf8_lossy(text).into()),
                            ValueRef::Blob(bytes) => Some(hex::encode(bytes)),
                            ValueRef::Null | ValueRef::Real(_) => None,
                        },
                    ));
                }
            }
            Self::Postgres(client) => {
                for message in client.simple_query(sql).await.unwrap() {
                    if let SimpleQueryMessage::Row(row) = message {
                        cells.extend(
                            (0..row.len()).filter_map(|index| row.get(index).map(str::to_owned)),
                        );
                    }
                }
            }
        }
        cells
    }
}
