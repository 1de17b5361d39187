//! How much arithmetic exp(-eta loss) needs in a stretch of rounds. Each pace is accurate where it is chosen.

use crate::input::Interval;
use crate::simd::math::{SLIGHT, SMALL, Series, TINY};
use crate::simd::{Lanes, exp};
use crate::sweep::Layout;

/// Up to this eta * spread, a stretch's lowest loss can stand in for each round's without underflow.
pub const MILD: f64 = 30.0;
/// A fast pace multiplies a loss by eta before it subtracts the shift, which may cost this many ulps.
pub const LARGEST_INTERCEPT: f64 = 1e3;
/// With more halvings, the full exponential would be as cheap.
const MOST_HALVINGS: usize = 3;
/// The most rounds in a stretch.
pub const STRETCH: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    /// Every loss is 0 or 1, so there are only two exponentials.
    Binary,
    /// Exponents stay within [`TINY`].
    Gentle,
    /// Exponents stay within [`SLIGHT`].
    Steady,
    /// Exponents stay within [`SMALL`], perhaps after some halvings, which squaring then undoes.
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

    /// The cheapest pace that takes exponents as large as every learner's `reach`.
    #[inline(always)]
    pub fn reaching<X: Lanes>(reach: X) -> Self {
        if X::all(reach.at_most(X::splat(TINY.reach))) {
            Self::Gentle
        } else if X::all(reach.at_most(X::splat(SLIGHT.reach))) {
            Self::Steady
        } else if X::all(reach.at_most(X::splat(SMALL.reach))) {
            Self::Brisk
        } else {
            Self::Careful
        }
    }
}

/// The polynomial of the gentle, the steady or the brisk pace.
pub const fn series(pace: u8) -> Series {
    match pace {
        GENTLE => TINY,
        STEADY => SLIGHT,
        _ => SMALL,
    }
}

/// The factor exp(-eta (loss - shift)).
#[derive(Clone, Copy, Default)]
pub struct Decay<X> {
    pub eta: X,
    pub shift: X,
    /// At the binary pace, the factors for 0 and for 1.
    ends: [X; 2],
    halvings: usize,
    /// At a fast pace, the halved exponent is `slope * loss + intercept`.
    slope: X,
    intercept: X,
}

impl<X: Lanes> Decay<X> {
    #[inline(always)]
    pub fn new(eta: X, shift: X) -> Self {
        Self { eta, shift, ends: [X::splat(0.0); 2], halvings: 0, slope: -eta, intercept: eta * shift }
    }

    /// The cheapest pace that suits every learner, and the decay about the middle of their losses.
    #[inline(always)]
    pub fn plan(eta: X, interval: Interval<X>, binary: bool) -> (Pace, Self) {
        let (mut decay, reach) = (Self::new(eta, interval.middle()), eta * 0.5 * interval.spread());
        let pace = if binary && X::all(reach.below(MILD / 2.0)) {
            decay.ends = [exp(reach), exp(-reach)];
            Pace::Binary
        } else if X::any(decay.intercept.abs().above(LARGEST_INTERCEPT)) {
            Pace::Careful
        } else {
            let mut reach = reach;
            while decay.halvings < MOST_HALVINGS && X::any(reach.above(SMALL.reach)) {
                (reach, decay.slope, decay.intercept) =
                    (reach * 0.5, decay.slope * 0.5, decay.intercept * 0.5);
                decay.halvings += 1;
            }
            Pace::reaching(reach)
        };
        (pace, decay)
    }

    /// The same plan, for a rate that has fallen since.
    #[inline(always)]
    pub fn slowed_to(self, eta: X) -> Self {
        let halved = eta * (1.0 / f64::from(1 << self.halvings));
        Self { eta, slope: -halved, intercept: halved * self.shift, ..self }
    }

    /// The exponent at a fast pace.
    #[inline(always)]
    pub fn exponent<L: Layout<X = X>>(self, loss: L::V) -> L::V {
        loss.mul_add(L::spread(self.slope), L::spread(self.intercept))
    }

    #[inline(always)]
    pub fn of<L: Layout<X = X>, const PACE: u8>(self, loss: L::V) -> L::V {
        if const { PACE == BINARY } {
            return L::V::select(loss.above(0.5), L::spread(self.ends[1]), L::spread(self.ends[0]));
        } else if const { PACE == CAREFUL } {
            return exp((loss - self.shift) * -self.eta);
        }
        let mut factor = const { series(PACE) }.exp(self.exponent::<L>(loss));
        if const { PACE == BRISK } {
            for _ in 0..self.halvings {
                factor = factor * factor;
            }
        }
        factor
    }
}
