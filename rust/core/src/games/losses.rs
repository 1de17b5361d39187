//! One player's losses, with a row for each action of the other, and what they come to against that other.

use crate::error::Result;
use crate::input::{Interval, NEAR};
use crate::memory::{self, Buffer};
use crate::simd::{Lanes, WIDEST, vectorized};
use crate::sweep::unrolled;
use crate::threads;

/// Rows that are added in one pass over their sum.
const ROWS_AT_ONCE: usize = 8;
/// Side by side, the actions whose sums stay in registers.
const SUMS_AT_ONCE: usize = 4;
/// With up to this many rows, weighing them all by 0 or 1 is quicker than fetching each lane's own.
const FEW_ROWS: usize = 4;
/// The fewest products that repay handing them to another core.
const LEAST_SHARE: usize = 20_000;
/// The sums that a thread keeps on its own stack: 8 kB, which stay in the first-level cache.
const OWN_SUMS: usize = 1024;

#[repr(align(64))]
struct OwnSums([f64; OWN_SUMS]);

pub(super) struct Losses {
    values: Buffer,
    /// The player's own actions, and the other's.
    pub width: usize,
    rows: usize,
    /// The entries of a row that are in use. If any row had a large offset, that follows its losses.
    pub used: usize,
    stride: usize,
    /// It holds all the losses, without their offsets.
    pub interval: Interval,
    /// The largest size of a loss, with its offset.
    pub magnitude: f64,
}

/// Room for the rows that a strategy gives weight to: the vector that each starts with, and its weight.
pub(super) struct Support(Vec<(usize, f64)>);

impl Support {
    pub fn new(losses: &Losses) -> Result<Self> {
        memory::filled((0, 0.0), losses.rows + ROWS_AT_ONCE).map(Self)
    }
}

impl Losses {
    /// `top - sign * payoffs` for player 0, who chooses among their rows, or player 1.
    pub fn new(
        payoffs: &[f64],
        shape: [usize; 2],
        player: usize,
        sign: f64,
        top: f64,
        is_bandit: bool,
    ) -> Result<Self> {
        let (width, rows) = (shape[player], shape[1 - player]);
        let stride = (width + 1).next_multiple_of(WIDEST);
        let mut values = Buffer::new(rows.saturating_mul(stride))?;
        let loss = |payoff: f64| top - sign * payoff;
        if player == 0 {
            // A cache line of each row at a time.
            for (band, payoffs) in payoffs.chunks(WIDEST * rows).enumerate() {
                for (row, out) in values.chunks_exact_mut(stride).take(rows).enumerate() {
                    let column = payoffs[row..].iter().step_by(rows);
                    out[band * WIDEST..]
                        .iter_mut()
                        .zip(column)
                        .for_each(|(out, &payoff)| *out = loss(payoff));
                }
            }
        } else {
            for (out, payoffs) in values.chunks_exact_mut(stride).zip(payoffs.chunks_exact(width)) {
                out.iter_mut().zip(payoffs).for_each(|(out, &payoff)| *out = loss(payoff));
            }
        }
        let mut losses =
            Self { values, width, rows, used: width, stride, interval: Interval::EMPTY, magnitude: 0.0 };
        // A bandit's estimates depend on the losses themselves, and not only on their differences.
        losses.level(if is_bandit { f64::INFINITY } else { NEAR })?;
        Ok(losses)
    }

    /// Finds the interval, after taking out of each row any common loss that would drown its differences.
    fn level(&mut self, near: f64) -> Result<()> {
        let (width, mut intervals) = (self.width, memory::filled(Interval::EMPTY, self.rows)?);
        for (interval, row) in intervals.iter_mut().zip(self.values.chunks_exact(self.stride)) {
            *interval = Interval::of(&row[..width]);
        }
        let far = near * intervals.iter().map(|interval| interval.spread()).fold(0.0, f64::max);
        for (Interval { low, high }, row) in
            intervals.into_iter().zip(self.values.chunks_exact_mut(self.stride))
        {
            self.magnitude = self.magnitude.max(high.max(-low));
            let nearest_to_zero = low.max(high.min(0.0));
            if nearest_to_zero.abs() > far {
                row[..width].iter_mut().for_each(|loss| *loss -= nearest_to_zero);
                (row[width], self.used) = (nearest_to_zero, width + 1);
            }
            self.interval = self.interval.merge(Interval { low: low - row[width], high: high - row[width] });
        }
        Ok(())
    }

    /// The values that `out` needs for each lane.
    pub fn room(&self) -> usize {
        self.stride
    }

