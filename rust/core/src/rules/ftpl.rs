//! Follow the Perturbed Leader: play the expert whose loss minus head start is lowest.
//!
//! The choice must not depend on how the rounds are split. So each loss is booked in one way at any
//! pace, and experts are ranked by a standing that is worked out from their own numbers alone.
//!
//! An election also sets each expert a bar. Until someone's recent loss passes under theirs the
//! leader stays, and a round costs one addition and one comparison.

use serde::Deserialize;

use super::ledger::{tally, tally_by_size};
use super::noise::{self, HEAD_START, Law, Noise, PRIORITY, SCALE, TICKET};
use super::pace::{CAREFUL, Pace};
use super::rule::{
    FullFeedback, Kept, Now, Numbers, Outlook, RECENT, Rule, Separable, Start, TOTAL, WEIGHT, column,
};
use crate::error::Result;
use crate::simd::{Lanes, rarely};
use crate::sweep::{Any, Column, Experts, FOUR_VECTORS, First, Layout, sweep};
use crate::two_floats::two_sum;

const BAR: Column = column(2);

/// Plain booking is accurate for losses up to this many times `scale`.
const PLAIN_SCALES: f64 = 1e6;
/// Covers the rounding of a bar, relative to the differences that make it up.
const MARGIN: f64 = 4.0 * f64::EPSILON;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spec {
    pub epsilon: f64,
    pub scale: f64,
    pub noise: Law,
    /// Be the Leader: see each round before choosing.
    #[serde(default)]
    pub foresight: bool,
    /// Whether the values for each expert are tickets, and not head starts.
    #[serde(default)]
    pub tickets: bool,
}

/// With `FRESH`, the noise is drawn again for each round.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ftpl<const FRESH: bool> {
    noise: Noise,
    pub foresight: bool,
    head_starts_given: bool,
    has_tickets: bool,
}

