//! Follow the Perturbed Leader: play the expert whose loss minus head start is lowest.
//!
//! The choice must not depend on how the rounds are split. So each loss is booked in one way at any
//! pace, and experts are ranked by a standing that is worked out from their own numbers alone.
//!
//! An election also sets each expert a bar. Until someone's recent loss passes under theirs the
//! leader stays, and a round costs one addition and one comparison.

use std::ops::{Add, Neg, Sub};

use crate::error::Result;
use crate::extent::Extent;
use crate::ledger::{tally, tally_by_size, two_sum};
use crate::random::{Purpose, Stream};
use crate::rule::{CAREFUL, Pace, Report, Rule, Settings};
use crate::simd::Column::{Recent, Total};
use crate::simd::{Any, At, Column, First, Lanes, Rows, Shape, Team, View, in_memory, ln, rarely, sweep};
use crate::table::{Columns, Table};

const HEAD_START: Column = Column::FixedA;
/// Settles ties. It is random, but for its low bits, which hold the expert's number.
const PRIORITY: Column = Column::FixedB;
const BAR: Column = Column::Work;
const DRAWN: Columns = Columns::of(&[HEAD_START, PRIORITY]);

/// Plain booking is accurate for losses up to this many times `scale`.
const PLAIN_SCALES: f64 = 1e6;
/// Covers the rounding of a bar, relative to the differences that make it up.
const MARGIN: f64 = 4.0 * f64::EPSILON;

/// The lowest comes first: an expert's loss minus head start, in two floats so that neither drowns
/// the other, and then their priority.
#[inline(always)]
fn standing<T>(total: T, recent: T, head_start: T, priority: T) -> [T; 3]
where
    T: Copy + Add<Output = T> + Sub<Output = T> + Neg<Output = T>,
{
    let (partial, first_error) = two_sum(total, -head_start);
    let (sum, second_error) = two_sum(partial, recent);
    let (high, low) = two_sum(sum, first_error + second_error);
    [high, low, -priority]
}

#[derive(Clone, Copy)]
enum Law {
    Geometric,
    Exponential,
    Gumbel,
}

#[derive(Clone, Copy)]
struct Noise {
    law: Law,
    scale: f64,
    /// The rate of the exponential variable behind the law.
    rate: f64,
    head_starts: Stream,
    priorities: Stream,
    n_experts: u64,
}

impl Noise {
    fn new(settings: &Settings) -> Result<Self> {
        let epsilon = settings.require("epsilon")?;
        let (law, rate) = match (settings.get("exponential"), settings.get("gumbel")) {
            (Some(_), _) => (Law::Exponential, epsilon),
            (_, Some(_)) => (Law::Gumbel, epsilon),
            _ => (Law::Geometric, -(-epsilon).ln_1p()),
        };
        Ok(Self {
            law,
            scale: settings.require("scale")?,
            rate,
            head_starts: Stream::new(settings.seed, Purpose::Noise),
            priorities: Stream::new(settings.seed, Purpose::Priority),
            n_experts: settings.n_experts as u64,
        })
    }

    #[inline(always)]
    fn position<S: Shape>(self, at: &At<S>, draw: u64) -> u64 {
        draw.wrapping_mul(self.n_experts).wrapping_add(at.expert() as u64)
    }

    #[inline(always)]
    fn head_start<S: Shape>(self, at: &At<S>, draw: u64) -> S::V {
        let exponential = -ln(self.head_starts.uniforms::<S::V>(self.position(at, draw)));
        let units = match self.law {
            Law::Geometric => (exponential / self.rate).floor(),
            Law::Exponential => exponential / self.rate,
            Law::Gumbel => -ln(exponential) / self.rate,
        };
        units * self.scale
    }

    /// The power of two that experts' numbers stay below.
    #[inline(always)]
    fn numbers(self) -> u64 {
        self.n_experts.next_power_of_two()
    }

    #[inline(always)]
    fn draw<S: Shape>(self, team: &mut Team<S>, draw: u64) {
        let numbers = self.numbers() as f64;
        let ranks = (1u64 << 52) as f64 / numbers;
        sweep!(team, |at| {
            let rank = (self.priorities.uniforms::<S::V>(self.position(at, draw)) * ranks).floor();
            at.set(PRIORITY, rank * numbers + at.experts());
            at.set(HEAD_START, self.head_start(at, draw));
        });
    }

    #[inline(always)]
    fn find_leader<S: Shape>(self, team: &mut Team<S>) -> Leader {
        let [.., rank] = sweep!(team, |at| First(standing(
            at.get(Total),
            at.get(Recent),
            at.get(HEAD_START),
            at.get(PRIORITY)
        )));
        let expert = (-rank as i64 as u64 & (self.numbers() - 1)) as usize;
        // A tile may hold NaN, which its caller will report. It elects nobody.
        Leader::at(team, if team.experts().contains(&expert) { expert } else { team.experts().start })
    }

    /// Finds the leader, and sets the bars against them.
    #[inline(always)]
    fn elect<S: Shape>(self, team: &mut Team<S>) -> Leader {
        let leader = self.find_leader(team);
        sweep!(team, |at| {
            let (ahead, behind) = (at.get(HEAD_START) - leader.head_start, at.get(Total) - leader.total);
            // Whoever would win a tie gets a bar just above it.
            let nudge = S::V::splat(f64::MIN_POSITIVE).or_else(at.get(PRIORITY).above(leader.priority), 0.0);
            at.set(BAR, (ahead - behind) + (ahead.abs() + behind.abs()).mul_add(S::V::splat(MARGIN), nudge));
        });
        leader
    }

