//! Webhooks, events, and the deliveries and attempts that join them.

pub(crate) mod append;
mod attempts;
pub(crate) mod backlog;
pub(crate) mod browse;
pub(crate) mod charts;
mod event_deliveries;
pub(crate) mod event_log;
pub(crate) mod event_row;
pub(crate) mod event_types;
mod expiry;
pub(crate) mod handover;
pub(crate) mod health_changes;
mod manage;
pub(crate) mod queue;
mod repair;
pub(crate) mod requeue;
pub(crate) mod results;
pub(crate) mod routes;
pub(crate) mod row;
pub(crate) mod search;
pub(crate) mod test_events;
