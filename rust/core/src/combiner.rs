//! Combines forecasts with a learner's weights, and charges each expert for doing worse than the mix.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::driver::carried;
use crate::error::{Error, Result};
use crate::extent::Extent;
use crate::forecast_loss::ForecastLoss;
use crate::learner::Learner;
use crate::ledger::Accumulator;
use crate::limits::Limits;
use crate::matrix::{Block, Matrix};
use crate::memory::{self, Buffer};
use crate::rule::Rule;
use crate::run::{Poll, pieces, slice_rows};
use crate::simd::Column::{Charge, Confidence, Work};
use crate::simd::terms::Terms;
use crate::simd::{Lanes, Max, Min, Shape, Sum, Team, rarely, sweep, with_team};
use crate::state::{Fields, State, misfit};
use crate::table::{Columns, Table};
use crate::{pool, sampling};

/// Forecasts and outcomes up to this size keep every weighted sum finite.
const LARGEST_FORECAST: f64 = 1e100;

#[derive(Clone)]
pub struct Combiner {
    pub learner: Learner,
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
#[derive(Default)]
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
        Self { learner, desk: Desk { loss, gradient, rounds: 0, pending: VecDeque::new() } }
    }

    pub fn rounds(&self) -> u64 {
        self.desk.rounds
    }

    /// The prediction for one round, which changes nothing.
    pub fn predict(&mut self, forecasts: Matrix, awake: Option<Matrix>) -> Result<f64> {
        let idle = Desk { pending: VecDeque::new(), ..self.desk };
        let (desk, mut prediction) = (std::mem::replace(&mut self.desk, idle), [0.0]);
        let mut round = Forecasts {
            forecasts,
            outcomes: &[f64::NAN],
            awake,
            delay: 0,
            predictions: &mut prediction,
            weights: None,
        };
        let outcome = self.run(&mut round, &mut Score::default(), 1, &mut |_| Ok(()));
        self.desk = desk;
        outcome.map(|()| prediction[0])
    }

    /// Predicts and learns every round. After an error the state is unusable, so keep a clone.
    pub fn run(&mut self, data: &mut Forecasts, score: &mut Score, threads: usize, poll: Poll) -> Result<()> {
        let (rounds, width) = (data.forecasts.rounds, self.learner.n_experts());
        if data.forecasts.width != width {
            let problem = format_args!("expected {width} forecasts, not {}", data.forecasts.width);
            return Err(Error::in_round(self.desk.rounds, problem));
        }
        let fits = |awake: &Matrix| (awake.rounds, awake.width) == (rounds, width);
        if data.outcomes.len() != rounds || !data.awake.as_ref().is_none_or(fits) {
            return Err(Error::Invalid("forecasts, outcomes and awake must cover the same rounds".into()));
        }
        let mut scratch = Default::default();
        for slice in pieces(0..rounds, slice_rows(4 * width)) {
            pool::install(self.learner.useful_threads(threads), |threads| {
                pieces(slice.clone(), data.forecasts.block_rows(width))
                    .try_for_each(|rows| self.run_block(data, rows, score, threads, &mut scratch))
            })?;
            poll(slice.len() as u64)?;
        }
        Ok(())
    }

    fn run_block(
        &mut self,
        data: &mut Forecasts,
        rows: std::ops::Range<usize>,
        score: &mut Score,
        threads: usize,
        scratch: &mut (Buffer, Buffer, Vec<f64>, Vec<f64>),
    ) -> Result<()> {
        let (width, (for_forecasts, for_awake, paid, losses)) = (data.forecasts.width, scratch);
        let forecasts = data.forecasts.block(rows.clone(), for_forecasts, threads)?;
        let awake =
            data.awake.as_ref().map(|awake| awake.block(rows.clone(), for_awake, threads)).transpose()?;
        let outcomes = &data.outcomes[rows.clone()];
        self.desk.check(&forecasts, awake.as_ref(), outcomes)?;
        losses.clear();
        let mut session = Session {
            desk: &mut self.desk,
            limits: self.learner.limits,
            forecasts,
            awake,
            outcomes,
            delay: data.delay,
            predictions: &mut data.predictions[rows.clone()],
            weights: data.weights.as_mut().map(|weights| &mut weights[rows.start * width..rows.end * width]),
            losses,
            row: 0,
            learnt: 0,
            budget: 0,
            paid,
            charged: Extent::EMPTY,
        };
        // The learner's books need attention every so many lessons, so a session pauses there.
        while session.row < rows.len() || session.desk.is_due() {
            session.paid.clear();
            (session.learnt, session.budget) = (self.learner.rounds(), self.learner.rounds_until_booking());
            self.learner.strategy.combine(&mut self.learner.table, &mut session, threads)?;
            if !session.paid.is_empty() {
                self.learner.book(session.paid, session.charged, threads)?;
            }
        }
        score.total.add(sampling::sum(losses));
        score.rounds += losses.len() as u64;
        Ok(())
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
            |(&due, row): (&f64, &[f64])| Pending { due: due as u64, charges: Arc::new(row.to_vec()) };
        self.desk.pending = due.iter().zip(charges.chunks(width)).map(entry).collect();
        self.desk.rounds = fields.count("rounds")?;
        Ok(())
    }
}

impl Desk {
    #[inline(always)]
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
    #[inline(never)]
    fn postpone(&mut self, charges: Vec<f64>, due: u64) {
        for earlier in self.pending.iter_mut().rev().take_while(|earlier| earlier.due > due) {
            earlier.due = due;
        }
        self.pending.push_back(Pending { due, charges: Arc::new(charges) });
    }
}

