//! Takes all the combiners through a matrix of forecasts, or a lone one through a single round.

use std::ops::Range;

use super::driver::{Desk, Record};
use super::store::Combiners;
use crate::error::{Error, Result};
use crate::input::{Block, Interval, Matrix, Reader};
use crate::memory::{self, Buffer};
use crate::moments::{pieces, slices_for_a_moment};
use crate::simd::{Lanes, for_lanes};
use crate::sweep::{Rows, copy_strided};
use crate::threads::for_one_round;

/// Rounds that a group plays before the next group has its turn, so that their forecasts share pages.
const TURN: usize = 64;
/// A combiner's round costs about this many of a learner's.
const COST: usize = 4;

/// Some rounds to combine. Each row of the arrays has an entry for every member.
/// A NaN forecast is an expert asleep, and a NaN outcome teaches nothing.
pub struct Forecasts<'a> {
    pub forecasts: Matrix<'a>,
    /// Without them, the rounds are only looked at.
    pub outcomes: Option<&'a [f64]>,
    pub awake: Option<Matrix<'a>>,
    /// An outcome is learnt once this many more rounds have been predicted. Only for a lone combiner.
    pub delay: u64,
    pub predictions: &'a mut [f64],
    pub weights: Option<&'a mut [f64]>,
}

/// Memory that is reused from block to block.
#[derive(Default)]
struct Room {
    forecasts: Reader,
    awake: Reader,
    /// A group's outcomes, predictions and weights, side by side.
    lanes: Buffer,
}

#[inline(always)]
fn play_block<X: Lanes>(
    desk: &mut Desk,
    data: &mut Forecasts,
    rows: Range<usize>,
    members: usize,
    room: &mut Room,
) -> Result<()> {
    let (own, threads, width) = (desk.group.members.clone(), desk.group.threads, data.forecasts.width);
    let forecasts = room.forecasts.read::<X>(&data.forecasts, own.clone(), rows.clone(), threads)?;
    let mut awake = None;
    if let Some(matrix) = &data.awake {
        awake = Some(room.awake.read::<X>(matrix, own.clone(), rows.clone(), threads)?);
    }
    if members == 1
        && let Some(outcomes) = data.outcomes
    {
        let weights = data.weights.as_mut().map(|weights| &mut weights[rows.start * width..rows.end * width]);
        let rounds = desk.rounds::<X>(&forecasts, awake.as_ref(), &outcomes[rows.clone()]);
        return desk.play::<X>(
            rounds,
            data.delay,
            Record { predictions: &mut data.predictions[rows], weights },
        );
    }

    let (length, recorded) = (rows.len() * X::LEN, if data.weights.is_some() { width } else { 0 });
    let (outcomes, rest) = room.lanes.at_least((2 + recorded) * length)?.split_at_mut(length);
    let (predictions, weights) = rest.split_at_mut(length);
    for (row, out) in rows.clone().zip(outcomes.chunks_exact_mut(X::LEN)) {
        let given = data.outcomes.map_or(&[f64::NAN][..], |outcomes| &outcomes[row * members..][own.clone()]);
        X::from_fn(|lane| given[lane.min(given.len() - 1)]).store(out);
    }
    let rounds = desk.rounds::<X>(&forecasts, awake.as_ref(), outcomes);
    let record = Record { predictions, weights: (recorded > 0).then_some(weights) };
    if data.outcomes.is_some() { desk.play::<X>(rounds, 0, record) } else { desk.look::<X>(rounds, record) }?;
    for (later, row) in rows.enumerate() {
        X::load(&predictions[later * X::LEN..])
            .store_some(&mut data.predictions[row * members..][own.clone()]);
        if let Some(out) = &mut data.weights {
            for (lane, member) in own.clone().enumerate() {
                let source = &weights[later * width * X::LEN + lane..];
                copy_strided(&mut out[(row * members + member) * width..], 1, source, X::LEN, width);
            }
        }
    }
    Ok(())
}

