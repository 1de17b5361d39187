//! Takes all the learners through a matrix or a single round, on threads, and records what is asked for.

use std::ops::Range;

use super::curve::Curve;
use super::driver::{Keep, Played, RoundsRoom, Workspace};
use super::spec::Kind;
use super::store::Learners;
use crate::error::Result;
use crate::feedback::Choices;
use crate::group::{Book, Group};
use crate::input::{Block, Interval, Levelled, Matrix};
use crate::moments::{pieces, slices_for_a_moment};
use crate::simd::{Lanes, for_lanes};
use crate::sweep::{Columns, Rows, Section, TILE};
use crate::threads::{self, Tiling};

/// A group plays about this many losses of each member before the next group has its turn, so that
/// the transposed losses stay in cache.
const TURN: usize = 768;
/// A turn of fewer rounds would not repay fetching the group's state.
const LEAST_TURN: usize = 12;
/// With losses of their own, each round of a turn is in other pages.
const MOST_PAGES: usize = 64;
/// The fewest losses that repay handing some groups to another core.
const LEAST_SHARE: usize = 1000;
/// No learner plays more rounds than a float can count.
const LAST_ROUND: f64 = (1u64 << 53) as f64;

/// Where to record each round. Each array has room for all of them, and within each for every member.
#[derive(Default)]
pub struct History<'a> {
    pub loss: Option<&'a mut [f64]>,
    pub regret: Option<&'a mut [f64]>,
    pub actions: Option<&'a mut [i64]>,
    pub weights: Option<&'a mut [f64]>,
}

/// One thread's part of a call.
struct Share<'a, 'h> {
    kind: &'a Kind,
    matrix: &'a Matrix<'a>,
    rows: Range<usize>,
    section: Section<'a>,
    curve: Option<&'a mut Curve>,
    /// Its rows have `members` entries, the first of which is for member `first`.
    history: &'a mut History<'h>,
    members: usize,
    first: usize,
    threads: usize,
}

#[inline(always)]
fn play_share<X: Lanes>(share: &mut Share, workspace: &mut Workspace) -> Result<()> {
    let Share { kind, matrix, members, first, threads, .. } = *share;
    let Workspace { scratch, rounds: room, .. } = workspace;
    room.reader.forget();
    let turn = if X::LEN == 1 { MOST_PAGES } else { (TURN / matrix.width).max(LEAST_TURN) };
    let turn = if matrix.member_stride == 0 { turn } else { turn.min(MOST_PAGES) };
    for turn in pieces(share.rows.clone(), if members > X::LEN { turn } else { usize::MAX }) {
        for group in share.section.groups.clone() {
            let mut group = Group::of(&mut share.section, group, scratch, threads);
            let (start, count, mut row) = (group.members.start, group.members.len(), turn.start);
            while row < turn.end {
                let (place, history) = (row * members + start - first, &mut *share.history);
                let choices = Choices {
                    weights: history.weights.as_mut().map(|weights| &mut weights[place * matrix.width..]),
                    actions: history.actions.as_mut().map(|actions| &mut actions[place..]),
                    members: count,
                    stride: members,
                };
                let mut keep =
                    Keep { curve: share.curve.as_deref_mut(), regrets: history.regret.is_some(), choices };
                let played = match kind.advance::<X>(&mut group, matrix, row..turn.end, &mut keep, room) {
                    Ok(played) => played,
                    Err(error) => return Err(error.of_member(start)),
                };
                for (record, values) in
                    [(&mut history.loss, &played.paid), (&mut history.regret, &played.regrets)]
                {
                    let Some(record) = record else { continue };
                    for (later, values) in values.chunks_exact(X::LEN).enumerate() {
                        X::load(values).store_some(&mut record[place + later * members..][..count]);
                    }
                }
                row += played.paid.len() / X::LEN;
            }
        }
    }
    Ok(())
}

impl Share<'_, '_> {
    fn play(&mut self, lanes: usize, workspace: &mut Workspace) -> Result<()> {
        let share = self;
        for_lanes!(lanes, play_share(share: &mut Share<'_, '_>, workspace: &mut Workspace) -> Result<()>)
    }
}

impl Learners {
    /// Plays the first rows, as many as a moment allows, and returns their number.
    /// After an error the state is unusable, so keep a snapshot.
    pub fn run(&mut self, matrix: &Matrix, history: &mut History, threads: usize) -> Result<usize> {
        self.check_width(matrix.width)?;
        let mut played = 0;
        for rows in slices_for_a_moment(matrix.rounds, self.members(), matrix.width) {
            let rounds = self.first(Book::Rounds)? as u64;
            if let Some(curve) = &mut self.curve {
                // No further ahead than this slice: the curve must not thin for rounds that never come.
                curve.plan(rounds + rows.len() as u64);
            }
            played = rows.end;
            self.play(matrix, rows, history, threads)?;
        }
        self.workspace.rounds = RoundsRoom::default();
        Ok(played)
    }

