//! The lowest and highest of some losses. One scan both vets a block and picks its arithmetic.

use crate::simd::{Each, Lanes, prefetch, rarely, vectorized};
use crate::sweep::{Rows, TILE};
use crate::threads::{self, Tiling};

/// For one learner, or for one in each lane. A NaN among the losses makes it [`Interval::UNKNOWN`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Interval<X = f64> {
    pub low: X,
    pub high: X,
}

impl<X: Lanes> Interval<X> {
    #[inline(always)]
    pub(crate) fn splat(interval: Interval) -> Self {
        Self { low: X::splat(interval.low), high: X::splat(interval.high) }
    }

    #[inline(always)]
    pub(crate) fn at(value: X) -> Self {
        Self { low: value, high: value }
    }

    #[inline(always)]
    pub(crate) fn merge(self, other: Self) -> Self {
        Self { low: other.low.min(self.low), high: other.high.max(self.high) }
    }

    #[inline(always)]
    pub(crate) fn negated_if(self, negate: bool) -> Self {
        if negate { Self { low: -self.high, high: -self.low } } else { self }
    }

    #[inline(always)]
    pub(crate) fn spread(self) -> X {
        self.high - self.low
    }

    #[inline(always)]
    pub(crate) fn middle(self) -> X {
        self.low * 0.5 + self.high * 0.5
    }

    #[inline(always)]
    pub(crate) fn magnitude(self) -> X {
        self.high.max(-self.low)
    }

    /// Brings back a weighted mean that rounding has pushed outside, so that equal values average to themselves.
    #[inline(always)]
    pub(crate) fn confine(self, mean: X) -> X {
        let (under, over) = (mean.less(self.low), self.high.less(mean));
        if X::any(under | over) {
            rarely();
            return X::select(under, self.low, X::select(over, self.high, mean));
        }
        mean
    }

    #[inline(always)]
    pub(crate) fn each(self) -> Interval<Each> {
        Interval { low: self.low.each(), high: self.high.each() }
    }
}

impl Interval {
    pub(crate) const EMPTY: Self = Self { low: f64::INFINITY, high: f64::NEG_INFINITY };
    pub(crate) const UNKNOWN: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY };

    pub(crate) fn of(values: &[f64]) -> Self {
        Self::of_rows(Rows::one(values), 1)
    }

    /// Of a sparse round's entries, of which there may be none, and of the losses that it leaves out.
    pub(crate) fn with_zero(values: &[f64]) -> Self {
        if values.is_empty() { Self::at(0.0) } else { Self::of(values).merge(Self::at(0.0)) }
    }

    /// Wide rows are scanned by the threads that will sweep them, which leaves them in the right cache.
    #[inline]
    pub(crate) fn of_rows(rows: Rows, threads: usize) -> Self {
        let threads = threads::for_one_pass(threads, rows.length);
        if threads == 1 {
            return vectorized!(scan::<Eight>(rows: Rows<'_>) -> Interval);
        }
        let tile = |experts: std::ops::Range<usize>| {
            Self::of_rows(Rows { values: &rows.values[experts.start..], length: experts.len(), ..rows }, 1)
        };
        threads::reduce(Tiling::new(rows.length, TILE), threads, &tile, Self::merge)
    }
}

/// How many values ahead a pass that waits for memory should prefetch: about 8 kB of what it reads.
/// A sweep has asked for them once already, but the CPU drops requests that come too fast.
#[inline(always)]
pub(crate) fn lookahead<T>(width: usize, stride: usize) -> usize {
    let values = 8192 / size_of::<T>();
    if stride <= width || width > values { values } else { values.div_ceil(width) * stride }
}

/// A running interval, lane by lane.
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

    /// Takes in some values, while asking for those that lie `ahead` of them. It also asks for the first
    /// quarter of the `next` values to be scanned, or memory would stand idle until a sweep does.
    #[inline(always)]
    pub fn include(&mut self, values: &[f64], ahead: usize, next: usize) {
        let (length, lanes) = (values.len(), V::LEN);
        if length < lanes {
            let padded = V::load_some(values).or_else(V::first_lanes(length), values[0]);
            return self.add(padded, padded);
        }
        let mut later = values.as_ptr().wrapping_add(next);
        for pair in values.chunks_exact(2 * lanes) {
            prefetch(pair.as_ptr().wrapping_add(ahead));
            prefetch(pair.as_ptr().wrapping_add(ahead + lanes));
            prefetch(later);
            later = later.wrapping_add(lanes / 2);
            self.add(V::load(&pair[..lanes]), V::load(&pair[lanes..]));
        }
        // The last two vectors overlap what came before, which changes no extreme.
        self.add(
            V::load(&values[length.saturating_sub(2 * lanes)..][..lanes]),
            V::load(&values[length - lanes..]),
        );
    }

    /// The interval of all the lanes together.
    #[inline(always)]
    pub fn finish(self) -> Interval {
        if self.probe.sum().is_nan() {
            return Interval::UNKNOWN;
        }
        Interval { low: self.low.lowest(), high: self.high.highest() }
    }

    /// The interval of each lane.
    #[inline(always)]
    pub fn finish_each(self) -> Interval<V> {
        let known = self.probe.is_number();
        Interval {
            low: self.low.or_else(known, f64::NEG_INFINITY),
            high: self.high.or_else(known, f64::INFINITY),
        }
    }
}

#[inline(always)]
fn scan<V: Lanes>(rows: Rows) -> Interval {
    let (mut scan, ahead) = (Scan::<V>::new(), lookahead::<f64>(rows.length, rows.stride));
    if rows.stride == rows.length {
        scan.include(&rows.values[..rows.count * rows.length], ahead, rows.ahead);
    } else {
        for row in 0..rows.count {
            scan.include(rows.row(row), ahead, rows.ahead);
        }
    }
    scan.finish()
}

/// Each learner's interval in some rows.
#[inline(always)]
pub(crate) fn scan_each<X: Lanes>(rows: Rows, threads: usize) -> Interval<X> {
    if const { X::LEN == 1 } {
        return Interval::splat(Interval::of_rows(rows, threads));
    }
    let mut scan = Scan::<X>::new();
    for row in 0..rows.count {
        for losses in rows.row(row).chunks_exact(X::LEN) {
            scan.add(X::load(losses), X::load(losses));
        }
    }
    scan.finish_each()
}
