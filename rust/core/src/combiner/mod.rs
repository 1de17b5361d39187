//! Combines forecasts with a learner's weights, and charges each expert for doing worse than the mix.

mod loss;
mod session;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

pub use loss::ForecastLoss;
pub(crate) use session::Session;
use session::{Progress, Scoring};

use crate::error::{Error, Result};
use crate::extent::Extent;
use crate::learner::Learner;
use crate::ledger::Accumulator;
use crate::matrix::{Block, Matrix};
use crate::memory::{self, Buffer};
use crate::run::{pieces, slices_for_a_moment};
use crate::simd::Column::Charge;
use crate::state::{Fields, State, misfit};
use crate::threads::for_one_round;

/// Forecasts and outcomes up to this size keep every weighted sum finite.
const LARGEST_FORECAST: f64 = 1e100;

pub struct Combiner {
    pub learner: Learner,
    /// Of the rounds since the caller last reset it. It is no part of the saved state.
    pub score: Score,
    desk: Desk,
}

/// All that a combiner holds beside its learner.
#[derive(Clone)]
struct Desk {
    loss: ForecastLoss,
    gradient: bool,
    rounds: u64,
    pending: VecDeque<Pending>,
}

/// Charges whose outcome the learner may see once round `due` has been predicted.
#[derive(Clone)]
struct Pending {
    due: u64,
    charges: Arc<Vec<f64>>,
}

/// Some rounds to combine. A NaN forecast is an expert asleep, and a NaN outcome teaches nothing.
pub struct Forecasts<'a> {
    pub forecasts: Matrix<'a>,
    pub outcomes: &'a [f64],
    pub awake: Option<Matrix<'a>>,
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

impl Combiner {
    pub fn new(learner: Learner, loss: ForecastLoss, gradient: bool) -> Self {
        Self {
            learner,
            score: Score::default(),
            desk: Desk { loss, gradient, rounds: 0, pending: VecDeque::new() },
        }
    }

    pub fn snapshot(&mut self) -> Self {
        Self { learner: self.learner.snapshot(), score: self.score, desk: self.desk.clone() }
    }

    pub fn rounds(&self) -> u64 {
        self.desk.rounds
    }

    /// Predicts one round, and learns from it if it has an `outcome`. An error changes nothing.
    pub fn step(&mut self, forecasts: Matrix, outcome: Option<f64>, awake: Option<Matrix>) -> Result<f64> {
        let (outcomes, mut predictions) = (&[outcome.unwrap_or(f64::NAN)], [0.0]);
        let mut round =
            Forecasts { forecasts, outcomes, awake, delay: 0, predictions: &mut predictions, weights: None };
        let threads = for_one_round(forecasts.width)?;
        // One round can only fail before anything is learnt, so the desk is all there is to put back.
        let desk = self.desk.clone();
        if outcome.is_none() {
            self.desk.pending.clear();
        }
        let played = self.run(&mut round, threads);
        if played.is_err() || outcome.is_none() {
            self.desk = desk;
        }
        played.map(|_| predictions[0])
    }

    /// Plays the first rounds, as many as a moment allows, and returns their number.
    /// After an error the state is unusable, so keep a snapshot.
    pub fn run(&mut self, data: &mut Forecasts, threads: usize) -> Result<usize> {
        let (rounds, width) = (data.forecasts.rounds, self.learner.n_experts());
        if data.forecasts.width != width {
            let problem = format_args!("expected {width} forecasts, not {}", data.forecasts.width);
            return Err(Error::in_round(self.desk.rounds, problem));
        }
        let fits = |awake: &Matrix| (awake.rounds, awake.width) == (rounds, width);
        if data.outcomes.len() != rounds || !data.awake.as_ref().is_none_or(fits) {
            return Err(Error::Invalid("forecasts, outcomes and awake must cover the same rounds".into()));
        }
        let (mut scratch, mut played) = (Default::default(), 0);
        for slice in slices_for_a_moment(rounds, 4 * width) {
            played = slice.end;
            for rows in pieces(slice, data.forecasts.block_rows()) {
                self.run_block(data, rows, threads, &mut scratch)?;
            }
        }
        Ok(played)
    }

    fn run_block(
        &mut self,
        data: &mut Forecasts,
        rows: Range<usize>,
        threads: usize,
        scratch: &mut (Buffer, Buffer, Vec<f64>),
    ) -> Result<()> {
        let (width, (for_forecasts, for_awake, paid)) = (data.forecasts.width, scratch);
        let forecasts = data.forecasts.block(rows.clone(), for_forecasts, threads)?;
        let awake =
            data.awake.as_ref().map(|awake| awake.block(rows.clone(), for_awake, threads)).transpose()?;
        let outcomes = &data.outcomes[rows.clone()];
        self.desk.check(&forecasts, awake.as_ref(), outcomes)?;
        paid.resize(rows.len() + 1, 0.0);
        let Desk { loss, gradient, rounds, .. } = self.desk;
        let mut session = Session {
            scoring: Scoring {
                loss,
                gradient,
                limits: self.learner.limits,
                last_round: rounds + rows.len() as u64,
            },
            forecasts,
            awake,
            outcomes,
            predictions: &mut data.predictions[rows.clone()],
            weights: data.weights.as_mut().map(|weights| &mut weights[rows.start * width..rows.end * width]),
            paid,
            progress: Progress {
                rows: 0..0,
                lessons: 0..0,
                waiting: None,
                postpone: false,
                learnt: Extent::EMPTY,
                loss: 0.0,
                scored: 0,
            },
        };
        while session.progress.rows.start < rows.len() || self.desk.is_due() {
            self.resume(&mut session, data.delay, threads)?;
        }
        self.score.total.add(session.progress.loss);
        self.score.rounds += session.progress.scored;
        Ok(())
    }

