//! Cuts long work into slices, so that a call can return in time for its caller to look for Ctrl-C.

use std::ops::Range;
use std::time::{Duration, Instant};

/// Values in a slice: a few milliseconds on the fastest path, and under a second on the slowest.
const SLICE: usize = 1 << 25;
/// A round costs at least what this many experts do.
const ROUND_COST: usize = 64;
pub(crate) const MOMENT: Duration = Duration::from_millis(50);

/// The time that one call may take.
pub(crate) struct Moment(Instant);

impl Moment {
    pub fn now() -> Self {
        Self(Instant::now())
    }

    pub fn lasts(&self) -> bool {
        self.0.elapsed() < MOMENT
    }
}

/// Cuts rounds of `members` learners into slices, and ends early once a moment has passed.
/// The cuts do not depend on the clock, so neither do the bits of a result.
pub(crate) fn slices_for_a_moment(
    rounds: usize,
    members: usize,
    width: usize,
) -> impl Iterator<Item = Range<usize>> {
    let (moment, cost) = (Moment::now(), members.saturating_mul(width).max(ROUND_COST));
    pieces(0..rounds, (SLICE / cost).max(1)).take_while(move |rows| rows.start == 0 || moment.lasts())
}

#[inline(always)]
pub(crate) fn pieces(rows: Range<usize>, length: usize) -> impl Iterator<Item = Range<usize>> {
    let Range { mut start, end } = rows;
    std::iter::from_fn(move || {
        let piece = start..end.min(start.saturating_add(length));
        start = piece.end;
        (!piece.is_empty()).then_some(piece)
    })
}
