//! Tests of the whole server, over sockets. They run on SQLite, or on PostgreSQL if `RENDERHOOK_TEST_POSTGRES`
//! holds the URL of a server on which they may create databases.

mod harness;

mod cluster;
mod designs;
mod receiving;
mod renders;
mod smoke;
