//! Single steps on a caller's own arrays. Each checks its input before it writes.

use crate::error::{Error, Result};
use crate::extent::Extent;
use crate::limits::Limits;
use crate::rule::{BRISK, CAREFUL, GENTLE, Pace};
use crate::simd::Column::{StateA, Work};
use crate::simd::{First, Lanes, Min, Rows, Shape, Sum, Team, View, exp, in_memory, sweep, with_team};
use crate::threads::for_one_round;

/// Linear weights are accurate while the floor alpha / N is at least this.
pub const LOWEST_FLOOR: f64 = 1e-140;

fn invalid<T>(message: String) -> Result<T> {
    Err(Error::Invalid(message))
}

fn check_lengths(names: [&str; 2], lengths: [usize; 2]) -> Result<()> {
    match (names, lengths) {
        ([name, _], [0, _]) => invalid(format!("{name} is empty")),
        ([a, b], [m, n]) if m != n => invalid(format!("{a} has {m} experts, but {b} has {n}")),
        _ => Ok(()),
    }
}

fn check_eta(eta: f64) -> Result<()> {
    if eta > 0.0 && eta.is_finite() {
        Ok(())
    } else {
        invalid(format!("eta must be positive and finite, not {eta:?}"))
    }
}

/// Names the first value that is not good.
#[cold]
fn check_each(name: &str, values: &[f64], is_good: impl Fn(f64) -> bool) -> Result<()> {
    match values.iter().position(|&value| !is_good(value)) {
        Some(expert) => invalid(format!("expert {expert}: {name} holds {:?}", values[expert])),
        None => Ok(()),
    }
}

/// The extent of losses that are of a workable size or +inf, and not all +inf.
#[inline]
fn check_losses(name: &str, losses: &[f64], threads: usize) -> Result<Extent> {
    let extent = Extent::of_rows(Rows::one(losses), threads);
    if extent.magnitude() > Limits::FINITE.largest {
        check_each(name, losses, |loss| loss.abs() <= Limits::FINITE.largest || loss == f64::INFINITY)?;
        if extent.low == f64::INFINITY {
            return invalid(format!("{name} rules out every expert"));
        }
    }
    Ok(extent)
}

/// Writes weights proportional to exp(-eta * loss).
pub fn hedge_weights(cumulative_losses: &[f64], eta: f64, out: &mut [f64]) -> Result<()> {
    check_lengths(["cumulative_losses", "out"], [cumulative_losses.len(), out.len()])?;
    check_eta(eta)?;
    let threads = for_one_round(out.len())?;
    let low = check_losses("cumulative_losses", cumulative_losses, threads)?.low;
    let mut view = View::new(out.len());
    view.write(Work, out);
    with_team!(view, Rows::one(cumulative_losses), threads, |team| {
        let mass = sweep!(team, |at| {
            let weight = exp((at.input() - low) * -eta);
            at.set(Work, weight);
            Sum(weight)
        });
        let scale = 1.0 / mass;
        sweep!(team, |at| at.set(Work, at.get(Work) * scale));
    });
    Ok(())
}

/// One round of Fixed Share with a uniform prior, in place. Returns the expected loss.
pub fn fixed_share_update(weights: &mut [f64], losses: &[f64], eta: f64, alpha: f64) -> Result<f64> {
    check_lengths(["weights", "losses"], [weights.len(), losses.len()])?;
    check_eta(eta)?;
    let floor = alpha / weights.len() as f64;
    if !(0.0..=1.0).contains(&alpha) {
        return invalid(format!("alpha must lie between 0 and 1, not {alpha:?}"));
    } else if floor < LOWEST_FLOOR {
        return invalid(format!(
            "alpha={alpha:?} is too small for linear weights; use FixedShare or hedge_weights"
        ));
    }
    let threads = for_one_round(weights.len())?;
    let (extent, held) =
        (check_losses("losses", losses, threads)?, Extent::of_rows(Rows::one(weights), threads));
    if held.low < 0.0 || held.high > 1.0 + 1e-6 {
        check_each("weights, which must be probabilities,", weights, |weight| (0.0..=1.0).contains(&weight))?;
    } else if held.high < LOWEST_FLOOR {
        return invalid("weights must be probabilities, and these sum to nothing".into());
    }
    let mut view = View::new(weights.len());
    view.write(StateA, weights);
    with_team!(view, Rows::one(losses), threads, |team| {
        let (paid, mass) = match Pace::for_rate(eta, extent) {
            Pace::Gentle => reweigh::<_, GENTLE>(team, eta, extent.middle()),
            Pace::Brisk => reweigh::<_, BRISK>(team, eta, extent.middle()),
            Pace::Careful => {
                let low =
                    sweep!(team, |at| Min(at.input().or_else(at.get(StateA).above(0.0), f64::INFINITY)));
                if low == f64::INFINITY {
                    return invalid("losses rules out every expert that has weight".into());
                }
                reweigh::<_, CAREFUL>(team, eta, low)
            }
        };
        if mass >= f64::MIN_POSITIVE {
            let keep = (1.0 - alpha) / mass;
            sweep!(team, |at| at.set(StateA, at.get(StateA) * keep + floor));
        } else {
            sweep!(team, |at| at.set(StateA, at.get(StateA) / mass * (1.0 - alpha) + floor));
        }
        Ok(paid)
    })
}

/// Multiplies the weights by exp(-eta (loss - shift)). Returns the expected loss and the new sum.
#[inline(always)]
fn reweigh<S: Shape, const PACE: u8>(team: &mut Team<S>, eta: f64, shift: f64) -> (f64, f64) {
    let (before, paid, after) = sweep!(team, |at| {
        let weight = at.get(StateA);
        let loss = if PACE == CAREFUL { at.input().or_else(weight.above(0.0), shift) } else { at.input() };
        let posterior = weight * Pace::exp::<_, PACE>((loss - shift) * -eta);
        at.set(StateA, posterior);
        (Sum(weight), Sum(weight * loss), Sum(posterior))
    });
    (paid / before, after)
}

/// The first expert whose payoff plus perturbation is highest, found without adding the two.
pub fn perturbed_argmax(cumulative_payoffs: &[f64], perturbation: &[f64]) -> Result<usize> {
    check_lengths(["cumulative_payoffs", "perturbation"], [cumulative_payoffs.len(), perturbation.len()])?;
    let mut tops = [0.0; 2];
    for ((name, values), top) in [("cumulative_payoffs", cumulative_payoffs), ("perturbation", perturbation)]
        .into_iter()
        .zip(&mut tops)
    {
        let extent = Extent::of(values);
        if extent.magnitude() > Limits::FINITE.largest {
            check_each(name, values, |value| value.abs() <= Limits::FINITE.largest)?;
        }
        *top = extent.high;
    }
    let mut view = View::new(perturbation.len());
    view.read(StateA, perturbation);
    Ok(in_memory!(view, Rows::one(cumulative_payoffs), |team| {
        // The first count measures from the two maxima, and the second from the first one's winner.
        let ([mut payoff, mut head_start], mut leader) = (tops, 0);
        for _ in 0..2 {
            let [_, first] = sweep!(team, |at| First([
                -((at.input() - payoff) + (at.get(StateA) - head_start)),
                at.experts()
            ]));
            leader = first as usize;
            (payoff, head_start) = (cumulative_payoffs[leader], perturbation[leader]);
        }
        leader
    }))
}
