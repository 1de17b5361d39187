//! Hedge with a fixed rate: weights proportional to prior times exp(-eta L).
//!
//! The ledger is the only state. A careful round takes the weights from it. At a faster pace they
//! are taken from it once for each stretch, and multiplied from round to round.

use serde::Deserialize;

use super::exponential::{Scores, can_book_plainly, infinite_if_nan};
use super::ledger::tally;
use super::pace::{CAREFUL, Decay, Pace, STRETCH};
use super::prior::{LogPrior, PRIOR};
use super::rule::{
    ForecastFeedback, FullFeedback, Kept, Now, Number, Outlook, Rule, Separable, Start, WEIGHT,
};
use crate::error::Result;
use crate::simd::Lanes;
use crate::sweep::{Column, Dot, Experts, FOUR_VECTORS, Layout, Sum, TWO_VECTORS, sweep};

pub(crate) const ETA: Number = Number(0);

/// How far a stretch may move a log weight.
const DRIFT: f64 = 150.0;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spec {
    /// From 0 to infinity, for which the largest float stands in.
    pub eta: f64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Hedge {
    pub prior: LogPrior,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Notes<X> {
    decay: Decay<X>,
    /// What the weights of the last round were relative to, and their sum.
    scores: Scores<X>,
    mass: X,
}

impl Rule for Hedge {
    type Spec = Spec;
    const COLUMNS: &[(Column, Kept)] = &[PRIOR, (WEIGHT, Kept::Scratch)];
    const NUMBERS: &[Kept] = &[Kept::Fixed];

    fn new(spec: &Spec, start: &mut Start) -> Result<Self> {
        start.numbers[ETA] = spec.eta.min(f64::MAX);
        Ok(Self { prior: LogPrior::new(start)? })
    }
}

impl FullFeedback for Hedge {
    type Notes<X: Lanes> = Notes<X>;
    const IN_REGISTERS: usize = FOUR_VECTORS;
    const PACES: &[Pace] = Pace::FASTER;

    #[inline(always)]
    fn begin<L: Layout>(
        self,
        experts: &mut Experts<L>,
        now: &mut Now<Self, L::X>,
        outlook: Outlook<L::X>,
    ) -> (Pace, usize) {
        let eta = now.numbers[ETA];
        if outlook.rounds == 1 || !(outlook.binary || can_book_plainly(eta, outlook.interval)) {
            return (Pace::Careful, outlook.rounds);
        }
        let (pace, decay) = Decay::plan(eta, outlook.interval, outlook.binary);
        if pace == Pace::Careful {
            return (pace, outlook.rounds);
        }
        let mut scores = Scores::find(experts, eta, self.prior, false);
        sweep!(experts, |at| _ = scores.start_stretch(at, self.prior));
        // Each round, the first too, starts by moving the top.
        scores.top = scores.top + eta * decay.shift;
        (now.notes.decay, now.notes.scores) = (decay, scores);
        let rounds = (2.0 * DRIFT / (eta * outlook.interval.spread()).highest()) as usize;
        (pace, rounds.min(STRETCH))
    }

    #[inline(always)]
    fn round<L: Layout, const PACE: u8>(self, experts: &mut Experts<L>, now: &mut Now<Self, L::X>) -> L::X {
        if const { PACE == CAREFUL } {
            let scores = Scores::find(experts, now.numbers[ETA], self.prior, false);
            let (mass, paid) = scores.play(experts, self.prior);
            (now.notes.scores, now.notes.mass) = (scores, mass);
            return paid;
        }
        let decay = now.notes.decay;
        let (mass, paid) = sweep!(experts, |at| {
            let (weight, loss) = (at.get(WEIGHT), at.loss());
            tally(at, loss);
            at.set(WEIGHT, weight * decay.of::<L, PACE>(loss));
            (Sum(weight), Dot(weight, loss))
        });
        (now.notes.scores.top, now.notes.mass) = (now.notes.scores.top - decay.eta * decay.shift, mass);
        // A tile may have no weight left, and is then ignored.
        paid / mass
    }

    #[inline(always)]
    fn weigh<L: Layout>(self, experts: &mut Experts<L>, now: &Now<Self, L::X>, sleepers: bool) {
        Scores::new(now.numbers[ETA], false).weigh(experts, self.prior, sleepers);
    }

    #[inline(always)]
    fn show<L: Layout, const PACE: u8>(self, experts: &mut Experts<L>, now: &Now<Self, L::X>) {
        // At a fast pace they are there already.
        if const { PACE == CAREFUL } {
            self.weigh(experts, now, false);
        }
    }
}

impl ForecastFeedback for Hedge {
    const MIXES_IN_REGISTERS: usize = TWO_VECTORS;
}

/// Some experts' total weight, on the scale that `scores` sets, and their weighted mean loss.
#[derive(Clone, Copy, Default)]
pub(crate) struct Weighed {
    scores: Scores<f64>,
    mass: f64,
    /// NaN if every one of them that had weight is now ruled out.
    mean_loss: f64,
}

impl Separable for Hedge {
    type Report = Weighed;

    #[inline(always)]
    fn report<X: Lanes>(now: &Now<Self, X>, paid: X) -> Weighed {
        let scores = now.notes.scores.of_a_lone_learner();
        Weighed { scores, mass: now.notes.mass.lane(0), mean_loss: paid.lane(0) }
    }

    fn merge(left: Weighed, right: Weighed) -> Weighed {
        if left.mass == 0.0 || right.mass == 0.0 {
            return if left.mass == 0.0 { right } else { left };
        }
        let (ours, theirs) = (left.scores, right.scores);
        let lead =
            ours.eta * ((theirs.level - ours.level) + (theirs.rest - ours.rest)) + (ours.top - theirs.top);
        let (heavy, light) = if lead >= 0.0 { (left, right) } else { (right, left) };
        let light_mass = light.mass * (-lead.abs()).exp();
        let mass = heavy.mass + light_mass;
        let mean_loss = heavy.mass / mass * heavy.mean_loss + light_mass / mass * light.mean_loss;
        let survivors = !(left.mean_loss.is_nan() && right.mean_loss.is_nan());
        Weighed {
            scores: heavy.scores,
            mass,
            mean_loss: infinite_if_nan(mean_loss).or_else(survivors, f64::NAN),
        }
    }

    fn paid(report: Weighed) -> f64 {
        report.mean_loss
    }
}
