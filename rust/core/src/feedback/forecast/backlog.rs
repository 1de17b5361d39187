//! Rounds that have been predicted, and whose outcomes may not be learnt yet.
//!
//! Each is a row of floats, here and in saved state: its round, the round after which it falls due,
//! its outcome, its forecasts and their confidences. With an outcome of NaN, a row holds ready-made
//! charges in place of forecasts, which is all that format 1 kept.

use std::collections::VecDeque;
use std::sync::Arc;

use super::lesson::Lesson;
use super::rounds::Rounds;
use crate::error::{Error, Result, misfit};
use crate::memory;
use crate::simd::Lanes;

/// The values in a row before its forecasts.
const HEAD: usize = 3;

#[derive(Clone)]
pub(crate) struct Backlog {
    width: usize,
    bundles: VecDeque<Bundle>,
}

/// Rows that were queued together. Snapshots share them.
#[derive(Clone)]
struct Bundle {
    values: Arc<Vec<f64>>,
    /// Whether anyone may be asleep. Otherwise the rows leave out their confidences.
    sleepers: bool,
    /// Where the first row that is still waiting starts.
    start: usize,
    /// When a later row falls due, and so all of these.
    latest: u64,
}

/// The rows at the front of a backlog.
#[derive(Clone, Copy)]
pub(crate) struct Waiting<'a> {
    values: &'a [f64],
    width: usize,
    pub sleepers: bool,
    latest: u64,
}

fn row_length(width: usize, sleepers: bool) -> usize {
    HEAD + if sleepers { 2 * width } else { width }
}

impl<'a> Waiting<'a> {
    #[inline(always)]
    pub fn values_left(&self) -> usize {
        self.values.len()
    }

    #[inline(always)]
    pub fn due(&self) -> u64 {
        (self.values[1] as u64).min(self.latest)
    }

    #[inline(always)]
    pub(super) fn take<X: Lanes>(&mut self) -> Lesson<'a, X> {
        let row = self.values;
        self.values = &row[row_length(self.width, self.sleepers)..];
        let awake = if self.sleepers { Some(&row[HEAD + self.width..]) } else { None };
        Lesson { round: X::splat(row[0]), outcome: X::splat(row[2]), forecasts: &row[HEAD..], awake }
    }
}

impl Backlog {
    pub fn new(width: usize) -> Self {
        Self { width, bundles: VecDeque::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.bundles.is_empty()
    }

    fn open<'a>(&self, bundle: &'a Bundle) -> Waiting<'a> {
        let Bundle { ref values, sleepers, start, latest } = *bundle;
        Waiting { values: &values[start..], width: self.width, sleepers, latest }
    }

    pub fn front(&self) -> Option<Waiting<'_>> {
        self.bundles.front().map(|bundle| self.open(bundle))
    }

    /// Drops the rows that were taken from [`Backlog::front`].
    pub fn keep_of_front(&mut self, values_left: usize) {
        match self.bundles.front_mut() {
            Some(bundle) if values_left > 0 => bundle.start = bundle.values.len() - values_left,
            _ => drop(self.bundles.pop_front()),
        }
    }

    /// Queues the rounds that have an outcome. Earlier ones are never learnt after them.
    pub fn push(&mut self, rounds: &Rounds, delay: u64) -> Result<()> {
        let known = || rounds.outcomes.iter().enumerate().filter(|(_, outcome)| !outcome.is_nan());
        let Some((first, _)) = known().next() else { return Ok(()) };
        let (width, sleepers) = (self.width, rounds.has_sleepers());
        let length = row_length(width, sleepers);
        let mut values = memory::zeros(known().count() * length)?;
        for (out, (row, _)) in values.chunks_exact_mut(length).zip(known()) {
            let lesson = rounds.lesson(row, rounds.first[0]);
            let (head, rest) = out.split_at_mut(HEAD);
            let (forecasts, confidences) = rest.split_at_mut(width);
            head.copy_from_slice(&[lesson.round, lesson.round + delay as f64, lesson.outcome]);
            forecasts.copy_from_slice(&lesson.forecasts[..width]);
            match lesson.awake {
                Some(awake) => confidences.copy_from_slice(&awake[..width]),
                None => confidences.fill(1.0),
            }
        }
        let due = rounds.first[0] as u64 + first as u64 + delay;
        let is_later = |bundle: &&mut Bundle| {
            let last = bundle.values.len() - row_length(width, bundle.sleepers);
            (bundle.values[last + 1] as u64).min(bundle.latest) > due
        };
        self.bundles.iter_mut().rev().take_while(is_later).for_each(|bundle| bundle.latest = due);
        self.append(values, sleepers)
    }

    fn append(&mut self, values: Vec<f64>, sleepers: bool) -> Result<()> {
        if self.bundles.len() > 1 {
            memory::check_headroom(self.bundles.len() * size_of::<Bundle>())?;
        }
        self.bundles.try_reserve(1).map_err(|_| Error::OutOfMemory(values.len() as u128))?;
        self.bundles.push_back(Bundle { values: Arc::new(values), sleepers, start: 0, latest: u64::MAX });
        Ok(())
    }

    /// All the rows, each with its confidences.
    pub fn export(&self) -> Result<Vec<f64>> {
        let (width, opened) = (self.width, || self.bundles.iter().map(|bundle| self.open(bundle)));
        let rows: usize = opened().map(|rows| rows.values_left() / row_length(width, rows.sleepers)).sum();
        let mut values = memory::zeros(rows * row_length(width, true))?;
        let mut outs = values.chunks_exact_mut(row_length(width, true));
        for rows in opened() {
            for (row, out) in rows.values.chunks_exact(row_length(width, rows.sleepers)).zip(&mut outs) {
                out[HEAD + width..].fill(1.0);
                out[..row.len()].copy_from_slice(row);
                out[1] = out[1].min(rows.latest as f64);
            }
        }
        Ok(values)
    }

    pub fn import(&mut self, values: &[f64]) -> Result<()> {
        if !values.len().is_multiple_of(row_length(self.width, true)) {
            return Err(misfit("waiting"));
        }
        self.bundles.clear();
        if values.is_empty() { Ok(()) } else { self.append(memory::copied(values)?, true) }
    }
}
