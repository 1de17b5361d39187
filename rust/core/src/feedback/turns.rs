//! Turns in a game: a round's losses are known only once the learner has shown its weights for that round.
//!
//! A rule lends itself out as an object from inside its task, so that two can be under way at once, each at
//! its own pace, and no code is made for a pair of them.

use super::full::{WEIGHTS, columns, now, scratch, total_weight};
use crate::error::Result;
use crate::group::{Group, Scalars};
use crate::input::Interval;
use crate::rules::pace::{BRISK, CAREFUL, Pace};
use crate::rules::rule::{ForecastFeedback, Now, Outlook, WEIGHT};
use crate::simd::{Each, Lanes};
use crate::sweep::{CHARGE, Columns, Experts, Layout, Rows, Task, perform, sweep};

const SCRATCH: Columns = WEIGHTS.and(Columns::of(&[CHARGE]));

/// Learners in the middle of some rounds.
pub(crate) trait Turns {
    /// Learns from a round, unless there are no `losses`. Then gives the weights, and writes their sums.
    /// A bandit looks only at the loss of its `action`.
    fn take(&mut self, losses: Option<&[f64]>, action: f64, masses: &mut Each) -> Result<&[f64]>;
}

pub(crate) type WithTurns<'a> = &'a mut dyn FnMut(&mut dyn Turns) -> Result<()>;

/// For a rule that is worth compiling for games.
pub(crate) trait TurnTaker: Send + Sync {
    /// Lends the group to `work`, for rounds whose losses lie in `interval`. It books none of them.
    fn lend(&self, group: &mut Group, rounds: usize, interval: Interval, work: WithTurns) -> Result<()>;
}

struct Underway<'e, 'a, R: ForecastFeedback, L: Layout> {
    rule: R,
    experts: &'e mut Experts<'a, L>,
    now: Now<R, L::X>,
    interval: Interval,
    /// The rounds that are left after this stretch, and in it.
    later: usize,
    left: usize,
    is_brisk: bool,
}

impl<R: ForecastFeedback, L: Layout> Underway<'_, '_, R, L> {
    #[inline(always)]
    fn turn(&mut self, losses: Option<&[f64]>) -> L::X {
        let Self { rule, experts, now, interval, later, left, is_brisk } = self;
        experts.take_charges_as_losses();
        experts.change_only(None);
        let has_paces = const { Pace::Brisk.is_among(R::PACES) };
        if let Some(losses) = losses {
            sweep!(experts, |at| at.set(CHARGE, at.read(losses)));
            if has_paces && *is_brisk {
                rule.round::<L, BRISK>(experts, now);
            } else {
                rule.round::<L, CAREFUL>(experts, now);
            }
            (now.round, *left) = (now.round + 1.0, *left - 1);
        }
        if *left == 0 {
            let outlook =
                Outlook { rounds: (*later).max(1), interval: Interval::splat(*interval), binary: false };
            let (pace, rounds) = rule.begin(experts, now, outlook);
            (*is_brisk, *left) = (pace != Pace::Careful, rounds.clamp(1, outlook.rounds));
            *later = later.saturating_sub(*left);
        }
        if has_paces && *is_brisk {
            rule.show::<L, BRISK>(experts, now);
        } else {
            rule.show::<L, CAREFUL>(experts, now);
        }
        total_weight(experts)
    }
}

impl<R: ForecastFeedback, L: Layout> Turns for Underway<'_, '_, R, L> {
    fn take(&mut self, losses: Option<&[f64]>, _: f64, masses: &mut Each) -> Result<&[f64]> {
        L::V::enter(
            #[inline(always)]
            || self.turn(losses).store(masses),
        );
        Ok(self.experts.in_memory(WEIGHT))
    }
}

struct Lend<'a, 'w, R>(R, Scalars<'a>, usize, Interval, WithTurns<'w>);

impl<R: ForecastFeedback> Task<'_> for Lend<'_, '_, R> {
    type Output = Result<()>;
    const COLUMNS: Columns = columns::<R>().and(SCRATCH);
    const IN_TILES: bool = false;

    #[inline(always)]
    fn run<L: Layout>(self, experts: &mut Experts<L>) -> Result<()> {
        let Self(rule, scalars, later, interval, work) = self;
        let now = now(scalars.rounds, scalars.rule);
        let mut underway = Underway { rule, experts, now, interval, later, left: 0, is_brisk: false };
        work(&mut underway)?;
        underway.now.numbers.store::<R>(scalars.rule);
        Ok(())
    }
}

impl<R: ForecastFeedback> TurnTaker for R {
    fn lend(&self, group: &mut Group, rounds: usize, interval: Interval, work: WithTurns) -> Result<()> {
        let (view, scalars) = group.with_scratch(const { scratch::<R>().and(SCRATCH) })?;
        perform(Lend(*self, scalars, rounds, interval, work), view, Rows::NONE, 1)
    }
}
