//! Full feedback: the rule sees every expert's loss. [`play_rounds`] is the loop over rounds.

use super::choices::{Choices, draw};
use super::player::{Declaration, InTiles, Player};
use super::tiles::{Span, TilePlay, play_tiles};
use crate::error::Result;
use crate::group::{Book, Group, Scalars};
use crate::input::{Block, Interval};
use crate::random::Stream;
use crate::rules::pace::{BINARY, BRISK, CAREFUL, GENTLE, Pace, STEADY};
use crate::rules::rule::{FullFeedback, Kept, Now, Numbers, Outlook, Separable, WEIGHT};
use crate::simd::{Each, Lanes, for_lanes};
use crate::sweep::{Columns, Experts, Layout, Rows, Sum, Task, View, perform, sweep};

pub(super) const WEIGHTS: Columns = Columns::of(&[WEIGHT]);

pub(super) const fn scratch<R: FullFeedback>() -> Columns {
    Kept::Scratch.among(R::COLUMNS)
}

/// All the columns that a rule's rounds use.
pub(super) const fn columns<R: FullFeedback>() -> Columns {
    let Declaration { carried, seeded, fixed, .. } = Declaration::of::<R>(None);
    carried.and(seeded).and(scratch::<R>()).and(fixed)
}

#[inline(always)]
pub(super) fn now<R: FullFeedback, X: Lanes>(rounds: &[f64], numbers: &[f64]) -> Now<R, X> {
    Now { round: X::load(rounds), numbers: Numbers::load::<R>(numbers), notes: Default::default() }
}

/// Where each round's outcome goes.
trait Outcomes<R: FullFeedback> {
    /// Whether to compile every pace. If not, the brisk one stands in for those that are faster.
    const EVERY_PACE: bool = true;

    #[inline(always)]
    fn before<L: Layout, const PACE: u8>(&mut self, _row: usize, _: &mut Experts<L>, _: &Now<R, L::X>) {}

    fn keep<X: Lanes>(&mut self, row: usize, now: &Now<R, X>, paid: X);
}

struct Paid<'a>(&'a mut [f64]);
struct Reports<'a, R: Separable>(&'a mut [R::Report]);

impl<R: FullFeedback> Outcomes<R> for Paid<'_> {
    #[inline(always)]
    fn keep<X: Lanes>(&mut self, row: usize, _: &Now<R, X>, paid: X) {
        paid.store(&mut self.0[row * X::LEN..]);
    }
}

/// What is paid, and the choices of a rule that draws its actions from this stream.
struct Open<'a, 'c, R>(R, &'a mut [f64], &'a mut Choices<'c>, [Each; 2]);

impl<R: FullFeedback> Outcomes<R> for Open<'_, '_, R> {
    const EVERY_PACE: bool = false;

    #[inline(always)]
    fn before<L: Layout, const PACE: u8>(
        &mut self,
        row: usize,
        experts: &mut Experts<L>,
        now: &Now<R, L::X>,
    ) {
        let Self(rule, _, choices, [start, key]) = self;
        if let (Some(leader), None) = (rule.leader::<L::X, PACE>(now), &choices.weights) {
            return choices.keep_actions(row, &leader.each());
        }
        rule.show::<L, PACE>(experts, now);
        let mass = total_weight(experts);
        choices.keep_weights(row, experts.in_memory(WEIGHT), &mass.each(), L::X::LEN);
        if choices.actions.is_some() {
            let stream = Stream { start: L::X::load(start).to_bits(), key: L::X::load(key).to_bits() };
            choices.keep_actions(row, &draw(stream, now.round, experts.in_memory(WEIGHT), mass).each());
        }
    }

    #[inline(always)]
    fn keep<X: Lanes>(&mut self, row: usize, now: &Now<R, X>, paid: X) {
        Paid(self.1).keep(row, now, paid);
    }
}

impl<R: Separable> Outcomes<R> for Reports<'_, R> {
    #[inline(always)]
    fn keep<X: Lanes>(&mut self, row: usize, now: &Now<R, X>, paid: X) {
        self.0[row] = R::report(now, paid);
    }
}

#[inline(always)]
fn play_stretch<R: FullFeedback, L: Layout, const PACE: u8>(
    rule: R,
    experts: &mut Experts<L>,
    now: &mut Now<R, L::X>,
    rows: std::ops::Range<usize>,
    outcomes: &mut impl Outcomes<R>,
) {
    for row in rows {
        experts.seek(row);
        outcomes.before::<L, PACE>(row, experts, now);
        let paid = rule.round::<L, PACE>(experts, now);
        outcomes.keep(row, now, paid);
        now.round = now.round + 1.0;
    }
}

