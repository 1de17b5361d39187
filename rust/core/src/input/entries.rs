//! Sparse rounds: some experts' losses, and 0 for the others.

use std::ops::Range;

use crate::error::{Error, Result};
use crate::simd::prefetch;

/// Beyond this many experts, their numbers are seldom in the second-level cache.
const CACHED_EXPERTS: usize = 1 << 15;
/// How many entries ahead to ask for them.
const AHEAD: usize = 32;

/// Round t's entries are those from `starts[t]` to `starts[t + 1]`, counting from `starts[0]`.
#[derive(Clone, Copy)]
pub struct Entries<'a> {
    starts: &'a [i64],
    pub(crate) experts: &'a [i64],
    pub(crate) values: &'a [f64],
}

impl<'a> Entries<'a> {
    pub fn new(starts: &'a [i64], experts: &'a [i64], values: &'a [f64]) -> Result<Self> {
        let count = starts.first().zip(starts.last()).and_then(|(first, last)| last.checked_sub(*first));
        if starts.is_sorted() && count == Some(values.len() as i64) && experts.len() == values.len() {
            return Ok(Self { starts, experts, values });
        }
        Err(Error::Invalid("the sparse matrix is damaged: its rows do not fit its entries".into()))
    }

    pub(crate) fn rounds(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline(always)]
    pub(crate) fn of_rows(&self, rows: Range<usize>) -> Range<usize> {
        (self.starts[rows.start] - self.starts[0]) as usize..(self.starts[rows.end] - self.starts[0]) as usize
    }

    pub(crate) fn part(&self, rows: Range<usize>) -> Self {
        let entries = self.of_rows(rows.clone());
        Self {
            starts: &self.starts[rows.start..=rows.end],
            experts: &self.experts[entries.clone()],
            values: &self.values[entries],
        }
    }

    /// How many of the first rounds have no more than `most` entries together; at least one.
    pub(crate) fn rounds_within(&self, most: usize) -> usize {
        self.starts[1..].partition_point(|start| start - self.starts[0] <= most as i64).max(1)
    }

    /// Whether each round names some but not all of `width` experts, none of them twice.
    pub(crate) fn are_sparse(&self, width: usize, sorted: &mut Vec<i64>) -> bool {
        let rises = |experts: &[i64]| experts.is_sorted_by(|earlier, later| earlier < later);
        (0..self.rounds()).all(|row| {
            let mut experts = &self.experts[self.of_rows(row..row + 1)];
            if experts.len() < width && !rises(experts) {
                sorted.clear();
                sorted.extend(experts);
                sorted.sort_unstable();
                if !rises(sorted) {
                    return false;
                }
                experts = sorted;
            }
            let in_range = |expert: Option<&i64>| expert.is_none_or(|&expert| (expert as u64) < width as u64);
            experts.len() < width && in_range(experts.first()) && in_range(experts.last())
        })
    }

    /// Asks for what some columns hold for the entries a little after these.
    #[inline(always)]
    pub(crate) fn fetch_ahead<const COUNT: usize>(&self, entries: Range<usize>, columns: [&[f64]; COUNT]) {
        if columns[0].len() > CACHED_EXPERTS {
            for &expert in self.experts.iter().skip(entries.start + AHEAD).take(entries.len()) {
                columns.iter().for_each(|column| prefetch(column.as_ptr().wrapping_add(expert as usize)));
            }
        }
    }
}