/// A block of rounds on its way through a rule.
pub(crate) struct Session<'a> {
    desk: &'a mut Desk,
    limits: Limits,
    forecasts: Block<'a>,
    awake: Option<Block<'a>>,
    outcomes: &'a [f64],
    delay: u64,
    predictions: &'a mut [f64],
    weights: Option<&'a mut [f64]>,
    losses: &'a mut Vec<f64>,
    /// The next row to predict.
    row: usize,
    /// The learner's rounds when the session last resumed, and how many more it may play.
    learnt: u64,
    budget: usize,
    paid: &'a mut Vec<f64>,
    charged: Extent,
}

impl Session<'_> {
    /// Carries on until the rows or the budget run out.
    pub fn play<R: Rule>(&mut self, rule: &mut R, table: &mut Table, threads: usize) -> Result<()> {
        let columns = const { carried::<R>().and(R::SCRATCH).and(Columns::of(&[Work, Confidence, Charge])) };
        let (view, rows) = (table.view(columns, columns)?, self.forecasts.rows);
        *rule =
            with_team!(view, rows, threads, registers = R::IN_REGISTERS, |team| self.rounds(*rule, team))?;
        Ok(())
    }

    #[inline(always)]
    fn rounds<R: Rule, S: Shape>(&mut self, mut rule: R, team: &mut Team<S>) -> Result<R> {
        team.use_charges();
        let sleepers = self.awake.is_some() || self.forecasts.extent == Extent::UNKNOWN;
        while self.paid.len() < self.budget {
            let round = self.learnt + self.paid.len() as u64;
            let extent = if self.desk.is_due() {
                let entry = self.desk.pending.pop_front().expect("an entry is due");
                let charges = entry.charges.as_slice();
                sweep!(team, |at| at.set(Charge, at.read(charges)));
                Extent::of(charges)
            } else if self.row < self.outcomes.len() {
                let Some(extent) = self.predict_and_charge(&rule, team, round, sleepers)? else { continue };
                extent
            } else {
                break;
            };
            self.paid.push(rule.charge(team, extent, round));
            self.charged = self.charged.merge(extent);
        }
        Ok(rule)
    }

    /// Plays the next row. Returns the extent of its charges if they are to be learnt at once.
    #[inline(always)]
    fn predict_and_charge<R: Rule, S: Shape>(
        &mut self,
        rule: &R,
        team: &mut Team<S>,
        learner_round: u64,
        sleepers: bool,
    ) -> Result<Option<Extent>> {
        let (row, round) = (self.row, self.desk.rounds);
        (self.row, self.desk.rounds) = (row + 1, round + 1);
        team.seek(row);
        if sleepers {
            let awake = self.awake.map(|awake| awake.rows.row(row));
            sweep!(team, |at| {
                let confidence = if let Some(awake) = awake { at.read(awake) } else { S::V::splat(1.0) };
                at.set(Confidence, confidence.or_else(at.input().eq(at.input()), 0.0));
            });
        }
        rule.weigh(team, learner_round, sleepers);
        let (prediction, mass) = mix(team, sleepers);
        self.predictions[row] = prediction;
        if let Some(weights) = &mut self.weights {
            let weights = &mut weights[row * team.experts().len()..][..team.experts().len()];
            team.copy_out(Work, weights);
            weights.iter_mut().for_each(|weight| *weight /= if mass > 0.0 { mass } else { 1.0 });
        }

        let outcome = self.outcomes[row];
        let error = prediction - outcome;
        if error.is_nan() {
            return Ok(None);
        }
        let (curve, gradient) = (self.desk.loss.given(outcome), self.desk.gradient);
        let (loss, slope) = (curve.loss(S::V::splat(error)).lane(0), curve.slope(error));
        self.losses.push(loss);
        let (low, high) = sweep!(team, |at| {
            let mut charge = if gradient {
                (at.input() - prediction) * slope
            } else {
                curve.loss(at.input() - outcome) - loss
            };
            if sleepers {
                charge = (charge * at.get(Confidence)).or_else(at.get(Confidence).above(0.0), 0.0);
            }
            at.set(Charge, charge);
            (Min(charge), Max(charge))
        });
        let extent = Extent { low, high };
        let waits = self.delay > 0 || !self.desk.pending.is_empty();
        if !waits && self.limits.admit(extent, round) {
            return Ok(Some(extent));
        }
        let mut charges = memory::zeros(team.experts().len())?;
        team.copy_out(Charge, &mut charges);
        self.limits.check_row(&charges, round, false)?;
        self.desk.postpone(charges, round.saturating_add(self.delay));
        Ok(None)
    }
}

/// Scales the weights in `Work` by the confidences. Returns their mean forecast, which is NaN if
/// everyone is asleep, and their sum. If nobody awake has any weight, all the awake count equally.
#[inline(always)]
fn mix<S: Shape>(team: &mut Team<S>, sleepers: bool) -> (f64, f64) {
    let mut equal = false;
    loop {
        let (mass, sum, low, high) = sweep!(team, |at| {
            let (mut weight, forecast) = (if equal { S::V::splat(1.0) } else { at.get(Work) }, at.input());
            let mut terms = (Sum(weight), Sum(weight * forecast), Min(forecast), Max(forecast));
            if sleepers {
                let awake = at.get(Confidence).above(0.0);
                weight = weight * at.get(Confidence);
                terms = Terms::only((Sum(weight), Sum(weight * forecast), terms.2, terms.3), awake);
            }
            at.set(Work, weight);
            terms
        });
        if mass > 0.0 || equal {
            return (Extent { low, high }.confine(sum / mass), mass);
        }
        rarely();
        equal = true;
    }
}
