//! How the process's descriptors are shared out, so that no use of them can starve another.

#[derive(Debug, Clone, Copy)]
pub struct SocketBudget {
    /// Connections to the API.
    pub incoming: usize,
    /// Attempts at destinations that have succeeded lately, and at the others. Each one's first is not counted.
    pub proven: usize,
    pub unproven: usize,
    /// Kept alive for the next event. With fewer than there are busy destinations, events pay for handshakes.
    pub idle_deliveries: usize,
    pub idle_assets: usize,
}

impl SocketBudget {
    /// A tenth is left over for first attempts, files, the store and child processes.
    pub fn within(descriptors: usize) -> Self {
        let percent =
            |share: usize, most: usize| (descriptors.saturating_mul(share) / 100).min(most);
        Self {
            incoming: percent(40, 8192),
            proven: percent(14, 8192),
            unproven: percent(5, 512),
            idle_deliveries: percent(30, 8192),
            idle_assets: percent(1, 256),
        }
    }
}

#[test]
fn the_shares_never_add_up_to_more_than_there_is() {
    for limit in [256, 1024, 20_000, 1 << 20, usize::MAX] {
        let SocketBudget {
            incoming,
            proven,
            unproven,
            idle_deliveries,
            idle_assets,
        } = SocketBudget::within(limit);
        assert!(
            incoming + proven + unproven + idle_deliveries + idle_assets <= limit - limit / 10,
            "{limit}"
        );
    }
}
