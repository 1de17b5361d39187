//! Takes a large common loss out of a round before a rule sees it, so that it drowns no difference.
//!
//! Whether a round has one depends only on its first losses and on the rounds before it. So it is
//! known before the round is scanned, and however the rounds are split.

use super::block::Block;
use super::interval::{Interval, scan_each};
use crate::error::Result;
use crate::memory::Buffer;
use crate::simd::Lanes;
use crate::sweep::{Mask, Rows};
use crate::two_floats::Total;

/// An offset of up to this many spreads costs a sum eight bits at most, and is left in.
pub(crate) const NEAR: f64 = 256.0;
/// Beyond this an offset is taken out, however widely earlier rounds spread.
const ALWAYS_FAR: f64 = 1e12;
/// How many of a round's losses stand for its spread.
const SAMPLE: usize = 64;

#[derive(Clone, Copy, Default)]
pub(crate) struct Offset<X = f64> {
    /// What has been taken out of the rounds so far.
    pub total: Total<X>,
    /// The usual spread of a round. One wild round can only double it.
    pub spread: X,
}

/// Room for the rounds without their offsets.
#[derive(Default)]
pub(crate) struct Levelled {
    values: Buffer,
    offsets: Vec<f64>,
}

impl<X: Lanes> Offset<X> {
    #[inline(always)]
    fn is_near(&self, size: X) -> Mask<X> {
        size.at_most((self.spread * NEAR).min(X::splat(ALWAYS_FAR)))
    }

    /// Whether a block can be played as it is, with no note taken of it.
    #[inline(always)]
    pub fn passes(&self, block: &Block) -> bool {
        block.binary || X::all(self.is_near(block.interval::<X>().magnitude()))
    }

    /// Takes note of the next round. If it may have an offset, says for whom, and gives its sample's interval.
    #[inline(always)]
    pub fn note(&mut self, width: usize, loss: impl Fn(usize) -> X) -> Option<(Mask<X>, Interval<X>)> {
        let first = loss(0);
        let far = !self.is_near(first.abs());
        if !X::any(far) {
            return None;
        }
        let mut sample = Interval::at(first);
        for expert in 1..width.min(SAMPLE) {
            sample = sample.merge(Interval::at(loss(expert)));
        }
        let spread = sample.spread();
        let grows = far & self.spread.less(spread) & spread.below(f64::INFINITY);
        self.spread = X::select(
            grows,
            spread.min((self.spread * 2.0).or_else(self.spread.above(0.0), f64::INFINITY)),
            self.spread,
        );
        let far = !self.is_near(first.abs());
        if X::any(far) { Some((far, sample)) } else { None }
    }

    /// The rounds of a checked block without their offsets, and those offsets if there are any.
    #[inline(always)]
    pub fn remove<'a>(&mut self, block: Block<'a>, room: &'a mut Levelled) -> Result<(Block<'a>, &'a [f64])> {
        let (rows @ Rows { count, length, .. }, Levelled { values, offsets }) = (block.rows, room);
        let width = length / X::LEN;
        offsets.clear();
        for row in 0..count {
            let losses = rows.row(row);
            let Some((far, sample)) = self.note(
                width,
                #[inline(always)]
                |expert| X::load(&losses[expert * X::LEN..]),
            ) else {
                continue;
            };
            let interval = if width > SAMPLE { scan_each::<X>(Rows::one(losses), 1) } else { sample };
            // The loss nearest to 0, so that no loss grows and none loses a digit.
            let offset = interval.low.max(interval.high.min(X::splat(0.0)));
            let offset = offset.or_else(far & offset.below(f64::INFINITY), 0.0);
            if !X::all(offset.is(0.0)) {
                offsets.resize(count * X::LEN, 0.0);
                offset.store(&mut offsets[row * X::LEN..]);
                self.total.add(offset);
            }
        }
        if offsets.is_empty() {
            return Ok((block, &[]));
        }
        let values = values.at_least(count * length)?;
        for (row, out) in values.chunks_exact_mut(length).take(count).enumerate() {
            let offset = X::load(&offsets[row * X::LEN..]);
            for (out, losses) in out.chunks_exact_mut(X::LEN).zip(rows.row(row).chunks_exact(X::LEN)) {
                (X::load(losses) - offset).store(out);
            }
        }
        let rows = Rows::packed(values, count, length);
        Ok((Block::within(rows, scan_each::<X>(rows, 1)), offsets))
    }
}
