//! Sums that are kept in two floats, so that rounding does not build up.

use crate::simd::Lanes;

/// The rounded sum, and exactly what the rounding left out (Knuth's two-sum).
#[inline(always)]
pub(crate) fn two_sum<V: Lanes>(a: V, b: V) -> (V, V) {
    let sum = a + b;
    let b_part = sum - a;
    (sum, (a - (sum - b_part)) + (b - b_part))
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Total<V = f64> {
    pub sum: V,
    pub rest: V,
}

impl<V: Lanes> Total<V> {
    #[inline(always)]
    pub fn add(&mut self, value: V) {
        let (sum, error) = two_sum(self.sum, value);
        *self = Self { sum, rest: self.rest + error.or_else(sum.abs().below(f64::INFINITY), 0.0) };
    }

    #[inline(always)]
    pub fn value(self) -> V {
        self.sum + self.rest
    }
}
