//! How the nodes that deliver divide the shards. A set of shards is a `u64` with one bit for each.

use renderhook_model::SHARD_COUNT;

/// How many shards fall to the node at `rank` among `count`. No two shares differ by more than one.
pub(super) fn share(rank: u32, count: u32) -> u32 {
    SHARD_COUNT / count + u32::from(rank < SHARD_COUNT % count)
}

/// Keeps up to `share` of `serving`, and fills that up from the shards that no other node holds.
pub(super) fn choose(serving: u64, held_by_others: u64, share: u32) -> u64 {
    let kept = lowest_bits(serving, share);
    kept | lowest_bits(!held_by_others & !kept, share - kept.count_ones())
}

fn lowest_bits(bits: u64, count: u32) -> u64 {
    (0..u64::BITS)
        .map(|index| 1 << index)
        .filter(|bit| bits & bit != 0)
        .take(count as usize)
        .sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_settle_evenly_as_nodes_join_one_by_one() {
        let mut held = Vec::<u64>::new();
        for count in 1..=70 {
            // A new node's id is random, so it may come anywhere in the order.
            held.insert(count * 7 % 11 % count, 0);
            // One round to give shards up, and one to take them.
            for rank in (0..count).chain(0..count) {
                let others = held.iter().fold(0, |all, shards| all | shards) & !held[rank];
                held[rank] = choose(held[rank], others, share(rank as u32, count as u32));
            }
            let sizes = || held.iter().map(|shards| shards.count_ones());
            assert_eq!(held.iter().fold(0, |all, shards| all | shards), !0);
            assert_eq!(sizes().sum::<u32>(), SHARD_COUNT);
            assert!(
                sizes().max().unwrap() - sizes().min().unwrap() <= 1,
                "{count} nodes"
            );
        }
    }
}
