//! The leader of one row.
//!
//! Rounding keeps the order of sums, so only those that round to the highest need a closer look.
//! A row with NaN, infinities or huge numbers is left for [`steps`].

use std::iter::zip;
use std::ops::Range;

use super::vectors::{Vectors, for_width};
use super::{checks, steps};
use crate::error::Result;
use crate::input::LARGEST_LOSS;
use crate::simd::{Lanes, Words};
use crate::sweep::TILE;
use crate::threads::{self, Tiling, for_one_round};
use crate::two_floats::two_sum;

/// Up to here, one pass that tags each sum is cheaper than two that do not.
const MOST_TAGGED: usize = 512;
/// The bits of a sum that give way to its expert's number.
const TAG: u64 = MOST_TAGGED as u64 - 1;
/// The second of two passes looks at about this many experts.
const BLOCK: usize = 256;

/// The first expert whose payoff plus perturbation is highest. Neither drowns the other.
#[inline(always)]
pub fn perturbed_argmax(cumulative_payoffs: &[f64], perturbation: &[f64]) -> Result<usize> {
    let lengths = [cumulative_payoffs.len(), perturbation.len()];
    let width = checks::width(&["cumulative_payoffs", "perturbation"], lengths, 1)?;
    if width <= MOST_TAGGED
        && let Some(leader) =
            for_width!(width, clear_leader(cumulative_payoffs: &[f64], perturbation: &[f64]) -> Option<usize>)
    {
        return Ok(leader);
    }
    any_leader(cumulative_payoffs, perturbation)
}

/// Whether a sum of products shows that all their factors were finite.
#[inline(always)]
fn are_finite<V: Lanes>(products: V) -> bool {
    V::all(products.abs().below(f64::INFINITY))
}

/// Sums whose last bits are the experts' numbers, and the same with those bits flipped.
#[inline(always)]
fn tagged<V: Lanes>(sums: V, experts: V::Words) -> [V; 2] {
    let bits = sums.to_bits().and(!TAG).plus_each(experts);
    [V::from_bits(bits), V::from_bits(bits.xor_each(V::counting(TAG, 0)))]
}

/// The leader, if no other sum shares its leading bits: the same expert then wins under both tags.
#[inline(always)]
fn clear_leader<V: Lanes>(payoffs: &[f64], head_starts: &[f64]) -> Option<usize> {
    let (vectors, head_starts) = (Vectors::of::<V>(payoffs.len()), &head_starts[..payoffs.len()]);
    let (payoff, head_start) = (V::load(&payoffs[vectors.last..]), V::load(&head_starts[vectors.last..]));
    let (mut experts, mut products) = (V::counting(0, 1), payoff * head_start);
    let mut highest = tagged(payoff + head_start, experts.plus(vectors.last as u64));
    for (payoff, head_start) in
        zip(payoffs[..vectors.body].chunks_exact(V::LEN), head_starts[..vectors.body].chunks_exact(V::LEN))
    {
        let (payoff, head_start) = (V::load(payoff), V::load(head_start));
        let sums = tagged(payoff + head_start, experts);
        highest = [highest[0].max(sums[0]), highest[1].max(sums[1])];
        (experts, products) = (experts.plus(V::LEN as u64), payoff.mul_add(head_start, products));
    }
    let (best, flipped) = (highest[0].highest(), highest[1].highest());
    // Tags would tell 0 from -0.
    let is_ordinary = are_finite(products) && (f64::MIN_POSITIVE..LARGEST_LOSS).contains(&best.abs());
    (is_ordinary && best.to_bits() ^ flipped.to_bits() == TAG).then_some((best.to_bits() & TAG) as usize)
}

