//! Tests of the whole server, over sockets. They run on SQLite, or on PostgreSQL if `RENDERHOOK_TEST_POSTGRES`
//! holds the URL of a server on which they may create databases.

mod harness;

mod abuse;
mod accounts;
mod backup;
mod batches;
mod certificates;
mod clock;
mod cluster;
mod crashes;
mod crowds;
mod customers;
mod dashboard;
mod designs;
mod destinations;
mod documents;
mod egress;
mod envelope;
mod event_batches;
mod event_log;
mod histories;
mod manual;
mod oauth;
mod observing;
mod operating;
mod pacing;
mod publishing;
mod receiving;
mod released_store;
mod renders;
mod responses;
mod retries;
mod routes;
mod sessions;
mod settings;
mod signatures;
mod startup;
mod store_faults;
mod support;
mod test_events;
