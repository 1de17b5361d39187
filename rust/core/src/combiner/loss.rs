//! How a forecast is scored against its outcome.

use crate::error::{Error, Result};
use crate::simd::Lanes;

#[derive(Clone, Copy, PartialEq)]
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
    pub(crate) fn given(self, outcome: f64) -> Curve {
        let (under, over) = match self {
            Self::Square => return Curve::Parabola,
            Self::Absolute => (-1.0, 1.0),
            Self::Percentage => (-1.0 / outcome.abs(), 1.0 / outcome.abs()),
            Self::Pinball { quantile } => (-quantile, 1.0 - quantile),
        };
        Curve::Corner { under, over, tie: if matches!(self, Self::Pinball { .. }) { under } else { 0.0 } }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Curve {
    Parabola,
    /// Two straight lines, with the slopes below the outcome, above it and at it.
    Corner {
        under: f64,
        over: f64,
        tie: f64,
    },
}

impl Curve {
    #[inline(always)]
    pub fn slope(self, error: f64) -> f64 {
        match self {
            Self::Parabola => error + error,
            Self::Corner { tie, .. } if error == 0.0 => tie,
            Self::Corner { under, over, .. } => std::hint::select_unpredictable(error > 0.0, over, under),
        }
    }

    #[inline(always)]
    pub fn loss<V: Lanes>(self, error: V) -> V {
        match self {
            Self::Parabola => error * error,
            Self::Corner { under, over, .. } => (error * under).max(error * over),
        }
    }
}
