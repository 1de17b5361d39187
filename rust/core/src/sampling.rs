//! Sums of many floats, and drawing an action from weights.

use crate::simd::{Lanes, vectorized};

/// Weights are skipped this many at a time, by their vector sum, before a search one by one.
const GROUP: usize = 64;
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
    vectorized!(|V| sum_lanes::<V>(values))
}

/// The first index at which the running sum exceeds `target`, or else the last positive weight.
pub(crate) fn invert(weights: &[f64], target: f64) -> usize {
    let (mut start, mut passed) = (0, 0.0);
    vectorized!(|V| {
        while start + GROUP < weights.len() {
            let next = passed + sum_lanes::<V>(&weights[start..start + GROUP]);
            if next > target {
                break;
            }
            (start, passed) = (start + GROUP, next);
        }
    });
    let found = weights[start..].iter().position(|weight| {
        passed += weight;
        passed > target
    });
    found.map(|index| start + index).or_else(|| weights.iter().rposition(|&weight| weight > 0.0)).unwrap_or(0)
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