#[inline(never)]
fn any_leader(payoffs: &[f64], head_starts: &[f64]) -> Result<usize> {
    let tile = |experts: Range<usize>| {
        let (payoffs, head_starts) = (&payoffs[experts.clone()], &head_starts[experts.clone()]);
        let leader = for_width!(experts.len(), elect(payoffs: &[f64], head_starts: &[f64]) -> Option<usize>)?;
        Some((two_sum(payoffs[leader], head_starts[leader]), experts.start + leader))
    };
    let elected = match for_one_round(payoffs.len())? {
        1 => tile(0..payoffs.len()),
        count => threads::reduce(Tiling::new(payoffs.len(), TILE), count, &tile, |left, right| {
            if right?.0 > left?.0 { right } else { left }
        }),
    };
    if let Some((_, leader)) = elected {
        return Ok(leader);
    }
    let mut leader = [0];
    steps::perturbed_argmax_rows(payoffs, head_starts, &mut leader)?;
    Ok(leader[0] as usize)
}

/// One pass finds the highest sum and the blocks that reach it, and another looks through those.
#[inline(always)]
fn elect<V: Lanes>(payoffs: &[f64], head_starts: &[f64]) -> Option<usize> {
    let (width, mut products) = (payoffs.len(), V::splat(0.0));
    let (mut best, mut start, mut end) = (f64::NEG_INFINITY, 0, 0);
    for first in (0..width).step_by(BLOCK) {
        let block = first.min(width - V::LEN)..width.min(first + BLOCK);
        let (sums, own) = highest::<V>(&payoffs[block.clone()], &head_starts[block.clone()]);
        products = products + own;
        if V::any(V::splat(best).at_most(sums)) {
            if sums.highest() > best {
                (best, start) = (sums.highest(), block.start);
            }
            end = block.end;
        }
    }
    if !(are_finite(products) && best.abs() < LARGEST_LOSS) {
        return None;
    }
    Some(start + first_at::<V>(best, &payoffs[start..end], &head_starts[start..end]))
}

/// Lane by lane, the highest sum and the sum of the products.
#[inline(always)]
fn highest<V: Lanes>(payoffs: &[f64], head_starts: &[f64]) -> (V, V) {
    let vectors = Vectors::of::<V>(payoffs.len());
    let (payoff, head_start) = (V::load(&payoffs[vectors.last..]), V::load(&head_starts[vectors.last..]));
    let (mut sums, mut products) = (payoff + head_start, payoff * head_start);
    for (payoff, head_start) in
        zip(payoffs[..vectors.body].chunks_exact(V::LEN), head_starts[..vectors.body].chunks_exact(V::LEN))
    {
        let (payoff, head_start) = (V::load(payoff), V::load(head_start));
        (sums, products) = (sums.max(payoff + head_start), payoff.mul_add(head_start, products));
    }
    (sums, products)
}

/// Of the experts whose sum rounds to `best`, the first who lost most to the rounding.
#[inline(always)]
fn first_at<V: Lanes>(best: f64, payoffs: &[f64], head_starts: &[f64]) -> usize {
    let (vectors, mut leader) = (Vectors::of::<V>(payoffs.len()), (0, f64::NEG_INFINITY));
    let body = zip(payoffs[..vectors.body].chunks_exact(V::LEN), head_starts.chunks_exact(V::LEN));
    for (vector, (payoffs, head_starts)) in body.enumerate() {
        challenge::<V>(&mut leader, best, vector * V::LEN, payoffs, head_starts);
    }
    challenge::<V>(&mut leader, best, vectors.last, &payoffs[vectors.last..], &head_starts[vectors.last..]);
    leader.0
}

#[inline(always)]
fn challenge<V: Lanes>(
    leader: &mut (usize, f64),
    best: f64,
    first: usize,
    payoffs: &[f64],
    head_starts: &[f64],
) {
    if V::any((V::load(payoffs) + V::load(head_starts)).is(best)) {
        for lane in 0..V::LEN {
            if payoffs[lane] + head_starts[lane] == best
                && let (_, rest) = two_sum(payoffs[lane], head_starts[lane])
                && rest > leader.1
            {
                *leader = (first + lane, rest);
            }
        }
    }
}
