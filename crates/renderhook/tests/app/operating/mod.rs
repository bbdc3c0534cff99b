//! What an operator's review asks for: key rotation, the audit log, traces, and limits on accounts.

mod audit_log;
mod limits;
pub mod master_key;
mod traces;
