//! A learner's columns. A snapshot shares them until one side writes, so it costs next to nothing.

use std::sync::Arc;

use crate::error::Result;
use crate::memory::Buffer;
use crate::simd::view::COLUMNS;
use crate::simd::{Column, View};

const ALL: [Column; COLUMNS] = {
    use Column::*;
    [Total, Recent, StateA, StateB, FixedA, FixedB, Work, Confidence, RecentError, Charge]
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

#[derive(Default)]
enum Slot {
    /// All zeros, in no memory.
    #[default]
    Blank,
    Own(Buffer),
    Shared(Arc<Buffer>),
}

impl Slot {
    #[inline]
    fn own(&mut self, length: usize) -> Result<&mut [f64]> {
        if !matches!(self, Self::Own(_)) {
            *self = Self::Own(self.claim(length)?);
        }
        let Self::Own(buffer) = self else { unreachable!() };
        Ok(buffer)
    }

    #[cold]
    fn claim(&mut self, length: usize) -> Result<Buffer> {
        let Self::Shared(shared) = self else { return Buffer::new(length) };
        match Arc::get_mut(shared) {
            Some(unshared) => Ok(std::mem::take(unshared)),
            None => Buffer::copy_of(&shared[..length]),
        }
    }

    fn share(&mut self) -> Self {
        if let Self::Own(buffer) = self {
            *self = Self::Shared(Arc::new(std::mem::take(buffer)));
        }
        if let Self::Shared(shared) = self { Self::Shared(shared.clone()) } else { Self::Blank }
    }
}

pub(crate) struct Table {
    slots: [Slot; COLUMNS],
    width: usize,
    /// Columns that mean nothing between calls. Snapshots leave them behind.
    scratch: Columns,
}

impl Table {
    pub fn new(width: usize, scratch: Columns) -> Self {
        let scratch = scratch.and(Columns::of(&[Column::Work, Column::Confidence, Column::Charge]));
        Self { slots: Default::default(), width, scratch }
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn snapshot(&mut self) -> Self {
        let share = |column| {
            if self.scratch.contains(column) { Slot::Blank } else { self.slots[column as usize].share() }
        };
        Self { slots: ALL.map(share), ..*self }
    }

    /// A column for writing. Its `length` is the width, unless it holds a tree.
    pub fn write(&mut self, column: Column, length: usize) -> Result<&mut [f64]> {
        Ok(&mut self.slots[column as usize].own(length)?[..length])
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
        Ok((&mut a.own(first.1)?[..first.1], &mut b.own(second.1)?[..second.1]))
    }

    /// A column for reading, which unlike `write` never copies it.
    pub fn read(&mut self, column: Column, length: usize) -> Result<&[f64]> {
        match &mut self.slots[column as usize] {
            Slot::Shared(buffer) => Ok(&buffer[..length]),
            other => Ok(&other.own(length)?[..length]),
        }
    }

    /// Makes sure that `reads` exist, and lends `writes` for writing and all else for reading.
    #[inline]
    pub fn view(&mut self, reads: Columns, writes: Columns) -> Result<View<'_>> {
        let mut view = View::new(self.width);
        for (column, slot) in ALL.into_iter().zip(&mut self.slots) {
            if writes.contains(column) || (reads.contains(column) && matches!(slot, Slot::Blank)) {
                view.write(column, slot.own(self.width)?);
                continue;
            }
            match slot {
                Slot::Own(buffer) => view.read(column, buffer),
                Slot::Shared(buffer) => view.read(column, buffer),
                Slot::Blank => {}
            }
        }
        Ok(view)
    }
}
