//! Lends a group of learners to a game for some rounds, whatever their rule, and books those rounds.

use super::side::Hand;
use crate::error::Result;
use crate::feedback::{Turns, WithTurns};
use crate::group::{Book, Group};
use crate::input::{Block, Interval};
use crate::learners::Kind;
use crate::rules::ledger::Tally;
use crate::simd::{Each, Lanes, WIDEST, for_lanes};
use crate::sweep::{Rows, perform};

/// Turns for a rule that has none of its own: each is a block of one round.
struct OneByOne<'a, 'g> {
    kind: &'a Kind,
    group: &'a mut Group<'g>,
    block: Block<'static>,
}

impl Turns for OneByOne<'_, '_> {
    fn take(&mut self, losses: Option<&[f64]>, action: f64, masses: &mut Each) -> Result<&[f64]> {
        let (Kind { player, observer, .. }, group) = (self.kind, &mut *self.group);
        let length = group.columns.length();
        if let Some(losses) = losses {
            let rows = Rows::packed(losses, 1, length);
            if let Some(observer) = observer {
                observer.observe(group, (action as usize, None), losses[action as usize], false);
                perform(Tally(1), group.columns.reborrow(), rows, 1);
            } else {
                player.play(group, &Block { rows, ..self.block }, &mut [0.0; WIDEST])?;
            }
            group.book(Book::Rounds).iter_mut().for_each(|rounds| *rounds += 1.0);
        }
        *masses = player.weigh(group)?;
        Ok(&group.scratch[..length])
    }
}

/// Lends the group to `work`, for rounds whose losses lie in `interval`.
pub(super) fn lend(
    kind: &Kind,
    group: &mut Group,
    rounds: u64,
    interval: Interval,
    work: WithTurns,
) -> Result<()> {
    if let Some(turn_taker) = &kind.turn_taker {
        return turn_taker.lend(group, rounds as usize, interval, work);
    }
    let (first, Interval { low, high }) = (group.get::<f64>(Book::Rounds), interval);
    let intervals = Interval { low: [low; WIDEST], high: [high; WIDEST] };
    work(&mut OneByOne { kind, group, block: Block { intervals, ..Block::within(Rows::NONE, interval) } })?;
    group.book(Book::Rounds).fill(first);
    Ok(())
}

/// Enters the rounds that the group was lent for.
pub(super) fn book(group: &mut Group, hand: &mut Hand, rounds: u64, interval: Interval) {
    #[inline(always)]
    fn enter<X: Lanes>(group: &mut Group, paid: [Each; 2], rounds: u64, interval: Interval) {
        let mut offset = group.offset::<X>();
        offset.total.add(X::load(&paid[1]));
        group.set_offset(offset);
        group.enter(X::splat(rounds as f64), X::load(&paid[0]), Interval::splat(interval));
    }
    let paid = hand.settle();
    for_lanes!(group.lanes(), enter(group: &mut Group<'_>, paid: [Each; 2], rounds: u64, interval: Interval));
}
