//! How a forecast is scored against its outcome.

use crate::error::{Error, Result};
use crate::simd::Lanes;
use crate::sweep::Layout;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ForecastLoss {
    Square,
    Absolute,
    Percentage,
    Pinball { quantile: f64 },
}

impl ForecastLoss {
    pub fn named(name: &str, quantile: f64) -> Result<Self> {
        match name {
            "square" => Ok(Self::Square),
            "absolute" => Ok(Self::Absolute),
            "percentage" => Ok(Self::Percentage),
            "pinball" => Ok(Self::Pinball { quantile }),
            _ => Err(Error::Invalid(format!("there is no loss named {name:?}"))),
        }
    }

    /// The loss for one outcome, as a function of the error.
    #[inline(always)]
    pub(crate) fn given<X: Lanes>(self, outcome: X) -> Curve<X> {
        let (under, over) = match self {
            Self::Square => return Curve::Parabola,
            Self::Absolute => (X::splat(-1.0), X::splat(1.0)),
            Self::Percentage => (X::splat(-1.0) / outcome.abs(), X::splat(1.0) / outcome.abs()),
            Self::Pinball { quantile } => (X::splat(-quantile), X::splat(1.0 - quantile)),
        };
        Curve::Corner {
            under,
            over,
            tie: if matches!(self, Self::Pinball { .. }) { under } else { X::splat(0.0) },
        }
    }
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
}

impl<V: Lanes> Curve<V> {
    /// The same curve, for each expert.
    #[inline(always)]
    pub fn spread<L: Layout<X = V>>(self) -> Curve<L::V> {
        let Self::Corner { under, over, tie } = self else { return Curve::Parabola };
        Curve::Corner { under: L::spread(under), over: L::spread(over), tie: L::spread(tie) }
    }

    #[inline(always)]
    pub fn slope(self, error: V) -> V {
        match self {
            Self::Parabola => error + error,
            Self::Corner { under, over, tie } => {
                V::select(error.is(0.0), tie, V::select(error.above(0.0), over, under))
            }
        }
    }

    #[inline(always)]
    pub fn loss(self, error: V) -> V {
        match self {
            Self::Parabola => error * error,
            Self::Corner { under, over, .. } => (error * under).max(error * over),
        }
    }
}
