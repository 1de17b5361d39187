//! What can be read of learners. Each call fills an array, member after member.

use super::sparse::SparseRoom;
use super::spec::Kind;
use super::store::Learners;
use crate::error::{Error, Result};
use crate::feedback::Choices;
use crate::group::{BOOKS, Book, Group, NO_ACTION};
use crate::rules::ledger::{BOOKED, LEDGER};
use crate::rules::rule::{HANDICAP, Kept, RECENT, TOTAL};
use crate::sweep::{Array, Columns};

/// One number for each learner.
#[derive(Clone, Copy, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Figure {
    Rounds,
    TotalLoss,
    /// NaN if there is no best expert.
    Regret,
    /// What all the experts have lost alike, and their own totals leave out.
    Offset,
    /// Of all the losses so far.
    Spread,
    /// 0 for a rule that keeps none.
    GapSum,
}

impl Kind {
    /// Writes the group's weights, from its first member on.
    pub(super) fn weights(&self, group: &mut Group, out: &mut [f64]) -> Result<()> {
        let (masses, lanes) = (self.player.weigh(group)?, group.lanes());
        let mut choices = Choices { weights: Some(out), members: group.members.len(), ..Choices::default() };
        choices.keep_weights(0, &group.scratch[..group.columns.length()], &masses, lanes);
        Ok(())
    }

    /// Writes the group's actions, from its first member on. They stay the same until the next round.
    #[inline]
    pub(super) fn act(&self, group: &mut Group, out: &mut [i64]) -> Result<()> {
        if group.book(Book::Action).contains(&NO_ACTION) {
            let chosen = self.player.choose(group)?;
            group.book(Book::Action).iter_mut().zip(chosen).for_each(|(action, chosen)| *action = chosen);
        }
        let count = group.members.len();
        out[..count].iter_mut().zip(group.book(Book::Action)).for_each(|(out, action)| *out = *action as i64);
        Ok(())
    }
}

impl Learners {
    pub(crate) fn check_room<T>(&self, out: &[T], each: usize) -> Result<()> {
        if Some(out.len()) == self.members().checked_mul(each) {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "expected {each} values for each of {} members, not {}",
            self.members(),
            out.len()
        )))
    }

    /// After a sparse round, some things take less than O(N) to find.
    #[inline]
    fn ask_the_indexes<T>(
        &mut self,
        ask: impl FnOnce(&mut SparseRoom, &mut Group) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(room) = &mut self.workspace.sparse else { return Ok(None) };
        let mut section = self.table.lend(Columns::ALL, Columns::NONE)?;
        Ok(ask(room, &mut Group::of(&mut section, 0, &mut self.workspace.scratch, 1)))
    }

    pub fn figure(&mut self, figure: Figure, out: &mut [f64]) -> Result<()> {
        self.check_room(out, 1)?;
        let number = match figure {
            Figure::Rounds => Some(Book::Rounds as usize),
            Figure::GapSum => {
                out.fill(0.0);
                let place =
                    self.kind.declaration.numbers.iter().position(|&kept| kept == Kept::Saved("gap_sum"));
                let Some(place) = place else { return Ok(()) };
                Some(BOOKS + place)
            }
            _ => None,
        };
        if let Some(number) = number {
            return self.table.export(Array::Numbers, number..number + 1, out);
        }
        if let Figure::Regret = figure
            && let Some(regret) = self.ask_the_indexes(SparseRoom::regret)?
        {
            out[0] = regret;
            return Ok(());
        }
        let reads = if let Figure::Regret = figure { BOOKED } else { Columns::NONE };
        self.visit(reads, Columns::NONE, |_, group| {
            let values = match figure {
                Figure::Regret => group.regret(),
                Figure::Offset => group.total(Book::Offset, Book::OffsetRest),
                Figure::Spread => group.spread(),
                _ => group.total_loss(),
            };
            out[group.members.clone()].copy_from_slice(&values[..group.members.len()]);
            Ok(())
        })
    }

    /// The regret to one expert.
    pub(crate) fn regret_to(&mut self, expert: usize, out: &mut [f64]) -> Result<()> {
        self.visit(LEDGER, Columns::NONE, |_, group| {
            let (paid, first) = (group.total(Book::Paid, Book::PaidRest), expert * group.lanes());
            for (lane, out) in out[group.members.clone()].iter_mut().enumerate() {
                *out = paid[lane]
                    - (group.columns.column(TOTAL)[first + lane]
                        + group.columns.column(RECENT)[first + lane]);
            }
            Ok(())
        })
    }

    /// Each expert's cumulative loss, without the offset.
    pub fn expert_losses(&mut self, out: &mut [f64]) -> Result<()> {
        let width = self.n_experts();
        self.check_room(out, width)?;
        let is_handicapped = self.table.keeps(HANDICAP);
        self.visit(BOOKED, Columns::NONE, |_, group| {
            let handicaps = is_handicapped.then(|| group.columns.column(HANDICAP));
            let (totals, recent, lanes) =
                (group.columns.column(TOTAL), group.columns.column(RECENT), group.lanes());
            for (lane, member) in group.members.clone().enumerate() {
                for (out, place) in out[member * width..][..width].iter_mut().zip((lane..).step_by(lanes)) {
                    *out = totals[place] + handicaps.map_or(recent[place], |all| recent[place] + all[place]);
                }
            }
            Ok(())
        })
    }

    pub fn weights(&mut self, out: &mut [f64]) -> Result<()> {
        let width = self.n_experts();
        self.check_room(out, width)?;
        self.visit(Columns::ALL, Columns::NONE, |kind, group| {
            kind.weights(group, &mut out[group.members.start * width..])
        })
    }

    #[inline]
    pub fn act(&mut self, out: &mut [i64]) -> Result<()> {
        self.check_room(out, 1)?;
        self.ask_the_indexes(|room, group| {
            let action = (group.get::<f64>(Book::Action) == NO_ACTION).then(|| room.choose(group))??;
            group.set(Book::Action, action as f64);
            Some(())
        })?;
        self.visit(Columns::ALL, Columns::NONE, |kind, group| {
            kind.act(group, &mut out[group.members.start..])
        })
    }
}
