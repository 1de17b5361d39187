//! What a simulation is to do, and how its rounds are cut. All cuts depend on sizes alone.

use super::environments::Environment;
use crate::input::Matrix;
use crate::learners::{Curve, Spec, stand_side_by_side};
use crate::simd::WIDEST;

/// Points on each replication's curve, at most, beside the last round.
const MOST_POINTS: u64 = 128;
/// Values generated at a time, so that they are still in cache when the learners read them.
const CHUNK: usize = 1 << 14;
/// Wide chunks still get this many rows, within `WIDE_CHUNK` values, for rules that play in tiles.
const WIDE_ROWS: usize = 16;
const WIDE_CHUNK: usize = 1 << 23;
/// With fewer values than this between checkpoints, stopping the learners at each would take most of the time.
const LEAST_BETWEEN_STOPS: u64 = 2048;
/// Plain sums of losses up to this size give regrets as well as the learners' own books do.
pub(super) const TAME: f64 = 1e4;

pub struct Entrant<'a> {
    pub name: &'a str,
    pub spec: Spec<'a>,
}

#[derive(Clone, Copy)]
pub enum Losses<'a> {
    Generated(&'a Environment),
    /// A member for each of the replications to be run, or one matrix that they all meet.
    Given(Matrix<'a>),
}

pub struct Simulation<'a> {
    pub entrants: &'a [Entrant<'a>],
    pub losses: Losses<'a>,
    pub rounds: u64,
    pub seed: u64,
    /// See [`replicates_side_by_side`].
    pub side_by_side: bool,
    /// Whether the last round is the only checkpoint.
    pub ends_only: bool,
}

/// Whether a study puts its replications in the lanes. That gains less as the experts grow, and leaves
/// fewer tasks for threads.
pub fn replicates_side_by_side(replications: usize, width: usize) -> bool {
    stand_side_by_side(replications, width) && replications >= (2 * WIDEST).max(3 * width)
}

fn stride(width: usize, rounds: u64) -> u64 {
    (rounds / (MOST_POINTS + 1) + 1).next_power_of_two().max(Curve::new(width).stride)
}

/// The rounds after which a simulation measures, the last round among them.
pub fn checkpoints(width: usize, rounds: u64) -> Vec<u64> {
    let stride = stride(width, rounds);
    (1..=rounds.div_ceil(stride)).map(|point| rounds.min(point * stride)).collect()
}

impl Simulation<'_> {
    pub(super) fn width(&self) -> usize {
        match self.losses {
            Losses::Generated(environment) => environment.width(),
            Losses::Given(matrix) => matrix.width,
        }
    }

    pub(super) fn lanes(&self) -> usize {
        if self.side_by_side { WIDEST } else { 1 }
    }

    /// The rounds from one checkpoint to the next: a power of two.
    pub(super) fn stride(&self) -> u64 {
        if self.ends_only { self.rounds.next_power_of_two() } else { stride(self.width(), self.rounds) }
    }

    pub(super) fn points(&self) -> usize {
        self.rounds.div_ceil(self.stride()) as usize
    }

    pub(super) fn is_reactive(&self) -> bool {
        matches!(self.losses, Losses::Generated(Environment::Adversary { .. }))
    }

    /// Whether the learners stop at each checkpoint to have their books read. Otherwise they play on,
    /// and the regrets come from running sums, until given losses turn out to be wild.
    pub(super) fn stops_at_checkpoints(&self) -> bool {
        let wild = matches!(self.losses, Losses::Generated(environment) if environment.size() > TAME);
        let between = self.stride().saturating_mul((self.width() * self.lanes()) as u64);
        between >= LEAST_BETWEEN_STOPS || self.ends_only || self.is_reactive() || wild
    }

    /// How many rounds to generate at a time: a power of two, so that chunks and checkpoints cut each other evenly.
    pub(super) fn chunk_rows(&self, tiled: bool, stops: bool) -> usize {
        let length = self.width() * self.lanes();
        // At these widths a rule that does not play in tiles goes row by row, so its bits cannot depend on `tiled`.
        let wide_rows =
            if tiled || length <= CHUNK / 2 { (WIDE_CHUNK / length).clamp(1, WIDE_ROWS) } else { 1 };
        let most = if stops { self.stride() } else { self.rounds.next_power_of_two() };
        (1u64 << (CHUNK / length).max(wide_rows).ilog2()).min(most) as usize
    }
}
