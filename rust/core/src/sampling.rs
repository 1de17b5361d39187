//! Sums of many floats, and drawing an action from weights.

use crate::simd::{Lanes, vectorized};

/// Weights are skipped this many at a time, by their vector sum, before a search one by one.
const GROUP: usize = 64;
/// Going through up to this many weights takes less time than guessing wrongly where to stop.
const FEW: usize = 16;
const LONGEST_PLAIN_SUM: usize = 4096;

#[inline(always)]
fn sum_lanes<V: Lanes>(values: &[f64]) -> f64 {
    let mut vectors = values.chunks_exact(V::LEN);
    let mut total = V::splat(0.0);
    for vector in &mut vectors {
        total = total + V::load(vector);
    }
    total.sum() + vectors.remainder().iter().sum::<f64>()
}

/// Sums pairwise, so that the error grows with the logarithm of the length.
pub(crate) fn sum(values: &[f64]) -> f64 {
    if values.len() > LONGEST_PLAIN_SUM {
        let (left, right) = values.split_at(values.len() / 2);
        return sum(left) + sum(right);
    }
    vectorized!(sum_lanes::<Eight>(values: &[f64]) -> f64)
}

/// Where the group of weights starts in which the running sum exceeds `target`, and the sum before it.
#[inline(always)]
fn skip_groups<V: Lanes>(weights: &[f64], target: f64) -> (usize, f64) {
    let (mut start, mut passed) = (0, 0.0);
    while start + GROUP < weights.len() {
        let next = passed + sum_lanes::<V>(&weights[start..start + GROUP]);
        if next > target {
            break;
        }
        (start, passed) = (start + GROUP, next);
    }
    (start, passed)
}

/// The first index at which the running sum exceeds `target`, or else the last positive weight.
fn invert(weights: &[f64], target: f64) -> usize {
    let (start, mut passed) = if weights.len() > GROUP {
        vectorized!(skip_groups::<Eight>(weights: &[f64], target: f64) -> (usize, f64))
    } else {
        (0, 0.0)
    };
    let found = weights[start..].iter().position(|weight| {
        passed += weight;
        passed > target
    });
    found.map(|index| start + index).or_else(|| weights.iter().rposition(|&weight| weight > 0.0)).unwrap_or(0)
}

/// [`invert`] for the weights in each lane.
#[inline(always)]
pub(crate) fn invert_each<X: Lanes>(weights: &[f64], target: X) -> X {
    if X::LEN == 1 && weights.len() > FEW {
        return X::splat(invert(weights, target.lane(0)) as f64);
    }
    let (mut passed, mut found, mut index) = (X::splat(0.0), X::splat(0.0), X::splat(0.0));
    for weight in weights.chunks_exact(X::LEN) {
        let weight = X::load(weight);
        found = found.max(index.or_else(passed.at_most(target) & weight.above(0.0), 0.0));
        (passed, index) = (passed + weight, index + 1.0);
    }
    found
}

/// The sum of the values in each lane.
#[inline(always)]
pub(crate) fn sum_each<X: Lanes>(values: &[f64]) -> X {
    if X::LEN == 1 && values.len() > 1 {
        return X::splat(sum(values));
    }
    let mut total = X::load(values);
    for vector in values.chunks_exact(X::LEN).skip(1) {
        total = total + X::load(vector);
    }
    total
}

#[cfg(test)]
mod tests {
    use super::invert;

    #[test]
    fn a_weight_of_zero_is_never_drawn() {
        let mut weights = vec![0.0; 300];
        (weights[70], weights[200]) = (0.25, 0.75);
        let drawn = [0.0, 0.2, 0.25, 0.9, 1.0].map(|target| invert(&weights, target));
        assert_eq!(drawn, [70, 70, 200, 200, 200]);
    }
}
