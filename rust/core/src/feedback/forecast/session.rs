//! A combiner's rounds: weigh, mix, charge, learn.
//!
//! The loop makes no calls, which would push its vectors out of the registers. For anything else,
//! such as keeping the learner's books, it returns to the combiner.

use std::ops::Range;

use super::backlog::Waiting;
use super::guard::{Guard, RECENT_ERROR};
use super::loss::ForecastLoss;
use super::rounds::Rounds;
use super::steps::{Mixed, Options, ready_made_charges};
use crate::error::{Error, Result};
use crate::feedback::full::{columns, now, scratch};
use crate::group::{Group, Scalars};
use crate::input::{Checks, Interval};
use crate::rules::rule::{CONFIDENCE, ForecastFeedback, WEIGHT};
use crate::simd::{Each, Lanes};
use crate::sweep::{CHARGE, Columns, Experts, Layout, Mask, Max, Min, Rows, Task, perform, sweep};

// What a copy of the loop is compiled for. The first two promise the gradient trick, and no
// sleepers, record, backlog or log loss, which halves a small round.
const PLAIN: u8 = 0;
const GUARDED: u8 = 1;
const ANYTHING: u8 = 2;

const SCRATCH: Columns = Columns::of(&[WEIGHT, CONFIDENCE, CHARGE]);

/// For a learner whose weights can mix forecasts.
pub(crate) trait Mixer: Send + Sync {
    /// Plays as far as the session allows. After an error, the rounds before it are still reported.
    fn mix(&self, group: &mut Group, session: &mut Session, errors: Option<&mut [f64]>) -> Result<()>;
}

/// A block of rounds on its way through a rule. Each row of its records is a vector, or one for each expert.
pub(crate) struct Session<'a> {
    pub loss: ForecastLoss,
    pub quantiles: Each,
    pub gradient: bool,
    pub checks: Checks<Each>,
    pub rounds: Rounds<'a>,
    /// Whether the block's outcomes are in the backlog, and so must not be learnt as they are predicted.
    pub queued: bool,
    pub guard: &'a mut [f64],
    pub predictions: &'a mut [f64],
    pub weights: Option<&'a mut [f64]>,
    /// The rows still to predict, the rows waiting, and the most rounds that the learner may play.
    pub rows: Range<usize>,
    pub waiting: Option<Waiting<'a>>,
    pub most_lessons: usize,
    pub report: Report<Each>,
}

/// What a session has done.
#[derive(Clone, Copy, Default)]
pub(crate) struct Report<X> {
    /// The learner's rounds, what it paid in them, and the interval of its charges.
    pub lessons: X,
    pub paid: X,
    pub charges: Interval<X>,
    /// The predictions' summed loss, and their number.
    pub loss: X,
    pub scored: X,
}

impl<R: ForecastFeedback> Mixer for R {
    fn mix(&self, group: &mut Group, session: &mut Session, errors: Option<&mut [f64]>) -> Result<()> {
        let (threads, guarded) = (group.threads, errors.is_some());
        let (mut view, scalars) = group.with_scratch(const { SCRATCH.and(scratch::<R>()) })?;
        if let Some(errors) = errors {
            view.write(RECENT_ERROR, errors);
        }
        let rows = session.rounds.forecasts.rows;
        let Session { loss, gradient, queued, .. } = *session;
        let sleepers = session.rounds.has_sleepers() || session.waiting.is_some_and(|rows| rows.sleepers);
        let usual =
            gradient && !sleepers && !queued && session.weights.is_none() && loss != ForecastLoss::Log;
        let (options, lent) = (Options { sleepers, guarded, muting: false, gradient }, view.reborrow());
        let refused = if const { R::MIXES_IN_REGISTERS > 0 } && usual && !guarded {
            perform(Mix::<R, PLAIN>(*self, scalars, session, options), lent, rows, threads)
        } else if const { R::WITH_ANY_OPTIONS } && usual {
            perform(Mix::<R, GUARDED>(*self, scalars, session, options), lent, rows, threads)
        } else {
            perform(Mix::<R, ANYTHING>(*self, scalars, session, options), lent, rows, threads)
        };
        let Some(rounds) = refused else { return Ok(()) };
        session.checks.check_rows(Rows::one(view.column(CHARGE)), view.lanes(), rounds, false)?;
        Err(Error::in_round(rounds[0] as u64, "the regrets are too large to add up in float64"))
    }
}

/// Without a mask the stores are plain ones, and some CPUs are slow at masked stores.
#[inline(always)]
fn unless_all<X: Lanes>(learners: Mask<X>) -> Option<Mask<X>> {
    if X::all(learners) { None } else { Some(learners) }
}

