//! Which losses a learner takes, and the message for one that it does not.

use super::block::Block;
use super::interval::Interval;
use crate::error::{Error, Result};
use crate::memory;
use crate::simd::{Each, Lanes};
use crate::sweep::{Mask, Rows, copy_strided};

/// Rounding, in float32 above all, may stretch a spread of exactly `scale` by this factor.
const SLACK: f64 = 1.0 + 1e-6;
/// The largest first loss that can be added up; see [`Checks::largest`].
pub(crate) const LARGEST_LOSS: f64 = 1e304;

/// What a learner's parameters ask of its losses.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Whether +inf may rule an expert out.
    pub infinite: bool,
    /// The widest spread within a round, which is finite if the rate was tuned for one.
    pub spread: f64,
    /// Bandits need every loss or payoff between 0 and this.
    pub ceiling: Option<f64>,
}

impl Default for Limits {
    fn default() -> Self {
        Self { infinite: false, spread: f64::INFINITY, ceiling: None }
    }
}

/// The limits of one learner, or of one in each lane.
#[derive(Clone, Copy)]
pub(crate) struct Checks<X = f64> {
    /// Round t takes magnitudes up to `largest / (t + 1)`, so that no sum over the rounds overflows.
    pub largest: f64,
    pub infinite: bool,
    pub spread: X,
    /// Infinite unless the learner is a bandit.
    pub ceiling: X,
}

impl<X: Lanes> Checks<X> {
    #[inline(always)]
    fn holds(&self, interval: Interval<X>, round: X) -> Mask<X> {
        let in_range = !interval.low.below(0.0) & interval.high.at_most(self.ceiling * SLACK);
        (interval.magnitude() * (round + 1.0)).at_most(X::splat(self.largest))
            & (in_range | self.ceiling.is(f64::INFINITY))
    }

    /// Whether all values in `interval`, up to `round`, are surely good and finite. They are as the
    /// caller gave them, since a bandit's payoffs have the same range as its losses.
    #[inline(always)]
    pub fn admit(&self, interval: Interval<X>, round: X) -> Mask<X> {
        self.holds(interval, round) & interval.spread().at_most(self.spread * SLACK)
    }

    /// Checks a block whose first row is `round`. With `payoffs`, messages undo the negation.
    #[inline(always)]
    pub fn check(&self, block: &Block, round: X, payoffs: bool) -> Result<()> {
        if X::all(
            self.admit(block.interval::<X>().negated_if(payoffs), round + (block.rows.count - 1) as f64),
        ) {
            return Ok(());
        }
        self.each().check_rows(block.rows, X::LEN, round.each(), payoffs)
    }

    #[inline(always)]
    pub fn each(&self) -> Checks<Each> {
        Checks {
            largest: self.largest,
            infinite: self.infinite,
            spread: self.spread.each(),
            ceiling: self.ceiling.each(),
        }
    }
}

impl Checks<Each> {
    #[inline(always)]
    pub fn load<X: Lanes>(&self) -> Checks<X> {
        Checks {
            largest: self.largest,
            infinite: self.infinite,
            spread: X::load(&self.spread),
            ceiling: X::load(&self.ceiling),
        }
    }

    /// Finds the first bad loss, and blames its lane.
    #[cold]
    pub fn check_rows(&self, rows: Rows, lanes: usize, rounds: Each, payoffs: bool) -> Result<()> {
        let (Self { largest, infinite, .. }, width) = (*self, rows.length / lanes);
        let mut gathered = memory::zeros(if lanes > 1 { width } else { 0 })?;
        for (row, lane) in (0..rows.count).flat_map(|row| (0..lanes).map(move |lane| (row, lane))) {
            let mut losses = rows.row(row);
            if lanes > 1 {
                copy_strided(&mut gathered, 1, &losses[lane..], lanes, width);
                losses = &gathered;
            }
            let checks = Checks { largest, infinite, spread: self.spread[lane], ceiling: self.ceiling[lane] };
            checks
                .check_row(losses, rounds[lane] as u64 + row as u64, payoffs)
                .map_err(|error| error.of_member(lane))?;
        }
        Ok(())
    }
}

impl Checks {
    pub const ANY_SIZE: Self =
        Self { largest: LARGEST_LOSS, infinite: true, spread: f64::INFINITY, ceiling: f64::INFINITY };

    fn check_row(&self, row: &[f64], round: u64, payoffs: bool) -> Result<()> {
        let interval = Interval::of(row);
        if self.admit(interval.negated_if(payoffs), round as f64) {
            return Ok(());
        }
        for (expert, &loss) in row.iter().enumerate() {
            self.check_loss(loss, round, expert, payoffs)?;
        }
        if interval.spread() > self.spread * SLACK {
            let position = |loss| row.iter().position(|&other| other == loss).unwrap_or(0);
            let (low, high, spread, scale) =
                (position(interval.low), position(interval.high), interval.spread(), self.spread);
            return Err(Error::in_round(
                round,
                format_args!(
                    "expert {high} and expert {low} are {spread:?} apart, but the rate is tuned for \
                     scale={scale:?}; pass a larger scale"
                ),
            ));
        }
        Ok(())
    }

    #[inline]
    pub fn check_loss(&self, loss: f64, round: u64, expert: usize, payoffs: bool) -> Result<()> {
        if self.holds(Interval::at(loss).negated_if(payoffs), round as f64)
            || (self.infinite && loss == f64::INFINITY)
        {
            return Ok(());
        }
        let (noun, shown) = if payoffs { ("payoff", -loss) } else { ("loss", loss) };
        let reason = match Some(self.ceiling).filter(|ceiling| ceiling.is_finite()) {
            _ if loss.is_nan() || loss == f64::NEG_INFINITY => String::new(),
            Some(scale) => format!(", but a bandit's {noun} must lie between 0 and scale={scale:?}"),
            None if loss == f64::INFINITY => {
                "; only Hedge and FixedShare with a given eta above 0 can rule an expert out".into()
            }
            None => ", too large to add up in float64".into(),
        };
        Err(Error::at(round, expert, format_args!("the {noun} is {shown:?}{reason}")))
    }
}
