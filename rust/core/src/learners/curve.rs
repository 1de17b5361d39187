//! Cumulative losses at evenly spaced rounds, thinned as they come so that memory stays bounded.

use crate::sweep::TILE;

/// A point costs a pass over the experts and ends a span, so many experts get one this often at most.
const WIDE_STRIDE: u64 = 32;
const CAPACITY: u64 = 256;

/// The learner's total loss, and its regret.
pub type Point = [f64; 2];

#[derive(Clone)]
pub(crate) struct Curve {
    /// A power of two. Point k is taken after (k + 1) * stride rounds.
    pub stride: u64,
    pub points: Vec<Point>,
}

impl Curve {
    pub fn new(width: usize) -> Self {
        Self { stride: if width > TILE { WIDE_STRIDE } else { 1 }, points: Vec::new() }
    }

    /// For a learner that has played this many rounds and kept no points.
    pub fn starting_after(rounds: u64, width: usize) -> Self {
        Self { stride: (rounds + 1).next_power_of_two().max(Self::new(width).stride), points: Vec::new() }
    }

    /// Thins the curve for a life of `rounds`, so that no point is taken only to be dropped.
    pub fn plan(&mut self, rounds: u64) {
        while rounds / self.stride > CAPACITY {
            self.stride *= 2;
            self.points = self.points.iter().skip(1).step_by(2).copied().collect();
        }
    }

    /// How many rounds after `rounds` the next point falls.
    #[inline]
    pub fn until_next(&self, rounds: u64) -> u64 {
        self.stride - (rounds & (self.stride - 1))
    }

    #[inline]
    pub fn is_due(&self, rounds: u64) -> bool {
        rounds & (self.stride - 1) == 0
    }

    pub fn push(&mut self, rounds: u64, point: Point) {
        self.points.push(point);
        self.plan(rounds);
    }
}
