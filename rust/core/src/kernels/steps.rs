//! The kernels on any rows, made of the rules' own arithmetic.

use super::checks;
use super::rows::{Held, for_each_row, of_rows};
use crate::error::Result;
use crate::input::Interval;
use crate::learners::{RuleSpec, Spec};
use crate::rules::fixed_share::{Mixture, POSTERIOR, reweigh};
use crate::rules::ftpl::standing;
use crate::rules::noise::{HEAD_START, Noise, TICKET};
use crate::rules::pace::{BRISK, CAREFUL, Decay, GENTLE, Pace, STEADY};
use crate::rules::prior::Prior;
use crate::rules::rule::{Numbers, WEIGHT};
use crate::simd::{Each, Lanes, rarely};
use crate::sweep::{Columns, Experts, First, Layout, Min, Rows, Sum, Task, View, perform, sweep};
use crate::threads::for_one_round;

/// Lifts a subnormal sum to where it can be divided by.
const LIFT: f64 = 1e100;

/// Writes weights proportional to exp(-eta * loss), with a rate for each row.
#[inline(never)]
pub fn hedge_weights_rows(cumulative_losses: &[f64], eta: &[f64], out: &mut [f64]) -> Result<()> {
    let width =
        checks::width(&["cumulative_losses", "out"], [cumulative_losses.len(), out.len()], eta.len())?;
    checks::each(eta, checks::eta)?;
    let threads = for_one_round(width)?;
    let interval = checks::losses("cumulative_losses", cumulative_losses, width, threads)?;
    let lowest = Some(interval.low).filter(|_| eta.len() == 1);
    let task = |rows: &_| Softmax { eta: of_rows(eta, rows), lowest };
    for_each_row(
        (WEIGHT, Held::Written(out)),
        (cumulative_losses, width, eta.len()),
        threads,
        task,
        |_, _| (),
    )
}

struct Softmax {
    eta: Each,
    /// The lowest loss, if the check has found it.
    lowest: Option<f64>,
}

impl Task<'_> for Softmax {
    type Output = Each;
    const COLUMNS: Columns = Columns::of(&[WEIGHT]);

    #[inline(always)]
    fn run<L: Layout>(self, experts: &mut Experts<L>) -> Each {
        let lowest = if let Some(lowest) = self.lowest {
            L::X::splat(lowest)
        } else {
            sweep!(experts, |at| Min(at.input()))
        };
        let decay = Decay::new(L::X::load(&self.eta), lowest);
        let mass = sweep!(experts, |at| {
            let weight = decay.of::<L, CAREFUL>(at.input());
            at.set(WEIGHT, weight);
            Sum(weight)
        });
        let scale = L::X::splat(1.0) / mass;
        sweep!(experts, |at| at.set(WEIGHT, at.get(WEIGHT) * scale));
        mass.each()
    }
}

/// One round of Fixed Share with a uniform prior, in place. Writes each row's expected loss.
#[inline(never)]
pub fn fixed_share_update_rows(
    weights: &mut [f64],
    losses: &[f64],
    eta: &[f64],
    alpha: &[f64],
    paid: &mut [f64],
) -> Result<()> {
    let rows = paid.len();
    let width = checks::width(&["weights", "losses"], [weights.len(), losses.len()], rows)?;
    if eta.len() != rows || alpha.len() != rows {
        return checks::invalid(format!("eta and alpha need a value for each of {rows} rows"));
    }
    checks::each(eta, checks::eta)?;
    checks::each(alpha, |&alpha| checks::alpha(alpha, width))?;
    let threads = for_one_round(width)?;
    let interval = checks::losses("losses", losses, width, threads)?;
    checks::probabilities(weights, width, threads)?;
    if interval.high == f64::INFINITY {
        checks::each(weights.chunks(width).zip(losses.chunks(width)), |(weights, losses)| {
            let survives = weights.iter().zip(losses).any(|(&weight, loss)| weight > 0.0 && loss.is_finite());
            if survives {
                Ok(())
            } else {
                checks::invalid("losses rules out every expert that has weight".into())
            }
        })?;
    }
    let prior = Prior::uniform(width);
    let task = |rows: &_| Share { eta: of_rows(eta, rows), alpha: of_rows(alpha, rows), interval, prior };
    for_each_row((POSTERIOR, Held::Written(weights)), (losses, width, rows), threads, task, |row, loss| {
        paid[row] = loss
    })
}

struct Share {
    eta: Each,
    alpha: Each,
    interval: Interval,
    prior: Prior,
}

