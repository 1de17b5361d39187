//! Sorts rows into their groups, in time that is linear in both.

use crate::error::{Error, Result};
use crate::memory::{self, Buffer};

/// A row's number leaves two bits free in 32.
const MOST_ROWS: usize = 1 << 30;

/// A row as one word, which sorts by a key and then by the row's number.
#[derive(Clone, Copy)]
pub(super) struct Entry(u64);

impl Entry {
    pub fn new(key: u32, row: usize, is_marked: bool) -> Self {
        Self(u64::from(key) << 32 | (row as u64) << 1 | u64::from(is_marked))
    }

    pub fn key(self) -> usize {
        (self.0 >> 32) as usize
    }

    pub fn row(self) -> usize {
        (self.0 as u32 >> 1) as usize
    }

    pub fn is_marked(self) -> bool {
        self.0 & 1 == 1
    }
}

pub(super) struct Buckets {
    entries: Buffer,
    /// Where each group's entries end.
    ends: Vec<u32>,
}

impl Buckets {
    /// `entry` describes a row, or is `None` if the row cannot be placed.
    pub fn new(groups: &[i64], count: usize, entry: impl Fn(usize) -> Option<Entry>) -> Result<Self> {
        if groups.len() > MOST_ROWS {
            return Err(Error::Invalid("a panel takes at most 2**30 rows at once; cut the frame".into()));
        }
        let stray = || Error::Invalid("a row has no such group or time".into());
        let (mut ends, mut entries) = (memory::zeros::<u32>(count)?, Buffer::new(groups.len())?);
        for &group in groups {
            *ends.get_mut(group as usize).ok_or_else(stray)? += 1;
        }
        ends.iter_mut().fold(0, |start, size| start + std::mem::replace(size, start));
        let places: &mut [u64] = bytemuck::cast_slice_mut(&mut entries);
        for (row, &group) in groups.iter().enumerate() {
            let end = &mut ends[group as usize];
            places[*end as usize] = entry(row).ok_or_else(stray)?.0;
            *end += 1;
        }
        Ok(Self { entries, ends })
    }

    pub fn all(&mut self) -> Shelf<'_> {
        let rows = self.ends.last().map_or(0, |&end| end as usize);
        Shelf { entries: bytemuck::cast_slice_mut(&mut self.entries[..rows]), ends: &self.ends, start: 0 }
    }
}

/// The buckets of some consecutive groups.
pub(super) struct Shelf<'a> {
    entries: &'a mut [u64],
    ends: &'a [u32],
    /// The place of the first entry among all.
    start: u32,
}

impl<'a> Shelf<'a> {
    pub fn groups(&self) -> usize {
        self.ends.len()
    }

    pub fn rows(&self) -> usize {
        self.entries.len()
    }

    fn split_off(&mut self, groups: usize) -> Self {
        let (start, ends) = (self.start, self.ends.split_off(..groups).unwrap_or_default());
        self.start = ends.last().copied().unwrap_or(start);
        let entries = self.entries.split_off_mut(..(self.start - start) as usize).unwrap_or_default();
        Self { entries, ends, start }
    }

    /// Takes out as many of the first groups as have at most a `share`th of the rows.
    pub fn split_off_share(&mut self, share: usize) -> Self {
        let end = self.start as usize + self.rows() / share;
        self.split_off(self.ends.partition_point(|&own| own as usize <= end))
    }

    /// Takes out the first group's entries, in order.
    pub fn next_sorted(&mut self) -> impl ExactSizeIterator<Item = Entry> + use<'a> {
        let own = self.split_off(1).entries;
        own.sort_unstable();
        own.iter().map(|&word| Entry(word))
    }
}
