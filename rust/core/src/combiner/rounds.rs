//! A block of forecasts with their outcomes, and what makes one of its rounds unusable.

use super::backlog::Lesson;
use super::loss::ForecastLoss;
use crate::error::Error;
use crate::extent::Extent;
use crate::matrix::Block;
use crate::simd::Rows;

/// Forecasts and outcomes up to this size keep every weighted sum finite.
const LARGEST: f64 = 1e100;
const TOO_LARGE: &str = "it must be finite and at most 1e100 in size, or NaN if missing";

/// There are as many rounds as outcomes. The blocks may hold more.
#[derive(Clone, Copy)]
pub(super) struct Rounds<'a> {
    /// The number of the first round, in the combiner's life.
    pub first: u64,
    pub forecasts: Block<'a>,
    pub awake: Option<Block<'a>>,
    pub outcomes: &'a [f64],
}

impl<'a> Rounds<'a> {
    /// No rounds, after the last that could ever be played.
    pub const AT_THE_END: Rounds<'static> = Rounds {
        first: u64::MAX,
        forecasts: Block { rows: Rows::NONE, extent: Extent::EMPTY },
        awake: None,
        outcomes: &[],
    };

    pub fn has_sleepers(&self) -> bool {
        self.awake.is_some() || self.forecasts.extent == Extent::UNKNOWN
    }

    #[inline(always)]
    pub fn lesson(&self, row: usize) -> Lesson<'a> {
        let Rows { values, stride, .. } = self.forecasts.rows;
        Lesson {
            round: self.first + row as u64,
            outcome: self.outcomes[row],
            forecasts: &values[row * stride..],
            awake: self.awake.map(|awake| awake.rows.row(row)),
        }
    }

    /// The first row that cannot be played, and why.
    pub fn first_fault(&self, loss: ForecastLoss) -> Option<(usize, Error)> {
        let faults = [self.bad_forecast(), self.bad_confidence(), self.bad_outcome(loss)];
        faults.into_iter().flatten().min_by_key(|(row, _)| *row)
    }

    fn bad_forecast(&self) -> Option<(usize, Error)> {
        (self.forecasts.extent.magnitude() > LARGEST).then_some(())?;
        let is_read = |row, expert: usize| self.awake.is_none_or(|awake| awake.rows.row(row)[expert] != 0.0);
        let (row, expert, value) = offenders(self.forecasts.rows, |value| value.abs() > LARGEST)
            .find(|&(row, expert, _)| is_read(row, expert))?;
        let problem = format_args!("the forecast is {value:?}; {TOO_LARGE}");
        Some((row, Error::at(self.first + row as u64, expert, problem)))
    }

    fn bad_confidence(&self) -> Option<(usize, Error)> {
        let awake = self.awake.filter(|awake| awake.extent.low < 0.0 || awake.extent.high > 1.0)?;
        let (row, expert, value) = offenders(awake.rows, |value| !(0.0..=1.0).contains(&value)).next()?;
        let problem = format_args!("awake is {value:?}; it must lie between 0 and 1");
        Some((row, Error::at(self.first + row as u64, expert, problem)))
    }

    fn bad_outcome(&self, loss: ForecastLoss) -> Option<(usize, Error)> {
        let smallest = if loss == ForecastLoss::Percentage { 1.0 / LARGEST } else { 0.0 };
        let is_bad = |outcome: f64| (outcome.abs() > LARGEST) | (outcome.abs() < smallest);
        let (_, row, outcome) = offenders(Rows::one(self.outcomes), is_bad).next()?;
        let reason =
            if outcome.abs() < smallest { "percentage loss cannot divide by zero" } else { TOO_LARGE };
        let problem = format_args!("the outcome is {outcome:?}; {reason}");
        Some((row, Error::in_round(self.first + row as u64, problem)))
    }
}

/// The row, column and value of each bad entry.
fn offenders(rows: Rows, is_bad: impl Fn(f64) -> bool + Copy) -> impl Iterator<Item = (usize, usize, f64)> {
    // The fold has no early exit, so it is vectorised.
    let suspect = move |&row: &usize| rows.row(row).iter().fold(false, |any, &value| any | is_bad(value));
    let entries = move |row| (0..).zip(rows.row(row)).map(move |(column, &value)| (row, column, value));
    (0..rows.count).filter(suspect).flat_map(entries).filter(move |&(_, _, value)| is_bad(value))
}