    pub(crate) fn play(
        &mut self,
        matrix: &Matrix,
        rows: Range<usize>,
        history: &mut History,
        threads: usize,
    ) -> Result<()> {
        let Self { kind, table, curve, workspace, .. } = self;
        let (shape, mut section) = (table.shape(), table.lend(Columns::ALL, kind.declaration.carried)?);
        // Threads cannot share the rows of a record, unless there is only one.
        let History { loss, regret, actions, weights } = &history;
        let divides = regret.is_none()
            && actions.is_none()
            && weights.is_none()
            && (loss.is_none() || matrix.rounds == 1);
        let work = rows.len().saturating_mul(shape.members).saturating_mul(shape.width);
        let shares = if divides && shape.groups() >= threads { threads.min(work / LEAST_SHARE) } else { 1 };
        let (members, curve) = (shape.members, curve.as_mut());
        if shares <= 1 {
            return Share { kind, matrix, rows, section, curve, history, members, first: 0, threads }
                .play(shape.lanes, workspace);
        }

        let (groups, mut loss) = (shape.groups().div_ceil(shares), history.loss.as_deref_mut());
        let mut parts = Vec::from_iter((0..shape.groups().div_ceil(groups)).map(|_| {
            let count = groups * shape.lanes;
            let loss = loss.as_mut().and_then(|rest| rest.split_off_mut(..count.min(rest.len())));
            (Some(section.split_off(groups)), History { loss, ..History::default() }, Ok(()))
        }));
        threads::for_each(&mut parts, shares, &|_, (section, history, outcome)| {
            let Some(section) = section.take() else { return };
            let (rows, first) = (rows.clone(), section.groups.start * shape.lanes);
            let mut share =
                Share { kind, matrix, rows, section, curve: None, history, members, first, threads: 1 };
            *outcome = SPARE.with_borrow_mut(|workspace| {
                let outcome = share.play(shape.lanes, workspace);
                if shape.width > LARGEST_SPARE {
                    *workspace = Workspace::default();
                }
                outcome
            });
        });
        parts.into_iter().try_for_each(|(_, _, outcome)| outcome)
    }

    /// Plays one round of a lone learner, and returns the loss paid. An error changes nothing.
    #[inline]
    pub fn update(&mut self, row: &[f64], payoffs: bool) -> Result<f64> {
        let mut paid = [0.0];
        self.check_room(&paid, 1)?;
        self.check_width(row.len())?;
        let threads = threads::for_one_round(row.len())?;
        let Workspace { scratch, rounds: room, .. } = &mut self.workspace;
        let block = if payoffs {
            room.reader.read::<f64>(&Matrix::one_round(row, row.len(), true), 0..1, 0..1, threads)?
        } else {
            Block::scan(Rows::one(row), threads)
        };
        if block.interval::<f64>().high == f64::INFINITY {
            self.update_all(row, payoffs, &mut paid)?;
            return Ok(paid[0]);
        }
        // A finite row is refused, if at all, before anything has changed.
        let mut section = self.table.lend(Columns::ALL, self.kind.declaration.carried)?;
        let mut group = Group::of(&mut section, 0, scratch, threads);
        self.kind.play::<f64>(
            &mut group,
            block,
            &mut Levelled::default(),
            &mut Keep { curve: self.curve.as_mut(), ..Keep::default() },
            &mut Played { paid: &mut paid, regrets: &mut [] },
        )?;
        Ok(paid[0])
    }

    /// Plays one round, with a row for each member or one for all, and writes the losses paid.
    /// An error changes nothing.
    pub fn update_all(&mut self, rows: &[f64], payoffs: bool, paid: &mut [f64]) -> Result<()> {
        let width = self.n_experts();
        self.check_room(paid, 1)?;
        if rows.len() != width {
            self.check_room(rows, width)?;
        }
        let matrix = Matrix::one_round(rows, width, payoffs);
        let threads =
            if self.members() > 1 { threads::thread_count(None) } else { threads::for_one_round(width) }?;
        // Each thread scans about the rows that it will play, which leaves them in its cache.
        let scanners = threads.min(rows.len() / (2 * LEAST_SHARE)).max(1);
        let scan = |piece: Range<usize>| Interval::of(&rows[piece]);
        let given = threads::reduce(Tiling::new(rows.len(), TILE), scanners, &scan, Interval::merge);
        let before = (!self.strictest.admit(given, LAST_ROUND)).then(|| Box::new(self.snapshot()));
        let outcome =
            self.play(&matrix, 0..1, &mut History { loss: Some(paid), ..History::default() }, threads);
        if let (Err(_), Some(before)) = (&outcome, before) {
            *self = *before;
        }
        outcome
    }
}

/// A thread keeps its workspace between calls, unless it grew for more experts than this.
const LARGEST_SPARE: usize = 1 << 14;

thread_local! {
    static SPARE: std::cell::RefCell<Workspace> = std::cell::RefCell::default();
}
