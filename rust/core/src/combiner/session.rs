//! The combiner's rounds: weigh, mix, charge, learn.
//!
//! The loop makes no calls, which would push its vectors out of the registers. For anything else,
//! such as keeping the learner's books, it returns to the combiner.

use std::ops::Range;

use super::backlog::{Lesson, Waiting};
use super::guard::{self, Guard};
use super::loss::{Curve, ForecastLoss};
use super::rounds::Rounds;
use crate::driver::carried;
use crate::error::Result;
use crate::extent::Extent;
use crate::limits::Limits;
use crate::rule::Rule;
use crate::simd::Column::{Charge, Confidence, RecentError, Work};
use crate::simd::terms::Terms;
use crate::simd::{At, Lanes, Max, Min, Shape, Sum, Team, rarely, sweep, with_team};
use crate::table::{Columns, Table};

// What a copy of the loop is compiled for. The first two promise the gradient trick, and no
// sleepers, record or backlog, which halves a small round.
const PLAIN: u8 = 0;
const GUARDED: u8 = 1;
const ANYTHING: u8 = 2;

/// A block of rounds on its way through a rule.
pub(crate) struct Session<'a> {
    pub(super) loss: ForecastLoss,
    pub(super) gradient: bool,
    pub(super) limits: Limits,
    pub(super) rounds: Rounds<'a>,
    /// Whether the block's outcomes are in the backlog, and so must not be learnt as they are predicted.
    pub(super) queued: bool,
    /// Each expert's recent error, if there is a guard.
    pub(super) errors: Option<&'a mut [f64]>,
    pub(super) predictions: &'a mut [f64],
    pub(super) weights: Option<&'a mut [f64]>,
    /// What the learner paid in each of this session's lessons.
    pub(super) paid: &'a mut [f64],
    pub(super) progress: Progress<'a>,
}

#[derive(Clone)]
pub(super) struct Progress<'a> {
    /// The rows to predict, and the learner's rounds to play at most.
    pub rows: Range<usize>,
    pub lessons: Range<u64>,
    pub waiting: Option<Waiting<'a>>,
    pub guard: Guard,
    pub learnt: Extent,
    pub loss: f64,
    pub scored: u64,
    /// The round whose charges the learner cannot take. They are left in [`Charge`].
    pub refused: Option<u64>,
}

impl Progress<'_> {
    #[inline(always)]
    fn score<V: Lanes>(&mut self, curve: Curve, error: f64) {
        (self.loss, self.scored) = (self.loss + curve.loss(V::splat(error)).lane(0), self.scored + 1);
    }
}

impl<'a> Session<'a> {
    pub fn play<R: Rule>(&mut self, rule: &mut R, table: &mut Table, threads: usize) -> Result<()> {
        let columns = const { carried::<R>().and(R::SCRATCH).and(Columns::of(&[Work, Confidence, Charge])) };
        let (mut view, guarded) = (table.view(columns, columns)?, self.errors.is_some());
        if let Some(errors) = self.errors.take() {
            view.write(RecentError, errors);
        }
        let sleepers = self.rounds.has_sleepers() || self.progress.waiting.is_some_and(|rows| rows.sleepers);
        let usual = self.gradient && !sleepers && !self.queued && self.weights.is_none();
        *rule = with_team!(view, self.rounds.forecasts.rows, threads, registers = R::IN_REGISTERS, |team| {
            if const { R::IN_REGISTERS } && usual && !guarded {
                self.rounds::<_, _, PLAIN>(
                    *rule,
                    team,
                    Options { sleepers: false, guarded: false, gradient: true },
                )
            } else if const { R::IN_REGISTERS } && usual {
                self.rounds::<_, _, GUARDED>(
                    *rule,
                    team,
                    Options { sleepers: false, guarded: true, gradient: true },
                )
            } else {
                self.rounds::<_, _, ANYTHING>(
                    *rule,
                    team,
                    Options { sleepers, guarded, gradient: self.gradient },
                )
            }
        });
        Ok(())
    }

