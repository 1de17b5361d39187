//! What the kernels refuse.

use crate::error::{Error, Result};
use crate::input::{Interval, LARGEST_LOSS};
use crate::sweep::Rows;

/// Linear weights are accurate while the floor alpha / N is at least this.
pub const LOWEST_FLOOR: f64 = 1e-140;
/// The most that a probability may be, with room for rounding.
pub(super) const HEAVIEST: f64 = 1.0 + 1e-6;

pub(super) fn invalid<T>(message: String) -> Result<T> {
    Err(Error::Invalid(message))
}

/// The number of experts in each of `rows` rows of two arrays.
#[inline(always)]
pub(super) fn width(names: &[&str; 2], lengths: [usize; 2], rows: usize) -> Result<usize> {
    match lengths {
        [m, n] if m > 0 && m == n && rows == 1 => Ok(m),
        [m, n] => width_of_rows(names, m, n, rows),
    }
}

#[inline(never)]
fn width_of_rows(names: &[&str; 2], first: usize, second: usize, rows: usize) -> Result<usize> {
    match (names, [first, second]) {
        ([name, _], [length, _]) if length == 0 || rows == 0 => invalid(format!("{name} is empty")),
        ([a, b], [m, n]) if m != n => {
            invalid(format!("{a} has {} experts, but {b} has {}", m / rows, n / rows))
        }
        (_, [length, _]) if length.is_multiple_of(rows) => Ok(length / rows),
        ([name, _], _) => invalid(format!("{name} does not have {rows} rows")),
    }
}

/// Checks each row's item.
#[inline(always)]
pub(super) fn each<T>(items: impl IntoIterator<Item = T>, check: impl Fn(T) -> Result<()>) -> Result<()> {
    items
        .into_iter()
        .enumerate()
        .try_for_each(|(row, item)| check(item).map_err(|error| error.of_member(row)))
}

#[inline]
pub(super) fn eta(&eta: &f64) -> Result<()> {
    if eta > 0.0 && eta.is_finite() {
        Ok(())
    } else {
        invalid(format!("eta must be positive and finite, not {eta:?}"))
    }
}

#[inline]
pub(super) fn alpha(alpha: f64, width: usize) -> Result<()> {
    if !(0.0..=1.0).contains(&alpha) {
        invalid(format!("alpha must lie between 0 and 1, not {alpha:?}"))
    } else if alpha < LOWEST_FLOOR * width as f64 {
        invalid(format!("alpha={alpha:?} is too small for linear weights; use FixedShare or hedge_weights"))
    } else {
        Ok(())
    }
}

/// Names the first value that is not good.
#[cold]
fn values(name: &str, row: &[f64], is_good: impl Fn(f64) -> bool) -> Result<()> {
    match row.iter().position(|&value| !is_good(value)) {
        Some(expert) => invalid(format!("expert {expert}: {name} holds {:?}", row[expert])),
        None => Ok(()),
    }
}

/// The interval of losses that are of a workable size or +inf, and in no row all +inf.
#[inline]
pub(super) fn losses(name: &str, losses: &[f64], width: usize, threads: usize) -> Result<Interval> {
    let interval = Interval::of_rows(Rows::one(losses), threads);
    if interval.magnitude() > LARGEST_LOSS {
        each(losses.chunks(width), |row| {
            values(name, row, |loss| loss.abs() <= LARGEST_LOSS || loss == f64::INFINITY)?;
            if row.iter().any(|loss| loss.is_finite()) {
                Ok(())
            } else {
                invalid(format!("{name} rules out every expert"))
            }
        })?;
    }
    Ok(interval)
}

#[inline]
pub(super) fn sizes(name: &str, numbers: &[f64], width: usize) -> Result<()> {
    if Interval::of(numbers).magnitude() <= LARGEST_LOSS {
        return Ok(());
    }
    each(numbers.chunks(width), |row| values(name, row, |value| value.abs() <= LARGEST_LOSS))
}

#[inline]
pub(super) fn probabilities(weights: &[f64], width: usize, threads: usize) -> Result<()> {
    let held = Interval::of_rows(Rows::one(weights), threads);
    if held.low < 0.0 || held.high > HEAVIEST {
        each(weights.chunks(width), |row| {
            values("weights, which must be probabilities,", row, |weight| (0.0..=HEAVIEST).contains(&weight))
        })?;
    }
    if held.low >= LOWEST_FLOOR {
        return Ok(());
    }
    each(weights.chunks(width), |row| match row.iter().any(|&weight| weight >= LOWEST_FLOOR) {
        true => Ok(()),
        false => invalid("weights must be probabilities, and these sum to nothing".into()),
    })
}
