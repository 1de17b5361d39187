//! Takes each combiner through its own steps of a schedule, side by side although their numbers differ.

use super::driver::{Desk, Office, Record};
use super::store::{Combiners, ROUNDS};
use crate::error::{Error, Result};
use crate::feedback::forecast::Backlog;
use crate::input::{Matrix, Reader, Values};
use crate::memory::{self, Buffer};
use crate::moments::pieces;
use crate::panel::{Schedule, Step};
use crate::simd::{Lanes, WIDEST, for_lanes, prefetch};
use crate::sweep::Columns;
use crate::threads::{self, Cells};

/// The forecasts that one call plays, so that Ctrl-C is seen in time.
const MOMENT: usize = 1 << 24;
/// The fewest forecasts that repay handing some groups to another core.
const LEAST_SHARE: usize = 1 << 13;
/// What a combiner that has run out of steps is shown. Every loss takes it.
const IDLE: f64 = 0.5;

/// A schedule with the rows that it names.
pub struct Following<'a> {
    pub schedule: &'a Schedule,
    /// Each member's group in the schedule.
    pub groups: &'a [i64],
    /// One expert after another, each with a forecast for every row.
    pub forecasts: &'a [f64],
    pub outcomes: &'a [f64],
}

impl<'a> Following<'a> {
    #[inline(always)]
    fn steps(&self, member: usize) -> &'a [Step] {
        self.schedule.steps(self.groups[member] as usize)
    }
}

#[derive(Default)]
struct Room {
    reader: Reader,
    /// A block's forecasts, outcomes and predictions, side by side.
    lanes: Buffer,
    /// The rows that they belong to.
    rows: Vec<usize>,
}

#[inline(always)]
fn follow_group<X: Lanes>(
    desk: &mut Desk,
    data: &Following,
    out: Cells,
    width: usize,
    room: &mut Room,
) -> Result<()> {
    let (members, threads) = (desk.group.members.clone(), desk.group.threads);
    let steps: [_; WIDEST] =
        std::array::from_fn(|lane| data.steps((members.start + lane).min(members.end - 1)));
    let longest = steps.iter().map(|own| own.len()).max().unwrap_or(0);
    let shape = Matrix {
        member_stride: 1,
        column_stride: X::LEN,
        row_stride: width * X::LEN,
        width,
        ..Matrix::from_rows(&[], 1)
    };
    let (before, mut lessons) = (desk.get::<X>(ROUNDS), [0; WIDEST]);
    // An error then names a step by its place in the member's schedule.
    desk.set(ROUNDS, X::splat(0.0));
    for span in pieces(0..longest, Reader::block_rows(&shape, X::LEN)) {
        let length = span.len() * X::LEN;
        let (forecasts, rest) = room.lanes.at_least((width + 2) * length)?.split_at_mut(width * length);
        let (outcomes, predictions) = rest.split_at_mut(length);
        let rows = &mut room.rows;
        memory::reserve(rows, length.saturating_sub(rows.len()))?;
        rows.resize(length, 0);
        for (lane, own) in steps[..X::LEN].iter().enumerate() {
            let places = rows.chunks_exact_mut(X::LEN).zip(outcomes.chunks_exact_mut(X::LEN));
            for (step, (rows, outcomes)) in span.clone().zip(places) {
                let step = own.get(step);
                let lesson = step.filter(|step| step.learns());
                rows[lane] = step.map_or(usize::MAX, |step| step.row());
                outcomes[lane] = lesson.map_or(f64::NAN, |step| data.outcomes[step.row()]);
                lessons[lane] += usize::from(lesson.is_some());
            }
        }
        // A column at a time, so that many loads are under way at once.
        for (expert, column) in data.forecasts.chunks_exact(data.outcomes.len()).enumerate() {
            for (round, rows) in forecasts.chunks_exact_mut(width * X::LEN).zip(rows.chunks_exact(X::LEN)) {
                // In a frame that is sorted by time, the coming members' rows follow these.
                prefetch(column.as_ptr().wrapping_add(rows[0]).wrapping_add(2 * WIDEST));
                let lanes = &mut round[expert * X::LEN..][..X::LEN];
                lanes.iter_mut().zip(rows).for_each(|(lane, &row)| *lane = *column.get(row).unwrap_or(&IDLE));
            }
        }
        let matrix = Matrix { values: Values::F64(forecasts), rounds: span.len(), ..shape };
        let block = room.reader.read::<X>(&matrix, 0..X::LEN, 0..span.len(), threads)?;
        desk.play::<X>(desk.rounds::<X>(&block, None, outcomes), 0, Record { predictions, weights: None })?;
        for (step, predictions) in span.zip(predictions.chunks_exact(X::LEN)) {
            for (own, &prediction) in steps[..members.len()].iter().zip(predictions) {
                if let Some(step) = own.get(step).filter(|step| step.predicts()) {
                    out.set(step.row(), prediction);
                }
            }
        }
    }
    desk.set(ROUNDS, before + X::from_fn(|lane| lessons[lane] as f64));
    Ok(())
}

