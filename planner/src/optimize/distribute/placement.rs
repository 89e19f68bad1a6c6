//! Deals a table's splits to nodes: evenly, near their data if that has a place, and each to the same node as last time.
//!
//! Each split ranks nodes by a hash of its key and their ids (rendezvous hashing), and goes to the first that has room.
//! So a node that comes or goes, or a file that does, moves few other splits out of the caches that hold them.

use std::collections::HashMap;

/// A split ranks this many neighbours in the order of ids, and the next as many only if those are full.
const RANKED_NODES: usize = 16;
/// How far past an even load a node may go. Less would move more splits with each change.
const LOAD_SLACK: f64 = 1.02;

pub struct Site<'a> {
    pub id: u64,
    /// The names that its machine goes by.
    pub hosts: &'a [String],
}

pub struct Split {
    /// The same for the same data, in every query.
    pub key: u64,
    pub rows: usize,
    /// The machines that have its bytes.
    pub hosts: Vec<String>,
}

/// For each site, the places of its splits, in order.
pub fn deal(splits: &[Split], sites: &[Site]) -> Vec<Vec<usize>> {
    let mut ring = Vec::from_iter(sites.iter().enumerate().map(|(place, site)| (mix(site.id), place)));
    ring.sort_unstable();
    let mut by_host = HashMap::<_, Vec<_>>::new();
    for &(id, place) in &ring {
        sites[place].hosts.iter().for_each(|host| by_host.entry(host).or_default().push((id, place)));
    }
    let room = splits.iter().map(|split| split.rows as f64).sum::<f64>() / sites.len() as f64 * LOAD_SLACK;
    let (mut loads, mut dealt) = (vec![0.0; sites.len()], vec![Vec::new(); sites.len()]);
    // Two rounds of the ring let any stretch of it be a slice.
    let rounds = [&ring[..], &ring[..]].concat();
    for (index, split) in splits.iter().enumerate() {
        let (key, rows) = (mix(split.key), split.rows as f64);
        let best = |nodes: &mut dyn Iterator<Item = &(u64, usize)>| {
            let open = nodes.filter(|(_, place)| loads[*place] + rows / 2.0 <= room);
            open.max_by_key(|(id, _)| rank(*id, key)).map(|(_, place)| *place)
        };
        let near = best(&mut split.hosts.iter().filter_map(|host| by_host.get(host)).flatten());
        let ranked = || {
            let start = ring.partition_point(|(id, _)| *id < key);
            rounds[start..start + ring.len()].chunks(RANKED_NODES).find_map(|nodes| best(&mut nodes.iter()))
        };
        let emptiest = || (0..sites.len()).min_by(|a, b| loads[*a].total_cmp(&loads[*b])).expect("there is a site");
        let place = near.or_else(ranked).unwrap_or_else(emptiest);
        loads[place] += rows;
        dealt[place].push(index);
    }
    dealt
}

/// How well a node suits a key.
pub fn rank(node: u64, key: u64) -> u64 {
    mix(node ^ key)
}

/// The finalizer of SplitMix64.
fn mix(value: u64) -> u64 {
    let value = (value ^ value >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ value >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ value >> 31
}
