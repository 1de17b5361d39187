//! The combiner's rounds: weigh, mix, charge, learn.
//!
//! The loop makes no calls, which would push its vectors out of the registers. For anything else,
//! such as queueing charges or keeping the learner's books, it returns to the combiner.

use std::ops::Range;

use super::loss::ForecastLoss;
use crate::driver::carried;
use crate::error::Result;
use crate::extent::Extent;
use crate::limits::Limits;
use crate::matrix::Block;
use crate::rule::Rule;
use crate::simd::Column::{Charge, Confidence, Work};
use crate::simd::terms::Terms;
use crate::simd::{Lanes, Max, Min, Shape, Sum, Team, rarely, sweep, with_team};
use crate::table::{Columns, Table};

/// A block of rounds on its way through a rule.
pub(crate) struct Session<'a> {
    pub scoring: Scoring,
    pub forecasts: Block<'a>,
    pub awake: Option<Block<'a>>,
    pub outcomes: &'a [f64],
    pub predictions: &'a mut [f64],
    pub weights: Option<&'a mut [f64]>,
    /// What the learner paid in each lesson since the session last resumed.
    pub paid: &'a mut [f64],
    pub progress: Progress,
}

/// How rounds are scored, and which charges may be learnt at once.
#[derive(Clone, Copy)]
pub(crate) struct Scoring {
    pub loss: ForecastLoss,
    pub gradient: bool,
    pub limits: Limits,
    /// No round of the block is later than this.
    pub last_round: u64,
}

#[derive(Clone)]
pub(crate) struct Progress {
    /// The rows to predict before returning, and the learner's rounds to play at most.
    pub rows: Range<usize>,
    pub lessons: Range<u64>,
    /// The extent of charges that wait in [`Charge`]: on entry to be learnt, on return to be queued.
    pub waiting: Option<Extent>,
    /// Whether new charges must be queued.
    pub postpone: bool,
    pub learnt: Extent,
    pub loss: f64,
    pub scored: u64,
}

impl Session<'_> {
    pub fn play<R: Rule>(&mut self, rule: &mut R, table: &mut Table, threads: usize) -> Result<()> {
        let columns = const { carried::<R>().and(R::SCRATCH).and(Columns::of(&[Work, Confidence, Charge])) };
        let (view, rows) = (table.view(columns, columns)?, self.forecasts.rows);
        let sleepers = self.awake.is_some() || self.forecasts.extent == Extent::UNKNOWN;
        *rule = with_team!(view, rows, threads, registers = R::IN_REGISTERS, |team| {
            if const { R::IN_REGISTERS } && !sleepers && self.weights.is_none() && self.scoring.gradient {
                self.rounds::<_, _, true>(*rule, team, false)
            } else {
                self.rounds::<_, _, false>(*rule, team, sleepers)
            }
        });
        Ok(())
    }

    /// `USUAL` promises no sleepers, no record and the gradient trick, which halves a small round.
    #[inline(always)]
    fn rounds<R: Rule, S: Shape, const USUAL: bool>(
        &mut self,
        mut rule: R,
        team: &mut Team<S>,
        sleepers: bool,
    ) -> R {
        let (mut progress, scoring) = (self.progress.clone(), self.scoring);
        let first_lesson = progress.lessons.start;
        let mut ready = progress.waiting.take();
        team.use_charges();
        loop {
            if let Some(extent) = ready.take() {
                let lesson = progress.lessons.start;
                self.paid[(lesson - first_lesson) as usize] = rule.charge(team, extent, lesson);
                (progress.lessons.start, progress.learnt) = (lesson + 1, progress.learnt.merge(extent));
            }
            if progress.lessons.is_empty() {
                break;
            }
            let Some(row) = progress.rows.next() else { break };
            team.seek(row);
            if sleepers {
                wake(team, self.awake.map(|awake| awake.rows.row(row)));
            }
            rule.weigh(team, progress.lessons.start, sleepers);
            let (prediction, mass, offered) = mix(team, sleepers);
            self.predictions[row] = prediction;
            if !USUAL && let Some(weights) = &mut self.weights {
                let divisor = if mass > 0.0 { mass } else { 1.0 };
                sweep!(team, |at| at.set(Work, at.get(Work) / divisor));
                team.copy_out(Work, &mut weights[row * team.experts().len()..]);
            }

            let outcome = self.outcomes[row];
            let error = prediction - outcome;
            if error.is_nan() {
                continue;
            }
            let curve = scoring.loss.given(outcome);
            let (loss, slope) = (curve.loss(S::V::splat(error)).lane(0), curve.slope(error));
            (progress.loss, progress.scored) = (progress.loss + loss, progress.scored + 1);
            let gradient = USUAL || scoring.gradient;
            let (low, high) = sweep!(team, |at| {
                let forecast = at.input();
                let mut charge = if gradient {
                    (forecast - prediction) * slope
                } else {
                    curve.loss(forecast - outcome) - loss
                };
                if sleepers {
                    charge = (charge * at.get(Confidence)).or_else(at.get(Confidence).above(0.0), 0.0);
                }
                at.set(Charge, charge);
                (Min(charge), Max(charge))
            });
            let extent = if USUAL {
                // The same numbers, known sooner: the charges are monotone in the forecasts.
                Extent::between((offered.low - prediction) * slope, (offered.high - prediction) * slope)
            } else {
                Extent { low, high }
            };
            if progress.postpone || !scoring.limits.admit(extent, scoring.last_round) {
                progress.waiting = Some(extent);
                break;
            }
            ready = Some(extent);
        }
        self.progress = progress;
        rule
    }
}

/// Sets each expert's confidence: as given, or 1, and 0 if their forecast is missing.
#[inline(always)]
fn wake<S: Shape>(team: &mut Team<S>, awake: Option<&[f64]>) {
    sweep!(team, |at| {
        let confidence = if let Some(awake) = awake { at.read(awake) } else { S::V::splat(1.0) };
        at.set(Confidence, confidence.or_else(at.input().eq(at.input()), 0.0));
    });
}

/// Scales the weights in `Work` by the confidences. Returns their mean forecast, which is NaN if
/// everyone is asleep, their sum, and the forecasts' extent.
#[inline(always)]
fn mix<S: Shape>(team: &mut Team<S>, sleepers: bool) -> (f64, f64, Extent) {
    let mut sums = weighted_sums(team, sleepers);
    if sums.0 == 0.0 {
        // Nobody awake has any weight, so they all count equally.
        rarely();
        sweep!(team, |at| at.set(Work, S::V::splat(1.0)));
        sums = weighted_sums(team, sleepers);
    }
    let (mass, sum, low, high) = sums;
    let offered = Extent { low, high };
    (offered.confine(sum / mass), mass, offered)
}

#[inline(always)]
fn weighted_sums<S: Shape>(team: &mut Team<S>, sleepers: bool) -> (f64, f64, f64, f64) {
    sweep!(team, |at| {
        if sleepers {
            at.set(Work, at.get(Work) * at.get(Confidence));
        }
        let (weight, forecast) = (at.get(Work), at.input());
        let terms = (Sum(weight), Sum(weight * forecast), Min(forecast), Max(forecast));
        if sleepers { terms.only(at.get(Confidence).above(0.0)) } else { terms }
    })
}
