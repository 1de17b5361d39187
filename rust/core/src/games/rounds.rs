//! The loop over a game's rounds. It meets the rules only as objects, so no code is made for a pair of them.

use std::ops::Range;

use super::game::{Design, Game, Results};
use super::side::Side;
use crate::error::Result;
use crate::simd::{Lanes, vectorized};

/// Some rounds that go no further than the next booking.
pub(super) struct Slice<'a> {
    pub game: &'a Game<'a>,
    pub rounds: Range<u64>,
    /// The rows of the replications in play.
    pub results: Results<'a>,
    pub threads: usize,
}

impl Slice<'_> {
    pub fn play(self, row: Side, column: Side) -> Result<()> {
        let slice = self;
        if slice.game.design.lanes == 1 {
            vectorized!(alone::<Eight>(slice: Slice<'_>, row: Side<'_>, column: Side<'_>) -> Result<()>)
        } else {
            vectorized!(side_by_side::<Eight>(slice: Slice<'_>, row: Side<'_>, column: Side<'_>) -> Result<()>)
        }
    }
}

#[inline(always)]
fn alone<V: Lanes>(slice: Slice, row: Side, column: Side) -> Result<()> {
    play::<V, f64>(slice, row, column)
}

#[inline(always)]
fn side_by_side<V: Lanes>(slice: Slice, row: Side, column: Side) -> Result<()> {
    play::<V, V>(slice, row, column)
}

#[inline(always)]
fn play<V: Lanes, X: Lanes>(slice: Slice, mut row: Side, mut column: Side) -> Result<()> {
    let Slice { game, rounds, results: Results { finals, curves }, threads } = slice;
    let Design { sampled, alternate, linear, joint, checkpoints, .. } = game.design;
    let checkpoints = if curves.is_empty() { &[] } else { checkpoints };
    let mut point = checkpoints.partition_point(|&checkpoint| checkpoint <= rounds.start);
    for weighed in [row.begin()?, column.begin()?] {
        // A later slice keeps the strategies that the one before it left.
        if rounds.start == 0 {
            weighed.adopt::<V, X>(0, sampled);
        }
    }
    for round in rounds {
        let emphasis = if linear { (round + 1) as i64 as f64 } else { 1.0 };
        if joint {
            count_pairs(game, &row, &column, finals);
        }
        row.face::<V, X>(&column, sampled, threads);
        if alternate {
            row.learn::<V, X>(sampled, emphasis)?.adopt::<V, X>(round + 1, sampled);
        }
        column.face::<V, X>(&row, sampled, threads);
        // Both learn before either draws, so that the CPU has two things to do at a time.
        let row_weights = if alternate { None } else { Some(row.learn::<V, X>(sampled, emphasis)?) };
        let column_weights = column.learn::<V, X>(sampled, emphasis)?;
        if let Some(row_weights) = row_weights {
            row_weights.adopt::<V, X>(round + 1, sampled);
        }
        column_weights.adopt::<V, X>(round + 1, sampled);
        if checkpoints.get(point) == Some(&(round + 1)) {
            extend_curves(game, [[row.sums, row.recent], [column.sums, column.recent]], point, curves);
            point += 1;
        }
    }
    Ok(())
}

/// Each player's sum of strategies is in two parts.
#[inline(never)]
fn extend_curves(game: &Game, sums: [[&[f64]; 2]; 2], point: usize, curves: &mut [f64]) {
    let total = game.design.emphasis_of(game.design.checkpoints[point]);
    for (lane, curve) in curves.chunks_exact_mut(game.curve_length()).enumerate() {
        let mean = |player: usize, at: usize| (sums[player][0][at] + sums[player][1][at]) / total;
        game.write_pair(lane, mean, &mut curve[point * game.actions()..]);
    }
}

/// Adds 1 for the pair of actions that was drawn, or else each pair's chance.
#[inline(never)]
fn count_pairs(game: &Game, row: &Side, column: &Side, finals: &mut [f64]) {
    let (lanes, columns, start) = (game.design.lanes, column.losses.width, game.starts()[2]);
    for (lane, finals) in finals.chunks_exact_mut(game.finals_length()).enumerate() {
        let counts = &mut finals[start..];
        if game.design.sampled {
            counts[row.marks.action[lane] as usize * columns + column.marks.action[lane] as usize] += 1.0;
            continue;
        }
        let (chances, others) = (row.strategy[lane..].iter().step_by(lanes), &column.strategy[lane..]);
        for (counts, chance) in
            counts.chunks_exact_mut(columns).zip(chances).filter(|(_, chance)| **chance > 0.0)
        {
            let add = |(count, other): (&mut f64, &f64)| *count += chance * other;
            if lanes == 1 {
                counts.iter_mut().zip(others).for_each(add);
            } else {
                counts.iter_mut().zip(others.iter().step_by(lanes)).for_each(add);
            }
        }
    }
}
