//! Hedge with a fixed rate: weights proportional to prior times exp(-eta L).
//!
//! The ledger is the only state. A careful round takes the weights from it. At a faster pace they
//! are taken from it once for each stretch, and multiplied from round to round.

use super::exponential::{Scores, infinite_if_nan};
use super::prior::LogPrior;
use crate::error::Result;
use crate::extent::Extent;
use crate::ledger::{tally, tally_exactly};
use crate::rule::{CAREFUL, Pace, Report, Rule, Settings};
use crate::simd::{Any, Column, Lanes, Shape, Sum, Team, exp, sweep};
use crate::table::{Columns, Table};

const WEIGHT: Column = Column::Work;
/// A stretch moves a log weight by at most 89. One below this can neither matter nor turn subnormal.
const NEGLIGIBLE: f64 = -500.0;
/// A fast pace books losses plainly, which is accurate while eta |loss| is at most this.
const PLAIN: f64 = 4.0;
/// Weights grow during a stretch, and their products with losses up to this cannot overflow.
const MODERATE: f64 = 1e200;

#[derive(Clone, Copy)]
pub struct Hedge {
    prior: LogPrior,
    /// What the present stretch's weights are relative to.
    scores: Scores,
    middle: f64,
}

impl Hedge {
    pub fn new(settings: &Settings, table: &mut Table) -> Result<Self> {
        let scores = Scores { eta: settings.require("eta")?, ..Scores::default() };
        Ok(Self { prior: LogPrior::new(settings, table)?, scores, middle: 0.0 })
    }
}

impl Rule for Hedge {
    type Report = Weighed;
    const SCRATCH: Columns = Columns::of(&[WEIGHT]);
    const IN_REGISTERS: bool = true;
    const FASTEST: Pace = Pace::Gentle;
    const STRETCH: usize = 256;

    #[inline(always)]
    fn begin<S: Shape>(&mut self, team: &mut Team<S>, extent: Extent, rounds: usize) -> Pace {
        let (eta, prior) = (self.scores.eta, self.prior);
        let pace = Pace::for_rate(eta, extent);
        if rounds == 1 || pace == Pace::Careful || extent.magnitude() > (PLAIN / eta).min(MODERATE) {
            return Pace::Careful;
        }
        let scores = Scores::find(team, eta, prior, false);
        sweep!(team, |at| {
            let score = scores.at(at, prior, false);
            at.set(WEIGHT, exp(score).or_else(score.above(NEGLIGIBLE), 0.0));
        });
        (self.scores, self.middle) = (scores, extent.middle());
        pace
    }

    #[inline(always)]
    fn round<S: Shape, const PACE: u8>(&mut self, team: &mut Team<S>, _: u64) -> Weighed {
        let Self { prior, scores, middle } = *self;
        if PACE == CAREFUL {
            let scores = Scores::find(team, scores.eta, prior, false);
            let (mass, paid, survivors) = sweep!(team, |at| {
                let live = scores.gap(at, prior, false).below(f64::INFINITY);
                let (weight, loss) = (exp(scores.at(at, prior, false)), at.loss());
                tally_exactly(at, loss);
                (Sum(weight), Sum(weight * loss.or_else(live, 0.0)), Any(live & loss.below(f64::INFINITY)))
            });
            return Weighed { scores, mass, mean_loss: infinite_if_nan(paid / mass), survivors };
        }
        let (mass, paid) = sweep!(team, |at| {
            let (weight, loss) = (at.get(WEIGHT), at.loss());
            tally(at, loss);
            at.set(WEIGHT, weight * Pace::exp::<_, PACE>((loss - middle) * -scores.eta));
            (Sum(weight), Sum(weight * loss))
        });
        self.scores.top -= scores.eta * middle;
        Weighed { scores, mass, mean_loss: paid / mass, survivors: true }
    }

    #[inline(always)]
    fn weigh<S: Shape>(&self, team: &mut Team<S>, _: u64, sleepers: bool) {
        Scores::weigh(team, self.scores.eta, self.prior, sleepers);
    }
}

/// Some experts' total weight, on the scale that `scores` sets, and their weighted mean loss.
#[derive(Clone, Copy, Default)]
pub struct Weighed {
    scores: Scores,
    mass: f64,
    mean_loss: f64,
    survivors: bool,
}

impl Report for Weighed {
    const MERGES: bool = true;

    #[inline(always)]
    fn paid(self) -> f64 {
        if self.survivors { self.mean_loss } else { f64::NAN }
    }

    fn merge(self, other: Self) -> Self {
        if self.mass == 0.0 || other.mass == 0.0 {
            return if self.mass == 0.0 { other } else { self };
        }
        let (ours, theirs) = (self.scores, other.scores);
        let lead =
            ours.eta * ((theirs.level - ours.level) + (theirs.rest - ours.rest)) + (ours.top - theirs.top);
        let (heavy, light) = if lead >= 0.0 { (self, other) } else { (other, self) };
        let light_mass = light.mass * (-lead.abs()).exp();
        let mass = heavy.mass + light_mass;
        let mean_loss = heavy.mass / mass * heavy.mean_loss + light_mass / mass * light.mean_loss;
        let survivors = self.survivors || other.survivors;
        Self { scores: heavy.scores, mass, mean_loss: infinite_if_nan(mean_loss), survivors }
    }
}
