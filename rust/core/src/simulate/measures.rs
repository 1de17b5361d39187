//! What is measured of each replication, and where it goes.

use std::ops::Range;

use super::environments::Realization;
use crate::error::Result;
use crate::memory;
use crate::simd::{Each, Lanes, WIDEST, for_lanes, vectorized};
use crate::sweep::Rows;

/// At the end: the total loss, the regret, the regret to the planted path, and the spread of the losses.
const FINALS: usize = 4;
/// At a checkpoint: the two regrets.
const REGRETS: usize = 2;
/// Of a regret over some replications: its sum and its sum of squares.
const MOMENTS: usize = 2;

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
                Curves::Summed(values.split_off_mut(..learners * points * REGRETS * MOMENTS)?)
            }
        };
        Some(Self { finals: self.finals.split_off_mut(..count * learners * FINALS)?, curves })
    }

    pub(super) fn keeps_sums(&self) -> bool {
        matches!(self.curves, Curves::Summed(_))
    }

    /// Records one learner of `learners` in the `replications` that a track's lanes stand for.
    pub(super) fn record(
        &mut self,
        track: &Track,
        replications: Range<usize>,
        learner: usize,
        learners: usize,
    ) {
        let Track { lanes, ref curve, .. } = *track;
        match &mut self.curves {
            Curves::Each(values) => {
                let length = curve.len() / lanes;
                for (lane, replication) in replications.clone().enumerate() {
                    let out = &mut values[(replication * learners + learner) * length..][..length];
                    out.iter_mut()
                        .zip(curve[lane..].iter().step_by(lanes))
                        .for_each(|(out, regret)| *out = *regret);
                }
            }
            Curves::Summed(values) => {
                let (sums, more) = (&mut values[learner * curve.len()..], &curve[..]);
                vectorized!(add_moments::<Four>(sums: &mut [f64], more: &[f64]));
            }
        }
        for (lane, replication) in replications.enumerate() {
            let finals = [&track.total_loss, &track.regrets[0], &track.regrets[1], &track.spread];
            self.finals[(replication * learners + learner) * FINALS..][..FINALS]
                .copy_from_slice(&finals.map(|values| values[lane]));
        }
    }
}

/// A vector holds the moments of one checkpoint.
#[inline(always)]
fn add_moments<V: Lanes>(sums: &mut [f64], more: &[f64]) {
    for (sums, more) in sums.chunks_exact_mut(V::LEN).zip(more.chunks_exact(V::LEN)) {
        (V::load(sums) + V::load(more)).store(sums);
    }
}

/// One learner's measures, in one replication or in one for each lane.
pub(super) struct Track {
    lanes: usize,
    /// Whether the curve has the moments of each regret over the lanes, in place of a vector of it.
    summed: bool,
    /// How many lanes stand for a replication of their own.
    count: usize,
    pub total_loss: Each,
    /// NaN unless the losses may be of any size.
    pub spread: Each,
    /// At the latest checkpoint.
    regrets: [Each; REGRETS],
    curve: Vec<f64>,
}

impl Track {
    pub fn new(lanes: usize, points: usize, summed: bool) -> Result<Self> {
        let curve = memory::zeros(points * REGRETS * if summed { MOMENTS } else { lanes })?;
        let unknown = [f64::NAN; WIDEST];
        Ok(Self {
            lanes,
            summed,
            count: 0,
            total_loss: unknown,
            spread: unknown,
            regrets: [unknown; REGRETS],
            curve,
        })
    }

    pub fn restart(&mut self, count: usize) {
        (self.count, self.total_loss) = (count, Each::default());
    }

    /// Takes a checkpoint's regrets, to the best expert and to the planted path.
    pub fn take(&mut self, point: usize, regrets: [Each; REGRETS]) {
        self.regrets = regrets;
        let track = self;
        for_lanes!(track.lanes, take(track: &mut Track, point: usize));
    }

    /// Takes the regrets at a chunk's checkpoints from what was paid in each of its rounds.
    pub fn follow(&mut self, paid: &[f64], comparators: &Comparators) {
        let track = self;
        for_lanes!(track.lanes, follow(track: &mut Track, paid: &[f64], comparators: &Comparators));
    }
}

/// Writes a checkpoint's regrets, or their moments over the lanes that are `summed`.
#[inline(always)]
fn write<X: Lanes>(curve: &mut [f64], point: usize, summed: Option<X::Mask>, [best, planted]: [X; REGRETS]) {
    if let Some(real) = summed {
        let out = &mut curve[point * REGRETS * MOMENTS..][..REGRETS * MOMENTS];
        out[..MOMENTS].copy_from_slice(&moments(best.or_else(real, 0.0)));
        out[MOMENTS..].copy_from_slice(&moments(planted.or_else(real, 0.0)));
    } else {
        let out = &mut curve[point * REGRETS * X::LEN..][..REGRETS * X::LEN];
        best.store(out);
        planted.store(&mut out[X::LEN..]);
    }
}

#[inline(always)]
fn moments<X: Lanes>(values: X) -> [f64; MOMENTS] {
    let squares = values * values;
    if const { X::LEN == 1 } {
        return [values.lane(0), squares.lane(0)];
    }
    [total(values.each()), total(squares.each())]
}

/// Halves first and neighbours next, so that the compiler can share the shuffles among several sums.
#[inline(always)]
fn total(lanes: Each) -> f64 {
    ((lanes[0] + lanes[4]) + (lanes[1] + lanes[5])) + ((lanes[2] + lanes[6]) + (lanes[3] + lanes[7]))
}

#[inline(always)]
fn take<X: Lanes>(track: &mut Track, point: usize) {
    let regrets = [X::load(&track.regrets[0]), X::load(&track.regrets[1])];
    write(&mut track.curve, point, track.summed.then_some(X::first_lanes(track.count)), regrets);
}

#[inline(always)]
fn follow<X: Lanes>(track: &mut Track, paid: &[f64], comparators: &Comparators) {
    let (mut total, mut regrets) = (X::load(&track.total_loss), [X::splat(f64::NAN); REGRETS]);
    let (curve, summed) = (&mut track.curve[..], track.summed.then_some(X::first_lanes(track.count)));
    let Comparators { stride, first_point, ref totals, .. } = *comparators;
    let (rounds, totals) = (paid.len() / X::LEN, &totals[..]);
    for (row, paid) in paid.chunks_exact(X::LEN).enumerate() {
        total = total + X::load(paid);
        if (row + 1) & (stride - 1) == 0 || row + 1 == rounds {
            let point = row >> stride.trailing_zeros();
            let totals = &totals[point * REGRETS * X::LEN..][..REGRETS * X::LEN];
            regrets = [total - X::load(totals), total - X::load(&totals[X::LEN..])];
            write(curve, first_point + point, summed, regrets);
        }
    }
    (track.total_loss, track.regrets) = (total.each(), [regrets[0].each(), regrets[1].each()]);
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
