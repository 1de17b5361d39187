//! Combines forecasts with a learner's weights, and charges each expert for doing worse than the mix.

mod backlog;
mod guard;
mod loss;
mod rounds;
mod session;

use std::ops::Range;

use backlog::Backlog;
use guard::Guard;
pub use loss::ForecastLoss;
use rounds::Rounds;
use session::Progress;
pub(crate) use session::Session;

use crate::error::{Error, Result};
use crate::extent::Extent;
use crate::learner::Learner;
use crate::ledger::Accumulator;
use crate::matrix::{Block, Matrix};
use crate::memory::{self, Buffer};
use crate::run::{pieces, slices_for_a_moment};
use crate::simd::Column::{Charge, RecentError};
use crate::simd::{Rows, WIDEST};
use crate::state::{Fields, State, misfit};
use crate::table::{Columns, Table};
use crate::threads::for_one_round;

pub struct Combiner {
    pub learner: Learner,
    /// Of the rounds since the caller last reset it. It is no part of the saved state.
    pub score: Score,
    loss: ForecastLoss,
    gradient: bool,
    rounds: u64,
    backlog: Backlog,
    guard: Guard,
    /// Holds each expert's recent error. Without it there is no guard.
    errors: Option<Table>,
}

/// Some rounds to combine. A NaN forecast is an expert asleep, and a NaN outcome teaches nothing.
pub struct Forecasts<'a> {
    pub forecasts: Matrix<'a>,
    pub outcomes: &'a [f64],
    pub awake: Option<Matrix<'a>>,
    /// An outcome is learnt once this many more rounds have been predicted.
    pub delay: u64,
    pub predictions: &'a mut [f64],
    pub weights: Option<&'a mut [f64]>,
}

/// The loss of the predictions that could be scored.
#[derive(Clone, Copy, Default)]
pub struct Score {
    total: Accumulator,
    pub rounds: u64,
}

impl Score {
    pub fn total(&self) -> f64 {
        self.total.value()
    }
}

/// Where a block's rounds are recorded.
#[derive(Default)]
struct Record<'a> {
    predictions: &'a mut [f64],
    weights: Option<&'a mut [f64]>,
}

impl Combiner {
    pub fn new(learner: Learner, loss: ForecastLoss, gradient: bool, guarded: bool) -> Self {
        let width = learner.n_experts();
        let (backlog, errors) = (Backlog::new(width), guarded.then(|| Table::new(width, Columns::of(&[]))));
        Self {
            learner,
            score: Score::default(),
            loss,
            gradient,
            rounds: 0,
            backlog,
            guard: Guard::default(),
            errors,
        }
    }

    pub fn snapshot(&mut self) -> Self {
        let errors = self.errors.as_mut().map(Table::snapshot);
        Self { learner: self.learner.snapshot(), backlog: self.backlog.clone(), errors, ..*self }
    }

    pub fn rounds(&self) -> u64 {
        self.rounds
    }

    /// The combination of one round's forecasts. It learns nothing.
    pub fn predict(&mut self, forecasts: &[f64], awake: Option<&[f64]>) -> Result<f64> {
        let mut predictions = [0.0];
        self.look(forecasts, awake, Record { predictions: &mut predictions, weights: None })?;
        Ok(predictions[0])
    }

    /// The weights for the coming round, if everyone is awake.
    pub fn weights(&mut self, out: &mut [f64]) -> Result<()> {
        self.look(&memory::zeros(out.len())?, None, Record { predictions: &mut [0.0], weights: Some(out) })
    }

    fn look(&mut self, forecasts: &[f64], awake: Option<&[f64]>, mut record: Record) -> Result<()> {
        let threads = for_one_round(forecasts.len())?;
        let round = self.one_round(forecasts, &[f64::NAN], awake, threads)?;
        self.resume(round, &mut (0..1), false, &mut record, &mut [], threads)
    }

