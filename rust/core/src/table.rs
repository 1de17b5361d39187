//! A learner's columns. Clones share them until one side writes, which makes snapshots cheap.

use std::sync::Arc;

use crate::error::Result;
use crate::memory::Buffer;
use crate::simd::view::COLUMNS;
use crate::simd::{Column, View, WIDEST};

const ALL: [Column; COLUMNS] = {
    use Column::*;
    [Total, Recent, StateA, StateB, FixedA, FixedB, Work, Confidence, Charge]
};

/// A set of columns.
#[derive(Clone, Copy)]
pub(crate) struct Columns(u32);

impl Columns {
    pub const fn of(columns: &[Column]) -> Self {
        match columns {
            [] => Self(0),
            [first, rest @ ..] => Self(1 << *first as u32).and(Self::of(rest)),
        }
    }

    pub const fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub const fn without(self, column: Column) -> Self {
        Self(self.0 & !(1 << column as u32))
    }

    fn contains(self, column: Column) -> bool {
        self.0 & (1 << column as u32) != 0
    }
}

/// A column that was never touched is all zeros, and takes no memory.
pub(crate) struct Table {
    slots: [Option<Arc<Buffer>>; COLUMNS],
    width: usize,
    /// Columns that mean nothing between calls. Clones leave them behind.
    scratch: Columns,
}

impl Clone for Table {
    fn clone(&self) -> Self {
        let keep = |column| self.slots[column as usize].clone().filter(|_| !self.scratch.contains(column));
        Self { slots: ALL.map(keep), ..*self }
    }
}

impl Table {
    pub fn new(width: usize, scratch: Columns) -> Self {
        let scratch = scratch.and(Columns::of(&[Column::Work, Column::Confidence, Column::Charge]));
        Self { slots: Default::default(), width, scratch }
    }

    pub fn width(&self) -> usize {
        self.width
    }

    #[inline]
    fn own(slot: &mut Option<Arc<Buffer>>, length: usize) -> Result<&mut [f64]> {
        match slot {
            None => *slot = Some(Arc::new(Buffer::new(length)?)),
            Some(shared) if Arc::strong_count(shared) > 1 => {
                *shared = Arc::new(Buffer::copy_of(&shared[..length.next_multiple_of(WIDEST)])?);
            }
            Some(_) => {}
        }
        Ok(slot.as_mut().and_then(Arc::get_mut).expect("the column has just been made ours"))
    }

    /// A column for writing. Its `length` is the width, unless it holds a tree.
    pub fn write(&mut self, column: Column, length: usize) -> Result<&mut [f64]> {
        Ok(&mut Self::own(&mut self.slots[column as usize], length)?[..length])
    }

    /// Two different columns for writing, each with its length.
    #[inline]
    pub fn write_two(
        &mut self,
        first: (Column, usize),
        second: (Column, usize),
    ) -> Result<(&mut [f64], &mut [f64])> {
        let [a, b] =
            self.slots.get_disjoint_mut([first.0 as usize, second.0 as usize]).expect("the columns differ");
        Ok((&mut Self::own(a, first.1)?[..first.1], &mut Self::own(b, second.1)?[..second.1]))
    }

    /// A column for reading, which unlike `write` never copies it.
    pub fn read(&mut self, column: Column, length: usize) -> Result<&[f64]> {
        match &mut self.slots[column as usize] {
            Some(buffer) => Ok(&buffer[..length]),
            blank => Ok(&Self::own(blank, length)?[..length]),
        }
    }

    /// Makes sure that `reads` exist, and lends `writes` for writing and all else for reading.
    #[inline]
    pub fn view(&mut self, reads: Columns, writes: Columns) -> Result<View<'_>> {
        let mut view = View::new(self.width);
        for (column, slot) in ALL.into_iter().zip(&mut self.slots) {
            if writes.contains(column) || (reads.contains(column) && slot.is_none()) {
                view.write(column, Self::own(slot, self.width)?);
            } else if let Some(buffer) = slot {
                view.read(column, buffer);
            }
        }
        Ok(view)
    }
}
