//! The stamps that a panel has met, in order of time, each with its place in the ledger.

use foldhash::HashMap;

use super::ledger::{PAGE, Place};
use crate::error::{Error, Result};
use crate::memory;

#[derive(Clone, Copy)]
pub(super) struct Stamp {
    pub time: i64,
    pub issued: i64,
    pub place: Place,
}

pub(super) struct Calendar {
    /// By time, and then by issue.
    pub stamps: Vec<Stamp>,
    /// Where the stamp with each number is among them.
    pub ranks: Vec<u32>,
}

impl Calendar {
    /// Places depend only on the stamps before, so they stay as more are added. Saved ledgers rely on them.
    pub fn new(pairs: &[[i64; 2]]) -> Result<Self> {
        let too_many = || Error::OutOfMemory(4 * pairs.len() as u128);
        let count = u32::try_from(pairs.len()).map_err(|_| too_many())?;
        // A group often has one horizon, so its bits are dense on pages that have one horizon too.
        let (mut open_pages, mut numbered) = (HashMap::<i64, Place>::default(), Vec::new());
        memory::reserve(&mut numbered, pairs.len())?;
        for (number, &[time, issued]) in (0..count).zip(pairs) {
            let blank = Place { page: number, bit: 0 };
            open_pages.try_reserve(1).map_err(|_| too_many())?;
            let next = open_pages.entry(time.wrapping_sub(issued)).or_insert(blank);
            let place = if next.bit == PAGE { blank } else { *next };
            *next = Place { bit: place.bit + 1, ..place };
            numbered.push((Stamp { time, issued, place }, number));
        }
        numbered.sort_unstable_by_key(|(stamp, _)| (stamp.time, stamp.issued));
        let (mut ranks, mut stamps) = (memory::zeros(pairs.len())?, Vec::new());
        memory::reserve(&mut stamps, pairs.len())?;
        for (rank, (stamp, number)) in (0..count).zip(numbered) {
            ranks[number as usize] = rank;
            stamps.push(stamp);
        }
        Ok(Self { stamps, ranks })
    }
}
