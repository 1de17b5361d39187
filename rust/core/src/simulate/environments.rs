//! Generated losses. Each is a function of the seed, the round and the expert alone.

use std::f64::consts::PI;
use std::ops::Range;

use crate::error::Result;
use crate::random::{Purpose, Stream};
use crate::simd::math::sin;
use crate::simd::{Each, Lanes, WIDEST, ln, vectorized};
use crate::{memory, threads};

/// Values that one thread generates at a time.
const PIECE: usize = 1 << 13;

pub enum Environment {
    Bernoulli {
        means: Cycle,
    },
    Gaussian {
        means: Cycle,
        deviations: Cycle,
    },
    /// Bernoulli losses. The best expert's mean is lower by `gap`, and they change `switches` times.
    Switching {
        width: usize,
        switches: u64,
        gap: f64,
    },
    /// Even and odd experts take turns to lose, out of step with whoever leads.
    Alternating {
        width: usize,
    },
    /// Charges 1 to the action played last. The simulation plays it, since it needs the learner.
    Adversary {
        width: usize,
    },
}

/// One number for each expert, repeated so that a vector can be read across the ends of rows.
pub struct Cycle {
    values: Vec<f64>,
    width: usize,
    period: usize,
    /// The expert with the lowest number.
    lowest: usize,
}

impl Cycle {
    pub fn new(values: &[f64]) -> Result<Self> {
        let (width, period) = (values.len(), WIDEST.next_multiple_of(values.len().max(1)));
        let mut repeated = memory::zeros(period + WIDEST)?;
        for (slot, &value) in repeated.iter_mut().zip(values.iter().cycle()) {
            *slot = value;
        }
        let lowest = (0..width).min_by(|&a, &b| values[a].total_cmp(&values[b])).unwrap_or(0);
        Ok(Self { values: repeated, width, period, lowest })
    }
}

impl Environment {
    pub fn width(&self) -> usize {
        match self {
            Self::Bernoulli { means } | Self::Gaussian { means, .. } => means.width,
            Self::Switching { width, .. } | Self::Alternating { width } | Self::Adversary { width } => *width,
        }
    }

    /// At least the size of a usual loss.
    pub(super) fn size(&self) -> f64 {
        let Self::Gaussian { means, deviations } = self else { return 1.0 };
        means.values.iter().chain(&deviations.values).fold(0.0, |size, value| value.abs().max(size))
    }

    /// The expert with the lowest mean, if that is the same in every round.
    pub(super) fn steady_leader(&self) -> Option<usize> {
        match self {
            Self::Bernoulli { means } | Self::Gaussian { means, .. } => Some(means.lowest),
            _ => None,
        }
    }

    /// Replications of `rounds` rounds: one, or one for each lane.
    pub fn realize(&self, rounds: u64, seed: u64, replications: &[u64]) -> Result<Realization<'_>> {
        let lanes = replications.len();
        let segments = match *self {
            Self::Switching { switches, .. } => switches.min(rounds.saturating_sub(1)) as usize + 1,
            _ => usize::from(self.steady_leader().is_some()),
        };
        let mut leaders = memory::filled(self.steady_leader().unwrap_or(0), segments.saturating_mul(lanes))?;
        let mut seeds = [0.0; WIDEST];
        for (lane, &replication) in replications.iter().enumerate() {
            let seed = Stream::new(seed, Purpose::EnvironmentSeeds).word(replication);
            seeds[lane] = f64::from_bits(seed);
            if let Self::Switching { width, .. } = *self {
                let (stream, width) = (Stream::new(seed, Purpose::Path), width as u64);
                let mut leader = stream.word(0) % width;
                for (slot, segment) in leaders[lane..].iter_mut().step_by(lanes).zip(1..) {
                    *slot = leader as usize;
                    leader = (leader + 1 + stream.word(segment) % (width - 1).max(1)) % width;
                }
            }
        }
        Ok(Realization { environment: self, rounds, lanes, seeds, leaders })
    }
}

pub struct Realization<'a> {
    environment: &'a Environment,
    rounds: u64,
    lanes: usize,
    /// The bits of each lane's seed.
    seeds: Each,
    /// For each of some equal segments, each lane's expert with the lowest mean. Empty if there is no such path.
    leaders: Vec<usize>,
}

