//! Takes one group of learners through some rounds: read, check, level, play and book.

use std::ops::Range;

use super::course::{Course, SHORT_STRIDE};
use super::curve::Curve;
use super::sparse::SparseRoom;
use super::spec::Kind;
use crate::error::{Error, Result};
use crate::feedback::{Choices, InTiles, SOLO_TILE, Span};
use crate::group::{Book, Group};
use crate::input::{Block, Interval, Levelled, MOST_ROWS, Matrix, Reader};
use crate::memory::Buffer;
use crate::sampling::sum_each;
use crate::simd::{Each, Lanes};

/// Values in a span of tiles at most, so that Ctrl-C is seen in time.
const SPAN: usize = 1 << 26;

/// Memory that is reused from block to block, and can be dropped between calls.
#[derive(Default)]
pub(crate) struct Workspace {
    pub scratch: Buffer,
    pub rounds: RoundsRoom,
    pub sparse: Option<Box<SparseRoom>>,
}

#[derive(Default)]
pub(crate) struct RoundsRoom {
    pub reader: Reader,
    levelled: Levelled,
    paid: Buffer,
    regrets: Buffer,
}

/// What to keep of a block's rounds, beside the losses paid.
#[derive(Default)]
pub(super) struct Keep<'a> {
    pub curve: Option<&'a mut Curve>,
    pub regrets: bool,
    pub choices: Choices<'a>,
}

/// A vector for each round of a block. There are no regrets unless they were needed.
pub(super) struct Played<'a> {
    pub paid: &'a mut [f64],
    pub regrets: &'a mut [f64],
}

/// How many rounds a group may play before its books need attention.
#[inline(always)]
pub(crate) fn rounds_until_booking<X: Lanes>(group: &Group, curve: Option<&Curve>) -> usize {
    let until_carry = group.get::<X>(Book::RoundsUntilCarry).lowest() as i64 as usize;
    let Some(curve) = curve else { return until_carry };
    until_carry.min(curve.until_next(group.get::<f64>(Book::Rounds) as i64 as u64) as usize)
}

/// Takes a lone learner's point, if one is due after the rounds just entered.
#[inline(always)]
pub(crate) fn extend_curve(group: &mut Group, curve: Option<&mut Curve>) {
    if let Some(curve) = curve {
        let rounds = group.get::<f64>(Book::Rounds) as i64 as u64;
        if curve.is_due(rounds) {
            curve.push(rounds, [group.total_loss()[0], group.regret()[0]]);
        }
    }
}

