//! The weights of one row, where the fixed cost of a call counts.
//!
//! One dispatch both vets and plays a row of ordinary numbers. Any other row is left untouched for
//! [`steps`], which takes extreme values, names bad ones, and has threads.

use std::iter::zip;

use super::vectors::{Vectors, for_width};
use super::{checks, steps};
use crate::error::Result;
use crate::input::{Interval, LARGEST_LOSS};
use crate::rules::pace::{BRISK, CAREFUL, GENTLE, MILD, Pace, STEADY, series};
use crate::simd::{Lanes, exp};

/// The widest row that is summed without tiles. Threads gain nothing up to here.
const WIDEST_UNTILED: usize = 16_384;
/// With more, the full exponential would be as cheap.
const HALVINGS: u32 = 3;

/// Writes weights proportional to exp(-eta * loss).
#[inline]
pub fn hedge_weights(cumulative_losses: &[f64], eta: f64, out: &mut [f64]) -> Result<()> {
    let width = checks::width(&["cumulative_losses", "out"], [cumulative_losses.len(), out.len()], 1)?;
    checks::eta(&eta)?;
    if width <= WIDEST_UNTILED {
        let out = &mut *out;
        if for_width!(width, softmax(cumulative_losses: &[f64], eta: f64, out: &mut [f64]) -> bool) {
            return Ok(());
        }
    }
    steps::hedge_weights_rows(cumulative_losses, &[eta], out)
}

/// Whether the losses were ordinary. Some may be +inf.
#[inline(always)]
fn softmax<V: Lanes>(losses: &[f64], eta: f64, out: &mut [f64]) -> bool {
    let vectors = Vectors::of::<V>(losses.len());
    let (body, last) = (&losses[..vectors.body], V::load(&losses[vectors.last..]));
    let (mut low, mut size) = (last, last.abs());
    for loss in body.chunks_exact(V::LEN) {
        (low, size) = (low.min(V::load(loss)), size + V::load(loss).abs());
    }
    let lowest = low.lowest();
    if !V::all(size.at_most(V::splat(LARGEST_LOSS))) {
        let mut good = is_good(last);
        for loss in body.chunks_exact(V::LEN) {
            good = good & is_good(V::load(loss));
        }
        if !V::all(good) || lowest == f64::INFINITY {
            return false;
        }
    }
    let last = exp((last - lowest) * -eta);
    let mut mass = vectors.unshared(last);
    for (loss, out) in zip(body.chunks_exact(V::LEN), out.chunks_exact_mut(V::LEN)) {
        let weight = exp((V::load(loss) - lowest) * -eta);
        weight.store(out);
        mass = mass + weight;
    }
    rescale(out, last, 1.0 / mass.sum(), 0.0);
    true
}

#[inline(always)]
fn is_good<V: Lanes>(loss: V) -> V::Mask {
    loss.abs().at_most(V::splat(LARGEST_LOSS)) | loss.is(f64::INFINITY)
}

/// Finishes weights whose last vector has not been stored yet.
#[inline(always)]
fn rescale<V: Lanes>(weights: &mut [f64], last: V, factor: f64, floor: f64) {
    let (vectors, factor, floor) = (Vectors::of::<V>(weights.len()), V::splat(factor), V::splat(floor));
    for weight in weights[..vectors.body].chunks_exact_mut(V::LEN) {
        V::load(weight).mul_add(factor, floor).store(weight);
    }
    last.mul_add(factor, floor).store(&mut weights[vectors.last..]);
}

/// One round of Fixed Share with a uniform prior, in place. Returns the expected loss.
#[inline]
pub fn fixed_share_update(weights: &mut [f64], losses: &[f64], eta: f64, alpha: f64) -> Result<f64> {
    let width = checks::width(&["weights", "losses"], [weights.len(), losses.len()], 1)?;
    checks::eta(&eta)?;
    checks::alpha(alpha, width)?;
    if width <= WIDEST_UNTILED {
        let weights = &mut *weights;
        let paid = for_width!(
            width,
            share(weights: &mut [f64], losses: &[f64], eta: f64, alpha: f64) -> Option<f64>
        );
        if let Some(paid) = paid {
            return Ok(paid);
        }
    }
    let mut paid = [0.0];
    steps::fixed_share_update_rows(weights, losses, &[eta], &[alpha], &mut paid)?;
    Ok(paid[0])
}

