//! A block of forecasts with their outcomes, and what makes one of its rounds unusable.

use super::lesson::Lesson;
use super::loss::ForecastLoss;
use crate::error::Error;
use crate::input::Block;
use crate::simd::{Each, Lanes};
use crate::sweep::Rows;

/// Forecasts and outcomes up to this size keep every weighted sum finite.
const LARGEST: f64 = 1e100;
const TOO_LARGE: &str = "it must be finite and at most 1e100 in size, or NaN if missing";

/// The lowest and the highest forecast that a loss takes, and what to say of any other.
pub(super) fn forecast_limits(loss: ForecastLoss) -> (f64, f64, &'static str) {
    match loss {
        ForecastLoss::Log => (0.0, 1.0, "log loss needs a probability from 0 to 1, or NaN if missing"),
        _ => (-LARGEST, LARGEST, TOO_LARGE),
    }
}

/// For one combiner, or several side by side. There are as many rounds as outcomes, and the blocks may hold more.
#[derive(Clone, Copy)]
pub(crate) struct Rounds<'a> {
    pub lanes: usize,
    /// The number of the first round, in each combiner's life.
    pub first: Each,
    pub forecasts: &'a Block<'a>,
    pub awake: Option<&'a Block<'a>>,
    pub outcomes: &'a [f64],
}

impl<'a> Rounds<'a> {
    pub fn count(&self) -> usize {
        if self.lanes == 1 { self.outcomes.len() } else { self.outcomes.len() / self.lanes }
    }

    /// Whether all of a block's values are known to lie between these two. NaN does not.
    fn is_within(&self, block: &Block, low: f64, high: f64) -> bool {
        (0..self.lanes).all(|lane| block.intervals.low[lane] >= low && block.intervals.high[lane] <= high)
    }

    pub fn has_sleepers(&self) -> bool {
        self.awake.is_some() || !self.is_within(self.forecasts, -LARGEST, LARGEST)
    }

    /// Whether everyone is awake, with forecasts that the loss takes.
    #[inline]
    fn are_all_usable(&self, loss: ForecastLoss) -> bool {
        let (low, high, _) = forecast_limits(loss);
        self.awake.is_none() && self.is_within(self.forecasts, low, high)
    }

    #[inline(always)]
    pub(super) fn lesson<X: Lanes>(&self, row: usize, first_round: X) -> Lesson<'a, X> {
        let Rows { values, stride, .. } = self.forecasts.rows;
        Lesson {
            round: first_round + row as i64 as f64,
            outcome: X::load(&self.outcomes[row * X::LEN..]),
            forecasts: &values[row * stride..],
            awake: self.awake.map(|awake| awake.rows.row(row)),
        }
    }

    /// The first row that cannot be played, and why.
    #[inline]
    pub fn first_fault(&self, loss: ForecastLoss) -> Option<(usize, Error)> {
        let (smallest, is_log) =
            (if loss == ForecastLoss::Percentage { 1.0 / LARGEST } else { 0.0 }, loss == ForecastLoss::Log);
        let is_bad_outcome = |outcome: f64| {
            let is_neither = (outcome * (1.0 - outcome)).abs() > 0.0;
            (outcome.abs() > LARGEST) | (outcome.abs() < smallest) | (is_log & is_neither)
        };
        if self.are_all_usable(loss) && !has_any(self.outcomes, is_bad_outcome) {
            return None;
        }
        let bad_outcome =
            offenders(Rows::one(self.outcomes), is_bad_outcome).next().map(|(_, place, outcome)| {
                let reason = if is_log {
                    "log loss needs 0 or 1, or NaN if missing"
                } else if outcome.abs() < smallest {
                    "percentage loss cannot divide by zero"
                } else {
                    TOO_LARGE
                };
                let (row, lane) = (place / self.lanes, place % self.lanes);
                let problem = format_args!("the outcome is {outcome:?}; {reason}");
                (row, Error::in_round(self.first[lane] as u64 + row as u64, problem).of_member(lane))
            });
        [self.bad_forecast(loss), self.bad_confidence(), bad_outcome]
            .into_iter()
            .flatten()
            .min_by_key(|(row, _)| *row)
    }

    fn fault(&self, row: usize, place: usize, problem: String) -> (usize, Error) {
        let (expert, lane) = (place / self.lanes, place % self.lanes);
        (row, Error::at(self.first[lane] as u64 + row as u64, expert, problem).of_member(lane))
    }

    fn bad_forecast(&self, loss: ForecastLoss) -> Option<(usize, Error)> {
        let (low, high, reason) = forecast_limits(loss);
        (!self.is_within(self.forecasts, low, high)).then_some(())?;
        let is_read = |row, place: usize| self.awake.is_none_or(|awake| awake.rows.row(row)[place] != 0.0);
        let (row, place, value) = offenders(self.forecasts.rows, |value| (value < low) | (value > high))
            .find(|&(row, place, _)| is_read(row, place))?;
        Some(self.fault(row, place, format!("the forecast is {value:?}; {reason}")))
    }

    fn bad_confidence(&self) -> Option<(usize, Error)> {
        let awake = self.awake.filter(|awake| !self.is_within(awake, 0.0, 1.0))?;
        let (row, place, value) = offenders(awake.rows, |value| !(0.0..=1.0).contains(&value)).next()?;
        Some(self.fault(row, place, format!("awake is {value:?}; it must lie between 0 and 1")))
    }
}

/// It has no early exit, so it is vectorised.
#[inline(always)]
fn has_any(values: &[f64], is_bad: impl Fn(f64) -> bool) -> bool {
    values.iter().fold(false, |any, &value| any | is_bad(value))
}

/// The row, place and value of each bad entry.
fn offenders(rows: Rows, is_bad: impl Fn(f64) -> bool + Copy) -> impl Iterator<Item = (usize, usize, f64)> {
    let entries = move |row| (0..).zip(rows.row(row)).map(move |(place, &value)| (row, place, value));
    // Rows without gaps are cleared in one pass, which is quicker than many short ones.
    let are_clear = rows.stride == rows.length && !has_any(&rows.values[..rows.count * rows.length], is_bad);
    let suspects =
        (0..if are_clear { 0 } else { rows.count }).filter(move |&row| has_any(rows.row(row), is_bad));
    suspects.flat_map(entries).filter(move |&(_, _, value)| is_bad(value))
}