impl Kind {
    /// Plays a block from the start of `rows`.
    #[inline(always)]
    pub(super) fn advance<'r, X: Lanes>(
        &self,
        group: &mut Group,
        matrix: &Matrix,
        rows: Range<usize>,
        keep: &mut Keep,
        room: &'r mut RoundsRoom,
    ) -> Result<Played<'r>> {
        let is_wide = matrix.width > SOLO_TILE;
        let passes_points = !is_wide && keep.curve.as_ref().is_some_and(|curve| curve.stride <= SHORT_STRIDE);
        let stops = keep.curve.as_deref().filter(|_| !passes_points);
        let most = if rows.len() == 1 { 1 } else { rows.len().min(rounds_until_booking::<X>(group, stops)) };
        if const { X::LEN == 1 }
            && is_wide
            && rows.len() > 1
            && !(keep.regrets || keep.choices.are_wanted())
            && let Some(tiles) = &self.tiles
            && let count @ 1.. =
                self.advance_in_tiles(&**tiles, group, matrix, rows.start..rows.start + most, room)?
        {
            extend_curve(group, keep.curve.as_deref_mut());
            return Ok(Played { paid: &mut room.paid[..count], regrets: &mut [] });
        }
        let count = if most == 1 { 1 } else { most.min(Reader::block_rows(matrix, X::LEN)) };
        let block = room.reader.read::<X>(
            matrix,
            group.members.clone(),
            rows.start..rows.start + count,
            group.threads,
        )?;
        let regrets = if keep.regrets || passes_points { count * X::LEN } else { 0 };
        let mut played = Played {
            paid: &mut room.paid.at_least(count * X::LEN)?[..count * X::LEN],
            regrets: &mut room.regrets.at_least(regrets)?[..regrets],
        };
        self.play::<X>(group, block, &mut room.levelled, keep, &mut played)?;
        Ok(played)
    }

    /// Checks, plays and books a block that goes no further than the next booking.
    #[inline(always)]
    pub(super) fn play<'b, X: Lanes>(
        &self,
        group: &mut Group,
        mut block: Block<'b>,
        levelled: &'b mut Levelled,
        keep: &mut Keep,
        Played { paid, regrets }: &mut Played,
    ) -> Result<()> {
        self.checks::<X>(group).check(&block, group.get(Book::Rounds), block.payoffs)?;
        let (mut offset, mut offsets) = (group.offset::<X>(), &[][..]);
        // A bandit's estimates depend on the losses themselves, and not only on their differences.
        let passes = offset.passes(&block) || self.is_bandit();
        if !passes {
            (block, offsets) = offset.remove(block, levelled)?;
        }
        let mut course =
            if regrets.is_empty() { None } else { Some(Course::<X>::start(group, &block, regrets)?) };
        if keep.choices.are_wanted() {
            self.player.play_openly(group, &block, paid, &mut keep.choices)?;
        } else {
            self.player.play(group, &block, paid)?;
        }
        if !passes {
            group.set_offset(offset);
        }
        enter::<X>(group, paid, block.interval())?;
        if let Some(course) = &mut course {
            course.find_regrets(group, paid);
        }
        paid.iter_mut().zip(offsets).for_each(|(paid, offset)| *paid += offset);
        if let (Some(course), Some(curve)) = (&course, &mut keep.curve) {
            course.extend(curve, paid);
        }
        extend_curve(group, keep.curve.as_deref_mut());
        Ok(())
    }

    /// Plays the rows up to the first that may have an offset, and returns their number.
    fn advance_in_tiles(
        &self,
        tiles: &dyn InTiles,
        group: &mut Group,
        matrix: &Matrix,
        rows: Range<usize>,
        room: &mut RoundsRoom,
    ) -> Result<usize> {
        let (matrix, mut offset) = (matrix.of_members_from(group.members.start), group.offset::<f64>());
        let mut count = 0;
        for row in rows.clone().take((SPAN / matrix.width).clamp(2, MOST_ROWS)) {
            if !(matrix.binary || self.is_bandit())
                && offset.note(matrix.width, |expert| matrix.loss(row, expert)).is_some()
            {
                break;
            }
            group.set_offset(offset);
            count += 1;
        }
        if count == 0 {
            return Ok(0);
        }
        let (rows, paid) = (rows.start..rows.start + count, &mut room.paid.at_least(count)?[..count]);
        let interval = tiles.play_tiles(group, &Span { matrix, rows: rows.clone() }, paid)?;
        let (checks, round) = (self.checks::<f64>(group), group.get::<f64>(Book::Rounds));
        if !checks.admit(interval.negated_if(matrix.payoffs), round + count as f64) {
            for (later, row) in rows.enumerate() {
                let block = room.reader.read::<f64>(&matrix, 0..1, row..row + 1, group.threads)?;
                checks.check(&block, round + later as f64, matrix.payoffs)?;
            }
        }
        enter(group, paid, interval).map(|()| count)
    }
}

/// Enters rounds that have just been played.
#[inline(always)]
fn enter<X: Lanes>(group: &mut Group, paid: &[f64], losses: Interval<X>) -> Result<()> {
    let sum = sum_each::<X>(paid);
    if !X::all(sum.is_number()) {
        return Err(nobody_is_left(paid, X::LEN, group.get::<X>(Book::Rounds).each()));
    }
    group.enter(X::splat((paid.len() / X::LEN) as i64 as f64), sum, losses);
    Ok(())
}

#[cold]
fn nobody_is_left(paid: &[f64], lanes: usize, rounds: Each) -> Error {
    let place = paid.iter().position(|loss| loss.is_nan()).unwrap_or(0);
    let round = rounds[place % lanes] as u64 + (place / lanes) as u64;
    Error::in_round(round, "every expert that has weight is ruled out by an infinite loss")
        .of_member(place % lanes)
}
