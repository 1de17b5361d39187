//! One learner, or several side by side, borrowed to play: their columns, their numbers and their books.

use std::ops::Range;

use crate::error::Result;
use crate::input::{Interval, Offset};
use crate::memory::Buffer;
use crate::random::Stream;
use crate::rules::ledger::{BestTotal, CARRY_EVERY, Carry};
use crate::simd::{Each, Lanes, WIDEST};
use crate::sweep::{Columns, Rows, Section, View, perform};
use crate::two_floats::Total;

/// The numbers that every learner has. Its rule's own follow them.
#[derive(Clone, Copy)]
pub(crate) enum Book {
    Rounds,
    RoundsUntilCarry,
    /// Like the ledger and the extremes, what was paid leaves out the offset.
    Paid,
    PaidRest,
    Offset,
    OffsetRest,
    UsualSpread,
    LowestLoss,
    HighestLoss,
    /// The coming round's action once it has been asked for, and until then [`NO_ACTION`].
    Action,
    /// 1 once a bandit has played a round without seeing its row, so that the ledger is incomplete.
    Blind,
    WidestSpread,
    Ceiling,
    /// The bits of the stream that actions are drawn from.
    ActionsStart,
    ActionsKey,
}

pub(crate) const BOOKS: usize = Book::ActionsKey as usize + 1;
pub(crate) const NO_ACTION: f64 = -1.0;

pub(crate) struct Group<'a> {
    /// The learners' numbers in their table. Spare lanes repeat the last of them.
    pub members: Range<usize>,
    pub columns: View<'a>,
    numbers: &'a mut [f64],
    /// A bandit's tree.
    pub nodes: &'a mut [f64],
    /// Holds the scratch columns, the lowest first.
    pub scratch: &'a mut Buffer,
    pub threads: usize,
}

impl<'a> Group<'a> {
    #[inline(always)]
    pub fn of(section: &'a mut Section, group: usize, scratch: &'a mut Buffer, threads: usize) -> Self {
        let members = section.members_of(group);
        let (columns, numbers, nodes) = section.group(group);
        Self { members, columns, numbers, nodes, scratch, threads }
    }

    #[inline(always)]
    pub fn lanes(&self) -> usize {
        self.columns.lanes()
    }

    /// One of the books, for each lane.
    #[inline(always)]
    pub fn book(&mut self, book: Book) -> &mut [f64] {
        let lanes = self.lanes();
        &mut self.numbers[book as usize * lanes..][..lanes]
    }

    pub fn each(&mut self, book: Book) -> Each {
        let mut values = [0.0; WIDEST];
        values[..self.lanes()].copy_from_slice(self.book(book));
        values
    }

    #[inline(always)]
    pub fn get<X: Lanes>(&self, book: Book) -> X {
        X::load(&self.numbers[..BOOKS * X::LEN][book as usize * X::LEN..])
    }

    #[inline(always)]
    pub fn set<X: Lanes>(&mut self, book: Book, value: X) {
        value.store(&mut self.numbers[..BOOKS * X::LEN][book as usize * X::LEN..]);
    }

    /// The columns with some more as scratch, and the books and numbers.
    #[inline(always)]
    pub fn with_scratch(&mut self, scratch: Columns) -> Result<(View<'_>, Scalars<'_>)> {
        let mut view = self.columns.reborrow();
        view.add_scratch(scratch, self.scratch.at_least(view.scratch_length(scratch))?);
        let (books, rule) = self.numbers.split_at_mut(BOOKS * view.lanes());
        Ok((view, Scalars { rounds: books, rule }))
    }

    #[inline(always)]
    pub fn split(&mut self) -> (&mut View<'a>, &mut [f64], &mut [f64]) {
        let start = BOOKS * self.lanes();
        (&mut self.columns, &mut self.numbers[start..], self.nodes)
    }

    #[inline(always)]
    pub fn actions<X: Lanes>(&self) -> Stream<X::Words> {
        Stream {
            start: self.get::<X>(Book::ActionsStart).to_bits(),
            key: self.get::<X>(Book::ActionsKey).to_bits(),
        }
    }

