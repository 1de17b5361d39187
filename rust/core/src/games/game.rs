//! What is to be played, and where the results go. All cuts depend on sizes alone.

use super::losses::Losses;
use crate::error::{Error, Result};
use crate::learners::{Spec, stand_side_by_side};
use crate::rules::ledger::CARRY_EVERY;
use crate::simd::WIDEST;
use crate::threads;

/// Payoffs that are read between two looks at the clock: from milliseconds to a few tenths of a second.
const SLICE: usize = 1 << 23;
/// From this many payoffs on, it repays threads to lay out one player's losses each.
const LEAST_FOR_THREADS: usize = 1 << 16;
/// Each player's total payoff, and then each one's regret.
const FIGURES: usize = 4;

/// One player. Their loss is `top - sign * payoff`.
pub struct Seat<'a> {
    pub spec: Spec<'a>,
    /// With a row for each of the row player's actions.
    pub payoffs: &'a [f64],
    pub sign: f64,
    pub top: f64,
}

#[derive(Clone, Copy)]
pub struct Design<'a> {
    pub rounds: u64,
    pub seed: u64,
    /// See [`lanes_for`].
    pub lanes: usize,
    pub sampled: bool,
    pub alternate: bool,
    /// Whether round t = 1, 2, ... counts t times in the mean strategies.
    pub linear: bool,
    /// Whether to count the pairs of actions.
    pub joint: bool,
    /// The rounds after which a curve has a point, in rising order.
    pub checkpoints: &'a [u64],
}

impl Design<'_> {
    /// What the first `rounds` rounds count for together in a mean strategy.
    pub(super) fn emphasis_of(&self, rounds: u64) -> f64 {
        rounds as f64 * if self.linear { (rounds + 1) as f64 / 2.0 } else { 1.0 }
    }
}

/// How many replications play at once.
pub fn lanes_for(replications: usize, most_actions: usize, has_bandit: bool) -> usize {
    if !has_bandit && stand_side_by_side(replications, most_actions) { WIDEST } else { 1 }
}

/// Rows for some replications. In each pair of strategies, the row player's comes first.
#[derive(Default)]
pub struct Results<'a> {
    /// The total payoffs, the regrets, the mean strategies, the last ones, and perhaps the joint shares.
    pub finals: &'a mut [f64],
    /// The mean strategies at each checkpoint, for as many of the first replications as there is room for.
    pub curves: &'a mut [f64],
}

pub struct Game<'a> {
    pub(super) design: Design<'a>,
    pub(super) seats: &'a [Seat<'a>; 2],
    pub(super) losses: [Losses; 2],
}

impl<'a> Game<'a> {
    /// The payoffs must be finite, and within each learner's scale.
    pub fn new(seats: &'a [Seat<'a>; 2], design: Design<'a>, threads: usize) -> Result<Self> {
        let shape = seats.each_ref().map(|seat| seat.spec.n_experts);
        let size = shape[0].saturating_mul(shape[1]);
        if size == 0 || design.rounds == 0 || seats.iter().any(|seat| seat.payoffs.len() != size) {
            return Err(Error::Invalid("a game needs rounds, and payoffs for each pair of actions".into()));
        }
        let mut losses = [Err(Error::Interrupted), Err(Error::Interrupted)];
        threads::for_each(&mut losses, if size < LEAST_FOR_THREADS { 1 } else { threads }, &|player, out| {
            let Seat { ref spec, payoffs, sign, top } = seats[player];
            *out = Losses::new(payoffs, shape, player, sign, top, spec.limits.ceiling.is_some());
        });
        let [row, column] = losses;
        Ok(Self { design, seats, losses: [row?, column?] })
    }

    pub(super) fn shape(&self) -> [usize; 2] {
        self.seats.each_ref().map(|seat| seat.spec.n_experts)
    }

    /// The length of a pair of strategies.
    pub(super) fn actions(&self) -> usize {
        self.shape().iter().sum()
    }

    pub(super) fn pairs(&self) -> usize {
        self.shape().iter().product()
    }

    /// Where the mean strategies, the last ones and the joint shares start in a row of the finals.
    pub(super) fn starts(&self) -> [usize; 3] {
        [0, 1, 2].map(|part| FIGURES + part * self.actions())
    }

    pub(super) fn finals_length(&self) -> usize {
        self.starts()[2] + if self.design.joint { self.pairs() } else { 0 }
    }

    pub(super) fn curve_length(&self) -> usize {
        self.design.checkpoints.len() * self.actions()
    }

    /// Writes one lane's pair of strategies, from each player's value at a place in a column.
    pub(super) fn write_pair(&self, lane: usize, value: impl Fn(usize, usize) -> f64, out: &mut [f64]) {
        let (row, column) = out[..self.actions()].split_at_mut(self.shape()[0]);
        for (player, out) in [row, column].into_iter().enumerate() {
            for (action, out) in out.iter_mut().enumerate() {
                *out = value(player, action * self.design.lanes + lane);
            }
        }
    }

    /// The rounds between two bookings. As a power of two, it passes no carry of the ledger.
    pub(super) fn slice_rounds(&self) -> u64 {
        let cost = if self.design.sampled { self.actions() } else { self.pairs() } * self.design.lanes;
        (1 << (SLICE / cost).max(1).ilog2()).min(CARRY_EVERY)
    }
}