/// Plays a block in stretches, each at the pace that the rule chooses.
#[inline(always)]
fn play_rounds<R: FullFeedback, L: Layout, O: Outcomes<R>>(
    rule: R,
    experts: &mut Experts<L>,
    now: &mut Now<R, L::X>,
    block: &Block,
    mut outcomes: O,
) {
    let mut row = 0;
    while row < block.rows.count {
        let binary = block.binary && O::EVERY_PACE;
        let outlook = Outlook { rounds: block.rows.count - row, interval: block.interval(), binary };
        let (pace, rounds) = rule.begin(experts, now, outlook);
        let rows = row..row + rounds.clamp(1, outlook.rounds);
        row = rows.end;
        if const { O::EVERY_PACE && Pace::Binary.is_among(R::PACES) } && pace == Pace::Binary {
            play_stretch::<R, L, BINARY>(rule, experts, now, rows, &mut outcomes);
        } else if const { O::EVERY_PACE && Pace::Gentle.is_among(R::PACES) } && pace == Pace::Gentle {
            play_stretch::<R, L, GENTLE>(rule, experts, now, rows, &mut outcomes);
        } else if const { O::EVERY_PACE && Pace::Steady.is_among(R::PACES) } && pace == Pace::Steady {
            play_stretch::<R, L, STEADY>(rule, experts, now, rows, &mut outcomes);
        } else if const { Pace::Brisk.is_among(R::PACES) } && pace != Pace::Careful {
            play_stretch::<R, L, BRISK>(rule, experts, now, rows, &mut outcomes);
        } else {
            play_stretch::<R, L, CAREFUL>(rule, experts, now, rows, &mut outcomes);
        }
    }
}

struct Play<'a, R>(R, Scalars<'a>, &'a Block<'a>, &'a mut [f64]);

impl<R: FullFeedback> Task<'_> for Play<'_, R> {
    type Output = ();
    const COLUMNS: Columns = columns::<R>();
    const IN_REGISTERS: usize = R::IN_REGISTERS;
    const COST: usize = R::COST;

    #[inline(always)]
    fn run<L: Layout>(self, experts: &mut Experts<L>) {
        let Self(rule, scalars, block, paid) = self;
        let mut now = now(scalars.rounds, scalars.rule);
        play_rounds(rule, experts, &mut now, block, Paid(paid));
        now.numbers.store::<R>(scalars.rule);
    }
}

struct PlayOpenly<'a, 'c, R>(Open<'a, 'c, R>, Scalars<'a>, &'a Block<'a>);

impl<R: FullFeedback> Task<'_> for PlayOpenly<'_, '_, R> {
    type Output = ();
    const COLUMNS: Columns = columns::<R>().and(WEIGHTS);
    const IN_TILES: bool = false;

    #[inline(always)]
    fn run<L: Layout>(self, experts: &mut Experts<L>) {
        let Self(open, scalars, block) = self;
        let mut now = now(scalars.rounds, scalars.rule);
        play_rounds(open.0, experts, &mut now, block, open);
        now.numbers.store::<R>(scalars.rule);
    }
}

struct Seed<'a, R>(R, &'a mut [f64], &'a Each);

impl<R: FullFeedback> Task<'_> for Seed<'_, R> {
    type Output = ();
    const COLUMNS: Columns = columns::<R>();
    const IN_TILES: bool = false;

    #[inline(always)]
    fn run<L: Layout>(self, experts: &mut Experts<L>) {
        let Self(rule, values, seeds) = self;
        let mut numbers = Numbers::load::<R>(values);
        rule.seed(experts, &mut numbers, L::X::load(seeds));
        numbers.store::<R>(values);
    }
}

struct Weigh<'a, R>(R, Scalars<'a>);

impl<R: FullFeedback> Task<'_> for Weigh<'_, R> {
    type Output = Each;
    const COLUMNS: Columns = columns::<R>().and(WEIGHTS);

    #[inline(always)]
    fn run<L: Layout>(self, experts: &mut Experts<L>) -> Each {
        self.0.weigh(experts, &now(self.1.rounds, self.1.rule), false);
        total_weight(experts).each()
    }
}