impl Task<'_> for Share {
    type Output = Each;
    const COLUMNS: Columns = Columns::of(&[POSTERIOR]);

    #[inline(always)]
    fn run<L: Layout>(self, experts: &mut Experts<L>) -> Each {
        let (pace, mut decay) = Decay::plan(L::X::load(&self.eta), Interval::splat(self.interval), false);
        let (mass, (mut sum, paid)) = match pace {
            Pace::Gentle => multiply::<L, GENTLE>(experts, decay),
            Pace::Steady => multiply::<L, STEADY>(experts, decay),
            Pace::Brisk => multiply::<L, BRISK>(experts, decay),
            _ => {
                decay.shift = sweep!(experts, |at| Min(at
                    .input()
                    .or_else(at.get(POSTERIOR).above(0.0), f64::INFINITY)));
                multiply::<L, CAREFUL>(experts, decay)
            }
        };
        if L::X::any(sum.below(f64::MIN_POSITIVE)) {
            rarely();
            sweep!(experts, |at| at.set(POSTERIOR, at.get(POSTERIOR) * LIFT));
            sum = sum * LIFT;
        }
        let (mixture, prior) =
            (Mixture::normalised(L::X::load(&self.alpha), sum), Prior { given: false, ..self.prior });
        sweep!(experts, |at| at.set(POSTERIOR, mixture.weight(at, prior)));
        (paid / mass).each()
    }
}

/// Turns the weights into the posterior. Returns their sum, and what [`reweigh`] gathers.
#[inline(always)]
fn multiply<L: Layout, const PACE: u8>(experts: &mut Experts<L>, decay: Decay<L::X>) -> (L::X, (L::X, L::X)) {
    sweep!(experts, |at| {
        let (weight, mut loss) = (at.get(POSTERIOR), at.input());
        if const { PACE == CAREFUL } {
            loss = L::V::select(weight.above(0.0), loss, L::spread(decay.shift));
        }
        (Sum(weight), reweigh::<L, PACE>(at, weight, loss, decay))
    })
}

/// In each row, the first expert whose payoff plus perturbation is highest. Neither drowns the other.
#[inline(never)]
pub fn perturbed_argmax_rows(
    cumulative_payoffs: &[f64],
    perturbation: &[f64],
    out: &mut [i64],
) -> Result<()> {
    let (names, rows) = (["cumulative_payoffs", "perturbation"], out.len());
    let width = checks::width(&names, [cumulative_payoffs.len(), perturbation.len()], rows)?;
    checks::sizes(names[0], cumulative_payoffs, width).and(checks::sizes(names[1], perturbation, width))?;
    let keep = |row: usize, leader: f64| out[row] = leader as i64;
    for_each_row(
        (HEAD_START, Held::Read(perturbation)),
        (cumulative_payoffs, width, rows),
        1,
        |_| Elect,
        keep,
    )
}

struct Elect;

impl Task<'_> for Elect {
    type Output = Each;
    const COLUMNS: Columns = Columns::of(&[HEAD_START]);
    const IN_TILES: bool = false;

    #[inline(always)]
    fn run<L: Layout>(self, experts: &mut Experts<L>) -> Each {
        let [.., leader] = sweep!(experts, |at| First(standing(
            -at.input(),
            L::V::splat(-0.0),
            at.get(HEAD_START),
            -at.experts()
        )));
        leader.each()
    }
}

/// FTPL's head starts in the given draw: the first for noise drawn once, or the round's for fresh noise.
pub fn perturbation(spec: &Spec, seed: u64, draw: u64, out: &mut [f64]) -> Result<()> {
    let (RuleSpec::Ftpl(rule) | RuleSpec::FreshFtpl(rule), 1..) = (&spec.rule, out.len()) else {
        return checks::invalid("only FTPL's experts have head starts".into());
    };
    let tickets = spec.per_expert.filter(|_| rule.tickets);
    if tickets.is_some_and(|tickets| tickets.len() != out.len()) {
        return checks::invalid("every expert needs a ticket".into());
    }
    let (mut numbers, mut view) = (Numbers::default(), View::new(out.len(), 1));
    let noise = Noise::new(rule.noise, rule.epsilon, rule.scale, out.len(), &mut numbers);
    Noise::seed(&mut numbers, f64::from_bits(seed));
    view.write(HEAD_START, out);
    if let Some(tickets) = tickets {
        view.read(TICKET, tickets);
    }
    perform(Draw { noise, numbers, draw, has_tickets: tickets.is_some() }, view, Rows::NONE, 1);
    Ok(())
}

struct Draw {
    noise: Noise,
    numbers: Numbers<f64>,
    draw: u64,
    has_tickets: bool,
}

impl Task<'_> for Draw {
    type Output = ();
    const COLUMNS: Columns = Columns::of(&[HEAD_START, TICKET]);
    const IN_TILES: bool = false;
    const SIDE_BY_SIDE: bool = false;

    #[inline(always)]
    fn run<L: Layout>(self, experts: &mut Experts<L>) {
        let (numbers, draw) = (self.numbers.splat(), L::X::splat(self.draw as f64));
        if self.has_tickets {
            self.noise.draw_head_starts::<L, true>(experts, &numbers, draw);
        } else {
            self.noise.draw_head_starts::<L, false>(experts, &numbers, draw);
        }
    }
}
