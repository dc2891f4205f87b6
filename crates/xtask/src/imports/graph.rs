//! Finds circles in a directed graph of imports.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt;

#[derive(Default)]
pub struct ImportGraph {
    /// For each importer and what it imports, the places in the source that do so.
    edges: BTreeMap<String, BTreeMap<String, Vec<String>>>,
}

/// Each node imports the next, and the last imports the first.
pub struct ImportCircle {
    pub nodes: Vec<String>,
    /// For each node, one place where it imports the next.
    pub places: Vec<String>,
}

impl ImportGraph {
    pub fn add(&mut self, from: String, to: String, place: String) {
        self.edges.entry(from).or_default().entry(to).or_default().push(place);
    }

    /// Circles, shortest first. One wrong import can close hundreds of them, so the least used
    /// edge of each circle found is left out of the search for the next.
    pub fn circles(mut self) -> Vec<ImportCircle> {
        let mut circles = Vec::new();
        while let Some(nodes) = self.shortest_circle() {
            let edges: Vec<_> = nodes.iter().zip(nodes.iter().cycle().skip(1)).collect();
            let places = edges.iter().map(|&(from, to)| self.edges[from][to][0].clone()).collect();
            let least_used = edges.iter().min_by_key(|&&(from, to)| self.edges[from][to].len());
            if let Some(&(from, to)) = least_used {
                self.edges.entry(from.clone()).or_default().remove(to);
            }
            circles.push(ImportCircle { nodes, places });
        }
        circles
    }

    fn shortest_circle(&self) -> Option<Vec<String>> {
        self.edges.keys().filter_map(|start| self.shortest_way_back(start)).min_by_key(Vec::len)
    }

    fn shortest_way_back(&self, start: &String) -> Option<Vec<String>> {
        let mut seen = BTreeSet::new();
        let mut queue = VecDeque::from([(start, vec![start.clone()])]);
        while let Some((node, way)) = queue.pop_front() {
            for next in self.edges.get(node).into_iter().flat_map(BTreeMap::keys) {
                if next == start {
                    return Some(way);
                }
                if seen.insert(next) {
                    let mut longer = way.clone();
                    longer.push(next.clone());
                    queue.push_back((next, longer));
                }
            }
        }
        None
    }
}

impl fmt::Display for ImportCircle {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "Import circle: {} -> {}", self.nodes.join(" -> "), self.nodes[0])?;
        for place in &self.places {
            writeln!(f, "  {place}")?;
        }
        Ok(())
    }
}
