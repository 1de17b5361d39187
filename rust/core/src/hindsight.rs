//! The best sequence of experts with at most m switches, by dynamic programming in one pass.
//!
//! Level s holds, for each expert, the least loss of a path that ends on them after at most s
//! switches. A level needs nothing from the one below but its minimum after each round, so each
//! plays a whole block of rounds while its costs stay in registers or cache. With few experts and
//! many levels, the levels fill the lanes instead.

use crate::error::{Error, Result};
use crate::input::{Block, Checks, Levelled, Matrix, Offset};
use crate::memory::{self, Buffer};
use crate::moments::{pieces, slices_for_a_moment};
use crate::simd::{Lanes, WIDEST, vectorized};
use crate::sweep::{
    At, Column, Columns, Experts, FOUR_VECTORS, First, Layout, Min, Rows, Task, View, copy_strided, perform,
    sweep,
};
use crate::threads;

const COST: Column = Column::new(0);
/// The round in which each path's last segment began.
const START: Column = Column::new(1);

/// Up to this many experts, finding a level's minimum across the lanes costs more than its round.
const FEW_EXPERTS: usize = 20;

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

    /// For each level, the least loss of a path that ends on each expert, up to a common offset.
    pub fn costs(&self) -> impl Iterator<Item = &[f64]> {
        let levels = self.costs.chunks(self.width.next_multiple_of(WIDEST)).take(self.levels());
        levels.map(|costs| &costs[..self.width])
    }

    /// Takes in the first rows, as many as a moment allows, and returns their number.
    pub fn extend(&mut self, matrix: &Matrix) -> Result<usize> {
        if matrix.width != self.width || self.width == 0 {
            return Err(Error::in_round(self.rounds, format_args!("expected {} losses", self.width.max(1))));
        }
        let (mut scratch, mut room, first) = (Buffer::default(), Levelled::default(), self.rounds);
        let threads = threads::for_one_round(self.width)?;
        for slice in slices_for_a_moment(matrix.rounds, self.levels(), self.width.max(16)) {
            for rows in pieces(slice, matrix.block_rows()) {
                let mut block = matrix.block(rows, &mut scratch, threads)?;
                Checks::ANY_SIZE.check(&block, self.rounds as f64, matrix.payoffs)?;
                if !self.offset.passes(&block) {
                    block = self.offset.remove(block, &mut room)?.0;
                }
                self.play(&block, threads)?;
            }
        }
        Ok((self.rounds - first) as usize)
    }

    fn play(&mut self, block: &Block, threads: usize) -> Result<()> {
        let (padded, round) = (self.width.next_multiple_of(WIDEST), self.rounds);
        self.rounds += block.rows.count as u64;
        if self.trail.is_none() && self.width <= FEW_EXPERTS && self.levels() > WIDEST.max(2 * self.width) {
            let (search, rows) = (self, block.rows);
            return vectorized!(relax_side_by_side::<Eight>(search: &mut BestSequence, rows: Rows<'_>) -> Result<()>);
        }
        // Before each round, the minimum of the level below: what it costs to switch into this one.
        let mut entry = vec![f64::INFINITY; block.rows.count];
        for (level, least) in self.least.iter_mut().enumerate() {
            let mut view = View::new(self.width, 1);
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
                perform(
                    Trace { entry: &mut entry, least, first_round: round, endings },
                    view,
                    block.rows,
                    threads,
                );
            } else {
                perform(Relax { entry: &mut entry, least }, view, block.rows, threads);
            }
        }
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
struct Relax<'a> {
    entry: &'a mut [f64],
    least: &'a mut f64,
}

impl Task<'_> for Relax<'_> {
    type Output = ();
    const COLUMNS: Columns = Columns::of(&[COST]);
    const IN_REGISTERS: usize = FOUR_VECTORS;
    const SIDE_BY_SIDE: bool = false;

    #[inline(always)]
    fn run<L: Layout>(self, experts: &mut Experts<L>) {
        let mut least = *self.least;
        for (row, entry) in self.entry.iter_mut().enumerate() {
            experts.seek(row);
            let switch = std::mem::replace(entry, least);
            least = sweep!(experts, |at| Min(step(at, switch))).lane(0);
        }
        *self.least = least;
    }
}

/// A path either stays or switches in, and then takes the round's loss.
#[inline(always)]
fn relaxed<V: Lanes>(cost: V, switch: V, loss: V) -> V {
    cost.min(switch) + loss
}

/// Returns the new costs.
#[inline(always)]
fn step<L: Layout>(at: &mut At<L>, switch: f64) -> L::V {
    let cost = relaxed(at.get(COST), L::V::splat(switch), at.input());
    at.set(COST, cost);
    cost
}

/// Plays all the levels over a block. Each lane has a run of them, one in each group of vectors, so
/// that only the first group needs minima from other lanes.
#[inline(always)]
fn relax_side_by_side<V: Lanes>(search: &mut BestSequence, rows: Rows) -> Result<()> {
    let (levels, width, padded) = (search.levels(), search.width, search.width.next_multiple_of(WIDEST));
    let groups = levels.div_ceil(V::LEN);
    // For each group, a vector of minima and then one of costs for each expert.
    let (stride, place) = ((1 + width) * V::LEN, |level: usize| (level % groups, level / groups));
    let mut room = Buffer::new(groups * stride)?;
    for (level, (least, costs)) in search.least.iter().zip(search.costs.chunks(padded)).enumerate() {
        let own = &mut room[place(level).0 * stride + place(level).1..];
        own[0] = *least;
        copy_strided(&mut own[V::LEN..], V::LEN, costs, 1, width);
    }
    for row in 0..rows.count {
        let highest = V::load(&room[(groups - 1) * stride..]);
        let mut switch = V::from_fn(|lane| if lane == 0 { f64::INFINITY } else { highest.lane(lane - 1) });
        for group in room.chunks_exact_mut(stride).take(groups) {
            let (least, costs) = group.split_at_mut(V::LEN);
            let mut lowest = V::splat(f64::INFINITY);
            for (costs, &loss) in costs.chunks_exact_mut(V::LEN).zip(rows.row(row)) {
                let cost = relaxed(V::load(costs), switch, V::splat(loss));
                cost.store(costs);
                lowest = lowest.min(cost);
            }
            switch = V::load(least);
            lowest.store(least);
        }
    }
    for (level, (least, costs)) in search.least.iter_mut().zip(search.costs.chunks_mut(padded)).enumerate() {
        let own = &room[place(level).0 * stride + place(level).1..];
        *least = own[0];
        copy_strided(costs, 1, &own[V::LEN..], V::LEN, width);
    }
    Ok(())
}

/// As [`Relax`], and notes each change in how the level's best path ends.
struct Trace<'a> {
    entry: &'a mut [f64],
    least: &'a mut f64,
    first_round: u64,
    endings: &'a mut Vec<Ending>,
}

