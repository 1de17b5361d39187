//! Any rule behind one object, so that a learner is compiled once.

use crate::bandits::{Bandit, Drawing};
use crate::combiner::Session;
use crate::driver::{self, Span, carried};
use crate::error::{Error, Result};
use crate::extent::Extent;
use crate::matrix::Block;
use crate::rule::{Report, Rule, Scalars, Settings};
use crate::sampling;
use crate::simd::{Column, Lanes, Rows, Sum, sweep, with_team};
use crate::table::{Columns, Table};

/// A column of state: its saved name, and its length.
pub(crate) type Saved = (&'static str, Column, usize);

pub(crate) trait Strategy: Send + Sync {
    fn duplicate(&self) -> Box<dyn Strategy>;
    fn columns(&self, width: usize) -> Vec<Saved>;
    fn scalars(&mut self) -> Scalars<'_>;
    fn largest_loss(&self) -> f64;

    /// Whether [`Strategy::play_tiles`] may be called.
    fn plays_in_tiles(&self) -> bool;
    fn play_block(
        &mut self,
        table: &mut Table,
        block: &Block,
        round: u64,
        threads: usize,
        paid: &mut [f64],
    ) -> Result<()>;
    fn play_tiles(
        &mut self,
        table: &mut Table,
        span: &Span,
        threads: usize,
        paid: &mut [f64],
    ) -> Result<Extent>;

    /// Leaves weights for `round` in [`Column::Work`], and returns their sum.
    fn weigh(&self, table: &mut Table, round: u64, threads: usize) -> Result<f64>;

    /// The action for `round`: the first expert at whom the weights add up to more than `uniform`.
    fn choose(&self, table: &mut Table, round: u64, uniform: f64) -> Result<usize> {
        let mass = self.weigh(table, round, 1)?;
        Ok(sampling::invert(table.read(Column::Work, table.width())?, uniform * mass))
    }

    /// Learns from the loss of `action` alone.
    fn observe(&mut self, _table: &mut Table, _action: usize, _loss: f64) -> Result<()> {
        Err(Error::Invalid("only a bandit learns from a single loss".into()))
    }

    fn combine(&mut self, _table: &mut Table, _session: &mut Session, _threads: usize) -> Result<()> {
        Err(cannot_combine())
    }
}

fn cannot_combine() -> Error {
    Error::Invalid("leader rules and bandits cannot combine forecasts".into())
}

pub(crate) type Built = (Box<dyn Strategy>, Table);
type Constructor<R> = fn(&Settings, &mut Table) -> Result<R>;

pub(crate) fn full<R: Rule>(settings: &Settings, new: Constructor<R>) -> Result<Built> {
    let mut table = Table::new(settings.n_experts, R::SCRATCH);
    Ok((Box::new(FullFeedback(new(settings, &mut table)?)), table))
}

pub(crate) fn bandit<B: Bandit>(settings: &Settings, new: Constructor<B>) -> Result<Built> {
    let mut table = Table::new(settings.n_experts, Columns::of(&[]));
    Ok((Box::new(Drawing::new(new(settings, &mut table)?, settings.seed)), table))
}

#[derive(Clone, Copy)]
struct FullFeedback<R>(R);

impl<R: Rule> Strategy for FullFeedback<R> {
    fn duplicate(&self) -> Box<dyn Strategy> {
        Box::new(*self)
    }

    fn columns(&self, width: usize) -> Vec<Saved> {
        R::STATE.iter().map(|&(name, column)| (name, column, width)).collect()
    }

    fn scalars(&mut self) -> Scalars<'_> {
        self.0.scalars()
    }

    fn largest_loss(&self) -> f64 {
        R::LARGEST_LOSS
    }

    fn plays_in_tiles(&self) -> bool {
        R::Report::MERGES
    }

    fn play_block(
        &mut self,
        table: &mut Table,
        block: &Block,
        round: u64,
        threads: usize,
        paid: &mut [f64],
    ) -> Result<()> {
        driver::play_block(&mut self.0, table, block, round, threads, paid)
    }

    fn play_tiles(
        &mut self,
        table: &mut Table,
        span: &Span,
        threads: usize,
        paid: &mut [f64],
    ) -> Result<Extent> {
        if const { R::Report::MERGES } {
            driver::play_tiles(self.0, table, span, threads, paid)
        } else {
            unreachable!()
        }
    }

    fn weigh(&self, table: &mut Table, round: u64, threads: usize) -> Result<f64> {
        let view = table.view(carried::<R>(), const { R::SCRATCH.and(Columns::of(&[Column::Work])) })?;
        Ok(with_team!(view, Rows::NONE, threads, |team| {
            self.0.weigh(team, round, false);
            let mass = sweep!(team, |at| Sum(at.get(Column::Work)));
            if mass > 0.0 {
                return mass;
            }
            sweep!(team, |at| at.set(Column::Work, Lanes::splat(1.0)));
            team.experts().len() as f64
        }))
    }

    fn combine(&mut self, table: &mut Table, session: &mut Session, threads: usize) -> Result<()> {
        if const { R::COMBINES } { session.play(&mut self.0, table, threads) } else { Err(cannot_combine()) }
    }
}
