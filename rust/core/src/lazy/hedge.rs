//! Hedge: untouched experts keep their weights relative to one another.
//!
//! Working weights are multiplied from round to round. The ledger has the truth for one that has
//! become too faint to hold, and for all of them when their sum has.

use super::ledger::Accounts;
use super::sums::Sums;
use super::{Index, Lazy, decays, suits_linear_weights};
use crate::error::Result;
use crate::group::Group;
use crate::input::Entries;
use crate::memory::Buffer;
use crate::rules::affine::Affine;
use crate::rules::exponential::{PLAIN, Scores};
use crate::rules::hedge::{ETA, Hedge};
use crate::rules::ledger::LEDGER;
use crate::rules::prior::{LogPrior, PRIOR};
use crate::rules::rule::{Numbers, RECENT, TOTAL, WEIGHT};
use crate::simd::{Lanes, rarely};
use crate::sweep::{Columns, Experts, Layout, Rows, Task, perform, sweep};

/// A lower weight is held as 0.
const FAINT: f64 = 1e-200;
const MASS: std::ops::Range<f64> = 1e-100..1e100;
/// Rounding builds up in a weight that is hit again and again. So all are taken from the ledger
/// after this many entries, or after twice as many as there are experts.
const LEAST_LIFE: usize = 1 << 17;

struct Weights {
    prior: LogPrior,
    /// How the weights follow from the ledger.
    scores: Scores<f64>,
    weights: Buffer,
    sums: Sums,
    entries_left: usize,
    decays: Buffer,
}

struct Weigh(f64, LogPrior);

impl Task<'_> for Weigh {
    type Output = Scores<f64>;
    const COLUMNS: Columns = LEDGER.and(Columns::of(&[PRIOR.0, WEIGHT]));
    const IN_TILES: bool = false;
    const SIDE_BY_SIDE: bool = false;

    #[inline(always)]
    fn run<L: Layout>(self, experts: &mut Experts<L>) -> Scores<f64> {
        let scores = Scores::find(experts, L::X::splat(self.0), self.1, false);
        sweep!(experts, |at| _ = scores.start_stretch(at, self.1));
        scores.of_a_lone_learner()
    }
}

fn weigh(group: &mut Group, eta: f64, prior: LogPrior, weights: &mut [f64]) -> Scores<f64> {
    let mut view = group.columns.reborrow();
    view.write(WEIGHT, weights);
    perform(Weigh(eta, prior), view, Rows::NONE, 1)
}

fn eta(group: &mut Group) -> f64 {
    Numbers::<f64>::load::<Hedge>(group.split().1)[ETA]
}

fn life(width: usize) -> usize {
    LEAST_LIFE.max(2 * width)
}

#[inline(always)]
fn unless_faint(weight: f64) -> f64 {
    if weight > FAINT { weight } else { 0.0 }
}

impl Lazy for Hedge {
    fn takes(&self, group: &mut Group, magnitude: f64) -> bool {
        suits_linear_weights(eta(group), magnitude)
    }

    fn index(&self, group: &mut Group) -> Result<Box<dyn Index>> {
        let (width, eta, prior) = (group.columns.length(), eta(group), self.prior);
        let mut weights = Buffer::new(width)?;
        let (scores, sums) = (weigh(group, eta, prior, &mut weights), Sums::new(&weights[..width])?);
        Ok(Box::new(Weights {
            prior,
            scores,
            weights,
            sums,
            entries_left: life(width),
            decays: Buffer::default(),
        }))
    }
}

impl Weights {
    /// Plays from `row` on until the weights' sum leaves its range, and returns the next row.
    fn play_while_in_range(
        &mut self,
        group: &mut Group,
        rounds: &Entries,
        paid: &mut [f64],
        row: usize,
    ) -> usize {
        let ([total, recent], [log_prior]) = group.columns.apart([TOTAL, RECENT], [PRIOR.0]);
        let (weights, scores, decays) = (&mut self.weights[..total.len()], self.scores, &*self.decays);
        let mut accounts = Accounts { total, recent, limit: PLAIN / scores.eta };
        for (row, paid) in paid.iter_mut().enumerate().skip(row) {
            let entries = rounds.of_rows(row..row + 1);
            rounds.fetch_ahead(entries.clone(), [weights, accounts.recent]);
            let (experts, mut cost, mut change) = (&rounds.experts[entries.clone()], 0.0, 0.0);
            for ((&expert, &loss), decay) in
                experts.iter().zip(&rounds.values[entries.clone()]).zip(&decays[entries])
            {
                let (expert, before) = (expert as usize, weights[expert as usize]);
                accounts.book(expert, loss);
                let mut after = before * decay;
                if after < FAINT {
                    rarely();
                    let (total, recent) = (accounts.total[expert], accounts.recent[expert]);
                    after = unless_faint(scores.of_one(total, recent, log_prior.get(expert).copied()).exp());
                }
                (weights[expert], cost, change) = (after, cost + before * loss, change + (after - before));
            }
            *paid = cost / self.sums.sum();
            self.sums.change(weights, experts, change, 0.0);
            if !MASS.contains(&self.sums.sum()) {
                return row + 1;
            }
        }
        paid.len()
    }
}

impl Index for Weights {
    fn play(&mut self, group: &mut Group, rounds: &Entries, paid: &mut [f64]) -> Result<()> {
        decays(rounds.values, self.scores.eta, &mut self.decays)?;
        self.entries_left = self.entries_left.saturating_sub(rounds.values.len());
        let (width, mut row) = (group.columns.length(), 0);
        while row < paid.len() {
            row = self.play_while_in_range(group, rounds, paid, row);
            let mass = self.sums.sum();
            if mass < MASS.start || self.entries_left == 0 {
                self.scores = weigh(group, self.scores.eta, self.prior, &mut self.weights);
                self.sums.rebuild(&self.weights[..width]);
                self.entries_left = life(width);
            } else if mass >= MASS.end {
                self.sums.shrink(&mut self.weights[..width], |weight| unless_faint(weight / mass));
                self.scores.top += mass.ln();
            }
        }
        Ok(())
    }

    fn choose(&mut self, group: &mut Group, uniform: f64) -> usize {
        self.sums.find(&self.weights[..group.columns.length()], Affine::PLAIN, None, uniform)
    }
}
