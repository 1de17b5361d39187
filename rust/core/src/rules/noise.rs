//! The head starts and priorities of the leader rules.

use serde::Deserialize;

use super::rule::{CONFIDENCE, Kept, Number, Numbers, column};
use crate::random::{Purpose, Stream};
use crate::simd::{Lanes, Words, ln};
use crate::sweep::{At, Column, Experts, Layout, sweep};

pub(crate) const HEAD_START: Column = column(0);
/// Settles ties. It is random, but for its low bits, which hold the expert's number.
pub(crate) const PRIORITY: Column = column(1);

/// With `TICKETS`, each expert's position in the streams, which stays theirs while others come and go.
/// A leader rule combines no forecasts, so that column is free.
pub(crate) const TICKET: Column = CONFIDENCE;

pub(crate) const NUMBERS: &[Kept] =
    &[Kept::Fixed, Kept::Fixed, Kept::Seeded, Kept::Seeded, Kept::Seeded, Kept::Seeded];
pub(crate) const SCALE: Number = Number(0);
/// The rate of the exponential variable behind the law.
const RATE: Number = Number(1);
/// The bits of two streams' starts and keys.
const HEAD_STARTS: [Number; 2] = [Number(2), Number(3)];
const PRIORITIES: [Number; 2] = [Number(4), Number(5)];

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Law {
    Geometric,
    Exponential,
    Gumbel,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Noise {
    law: Law,
    n_experts: u64,
}

impl Noise {
    pub fn new(law: Law, epsilon: f64, scale: f64, n_experts: usize, numbers: &mut Numbers<f64>) -> Self {
        numbers[SCALE] = scale;
        numbers[RATE] = if let Law::Geometric = law { -(-epsilon).ln_1p() } else { epsilon };
        Self { law, n_experts: n_experts as u64 }
    }

    #[inline(always)]
    pub fn seed<X: Lanes>(numbers: &mut Numbers<X>, seed: X) {
        let head_starts = Stream::new(seed.to_bits(), Purpose::Noise);
        let priorities = Stream::new(seed.to_bits(), Purpose::Priority);
        (numbers[HEAD_STARTS[0]], numbers[HEAD_STARTS[1]]) =
            (X::from_bits(head_starts.start), X::from_bits(head_starts.key));
        (numbers[PRIORITIES[0]], numbers[PRIORITIES[1]]) =
            (X::from_bits(priorities.start), X::from_bits(priorities.key));
    }

    /// The stream in which each expert's position is their number or their ticket, for one draw of the noise.
    #[inline(always)]
    fn stream<L: Layout, const TICKETS: bool>(
        self,
        numbers: &Numbers<L::X>,
        [start, key]: [Number; 2],
        draw: L::X,
    ) -> Stream<<L::V as Lanes>::Words> {
        let own = Stream { start: numbers[start].to_bits(), key: numbers[key].to_bits() };
        let Stream { start, key } = own.skip(draw.to_whole().times(self.n_experts));
        let spread = Stream {
            start: L::spread(L::X::from_bits(start)).to_bits(),
            key: L::spread(L::X::from_bits(key)).to_bits(),
        };
        spread.skip(L::V::counting(0, u64::from(L::X::LEN == 1 && !TICKETS)))
    }

    #[inline(always)]
    fn uniform<L: Layout, const TICKETS: bool>(stream: Stream<<L::V as Lanes>::Words>, at: &At<L>) -> L::V {
        if TICKETS {
            stream.skip(at.get(TICKET).to_whole()).uniform(0)
        } else {
            stream.uniform(at.expert() as u64)
        }
    }

    #[inline(always)]
    pub fn draw_head_starts<L: Layout, const TICKETS: bool>(
        self,
        experts: &mut Experts<L>,
        numbers: &Numbers<L::X>,
        draw: L::X,
    ) {
        let (stream, rate, scale) =
            (self.stream::<L, TICKETS>(numbers, HEAD_STARTS, draw), numbers[RATE], numbers[SCALE]);
        sweep!(experts, |at| {
            let exponential = -ln(Self::uniform::<L, TICKETS>(stream, at));
            let units = match self.law {
                Law::Geometric => (exponential / rate).floor(),
                Law::Exponential => exponential / rate,
                Law::Gumbel => -ln(exponential) / rate,
            };
            at.set(HEAD_START, units * scale);
        });
    }

    #[inline(always)]
    pub fn draw_priorities<L: Layout, const TICKETS: bool>(
        self,
        experts: &mut Experts<L>,
        numbers: &Numbers<L::X>,
        draw: L::X,
    ) {
        let (stream, places) = (self.stream::<L, TICKETS>(numbers, PRIORITIES, draw), self.places() as f64);
        let ranks = (1u64 << 52) as f64 / places;
        sweep!(experts, |at| {
            let rank = (Self::uniform::<L, TICKETS>(stream, at) * ranks).floor();
            at.set(PRIORITY, rank * places + at.experts());
        });
    }

    /// The power of two that experts' numbers stay below.
    #[inline(always)]
    fn places(self) -> u64 {
        self.n_experts.next_power_of_two()
    }

    #[inline(always)]
    pub fn expert_with<X: Lanes>(self, priority: X) -> X {
        X::from_whole(priority.to_whole().and(self.places() - 1))
    }
}