    #[inline(always)]
    pub fn offset<X: Lanes>(&self) -> Offset<X> {
        Offset {
            total: Total { sum: self.get(Book::Offset), rest: self.get(Book::OffsetRest) },
            spread: self.get(Book::UsualSpread),
        }
    }

    #[inline(always)]
    pub fn set_offset<X: Lanes>(&mut self, offset: Offset<X>) {
        self.set(Book::Offset, offset.total.sum);
        self.set(Book::OffsetRest, offset.total.rest);
        self.set(Book::UsualSpread, offset.spread);
    }

    /// Enters `rounds` more rounds, which go no further than the next carry.
    #[inline(always)]
    pub fn enter<X: Lanes>(&mut self, rounds: X, paid: X, losses: Interval<X>) {
        let due = self.enter_but_for_carrying(rounds, paid, losses);
        if X::any(due) {
            self.carry(X::splat(1.0).or_else(due, 0.0).each());
        }
    }

    /// Says whose recent losses are now to be carried.
    #[inline(always)]
    pub fn enter_but_for_carrying<X: Lanes>(&mut self, rounds: X, paid: X, losses: Interval<X>) -> X::Mask {
        let mut total = Total { sum: self.get(Book::Paid), rest: self.get(Book::PaidRest) };
        total.add(paid);
        self.set(Book::Paid, total.sum);
        self.set(Book::PaidRest, total.rest);
        self.set(Book::LowestLoss, self.get::<X>(Book::LowestLoss).min(losses.low));
        self.set(Book::HighestLoss, self.get::<X>(Book::HighestLoss).max(losses.high));
        self.set(Book::Rounds, self.get::<X>(Book::Rounds) + rounds);
        self.set(Book::Action, X::splat(NO_ACTION));
        let left = self.get::<X>(Book::RoundsUntilCarry) - rounds;
        self.set(Book::RoundsUntilCarry, left.or_else(left.above(0.0), CARRY_EVERY as f64));
        // A blind bandit's rounds take no time in proportion to its arms.
        left.is(0.0) & self.get::<X>(Book::Blind).is(0.0)
    }

    #[cold]
    pub fn carry(&mut self, due: Each) {
        perform(Carry(due), self.columns.reborrow(), Rows::NONE, self.threads);
    }

    /// Two books that hold one sum.
    pub fn total(&mut self, sum: Book, rest: Book) -> Each {
        let mut total = [0.0; WIDEST];
        for (lane, total) in total.iter_mut().enumerate().take(self.lanes()) {
            *total = self.book(sum)[lane] + self.book(rest)[lane];
        }
        total
    }

    pub fn total_loss(&mut self) -> Each {
        let (paid, offset) =
            (self.total(Book::Paid, Book::PaidRest), self.total(Book::Offset, Book::OffsetRest));
        std::array::from_fn(|lane| paid[lane] + offset[lane])
    }

    /// The width of the range of all the losses so far.
    pub fn spread(&mut self) -> Each {
        let mut spread = [0.0; WIDEST];
        for (lane, spread) in spread.iter_mut().enumerate().take(self.lanes()) {
            *spread = (self.book(Book::HighestLoss)[lane] - self.book(Book::LowestLoss)[lane]).max(0.0);
        }
        spread
    }

    /// NaN if there is no best expert: all have an infinite loss, or a bandit has not seen every row.
    pub fn regret(&mut self) -> Each {
        let mut regret = [f64::NAN; WIDEST];
        if self.book(Book::Blind).contains(&0.0) {
            let best = perform(BestTotal, self.columns.reborrow(), Rows::NONE, self.threads);
            let paid = self.total(Book::Paid, Book::PaidRest);
            for (lane, _) in self.book(Book::Blind).iter().enumerate().filter(|(_, blind)| **blind == 0.0) {
                regret[lane] = paid[lane] - best[lane];
            }
        }
        regret
    }
}

/// What a rule is told beside its columns: vectors, one after another.
pub(crate) struct Scalars<'a> {
    /// It starts with the number of the coming round.
    pub rounds: &'a [f64],
    pub rule: &'a mut [f64],
}