    #[inline(always)]
    fn rounds<'t, R: Rule, S: Shape, const KIND: u8>(
        &mut self,
        mut rule: R,
        team: &mut Team<'t, S>,
        options: Options,
    ) -> R
    where
        'a: 't,
    {
        let (mut progress, Self { loss, limits, rounds, .. }) = (self.progress.clone(), &*self);
        let (loss, limits, rounds, first_lesson) = (*loss, *limits, *rounds, progress.lessons.start);
        let mut least_error = if options.guarded { sweep!(team, |at| Min(at.get(RecentError))) } else { 0.0 };
        team.use_charges();
        while !progress.lessons.is_empty() {
            // A row of the backlog that has fallen due comes before the block's next.
            let (lesson, row) = match &mut progress.waiting {
                Some(waiting) if KIND == ANYTHING && waiting.values_left() == 0 => break,
                Some(waiting)
                    if KIND == ANYTHING && waiting.due() < rounds.first + progress.rows.start as u64 =>
                {
                    (waiting.take(), None)
                }
                _ => {
                    let Some(row) = progress.rows.next() else { break };
                    (rounds.lesson(row), Some(row))
                }
            };
            team.show(lesson.forecasts);
            if options.sleepers {
                least_error = wake(team, lesson.awake, options.guarded);
            }
            rule.weigh(team, progress.lessons.start, options.sleepers);
            let tolerance = if options.guarded { progress.guard.tolerance(least_error) } else { 0.0 };
            let (prediction, mass, offered) = mix(team, options, tolerance);
            let (error, curve) = (prediction - lesson.outcome, loss.given(lesson.outcome));
            if let Some(row) = row {
                self.predictions[row] = prediction;
                if KIND == ANYTHING
                    && let Some(weights) = &mut self.weights
                {
                    let divisor = if mass > 0.0 { mass } else { 1.0 };
                    sweep!(team, |at| at.set(Work, at.get(Work) / divisor));
                    team.copy_out(Work, &mut weights[row * team.experts().len()..]);
                }
                if error.is_nan() {
                    continue;
                }
                if KIND == ANYTHING && self.queued {
                    progress.score::<S::V>(curve, error);
                    continue;
                }
            }

            let mut extent = if KIND == ANYTHING && lesson.outcome.is_nan() {
                ready_made_charges(team)
            } else if KIND == ANYTHING && prediction.is_nan() {
                continue;
            } else {
                charge(team, options, curve, prediction, lesson.outcome)
            };
            if KIND == PLAIN {
                // The same numbers, known sooner: the charges are monotone in the forecasts.
                let slope = curve.slope(error);
                extent =
                    Extent::between((offered.low - prediction) * slope, (offered.high - prediction) * slope);
            }
            let (mut guard, mut factor) = (progress.guard, 1.0);
            let counts = !options.guarded || extent.magnitude() > 0.0;
            if options.guarded && counts {
                factor = guard.clip(extent.magnitude(), error.abs());
                extent = Extent { low: extent.low * factor, high: extent.high * factor };
            }
            if !limits.admit(extent, lesson.round) {
                sweep!(team, |at| at.set(Charge, at.get(Charge) * factor));
                progress.refused = Some(lesson.round);
                break;
            }
            if row.is_some() {
                progress.score::<S::V>(curve, error);
            }
            if options.guarded {
                (progress.guard, least_error) = (guard, scale_and_remember(team, options, factor, lesson));
            }
            if counts {
                let round = progress.lessons.start;
                self.paid[(round - first_lesson) as usize] = rule.charge(team, extent, round);
                (progress.lessons.start, progress.learnt) = (round + 1, progress.learnt.merge(extent));
            }
        }
        self.progress = progress;
        rule
    }
}

#[derive(Clone, Copy)]
struct Options {
    sleepers: bool,
    guarded: bool,
    gradient: bool,
}

impl Options {
    #[inline(always)]
    fn has_confidences(self) -> bool {
        self.sleepers || self.guarded
    }

    /// `value` for the experts who are awake, and `otherwise` for the rest.
    #[inline(always)]
    fn if_awake<S: Shape>(self, at: &At<S>, value: S::V, otherwise: S::V) -> S::V {
        if self.sleepers { S::V::select(at.get(Confidence).above(0.0), value, otherwise) } else { value }
    }
}

