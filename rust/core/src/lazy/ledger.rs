//! The experts' totals, booked one at a time.

use super::touched::Touched;
use super::tournament::Tournament;
use crate::error::Result;
use crate::group::{Book, Group};
use crate::input::Interval;
use crate::rules::ledger::added;
use crate::rules::rule::{HANDICAP, RECENT, TOTAL};
use crate::simd::{Lanes, rarely};

/// A recent loss of up to this many rounds' size can stay as it is, which spares fetching the total.
const FEW_ROUNDS: f64 = 256.0;

pub(crate) struct Ledger {
    /// Whether to give the very bits that dense rounds would.
    to_the_bit: bool,
    uncarried: Touched,
    best: Tournament<f64>,
    /// Those whose totals may have fallen, which the tournament has yet to hear.
    fallen: Touched,
}

#[inline(always)]
fn booked([total, recent, handicaps]: [&[f64]; 3], expert: usize) -> f64 {
    total[expert] + handicaps.get(expert).map_or(recent[expert], |handicap| recent[expert] + handicap)
}

/// The ledger's columns, borrowed for some rounds.
pub(super) struct Accounts<'a> {
    pub total: &'a mut [f64],
    pub recent: &'a mut [f64],
    /// Larger losses are booked exactly.
    pub limit: f64,
}

impl Accounts<'_> {
    #[inline(always)]
    pub fn book(&mut self, expert: usize, loss: f64) {
        let mut rest = loss;
        if loss.abs() > self.limit {
            rarely();
            (self.total[expert], rest) = added(self.total[expert], loss);
        }
        self.recent[expert] += rest;
    }
}

impl Ledger {
    pub fn new(group: &mut Group, to_the_bit: bool) -> Result<Self> {
        let (width, columns) = (group.columns.length(), group.columns.apart([], [TOTAL, RECENT, HANDICAP]).1);
        Ok(Self {
            to_the_bit,
            uncarried: Touched::new(width, true)?,
            best: Tournament::new(width, f64::INFINITY, |expert| booked(columns, expert))?,
            fallen: Touched::new(width, false)?,
        })
    }

    /// Enters rounds that touched these experts, and went no further than the next carry.
    pub fn enter(&mut self, group: &mut Group, experts: &[i64], rounds: usize, paid: f64, losses: Interval) {
        self.uncarried.note(experts);
        if losses.low < 0.0 {
            self.fallen.note(experts);
        }
        if !group.enter_but_for_carrying(rounds as f64, paid, losses) {
            return;
        }
        // Carrying a second time changes nothing, so those who were not touched can be passed over.
        let Some(experts) = self.uncarried.take() else { return group.carry(1.0.each()) };
        let ([total, recent], _) = group.columns.apart([TOTAL, RECENT], []);
        let small = if self.to_the_bit { 0.0 } else { FEW_ROUNDS * losses.magnitude() };
        for expert in experts {
            if recent[expert].abs() > small {
                (total[expert], recent[expert]) = added(total[expert], recent[expert]);
            }
        }
    }

    pub fn regret(&mut self, group: &mut Group) -> f64 {
        let columns = group.columns.apart([], [TOTAL, RECENT, HANDICAP]).1;
        let key = |expert| booked(columns, expert);
        match self.fallen.take() {
            Some(fallen) => fallen.for_each(|expert| _ = self.best.lower(expert, key(expert))),
            None => self.best.rebuild(key),
        }
        let (_, best) = self.best.lowest(key);
        group.total(Book::Paid, Book::PaidRest)[0] - best
    }
}