/// `None` unless the weights sum to about 1 and no factor comes near underflow.
#[inline(always)]
fn share<V: Lanes>(weights: &mut [f64], losses: &[f64], eta: f64, alpha: f64) -> Option<f64> {
    let (vectors, losses) = (Vectors::of::<V>(weights.len()), &losses[..weights.len()]);
    let (weight, loss) = (V::load(&weights[vectors.last..]), V::load(&losses[vectors.last..]));
    let (mut range, mut lightest, mut mass) = (Interval::at(loss), weight, vectors.unshared(weight));
    let mut paid = mass * loss;
    for (weight, loss) in zip(weights[..vectors.body].chunks_exact(V::LEN), losses.chunks_exact(V::LEN)) {
        let (weight, loss) = (V::load(weight), V::load(loss));
        (range, lightest) = (range.merge(Interval::at(loss)), lightest.min(weight));
        (mass, paid) = (mass + weight, weight.mul_add(loss, paid));
    }
    let (range, mass, paid) =
        (Interval { low: range.low.lowest(), high: range.high.highest() }, mass.sum(), paid.sum());
    let (middle, reach) = (range.middle(), eta * 0.5 * range.spread());
    // An extreme can hide a NaN, but what is paid cannot.
    let is_ordinary = !paid.is_nan()
        && reach <= MILD
        && range.magnitude() <= LARGEST_LOSS
        && (0.5..=checks::HEAVIEST).contains(&mass)
        && !V::any(lightest.below(0.0));
    if !is_ordinary {
        return None;
    }
    let (last, sum) = match Pace::reaching(reach) {
        Pace::Gentle => multiply::<V, GENTLE, 0>(weights, losses, eta, middle),
        Pace::Steady => multiply::<V, STEADY, 0>(weights, losses, eta, middle),
        Pace::Brisk => multiply::<V, BRISK, 0>(weights, losses, eta, middle),
        _ if reach <= series(BRISK).reach * f64::from(1 << HALVINGS) => {
            multiply::<V, BRISK, HALVINGS>(weights, losses, eta, middle)
        }
        _ => multiply::<V, CAREFUL, 0>(weights, losses, eta, middle),
    };
    rescale(weights, last, (1.0 - alpha) / sum, alpha / weights.len() as f64);
    Some(paid / mass)
}

/// Turns the weights into the posterior. Returns its last vector, which is not stored, and its sum.
#[inline(always)]
fn multiply<V: Lanes, const PACE: u8, const HALVED: u32>(
    weights: &mut [f64],
    losses: &[f64],
    eta: f64,
    shift: f64,
) -> (V, f64) {
    let vectors = Vectors::of::<V>(weights.len());
    let last = posterior::<V, PACE, HALVED>(&weights[vectors.last..], &losses[vectors.last..], eta, shift);
    let mut sum = vectors.unshared(last);
    for (weights, losses) in
        zip(weights[..vectors.body].chunks_exact_mut(V::LEN), losses.chunks_exact(V::LEN))
    {
        let posterior = posterior::<V, PACE, HALVED>(weights, losses, eta, shift);
        posterior.store(weights);
        sum = sum + posterior;
    }
    (last, sum.sum())
}

#[inline(always)]
fn posterior<V: Lanes, const PACE: u8, const HALVED: u32>(
    weights: &[f64],
    losses: &[f64],
    eta: f64,
    shift: f64,
) -> V {
    let exponent = (V::load(losses) - shift) * (-eta / f64::from(1 << HALVED));
    let mut factor =
        if const { PACE == CAREFUL } { exp(exponent) } else { const { series(PACE) }.exp(exponent) };
    for _ in 0..HALVED {
        factor = factor * factor;
    }
    V::load(weights) * factor
}
