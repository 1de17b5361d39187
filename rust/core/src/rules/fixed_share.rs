//! Fixed Share on linear weights, for a fixed rate and a floor alpha * prior of at least 1e-140.
//!
//! One sweep a round shares, pays and multiplies. The weights are left unnormalised, so that no
//! round waits for a division: expert i's is `keep * posterior[i] + mass * share * prior[i]`, and
//! together they come to `mass`.

use super::prior::Prior;
use crate::error::Result;
use crate::extent::Extent;
use crate::ledger::tally;
use crate::rule::{CAREFUL, Pace, Rule, Scalars, Settings};
use crate::simd::{At, Column, Lanes, Min, Shape, Sum, Team, rarely, sweep};
use crate::table::Table;

const POSTERIOR: Column = Column::StateA;
/// Outside this range the mass is divided out, before products with it underflow or overflow.
const MASS: std::ops::Range<f64> = 1e-10..1e3;
/// Up to this eta * spread, a block's lowest loss can stand in for each row's without underflow.
const SHARED_SHIFT: f64 = 30.0;

/// The share that follows round t: a constant, or 1 / (t + 2) with rounds counted from 0.
#[derive(Clone, Copy)]
pub struct Alpha(pub Option<f64>);

impl Alpha {
    #[inline(always)]
    pub fn after(self, round: u64) -> f64 {
        match self.0 {
            Some(alpha) => alpha,
            None => {
                rarely();
                1.0 / (round + 2) as f64
            }
        }
    }
}

#[derive(Clone, Copy)]
pub struct FixedShare {
    eta: f64,
    alpha: Alpha,
    prior: Prior,
    keep: f64,
    share: f64,
    mass: f64,
    extent: Extent,
}

impl FixedShare {
    pub fn new(settings: &Settings, table: &mut Table) -> Result<Self> {
        let (eta, alpha, prior) =
            (settings.require("eta")?, Alpha(settings.get("alpha")), Prior::new(settings, table)?);
        Ok(Self { eta, alpha, prior, keep: 0.0, share: 1.0, mass: 1.0, extent: Extent::EMPTY })
    }

    #[inline(always)]
    fn weight<S: Shape>(&self, at: &At<S>) -> S::V {
        S::V::splat(self.mass).mul_add(self.prior.at(at) * self.share, at.get(POSTERIOR) * self.keep)
    }
}

impl Rule for FixedShare {
    type Report = f64;
    const STATE: &'static [(&'static str, Column)] = &[("posterior", POSTERIOR)];
    const IN_REGISTERS: bool = true;
    const FASTEST: Pace = Pace::Gentle;

    #[inline(always)]
    fn begin<S: Shape>(&mut self, _: &mut Team<S>, extent: Extent, _: usize) -> Pace {
        self.extent = extent;
        Pace::for_rate(self.eta, extent)
    }

    #[inline(always)]
    fn round<S: Shape, const PACE: u8>(&mut self, team: &mut Team<S>, round: u64) -> f64 {
        let rule = *self;
        let shift = if PACE != CAREFUL {
            rule.extent.middle()
        } else if rule.eta * rule.extent.spread() <= SHARED_SHIFT {
            rule.extent.low
        } else {
            sweep!(team, |at| Min(rule.prior.only(at, at.loss(), f64::INFINITY)))
        };
        let (mass, paid) = sweep!(team, |at| {
            let (weight, mut loss) = (rule.weight(at), at.loss());
            tally(at, loss);
            if PACE == CAREFUL {
                loss = rule.prior.only(at, loss, shift);
            }
            let posterior = weight * Pace::exp::<_, PACE>((loss - shift) * -rule.eta);
            at.set(POSTERIOR, posterior);
            (Sum(posterior), Sum(weight * loss))
        });
        self.share = rule.alpha.after(round);
        (self.keep, self.mass) = (1.0 - self.share, mass);
        if !MASS.contains(&mass) {
            rarely();
            (self.keep, self.mass) = (self.keep / mass, 1.0);
        }
        if PACE == CAREFUL && shift == f64::INFINITY { f64::NAN } else { paid / rule.mass }
    }

    #[inline(always)]
    fn weigh<S: Shape>(&self, team: &mut Team<S>, _: u64, _: bool) {
        let rule = *self;
        sweep!(team, |at| at.set(Column::Work, rule.weight(at)));
    }

    fn scalars(&mut self) -> Scalars<'_> {
        vec![("keep", &mut self.keep), ("share", &mut self.share), ("mass", &mut self.mass)]
    }
}
