//! Sweeps over the experts, a vector at a time.
//!
//! A rule says what happens to one vector of experts, and what to gather from it:
//!
//! ```text
//! let (mass, paid) = sweep!(team, |at| (Sum(at.get(WEIGHT)), Sum(at.get(WEIGHT) * at.loss())));
//! ```
//!
//! The team does the rest. Its [`Shape`] keeps a few experts in registers from round to round, walks
//! over more in memory, and shares many among threads. Lanes past the last expert may hold anything,
//! and never reach a result.

use std::marker::PhantomData;

use super::terms::Terms;
use super::view::{COLUMNS, RawView};
use super::{Column, Lanes, Rows, View, WIDEST, prefetch};
use crate::threads::{self, Tiling};

/// The most experts that one sweep takes without tiles: 32 kB a column, enough to hide a tile's set-up.
pub const SWEEP_TILE: usize = 4096;
/// The most vectors of each column that are kept in registers.
const MOST_HELD: usize = 4;

/// A loop up to a small constant, written out: one variable index would keep all held vectors in memory.
macro_rules! unrolled {
    ($count:expr, |$index:ident| $body:expr) => {
        const { assert!($count <= 9) };
        unrolled!($count, $index in [0 1 2 3 4 5 6 7 8], $body);
    };
    ($count:expr, $index:ident in [$($number:literal)*], $body:expr) => {
        $(#[allow(unconditional_panic, clippy::out_of_bounds_indexing)]
        if const { $number < $count } {
            let $index: usize = $number;
            $body;
        })*
    };
}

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

/// What all the vectors of one sweep have in common.
#[derive(Clone, Copy)]
struct Frame<'a> {
    view: RawView,
    /// The present row, and whatever follows it.
    input: &'a [f64],
    ahead: usize,
    charged: bool,
}

/// One vector of experts, during a sweep.
pub struct At<'a, S: Shape> {
    frame: Frame<'a>,
    held: [S::V; COLUMNS],
    /// Counts from the first expert of `frame.view`, and is less than its width.
    offset: usize,
    last: bool,
}

impl<'a, S: Shape> At<'a, S> {
    #[inline(always)]
    fn new(frame: Frame<'a>, offset: usize, last: bool) -> Self {
        Self { frame, held: [S::V::splat(0.0); COLUMNS], offset, last }
    }

    /// Where this vector of a column lies, and how many values may be touched there.
    #[inline(always)]
    fn locate(&self, column: usize) -> (*mut f64, usize) {
        let view = &self.frame.view;
        assert!(!view.columns[column].is_null());
        let length =
            if S::HELD == 0 && self.last && !view.padded { view.width - self.offset } else { S::V::LEN };
        (view.columns[column].wrapping_add(self.offset), length)
    }

    #[inline(always)]
    fn load(&self, column: usize) -> S::V {
        let (start, length) = self.locate(column);
        // SAFETY: `locate` stays inside the column, and no other thread has this tile.
        S::V::load_some(unsafe { std::slice::from_raw_parts(start, length) })
    }

    #[inline(always)]
    fn store(&self, column: usize, value: S::V) {
        let (start, length) = self.locate(column);
        assert!(self.frame.view.writable & (1 << column) != 0);
        // SAFETY: as in `load`, and the column was borrowed mutably.
        value.store_some(unsafe { std::slice::from_raw_parts_mut(start, length) });
    }

    #[inline(always)]
    fn hold(&mut self) {
        unrolled!(COLUMNS, |column| if !self.frame.view.columns[column].is_null() {
            self.held[column] = self.load(column);
        });
    }

    #[inline(always)]
    fn release(&self) {
        unrolled!(COLUMNS, |column| if self.frame.view.writable & (1 << column) != 0 {
            self.store(column, self.held[column]);
        });
    }

    #[inline(always)]
    pub fn get(&self, column: Column) -> S::V {
        if S::HELD > 0 { self.held[column as usize] } else { self.load(column as usize) }
    }

    #[inline(always)]
    pub fn set(&mut self, column: Column, value: S::V) {
        if S::HELD > 0 { self.held[column as usize] = value } else { self.store(column as usize, value) }
    }

    /// These experts' entries in the present row.
    #[inline(always)]
    pub fn input(&self) -> S::V {
        let Frame { input, ahead, view, .. } = self.frame;
        prefetch(input.as_ptr().wrapping_add(self.offset.wrapping_add(ahead)));
        assert!(input.len() >= view.width);
        // SAFETY: the offset is less than the width, and every vector but the last is whole.
        unsafe {
            let rest = input.get_unchecked(self.offset..);
            if self.last { S::V::load_some(rest) } else { S::V::load(rest.get_unchecked(..S::V::LEN)) }
        }
    }

    /// These experts' losses: the input, unless a combiner has turned that into charges.
    #[inline(always)]
    pub fn loss(&self) -> S::V {
        if self.frame.charged { self.get(Column::Charge) } else { self.input() }
    }

    /// These experts' entries in a slice that covers all the experts.
    #[inline(always)]
    pub fn read(&self, values: &[f64]) -> S::V {
        S::V::load_some(&values[self.expert()..])
    }

    /// The number of the expert in the first lane.
    #[inline(always)]
    pub fn expert(&self) -> usize {
        self.frame.view.first + self.offset
    }

