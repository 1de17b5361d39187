//! What a sweep sees: one vector of experts, with their columns and their part of the present row.

use super::layout::{Layout, Mask, unrolled};
use super::view::{Column, MOST_COLUMNS, RawView};
use crate::simd::{Lanes, prefetch};

/// Losses that were worked out from the row, such as a forecast's negated regret.
pub const CHARGE: Column = Column::new(5);

/// What all the vectors of one sweep have in common.
#[derive(Clone, Copy)]
pub(super) struct Frame<'a, L: Layout> {
    pub view: RawView,
    /// The present row, and whatever follows it.
    pub input: &'a [f64],
    pub ahead: usize,
    /// Whether [`CHARGE`] stands in for the row as the losses.
    pub charged: bool,
    /// The learners whose columns may change, unless all may.
    pub only: Option<Mask<L::X>>,
}

/// One vector of experts, during a sweep.
pub struct At<'a, L: Layout> {
    pub(super) frame: Frame<'a, L>,
    held: [L::V; MOST_COLUMNS],
    /// A multiple of the vector's length, and less than the view's.
    pub(super) offset: usize,
    /// Whether the vector may reach past the last expert.
    pub(super) last: bool,
}

impl<'a, L: Layout> At<'a, L> {
    #[inline(always)]
    pub(super) fn new(frame: Frame<'a, L>, offset: usize, last: bool) -> Self {
        Self { frame, held: [L::V::splat(0.0); MOST_COLUMNS], offset, last }
    }

    /// Where this vector of a column lies, and how many values may be touched there.
    #[inline(always)]
    fn locate(&self, column: Column) -> (*mut f64, usize) {
        let view = &self.frame.view;
        assert!(view.present.contains(column));
        let length =
            if L::HELD == 0 && self.last { (view.room - self.offset).min(L::V::LEN) } else { L::V::LEN };
        (view.columns[column.0].wrapping_add(self.offset), length)
    }

    #[inline(always)]
    fn load(&self, column: Column) -> L::V {
        let (start, length) = self.locate(column);
        // SAFETY: `locate` stays inside the column, and no other thread has this tile.
        L::V::load_some(unsafe { std::slice::from_raw_parts(start, length) })
    }

    #[inline(always)]
    fn store(&self, column: Column, value: L::V) {
        let (start, length) = self.locate(column);
        assert!(self.frame.view.writable.contains(column));
        // SAFETY: as in `load`, and the column was borrowed mutably.
        value.store_some(unsafe { std::slice::from_raw_parts_mut(start, length) });
    }

    #[inline(always)]
    pub(super) fn hold(&mut self) {
        unrolled!(MOST_COLUMNS, |column| if self.frame.view.present.contains(Column(column)) {
            self.held[column] = self.load(Column(column));
        });
    }

    #[inline(always)]
    pub(super) fn release(&self) {
        unrolled!(MOST_COLUMNS, |column| if self.frame.view.writable.contains(Column(column)) {
            self.store(Column(column), self.held[column]);
        });
    }

    #[inline(always)]
    pub fn has(&self, column: Column) -> bool {
        self.frame.view.present.contains(column)
    }

    #[inline(always)]
    pub fn get(&self, column: Column) -> L::V {
        if const { L::HELD > 0 } { self.held[column.0] } else { self.load(column) }
    }

    #[inline(always)]
    pub fn set(&mut self, column: Column, mut value: L::V) {
        if const { L::X::LEN > 1 }
            && let Some(only) = self.frame.only
        {
            value = L::select(only, value, self.get(column));
        }
        if const { L::HELD > 0 } { self.held[column.0] = value } else { self.store(column, value) }
    }

    /// These experts' entries in the present row.
    #[inline(always)]
    pub fn input(&self) -> L::V {
        let Frame { input, ahead, .. } = self.frame;
        prefetch(input.as_ptr().wrapping_add(self.offset.wrapping_add(ahead)));
        assert!(input.len() >= self.frame.view.length);
        // SAFETY: the offset is less than the length, and every vector but the last is whole.
        unsafe {
            let rest = input.get_unchecked(self.offset..);
            if self.last { L::V::load_some(rest) } else { L::V::load(rest.get_unchecked(..L::V::LEN)) }
        }
    }

    /// These experts' losses: the input, unless [`CHARGE`] stands in for it.
    #[inline(always)]
    pub fn loss(&self) -> L::V {
        if self.frame.charged { self.get(CHARGE) } else { self.input() }
    }

    /// These experts' entries in a row that covers all the experts.
    #[inline(always)]
    pub fn read(&self, row: &[f64]) -> L::V {
        L::V::load_some(&row[self.frame.view.first + self.offset..])
    }

    /// The number of the expert in the first lane.
    #[inline(always)]
    pub fn expert(&self) -> usize {
        self.frame.view.first + self.offset / L::X::LEN
    }

    /// The number of the expert in each lane.
    #[inline(always)]
    pub fn experts(&self) -> L::V {
        L::V::from_whole(L::V::counting(self.expert() as u64, u64::from(L::X::LEN == 1)))
    }
}
