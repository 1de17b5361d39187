//! Which rows each group has been taught, with a bit for each. It tells a retry from a late outcome.
//!
//! A line of the ledger holds a group, a page of stamps and that page's bits. The groups are in order.

use crate::error::{Error, Result};
use crate::memory;

/// The bits on a page, which a float64 holds exactly in a saved file.
pub(super) const PAGE: u32 = 52;

/// A stamp's bit. A page has the number of its first stamp.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub page: u32,
    pub bit: u32,
}

/// Copies a ledger with new entries, one group after another.
pub(super) struct Ledger<'a> {
    unread: &'a [[i64; 3]],
    pub written: Vec<[i64; 3]>,
    /// The present group's bits on every page, and the pages that have any.
    bits: Vec<i64>,
    pages: Vec<usize>,
}

impl<'a> Ledger<'a> {
    /// For the groups from `first` on.
    pub fn new(lines: &'a [[i64; 3]], first: usize, stamps: usize) -> Result<Self> {
        let unread = &lines[lines.partition_point(|line| line[0] < first as i64)..];
        let mut pages = Vec::new();
        memory::reserve(&mut pages, stamps)?;
        Ok(Self { unread, written: Vec::new(), bits: memory::zeros(stamps)?, pages })
    }

    pub fn open(&mut self, group: usize) -> Result<()> {
        while let [[owner, page, bits], rest @ ..] = self.unread
            && *owner == group as i64
        {
            if *page as usize >= self.bits.len() {
                return Err(Error::Invalid("the record of the rows learnt is damaged".into()));
            }
            self.set(*page as usize, *bits);
            self.unread = rest;
        }
        Ok(())
    }

    /// Whether any of the bits is new.
    fn set(&mut self, page: usize, bits: i64) -> bool {
        let before = self.bits[page];
        if before == 0 {
            self.pages.push(page);
        }
        self.bits[page] |= bits;
        before & bits != bits
    }

    /// Enters a row of the open group, and says whether it is new.
    pub fn enter(&mut self, place: Place) -> bool {
        self.set(place.page as usize, 1 << place.bit)
    }

    pub fn close(&mut self, group: usize) -> Result<()> {
        memory::reserve(&mut self.written, self.pages.len())?;
        let line = |page: usize| [group as i64, page as i64, std::mem::take(&mut self.bits[page])];
        self.written.extend(self.pages.drain(..).map(line));
        Ok(())
    }
}