    /// Predicts one round, and learns it after any that are waiting. An error changes nothing.
    pub fn update(&mut self, forecasts: &[f64], outcome: f64, awake: Option<&[f64]>) -> Result<f64> {
        let (threads, outcomes, mut predictions) = (for_one_round(forecasts.len())?, [outcome], [0.0]);
        let round = self.one_round(forecasts, &outcomes, awake, threads)?;
        // With no backlog, a round is refused before anything is learnt.
        let before = (!self.backlog.is_empty()).then(|| Box::new(self.snapshot()));
        let record = Record { predictions: &mut predictions, weights: None };
        let played = self.play(round, 0, record, &mut [0.0; WIDEST], threads);
        if let (Err(_), Some(before)) = (&played, before) {
            *self = *before;
        }
        played.map(|()| predictions[0])
    }

    fn one_round<'a>(
        &self,
        forecasts: &'a [f64],
        outcomes: &'a [f64],
        awake: Option<&'a [f64]>,
        threads: usize,
    ) -> Result<Rounds<'a>> {
        self.check_width(forecasts.len(), awake.map(<[f64]>::len))?;
        let scan = |row| Block::scan(Rows::one(row), threads);
        let round =
            Rounds { first: self.rounds, forecasts: scan(forecasts), awake: awake.map(scan), outcomes };
        round.first_fault(self.loss).map_or(Ok(round), |(_, error)| Err(error))
    }

    fn check_width(&self, forecasts: usize, awake: Option<usize>) -> Result<()> {
        let width = self.learner.n_experts();
        let Some((name, found)) = [("forecasts", forecasts), ("awake", awake.unwrap_or(width))]
            .into_iter()
            .find(|given| given.1 != width)
        else {
            return Ok(());
        };
        Err(Error::Invalid(format!("{name} has {found} values, but there are {width} experts")))
    }

    /// Plays the first rounds, as many as a moment allows, and returns their number.
    /// After an error, the rounds before it are recorded, but the combiner must not play on.
    pub fn run(&mut self, data: &mut Forecasts, threads: usize) -> Result<usize> {
        let Forecasts { forecasts, awake, outcomes, .. } = *data;
        let width = forecasts.width;
        self.check_width(width, awake.map(|awake| awake.width))?;
        if outcomes.len() != forecasts.rounds || awake.is_some_and(|awake| awake.rounds != forecasts.rounds) {
            return Err(Error::Invalid("forecasts, outcomes and awake must cover the same rounds".into()));
        }
        let (mut for_forecasts, mut for_awake, mut played) = (Buffer::default(), Buffer::default(), 0);
        let mut paid = memory::zeros(forecasts.block_rows().min(forecasts.rounds))?;
        for slice in slices_for_a_moment(forecasts.rounds, 4 * width) {
            played = slice.end;
            for rows in pieces(slice, forecasts.block_rows()) {
                let mut rounds = Rounds {
                    first: self.rounds,
                    forecasts: forecasts.block(rows.clone(), &mut for_forecasts, threads)?,
                    awake: awake
                        .as_ref()
                        .map(|awake| awake.block(rows.clone(), &mut for_awake, threads))
                        .transpose()?,
                    outcomes: &outcomes[rows.clone()],
                };
                let fault = rounds.first_fault(self.loss);
                rounds.outcomes = &rounds.outcomes[..fault.as_ref().map_or(rows.len(), |(row, _)| *row)];
                let record = Record {
                    weights: data
                        .weights
                        .as_mut()
                        .map(|weights| &mut weights[rows.start * width..rows.end * width]),
                    predictions: &mut data.predictions[rows],
                };
                self.play(rounds, data.delay, record, &mut paid, threads)?;
                fault.map_or(Ok(()), |(_, error)| Err(error))?;
            }
        }
        Ok(played)
    }

    /// Fails if the learner will refuse a round that is waiting, which would block it for good.
    pub fn check_backlog(&mut self) -> Result<()> {
        if self.backlog.is_empty() {
            return Ok(());
        }
        let threads = for_one_round(self.learner.n_experts())?;
        self.snapshot().play(Rounds::AT_THE_END, 0, Record::default(), &mut [0.0; 256], threads)
    }

    /// Predicts the rounds, and learns all that falls due meanwhile. `paid` is scratch.
    fn play(
        &mut self,
        rounds: Rounds,
        delay: u64,
        mut record: Record,
        paid: &mut [f64],
        threads: usize,
    ) -> Result<()> {
        let queued = delay > 0 || !self.backlog.is_empty();
        if queued {
            self.backlog.push(&rounds, delay)?;
        }
        let (mut rows, end) = (0..rounds.outcomes.len(), rounds.first + rounds.outcomes.len() as u64);
        while !rows.is_empty() || self.backlog.front().is_some_and(|waiting| waiting.due() < end) {
            let outcome = self.resume(rounds, &mut rows, queued, &mut record, paid, threads);
            self.rounds = rounds.first + rows.start as u64;
            outcome?;
        }
        Ok(())
    }

    /// Lets a session play as far as it can alone, and keeps its books. A refused row stays in `rows`.
    fn resume(
        &mut self,
        rounds: Rounds,
        rows: &mut Range<usize>,
        queued: bool,
        record: &mut Record,
        paid: &mut [f64],
        threads: usize,
    ) -> Result<()> {
        let Self { learner, backlog, errors, .. } = self;
        let (width, first_lesson) = (learner.n_experts(), learner.rounds());
        let most_lessons = learner.rounds_until_booking().min(paid.len().max(1));
        let mut session = Session {
            loss: self.loss,
            gradient: self.gradient,
            limits: learner.limits,
            rounds,
            queued,
            errors: errors
                .as_mut()
                .map(|table| table.write(RecentError, width.next_multiple_of(WIDEST)))
                .transpose()?,
            predictions: record.predictions,
            weights: record.weights.as_deref_mut(),
            paid,
            progress: Progress {
                rows: rows.clone(),
                lessons: first_lesson..first_lesson + most_lessons as u64,
                waiting: backlog.front().filter(|_| queued),
                guard: self.guard,
                learnt: Extent::EMPTY,
                loss: 0.0,
                scored: 0,
                refused: None,
            },
        };
        learner.strategy.combine(&mut learner.table, &mut session, threads)?;

        let Progress { lessons, waiting, guard, learnt, loss, scored, refused, .. } = session.progress;
        (*rows, self.guard) = (session.progress.rows, guard);
        self.score.total.add(loss);
        self.score.rounds += scored;
        if let Some(values_left) = waiting.map(|waiting| waiting.values_left()) {
            backlog.keep_of_front(values_left);
        }
        if lessons.start > first_lesson {
            learner.book(&paid[..(lessons.start - first_lesson) as usize], learnt, threads)?;
        }
        let Some(round) = refused else { return Ok(()) };
        rows.start -= usize::from(!queued);
        learner.limits.check_row(learner.table.read(Charge, width)?, round, false)?;
        Err(Error::in_round(round, "the regrets are too large to add up in float64"))
    }

    /// The state beside the learner's.
    pub fn export(&mut self) -> Result<State> {
        let mut state = vec![("rounds", vec![self.rounds as f64]), ("waiting", self.backlog.export()?)];
        if let Some(table) = &mut self.errors {
            state.push(("recent_errors", memory::copied(table.read(RecentError, table.width())?)?));
            state.extend(self.guard.numbers().map(|(name, value)| (name, vec![*value])));
        }
        Ok(state)
    }

    pub fn import(&mut self, fields: &Fields) -> Result<()> {
        self.rounds = fields.count("rounds")?;
        self.backlog.import(fields.array("waiting")?)?;
        if let Some(table) = &mut self.errors {
            let errors = Some(fields.array("recent_errors")?).filter(|errors| errors.len() == table.width());
            table
                .write(RecentError, table.width())?
                .copy_from_slice(errors.ok_or_else(|| misfit("recent_errors"))?);
            for (name, value) in self.guard.numbers() {
                [*value] = fields.numbers(name)?;
            }
        }
        Ok(())
    }
}
