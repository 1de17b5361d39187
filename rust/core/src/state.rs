//! A learner's whole state as named arrays. The names and meanings are part of the saved format.

use std::collections::HashMap;

use crate::curve::Curve;
use crate::error::{Error, Result};
use crate::learner::Learner;
use crate::memory;
use crate::simd::Column;
use crate::strategy::Saved;

pub type State = Vec<(&'static str, Vec<f64>)>;

/// Saved arrays, looked up by name.
pub struct Fields<'a>(pub HashMap<String, &'a [f64]>);

pub(crate) fn misfit(name: &str) -> Error {
    Error::Invalid(format!("the saved state is damaged: {name:?} does not fit this learner"))
}

impl<'a> Fields<'a> {
    pub(crate) fn array(&self, name: &str) -> Result<&'a [f64]> {
        self.0.get(name).copied().ok_or_else(|| misfit(name))
    }

    pub(crate) fn numbers<const COUNT: usize>(&self, name: &str) -> Result<[f64; COUNT]> {
        self.array(name)?.try_into().map_err(|_| misfit(name))
    }

    /// A whole number that a float holds exactly.
    pub(crate) fn count(&self, name: &str) -> Result<u64> {
        let [value] = self.numbers(name)?;
        let count = value as u64;
        if count as f64 == value && count <= 1 << 53 { Ok(count) } else { Err(misfit(name)) }
    }
}

impl Learner {
    fn saved_columns(&self) -> Vec<Saved> {
        let width = self.n_experts();
        let mut columns = vec![("totals", Column::Total, width), ("recent", Column::Recent, width)];
        columns.extend(self.strategy.columns(width));
        columns
    }

    pub fn export(&mut self) -> Result<State> {
        let books = &self.books;
        let mut state = vec![
            ("rounds", vec![books.rounds as f64]),
            ("paid", vec![books.paid.sum, books.paid.rest]),
            ("offset", vec![books.offset.total.sum, books.offset.total.rest]),
            ("usual_spread", vec![books.offset.spread]),
            ("seen", vec![books.seen.low, books.seen.high]),
            ("blind", vec![books.blind.into()]),
            ("acted", vec![books.action.is_some().into()]),
            ("curve_stride", vec![books.curve.stride as f64]),
            ("curve", books.curve.points.as_flattened().to_vec()),
        ];
        state.extend(self.strategy.scalars().into_iter().map(|(name, value)| (name, vec![*value])));
        for (name, column, length) in self.saved_columns() {
            state.push((name, memory::copied(self.table.read(column, length)?)?));
        }
        Ok(state)
    }

    /// Takes on a state that a learner with the same rule and settings exported.
    pub fn import(&mut self, fields: &Fields) -> Result<()> {
        let books = &mut self.books;
        books.rounds = fields.count("rounds")?;
        [books.paid.sum, books.paid.rest] = fields.numbers("paid")?;
        [books.offset.total.sum, books.offset.total.rest] = fields.numbers("offset")?;
        [books.offset.spread] = fields.numbers("usual_spread")?;
        [books.seen.low, books.seen.high] = fields.numbers("seen")?;
        books.blind = fields.count("blind")? != 0;
        let (stride, (points, _)) = (fields.count("curve_stride")?, fields.array("curve")?.as_chunks());
        if !stride.is_power_of_two() || points.len() as u64 != books.rounds / stride {
            return Err(misfit("curve"));
        }
        books.curve = Curve { stride, points: points.to_vec(), capacity: Curve::CAPACITY };
        for (name, value) in self.strategy.scalars() {
            [*value] = fields.numbers(name)?;
        }
        for (name, column, length) in self.saved_columns() {
            let values = Some(fields.array(name)?).filter(|values| values.len() == length);
            self.table.write(column, length)?.copy_from_slice(values.ok_or_else(|| misfit(name))?);
        }
        if fields.count("acted")? != 0 {
            self.act()?;
        }
        Ok(())
    }
}
