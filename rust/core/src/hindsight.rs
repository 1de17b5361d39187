//! The best sequence of experts with at most m switches, by dynamic programming in one pass.
//!
//! Level s holds, for each expert, the least loss of a path that ends on them after at most s
//! switches. A level needs nothing from the one below but its minimum after each round, so each
//! plays a whole block of rounds while its costs stay in registers or cache.

use crate::error::{Error, Result};
use crate::limits::Limits;
use crate::matrix::{Block, Matrix};
use crate::memory::{self, Buffer};
use crate::offset::{Levelled, Offset};
use crate::run::{pieces, slices_for_a_moment};
use crate::simd::{Column, First, Lanes, Min, Shape, Team, View, WIDEST, sweep, with_team};

const COST: Column = Column::StateA;
/// The round in which each path's last segment began.
const START: Column = Column::StateB;

/// From `round` until the next entry, a level's best path ends on `expert`, whom it joined at `start`.
#[derive(Clone, Copy)]
struct Ending {
    round: u64,
    start: u64,
    expert: usize,
}

pub struct BestSequence {
    width: usize,
    rounds: u64,
    offset: Offset,
    costs: Buffer,
    /// Each level's minimum.
    least: Vec<f64>,
    /// For the path: the starts, and each level's endings.
    trail: Option<(Buffer, Vec<Vec<Ending>>)>,
}

impl BestSequence {
    pub fn new(width: usize, switches: usize, with_path: bool) -> Result<Self> {
        let (levels, padded) = (switches.saturating_add(1), width.next_multiple_of(WIDEST));
        memory::check_room(levels, (1 + usize::from(with_path)) * padded + WIDEST)?;
        let trail =
            if with_path { Some((Buffer::new(levels * padded)?, vec![Vec::new(); levels])) } else { None };
        Ok(Self {
            width,
            rounds: 0,
            offset: Offset::default(),
            costs: Buffer::new(levels * padded)?,
            least: memory::zeros(levels)?,
            trail,
        })
    }

    pub fn levels(&self) -> usize {
        self.least.len()
    }

    /// The least loss with at most 0, 1, ... switches.
    pub fn losses(&self) -> impl Iterator<Item = f64> {
        self.least.iter().map(|least| least + self.offset.total.value())
    }

    /// Takes in the first rows, as many as a moment allows, and returns their number.
    pub fn extend(&mut self, matrix: &Matrix) -> Result<usize> {
        if matrix.width != self.width || self.width == 0 {
            return Err(Error::in_round(self.rounds, format_args!("expected {} losses", self.width.max(1))));
        }
        let (mut scratch, mut room, first) = (Buffer::default(), Levelled::default(), self.rounds);
        for slice in slices_for_a_moment(matrix.rounds, self.width.max(16).saturating_mul(self.levels())) {
            for rows in pieces(slice, matrix.block_rows()) {
                let block = matrix.block(rows, &mut scratch, 1)?;
                Limits { infinite: true, ..Limits::FINITE }.check(&block, self.rounds, matrix.payoffs)?;
                let (block, _) = self.offset.remove(block, &mut room)?;
                self.play(&block)?;
            }
        }
        Ok((self.rounds - first) as usize)
    }

    fn play(&mut self, block: &Block) -> Result<()> {
        let (padded, round) = (self.width.next_multiple_of(WIDEST), self.rounds);
        // Before each round, the minimum of the level below: what it costs to switch into this one.
        let mut entry = vec![f64::INFINITY; block.rows.count];
        for (level, least) in self.least.iter_mut().enumerate() {
            let mut view = View::new(self.width);
            view.write(COST, &mut self.costs[level * padded..][..padded]);
            if let Some((starts, endings)) = &mut self.trail {
                view.write(START, &mut starts[level * padded..][..padded]);
                let endings = &mut endings[level];
                if endings.capacity() - endings.len() < entry.len() {
                    endings
                        .try_reserve(entry.len())
                        .map_err(|_| Error::OutOfMemory(3 * endings.len() as u128))?;
                    memory::check_headroom(0)?;
                }
                with_team!(view, block.rows, 1, registers = true, |team| trace(
                    team, &mut entry, least, round, endings
                ));
            } else {
                with_team!(view, block.rows, 1, registers = true, |team| relax(team, &mut entry, least));
            }
        }
        self.rounds += block.rows.count as u64;
        Ok(())
    }

    /// Writes the best path's expert for each round, walking back from the end.
    pub fn path(&self, out: &mut [i64]) {
        let Some((_, levels)) = &self.trail else { return };
        let mut end = self.rounds.min(out.len() as u64);
        for endings in levels.iter().rev() {
            let Some(last) = endings[..endings.partition_point(|ending| ending.round < end)].last() else {
                break;
            };
            out[last.start as usize..end as usize].fill(last.expert as i64);
            end = last.start;
        }
    }
}

/// Plays one level over a block, and leaves its own minima in `entry` for the level above.
#[inline(always)]
fn relax<S: Shape>(team: &mut Team<S>, entry: &mut [f64], least: &mut f64) {
    for (row, entry) in entry.iter_mut().enumerate() {
        team.seek(row);
        let switch = std::mem::replace(entry, *least);
        *least = sweep!(team, |at| {
            let cost = at.get(COST).min(S::V::splat(switch)) + at.input();
            at.set(COST, cost);
            Min(cost)
        });
    }
}

/// As [`relax`], and notes each change in how the level's best path ends.
#[inline(always)]
fn trace<S: Shape>(
    team: &mut Team<S>,
    entry: &mut [f64],
    least: &mut f64,
    first_round: u64,
    endings: &mut Vec<Ending>,
) {
    for (row, entry) in entry.iter_mut().enumerate() {
        team.seek(row);
        let (switch, round) = (std::mem::replace(entry, *least), first_round + row as u64);
        *least = sweep!(team, |at| {
            let switches = at.get(COST).above(switch);
            at.set(START, S::V::select(switches, S::V::splat(round as f64), at.get(START)));
            let cost = at.get(COST).min(S::V::splat(switch)) + at.input();
            at.set(COST, cost);
            Min(cost)
        });
        let last = endings.last().copied();
        let expert = match last {
            Some(last) if team.get(COST, last.expert) == *least => last.expert,
            _ => sweep!(team, |at| First([at.get(COST), at.experts()]))[1] as usize,
        };
        let start = team.get(START, expert) as u64;
        if last.is_none_or(|last| (last.expert, last.start) != (expert, start)) {
            endings.push(Ending { round, start, expert });
        }
    }
}
