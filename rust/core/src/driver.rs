//! The loop over rounds, and the two ways to spread it over the experts.
//!
//! [`play_block`] has all the experts play each round together. [`play_tiles`] suits rules whose
//! reports merge: each tile of experts plays many rounds while it is in cache, on any thread.

use std::cell::RefCell;
use std::ops::Range;

use crate::error::Result;
use crate::extent::Extent;
use crate::ledger::LEDGER;
use crate::matrix::{Block, Matrix};
use crate::memory::Buffer;
use crate::rule::{BRISK, CAREFUL, GENTLE, Pace, Report, Rule};
use crate::simd::{Column, Shape, Team, View, in_memory, with_team};
use crate::table::{Columns, Table};
use crate::threads::Tiling;

/// The widest tile that plays alone. Its columns stay in the first-level cache.
pub(crate) const SOLO_TILE: usize = 1024;

thread_local! {
    /// For a tile's working column, and for its rows if they need converting.
    static SCRATCH: RefCell<(Buffer, Buffer)> = RefCell::default();
}

/// Consecutive rows of a matrix, the first of which is the learner's `round`.
#[derive(Clone)]
pub(crate) struct Span<'a> {
    pub matrix: &'a Matrix<'a>,
    pub rows: Range<usize>,
    pub round: u64,
}

/// The ledger and the rule's own state.
pub(crate) const fn carried<R: Rule>() -> Columns {
    let (mut columns, mut index) = (LEDGER, 0);
    while index < R::STATE.len() {
        columns = columns.and(Columns::of(&[R::STATE[index].1]));
        index += 1;
    }
    columns
}

/// Where a round's report goes.
trait Outcome<R>: Copy {
    fn keep(report: R) -> Self;
}

#[derive(Clone, Copy, Default)]
struct Unmerged<R>(R);

impl<R: Report> Outcome<R> for f64 {
    #[inline(always)]
    fn keep(report: R) -> Self {
        report.paid()
    }
}

impl<R: Report> Outcome<R> for Unmerged<R> {
    #[inline(always)]
    fn keep(report: R) -> Self {
        Self(report)
    }
}

#[inline(always)]
fn rounds<R: Rule, S: Shape, const PACE: u8>(
    rule: &mut R,
    team: &mut Team<S>,
    first_row: usize,
    round: u64,
    outcomes: &mut [impl Outcome<R::Report>],
) {
    for (row, outcome) in (first_row..).zip(outcomes) {
        team.seek(row);
        *outcome = Outcome::keep(rule.round::<S, PACE>(team, round + row as u64));
    }
}

#[inline(always)]
fn stretches<R: Rule, S: Shape>(
    mut rule: R,
    team: &mut Team<S>,
    extent: Extent,
    round: u64,
    outcomes: &mut [impl Outcome<R::Report>],
) -> R {
    for (index, outcomes) in outcomes.chunks_mut(R::STRETCH).enumerate() {
        let (row, pace) = (index * R::STRETCH, rule.begin(team, extent, outcomes.len()));
        if const { R::FASTEST as u8 == GENTLE } && pace == Pace::Gentle {
            rounds::<R, S, GENTLE>(&mut rule, team, row, round, outcomes);
        } else if const { R::FASTEST as u8 <= BRISK } && pace == Pace::Brisk {
            rounds::<R, S, BRISK>(&mut rule, team, row, round, outcomes);
        } else {
            rounds::<R, S, CAREFUL>(&mut rule, team, row, round, outcomes);
        }
    }
    rule
}

/// Plays a block that has been checked, and writes each round's loss to `paid`.
#[inline]
pub(crate) fn play_block<R: Rule>(
    rule: &mut R,
    table: &mut Table,
    block: &Block,
    round: u64,
    threads: usize,
    paid: &mut [f64],
) -> Result<()> {
    let columns = const { carried::<R>().and(R::SCRATCH) };
    with_team!(table.view(columns, columns)?, block.rows, threads, registers = R::IN_REGISTERS, |team| {
        *rule = stretches(*rule, team, block.extent, round, paid);
    });
    Ok(())
}

/// Plays rounds that have not been checked, and returns their extent for the caller to check.
pub(crate) fn play_tiles<R: Rule>(
    rule: R,
    table: &mut Table,
    span: &Span,
    threads: usize,
    paid: &mut [f64],
) -> Result<Extent> {
    let columns = const { carried::<R>().and(R::SCRATCH).without(Column::Work) };
    let mut view = table.view(columns, columns)?;
    let job = |view: View, experts| {
        SCRATCH.with_borrow_mut(|scratch| play_tile(rule, view, span, experts, scratch))
    };
    let (reports, extent) =
        view.reduce_tiles(Tiling::new(span.matrix.width, SOLO_TILE), threads, &job, merge_tiles)?;
    for (paid, Unmerged(report)) in paid.iter_mut().zip(reports) {
        *paid = report.paid();
    }
    Ok(extent)
}

type Played<R> = Result<(Vec<Unmerged<R>>, Extent)>;

fn play_tile<R: Rule>(
    mut rule: R,
    mut view: View,
    span: &Span,
    experts: Range<usize>,
    (work, converted): &mut (Buffer, Buffer),
) -> Played<R::Report> {
    // Equal blocks, so that each can prefetch all of the next.
    let (matrix, block_rows) =
        (span.matrix, span.rows.len().div_ceil(span.rows.len().div_ceil(R::TILE_ROWS)));
    let (mut reports, mut extent) = (vec![Unmerged::default(); span.rows.len()], Extent::EMPTY);
    for (index, reports) in reports.chunks_mut(block_rows).enumerate() {
        let (start, round) = (span.rows.start + index * block_rows, span.round + (index * block_rows) as u64);
        let rows = start..start + reports.len();
        // After this tile's last block comes the next tile's first.
        let ahead = if rows.end < span.rows.end {
            rows.len() * matrix.row_stride
        } else {
            experts.len().wrapping_sub(index * block_rows * matrix.row_stride)
        };
        let block = matrix.part(rows, experts.clone(), ahead, converted, 1)?;
        let mut view = view.reborrow();
        view.write(Column::Work, work.at_least(SOLO_TILE)?);
        rule = in_memory!(view, block.rows, |team| stretches(rule, team, block.extent, round, reports));
        extent = extent.merge(block.extent);
    }
    Ok((reports, extent))
}

fn merge_tiles<R: Report>(left: Played<R>, right: Played<R>) -> Played<R> {
    let ((mut reports, left_extent), (others, right_extent)) = (left?, right?);
    for (Unmerged(report), Unmerged(other)) in reports.iter_mut().zip(others) {
        *report = report.merge(other);
    }
    Ok((reports, left_extent.merge(right_extent)))
}
