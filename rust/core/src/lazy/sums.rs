//! The sum of many leaves, of which a round changes a few.
//!
//! A running sum serves until it may have lost digits, as it does when the heavy leaves shrink. The
//! tree behind it is brought up to date only then, or for a draw.

use super::touched::Touched;
use super::tournament::BUCKET;
use crate::error::Result;
use crate::memory;
use crate::rules::affine::Affine;
use crate::rules::tree::{self, Tree};
use crate::sampling::invert_each;
use crate::simd::rarely;

/// The running sum may gather this many roundings of its own size: 5e-11 at the very worst.
const ROUNDINGS: f64 = 2e5;

pub(super) struct Sums {
    /// Over buckets of leaves.
    tree: Tree<Vec<f64>>,
    stale: Touched,
    running: f64,
    /// The summed sizes of all that has been rounded since the running sum was exact.
    rounded: f64,
}

fn bucket_of(leaves: &[f64], bucket: usize) -> &[f64] {
    &leaves[bucket * BUCKET..leaves.len().min((bucket + 1) * BUCKET)]
}

impl Sums {
    pub fn new(leaves: &[f64]) -> Result<Self> {
        let buckets = leaves.len().div_ceil(BUCKET);
        let tree = Tree::new(memory::zeros(tree::length(buckets))?, buckets);
        let mut sums = Self { tree, stale: Touched::new(leaves.len(), false)?, running: 0.0, rounded: 0.0 };
        sums.rebuild(leaves);
        Ok(sums)
    }

    /// After all the leaves have changed.
    pub fn rebuild(&mut self, leaves: &[f64]) {
        drop(self.stale.take());
        self.tree.rebuild(|bucket, _| bucket_of(leaves, bucket).iter().sum());
        (self.running, self.rounded) = (self.tree.sum(), 0.0);
    }

    fn refresh(&mut self, leaves: &[f64]) {
        let tree = &mut self.tree;
        let set = |expert: usize| tree.set(expert / BUCKET, bucket_of(leaves, expert / BUCKET).iter().sum());
        match self.stale.take().map(|stale| stale.for_each(set)) {
            Some(()) => (self.running, self.rounded) = (self.tree.sum(), 0.0),
            None => self.rebuild(leaves),
        }
    }

    #[inline(always)]
    pub fn sum(&self) -> f64 {
        self.running
    }

    /// Hears that some leaves have changed by so much together. The sum is accurate once `beside` is added.
    #[inline(always)]
    pub fn change(&mut self, leaves: &[f64], experts: &[i64], change: f64, beside: f64) {
        self.stale.note(experts);
        self.rounded += self.running.abs() + change.abs() + beside;
        self.running += change;
        if self.rounded > ROUNDINGS * (self.running + beside) {
            rarely();
            self.refresh(leaves);
        }
    }

    /// Replaces the leaves that are positive, in time that follows their number. None may be negative.
    pub fn shrink(&mut self, leaves: &mut [f64], shrunk: impl Fn(f64) -> f64) {
        self.refresh(leaves);
        let (first_leaf, mut nodes) = (tree::length(self.tree.leaves().len()) / 2, vec![1]);
        while let Some(node) = nodes.pop() {
            if self.tree.node(node) == 0.0 {
                continue;
            }
            let Some(bucket) = node.checked_sub(first_leaf) else {
                nodes.extend([2 * node, 2 * node + 1]);
                continue;
            };
            leaves[bucket * BUCKET..].iter_mut().take(BUCKET).for_each(|leaf| *leaf = shrunk(*leaf));
            self.tree.set(bucket, bucket_of(leaves, bucket).iter().sum());
        }
        self.running = self.tree.sum();
    }

    /// The first expert at whom the weights add up to more than `uniform` of their sum. A prior that is
    /// not uniform comes with its own sums.
    pub fn find(
        &mut self,
        leaves: &[f64],
        affine: Affine,
        prior: Option<(&[f64], &Self)>,
        uniform: f64,
    ) -> usize {
        self.refresh(leaves);
        let each = 1.0 / leaves.len() as f64;
        let (bucket, rest) =
            self.tree.descend(uniform * affine.weight(self.running, 1.0), |node, buckets| {
                let priors = prior.map_or((buckets * BUCKET) as f64 * each, |(_, sums)| sums.tree.node(node));
                affine.weight(self.tree.node(node), priors)
            });
        let (first, mut weights) = (bucket * BUCKET, [0.0; BUCKET]);
        for ((weight, &leaf), expert) in weights.iter_mut().zip(bucket_of(leaves, bucket)).zip(first..) {
            *weight = affine.weight(leaf, prior.map_or(each, |(prior, _)| prior[expert]));
        }
        first + invert_each(&weights, rest) as usize
    }
}
