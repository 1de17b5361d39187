//! Lets each tile of a lone learner's experts play many rounds while it is in cache, on any thread.

use std::cell::RefCell;
use std::ops::Range;

use crate::error::Result;
use crate::input::{Block, Interval, Matrix};
use crate::memory::{self, Buffer};
use crate::sweep::{Columns, View};

/// The widest tile that plays alone. Its columns stay in the first-level cache.
pub(crate) const SOLO_TILE: usize = 512;

thread_local! {
    /// For a tile's scratch columns, and for its rows if they need converting.
    static SCRATCH: RefCell<(Buffer, Buffer)> = RefCell::default();
}

/// Consecutive rows of a matrix.
pub(crate) struct Span<'a> {
    pub matrix: Matrix<'a>,
    pub rows: Range<usize>,
}

/// What a tile does with its rounds.
pub(super) trait TilePlay: Sync {
    /// One round's outcome among some of the experts.
    type Report: Copy + Default + Send;
    const SCRATCH: Columns;
    /// The most rows in a block.
    const ROWS: usize;

    /// Plays a block that starts `row` rounds into the span.
    fn play(&self, tile: View, block: &Block, row: usize, reports: &mut [Self::Report]);
    fn merge(left: Self::Report, right: Self::Report) -> Self::Report;
}

type Played<P> = Result<(Vec<<P as TilePlay>::Report>, Interval)>;

/// Each round's report over all the tiles, and the interval of the span.
pub(super) fn play_tiles<P: TilePlay>(
    play: &P,
    columns: &mut View,
    span: &Span,
    threads: usize,
) -> Played<P> {
    let job = |tile: View, experts| {
        SCRATCH.with_borrow_mut(|scratch| play_tile(play, tile, span, experts, scratch))
    };
    columns.reduce_tiles(SOLO_TILE, threads, &job, |left, right| {
        let ((mut reports, left_interval), (others, right_interval)) = (left?, right?);
        for (report, other) in reports.iter_mut().zip(others) {
            *report = P::merge(*report, other);
        }
        Ok((reports, left_interval.merge(right_interval)))
    })
}

fn play_tile<P: TilePlay>(
    play: &P,
    mut tile: View,
    span: &Span,
    experts: Range<usize>,
    (scratch, converted): &mut (Buffer, Buffer),
) -> Played<P> {
    // Equal blocks, so that each can prefetch all of the next.
    let (matrix, block_rows) = (&span.matrix, span.rows.len().div_ceil(span.rows.len().div_ceil(P::ROWS)));
    let (mut reports, mut interval) =
        (memory::filled(P::Report::default(), span.rows.len())?, Interval::EMPTY);
    for (row, reports) in (0..).step_by(block_rows).zip(reports.chunks_mut(block_rows)) {
        let rows = span.rows.start + row..span.rows.start + row + reports.len();
        // After this tile's last block comes the next tile's first.
        let ahead = if rows.end < span.rows.end {
            rows.len() * matrix.row_stride
        } else {
            experts.len().wrapping_sub(row * matrix.row_stride)
        };
        let block = matrix.part(rows, experts.clone(), ahead, converted, 1)?;
        let mut tile = tile.reborrow();
        tile.add_scratch(P::SCRATCH, scratch.at_least(P::SCRATCH.count() * SOLO_TILE)?);
        play.play(tile, &block, row, reports);
        interval = interval.merge(block.interval());
    }
    Ok((reports, interval))
}
