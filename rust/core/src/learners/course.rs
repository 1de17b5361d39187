//! The regret after each round of a block, without stopping the rule to look.

use super::curve::Curve;
use crate::error::Result;
use crate::group::{Book, Group};
use crate::input::Block;
use crate::rules::ledger::BestTotals;
use crate::simd::Lanes;
use crate::sweep::perform;

/// Up to this many rounds between a curve's points, working out every round beats stopping at each point.
pub(super) const SHORT_STRIDE: u64 = 16;

/// Where a group stood before a block, and a vector for each of the block's rounds.
pub(super) struct Course<'a, X> {
    rounds: u64,
    paid: X,
    total_loss: f64,
    /// The best expert's totals, until they become the regrets.
    values: &'a mut [f64],
}

impl<'a, X: Lanes> Course<'a, X> {
    #[inline(always)]
    pub fn start(group: &mut Group, block: &Block, values: &'a mut [f64]) -> Result<Self> {
        let threads = group.threads;
        perform(BestTotals(values), group.with_scratch(BestTotals::SCRATCH)?.0, block.rows, threads);
        let paid = X::load(&group.total(Book::Paid, Book::PaidRest));
        Ok(Self {
            rounds: group.get::<f64>(Book::Rounds) as u64,
            paid: paid.or_else(group.get::<X>(Book::Blind).is(0.0), f64::NAN),
            total_loss: group.total_loss()[0],
            values,
        })
    }

    /// Takes what was paid without the offsets, once the block has been entered in the books.
    #[inline(always)]
    pub fn find_regrets(&mut self, group: &mut Group, paid: &[f64]) {
        let mut sum = X::splat(0.0);
        for (value, paid) in self.values.chunks_exact_mut(X::LEN).zip(paid.chunks_exact(X::LEN)) {
            sum = sum + X::load(paid);
            ((self.paid - X::load(value)) + sum).store(value);
        }
        // To the very bit what the learner itself now reports.
        X::load(&group.regret()).store(&mut self.values[paid.len() - X::LEN..]);
    }

    /// Takes a lone learner's points but the last round's, given what was paid with the offsets.
    pub fn extend(&self, curve: &mut Curve, paid: &[f64]) {
        let mut sum = 0.0;
        for ((rounds, paid), &regret) in (self.rounds + 1..).zip(&paid[..paid.len() - 1]).zip(&*self.values) {
            sum += paid;
            if curve.is_due(rounds) {
                curve.push(rounds, [self.total_loss + sum, regret]);
            }
        }
    }
}