struct Mix<'s, 'a, R, const KIND: u8>(R, Scalars<'s>, &'s mut Session<'a>, Options);

impl<'a, R: ForecastFeedback, const KIND: u8> Task<'a> for Mix<'_, 'a, R, KIND> {
    /// The rounds whose charges a learner cannot take. Those are left in [`CHARGE`].
    type Output = Option<Each>;
    const COLUMNS: Columns = columns::<R>().and(SCRATCH).and(Columns::of(&[RECENT_ERROR]));
    const IN_REGISTERS: usize = if KIND == PLAIN || R::WITH_ANY_OPTIONS { R::MIXES_IN_REGISTERS } else { 0 };

    #[inline(always)]
    fn run<L: Layout>(self, experts: &mut Experts<'a, L>) -> Option<Each> {
        let Self(rule, scalars, session, mut options) = self;
        if const { KIND != ANYTHING } {
            options = Options { sleepers: false, guarded: KIND == GUARDED, muting: false, gradient: true };
        }
        let Session { loss, rounds, mut waiting, mut most_lessons, .. } = *session;
        let (checks, first_round) = (session.checks.load::<L::X>(), L::X::load(&rounds.first));
        let (mut now, mut guard) =
            (now::<R, L::X>(scalars.rounds, scalars.rule), Guard::<L::X>::load(session.guard));
        let (mut rows, mut refused, zero) = (session.rows.clone(), None, L::X::splat(0.0));
        let mut report = Report {
            lessons: now.round,
            paid: zero,
            charges: Interval::splat(Interval::EMPTY),
            loss: zero,
            scored: zero,
        };
        let mut errors = Interval::at(zero);
        if options.guarded {
            (errors.low, errors.high) =
                sweep!(experts, |at| (Min(at.get(RECENT_ERROR)), Max(at.get(RECENT_ERROR))));
        }
        // Only a lone combiner has a backlog.
        let queued = const { KIND == ANYTHING && L::X::LEN == 1 } && session.queued;
        experts.take_charges_as_losses();
        while most_lessons > 0 {
            // A row of the backlog that has fallen due comes before the block's next.
            let (lesson, row) = match &mut waiting {
                Some(waiting) if queued && waiting.values_left() == 0 => break,
                Some(waiting) if queued && (waiting.due() as f64) < rounds.first[0] + rows.start as f64 => {
                    (waiting.take(), None)
                }
                _ => {
                    let Some(row) = rows.next() else { break };
                    (rounds.lesson(row, first_round), Some(row))
                }
            };
            experts.change_only(None);
            experts.show(lesson.forecasts);
            if options.sleepers {
                errors.low = options.wake(experts, lesson.awake);
            }
            rule.weigh(experts, &now, options.sleepers);
            let tolerance = if options.guarded { guard.tolerance(errors.low) } else { zero };
            options.muting = options.guarded && (options.sleepers || L::X::any(tolerance.less(errors.high)));
            let mixed @ Mixed { prediction, mass, .. } = options.mix(experts, tolerance);
            let error = prediction - lesson.outcome;
            let curve = loss.given(lesson.outcome, L::X::load(&session.quantiles), KIND == ANYTHING);
            if let Some(row) = row {
                let issued =
                    if const { KIND == ANYTHING } { loss.prediction(prediction) } else { prediction };
                issued.store(&mut session.predictions[row * L::X::LEN..]);
                if const { KIND == ANYTHING }
                    && let Some(weights) = &mut session.weights
                {
                    let divisor = mass.or_else(mass.above(0.0), 1.0);
                    sweep!(experts, |at| at.set(WEIGHT, at.get(WEIGHT) / divisor));
                    experts.copy_out(WEIGHT, &mut weights[row * rounds.forecasts.rows.length..]);
                }
            }

            let ready_made = queued && row.is_none() && lesson.outcome.lane(0).is_nan();
            let known = if ready_made { zero.is_number() } else { error.is_number() };
            if !L::X::any(known) {
                continue;
            }
            let score = (
                report.loss + curve.loss(error).or_else(known, 0.0),
                report.scored + (zero + 1.0).or_else(known, 0.0),
            );
            if queued && row.is_some() {
                (report.loss, report.scored) = score;
                continue;
            }
            let mut charges = if ready_made {
                ready_made_charges(experts)
            } else {
                options.charge(experts, curve, mixed, lesson.outcome)
            };
            let (mut next_guard, mut factor, mut counts) = (guard, zero + 1.0, known);
            if options.guarded {
                counts = known & charges.magnitude().above(0.0);
                if L::X::any(counts) {
                    (next_guard, factor) = guard.clip(charges.magnitude(), error.abs(), counts);
                    charges = Interval { low: charges.low * factor, high: charges.high * factor };
                }
            }
            if L::X::any(counts & !checks.admit(charges, lesson.round)) {
                sweep!(experts, |at| at
                    .set(CHARGE, L::select(counts, at.get(CHARGE) * factor, L::spread(zero))));
                rows.start -= usize::from(row.is_some());
                refused = Some(lesson.round.each());
                break;
            }
            if row.is_some() {
                (report.loss, report.scored) = score;
            }
            if options.guarded {
                experts.change_only(unless_all::<L::X>(known));
                (guard, errors) = (next_guard, options.scale_and_remember(experts, factor, lesson.outcome));
            }
            if L::X::any(counts) {
                experts.change_only(unless_all::<L::X>(counts));
                let before = now.numbers;
                report.paid = report.paid + rule.charge(experts, &mut now, charges).or_else(counts, 0.0);
                now.numbers = now.numbers.or_else::<R>(counts, before);
                now.round = now.round + (zero + 1.0).or_else(counts, 0.0);
                let counted = Interval {
                    low: charges.low.or_else(counts, f64::INFINITY),
                    high: charges.high.or_else(counts, f64::NEG_INFINITY),
                };
                (report.charges, most_lessons) = (report.charges.merge(counted), most_lessons - 1);
            }
        }
        now.numbers.store::<R>(scalars.rule);
        guard.store(session.guard);
        (session.rows, session.waiting) = (rows, waiting);
        session.report = Report {
            lessons: (now.round - report.lessons).each(),
            paid: report.paid.each(),
            charges: report.charges.each(),
            loss: report.loss.each(),
            scored: report.scored.each(),
        };
        refused
    }
}
