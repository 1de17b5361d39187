//! Which losses a learner takes, and the message for one that it does not.

use crate::error::{Error, Result};
use crate::extent::Extent;
use crate::matrix::Block;

/// Rounding, in float32 above all, may stretch a spread of exactly `scale` by this factor.
const SLACK: f64 = 1.0 + 1e-6;

#[derive(Clone, Copy)]
pub struct Limits {
    /// Round t takes magnitudes up to `largest / (t + 1)`, so that no sum over the rounds overflows.
    pub largest: f64,
    /// Whether +inf may rule an expert out.
    pub infinite: bool,
    /// The widest spread within a round, if the rate was tuned for one.
    pub spread: f64,
    /// Bandits need every loss between 0 and this.
    pub ceiling: Option<f64>,
}

impl Limits {
    pub const FINITE: Self = Self { largest: 1e304, infinite: false, spread: f64::INFINITY, ceiling: None };

    #[inline(always)]
    fn holds(&self, extent: Extent, round: u64) -> bool {
        extent.magnitude() * (round + 1) as f64 <= self.largest
            && self.ceiling.is_none_or(|ceiling| extent.low >= 0.0 && extent.high <= ceiling * SLACK)
    }

    /// Whether all losses in `extent`, up to `round`, are surely good and finite.
    #[inline(always)]
    pub(crate) fn admit(&self, extent: Extent, round: u64) -> bool {
        self.holds(extent, round) && extent.spread() <= self.spread * SLACK
    }

    /// Checks a block whose first row is `round`. With `payoffs`, messages undo the negation.
    #[inline]
    pub(crate) fn check(&self, block: &Block, round: u64, payoffs: bool) -> Result<()> {
        if self.admit(block.extent, round + block.rows.count as u64 - 1) {
            return Ok(());
        }
        (0..block.rows.count)
            .try_for_each(|row| self.check_row(block.rows.row(row), round + row as u64, payoffs))
    }

    pub(crate) fn check_row(&self, row: &[f64], round: u64, payoffs: bool) -> Result<()> {
        let extent = Extent::of(row);
        if self.admit(extent, round) {
            return Ok(());
        }
        for (expert, &loss) in row.iter().enumerate() {
            self.check_loss(loss, round, expert, payoffs)?;
        }
        if extent.spread() > self.spread * SLACK {
            let position = |loss| row.iter().position(|&other| other == loss).unwrap_or(0);
            let (low, high, spread, scale) =
                (position(extent.low), position(extent.high), extent.spread(), self.spread);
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
    pub(crate) fn check_loss(&self, loss: f64, round: u64, expert: usize, payoffs: bool) -> Result<()> {
        if self.holds(Extent { low: loss, high: loss }, round) || (self.infinite && loss == f64::INFINITY) {
            return Ok(());
        }
        let (noun, shown) = if payoffs { ("payoff", -loss) } else { ("loss", loss) };
        let reason = match self.ceiling {
            _ if loss.is_nan() || loss == f64::NEG_INFINITY => String::new(),
            Some(scale) if payoffs => format!(
                ", but a bandit's losses must lie between 0 and scale={scale:?}; pass scale - payoff as the loss"
            ),
            Some(scale) => format!(", but a bandit's losses must lie between 0 and scale={scale:?}"),
            None if loss == f64::INFINITY => {
                "; only Hedge and FixedShare with a given eta can rule an expert out".into()
            }
            None => ", too large to add up in float64".into(),
        };
        Err(Error::at(round, expert, format_args!("the {noun} is {shown:?}{reason}")))
    }
}
