//! The lowest and highest of some losses. One scan both vets a block and picks its arithmetic.

use crate::simd::shape::SWEEP_TILE;
use crate::simd::{Lanes, Rows, prefetch, rarely, vectorized};
use crate::threads::{self, Tiling};

/// A NaN among the losses makes the extent [`Extent::UNKNOWN`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Extent {
    pub low: f64,
    pub high: f64,
}

impl Extent {
    pub(crate) const EMPTY: Self = Self { low: f64::INFINITY, high: f64::NEG_INFINITY };
    pub(crate) const UNKNOWN: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY };

    #[inline(always)]
    pub(crate) fn between(a: f64, b: f64) -> Self {
        Self { low: a, high: a }.merge(Self { low: b, high: b })
    }

    #[inline(always)]
    pub(crate) fn merge(self, other: Self) -> Self {
        Self {
            low: if other.low < self.low { other.low } else { self.low },
            high: if other.high > self.high { other.high } else { self.high },
        }
    }

    #[inline(always)]
    pub(crate) fn spread(self) -> f64 {
        self.high - self.low
    }

    #[inline(always)]
    pub(crate) fn middle(self) -> f64 {
        0.5 * self.low + 0.5 * self.high
    }

    #[inline(always)]
    pub(crate) fn magnitude(self) -> f64 {
        if self.high > -self.low { self.high } else { -self.low }
    }

    /// Brings back a weighted mean that rounding has pushed outside, so that equal values average to themselves.
    #[inline(always)]
    pub(crate) fn confine(self, mean: f64) -> f64 {
        if mean < self.low || mean > self.high {
            rarely();
            return if mean < self.low { self.low } else { self.high };
        }
        mean
    }

    pub(crate) fn of(values: &[f64]) -> Self {
        Self::of_rows(Rows::one(values), 1)
    }

    /// Wide rows are scanned by the threads that will sweep them, which leaves them in the right cache.
    #[inline]
    pub(crate) fn of_rows(rows: Rows, threads: usize) -> Self {
        let threads = threads::for_one_pass(threads, rows.width);
        if threads == 1 {
            return vectorized!(|V| Scan::<V>::rows(rows));
        }
        let tile = |experts: std::ops::Range<usize>| {
            Self::of_rows(Rows { values: &rows.values[experts.start..], width: experts.len(), ..rows }, 1)
        };
        threads::reduce(Tiling::new(rows.width, SWEEP_TILE), threads, &tile, Self::merge)
    }
}

/// How many values ahead a pass that waits for memory should prefetch: about 8 kB of what it reads.
/// A sweep has asked for them once already, but the CPU drops requests that come too fast.
#[inline(always)]
pub(crate) fn lookahead<T>(width: usize, stride: usize) -> usize {
    let values = 8192 / size_of::<T>();
    if stride <= width || width > values { values } else { values.div_ceil(width) * stride }
}

/// A running extent, lane by lane.
#[derive(Clone, Copy)]
pub(crate) struct Scan<V> {
    low: V,
    high: V,
    /// A minimum can hide a NaN, but a sum cannot.
    probe: V,
}

impl<V: Lanes> Scan<V> {
    #[inline(always)]
    pub fn new() -> Self {
        Self { low: V::splat(f64::INFINITY), high: V::splat(f64::NEG_INFINITY), probe: V::splat(0.0) }
    }

    #[inline(always)]
    pub fn add(&mut self, a: V, b: V) {
        *self =
            Self { low: self.low.min(a.min(b)), high: self.high.max(a.max(b)), probe: self.probe + (a + b) };
    }

    /// Takes in some values, while asking for those that lie `ahead` of them.
    #[inline(always)]
    pub fn include(&mut self, values: &[f64], ahead: usize) {
        let (length, lanes) = (values.len(), V::LEN);
        if length < lanes {
            let padded = V::load_some(values).or_else(V::first_lanes(length), values[0]);
            return self.add(padded, padded);
        }
        for pair in values.chunks_exact(2 * lanes) {
            prefetch(pair.as_ptr().wrapping_add(ahead));
            prefetch(pair.as_ptr().wrapping_add(ahead + lanes));
            self.add(V::load(&pair[..lanes]), V::load(&pair[lanes..]));
        }
        // The last two vectors overlap what came before, which changes no extreme.
        self.add(
            V::load(&values[length.saturating_sub(2 * lanes)..][..lanes]),
            V::load(&values[length - lanes..]),
        );
    }

    #[inline(always)]
    pub fn finish(self) -> Extent {
        if self.probe.sum().is_nan() {
            return Extent::UNKNOWN;
        }
        Extent { low: self.low.lowest(), high: self.high.highest() }
    }

    #[inline(always)]
    fn rows(rows: Rows) -> Extent {
        let mut scan = Self::new();
        if rows.stride == rows.width {
            scan.include(&rows.values[..rows.count * rows.width], lookahead::<f64>(rows.width, rows.stride));
        } else {
            for row in 0..rows.count {
                scan.include(rows.row(row), lookahead::<f64>(rows.width, rows.stride));
            }
        }
        scan.finish()
    }
}
