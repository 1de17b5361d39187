//! What is measured of each replication, and where it goes.

use std::ops::Range;

use super::environments::Realization;
use crate::error::Result;
use crate::memory;
use crate::simd::{Each, Lanes, for_lanes};
use crate::sweep::Rows;

/// At the end: the total loss, the regret, and the regret to the planted path.
const FINALS: usize = 3;
/// At a checkpoint: the two regrets.
const REGRETS: usize = 2;

/// For some replications, with the learners as the next axis.
pub struct Results<'a> {
    pub finals: &'a mut [f64],
    pub curves: Curves<'a>,
}

pub enum Curves<'a> {
    /// Each replication's regrets at each checkpoint.
    Each(&'a mut [f64]),
    /// For each share of the replications: the regrets' sums and sums of squares, which are added to.
    Summed(&'a mut [f64]),
}

impl<'a> Results<'a> {
    /// Takes off the part for the first share, which has `count` replications. `None` if there is no room for it.
    pub(super) fn split_off(&mut self, count: usize, learners: usize, points: usize) -> Option<Self> {
        let curves = match &mut self.curves {
            Curves::Each(values) => {
                Curves::Each(values.split_off_mut(..count * learners * points * REGRETS)?)
            }
            Curves::Summed(values) => {
                Curves::Summed(values.split_off_mut(..learners * points * 2 * REGRETS)?)
            }
        };
        Some(Self { finals: self.finals.split_off_mut(..count * learners * FINALS)?, curves })
    }

    /// Records one learner of `learners` in the `replications` that a track's lanes stand for.
    pub(super) fn record(
        &mut self,
        track: &Track,
        replications: Range<usize>,
        learner: usize,
        learners: usize,
    ) {
        let (lanes, points) = (track.lanes, track.regrets.len() / (REGRETS * track.lanes));
        match &mut self.curves {
            Curves::Each(values) => {
                for (lane, replication) in replications.clone().enumerate() {
                    let out = &mut values[(replication * learners + learner) * points * REGRETS..]
                        [..points * REGRETS];
                    out.iter_mut()
                        .zip(track.regrets[lane..].iter().step_by(lanes))
                        .for_each(|(out, regret)| *out = *regret);
                }
            }
            Curves::Summed(values) => {
                let (regrets, count, sums) =
                    (&track.regrets[..], replications.len(), &mut values[learner * points * 2 * REGRETS..]);
                for_lanes!(lanes, add_moments(regrets: &[f64], count: usize, sums: &mut [f64]));
            }
        }
        let last = &track.regrets[(points - 1) * REGRETS * lanes..];
        for (lane, replication) in replications.enumerate() {
            let finals = [track.total_loss[lane], last[lane], last[lanes + lane]];
            self.finals[(replication * learners + learner) * FINALS..][..FINALS].copy_from_slice(&finals);
        }
    }
}

#[inline(always)]
fn add_moments<X: Lanes>(regrets: &[f64], count: usize, sums: &mut [f64]) {
    let real = X::first_lanes(count);
    for (regrets, [sum, squares]) in regrets.chunks_exact(X::LEN).zip(sums.as_chunks_mut().0) {
        let regrets = X::load(regrets).or_else(real, 0.0);
        (*sum, *squares) = (*sum + regrets.sum(), *squares + (regrets * regrets).sum());
    }
}

/// One learner's measures, in one replication or in one for each lane.
pub(super) struct Track {
    lanes: usize,
    pub total_loss: Each,
    /// For each checkpoint, a vector of each of the two regrets.
    regrets: Vec<f64>,
}

impl Track {
    pub fn new(lanes: usize, points: usize) -> Result<Self> {
        Ok(Self { lanes, total_loss: Each::default(), regrets: memory::zeros(points * REGRETS * lanes)? })
    }

    /// A checkpoint's regrets, to the best expert and to the planted path.
    pub fn at(&mut self, point: usize) -> (&mut [f64], &mut [f64]) {
        self.regrets[point * REGRETS * self.lanes..][..REGRETS * self.lanes].split_at_mut(self.lanes)
    }

    /// Takes the regrets at a chunk's checkpoints from what was paid in each of its rounds.
    pub fn follow(&mut self, paid: &[f64], comparators: &Comparators) {
        let track = self;
        for_lanes!(track.lanes, follow(track: &mut Track, paid: &[f64], comparators: &Comparators));
    }
}

#[inline(always)]
fn follow<X: Lanes>(track: &mut Track, paid: &[f64], comparators: &Comparators) {
    let mut total = X::load(&track.total_loss);
    let regrets =
        track.regrets[comparators.first_point * REGRETS * X::LEN..].chunks_exact_mut(REGRETS * X::LEN);
    let points = (paid.len() / X::LEN).div_ceil(comparators.stride);
    let mut paid = paid.chunks_exact(X::LEN);
    for (totals, regrets) in comparators.totals.chunks_exact(REGRETS * X::LEN).zip(regrets).take(points) {
        for _ in 0..comparators.stride {
            let Some(paid) = paid.next() else { break };
            total = total + X::load(paid);
        }
        (total - X::load(totals)).store(regrets);
        (total - X::load(&totals[X::LEN..])).store(&mut regrets[X::LEN..]);
    }
    track.total_loss = total.each();
}

/// The running totals of the experts and of the planted path, which all the learners share.
pub(super) struct Comparators {
    lanes: usize,
    stride: usize,
    experts: Vec<f64>,
    /// NaN if there is no such path.
    pub planted: Each,
    /// The first checkpoint of the last chunk, and for each a vector of the best and of the planted total.
    first_point: usize,
    totals: Vec<f64>,
}

impl Comparators {
    /// For a `width` of 0 it keeps only the planted path's total.
    pub fn new(lanes: usize, width: usize, stride: u64, points: usize) -> Result<Self> {
        let (experts, totals) = (memory::zeros(width * lanes)?, memory::zeros(points * REGRETS * lanes)?);
        Ok(Self { lanes, stride: stride as usize, experts, planted: Each::default(), first_point: 0, totals })
    }

    pub fn reset(&mut self, has_path: bool) {
        self.experts.fill(0.0);
        self.planted.fill(if has_path { 0.0 } else { f64::NAN });
    }

    /// Takes in a chunk that starts with `round`.
    pub fn add(&mut self, rows: Rows, round: u64, realization: Option<&Realization>) {
        self.first_point = round as usize / self.stride;
        let comparators = self;
        for_lanes!(comparators.lanes, add(comparators: &mut Comparators, rows: Rows<'_>, round: u64, realization: Option<&Realization<'_>>));
    }
}

#[inline(always)]
fn add<X: Lanes>(comparators: &mut Comparators, rows: Rows, round: u64, realization: Option<&Realization>) {
    let Comparators { stride, experts, planted, totals, .. } = comparators;
    // The chunk's checkpoint at or after a row.
    let point = |row: usize| (row >> stride.ilog2()) * REGRETS * X::LEN;
    let mut path = X::load(planted);
    totals.chunks_exact_mut(REGRETS * X::LEN).take(rows.count).for_each(
        #[inline(always)]
        |totals| path.store(&mut totals[X::LEN..]),
    );
    for (rounds, leaders) in
        realization.into_iter().flat_map(|found| found.segments(round..round + rows.count as u64))
    {
        for row in (rounds.start - round) as usize..(rounds.end - round) as usize {
            let losses = rows.row(row);
            path = path + X::from_fn(|lane| losses[leaders[lane] * X::LEN + lane]);
            path.store(&mut totals[point(row) + X::LEN..]);
        }
    }
    *planted = path.each();
    for row in 0..if experts.is_empty() { 0 } else { rows.count } {
        for (total, losses) in experts.chunks_exact_mut(X::LEN).zip(rows.row(row).chunks_exact(X::LEN)) {
            (X::load(total) + X::load(losses)).store(total);
        }
        if row + 1 == rows.count || point(row + 1) > point(row) {
            let mut best = X::splat(f64::INFINITY);
            for total in experts.chunks_exact(X::LEN) {
                best = best.min(X::load(total));
            }
            best.store(&mut totals[point(row)..]);
        }
    }
}
