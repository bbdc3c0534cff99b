//! The only way out: URL policy, checked dialling and bounded exchanges.

mod address;
mod connection;
mod dial;
mod exchange;
mod policy;
mod pool;
mod proxy;
mod resolve;
mod spelling;
mod target;
mod tls;

pub use exchange::{Egress, Failure, Limits, Reason, Request, Response};
pub use ipnet::IpNet;
pub use policy::{Policy, Refusal};
pub use proxy::{MalformedProxy, Proxy};
pub use resolve::{Resolve, SystemResolver};
pub use target::Target;
pub use tls::{TlsError, client_tls, client_tls_for_any_name};
