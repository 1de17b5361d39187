//! Many rows mixed with the same weights, which needs no rule.

use super::loss::ForecastLoss;
use super::rounds::forecast_limits;
use crate::input::{Block, Interval};
use crate::simd::{Lanes, WIDEST, vectorized};
use crate::sweep::Rows;

/// Columns that are read together: few enough for the CPU to fetch each ahead.
const STREAMS: usize = 8;

/// Weights that sum to 1.
///
/// A row's mean is taken as the heaviest expert's forecast plus the mean gap to it. So equal forecasts
/// average to themselves, and rounding takes no mean outside its row.
pub(crate) struct FixedMix<'a> {
    weights: &'a [f64],
    heaviest: usize,
    loss: ForecastLoss,
}

impl<'a> FixedMix<'a> {
    pub fn new(weights: &'a [f64], loss: ForecastLoss) -> Self {
        let heaviest = (0..weights.len()).max_by(|&a, &b| weights[a].total_cmp(&weights[b])).unwrap_or(0);
        Self { weights, heaviest, loss }
    }

    /// Returns whether the forecasts were all there, and such as the loss takes. If not, `out` is void.
    pub fn predict(&self, block: &Block, out: &mut [f64]) -> bool {
        let (mix, rows, is_usable) = (self, block.rows, self.takes(block.interval()));
        if is_usable {
            vectorized!(predict::<Eight>(mix: &FixedMix<'_>, rows: Rows<'_>, out: &mut [f64]));
        }
        is_usable
    }

    /// The same for forecasts that lie expert by expert, as in a frame.
    pub fn predict_columns(&self, columns: Rows, out: &mut [f64]) -> bool {
        let mix = self;
        out.len() >= WIDEST
            && vectorized!(predict_columns::<Eight>(mix: &FixedMix<'_>, columns: Rows<'_>, out: &mut [f64]) -> bool)
    }

    #[inline(always)]
    fn takes(&self, forecasts: Interval) -> bool {
        let (lowest, highest, _) = forecast_limits(self.loss);
        forecasts.low >= lowest && forecasts.high <= highest
    }

    #[inline(always)]
    fn finish(&self, means: &mut [f64]) {
        for mean in means {
            *mean = self.loss.prediction(*mean);
        }
    }

    #[inline(always)]
    fn narrow<const WIDTH: usize>(&self, rows: Rows, out: &mut [f64]) {
        let weights: [f64; WIDTH] = std::array::from_fn(|expert| self.weights[expert]);
        for (row, out) in out.iter_mut().enumerate() {
            let forecasts = &rows.values[row * rows.stride..][..WIDTH];
            let base = forecasts[self.heaviest];
            *out = base
                + forecasts.iter().zip(weights).map(|(value, weight)| (value - base) * weight).sum::<f64>();
        }
    }

    /// For rows that fill a vector.
    #[inline(always)]
    fn wide<V: Lanes>(&self, rows: Rows, out: &mut [f64]) {
        // The last vector overlaps those before it, and has no weight where it does.
        let last = self.weights.len() - V::LEN;
        let before = last.next_multiple_of(V::LEN);
        let last_weights = V::load(&self.weights[last..]).or_else(!V::first_lanes(before - last), 0.0);
        for (row, out) in out.iter_mut().enumerate() {
            let forecasts = &rows.values[row * rows.stride..][..self.weights.len()];
            let base = forecasts[self.heaviest];
            let mut sum = (V::load(&forecasts[last..]) - base) * last_weights;
            for (values, weights) in
                forecasts[..before].chunks_exact(V::LEN).zip(self.weights.chunks_exact(V::LEN))
            {
                sum = (V::load(values) - base).mul_add(V::load(weights), sum);
            }
            *out = base + sum.sum();
        }
    }
}

#[inline(always)]
fn predict<V: Lanes>(mix: &FixedMix, rows: Rows, out: &mut [f64]) {
    const { assert!(WIDEST == 8) };
    match mix.weights.len() {
        1 => mix.narrow::<1>(rows, out),
        2 => mix.narrow::<2>(rows, out),
        3 => mix.narrow::<3>(rows, out),
        4 => mix.narrow::<4>(rows, out),
        5 => mix.narrow::<5>(rows, out),
        6 => mix.narrow::<6>(rows, out),
        7 => mix.narrow::<7>(rows, out),
        _ => mix.wide::<V>(rows, out),
    }
    mix.finish(out);
}

#[inline(always)]
fn predict_columns<V: Lanes>(mix: &FixedMix, columns: Rows, out: &mut [f64]) -> bool {
    let (base, last) = (columns.row(mix.heaviest), out.len() - V::LEN);
    let (mut low, mut high) = (V::splat(0.0), V::splat(0.0));
    out.fill(0.0);
    for (group, weights) in mix.weights.chunks(STREAMS).enumerate() {
        // The last vector overlaps those before it, so its sums are taken before they change.
        let last_sums = V::load(&out[last..]);
        for step in 0..out.len().div_ceil(V::LEN) {
            let row = last.min(step * V::LEN);
            let mut sums = if row == last { last_sums } else { V::load(&out[row..]) };
            let base = V::load(&base[row..]);
            for (expert, &weight) in (group * STREAMS..).zip(weights) {
                let values = V::load(&columns.values[expert * columns.stride + row..]);
                (low, high) = (low.min(values), high.max(values));
                sums = (values - base).mul_add(V::splat(weight), sums);
            }
            sums.store(&mut out[row..]);
        }
    }
    // An extreme can hide a NaN, but a sum cannot.
    let mut any_missing = false;
    for (mean, base) in out.iter_mut().zip(base) {
        *mean += base;
        any_missing |= mean.is_nan();
    }
    mix.finish(out);
    !any_missing && mix.takes(Interval { low: low.lowest(), high: high.highest() })
}