impl Combiners {
    /// Plays the steps of the members from `first` on, as many as a moment allows, and returns the next.
    /// It writes the predictions of the rows that they predict.
    /// After an error the state is unusable, so play on a snapshot.
    pub fn follow(
        &mut self,
        data: &Following,
        predictions: &mut [f64],
        first: usize,
        threads: usize,
    ) -> Result<usize> {
        let (shape, rows) = (self.learners.table.shape(), data.schedule.rows);
        if (data.groups.len(), data.outcomes.len(), data.forecasts.len())
            != (shape.members, rows, rows * shape.width)
            || predictions.len() != rows
        {
            return Err(Error::Invalid("the schedule does not fit these combiners and forecasts".into()));
        }
        // The work up to the end of each group that plays now.
        let (skipped, mut ends) = (first / shape.lanes, Vec::<usize>::new());
        for members in pieces(skipped * shape.lanes..shape.members, shape.lanes) {
            let work = members.map(|member| data.steps(member).len()).max().unwrap_or(0).max(1)
                * shape.lanes
                * shape.width;
            ends.push(ends.last().unwrap_or(&0) + work);
            if ends[ends.len() - 1] >= MOMENT {
                break;
            }
        }
        let work = ends.last().copied().unwrap_or(0);
        let shares = threads.min(work / LEAST_SHARE).max(1);

        let (kind, method, out) = (&*self.learners.kind, self.method, Cells::of(predictions));
        let (mut theirs, mut ours) = (
            self.learners.table.lend(Columns::ALL, kind.declaration.carried)?,
            self.table.lend(Columns::NONE, Columns::ALL)?,
        );
        let mut split_off = |count| (theirs.split_off(count), ours.split_off(count));
        split_off(skipped);
        let cut = |share: usize| ends.partition_point(|&end| end * shares <= work * share);
        let mut parts =
            Vec::from_iter((0..shares).map(|share| (split_off(cut(share + 1) - cut(share)), Ok(()))));
        threads::for_each(&mut parts, shares, &|_, ((theirs, ours), outcome)| {
            let (scratch, backlog, room) =
                (&mut Buffer::default(), &mut Backlog::new(shape.width), &mut Room::default());
            let mut office = Office { kind, method, scratch, curve: None, backlog, threads: 1 };
            *outcome = office.visit(theirs, ours, |desk| {
                let (width, room) = (shape.width, &mut *room);
                for_lanes!(shape.lanes, follow_group(
                    desk: &mut Desk<'_, '_>,
                    data: &Following<'_>,
                    out: Cells<'_>,
                    width: usize,
                    room: &mut Room
                ) -> Result<()>)
            });
        });
        parts.into_iter().try_for_each(|(_, outcome)| outcome)?;
        Ok(((skipped + ends.len()) * shape.lanes).min(shape.members))
    }
}
