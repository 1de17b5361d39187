//! A binary tree of sums, to draw an arm or change its weight in O(log N). Sparse rounds use it too.
//!
//! Node 1 is the root, and node k has the children 2k and 2k + 1. A sum is always recomputed from
//! the nodes below it, never adjusted, so that errors do not build up.

use std::ops::{Deref, DerefMut};

use super::affine::Affine;
use crate::simd::rarely;

pub fn length(arms: usize) -> usize {
    2 * arms.next_power_of_two()
}

pub struct Tree<Nodes> {
    nodes: Nodes,
    arms: usize,
}

impl<Nodes: Deref<Target = [f64]>> Tree<Nodes> {
    pub fn new(nodes: Nodes, arms: usize) -> Self {
        Self { nodes, arms }
    }

    #[inline(always)]
    pub fn leaves(&self) -> &[f64] {
        &self.nodes[self.nodes.len() / 2..][..self.arms]
    }

    #[inline(always)]
    pub fn sum(&self) -> f64 {
        self.nodes[1]
    }

    #[inline(always)]
    pub fn node(&self, node: usize) -> f64 {
        self.nodes[node]
    }

    /// The first arm at which the weights, with a prior of 1 each, pass the fraction `uniform` of their sum.
    #[inline(always)]
    pub fn find(&self, uniform: f64, affine: Affine) -> usize {
        let weight = |node: usize, arms: usize| affine.weight(self.nodes[node], arms as f64);
        self.descend(uniform * weight(1, self.arms), weight).0
    }

    /// The first arm at which the weights pass `target`, and by how much it passes those before. `weight`
    /// gives that of a node, and is told how many arms the node has room for.
    #[inline(always)]
    pub fn descend(&self, mut target: f64, weight: impl Fn(usize, usize) -> f64) -> (usize, f64) {
        let (mut node, mut first, mut half) = (1, 0, self.nodes.len() / 4);
        while half > 0 {
            node *= 2;
            let left = weight(node, half);
            // Rounding must not lead into a subtree that has no arms or no weight.
            if target >= left && first + half < self.arms && weight(node + 1, half) > 0.0 {
                // A guessed branch lets the next round start early once the weights have settled.
                rarely();
                (node, first, target) = (node + 1, first + half, target - left);
            }
            half /= 2;
        }
        (first, target)
    }
}

impl<Nodes: DerefMut<Target = [f64]>> Tree<Nodes> {
    #[inline(always)]
    pub fn set(&mut self, arm: usize, leaf: f64) {
        // The other arms' sums do not wait for the new leaf, which then needs one addition for each level.
        let (mut node, mut others) = (self.nodes.len() / 2 + arm, -0.0);
        while node > 1 {
            self.nodes[node] = leaf + others;
            others += self.nodes[node ^ 1];
            node /= 2;
        }
        self.nodes[1] = leaf + others;
    }

    /// Replaces every leaf, given its arm and its present value.
    pub fn rebuild(&mut self, leaf: impl Fn(usize, f64) -> f64) {
        let first_leaf = self.nodes.len() / 2;
        for (arm, value) in self.nodes[first_leaf..][..self.arms].iter_mut().enumerate() {
            *value = leaf(arm, *value);
        }
        self.settle();
    }

    /// Makes each node the plain sum of its two children, which `set` leaves only up to rounding.
    /// The leaves are then all that needs saving.
    pub fn settle(&mut self) {
        let mut level = self.nodes.len() / 2;
        while level > 1 {
            let (parents, children) = self.nodes[level / 2..2 * level].split_at_mut(level / 2);
            parents
                .iter_mut()
                .zip(children.as_chunks().0)
                .for_each(|(parent, [left, right])| *parent = left + right);
            level /= 2;
        }
    }

    /// The same, after only this arm was set.
    #[inline(always)]
    pub fn settle_above(&mut self, arm: usize) {
        let mut node = self.nodes.len() / 2 + arm;
        let mut sum = self.nodes[node];
        while node > 1 {
            (sum, node) = (sum + self.nodes[node ^ 1], node / 2);
            self.nodes[node] = sum;
        }
    }
}
