//! How many files and sockets the process may hold.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// The usual soft limit of 1024 is less than a thousand slow peers need.
pub fn raise_limit() {
    let most = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: most.or(Some(10_240)), maximum: most }).ok();
}