impl Combiners {
    /// Plays the first rounds, as many as a moment allows, and returns their number.
    /// After an error, a lone combiner's rounds before it are recorded, but none must play on.
    pub fn run(&mut self, data: &mut Forecasts, threads: usize) -> Result<usize> {
        let (&Forecasts { forecasts, awake, outcomes, .. }, shape) = (&*data, self.learners.table.shape());
        self.check_width(forecasts.width, awake.map(|awake| awake.width))?;
        let entries = forecasts.rounds.saturating_mul(shape.members);
        if outcomes.is_some_and(|outcomes| outcomes.len() != entries)
            || awake.is_some_and(|awake| awake.rounds != forecasts.rounds)
        {
            return Err(Error::Invalid("forecasts, outcomes and awake must cover the same rounds".into()));
        } else if data.delay > 0 && shape.members > 1 {
            return Err(Error::Invalid("only a lone combiner takes a delay".into()));
        }
        let (members, mut room, mut played) = (shape.members, Room::default(), 0);
        let block_rows = Reader::block_rows(&forecasts, shape.lanes).min(if shape.groups() > 1 {
            TURN
        } else {
            usize::MAX
        });
        for slice in slices_for_a_moment(forecasts.rounds, members, COST * shape.width) {
            played = slice.end;
            for rows in pieces(slice, block_rows) {
                self.visit(threads, |desk| {
                    let (data, rows, room) = (&mut *data, rows.clone(), &mut room);
                    for_lanes!(shape.lanes, play_block(
                        desk: &mut Desk<'_, '_>,
                        data: &mut Forecasts<'_>,
                        rows: Range<usize>,
                        members: usize,
                        room: &mut Room
                    ) -> Result<()>)
                })?;
            }
        }
        Ok(played)
    }

    /// The weights for the coming round, if everyone is awake.
    pub fn weights(&mut self, out: &mut [f64]) -> Result<()> {
        let width = self.learners.n_experts();
        self.learners.check_room(out, width)?;
        let (zeros, predictions) = (memory::zeros(width)?, &mut memory::zeros(self.learners.members())?);
        let forecasts = Matrix::from_rows(&zeros, width);
        let mut round =
            Forecasts { forecasts, outcomes: None, awake: None, delay: 0, predictions, weights: Some(out) };
        self.run(&mut round, 1).map(drop)
    }

    /// Predicts one round of a lone combiner, and with an outcome learns it, after any that are waiting.
    /// An error changes nothing.
    pub fn step(&mut self, forecasts: &[f64], outcome: Option<f64>, awake: Option<&[f64]>) -> Result<f64> {
        let (threads, mut predictions) = (for_one_round(forecasts.len())?, [0.0]);
        self.learners.check_room(&predictions, 1)?;
        self.check_width(forecasts.len(), awake.map(<[f64]>::len))?;
        // With no backlog, a round is refused before anything is learnt.
        let before = (outcome.is_some() && !self.backlog.is_empty()).then(|| Box::new(self.snapshot()));
        let played = self.visit(threads, |desk| {
            let scan = |row| Block::scan(Rows::one(row), threads);
            let (forecasts, awake, outcomes) =
                (scan(forecasts), awake.map(scan), [outcome.unwrap_or(f64::NAN)]);
            let (rounds, record) = (
                desk.rounds::<f64>(&forecasts, awake.as_ref(), &outcomes),
                Record { predictions: &mut predictions, weights: None },
            );
            if outcome.is_some() {
                desk.play::<f64>(rounds, 0, record)
            } else {
                desk.look::<f64>(rounds, record)
            }
        });
        if let (Err(_), Some(before)) = (&played, before) {
            *self = *before;
        }
        played.map(|()| predictions[0])
    }

    /// Fails if the learner will refuse a round that is waiting, which would block it for good.
    pub fn check_backlog(&mut self) -> Result<()> {
        if self.backlog.is_empty() {
            return Ok(());
        }
        self.snapshot().visit(for_one_round(self.learners.n_experts())?, |desk| {
            let nothing = Block::within(Rows::NONE, Interval::EMPTY);
            let mut at_the_end = desk.rounds::<f64>(&nothing, None, &[]);
            at_the_end.first[0] = f64::INFINITY;
            desk.play::<f64>(at_the_end, 0, Record::default())
        })
    }

    fn check_width(&self, forecasts: usize, awake: Option<usize>) -> Result<()> {
        let width = self.learners.n_experts();
        match [("forecasts", forecasts), ("awake", awake.unwrap_or(width))]
            .into_iter()
            .find(|given| given.1 != width)
        {
            Some((name, found)) => {
                Err(Error::Invalid(format!("{name} has {found} values, but there are {width} experts")))
            }
            None => Ok(()),
        }
    }
}
