//! Algorithms on directed graphs, which may have cycles. Equal input gives results in equal order.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// Each node with the nodes that it depends on. An edge to a node that is not a key is ignored.
pub(crate) type Adjacency = BTreeMap<usize, Vec<usize>>;

/// Every node after those that it depends on, as far as cycles permit.
pub(crate) fn topological_order(graph: &Adjacency) -> Vec<usize> {
    let mut visited = BTreeSet::new();
    let mut order = Vec::new();
    for &node in graph.keys() {
        order.extend(post_order(node, graph, &mut visited));
    }
    order
}

/// The strongly connected components, each after those that it depends on. A node that is in no
/// cycle is a component by itself, and so is one whose only cycle is an edge to itself.
pub(crate) fn strongly_connected_components(graph: &Adjacency) -> Vec<Vec<usize>> {
    let mut reversed: Adjacency = graph.keys().map(|&node| (node, Vec::new())).collect();
    for (&node, dependencies) in graph {
        for dependency in dependencies {
            if let Some(dependents) = reversed.get_mut(dependency) {
                dependents.push(node);
            }
        }
    }
    let mut visited = BTreeSet::new();
    let mut components = Vec::new();
    for root in topological_order(&reversed).into_iter().rev() {
        if !visited.contains(&root) {
            components.push(post_order(root, graph, &mut visited));
        }
    }
    components
}

/// The shortest path of one or more edges, with both ends. From a node to itself, that is its
/// shortest cycle. Among paths of equal length, the one with the earlier edges wins.
pub(crate) fn shortest_path<Edges: IntoIterator<Item = usize>>(
    from: usize,
    to: usize,
    edges: impl Fn(usize) -> Edges,
) -> Option<Vec<usize>> {
    let mut predecessors = BTreeMap::new();
    let mut queue = VecDeque::from([from]);
    while let Some(node) = queue.pop_front() {
        for next in edges(node) {
            if next == to {
                let back = std::iter::successors(Some(node), |at| predecessors.get(at).copied());
                let mut path: Vec<usize> = std::iter::once(to).chain(back).collect();
                path.reverse();
                return Some(path);
            }
            if next != from && !predecessors.contains_key(&next) {
                predecessors.insert(next, node);
                queue.push_back(next);
            }
        }
    }
    None
}

/// The nodes that `root` reaches and that were not visited yet, in post-order.
fn post_order(root: usize, graph: &Adjacency, visited: &mut BTreeSet<usize>) -> Vec<usize> {
    let mut enter = |node| {
        let edges = graph.get(&node)?;
        visited.insert(node).then(|| (node, edges.iter()))
    };
    let mut stack = Vec::from_iter(enter(root));
    let mut found = Vec::new();
    while let Some((node, edges)) = stack.last_mut() {
        if let Some(&next) = edges.next() {
            stack.extend(enter(next));
        } else {
            found.push(*node);
            stack.pop();
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn graph(edges: &[&[usize]]) -> Adjacency {
        edges.iter().map(|edges| edges.to_vec()).enumerate().collect()
    }

    #[test]
    fn dependencies_come_first_and_a_cycle_is_one_component() {
        assert_eq!(topological_order(&graph(&[&[2], &[], &[1, 9]])), [1, 2, 0]);
        let mut found = strongly_connected_components(&graph(&[&[1], &[2], &[1, 3], &[3]]));
        found[1].sort_unstable();
        assert_eq!(found, [vec![3], vec![1, 2], vec![0]]);
    }

    #[test]
    fn the_shortest_path_has_at_least_one_edge_and_prefers_earlier_edges() {
        let graph = graph(&[&[4, 2, 1], &[3], &[3], &[0], &[1], &[5], &[]]);
        let path = |from, to| shortest_path(from, to, |node| graph[&node].iter().copied());
        assert_eq!(path(0, 3), Some(vec![0, 2, 3]));
        assert_eq!(path(0, 0), Some(vec![0, 2, 3, 0]));
        assert_eq!(path(5, 5), Some(vec![5, 5]));
        assert_eq!((path(6, 6), path(0, 5)), (None, None));
    }
}
