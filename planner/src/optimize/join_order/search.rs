//! Finds a cheap tree: greedily while there are many parts, and then by dynamic programming over their subsets.

use foldhash::HashMap;

use super::graph::{Graph, Leaves, Part, Tree, members};

/// The search tries up to 3 to this power splits.
const EXACT_PARTS_MAX: usize = 9;

/// The joins of the pairs of parts so far, of which a round changes few.
type Tried = HashMap<(Leaves, Leaves), Option<Part>>;

pub fn best_tree(graph: &Graph) -> Tree {
    let leaf = |index| (graph.leaf(index), Tree::Leaf(index));
    let (mut parts, mut trees): (Vec<_>, Vec<_>) = members(graph.all()).map(leaf).unzip();
    let mut tried = Tried::default();
    while parts.len() > EXACT_PARTS_MAX {
        let (left, right, joined) = most_reducing_pair(&parts, graph, &mut tried);
        parts[left] = joined;
        let mut take = |index: usize| Box::new(std::mem::replace(&mut trees[index], Tree::Leaf(0)));
        trees[left] = Tree::Join(take(left), take(right));
        parts.remove(right);
        trees.remove(right);
    }
    let splits = best_splits(&parts, graph);
    unfold(splits.len() - 1, &splits, &mut trees)
}

/// The join that adds the fewest rows, or takes away the most, for the size of its larger side.
fn most_reducing_pair(parts: &[Part], graph: &Graph, tried: &mut Tried) -> (usize, usize, Part) {
    let mut join = |left: &Part, right: &Part| {
        *tried.entry((left.leaves, right.leaves)).or_insert_with(|| graph.join(left, right))
    };
    let pairs = (0..parts.len()).flat_map(|left| (0..parts.len()).map(move |right| (left, right)));
    let joins = pairs
        .filter(|&(left, right)| left < right || left > right && graph.is_dependent(parts[right].leaves))
        .filter_map(|(left, right)| Some((left, right, join(&parts[left], &parts[right])?)));
    let score = |(left, right, joined): &(usize, usize, Part)| {
        let (left, right) = (parts[*left].size, parts[*right].size);
        let growth = joined.size.rows / left.rows.max(right.rows);
        (joined.size.cost - left.cost - right.cost).max(1.0) * growth * growth
    };
    joins.min_by(|a, b| score(a).total_cmp(&score(b))).expect("the graph is connected")
}

/// For each subset of the parts, the subset that is the right side of its cheapest join.
fn best_splits(parts: &[Part], graph: &Graph) -> Vec<usize> {
    let subsets = 1 << parts.len();
    let mut best: Vec<Option<Part>> = vec![None; subsets];
    let mut splits = vec![0; subsets];
    parts.iter().enumerate().for_each(|(index, part)| best[1 << index] = Some(*part));
    for set in 1..subsets {
        let mut right = (set - 1) & set;
        while right != 0 {
            if let (Some(left_part), Some(right_part)) = (&best[set ^ right], &best[right])
                // An inner join costs the same either way round, as it chooses its own build side.
                && (set ^ right < right || graph.is_dependent(right_part.leaves))
                && let Some(joined) = graph.join(left_part, right_part)
                && best[set].is_none_or(|known| joined.size.cost < known.size.cost)
            {
                best[set] = Some(joined);
                splits[set] = right;
            }
            right = (right - 1) & set;
        }
    }
    splits
}

fn unfold(set: usize, splits: &[usize], trees: &mut [Tree]) -> Tree {
    if set.is_power_of_two() {
        return std::mem::replace(&mut trees[set.trailing_zeros() as usize], Tree::Leaf(0));
    }
    assert_ne!(splits[set], 0, "the graph is connected");
    Tree::Join(Box::new(unfold(set ^ splits[set], splits, trees)), Box::new(unfold(splits[set], splits, trees)))
}