/// Sets each expert's confidence: as given, or 1, and 0 if their forecast is missing. With a guard,
/// returns the least recent error among the awake.
#[inline(always)]
fn wake<S: Shape>(team: &mut Team<S>, awake: Option<&[f64]>, guarded: bool) -> f64 {
    sweep!(team, |at| {
        let given = if let Some(awake) = awake { at.read(awake) } else { S::V::splat(1.0) };
        let confidence = given.or_else(at.input().eq(at.input()), 0.0);
        at.set(Confidence, confidence);
        Min(if guarded { at.get(RecentError) } else { confidence }).only(confidence.above(0.0))
    })
}

/// Scales the weights in `Work` by the confidences, which the guard lowers first. Returns their mean
/// forecast, which is NaN if everyone is asleep, their sum, and the forecasts' extent.
#[inline(always)]
fn mix<S: Shape>(team: &mut Team<S>, options: Options, tolerance: f64) -> (f64, f64, Extent) {
    let mut sums = sweep!(team, |at| {
        if options.guarded {
            let mut confidence = guard::volume(tolerance, at.get(RecentError));
            if options.sleepers {
                // However muted, an expert stays awake.
                let muted = (confidence * at.get(Confidence)).max(S::V::splat(f64::MIN_POSITIVE));
                confidence = options.if_awake(at, muted, S::V::splat(0.0));
            }
            at.set(Confidence, confidence);
        }
        weighted(at, options)
    });
    if sums.0 == 0.0 {
        // Nobody awake has any weight, so they all count equally.
        rarely();
        sums = sweep!(team, |at| {
            at.set(Work, S::V::splat(1.0));
            weighted(at, options)
        });
    }
    let (mass, sum, low, high) = sums;
    let offered = Extent { low, high };
    (offered.confine(sum / mass), mass, offered)
}

type Sums<V> = (Sum<V>, Sum<V>, Min<V>, Max<V>);

#[inline(always)]
fn weighted<S: Shape>(at: &mut At<S>, options: Options) -> Sums<S::V> {
    if options.has_confidences() {
        at.set(Work, at.get(Work) * at.get(Confidence));
    }
    let (weight, forecast) = (at.get(Work), at.input());
    let terms = (Sum(weight), Sum(weight * forecast), Min(forecast), Max(forecast));
    if options.sleepers { terms.only(at.get(Confidence).above(0.0)) } else { terms }
}

/// Charges each expert their negated regret, and returns the charges' extent.
#[inline(always)]
fn charge<S: Shape>(
    team: &mut Team<S>,
    options: Options,
    curve: Curve,
    prediction: f64,
    outcome: f64,
) -> Extent {
    let (error, rounding) = (prediction - outcome, guard::ROUNDING * prediction.abs());
    let (loss, slope) = (curve.loss(S::V::splat(error)), curve.slope(error));
    let (low, high) = sweep!(team, |at| {
        let gap = at.input() - prediction;
        let mut charge = if options.gradient { gap * slope } else { curve.loss(at.input() - outcome) - loss };
        if options.has_confidences() {
            charge = options.if_awake(at, charge * at.get(Confidence), S::V::splat(0.0));
        }
        if options.guarded {
            charge = charge.or_else(gap.abs().above(rounding), 0.0);
        }
        at.set(Charge, charge);
        (Min(charge), Max(charge))
    });
    Extent { low, high }
}

#[inline(always)]
fn ready_made_charges<S: Shape>(team: &mut Team<S>) -> Extent {
    let (low, high) = sweep!(team, |at| {
        at.set(Charge, at.input());
        (Min(at.input()), Max(at.input()))
    });
    Extent { low, high }
}

/// The guard's part of a lesson. Returns the least of the new recent errors.
#[inline(always)]
fn scale_and_remember<S: Shape>(team: &mut Team<S>, options: Options, factor: f64, lesson: Lesson) -> f64 {
    let outcome = lesson.outcome;
    sweep!(team, |at| {
        at.set(Charge, at.get(Charge) * factor);
        let before = at.get(RecentError);
        let errors = options.if_awake(at, guard::remember(before, at.input() - outcome), before);
        at.set(RecentError, errors);
        Min(errors)
    })
}
