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

#[derive(Clone, Copy)]
pub(crate) struct Stream {
    start: u64,
    key: u64,
}

impl Stream {
    pub fn new(seed: u64, purpose: Purpose) -> Self {
        let root = Self { start: seed, key: 0 };
        Self { start: root.word(2 * purpose as u64 + 1), key: root.word(2 * purpose as u64 + 2) }
    }

    #[inline(always)]
    fn counter(self, position: u64) -> u64 {
        position.times(GOLDEN).plus(self.start)
    }

    #[inline(always)]
    fn mix<W: Words>(self, counter: W) -> W {
        counter
            .fold(30)
            .times(0xBF58_476D_1CE4_E5B9)
            .xor(self.key)
            .fold(27)
            .times(0x94D0_49BB_1331_11EB)
            .fold(31)
    }

    #[inline(always)]
    pub fn word(self, position: u64) -> u64 {
        self.mix(self.counter(position))
    }

    /// A uniform number strictly between 0 and 1.
    #[inline(always)]
    pub fn uniform(self, position: u64) -> f64 {
        f64::from_bits(self.word(position).right(12).xor(1f64.to_bits())) - ALMOST_ONE
    }

    /// [`Stream::uniform`] at `position` and the positions after it.
    #[inline(always)]
    pub fn uniforms<V: Lanes>(self, position: u64) -> V {
        V::from_bits(self.mix(V::counting(self.counter(position), GOLDEN)).right(12).xor(1f64.to_bits()))
            - ALMOST_ONE
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::vectorized;

    #[test]
    fn without_a_key_the_stream_is_splitmix64() {
        assert_eq!(Stream { start: 0, key: 0 }.word(1), 0xE220_A839_7B1D_CDAF);
    }

    #[test]
    fn lanes_draw_what_scalars_draw() {
        let stream = Stream::new(7, Purpose::Noise);
        for lane in 0..8 {
            let drawn = vectorized!(|V| stream.uniforms::<V>(100).lane(lane));
            assert_eq!(drawn, stream.uniform(100 + lane as u64));
        }
    }
}
