//! Names to addresses.

use std::{
    io,
    net::IpAddr,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use futures_util::future::BoxFuture;
use hickory_resolver::{TokioResolver, config::LookupIpStrategy};
use parking_lot::Mutex;

pub trait Resolve: Send + Sync {
    /// Every A and AAAA record; none if the lookup fails.
    fn resolve<'a>(&'a self, host: &'a str) -> BoxFuture<'a, Vec<IpAddr>>;
}

/// The machine's name servers and hosts file, as they are now. Asynchronous, so that slow name servers tie up no threads.
pub struct SystemResolver {
    /// The resolver is built again when one of these changes.
    files: Vec<PathBuf>,
    build: Box<dyn Fn() -> io::Result<TokioResolver> + Send + Sync>,
    current: Mutex<(Vec<Option<FileVersion>>, Arc<TokioResolver>)>,
}

#[derive(PartialEq)]
struct FileVersion {
    inode: u64,
    length: u64,
    modified: SystemTime,
}

impl FileVersion {
    fn of(path: impl AsRef<Path>) -> Option<Self> {
        let metadata = path.as_ref().metadata().ok()?;
        Some(Self {
            inode: metadata.ino(),
            length: metadata.len(),
            modified: metadata.modified().ok()?,
        })
    }
}

impl SystemResolver {
    pub fn new() -> io::Result<Self> {
        let files = vec!["/etc/resolv.conf".into(), "/etc/hosts".into()];
        Self::watching(files, build_from_system)
    }

    fn watching(
        files: Vec<PathBuf>,
        build: impl Fn() -> io::Result<TokioResolver> + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let versions = files.iter().map(FileVersion::of).collect();
        Ok(Self {
            current: Mutex::new((versions, Arc::new(build()?))),
            files,
            build: Box::new(build),
        })
    }

    /// Lookups happen only for new connections, which cost far more than looking at two files.
    fn up_to_date(&self) -> Arc<TokioResolver> {
        let versions: Vec<_> = self.files.iter().map(FileVersion::of).collect();
        let mut current = self.current.lock();
        if versions != current.0
            && let Ok(resolver) = (self.build)()
        {
            *current = (versions, Arc::new(resolver));
        }
        current.1.clone()
    }
}

/// A machine that lists no name server can still use its hosts file and literal addresses.
fn build_from_system() -> io::Result<TokioResolver> {
    let mut builder = TokioResolver::builder_tokio().unwrap_or_else(|_| {
        TokioResolver::builder_with_config(Default::default(), Default::default())
    });
    let options = builder.options_mut();
    options.ip_strategy = LookupIpStrategy::Ipv4AndIpv6;
    // A record that was missing a moment ago has often just been created.
    options.negative_max_ttl = Some(Duration::from_secs(1));
    builder.build().map_err(io::Error::other)
}

impl Resolve for SystemResolver {
    fn resolve<'a>(&'a self, host: &'a str) -> BoxFuture<'a, Vec<IpAddr>> {
        Box::pin(async move {
            let found = self.up_to_date().lookup_ip(host).await;
            found
                .map(|found| found.iter().collect())
                .unwrap_or_default()
        })
    }
}

#[cfg(test)]
mod tests {
    use hickory_resolver::{Hosts, config::ResolverConfig};

    use super::*;

    #[tokio::test]
    async fn a_changed_hosts_file_is_picked_up() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let path = file.path().to_owned();
        // With no name server, so that no lookup leaves the process.
        let build = move || {
            let config = ResolverConfig::from_parts(None, Vec::new(), Vec::new());
            let builder = TokioResolver::builder_with_config(config, Default::default());
            let mut resolver = builder.build().map_err(io::Error::other)?;
            let mut hosts = Hosts::default();
            hosts.read_hosts_conf(std::fs::File::open(&path)?)?;
            resolver.set_hosts(Arc::new(hosts));
            Ok(resolver)
        };
        let resolver = SystemResolver::watching(vec![file.path().into()], build).unwrap();
        assert!(resolver.resolve("shop.example").await.is_empty());
        for address in ["127.0.0.2", "127.0.0.30"] {
            std::fs::write(&file, format!("{address} shop.example\n")).unwrap();
            let expected: IpAddr = address.parse().unwrap();
            assert_eq!(resolver.resolve("shop.example").await, [expected]);
        }
    }
}