/// The sum of [`WEIGHT`], after making weights that are all 0 the equal ones that they stand for.
#[inline(always)]
pub(super) fn total_weight<L: Layout>(experts: &mut Experts<L>) -> L::X {
    let mass = sweep!(experts, |at| Sum(at.get(WEIGHT)));
    let weightless = !mass.above(0.0);
    if L::X::any(weightless) {
        sweep!(experts, |at| at.set(WEIGHT, L::select(weightless, L::V::splat(1.0), at.get(WEIGHT))));
    }
    mass.or_else(!weightless, experts.numbers().len() as f64)
}

#[inline(always)]
fn draw_next<X: Lanes>(group: &Group, masses: &Each) -> Each {
    let weights = &group.scratch[..group.columns.length()];
    draw(group.actions::<X>(), group.get(Book::Rounds), weights, X::load(masses)).each()
}

// On the rule itself: each rule is then compiled as a unit of its own, beside the others.
impl<R: FullFeedback> Player for R {
    fn seed(&self, group: &mut Group, seeds: &Each) -> Result<()> {
        let (view, scalars) = group.with_scratch(Columns::NONE)?;
        perform(Seed(*self, scalars.rule, seeds), view, Rows::NONE, 1);
        Ok(())
    }

    fn play(&self, group: &mut Group, block: &Block, paid: &mut [f64]) -> Result<()> {
        let threads = group.threads;
        let (view, scalars) = group.with_scratch(const { scratch::<R>() })?;
        perform(Play(*self, scalars, block, paid), view, block.rows, threads);
        Ok(())
    }

    fn play_openly(
        &self,
        group: &mut Group,
        block: &Block,
        paid: &mut [f64],
        choices: &mut Choices,
    ) -> Result<()> {
        let stream = [Book::ActionsStart, Book::ActionsKey].map(|book| group.each(book));
        let (view, scalars) = group.with_scratch(const { scratch::<R>().and(WEIGHTS) })?;
        perform(PlayOpenly(Open(*self, paid, choices, stream), scalars, block), view, block.rows, 1);
        Ok(())
    }

    fn weigh(&self, group: &mut Group) -> Result<Each> {
        let (view, scalars) = group.with_scratch(const { scratch::<R>().and(WEIGHTS) })?;
        Ok(perform(Weigh(*self, scalars), view, Rows::NONE, 1))
    }

    fn choose(&self, group: &mut Group) -> Result<Each> {
        let (masses, group) = (&Player::weigh(self, group)?, &*group);
        Ok(for_lanes!(group.lanes(), draw_next(group: &Group<'_>, masses: &Each) -> Each))
    }
}

/// A rule as it stands at the start of a span. Tiles change none of its numbers.
struct Tiled<'a, R>(R, f64, &'a [f64]);
struct PlayTile<'a, R: Separable>(Tiled<'a, R>, &'a Block<'a>, &'a mut [R::Report]);

impl<R: Separable> Task<'_> for PlayTile<'_, R> {
    type Output = ();
    const COLUMNS: Columns = columns::<R>();
    const IN_TILES: bool = false;
    const SIDE_BY_SIDE: bool = false;

    #[inline(always)]
    fn run<L: Layout>(self, experts: &mut Experts<L>) {
        let Self(Tiled(rule, round, numbers), block, reports) = self;
        play_rounds(rule, experts, &mut now(&[round], numbers), block, Reports(reports));
    }
}

impl<R: Separable> TilePlay for Tiled<'_, R> {
    type Report = R::Report;
    const SCRATCH: Columns = scratch::<R>();
    /// Enough to repay `begin`, and 256 kB at most.
    const ROWS: usize = 32;

    fn play(&self, tile: View, block: &Block, row: usize, reports: &mut [R::Report]) {
        perform(PlayTile(Tiled(self.0, self.1 + row as f64, self.2), block, reports), tile, block.rows, 1);
    }

    fn merge(left: R::Report, right: R::Report) -> R::Report {
        R::merge(left, right)
    }
}

impl<R: Separable> InTiles for R {
    fn play_tiles(&self, group: &mut Group, span: &Span, paid: &mut [f64]) -> Result<Interval> {
        let (round, threads) = (group.get(Book::Rounds), group.threads);
        let (columns, numbers, _) = group.split();
        let (reports, interval) = play_tiles(&Tiled(*self, round, numbers), columns, span, threads)?;
        paid.iter_mut().zip(reports).for_each(|(paid, report)| *paid = R::paid(report));
        Ok(interval)
    }
}
