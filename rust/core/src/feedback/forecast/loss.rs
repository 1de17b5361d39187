//! How a forecast is scored against its outcome.

use crate::input::Interval;
use crate::simd::{Lanes, ln};
use crate::sweep::Layout;

/// Log loss takes no probability to be nearer than this to 0 or 1, so a sure forecast that fails has a
/// finite cost. Any nearer, and rounding would decide the slope.
const LEAST_CHANCE: f64 = 1e-6;
/// Its slope takes no expert to be more than this many times as right as the mix. A regret is that
/// ratio less 1, and one of a million would stall a learner that sets its own rate.
const LARGEST_RATIO: f64 = 100.0;

#[derive(Clone, Copy, Debug, PartialEq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ForecastLoss {
    Square,
    Absolute,
    Percentage,
    Pinball,
    Log,
}

impl ForecastLoss {
    /// The loss for one outcome, as a function of the error. A caller who knows that it is not the
    /// log loss is spared that code.
    #[inline(always)]
    pub(crate) fn given<X: Lanes>(self, outcome: X, quantile: X, may_be_log: bool) -> Curve<X> {
        let (under, over) = match self {
            Self::Log if may_be_log => return Curve::Logarithm { sign: X::splat(1.0) - outcome * 2.0 },
            Self::Square | Self::Log => return Curve::Parabola,
            Self::Absolute => (X::splat(-1.0), X::splat(1.0)),
            Self::Percentage => (X::splat(-1.0) / outcome.abs(), X::splat(1.0) / outcome.abs()),
            Self::Pinball => (-quantile, -quantile + 1.0),
        };
        Curve::Corner { under, over, tie: if self == Self::Pinball { under } else { X::splat(0.0) } }
    }

    /// What is predicted from a mix of forecasts: under log loss, the probability that is scored.
    #[inline(always)]
    pub(crate) fn prediction<X: Lanes>(self, mix: X) -> X {
        if self == Self::Log { X::select(mix.is_number(), unsure(mix), mix) } else { mix }
    }
}

#[inline(always)]
fn unsure<V: Lanes>(chance: V) -> V {
    chance.max(V::splat(LEAST_CHANCE)).min(V::splat(1.0 - LEAST_CHANCE))
}

/// The probability that a forecast with this error gave to the outcome.
#[inline(always)]
fn likelihood<V: Lanes>(error: V) -> V {
    unsure(V::splat(1.0) - error.abs())
}

#[derive(Clone, Copy)]
pub(crate) enum Curve<V> {
    Parabola,
    /// Two straight lines, with the slopes below the outcome, above it and at it.
    Corner {
        under: V,
        over: V,
        tie: V,
    },
    /// The sign is the slope's: 1 for an outcome of 0, and -1 for an outcome of 1.
    Logarithm {
        sign: V,
    },
}

impl<V: Lanes> Curve<V> {
    /// The same curve, for each expert.
    #[inline(always)]
    pub fn spread<L: Layout<X = V>>(self) -> Curve<L::V> {
        match self {
            Self::Parabola => Curve::Parabola,
            Self::Corner { under, over, tie } => {
                Curve::Corner { under: L::spread(under), over: L::spread(over), tie: L::spread(tie) }
            }
            Self::Logarithm { sign } => Curve::Logarithm { sign: L::spread(sign) },
        }
    }

    /// At the error of a mix of forecasts, whose own errors have this interval.
    #[inline(always)]
    pub fn slope(self, error: V, errors: Interval<V>) -> V {
        match self {
            Self::Parabola => error + error,
            Self::Corner { under, over, tie } => {
                V::select(error.is(0.0), tie, V::select(error.above(0.0), over, under))
            }
            Self::Logarithm { sign } => {
                let best = likelihood(errors.low.abs().min(errors.high.abs()));
                sign / likelihood(error).max(best * (1.0 / LARGEST_RATIO))
            }
        }
    }

    #[inline(always)]
    pub fn loss(self, error: V) -> V {
        match self {
            Self::Parabola => error * error,
            Self::Corner { under, over, .. } => (error * under).max(error * over),
            Self::Logarithm { .. } => log_loss(error),
        }
    }
}

/// Out of line, so that the other losses keep their vectors in the registers that `ln` needs.
#[cold]
#[inline(never)]
fn log_loss<V: Lanes>(error: V) -> V {
    V::enter(
        #[inline(always)]
        || -ln(likelihood(error)),
    )
}
