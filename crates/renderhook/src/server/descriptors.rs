//! How many files and sockets the process may hold.

use renderhook_model::SocketBudget;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Raises the limit first, since the usual 1024 is less than a thousand slow peers need.
pub fn claim_sockets() -> SocketBudget {
    let hard_limit = getrlimit(Resource::Nofile).maximum;
    setrlimit(
        Resource::Nofile,
        Rlimit {
            current: hard_limit.or(Some(10_240)),
            maximum: hard_limit,
        },
    )
    .ok();
    SocketBudget::within(
        getrlimit(Resource::Nofile)
            .current
            .map_or(usize::MAX, |limit| limit as usize),
    )
}
