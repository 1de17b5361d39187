//! How much arithmetic exp(-eta loss) needs in a stretch of rounds. Each pace is accurate where it is chosen.

use crate::input::Interval;
use crate::simd::math::{SLIGHT, SMALL, TINY, exp_slight, exp_small, exp_tiny};
use crate::simd::{Lanes, exp};
use crate::sweep::Layout;

/// Up to this eta * spread, a stretch's lowest loss can stand in for each round's without underflow.
pub const MILD: f64 = 30.0;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    /// Every loss is 0 or 1, so there are only two exponentials.
    Binary,
    /// Exponents stay within [`TINY`].
    Gentle,
    /// Exponents stay within [`SLIGHT`].
    Steady,
    /// Exponents stay within [`SMALL`].
    Brisk,
    /// Any losses at all. A rule must take this pace whatever it chose.
    Careful,
}

pub const BINARY: u8 = Pace::Binary as u8;
pub const GENTLE: u8 = Pace::Gentle as u8;
pub const STEADY: u8 = Pace::Steady as u8;
pub const BRISK: u8 = Pace::Brisk as u8;
pub const CAREFUL: u8 = Pace::Careful as u8;

impl Pace {
    pub const FASTER: &[Self] = &[Self::Binary, Self::Gentle, Self::Steady, Self::Brisk];

    pub const fn is_among(self, paces: &[Self]) -> bool {
        let [first, rest @ ..] = paces else { return false };
        *first as u8 == self as u8 || self.is_among(rest)
    }
}

/// The factor exp(-eta (loss - shift)).
#[derive(Clone, Copy, Default)]
pub struct Decay<X> {
    pub eta: X,
    pub shift: X,
    /// At the binary pace, the factors for 0 and for 1.
    ends: [X; 2],
}

impl<X: Lanes> Decay<X> {
    #[inline(always)]
    pub fn new(eta: X, shift: X) -> Self {
        Self { eta, shift, ends: [X::splat(0.0); 2] }
    }

    /// The cheapest pace that suits every learner, and the decay about the middle of their losses.
    #[inline(always)]
    pub fn plan(eta: X, interval: Interval<X>, binary: bool) -> (Pace, Self) {
        let (mut decay, reach) = (Self::new(eta, interval.middle()), eta * 0.5 * interval.spread());
        let pace = if binary && X::all(reach.below(MILD / 2.0)) {
            decay.ends = [exp(reach), exp(-reach)];
            Pace::Binary
        } else if X::all(reach.at_most(X::splat(TINY))) {
            Pace::Gentle
        } else if X::all(reach.at_most(X::splat(SLIGHT))) {
            Pace::Steady
        } else if X::all(reach.at_most(X::splat(SMALL))) {
            Pace::Brisk
        } else {
            Pace::Careful
        };
        (pace, decay)
    }

    #[inline(always)]
    pub fn of<L: Layout<X = X>, const PACE: u8>(self, loss: L::V) -> L::V {
        let exponent = (loss - L::spread(self.shift)) * L::spread(-self.eta);
        match PACE {
            BINARY => L::V::select(loss.above(0.5), L::spread(self.ends[1]), L::spread(self.ends[0])),
            GENTLE => exp_tiny(exponent),
            STEADY => exp_slight(exponent),
            BRISK => exp_small(exponent),
            _ => exp(exponent),
        }
    }
}
