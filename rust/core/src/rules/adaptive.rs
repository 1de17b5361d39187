//! What the rules that set their own rate have in common.
//!
//! The rate is a complexity over the summed gaps between the expected loss and the mix loss,
//! -(1/eta) ln E exp(-eta loss).

use super::exponential::infinite_if_nan;
use super::pace::{Decay, MILD, STRETCH, series};
use crate::input::Interval;
use crate::simd::math::ln_of_growth;
use crate::simd::{Lanes, exp, ln};
use crate::sweep::{At, Dot, Experts, Layout, Mask, Max, Min, Sum, sweep};

const INFINITY: f64 = f64::INFINITY;

/// What a sweep costs, in sweeps at a given rate.
pub const COST: usize = 2;

/// A learning rate that may be infinite.
#[derive(Clone, Copy)]
pub struct Rate<X: Lanes> {
    pub value: X,
    pub is_finite: Mask<X>,
}

impl<X: Lanes> Rate<X> {
    #[inline(always)]
    pub fn given(eta: X) -> Self {
        Self { value: eta, is_finite: eta.is_number() }
    }

    /// `complexity / gap_sum`, which is infinite until some round tells experts apart.
    #[inline(always)]
    pub fn adaptive(complexity: X, gap_sum: X) -> Self {
        Self { value: (complexity / gap_sum).min(X::splat(f64::MAX)), is_finite: gap_sum.above(0.0) }
    }

    #[inline(always)]
    pub fn finite_or(self, otherwise: f64) -> X {
        self.value.or_else(self.is_finite, otherwise)
    }

    /// How far from 0 the exponents of these losses can be, about their middle. The rate only falls.
    #[inline(always)]
    pub fn reach(self, losses: Interval<X>) -> X {
        (self.value * 0.5 * losses.spread()).or_else(self.value.below(f64::MAX), INFINITY)
    }

    /// The power that takes weights at this rate to the next round's is within this much of 1.
    #[inline(always)]
    pub fn greatest_fall(self, losses: Interval<X>, complexity: X) -> X {
        // By Hoeffding's lemma, eta times a round's gap is at most reach^2 / 2.
        self.reach(losses) * self.reach(losses) / (complexity * 2.0)
    }

    /// The lowest of these losses, if it can stand in for each round's own.
    #[inline(always)]
    pub fn mild_low(self, losses: Interval<X>) -> Option<X> {
        if X::all(self.reach(losses).below(MILD / 2.0)) { Some(losses.low) } else { None }
    }
}

/// For how many rounds a choice of pace should stand. The rate falls fastest in the first rounds.
#[inline(always)]
pub fn stretch<X: Lanes>(round: X) -> usize {
    (round.lowest() as usize + 1).min(STRETCH)
}

/// At a fast pace: some experts' exponents x, and their weights times x and times e^x - 1.
#[inline(always)]
pub fn small_terms<L: Layout, const PACE: u8>(weight: L::V, loss: L::V, decay: Decay<L::X>) -> [L::V; 3] {
    let exponent = decay.exponent::<L>(loss);
    let drift = weight * exponent;
    [exponent, drift, drift * const { series(PACE) }.slope(exponent)]
}

/// The round's gap, from the sum of the weights and of their last two [`small_terms`].
#[inline(always)]
pub fn small_gap<X: Lanes>(mass: X, drift: X, growth: X, eta: X) -> X {
    ((ln_of_growth(growth, mass) - drift / mass) * (X::splat(1.0) / eta)).max(X::splat(0.0))
}

/// The round's gap, from the expected loss beyond some level, and ln E exp(-eta (loss - level)).
#[inline(always)]
pub fn gap<X: Lanes>(excess: X, log_mixed: X, rate: Rate<X>) -> X {
    let gap = excess + (log_mixed / rate.value).or_else(rate.is_finite, 0.0);
    gap.or_else(gap.above(0.0), 0.0)
}

/// A round as a rule with log weights sees it.
pub struct Mix<X> {
    /// The expected loss, or NaN if every live expert's loss is infinite.
    pub paid: X,
    /// No live expert's loss is lower.
    pub low: X,
    pub gap: X,
}

/// Measures the present row against log weights, the largest of which is near 0. `book` may change them.
#[inline(always)]
pub fn measure<L: Layout>(
    experts: &mut Experts<L>,
    rate: Rate<L::X>,
    mild_low: Option<L::X>,
    log_weight: impl Fn(&At<L>) -> L::V + Copy + Sync,
    book: impl Fn(&mut At<L>) + Copy + Sync,
) -> Mix<L::X> {
    let eta = rate.finite_or(0.0);
    let (low, top) = if let Some(low) = mild_low {
        (low, L::X::splat(0.0))
    } else {
        let low = sweep!(experts, |at| Min(at.loss().or_else(log_weight(at).above(-INFINITY), INFINITY)));
        (low, sweep!(experts, |at| Max(log_weight(at) - (live_loss(at, log_weight(at), low) - low) * eta)))
    };
    let (mass, paid, excess, mixed) = sweep!(experts, |at| {
        let score = log_weight(at);
        let (weight, loss) = (exp(score), live_loss(at, score, low));
        // Not fused: at a huge rate it must round as the top did.
        let mixed = exp(score - (loss - low) * eta - top);
        book(at);
        (Sum(weight), Dot(weight, loss), Dot(weight, loss - low), Sum(mixed))
    });
    let paid = infinite_if_nan(paid / mass).or_else(low.below(INFINITY), f64::NAN);
    Mix { paid, low, gap: gap(excess / mass, top + ln(mixed / mass), rate) }
}

/// The loss of each expert whose log weight is finite, and `low` for the others.
#[inline(always)]
pub fn live_loss<L: Layout>(at: &At<L>, log_weight: L::V, low: L::X) -> L::V {
    L::V::select(log_weight.above(-INFINITY), at.loss(), L::spread(low))
}
