//! Random bits addressed by position, so that no order of work changes a draw.
//!
//! A stream is SplitMix64 with a second key mixed in halfway, which keeps two streams apart even
//! where their counters overlap. Seeded results are a promise: `_reference/random.py` is the twin.

use crate::simd::{Lanes, Words};

const GOLDEN: u64 = 0x9E37_79B9_7F4A_7C15;
/// Taking this from a number in [1, 2) leaves the middle of one of 2^52 cells of (0, 1).
const ALMOST_ONE: f64 = 1.0 - f64::EPSILON / 2.0;

/// What a stream is for. Each seed has one independent stream for each.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Actions,
    Noise,
    Priority,
    Losses,
    Angles,
    Path,
    EnvironmentSeeds,
    LearnerSeeds,
}

/// One stream, or with a vector of words one in each lane.
#[derive(Clone, Copy)]
pub(crate) struct Stream<W = u64> {
    pub start: W,
    pub key: W,
}

impl<W: Words> Stream<W> {
    #[inline(always)]
    pub fn new(seed: W, purpose: Purpose) -> Self {
        let root = Self { start: seed, key: seed.and(0) };
        Self { start: root.word(2 * purpose as u64 + 1), key: root.word(2 * purpose as u64 + 2) }
    }

    /// The stream that starts this many positions further on.
    #[inline(always)]
    pub fn skip(self, positions: W) -> Self {
        Self { start: self.start.plus_each(positions.times(GOLDEN)), ..self }
    }

    #[inline(always)]
    pub fn word(self, position: u64) -> W {
        let counter = self.start.plus(position.times(GOLDEN));
        let halfway = fold(counter, 30).times(0xBF58_476D_1CE4_E5B9).xor_each(self.key);
        fold(fold(halfway, 27).times(0x94D0_49BB_1331_11EB), 31)
    }

    /// A uniform number strictly between 0 and 1.
    #[inline(always)]
    pub fn uniform<V: Lanes<Words = W>>(self, position: u64) -> V {
        V::from_bits(self.word(position).right(12).plus(1f64.to_bits())) - ALMOST_ONE
    }
}

impl Stream {
    /// The same stream, with each lane one position ahead of the lane before.
    #[inline(always)]
    pub fn across<V: Lanes>(self) -> Stream<V::Words> {
        Stream { start: V::counting(self.start, GOLDEN), key: V::counting(self.key, 0) }
    }
}

#[inline(always)]
fn fold<W: Words>(word: W, places: u32) -> W {
    word.xor_each(word.right(places))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::{Each, vectorized};

    #[test]
    fn without_a_key_the_stream_is_splitmix64() {
        assert_eq!(Stream { start: 0, key: 0 }.word(1), 0xE220_A839_7B1D_CDAF);
    }

    #[test]
    fn lanes_draw_what_scalars_draw() {
        fn draw<V: Lanes>(stream: Stream) -> Each {
            stream.across::<V>().uniform::<V>(100).each()
        }
        let stream = Stream::new(7, Purpose::Noise);
        let expected: Each = std::array::from_fn(|lane| stream.uniform(100 + lane as u64));
        assert_eq!(vectorized!(draw::<Eight>(stream: Stream) -> Each), expected);
    }
}