    /// Writes the row of each lane's action.
    #[inline(always)]
    pub fn against_action<V: Lanes, X: Lanes>(&self, action: X, out: &mut [f64]) {
        if X::LEN > 1 && self.rows <= FEW_ROWS {
            return self.weigh_rows(
                out,
                #[inline(always)]
                |row| X::splat(1.0).or_else(action.is(row as i64 as f64), 0.0),
            );
        }
        let (values, starts) =
            (&self.values[..], X::from_bits((action * self.stride as i64 as f64).to_whole()).each());
        if const { X::LEN == 1 } {
            let row = &values[starts[0].to_bits() as usize..][..self.stride];
            for (out, losses) in out.chunks_exact_mut(V::LEN).zip(row.chunks_exact(V::LEN)) {
                V::load(losses).store(out);
            }
            return;
        }
        // Of one length, so that one bounds check serves them all.
        let pairs = self.used.div_ceil(2);
        let mut rows = [&values.as_chunks::<2>().0[..pairs]; WIDEST];
        for (row, start) in rows.iter_mut().zip(starts) {
            *row = &values.as_chunks().0[start.to_bits() as usize / 2..][..pairs];
        }
        // Two actions at a time: loading pairs does most of the transposing.
        for (pair, out) in (0..pairs).zip(out.chunks_exact_mut(2 * X::LEN)) {
            let even = X::from_fn(|lane| rows[lane / 2 * 2][pair][lane % 2]);
            let (first, second) = even.swap_across(X::from_fn(|lane| rows[lane / 2 * 2 + 1][pair][lane % 2]));
            first.store(out);
            second.store(&mut out[X::LEN..]);
        }
    }

    /// Writes the mean row under each lane's strategy.
    #[inline(always)]
    pub fn against_strategies<X: Lanes>(&self, strategies: &[f64], out: &mut [f64]) {
        let weights = &strategies.as_chunks::<WIDEST>().0[..self.rows];
        self.weigh_rows(
            out,
            #[inline(always)]
            |row| X::load(&weights[row]),
        );
    }

    #[inline(always)]
    fn weigh_rows<X: Lanes>(&self, out: &mut [f64], weight: impl Fn(usize) -> X) {
        let (parts, stride) = (self.values.as_chunks::<SUMS_AT_ONCE>().0, self.stride / SUMS_AT_ONCE);
        for (part, out) in
            (0..self.used.div_ceil(SUMS_AT_ONCE)).zip(out.chunks_exact_mut(SUMS_AT_ONCE * X::LEN))
        {
            let mut sums = [X::splat(0.0); SUMS_AT_ONCE];
            for row in 0..self.rows {
                let weight = weight(row);
                for (sum, &loss) in sums.iter_mut().zip(&parts[row * stride + part]) {
                    *sum = weight.mul_add(X::splat(loss), *sum);
                }
            }
            for (sum, out) in sums.into_iter().zip(out.chunks_exact_mut(X::LEN)) {
                sum.store(out);
            }
        }
    }

    /// Writes the mean row under one strategy. Unlike a library's product, it reads only the rows that have
    /// weight, and adds each entry's terms in one order for any number of threads.
    pub fn against_strategy(&self, strategy: &[f64], support: &mut Support, out: &mut [f64], threads: usize) {
        let (terms, vectors, mut count) = (&mut support.0[..], self.stride / WIDEST, 0);
        for (row, &weight) in strategy[..self.rows].iter().enumerate() {
            terms[count] = (row * vectors, weight);
            count += usize::from(weight > 0.0);
        }
        terms[count..][..ROWS_AT_ONCE].fill((0, 0.0));
        let (terms, out) =
            (&terms[..count.next_multiple_of(ROWS_AT_ONCE)], &mut out[..self.used.next_multiple_of(WIDEST)]);
        let add = |first: usize, out: &mut [f64]| {
            let values = &self.values[first..];
            vectorized!(add_rows::<Eight>(values: &[f64], terms: &[(usize, f64)], out: &mut [f64]));
        };
        let threads = threads.min(count * out.len() / LEAST_SHARE);
        if threads < 2 {
            return add(0, out);
        }
        let length = out.len().div_ceil(threads).next_multiple_of(WIDEST);
        let mut parts = Vec::from_iter(out.chunks_mut(length));
        threads::for_each(&mut parts, threads, &|part, out| {
            // Sums that lay side by side would be fetched back and forth between the cores in each pass.
            let OwnSums(sums) = &mut OwnSums([0.0; OWN_SUMS]);
            for (first, out) in (part * length..).step_by(OWN_SUMS).zip(out.chunks_mut(OWN_SUMS)) {
                add(first, &mut sums[..out.len()]);
                out.copy_from_slice(&sums[..out.len()]);
            }
        });
    }
}

#[inline(always)]
fn add_rows<V: Lanes>(values: &[f64], terms: &[(usize, f64)], out: &mut [f64]) {
    let (values, out) = (values.as_chunks::<WIDEST>().0, out.as_chunks_mut::<WIDEST>().0);
    let length = out.len();
    for (pass, terms) in terms.as_chunks::<ROWS_AT_ONCE>().0.iter().enumerate() {
        let (mut rows, mut weights) = ([&values[..length]; ROWS_AT_ONCE], [V::splat(0.0); ROWS_AT_ONCE]);
        unrolled!(ROWS_AT_ONCE, |row| rows[row] = &values[terms[row].0..][..length]);
        unrolled!(ROWS_AT_ONCE, |row| weights[row] = V::splat(terms[row].1));
        for vector in 0..length {
            let mut sum = if pass == 0 { V::splat(0.0) } else { V::load(&out[vector]) };
            unrolled!(ROWS_AT_ONCE, |row| sum = V::load(&rows[row][vector]).mul_add(weights[row], sum));
            sum.store(&mut out[vector]);
        }
    }
}