/// The lowest comes first: an expert's loss minus head start, in two floats so that neither drowns
/// the other, and then their priority.
#[inline(always)]
pub(crate) fn standing<V: Lanes>(total: V, recent: V, head_start: V, priority: V) -> [V; 3] {
    let (partial, first_error) = two_sum(total, -head_start);
    let (sum, second_error) = two_sum(partial, recent);
    let (high, low) = two_sum(sum, first_error + second_error);
    [high, low, -priority]
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Leader<X> {
    expert: X,
    total: X,
    recent: X,
    head_start: X,
    priority: X,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Notes<X> {
    /// The choices for the last round and for the coming one.
    last: Leader<X>,
    next: Leader<X>,
    /// Whether every loss of the stretch can be booked plainly.
    is_plain: bool,
}

impl<const FRESH: bool> Rule for Ftpl<FRESH> {
    type Spec = Spec;
    const COLUMNS: &[(Column, Kept)] = if FRESH {
        &[(HEAD_START, Kept::Scratch), (PRIORITY, Kept::Scratch)]
    } else {
        &[(HEAD_START, Kept::Seeded), (PRIORITY, Kept::Seeded), (TICKET, Kept::Fixed), (BAR, Kept::Scratch)]
    };
    const NUMBERS: &[Kept] = noise::NUMBERS;

    fn new(spec: &Spec, start: &mut Start) -> Result<Self> {
        let given = start.per_expert.filter(|_| !FRESH);
        if let Some(values) = given {
            start.column(if spec.tickets { TICKET } else { HEAD_START })?.copy_from_slice(values);
        }
        let noise = Noise::new(spec.noise, spec.epsilon, spec.scale, start.n_experts, &mut start.numbers);
        let (head_starts_given, has_tickets) =
            (given.is_some() && !spec.tickets, given.is_some() && spec.tickets);
        Ok(Self { noise, foresight: spec.foresight, head_starts_given, has_tickets })
    }
}

impl<const FRESH: bool> Ftpl<FRESH> {
    #[inline(always)]
    fn draw<L: Layout, const TICKETS: bool>(
        self,
        experts: &mut Experts<L>,
        numbers: &Numbers<L::X>,
        draw: L::X,
    ) {
        self.noise.draw_priorities::<L, TICKETS>(experts, numbers, draw);
        if !self.head_starts_given {
            self.noise.draw_head_starts::<L, TICKETS>(experts, numbers, draw);
        }
    }

    #[inline(always)]
    fn find_leader<L: Layout>(self, experts: &mut Experts<L>) -> Leader<L::X> {
        let [.., rank] = sweep!(experts, |at| First(standing(
            at.get(TOTAL),
            at.get(RECENT),
            at.get(HEAD_START),
            at.get(PRIORITY)
        )));
        let (expert, numbers) = (self.noise.expert_with(-rank), experts.numbers());
        // A tile may hold NaN, which its caller will report. It elects anyone.
        let expert = expert.max(L::X::splat(numbers.start as f64)).min(L::X::splat((numbers.end - 1) as f64));
        Leader {
            expert,
            total: experts.get(TOTAL, expert),
            recent: experts.get(RECENT, expert),
            head_start: experts.get(HEAD_START, expert),
            priority: -rank,
        }
    }

    #[inline(always)]
    fn book<L: Layout>(experts: &mut Experts<L>, now: &Now<Self, L::X>) {
        if now.notes.is_plain {
            sweep!(experts, |at| _ = tally(at, at.loss()));
        } else {
            let limit = plain_limit(&now.numbers);
            sweep!(experts, |at| tally_by_size(at, at.loss(), limit));
        }
    }

    /// Finds the leader, and sets the bars against them.
    #[inline(always)]
    fn elect<L: Layout>(self, experts: &mut Experts<L>) -> Leader<L::X> {
        let leader = self.find_leader(experts);
        sweep!(experts, |at| {
            let (ahead, behind) = (at.get(HEAD_START) - leader.head_start, at.get(TOTAL) - leader.total);
            // Whoever would win a tie gets a bar just above it.
            let nudge = L::V::splat(f64::MIN_POSITIVE)
                .or_else(L::spread(leader.priority).less(at.get(PRIORITY)), 0.0);
            at.set(BAR, (ahead - behind) + (ahead.abs() + behind.abs()).mul_add(L::V::splat(MARGIN), nudge));
        });
        leader
    }
}

#[inline(always)]
pub(crate) fn plain_limit<X: Lanes>(numbers: &Numbers<X>) -> X {
    numbers[SCALE] * PLAIN_SCALES
}

impl<const FRESH: bool> FullFeedback for Ftpl<FRESH> {
    type Notes<X: Lanes> = Notes<X>;
    const IN_REGISTERS: usize = if FRESH { 0 } else { FOUR_VECTORS };
    const PACES: &[Pace] = if FRESH { &[] } else { &[Pace::Brisk] };

    #[inline(always)]
    fn seed<L: Layout>(self, experts: &mut Experts<L>, numbers: &mut Numbers<L::X>, seed: L::X) {
        Noise::seed(numbers, seed);
        if const { !FRESH } {
            if self.has_tickets {
                self.draw::<L, true>(experts, numbers, L::X::splat(0.0));
            } else {
                self.draw::<L, false>(experts, numbers, L::X::splat(0.0));
            }
        }
    }

    #[inline(always)]
    fn begin<L: Layout>(
        self,
        experts: &mut Experts<L>,
        now: &mut Now<Self, L::X>,
        outlook: Outlook<L::X>,
    ) -> (Pace, usize) {
        now.notes.is_plain = L::X::all(outlook.interval.magnitude().at_most(plain_limit(&now.numbers)));
        if FRESH || !now.notes.is_plain || self.foresight || outlook.rounds == 1 {
            return (Pace::Careful, outlook.rounds);
        }
        now.notes.next = self.elect(experts);
        (Pace::Brisk, outlook.rounds)
    }

    #[inline(always)]
    fn round<L: Layout, const PACE: u8>(self, experts: &mut Experts<L>, now: &mut Now<Self, L::X>) -> L::X {
        if const { PACE == CAREFUL } {
            if const { FRESH } {
                self.draw::<L, false>(experts, &now.numbers, now.round);
            }
            if self.foresight {
                Self::book(experts, now);
            }
            now.notes.last = self.find_leader(experts);
            if !self.foresight {
                Self::book(experts, now);
            }
            return experts.input(now.notes.last.expert);
        }
        let leader = now.notes.next;
        let paid = experts.input(leader.expert);
        let recent = leader.recent + paid;
        (now.notes.last, now.notes.next) = (leader, Leader { recent, ..leader });
        if L::X::any(sweep!(experts, |at| Any((tally(at, at.loss()) - recent).less(at.get(BAR))))) {
            rarely();
            now.notes.next = self.elect(experts);
        }
        paid
    }

    #[inline(always)]
    fn weigh<L: Layout>(self, experts: &mut Experts<L>, now: &Now<Self, L::X>, _: bool) {
        if const { FRESH } {
            self.draw::<L, false>(experts, &now.numbers, now.round);
        }
        let leader = self.find_leader(experts).expert;
        give_all_weight(experts, leader);
    }

    #[inline(always)]
    fn leader<X: Lanes, const PACE: u8>(self, now: &Now<Self, X>) -> Option<X> {
        if const { PACE == CAREFUL } { None } else { Some(now.notes.next.expert) }
    }

    #[inline(always)]
    fn show<L: Layout, const PACE: u8>(self, experts: &mut Experts<L>, now: &Now<Self, L::X>) {
        match self.leader::<L::X, PACE>(now) {
            Some(leader) => give_all_weight(experts, leader),
            None => self.weigh(experts, now, false),
        }
    }
}

#[inline(always)]
fn give_all_weight<L: Layout>(experts: &mut Experts<L>, leader: L::X) {
    sweep!(experts, |at| at
        .set(WEIGHT, L::V::splat(1.0).or_else(at.experts().equals(L::spread(leader)), 0.0)));
}

impl<const FRESH: bool> Separable for Ftpl<FRESH> {
    /// The leader's total, recent loss, head start and priority, and their loss in the round.
    type Report = ([f64; 4], f64);

    #[inline(always)]
    fn report<X: Lanes>(now: &Now<Self, X>, paid: X) -> Self::Report {
        let Leader { total, recent, head_start, priority, .. } = now.notes.last;
        ([total.lane(0), recent.lane(0), head_start.lane(0), priority.lane(0)], paid.lane(0))
    }

    #[inline(always)]
    fn merge(left: Self::Report, right: Self::Report) -> Self::Report {
        let of =
            |[total, recent, head_start, priority]: [f64; 4]| standing(total, recent, head_start, priority);
        if of(right.0) < of(left.0) { right } else { left }
    }

    fn paid((_, loss): Self::Report) -> f64 {
        loss
    }
}