    #[inline(always)]
    fn weigh<S: Shape>(self, team: &mut Team<S>) {
        let leader = self.find_leader(team).expert as f64;
        sweep!(team, |at| at
            .set(Column::Work, S::V::splat(1.0).or_else(at.experts().eq(S::V::splat(leader)), 0.0)));
    }

    #[inline(always)]
    fn plain_limit(self) -> f64 {
        PLAIN_SCALES * self.scale
    }

    #[inline(always)]
    fn book<S: Shape>(self, team: &mut Team<S>) {
        let limit = self.plain_limit();
        sweep!(team, |at| tally_by_size(at, at.loss(), limit));
    }
}

/// The head starts of the given draw: the first for noise drawn once, or the round's for fresh noise.
pub fn perturbation(settings: &Settings, draw: u64, out: &mut [f64]) -> Result<()> {
    let (noise, mut view) = (Noise::new(settings)?, View::new(out.len()));
    view.write(HEAD_START, out);
    in_memory!(view, Rows::NONE, |team| sweep!(team, |at| at.set(HEAD_START, noise.head_start(at, draw))));
    Ok(())
}

/// The leader among some experts, and their loss in the round reported.
#[derive(Clone, Copy, Default)]
pub struct Leader {
    expert: usize,
    total: f64,
    recent: f64,
    head_start: f64,
    priority: f64,
    loss: f64,
}

impl Leader {
    #[inline(always)]
    fn at<S: Shape>(team: &Team<S>, expert: usize) -> Self {
        Self {
            expert,
            total: team.get(Total, expert),
            recent: team.get(Recent, expert),
            head_start: team.get(HEAD_START, expert),
            priority: team.get(PRIORITY, expert),
            loss: 0.0,
        }
    }

    #[inline(always)]
    fn report<S: Shape>(self, team: &Team<S>) -> Self {
        Self { loss: team.input(self.expert), ..self }
    }
}

impl Report for Leader {
    const MERGES: bool = true;

    #[inline(always)]
    fn paid(self) -> f64 {
        self.loss
    }

    #[inline(always)]
    fn merge(self, other: Self) -> Self {
        let of = |leader: Self| standing(leader.total, leader.recent, leader.head_start, leader.priority);
        if of(other) < of(self) { other } else { self }
    }
}

/// Noise drawn once.
#[derive(Clone, Copy)]
pub struct Ftpl {
    noise: Noise,
    /// Be the Leader: see each round before choosing.
    foresight: bool,
    leader: Leader,
}

impl Ftpl {
    pub fn new(settings: &Settings, table: &mut Table) -> Result<Self> {
        let noise = Noise::new(settings)?;
        in_memory!(table.view(DRAWN, DRAWN)?, Rows::NONE, |team| noise.draw(team, 0));
        if let Some(head_starts) = settings.per_expert {
            table.write(HEAD_START, head_starts.len())?.copy_from_slice(head_starts);
        }
        Ok(Self { noise, foresight: settings.get("foresight").is_some(), leader: Leader::default() })
    }
}

impl Rule for Ftpl {
    type Report = Leader;
    const SCRATCH: Columns = Columns::of(&[BAR]);
    const IN_REGISTERS: bool = true;
    const FASTEST: Pace = Pace::Brisk;
    const COMBINES: bool = false;

    #[inline(always)]
    fn begin<S: Shape>(&mut self, team: &mut Team<S>, extent: Extent, rounds: usize) -> Pace {
        if extent.magnitude() > self.noise.plain_limit() || self.foresight || rounds == 1 {
            return Pace::Careful;
        }
        self.leader = self.noise.elect(team);
        Pace::Brisk
    }

    #[inline(always)]
    fn round<S: Shape, const PACE: u8>(&mut self, team: &mut Team<S>, _: u64) -> Leader {
        if PACE == CAREFUL {
            if self.foresight {
                self.noise.book(team);
            }
            let report = self.noise.find_leader(team).report(team);
            if !self.foresight {
                self.noise.book(team);
            }
            return report;
        }
        let report = self.leader.report(team);
        let recent = report.recent + report.loss;
        self.leader.recent = recent;
        if sweep!(team, |at| Any((tally(at, at.loss()) - recent).lt(at.get(BAR)))) {
            rarely();
            self.leader = self.noise.elect(team);
        }
        report
    }

    #[inline(always)]
    fn weigh<S: Shape>(&self, team: &mut Team<S>, _: u64, _: bool) {
        self.noise.weigh(team);
    }
}

/// Noise drawn afresh for each round.
#[derive(Clone, Copy)]
pub struct FreshFtpl(Noise);

impl FreshFtpl {
    pub fn new(settings: &Settings, _: &mut Table) -> Result<Self> {
        Noise::new(settings).map(Self)
    }
}

impl Rule for FreshFtpl {
    type Report = Leader;
    const SCRATCH: Columns = DRAWN.and(Columns::of(&[BAR]));
    const COMBINES: bool = false;

    #[inline(always)]
    fn round<S: Shape, const PACE: u8>(&mut self, team: &mut Team<S>, round: u64) -> Leader {
        self.0.draw(team, round);
        let report = self.0.find_leader(team).report(team);
        self.0.book(team);
        report
    }

    #[inline(always)]
    fn weigh<S: Shape>(&self, team: &mut Team<S>, round: u64, _: bool) {
        self.0.draw(team, round);
        self.0.weigh(team);
    }
}
