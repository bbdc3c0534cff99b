//! Several `renderhook serve` processes on one PostgreSQL. Each test starts a server of its own, which it may
//! restart or cut off, so these tests do not read `RENDERHOOK_TEST_POSTGRES`.

mod support;

mod any_node;
mod connections;
mod faults;
mod kills;
mod master_key;
mod moving;
mod nodes;
mod once;
mod renders;
mod settings;
mod starting;
mod writes;
