//! Generated losses. Each is a function of the seed, the round and the expert alone.

use std::f64::consts::PI;

use crate::error::Result;
use crate::extent::Extent;
use crate::random::{Purpose, Stream};
use crate::simd::math::sin;
use crate::simd::{Lanes, WIDEST, ln, vectorized};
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
}

impl Cycle {
    pub fn new(values: &[f64]) -> Result<Self> {
        let (width, period) = (values.len(), WIDEST.next_multiple_of(values.len().max(1)));
        let mut repeated = memory::zeros(period + WIDEST)?;
        for (slot, &value) in repeated.iter_mut().zip(values.iter().cycle()) {
            *slot = value;
        }
        Ok(Self { values: repeated, width, period })
    }

    #[inline(always)]
    fn at<V: Lanes>(&self, phase: usize) -> V {
        V::load(&self.values[phase..][..V::LEN])
    }

    fn lowest(&self) -> usize {
        (0..self.width).min_by(|&a, &b| self.values[a].total_cmp(&self.values[b])).unwrap_or(0)
    }
}

impl Environment {
    pub fn width(&self) -> usize {
        match self {
            Self::Bernoulli { means } | Self::Gaussian { means, .. } => means.width,
            Self::Switching { width, .. } | Self::Alternating { width } | Self::Adversary { width } => *width,
        }
    }

    /// Bounds on every loss, if there are any.
    pub(crate) fn extent(&self) -> Option<Extent> {
        (!matches!(self, Self::Gaussian { .. })).then_some(Extent { low: 0.0, high: 1.0 })
    }

    /// One replication of `rounds` rounds.
    pub fn realize(&self, rounds: u64, seed: u64, replication: u64) -> Result<Realization<'_>> {
        let seed = Stream::new(seed, Purpose::EnvironmentSeeds).word(replication);
        let leaders = match *self {
            Self::Bernoulli { ref means } | Self::Gaussian { ref means, .. } => vec![means.lowest()],
            Self::Switching { width, switches, .. } => {
                let (stream, width) = (Stream::new(seed, Purpose::Path), width as u64);
                let mut leaders = memory::zeros(switches.min(rounds.saturating_sub(1)) as usize + 1)?;
                let mut leader = stream.word(0) % width;
                for (slot, segment) in leaders.iter_mut().zip(1..) {
                    *slot = leader as usize;
                    leader = (leader + 1 + stream.word(segment) % (width - 1).max(1)) % width;
                }
                leaders
            }
            Self::Alternating { .. } | Self::Adversary { .. } => Vec::new(),
        };
        let (losses, angles) = (Stream::new(seed, Purpose::Losses), Stream::new(seed, Purpose::Angles));
        Ok(Realization { environment: self, rounds, losses, angles, leaders })
    }
}

pub struct Realization<'a> {
    environment: &'a Environment,
    rounds: u64,
    losses: Stream,
    angles: Stream,
    /// The expert with the lowest mean in each of some equal segments; empty if there is no such path.
    leaders: Vec<usize>,
}

impl Realization<'_> {
    /// The planted path within `rounds`, as stretches of rounds with their expert.
    pub fn segments(
        &self,
        rounds: std::ops::Range<u64>,
    ) -> impl Iterator<Item = (std::ops::Range<u64>, usize)> {
        let (count, total) = (self.leaders.len() as u128, u128::from(self.rounds.max(1)));
        let start = move |segment: usize| (segment as u128 * total).div_ceil(count) as u64;
        let first = (u128::from(rounds.start) * count / total) as usize;
        let clipped = move |(segment, &leader)| {
            (start(segment).max(rounds.start)..start(segment + 1).min(rounds.end), leader)
        };
        self.leaders.iter().enumerate().skip(first).map(clipped).take_while(|(rounds, _)| !rounds.is_empty())
    }

    pub fn has_path(&self) -> bool {
        !self.leaders.is_empty()
    }

    /// Fills whole rows, starting with `round`.
    pub fn fill(&self, round: u64, out: &mut [f64], threads: usize) {
        let width = self.environment.width();
        let first = round.wrapping_mul(width as u64);
        if threads > 1 {
            let mut pieces: Vec<_> = out.chunks_mut(PIECE).collect();
            threads::for_each(&mut pieces, threads, &|index, piece| {
                self.fill_flat(first + (index * PIECE) as u64, piece)
            });
        } else {
            self.fill_flat(first, out);
        }
        if let Environment::Switching { gap, .. } = self.environment {
            for (rounds, leader) in self.segments(round..round + (out.len() / width) as u64) {
                for index in rounds.map(|later| (later - round) as usize * width + leader) {
                    out[index] = f64::from(self.losses.uniform(first + index as u64) < 0.5 - gap / 2.0);
                }
            }
        }
    }

    /// Fills values that start `first` places into the flattened matrix.
    fn fill_flat(&self, first: u64, out: &mut [f64]) {
        let Self { losses, angles, .. } = *self;
        // Evaluates the body for each vector, given its position and its phase in a cycle.
        macro_rules! generate {
            ($period:expr, |$lanes:ident, $position:ident, $phase:pat_param| $body:expr) => {
                vectorized!(|$lanes| {
                    let (period, mut position) = ($period, first);
                    let mut phase = (first % period as u64) as usize;
                    for out in out.chunks_mut($lanes::LEN) {
                        let ($position, $phase) = (position, phase);
                        $body.store_some(out);
                        (position, phase) = (position + $lanes::LEN as u64, phase + $lanes::LEN);
                        phase = phase.min(phase.wrapping_sub(period));
                    }
                })
            };
        }
        match self.environment {
            Environment::Bernoulli { means } => {
                generate!(means.period, |V, position, phase| coin(
                    losses.uniforms::<V>(position),
                    means.at(phase)
                ));
            }
            Environment::Switching { gap, .. } => {
                generate!(WIDEST, |V, position, _| coin(
                    losses.uniforms(position),
                    V::splat(0.5 + gap / 2.0)
                ));
            }
            Environment::Gaussian { means, deviations } => generate!(means.period, |V, position, phase| {
                // Box and Muller's transform.
                let radius = (ln(losses.uniforms::<V>(position)) * -2.0).sqrt();
                let normal = radius * sin((angles.uniforms::<V>(position) - 0.5) * PI);
                normal.mul_add(deviations.at(phase), means.at(phase))
            }),
            &Environment::Alternating { width } => {
                let (mut round, mut expert) = (first / width as u64, first % width as u64);
                for loss in out {
                    *loss =
                        f64::from((round + expert).is_multiple_of(2)) * if round == 0 { 0.5 } else { 1.0 };
                    (round, expert) =
                        if expert + 1 == width as u64 { (round + 1, 0) } else { (round, expert + 1) };
                }
            }
            Environment::Adversary { .. } => out.fill(0.0),
        }
    }
}

#[inline(always)]
fn coin<V: Lanes>(uniform: V, mean: V) -> V {
    V::splat(1.0).or_else(uniform.lt(mean), 0.0)
}
