//! Where a team keeps its columns, and the macros that pick that for a CPU and a width.

use std::marker::PhantomData;

use super::Lanes;

/// The most experts that one sweep takes without tiles: 32 kB a column, enough to hide a tile's set-up.
pub const SWEEP_TILE: usize = 4096;
/// The most vectors of each column that are kept in registers.
pub(super) const MOST_HELD: usize = 4;

pub trait Shape: Copy {
    type V: Lanes;
    /// How many vectors of each column stay in registers; 0 leaves the columns in memory.
    const HELD: usize = 0;
    const TILED: bool = false;
}

#[derive(Clone, Copy)]
pub struct InRegisters<V, const VECTORS: usize>(PhantomData<V>);
#[derive(Clone, Copy)]
pub struct InMemory<V>(PhantomData<V>);
#[derive(Clone, Copy)]
pub struct InTiles<V>(PhantomData<V>);

impl<V: Lanes, const VECTORS: usize> Shape for InRegisters<V, VECTORS> {
    type V = V;
    const HELD: usize = VECTORS;
}

impl<V: Lanes> Shape for InMemory<V> {
    type V = V;
}

impl<V: Lanes> Shape for InTiles<V> {
    type V = V;
    const TILED: bool = true;
}

/// Evaluates the body with a team of the given shape, in a function of its own.
macro_rules! shaped {
    ($shape:ty, $view:expr, $rows:expr, $threads:expr, |$team:ident| $body:expr) => {
        <<$shape as $crate::simd::Shape>::V as $crate::simd::Lanes>::enter(
            #[inline(always)]
            || {
                $crate::simd::Team::<$shape>::assemble(
                    $view,
                    $rows,
                    $threads,
                    #[inline(always)]
                    |$team| $body,
                )
            },
        )
    };
}

/// Evaluates the body with a team that walks over its columns on this thread.
macro_rules! in_memory {
    ($view:expr, $rows:expr, |$team:ident| $body:expr) => {{
        use $crate::simd::level::{Eight, for_level};
        use $crate::simd::shape::{InMemory, shaped};
        let (view, rows) = ($view, $rows);
        for_level!(|C| shaped!(InMemory<Eight<C>>, view, rows, 1, |$team| $body))
    }};
}

/// Evaluates the body with a team of the best shape for the view's width.
///
/// Registers pay only over many rounds, and cost build time, so they are used where `registers` says.
macro_rules! with_team {
    ($view:expr, $rows:expr, $threads:expr, |$team:ident| $body:expr) => {
        $crate::simd::with_team!($view, $rows, $threads, registers = false, |$team| $body)
    };
    ($view:expr, $rows:expr, $threads:expr, registers = $registers:expr, |$team:ident| $body:expr) => {{
        use $crate::simd::level::{Eight, Four, Two, for_level};
        use $crate::simd::shape::{InMemory, InRegisters, InTiles, SWEEP_TILE, shaped};
        let (view, rows, threads) = ($view, $rows, $threads);
        for_level!(|C| if const { $registers } && view.width() <= 32 && rows.count > 1 {
            match view.width() {
                ..=2 => shaped!(InRegisters<Two<C>, 1>, view, rows, 1, |$team| $body),
                3..=4 => shaped!(InRegisters<Four<C>, 1>, view, rows, 1, |$team| $body),
                5..=8 => shaped!(InRegisters<Eight<C>, 1>, view, rows, 1, |$team| $body),
                9..=16 => shaped!(InRegisters<Eight<C>, 2>, view, rows, 1, |$team| $body),
                17..=24 => shaped!(InRegisters<Eight<C>, 3>, view, rows, 1, |$team| $body),
                _ => shaped!(InRegisters<Eight<C>, 4>, view, rows, 1, |$team| $body),
            }
        } else if view.width() <= SWEEP_TILE {
            shaped!(InMemory<Eight<C>>, view, rows, 1, |$team| $body)
        } else {
            shaped!(InTiles<Eight<C>>, view, rows, threads, |$team| $body)
        })
    }};
}

/// A loop up to a small constant, written out: one variable index would keep all held vectors in memory.
macro_rules! unrolled {
    ($count:expr, |$index:ident| $body:expr) => {
        const { assert!($count <= 10) };
        unrolled!($count, $index in [0 1 2 3 4 5 6 7 8 9], $body);
    };
    ($count:expr, $index:ident in [$($number:literal)*], $body:expr) => {
        $(#[allow(unconditional_panic, clippy::out_of_bounds_indexing)]
        if const { $number < $count } {
            let $index: usize = $number;
            $body;
        })*
    };
}

pub(super) use unrolled;
pub(crate) use {in_memory, shaped, with_team};
