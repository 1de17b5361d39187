//! Takes a large common loss out of a round before a rule sees it, so that it drowns no difference.
//!
//! Whether a round has one depends only on its first losses and on the rounds before it. So it is
//! known before the round is scanned, and however the rounds are split.

use crate::error::Result;
use crate::extent::Extent;
use crate::ledger::Accumulator;
use crate::matrix::Block;
use crate::memory::Buffer;
use crate::simd::{Rows, vectorized};

/// An offset of up to this many spreads costs a sum eight bits at most, and is left in.
const NEAR: f64 = 256.0;
/// Beyond this an offset is taken out, however widely earlier rounds spread.
const ALWAYS_FAR: f64 = 1e12;
/// How many of a round's losses stand for its spread.
const SAMPLE: usize = 64;

#[derive(Clone, Copy, Default)]
pub(crate) struct Offset {
    /// What has been taken out of the rounds so far.
    pub total: Accumulator,
    /// The usual spread of a round. One wild round can only double it.
    pub spread: f64,
}

/// Room for the rounds without their offsets.
#[derive(Default)]
pub(crate) struct Levelled {
    values: Buffer,
    /// Each round's offset; empty if none has one.
    offsets: Vec<f64>,
}

impl Offset {
    #[inline(always)]
    fn is_near(&self, size: f64) -> bool {
        size <= NEAR * self.spread && size <= ALWAYS_FAR
    }

    /// Takes note of the next round, and says whether it may have an offset.
    #[inline(always)]
    pub fn is_far(&mut self, width: usize, loss: impl Fn(usize) -> f64) -> bool {
        let first = loss(0);
        if self.is_near(first.abs()) {
            return false;
        }
        let spread = extent_of((0..width.min(SAMPLE)).map(loss)).spread();
        if spread > self.spread && spread.is_finite() {
            self.spread = if self.spread > 0.0 { spread.min(2.0 * self.spread) } else { spread };
        }
        !self.is_near(first.abs())
    }

    /// The rounds of a checked block, without their offsets, and those offsets if there are any.
    #[inline]
    pub fn remove<'a>(&mut self, block: Block<'a>, room: &'a mut Levelled) -> Result<(Block<'a>, &'a [f64])> {
        if self.is_near(block.extent.magnitude()) {
            Ok((block, &[]))
        } else {
            self.remove_slowly(block, room)
        }
    }

    fn remove_slowly<'a>(
        &mut self,
        block: Block<'a>,
        room: &'a mut Levelled,
    ) -> Result<(Block<'a>, &'a [f64])> {
        let (rows @ Rows { count, width, .. }, Levelled { values, offsets }) = (block.rows, room);
        offsets.clear();
        for (row, losses) in (0..count).map(|row| (row, rows.row(row))) {
            if self.is_far(width, |expert| losses[expert]) {
                let extent =
                    if width > SAMPLE { Extent::of(losses) } else { extent_of(losses.iter().copied()) };
                // The loss nearest to 0, so that no loss grows and none loses a digit.
                let offset = extent.low.max(extent.high.min(0.0));
                if offset != 0.0 && offset.is_finite() {
                    offsets.resize(count, 0.0);
                    offsets[row] = offset;
                    self.total.add(offset);
                }
            }
        }
        if offsets.is_empty() {
            return Ok((block, &[]));
        }
        let values = values.at_least(count * width)?;
        vectorized!(|_V| for (row, out) in values.chunks_mut(width).take(count).enumerate() {
            let offset = offsets[row];
            out.iter_mut().zip(rows.row(row)).for_each(|(out, loss)| *out = loss - offset);
        });
        Ok((Block::scan(Rows { values, count, width, stride: width, ahead: 0 }, 1), offsets))
    }
}

#[inline(always)]
fn extent_of(losses: impl Iterator<Item = f64>) -> Extent {
    losses.fold(Extent::EMPTY, |extent, loss| extent.merge(Extent { low: loss, high: loss }))
}
