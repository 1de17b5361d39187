//! Learners' whole state as named arrays. The names and meanings are part of the saved format.

use std::collections::HashMap;
use std::ops::Range;

use super::curve::Curve;
use super::store::Learners;
use crate::error::{Result, misfit};
use crate::group::{BOOKS, Book, NO_ACTION};
use crate::memory;
use crate::rules::ledger::CARRY_EVERY;
use crate::rules::rule::{HANDICAP, Kept, RECENT, TOTAL};
use crate::rules::tree::Tree;
use crate::sweep::{Array, Columns, Table};

pub type State = Vec<(&'static str, Vec<f64>)>;

/// Saved arrays, looked up by name.
pub struct Fields<'a>(pub HashMap<String, &'a [f64]>);

/// A saved name, and the entries of a table's array that it stands for.
pub(crate) type Part = (&'static str, Array, Range<usize>);

const HANDICAPS: &str = "handicaps";

const SAVED_BOOKS: [(&str, Book); 9] = [
    ("rounds", Book::Rounds),
    ("paid", Book::Paid),
    ("paid_rest", Book::PaidRest),
    ("offset", Book::Offset),
    ("offset_rest", Book::OffsetRest),
    ("usual_spread", Book::UsualSpread),
    ("lowest_loss", Book::LowestLoss),
    ("highest_loss", Book::HighestLoss),
    ("blind", Book::Blind),
];

pub(crate) fn number(name: &'static str, place: usize) -> Part {
    (name, Array::Numbers, place..place + 1)
}

pub(crate) fn export_parts(table: &mut Table, parts: Vec<Part>) -> Result<State> {
    let export = |(name, array, entries): Part| {
        let mut values = memory::zeros(table.shape().members * entries.len())?;
        table.export(array, entries, &mut values).map(|()| (name, values))
    };
    parts.into_iter().map(export).collect()
}

impl<'a> Fields<'a> {
    pub(crate) fn array(&self, name: &str) -> Result<&'a [f64]> {
        self.0.get(name).copied().ok_or_else(|| misfit(name))
    }

    fn sized(&self, name: &str, length: usize) -> Result<&'a [f64]> {
        Some(self.array(name)?).filter(|values| values.len() == length).ok_or_else(|| misfit(name))
    }

    /// Whole numbers that a float holds exactly.
    pub(crate) fn counts(&self, name: &str, length: usize) -> Result<&'a [f64]> {
        let is_count = |&value: &f64| value as u64 as f64 == value && value as u64 <= 1 << 53;
        Some(self.sized(name, length)?)
            .filter(|values| values.iter().all(is_count))
            .ok_or_else(|| misfit(name))
    }

    pub(crate) fn import_parts(&self, table: &mut Table, parts: Vec<Part>) -> Result<()> {
        parts.into_iter().try_for_each(|(name, array, entries)| {
            let values = self.sized(name, table.shape().members * entries.len())?;
            table.import(array, entries, values)
        })
    }
}

impl Learners {
    fn parts(&self) -> Vec<Part> {
        let (declared, shape) = (self.kind.declaration, self.table.shape());
        let name = |kept: Kept| if let Kept::Saved(name) = kept { Some(name) } else { None };
        let mut parts = Vec::from(SAVED_BOOKS.map(|(name, book)| number(name, book as usize)));
        parts.extend(
            (BOOKS..).zip(declared.numbers).filter_map(|(place, &kept)| Some(number(name(kept)?, place))),
        );
        let ledger = [(TOTAL, Kept::Saved("totals")), (RECENT, Kept::Saved("totals_rest"))];
        let handicaps = self.table.keeps(HANDICAP).then_some((HANDICAP, Kept::Saved(HANDICAPS)));
        let columns = ledger.iter().chain(&handicaps).chain(declared.columns);
        parts.extend(
            columns.filter_map(|&(column, kept)| Some((name(kept)?, Array::Column(column), 0..shape.width))),
        );
        parts.extend(
            declared.leaves.map(|name| (name, Array::Nodes, shape.nodes / 2..shape.nodes / 2 + shape.width)),
        );
        parts
    }

    pub fn export(&mut self) -> Result<State> {
        let mut parts = self.parts();
        parts.push(number("acted", Book::Action as usize));
        let mut state = export_parts(&mut self.table, parts)?;
        if let Some((_, actions)) = state.last_mut() {
            actions.iter_mut().for_each(|action| *action = f64::from(*action != NO_ACTION));
        }
        if let Some(curve) = &self.curve {
            state.extend([
                ("curve_stride", vec![curve.stride as f64]),
                ("curve", curve.points.as_flattened().to_vec()),
            ]);
        }
        Ok(state)
    }

    /// Takes on a state that learners with the same rule and parameters exported.
    pub fn import(&mut self, fields: &Fields) -> Result<()> {
        if fields.0.contains_key(HANDICAPS) {
            self.table.write(Array::Column(HANDICAP))?;
        }
        let (members, parts) = (self.members(), self.parts());
        let (rounds, acted) = (fields.counts("rounds", members)?, fields.counts("acted", members)?);
        if let Some(curve) = &mut self.curve {
            let (stride, (points, _)) =
                (fields.counts("curve_stride", 1)?[0] as u64, fields.array("curve")?.as_chunks());
            if !stride.is_power_of_two() || points.len() as u64 != rounds[0] as u64 / stride {
                return Err(misfit("curve"));
            }
            *curve = Curve { stride, points: points.to_vec() };
        }
        self.workspace.sparse = None;
        fields.import_parts(&mut self.table, parts)?;
        self.visit(Columns::ALL, Columns::NONE, |kind, group| {
            if kind.is_bandit() {
                Tree::new(&mut *group.nodes, group.columns.length()).settle();
            }
            let acted = &acted[group.members.clone()];
            let chosen = if acted.iter().any(|&acted| acted > 0.0) {
                kind.player.choose(group)?
            } else {
                Default::default()
            };
            for (lane, chosen) in chosen.into_iter().enumerate().take(group.lanes()) {
                let rounds = group.book(Book::Rounds)[lane] as u64;
                group.book(Book::RoundsUntilCarry)[lane] = (CARRY_EVERY - rounds % CARRY_EVERY) as f64;
                group.book(Book::Action)[lane] =
                    if acted.get(lane).is_some_and(|&acted| acted > 0.0) { chosen } else { NO_ACTION };
            }
            Ok(())
        })
    }
}
