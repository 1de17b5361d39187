//! Fixed Share on linear weights, for a fixed rate and a floor alpha * prior of at least 1e-140.
//!
//! The state is the last round's posterior, unnormalised, and its sum. One sweep a round shares,
//! pays and multiplies, so that no round waits for a division.

use serde::Deserialize;

use super::ledger::tally;
use super::pace::{CAREFUL, Decay, MILD, Pace};
use super::prior::{PRIOR, Prior};
use super::rule::{
    ForecastFeedback, FullFeedback, Kept, Now, Number, Numbers, Outlook, Rule, Start, WEIGHT, column,
};
use crate::error::Result;
use crate::simd::{Lanes, rarely};
use crate::sweep::{At, Column, Dot, Experts, FOUR_VECTORS, Layout, Min, Sum, TWO_VECTORS, sweep};

pub(crate) const POSTERIOR: Column = column(1);
pub(crate) const ETA: Number = Number(0);
const ALPHA: Number = Number(1);
pub(crate) const POSTERIOR_SUM: Number = Number(2);
/// Sparse rounds leave this many times the prior out of [`POSTERIOR`], though not out of its sum.
pub(crate) const POSTERIOR_FLOOR: Number = Number(3);

/// Outside this range the mass is divided out, before products with it underflow or overflow.
const MASS: std::ops::Range<f64> = 1e-10..1e3;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spec {
    pub eta: f64,
    /// Without it, the share after t rounds is 1 / (t + 1).
    pub alpha: Option<f64>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct FixedShare {
    pub prior: Prior,
    scheduled: bool,
}

/// Weights of `keep * posterior + mass * share * prior`, which together come to `mass`.
#[derive(Clone, Copy, Default)]
pub(crate) struct Mixture<X> {
    keep: X,
    share: X,
    mass: X,
}

impl<X: Lanes> Mixture<X> {
    #[inline(always)]
    pub fn normalised(share: X, posterior_sum: X) -> Self {
        Self { keep: (-share + 1.0) / posterior_sum, share, mass: X::splat(1.0) }
    }

    /// It divides only where it must.
    #[inline(always)]
    fn new(share: X, posterior_sum: X) -> Self {
        let mut mixture = Self { keep: -share + 1.0, share, mass: posterior_sum };
        let stray = posterior_sum.below(MASS.start) | posterior_sum.above(MASS.end);
        if X::any(stray) {
            rarely();
            mixture.keep = X::select(stray, Self::normalised(share, posterior_sum).keep, mixture.keep);
            mixture.mass = posterior_sum.or_else(!stray, 1.0);
        }
        mixture
    }

    #[inline(always)]
    pub fn weight<L: Layout<X = X>>(self, at: &At<L>, prior: Prior) -> L::V {
        let (posterior, keep) = (at.get(POSTERIOR), L::spread(self.keep));
        if const { L::HELD > 0 } {
            // A short round waits for the last one's mass, so that comes in last.
            return L::spread(self.mass).mul_add(prior.at(at) * self.share, posterior * keep);
        }
        let floor = L::spread(self.mass * (self.share * prior.uniform));
        posterior.mul_add(keep, if prior.given { prior.at(at) * (self.mass * self.share) } else { floor })
    }
}

/// Multiplies weights by their decay. Gathers the posterior's sum, and the weighted sum of the losses.
#[inline(always)]
pub(crate) fn reweigh<L: Layout, const PACE: u8>(
    at: &mut At<L>,
    weight: L::V,
    loss: L::V,
    decay: Decay<L::X>,
) -> (Sum<L::V>, Dot<L::V>) {
    let posterior = weight * decay.of::<L, PACE>(loss);
    at.set(POSTERIOR, posterior);
    (Sum(posterior), Dot(weight, loss))
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Notes<X> {
    mixture: Mixture<X>,
    decay: Decay<X>,
    /// At the careful pace: the stretch's lowest loss, and whether it can stand in for each round's.
    low: X,
    is_mild: bool,
}

impl Rule for FixedShare {
    type Spec = Spec;
    const COLUMNS: &[(Column, Kept)] = &[PRIOR, (POSTERIOR, Kept::Saved("posterior"))];
    const NUMBERS: &[Kept] =
        &[Kept::Fixed, Kept::Fixed, Kept::Saved("posterior_sum"), Kept::Saved("posterior_floor")];

    fn new(spec: &Spec, start: &mut Start) -> Result<Self> {
        start.numbers[ETA] = spec.eta;
        start.numbers[ALPHA] = spec.alpha.unwrap_or(0.0);
        start.numbers[POSTERIOR_SUM] = 1.0;
        Ok(Self { prior: Prior::new(start)?, scheduled: spec.alpha.is_none() })
    }
}

/// The share that follows this many rounds, if none was given.
#[inline(always)]
pub(crate) fn scheduled_share<X: Lanes>(rounds: X) -> X {
    X::splat(1.0) / (rounds + 1.0)
}

impl FixedShare {
    #[inline(always)]
    fn share_after<X: Lanes>(self, rounds: X, numbers: &Numbers<X>) -> X {
        if self.scheduled {
            rarely();
            return scheduled_share(rounds);
        }
        numbers[ALPHA]
    }

    /// The part of a round's weights that comes from the prior. The first round's are all share.
    #[inline(always)]
    pub fn share_before<X: Lanes>(self, round: X, numbers: &Numbers<X>) -> X {
        self.share_after(round, numbers).or_else(round.above(0.0), 1.0)
    }

    /// The coming round's weights.
    #[inline(always)]
    fn mixture<X: Lanes>(self, now: &Now<Self, X>) -> Mixture<X> {
        let mut mixture =
            Mixture::new(self.share_before(now.round, &now.numbers), now.numbers[POSTERIOR_SUM]);
        if X::any(now.numbers[POSTERIOR_FLOOR].above(0.0)) {
            rarely();
            mixture.share = mixture.share + mixture.keep * now.numbers[POSTERIOR_FLOOR] / mixture.mass;
        }
        mixture
    }
}

impl FullFeedback for FixedShare {
    type Notes<X: Lanes> = Notes<X>;
    const IN_REGISTERS: usize = FOUR_VECTORS;
    const PACES: &[Pace] = Pace::FASTER;

    #[inline(always)]
    fn begin<L: Layout>(
        self,
        _: &mut Experts<L>,
        now: &mut Now<Self, L::X>,
        outlook: Outlook<L::X>,
    ) -> (Pace, usize) {
        let (eta, interval) = (now.numbers[ETA], outlook.interval);
        let (pace, decay) = Decay::plan(eta, interval, outlook.binary);
        let is_mild = L::X::all((eta * interval.spread()).below(MILD));
        now.notes = Notes { mixture: self.mixture(now), decay, low: interval.low, is_mild };
        (pace, outlook.rounds)
    }

    #[inline(always)]
    fn round<L: Layout, const PACE: u8>(self, experts: &mut Experts<L>, now: &mut Now<Self, L::X>) -> L::X {
        let Notes { mixture, mut decay, low, is_mild } = now.notes;
        if const { PACE == CAREFUL } {
            decay.shift = if is_mild {
                low
            } else {
                sweep!(experts, |at| Min(self.prior.only(at, at.loss(), f64::INFINITY)))
            };
        }
        let (sum, paid) = sweep!(experts, |at| {
            let (weight, mut loss) = (mixture.weight(at, self.prior), at.loss());
            tally(at, loss);
            if const { PACE == CAREFUL } {
                loss = self.prior.select(at, loss, L::spread(decay.shift));
            }
            reweigh::<L, PACE>(at, weight, loss, decay)
        });
        (now.numbers[POSTERIOR_SUM], now.numbers[POSTERIOR_FLOOR]) = (sum, L::X::splat(0.0));
        now.notes.mixture = Mixture::new(self.share_after(now.round + 1.0, &now.numbers), sum);
        let paid = paid / mixture.mass;
        if const { PACE == CAREFUL } {
            paid.or_else(decay.shift.below(f64::INFINITY), f64::NAN)
        } else {
            paid
        }
    }

    #[inline(always)]
    fn weigh<L: Layout>(self, experts: &mut Experts<L>, now: &Now<Self, L::X>, _: bool) {
        let mixture = self.mixture(now);
        sweep!(experts, |at| at.set(WEIGHT, mixture.weight(at, self.prior)));
    }
}

impl ForecastFeedback for FixedShare {
    const MIXES_IN_REGISTERS: usize = TWO_VECTORS;
}