impl Realization<'_> {
    /// The planted paths within `rounds`, as stretches of rounds with each lane's expert.
    pub fn segments(&self, rounds: Range<u64>) -> impl Iterator<Item = (Range<u64>, &[usize])> {
        let (count, total) = ((self.leaders.len() / self.lanes) as u128, u128::from(self.rounds.max(1)));
        let start = move |segment: usize| (segment as u128 * total).div_ceil(count) as u64;
        let first = (u128::from(rounds.start) * count / total) as usize;
        let clipped = move |(segment, leaders)| {
            (start(segment).max(rounds.start)..start(segment + 1).min(rounds.end), leaders)
        };
        self.leaders
            .chunks_exact(self.lanes)
            .enumerate()
            .skip(first)
            .map(clipped)
            .take_while(|(rounds, _)| !rounds.is_empty())
    }

    /// Whether every loss is 0 or 1.
    pub(super) fn is_binary(&self) -> bool {
        !matches!(self.environment, Environment::Gaussian { .. } | Environment::Alternating { .. })
    }

    pub fn has_path(&self) -> bool {
        !self.leaders.is_empty()
    }

    /// Fills whole rows, starting with `round`, with the lanes side by side.
    pub fn fill(&self, round: u64, out: &mut [f64], threads: usize) {
        let (width, lanes) = (self.environment.width(), self.lanes);
        let first = round.wrapping_mul(width as u64);
        if threads > 1 {
            let mut pieces: Vec<_> = out.chunks_mut(PIECE).collect();
            threads::for_each(&mut pieces, threads, &|index, piece| {
                self.fill_flat(first + (index * PIECE / lanes) as u64, piece)
            });
        } else {
            self.fill_flat(first, out);
        }
        let Environment::Switching { gap, .. } = self.environment else { return };
        for (rounds, leaders) in self.segments(round..round + (out.len() / (width * lanes)) as u64) {
            for (lane, leader) in leaders.iter().enumerate() {
                let stream = Stream::new(self.seeds[lane].to_bits(), Purpose::Losses);
                for place in rounds.clone().map(|later| (later - round) as usize * width + leader) {
                    out[place * lanes + lane] = coin(stream.uniform(first + place as u64), 0.5 - gap / 2.0);
                }
            }
        }
    }

    /// Fills values that start `first` places into each lane's flattened matrix.
    fn fill_flat(&self, first: u64, out: &mut [f64]) {
        let realization = self;
        match *self.environment {
            Environment::Alternating { width } => {
                let (mut round, mut expert) = (first / width as u64, first % width as u64);
                for losses in out.chunks_exact_mut(self.lanes) {
                    let loss =
                        f64::from((round + expert).is_multiple_of(2)) * if round == 0 { 0.5 } else { 1.0 };
                    losses.iter_mut().for_each(|slot| *slot = loss);
                    (round, expert) =
                        if expert + 1 == width as u64 { (round + 1, 0) } else { (round, expert + 1) };
                }
            }
            Environment::Adversary { .. } => out.fill(0.0),
            _ => {
                vectorized!(fill_random::<Eight>(realization: &Realization<'_>, first: u64, out: &mut [f64]))
            }
        }
    }
}

#[inline(always)]
fn fill_random<V: Lanes>(realization: &Realization, first: u64, out: &mut [f64]) {
    if realization.lanes > 1 {
        draw::<V, true>(realization, first, out);
    } else {
        draw::<V, false>(realization, first, out);
    }
}

/// A vector holds one place of each replication if they are `SIDE_BY_SIDE`, and else consecutive places of one.
#[inline(always)]
fn draw<V: Lanes, const SIDE_BY_SIDE: bool>(realization: &Realization, first: u64, out: &mut [f64]) {
    let (losses, angles) = (
        stream::<V, SIDE_BY_SIDE>(realization, Purpose::Losses),
        stream::<V, SIDE_BY_SIDE>(realization, Purpose::Angles),
    );
    let step = if SIDE_BY_SIDE { 1 } else { V::LEN };
    // Evaluates the body for each vector, given its position and its phase in a cycle.
    macro_rules! generate {
        ($period:expr, |$position:ident, $phase:pat_param| $body:expr) => {{
            let (period, mut position) = ($period, first);
            let mut phase = (first % period as u64) as usize;
            for out in out.chunks_mut(V::LEN) {
                let ($position, $phase) = (position, phase);
                $body.store_some(out);
                (position, phase) = (position + step as u64, phase + step);
                phase = phase.min(phase.wrapping_sub(period));
            }
        }};
    }
    match realization.environment {
        Environment::Bernoulli { means } => {
            generate!(means.period, |position, phase| coin(
                losses.uniform::<V>(position),
                means.at::<V, SIDE_BY_SIDE>(phase)
            ));
        }
        Environment::Gaussian { means, deviations } => generate!(means.period, |position, phase| {
            // Box and Muller's transform.
            let radius = (ln(losses.uniform::<V>(position)) * -2.0).sqrt();
            let normal = radius * sin((angles.uniform::<V>(position) - 0.5) * PI);
            normal.mul_add(deviations.at::<V, SIDE_BY_SIDE>(phase), means.at::<V, SIDE_BY_SIDE>(phase))
        }),
        Environment::Switching { gap, .. } => {
            generate!(WIDEST, |position, _| coin(losses.uniform(position), V::splat(0.5 + gap / 2.0)));
        }
        Environment::Alternating { .. } | Environment::Adversary { .. } => {}
    }
}

#[inline(always)]
fn stream<V: Lanes, const SIDE_BY_SIDE: bool>(
    realization: &Realization,
    purpose: Purpose,
) -> Stream<V::Words> {
    if SIDE_BY_SIDE {
        Stream::new(V::load(&realization.seeds).to_bits(), purpose)
    } else {
        Stream::new(realization.seeds[0].to_bits(), purpose).across::<V>()
    }
}

impl Cycle {
    #[inline(always)]
    fn at<V: Lanes, const SIDE_BY_SIDE: bool>(&self, phase: usize) -> V {
        if SIDE_BY_SIDE { V::splat(self.values[phase]) } else { V::load(&self.values[phase..]) }
    }
}

#[inline(always)]
fn coin<V: Lanes>(uniform: V, mean: V) -> V {
    V::splat(1.0).or_else(uniform.less(mean), 0.0)
}