impl Task<'_> for Trace<'_> {
    type Output = ();
    const COLUMNS: Columns = Columns::of(&[COST, START]);
    const IN_REGISTERS: usize = FOUR_VECTORS;
    const SIDE_BY_SIDE: bool = false;

    #[inline(always)]
    fn run<L: Layout>(self, experts: &mut Experts<L>) {
        let Self { entry, least, first_round, endings } = self;
        for (row, entry) in entry.iter_mut().enumerate() {
            experts.seek(row);
            let (switch, round) = (std::mem::replace(entry, *least), first_round + row as u64);
            let lowest = sweep!(experts, |at| {
                at.set(
                    START,
                    L::V::select(at.get(COST).above(switch), L::V::splat(round as f64), at.get(START)),
                );
                Min(step(at, switch))
            });
            *least = lowest.lane(0);
            let last = endings.last().copied();
            let mut expert = L::X::splat(last.map_or(0.0, |last| last.expert as i64 as f64));
            if !L::X::all(experts.get(COST, expert).equals(lowest)) {
                [_, expert] = sweep!(experts, |at| First([at.get(COST), at.experts()]));
            }
            let (start, expert) =
                (experts.get(START, expert).lane(0) as i64 as u64, expert.lane(0) as i64 as usize);
            if last.is_none_or(|last| (last.expert, last.start) != (expert, start)) {
                endings.push(Ending { round, start, expert });
            }
        }
    }
}
