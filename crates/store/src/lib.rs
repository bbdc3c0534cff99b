//! Schema, SQL and the batching writer, on SQLite or PostgreSQL.
