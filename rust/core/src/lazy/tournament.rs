//! Finds the expert with the lowest key, in O(log N) amortised time for each key that has changed.
//!
//! Each node holds a lower bound on the keys below it. So a key may rise unannounced: only a search
//! that is misled by the old bound stops to correct it.

use std::cmp::Ordering;

use crate::error::Result;
use crate::memory;

/// The experts to a leaf, who share a cache line.
pub(super) const BUCKET: usize = 8;

pub(super) struct Tournament<Key> {
    /// Node k has the children 2k and 2k + 1.
    bounds: Vec<Key>,
    width: usize,
}

impl<Key: Copy + PartialOrd> Tournament<Key> {
    /// No key is above `highest`.
    pub fn new(width: usize, highest: Key, key: impl Fn(usize) -> Key) -> Result<Self> {
        let leaves = width.div_ceil(BUCKET).next_power_of_two();
        let mut tournament = Self { bounds: memory::filled(highest, 2 * leaves)?, width };
        tournament.rebuild(key);
        Ok(tournament)
    }

    /// After any keys have changed in any way.
    pub fn rebuild(&mut self, key: impl Fn(usize) -> Key) {
        let leaves = self.bounds.len() / 2;
        for bucket in 0..self.width.div_ceil(BUCKET) {
            self.bounds[leaves + bucket] = self.lowest_in(bucket, &key).1;
        }
        (1..leaves).rev().for_each(|node| self.pull_up(node));
    }

    #[inline(always)]
    fn lowest_in(&self, bucket: usize, key: impl Fn(usize) -> Key) -> (usize, Key) {
        let first = bucket * BUCKET;
        let others = (first + 1..self.width.min(first + BUCKET)).map(|expert| (expert, key(expert)));
        others.fold((first, key(first)), |lowest, other| if other.1 < lowest.1 { other } else { lowest })
    }

    #[inline(always)]
    fn lower_child(&self, node: usize) -> usize {
        2 * node + usize::from(self.bounds[2 * node + 1] < self.bounds[2 * node])
    }

    #[inline(always)]
    fn pull_up(&mut self, node: usize) {
        self.bounds[node] = self.bounds[self.lower_child(node)];
    }

    /// Hears that a key has fallen, and says whether it is now below all the bounds there were.
    #[inline(always)]
    pub fn lower(&mut self, expert: usize, key: Key) -> bool {
        let mut node = self.bounds.len() / 2 + expert / BUCKET;
        while node > 0 && key < self.bounds[node] {
            (self.bounds[node], node) = (key, node / 2);
        }
        node == 0
    }

    pub fn lowest(&mut self, key: impl Fn(usize) -> Key) -> (usize, Key) {
        let leaves = self.bounds.len() / 2;
        loop {
            let mut node = 1;
            while node < leaves {
                node = self.lower_child(node);
            }
            let lowest = self.lowest_in(node - leaves, &key);
            self.bounds[node] = lowest.1;
            while node > 1 {
                node /= 2;
                self.pull_up(node);
            }
            // A NaN, which only damaged state could hold, must end the search too.
            if self.bounds[1].partial_cmp(&lowest.1) != Some(Ordering::Less) {
                return lowest;
            }
        }
    }
}