    /// Lets the session play as far as it can alone, and does what it has left to be done.
    fn resume(&mut self, session: &mut Session, delay: u64, threads: usize) -> Result<()> {
        let (Self { learner, desk, .. }, progress) = (self, &mut session.progress);
        let (width, first_lesson, first_row) = (learner.n_experts(), learner.rounds(), progress.rows.start);
        if desk.is_due()
            && let Some(Pending { charges, .. }) = desk.pending.pop_front()
        {
            learner.table.write(Charge, width)?.copy_from_slice(&charges);
            progress.waiting = Some(Extent::of(&charges));
        }
        progress.postpone = delay > 0 || !desk.pending.is_empty();
        // While charges are queued, one of them may fall due after any row.
        let most_rows = if progress.postpone { usize::from(!desk.is_due()) } else { session.outcomes.len() };
        progress.rows.end = session.outcomes.len().min(first_row + most_rows);
        progress.lessons = first_lesson..first_lesson + learner.rounds_until_booking() as u64;

        learner.strategy.combine(&mut learner.table, session, threads)?;

        let progress = &mut session.progress;
        desk.rounds += (progress.rows.start - first_row) as u64;
        if progress.waiting.take().is_some() {
            let charges = memory::copied(learner.table.read(Charge, width)?)?;
            learner.limits.check_row(&charges, desk.rounds - 1, false)?;
            desk.postpone(charges, (desk.rounds - 1).saturating_add(delay));
        }
        match &session.paid[..(progress.lessons.start - first_lesson) as usize] {
            [] => Ok(()),
            paid => learner.book(paid, progress.learnt, threads),
        }
    }

    /// The state beside the learner's.
    pub fn export(&self) -> Result<State> {
        let (pending, width) = (&self.desk.pending, self.learner.n_experts());
        let mut charges = memory::zeros(pending.len() * width)?;
        for (row, entry) in charges.chunks_mut(width).zip(pending) {
            row.copy_from_slice(&entry.charges);
        }
        let due = pending.iter().map(|entry| entry.due as f64).collect();
        Ok(vec![("rounds", vec![self.desk.rounds as f64]), ("due", due), ("charges", charges)])
    }

    pub fn import(&mut self, fields: &Fields) -> Result<()> {
        let (due, charges, width) =
            (fields.array("due")?, fields.array("charges")?, self.learner.n_experts());
        if due.len().checked_mul(width) != Some(charges.len()) {
            return Err(misfit("charges"));
        }
        let entry =
            |(&due, row): (&f64, _)| Ok(Pending { due: due as u64, charges: Arc::new(memory::copied(row)?) });
        self.desk.pending = due.iter().zip(charges.chunks(width)).map(entry).collect::<Result<_>>()?;
        self.desk.rounds = fields.count("rounds")?;
        Ok(())
    }
}

impl Desk {
    fn is_due(&self) -> bool {
        self.pending.front().is_some_and(|entry| entry.due < self.rounds)
    }

    fn check(&self, forecasts: &Block, awake: Option<&Block>, outcomes: &[f64]) -> Result<()> {
        let offender = |block: &Block, is_bad: fn(f64) -> bool| {
            (0..block.rows.count).find_map(|row| {
                let values = block.rows.row(row);
                // The fold has no early exit, so it is vectorised.
                values.iter().fold(false, |any, &value| any | is_bad(value)).then_some(())?;
                let expert = values.iter().position(|&value| is_bad(value))?;
                Some((self.rounds + row as u64, expert, values[expert]))
            })
        };
        const TOO_LARGE: &str = "it must be finite and at most 1e100 in size, or NaN if missing";
        if forecasts.extent.magnitude() > LARGEST_FORECAST
            && let Some((round, expert, value)) = offender(forecasts, |value| value.abs() > LARGEST_FORECAST)
        {
            return Err(Error::at(round, expert, format_args!("the forecast is {value:?}; {TOO_LARGE}")));
        }
        if let Some(awake) = awake.filter(|awake| awake.extent.low < 0.0 || awake.extent.high > 1.0)
            && let Some((round, expert, value)) = offender(awake, |value| !(0.0..=1.0).contains(&value))
        {
            return Err(Error::at(
                round,
                expert,
                format_args!("awake is {value:?}; it must lie between 0 and 1"),
            ));
        }
        let smallest = if self.loss == ForecastLoss::Percentage { 1.0 / LARGEST_FORECAST } else { 0.0 };
        if smallest == 0.0 && Extent::of(outcomes).magnitude() <= LARGEST_FORECAST {
            return Ok(());
        }
        for (&outcome, round) in outcomes.iter().zip(self.rounds..) {
            if outcome.abs() > LARGEST_FORECAST || outcome.abs() < smallest {
                let reason = if outcome.abs() < smallest {
                    "percentage loss cannot divide by zero"
                } else {
                    TOO_LARGE
                };
                return Err(Error::in_round(round, format_args!("the outcome is {outcome:?}; {reason}")));
            }
        }
        Ok(())
    }

    /// Queues the charges of the round just predicted. Earlier ones are never learnt after them.
    fn postpone(&mut self, charges: Vec<f64>, due: u64) {
        for earlier in self.pending.iter_mut().rev().take_while(|earlier| earlier.due > due) {
            earlier.due = due;
        }
        self.pending.push_back(Pending { due, charges: Arc::new(charges) });
    }
}
