//! Bandit feedback: the learner sees only the loss of the arm that it drew.

mod exp3;
mod exp3s;
mod tree;

pub(crate) use exp3::Exp3;
pub(crate) use exp3s::Exp3S;

use crate::driver::{self, Span};
use crate::error::Result;
use crate::extent::Extent;
use crate::ledger::tally;
use crate::matrix::Block;
use crate::random::{Purpose, Stream};
use crate::rule::{Report, Rule, Scalars};
use crate::simd::math::{TINY, exp_tiny};
use crate::simd::{Column, Lanes, Shape, Team, exp, rarely, sweep, vectorized};
use crate::strategy::{Saved, Strategy};
use crate::table::Table;
use tree::Tree;

const TREE: Column = Column::StateA;
/// Each arm's estimated cumulative loss, for a rule that keeps them.
const ESTIMATES: Column = Column::StateB;

/// A bandit rule. Arm i's weight is `gain * leaf[i] + floor`, so all can change in constant time.
pub(crate) trait Bandit: Copy + Send + Sync + 'static {
    const KEEPS_ESTIMATES: bool;

    fn gain_and_floor(&self) -> (f64, f64);
    fn learn<V: Lanes>(&mut self, tree: &mut Tree<&mut [f64]>, estimates: &mut [f64], arm: usize, loss: f64);
    fn scalars(&mut self) -> Scalars<'_>;
}

/// e^x for x <= 0. The usual x is tiny, and every round waits for this result.
#[inline(always)]
fn decay<V: Lanes>(x: f64) -> f64 {
    if x < -TINY {
        rarely();
        return exp(V::splat(x)).lane(0);
    }
    exp_tiny(V::splat(x)).lane(0)
}

/// Plays a bandit rule on full rows, which it reads only to keep the ledger.
#[derive(Clone, Copy)]
pub(crate) struct Drawing<B> {
    rule: B,
    actions: Stream,
}

impl<B: Bandit> Drawing<B> {
    pub fn new(rule: B, seed: u64) -> Self {
        Self { rule, actions: Stream::new(seed, Purpose::Actions) }
    }

    fn state(table: &mut Table) -> Result<(Tree<&mut [f64]>, &mut [f64])> {
        let arms = table.width();
        let (nodes, estimates) = table.write_two((TREE, tree::length(arms)), (ESTIMATES, arms))?;
        Ok((Tree::new(nodes, arms), estimates))
    }

    fn draws(
        &mut self,
        table: &mut Table,
        round: u64,
        paid: &mut [f64],
        loss: impl Fn(usize, usize) -> f64,
    ) -> Result<()> {
        let ((mut tree, estimates), mut rule) = (Self::state(table)?, self.rule);
        let actions = self.actions;
        self.rule = vectorized!(Two, |V| {
            for (row, paid) in paid.iter_mut().enumerate() {
                let arm = tree.find(actions.uniform(round + row as u64), rule.gain_and_floor());
                *paid = loss(row, arm);
                rule.learn::<V>(&mut tree, estimates, arm, *paid);
            }
            rule
        });
        Ok(())
    }
}

impl<B: Bandit> Strategy for Drawing<B> {
    fn duplicate(&self) -> Box<dyn Strategy> {
        Box::new(*self)
    }

    fn columns(&self, width: usize) -> Vec<Saved> {
        let estimates = B::KEEPS_ESTIMATES.then_some(("estimates", ESTIMATES, width));
        [("tree", TREE, tree::length(width))].into_iter().chain(estimates).collect()
    }

    fn scalars(&mut self) -> Scalars<'_> {
        self.rule.scalars()
    }

    fn largest_loss(&self) -> f64 {
        Bookkeeper::LARGEST_LOSS
    }

    fn plays_in_tiles(&self) -> bool {
        true
    }

    fn play_block(
        &mut self,
        table: &mut Table,
        block: &Block,
        round: u64,
        threads: usize,
        paid: &mut [f64],
    ) -> Result<()> {
        driver::play_block(&mut Bookkeeper, table, block, round, threads, paid)?;
        self.draws(table, round, paid, |row, arm| block.rows.values[row * block.rows.stride + arm])
    }

    fn play_tiles(
        &mut self,
        table: &mut Table,
        span: &Span,
        threads: usize,
        paid: &mut [f64],
    ) -> Result<Extent> {
        let extent = driver::play_tiles(Bookkeeper, table, span, threads, paid)?;
        self.draws(table, span.round, paid, |row, arm| span.matrix.loss(span.rows.start + row, arm))?;
        Ok(extent)
    }

    fn weigh(&self, table: &mut Table, _: u64, _: usize) -> Result<f64> {
        let (arms, (gain, floor)) = (table.width(), self.rule.gain_and_floor());
        let (nodes, weights) = table.write_two((TREE, tree::length(arms)), (Column::Work, arms))?;
        for (weight, leaf) in weights.iter_mut().zip(Tree::new(nodes, arms).leaves()) {
            *weight = gain * leaf + floor;
        }
        Ok(crate::sampling::sum(weights))
    }

    fn choose(&self, table: &mut Table, _: u64, uniform: f64) -> Result<usize> {
        let arms = table.width();
        Ok(Tree::new(table.read(TREE, tree::length(arms))?, arms).find(uniform, self.rule.gain_and_floor()))
    }

    fn observe(&mut self, table: &mut Table, arm: usize, loss: f64) -> Result<()> {
        let (mut tree, estimates) = Self::state(table)?;
        vectorized!(Two, |V| self.rule.learn::<V>(&mut tree, estimates, arm, loss));
        Ok(())
    }
}

/// A rule that only keeps the ledger.
#[derive(Clone, Copy)]
struct Bookkeeper;

impl Rule for Bookkeeper {
    type Report = ();
    const IN_REGISTERS: bool = true;
    /// With no `begin` to repay, converted rows may as well stay in the first-level cache.
    const TILE_ROWS: usize = 4;

    #[inline(always)]
    fn round<S: Shape, const PACE: u8>(&mut self, team: &mut Team<S>, _: u64) {
        sweep!(team, |at| _ = tally(at, at.loss()));
    }

    fn weigh<S: Shape>(&self, _: &mut Team<S>, _: u64, _: bool) {}
}

impl Report for () {
    const MERGES: bool = true;

    #[inline(always)]
    fn paid(self) -> f64 {
        0.0
    }

    fn merge(self, (): Self) {}
}
