//! What a sweep sees: one vector of experts, with their columns and their part of the present row.

use super::shape::unrolled;
use super::view::{COLUMNS, RawView};
use super::{Column, Lanes, Shape, prefetch};

/// What all the vectors of one sweep have in common.
#[derive(Clone, Copy)]
pub(super) struct Frame<'a> {
    pub(super) view: RawView,
    /// The present row, and whatever follows it.
    pub(super) input: &'a [f64],
    pub(super) ahead: usize,
    pub(super) charged: bool,
}

/// One vector of experts, during a sweep.
pub struct At<'a, S: Shape> {
    pub(super) frame: Frame<'a>,
    held: [S::V; COLUMNS],
    /// Counts from the first expert of `frame.view`, and is less than its width.
    pub(super) offset: usize,
    pub(super) last: bool,
}

impl<'a, S: Shape> At<'a, S> {
    #[inline(always)]
    pub(super) fn new(frame: Frame<'a>, offset: usize, last: bool) -> Self {
        Self { frame, held: [S::V::splat(0.0); COLUMNS], offset, last }
    }

    /// Where this vector of a column lies, and how many values may be touched there.
    #[inline(always)]
    pub(super) fn locate(&self, column: usize) -> (*mut f64, usize) {
        let view = &self.frame.view;
        assert!(!view.columns[column].is_null());
        let length =
            if S::HELD == 0 && self.last && !view.padded { view.width - self.offset } else { S::V::LEN };
        (view.columns[column].wrapping_add(self.offset), length)
    }

    #[inline(always)]
    fn load(&self, column: usize) -> S::V {
        let (start, length) = self.locate(column);
        // SAFETY: `locate` stays inside the column, and no other thread has this tile.
        S::V::load_some(unsafe { std::slice::from_raw_parts(start, length) })
    }

    #[inline(always)]
    fn store(&self, column: usize, value: S::V) {
        let (start, length) = self.locate(column);
        assert!(self.frame.view.writable & (1 << column) != 0);
        // SAFETY: as in `load`, and the column was borrowed mutably.
        value.store_some(unsafe { std::slice::from_raw_parts_mut(start, length) });
    }

    #[inline(always)]
    pub(super) fn hold(&mut self) {
        unrolled!(COLUMNS, |column| if !self.frame.view.columns[column].is_null() {
            self.held[column] = self.load(column);
        });
    }

    #[inline(always)]
    pub(super) fn release(&self) {
        unrolled!(COLUMNS, |column| if self.frame.view.writable & (1 << column) != 0 {
            self.store(column, self.held[column]);
        });
    }

    #[inline(always)]
    pub fn get(&self, column: Column) -> S::V {
        if S::HELD > 0 { self.held[column as usize] } else { self.load(column as usize) }
    }

    #[inline(always)]
    pub fn set(&mut self, column: Column, value: S::V) {
        if S::HELD > 0 { self.held[column as usize] = value } else { self.store(column as usize, value) }
    }

    /// These experts' entries in the present row.
    #[inline(always)]
    pub fn input(&self) -> S::V {
        let Frame { input, ahead, view, .. } = self.frame;
        prefetch(input.as_ptr().wrapping_add(self.offset.wrapping_add(ahead)));
        assert!(input.len() >= view.width);
        // SAFETY: the offset is less than the width, and every vector but the last is whole.
        unsafe {
            let rest = input.get_unchecked(self.offset..);
            if self.last { S::V::load_some(rest) } else { S::V::load(rest.get_unchecked(..S::V::LEN)) }
        }
    }

    /// These experts' losses: the input, unless a combiner has turned that into charges.
    #[inline(always)]
    pub fn loss(&self) -> S::V {
        if self.frame.charged { self.get(Column::Charge) } else { self.input() }
    }

    /// These experts' entries in a slice that covers all the experts.
    #[inline(always)]
    pub fn read(&self, values: &[f64]) -> S::V {
        S::V::load_some(&values[self.expert()..])
    }

    /// The number of the expert in the first lane.
    #[inline(always)]
    pub fn expert(&self) -> usize {
        self.frame.view.first + self.offset
    }

    /// The number of the expert in each lane.
    #[inline(always)]
    pub fn experts(&self) -> S::V {
        const INTEGERS: f64 = (1u64 << 52) as f64;
        S::V::from_bits(S::V::counting(INTEGERS.to_bits() + self.expert() as u64, 1)) - INTEGERS
    }
}
