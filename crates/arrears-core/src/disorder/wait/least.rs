//! A priority queue of partitions by time, as a tournament tree.
//!
//! A heap would do, but partitions that take turns replace the first on every record, and a heap's path then depends
//! on each comparison. Here the path is known up front and takes no branch.

use std::hint::select_unpredictable;

use crate::time::Micros;

const VACANT: Micros = Micros::MAX;

/// The least time under a node, and the leaf that has it.
#[derive(Debug, Clone, Copy)]
#[repr(C, packed(4))]
struct Node {
    time: Micros,
    leaf: u32,
}

#[derive(Debug, Clone)]
pub struct Least {
    /// Node 1 is the root, node n has children 2n and 2n + 1, and the second half are the leaves.
    nodes: Vec<Node>,
    /// The partition at each leaf that has been used.
    partitions: Vec<u32>,
    vacated: Vec<u32>,
}

impl Default for Least {
    fn default() -> Self {
        Self { nodes: vec![Node { time: VACANT, leaf: 0 }; 2], partitions: Vec::new(), vacated: Vec::new() }
    }
}

impl Least {
    /// The partition with the least time, and that time.
    #[inline]
    pub fn first(&self) -> Option<(u32, Micros)> {
        let Node { time, leaf } = self.nodes[1];
        (time != VACANT).then(|| (self.partitions[leaf as usize], time))
    }

    #[inline]
    pub fn insert(&mut self, partition: u32, time: Micros) {
        let leaf = self.vacated.pop().unwrap_or_else(|| self.new_leaf());
        self.partitions[leaf as usize] = partition;
        let mut node = self.nodes.len() / 2 + leaf as usize;
        while node > 0 && time < self.nodes[node].time {
            self.nodes[node] = Node { time, leaf };
            node /= 2;
        }
    }

    #[inline]
    pub fn remove_first(&mut self) {
        self.vacated.push(self.nodes[1].leaf);
        self.delay_first(VACANT);
    }

    /// Gives the first partition a later time.
    #[inline]
    pub fn delay_first(&mut self, mut time: Micros) {
        let nodes = self.nodes.as_mut_slice();
        let mut leaf = nodes[1].leaf;
        let mut node = nodes.len() / 2 + leaf as usize;
        while node > 1 {
            nodes[node] = Node { time, leaf };
            let rival = nodes[node ^ 1];
            (leaf, time) = (select_unpredictable(rival.time < time, rival.leaf, leaf), time.min(rival.time));
            node /= 2;
        }
        nodes[1] = Node { time, leaf };
    }

    #[cold]
    fn new_leaf(&mut self) -> u32 {
        let leaves = self.nodes.len() / 2;
        if self.partitions.len() == leaves {
            // The tree becomes the left half of one twice as wide, so each level moves down by one.
            self.nodes.resize(4 * leaves, Node { time: VACANT, leaf: 0 });
            for width in (0..=leaves.ilog2()).rev().map(|level| 1 << level) {
                self.nodes.copy_within(width..2 * width, 2 * width);
                self.nodes[3 * width..4 * width].fill(Node { time: VACANT, leaf: 0 });
            }
        }
        self.partitions.push(0);
        self.partitions.len() as u32 - 1
    }
}
