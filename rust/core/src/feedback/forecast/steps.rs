//! The sweeps of a combiner's round: wake, mix and charge.

use super::guard::{self, RECENT_ERROR};
use super::loss::Curve;
use crate::input::Interval;
use crate::rules::rule::{CONFIDENCE, WEIGHT};
use crate::simd::{Lanes, rarely};
use crate::sweep::{At, CHARGE, Experts, Layout, Max, Min, Sum, Terms, sweep};

#[derive(Clone, Copy)]
pub(super) struct Options {
    pub sleepers: bool,
    pub guarded: bool,
    /// Whether the guard may lower anyone's confidence in this round.
    pub muting: bool,
    pub gradient: bool,
}

/// One round's combination.
#[derive(Clone, Copy)]
pub(super) struct Mixed<X> {
    /// NaN if everyone is asleep.
    pub prediction: X,
    /// The sum of the weights in [`WEIGHT`].
    pub mass: X,
    pub forecasts: Interval<X>,
}

type Sums<V> = (Sum<V>, Sum<V>, Min<V>, Max<V>);

impl Options {
    #[inline(always)]
    fn has_confidences(self) -> bool {
        self.sleepers || self.muting
    }

    /// `value` for the experts who are awake, and `otherwise` for the rest.
    #[inline(always)]
    fn if_awake<L: Layout>(self, at: &At<L>, value: L::V, otherwise: L::V) -> L::V {
        if self.sleepers { L::V::select(at.get(CONFIDENCE).above(0.0), value, otherwise) } else { value }
    }

    /// Sets each expert's confidence: as given, or 1, and 0 if their forecast is missing. With a guard,
    /// returns the least recent error among the awake.
    #[inline(always)]
    pub fn wake<L: Layout>(self, experts: &mut Experts<L>, awake: Option<&[f64]>) -> L::X {
        sweep!(experts, |at| {
            let given = if let Some(awake) = awake { at.read(awake) } else { L::V::splat(1.0) };
            let confidence = given.or_else(at.input().is_number(), 0.0);
            at.set(CONFIDENCE, confidence);
            Min(if self.guarded {
                at.get(RECENT_ERROR).or_else(confidence.above(0.0), f64::INFINITY)
            } else {
                confidence
            })
        })
    }

    /// Scales the weights by the confidences, which the guard lowers first, and takes their mean forecast.
    #[inline(always)]
    pub fn mix<L: Layout>(self, experts: &mut Experts<L>, tolerance: L::X) -> Mixed<L::X> {
        let mut sums = sweep!(experts, |at| {
            if self.muting {
                let mut confidence = guard::volume(L::spread(tolerance), at.get(RECENT_ERROR));
                if self.sleepers {
                    // However muted, an expert stays awake.
                    let muted = (confidence * at.get(CONFIDENCE)).max(L::V::splat(f64::MIN_POSITIVE));
                    confidence = self.if_awake(at, muted, L::V::splat(0.0));
                }
                at.set(CONFIDENCE, confidence);
            }
            if self.has_confidences() {
                at.set(WEIGHT, at.get(WEIGHT) * at.get(CONFIDENCE));
            }
            self.weighted(at)
        });
        if L::X::any(sums.0.is(0.0)) {
            // Nobody awake has any weight, so they all count equally.
            rarely();
            experts.change_only(Some(sums.0.is(0.0)));
            sums = sweep!(experts, |at| {
                at.set(WEIGHT, if self.has_confidences() { at.get(CONFIDENCE) } else { L::V::splat(1.0) });
                self.weighted(at)
            });
            experts.change_only(None);
        }
        let (mass, sum, low, high) = sums;
        let forecasts = Interval { low, high };
        Mixed { prediction: forecasts.confine(sum / mass), mass, forecasts }
    }

    #[inline(always)]
    fn weighted<L: Layout>(self, at: &At<L>) -> Sums<L::V> {
        let (weight, forecast) = (at.get(WEIGHT), at.input());
        let terms = (Sum(weight), Sum(weight * forecast), Min(forecast), Max(forecast));
        if self.sleepers { Terms::<L>::only(terms, at.get(CONFIDENCE).above(0.0)) } else { terms }
    }

    /// Charges each expert their negated regret, and returns the charges' interval.
    #[inline(always)]
    pub fn charge<L: Layout>(
        self,
        experts: &mut Experts<L>,
        curve: Curve<L::X>,
        Mixed { prediction, forecasts, .. }: Mixed<L::X>,
        outcome: L::X,
    ) -> Interval<L::X> {
        let error = prediction - outcome;
        let errors = Interval { low: forecasts.low - outcome, high: forecasts.high - outcome };
        let (rounding, slope) = (prediction.abs() * guard::ROUNDING, curve.slope(error, errors));
        if self.gradient && !self.has_confidences() {
            sweep!(experts, |at| {
                let gap = at.input() - prediction;
                at.set(CHARGE, self.unless_rounding(gap * slope, gap, L::spread(rounding)));
            });
            // The charges are monotone in the forecasts, so their interval is known sooner.
            let (low, high) = (forecasts.low - prediction, forecasts.high - prediction);
            return Interval::at(self.unless_rounding(low * slope, low, rounding))
                .merge(Interval::at(self.unless_rounding(high * slope, high, rounding)));
        }
        let (loss, curve) = (curve.loss(error), curve.spread::<L>());
        let (low, high) = sweep!(experts, |at| {
            let gap = at.input() - prediction;
            let mut charge =
                if self.gradient { gap * slope } else { curve.loss(at.input() - outcome) - loss };
            if self.has_confidences() {
                charge = self.if_awake(at, charge * at.get(CONFIDENCE), L::V::splat(0.0));
            }
            charge = self.unless_rounding(charge, gap, L::spread(rounding));
            at.set(CHARGE, charge);
            (Min(charge), Max(charge))
        });
        Interval { low, high }
    }

    /// The guard charges nothing for a forecast whose gap to the prediction is mere rounding.
    #[inline(always)]
    fn unless_rounding<V: Lanes>(self, charge: V, gap: V, rounding: V) -> V {
        if self.guarded { charge.or_else(rounding.less(gap.abs()), 0.0) } else { charge }
    }

    /// The guard's part of a lesson. Returns the interval of the new recent errors.
    #[inline(always)]
    pub fn scale_and_remember<L: Layout>(
        self,
        experts: &mut Experts<L>,
        factor: L::X,
        outcome: L::X,
    ) -> Interval<L::X> {
        if !L::X::all(factor.is(1.0)) {
            sweep!(experts, |at| at.set(CHARGE, at.get(CHARGE) * factor));
        }
        let (low, high) = sweep!(experts, |at| {
            let before = at.get(RECENT_ERROR);
            at.set(RECENT_ERROR, self.if_awake(at, guard::remember(before, at.input() - outcome), before));
            (Min(at.get(RECENT_ERROR)), Max(at.get(RECENT_ERROR)))
        });
        Interval { low, high }
    }
}

/// Takes the present row as the charges.
#[inline(always)]
pub(super) fn ready_made_charges<L: Layout>(experts: &mut Experts<L>) -> Interval<L::X> {
    let (low, high) = sweep!(experts, |at| {
        at.set(CHARGE, at.input());
        (Min(at.input()), Max(at.input()))
    });
    Interval { low, high }
}
