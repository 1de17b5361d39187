//! Picks the layout for a view, on the CPU at hand.

use super::experts::Experts;
use super::layout::{Alone, Layout, MOST_HELD, SideBySide, TILE};
use super::view::{Columns, Rows, View};
use crate::simd::{Cpu, Job, Lanes, WIDEST, dispatch};
use crate::threads;

/// Four take twice as long to build as two, and gain less the more a round has to do.
pub const TWO_VECTORS: usize = 2 * WIDEST;
pub const FOUR_VECTORS: usize = MOST_HELD * WIDEST;

/// Some sweeps, to be compiled for each layout that they may meet. Each costs build time.
pub trait Task<'a>: Sized {
    type Output;
    /// All the columns that it may use.
    const COLUMNS: Columns;
    /// For how many experts at most it pays to keep them in registers: 0, [`TWO_VECTORS`] or [`FOUR_VECTORS`].
    const IN_REGISTERS: usize = 0;
    /// Whether many experts are cut into tiles, for threads.
    const IN_TILES: bool = true;
    /// Whether it may meet learners side by side.
    const SIDE_BY_SIDE: bool = true;
    /// What a sweep costs, in the cheapest sweeps.
    const COST: usize = 1;

    fn run<L: Layout>(self, experts: &mut Experts<'a, L>) -> Self::Output;
}

#[inline(always)]
pub fn perform<'a, T: Task<'a>>(task: T, mut view: View, rows: Rows<'a>, threads: usize) -> T::Output {
    dispatch(Call { task, view: &mut view, rows, threads })
}

struct Call<'v, 'c, 'a, T> {
    task: T,
    /// Borrowed, since a copy would wait for the stores that have just made it.
    view: &'v mut View<'c>,
    rows: Rows<'a>,
    threads: usize,
}

impl<'a, T: Task<'a>> Call<'_, '_, 'a, T> {
    /// Each layout gets a function of its own.
    #[inline(always)]
    fn on<L: Layout>(self) -> T::Output {
        L::V::enter(
            #[inline(always)]
            move || {
                let Self { task, view, rows, threads } = self;
                let threads = threads::for_one_pass(threads, view.length().saturating_mul(T::COST));
                Experts::<L>::lend(
                    view,
                    T::COLUMNS,
                    rows,
                    threads,
                    #[inline(always)]
                    move |experts| task.run(experts),
                )
            },
        )
    }
}

impl<'a, T: Task<'a>> Job for Call<'_, '_, 'a, T> {
    type Output = T::Output;

    #[inline(always)]
    fn run<C: Cpu>(self) -> T::Output {
        let length = self.view.length();
        if const { T::SIDE_BY_SIDE } && self.view.lanes() > 1 {
            self.on::<SideBySide<C::Eight>>()
        } else if const { T::IN_REGISTERS > 0 && C::IS_ROOMY }
            && length <= T::IN_REGISTERS
            && self.rows.count > 1
        {
            if const { T::IN_REGISTERS > TWO_VECTORS } && length > TWO_VECTORS {
                return match length {
                    ..=24 => self.on::<Alone<C::Eight, 3, false>>(),
                    _ => self.on::<Alone<C::Eight, 4, false>>(),
                };
            }
            match length {
                ..=2 => self.on::<Alone<C::Two, 1, false>>(),
                3..=4 => self.on::<Alone<C::Four, 1, false>>(),
                5..=8 => self.on::<Alone<C::Eight, 1, false>>(),
                9..=12 if const { C::Usual::LEN == 4 } => self.on::<Alone<C::Four, 3, false>>(),
                _ => self.on::<Alone<C::Eight, 2, false>>(),
            }
        } else if const { T::IN_TILES } && length > TILE {
            self.on::<Alone<C::Usual, 0, true>>()
        } else {
            self.on::<Alone<C::Usual, 0, false>>()
        }
    }
}
