//! One way to run SQL on either database.
//!
//! Statements are written once, with `$1` parameters. One that works on many rows at a time holds `{rows}`:
//! as a source (`INSERT INTO t (a, b) {rows}`, or `FROM ({rows}) AS r` with columns `column1`…), or as
//! `WHERE (a, b) IN {rows}`. SQLite runs it once a row, which is its fastest way; PostgreSQL gets arrays.
//! What stands in `/* postgres: … */`, or after `-- postgres: ` in a migration, is for that database alone.
//! PostgreSQL's `sum` is not an integer: write `CAST(sum(x) AS BIGINT)`.
//!
//! A result is read into any type that derives `Deserialize`: a struct by column name, or else the first column.

mod conn;
mod driver;
pub(crate) mod inspection;
pub(crate) mod migrate;
pub(crate) mod postgres;
mod row;
mod sqlite;
pub(crate) mod steps;
pub(crate) mod transfer;
mod value;

pub(crate) use conn::{Conn, Pending};
pub use driver::Database;
pub(crate) use driver::{Driver, Purpose};
pub use postgres::connect::PostgresSettings;
pub(crate) use postgres::{connect::Notifications, pool::Postgres};
pub(crate) use row::{json_text, space_separated};
#[cfg(test)]
pub(crate) use sqlite::pool::MOST_STEPS;
pub(crate) use value::{Param, Value, containing, params, placeholders};