    /// The number of the expert in each lane.
    #[inline(always)]
    pub fn experts(&self) -> S::V {
        const INTEGERS: f64 = (1u64 << 52) as f64;
        S::V::from_bits(S::V::counting(INTEGERS.to_bits() + self.expert() as u64, 1)) - INTEGERS
    }
}

/// Some experts, their columns, and a block of rows to play.
pub struct Team<'a, S: Shape> {
    frame: Frame<'a>,
    held: [At<'a, S>; MOST_HELD],
    rows: Rows<'a>,
    threads: usize,
}

impl<'a, S: Shape> Team<'a, S> {
    /// Lends a team to `work`, and writes back what it held in registers.
    #[inline(always)]
    pub fn assemble<T>(
        view: View<'a>,
        rows: Rows<'a>,
        threads: usize,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let (view, lanes) = (view.raw, S::V::LEN);
        assert!(view.width > 0 && (S::HELD == 0 || (view.padded && view.width.div_ceil(lanes) == S::HELD)));
        let frame = Frame { view, input: rows.values, ahead: rows.ahead, charged: false };
        let at = |vector: usize| At::new(frame, vector * lanes, vector + 1 == S::HELD);
        let held = [at(0), at(1), at(2), at(3)];
        let mut team = Self { frame, held, rows, threads: threads::for_one_pass(threads, view.width) };
        unrolled!(S::HELD, |vector| team.held[vector].hold());
        let result = work(&mut team);
        unrolled!(S::HELD, |vector| team.held[vector].release());
        result
    }

    /// The numbers of this team's experts.
    #[inline(always)]
    pub fn experts(&self) -> std::ops::Range<usize> {
        self.frame.view.first..self.frame.view.first + self.frame.view.width
    }

    /// Makes `row` of the block the present one.
    #[inline(always)]
    pub fn seek(&mut self, row: usize) {
        self.frame.input = &self.rows.values[row * self.rows.stride..];
    }

    /// From now on, [`At::loss`] reads [`Column::Charge`].
    #[inline(always)]
    pub fn use_charges(&mut self) {
        self.frame.charged = true;
    }

    #[inline(always)]
    pub fn input(&self, expert: usize) -> f64 {
        self.frame.input[expert - self.frame.view.first]
    }

    #[inline(always)]
    pub fn get(&self, column: Column, expert: usize) -> f64 {
        let (index, lanes) = (expert - self.frame.view.first, S::V::LEN);
        assert!(index < self.frame.view.width);
        if S::HELD > 0 {
            let mut values = [0.0; MOST_HELD * WIDEST];
            unrolled!(S::HELD, |vector| self.held[vector]
                .get(column)
                .store(&mut values[vector * lanes..][..lanes]));
            return values[index];
        }
        // SAFETY: the column is present, and the index is less than its width.
        unsafe { *At::<S>::new(self.frame, index, false).locate(column as usize).0 }
    }

    /// Copies a column into a slice as long as the team is wide.
    #[inline(always)]
    pub fn copy_out(&self, column: Column, values: &mut [f64]) {
        for (value, expert) in values.iter_mut().zip(self.experts()) {
            *value = self.get(column, expert);
        }
    }

    /// Applies `pass` to every vector of experts, and totals its terms. Call it through [`sweep!`].
    #[inline(always)]
    pub fn sweep<T: Terms<S::V>>(&mut self, pass: impl Fn(&mut At<S>) -> T + Copy + Sync) -> T::Total {
        let frame = self.frame;
        if S::TILED {
            let tile = move |experts: std::ops::Range<usize>| {
                let input = frame.input.get(experts.start..).unwrap_or_default();
                let frame = Frame { view: frame.view.part(experts), input, ..frame };
                S::V::enter(
                    #[inline(always)]
                    move || walk(frame, pass),
                )
            };
            return threads::reduce(Tiling::new(frame.view.width, SWEEP_TILE), self.threads, &tile, T::merge);
        }
        if S::HELD == 0 {
            return walk(frame, pass);
        }
        let real = S::V::first_lanes(frame.view.width - (S::HELD - 1) * S::V::LEN);
        self.held[S::HELD - 1].frame = frame;
        let mut terms = pass(&mut self.held[S::HELD - 1]).only(real);
        unrolled!(S::HELD.saturating_sub(1), |vector| {
            self.held[vector].frame = frame;
            terms = pass(&mut self.held[vector]).join(terms);
        });
        terms.total()
    }
}

#[inline(always)]
fn walk<S: Shape, T: Terms<S::V>>(frame: Frame, pass: impl Fn(&mut At<S>) -> T) -> T::Total {
    let lanes = S::V::LEN;
    let whole = (frame.view.width - 1) / lanes;
    let mut at = At::new(frame, 0, false);
    let mut terms = T::neutral();
    for vector in 0..whole {
        at.offset = vector * lanes;
        terms = terms.join(pass(&mut at));
    }
    (at.offset, at.last) = (whole * lanes, true);
    terms.join(pass(&mut at).only(S::V::first_lanes(frame.view.width - at.offset))).total()
}

/// Runs a pass over a team. The pass copies what it captures, and is inlined.
macro_rules! sweep {
    ($team:expr, |$at:ident| $pass:expr) => {
        $team.sweep(
            #[inline(always)]
            move |$at| $pass,
        )
    };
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
        use $crate::simd::team::{InMemory, shaped};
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
        use $crate::simd::team::{InMemory, InRegisters, InTiles, SWEEP_TILE, shaped};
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

pub(crate) use {in_memory, shaped, sweep, with_team};
