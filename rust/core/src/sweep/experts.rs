//! The experts of one learner or of several side by side, with their columns and a block of rows.
//!
//! A few experts stay in registers from round to round, more are walked over in memory, and many are
//! shared among threads. Lanes past the last expert may hold anything, and never reach a result.

use std::ops::Range;

use super::at::{At, Frame};
use super::layout::{Layout, MOST_HELD, Mask, TILE, unrolled};
use super::terms::Terms;
use super::view::{Column, Columns, Rows, View};
use crate::simd::{Lanes, WIDEST};
use crate::threads::{self, Tiling};

pub struct Experts<'a, L: Layout> {
    frame: Frame<'a, L>,
    held: [At<'a, L>; MOST_HELD],
    rows: Rows<'a>,
    threads: usize,
}

impl<'a, L: Layout> Experts<'a, L> {
    /// Lends the `used` columns to `work`, and writes back what was held in registers.
    #[inline(always)]
    pub(super) fn lend<T>(
        view: &mut View,
        used: Columns,
        rows: Rows<'a>,
        threads: usize,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let (mut view, lanes) = (view.raw, L::V::LEN);
        assert!(view.length > 0 && view.lanes == L::X::LEN && view.length.is_multiple_of(L::X::LEN));
        assert!(L::HELD == 0 || (view.room >= L::HELD * lanes && view.length.div_ceil(lanes) == L::HELD));
        // Against a constant, so that no code is made for the other columns.
        (view.present.0, view.writable.0) = (view.present.0 & used.0, view.writable.0 & used.0);
        let frame = Frame { view, input: rows.values, ahead: rows.ahead, charged: false, only: None };
        let held = [
            At::new(frame, 0, L::HELD == 1),
            At::new(frame, lanes, L::HELD == 2),
            At::new(frame, 2 * lanes, L::HELD == 3),
            At::new(frame, 3 * lanes, L::HELD == 4),
        ];
        let mut experts = Self { frame, held, rows, threads };
        unrolled!(L::HELD, |vector| experts.held[vector].hold());
        let result = work(&mut experts);
        unrolled!(L::HELD, |vector| experts.held[vector].release());
        result
    }

    /// The experts' numbers.
    #[inline(always)]
    pub fn numbers(&self) -> Range<usize> {
        self.frame.view.first..self.frame.view.first + self.frame.view.length / L::X::LEN
    }

    /// Makes `row` of the block the present one.
    #[inline(always)]
    pub fn seek(&mut self, row: usize) {
        self.frame.input = &self.rows.values[row * self.rows.stride..];
        if const { L::HELD == 0 } {
            self.frame.ahead = self.rows.ahead.wrapping_add(row.wrapping_mul(self.rows.drift));
        }
    }

    /// Makes any row the present one.
    #[inline(always)]
    pub fn show(&mut self, row: &'a [f64]) {
        self.frame.input = row;
    }

    /// From now on, [`At::loss`] reads the charges.
    #[inline(always)]
    pub fn take_charges_as_losses(&mut self) {
        self.frame.charged = true;
    }

    /// From now on, only these learners' columns change, of whom there is at least one; `None` for all.
    #[inline(always)]
    pub fn change_only(&mut self, learners: Option<Mask<L::X>>) {
        if const { L::X::LEN > 1 } {
            self.frame.only = learners;
        }
    }

    /// From values laid out like a column, those of one expert for each learner.
    #[inline(always)]
    fn pick(&self, values: &[f64], expert: L::X) -> L::X {
        let (numbers, first) = (L::X::from_bits(expert.to_whole()).each(), self.frame.view.first);
        L::X::from_fn(|lane| values[(numbers[lane].to_bits() as usize - first) * L::X::LEN + lane])
    }

    #[inline(always)]
    pub fn input(&self, expert: L::X) -> L::X {
        self.pick(self.frame.input, expert)
    }

    #[inline(always)]
    pub fn get(&self, column: Column, expert: L::X) -> L::X {
        let mut spilled = [0.0; MOST_HELD * WIDEST];
        self.pick(self.column(column, &mut spilled), expert)
    }

    /// Copies a column to the start of `values`.
    #[inline(always)]
    pub fn copy_out(&self, column: Column, values: &mut [f64]) {
        let mut spilled = [0.0; MOST_HELD * WIDEST];
        // A loop, since a call to copy would push the vectors out of the registers.
        for (value, &held) in values.iter_mut().zip(self.column(column, &mut spilled)) {
            *value = held;
        }
    }

    #[inline(always)]
    fn column<'s>(&'s self, column: Column, spilled: &'s mut [f64; MOST_HELD * WIDEST]) -> &'s [f64] {
        if const { L::HELD > 0 } {
            unrolled!(L::HELD, |vector| self.held[vector]
                .get(column)
                .store(&mut spilled[vector * L::V::LEN..]));
            return &spilled[..self.frame.view.length];
        }
        self.in_memory(column)
    }

    /// A column, for a task that keeps none in registers.
    #[inline(always)]
    pub fn in_memory(&self, column: Column) -> &[f64] {
        let view = &self.frame.view;
        assert!(L::HELD == 0 && view.present.contains(column));
        // SAFETY: the column is valid for its length, and no sweep can write to it meanwhile.
        unsafe { std::slice::from_raw_parts(view.columns[column.0], view.length) }
    }

    /// Applies `pass` to every vector of experts, and totals its terms. Call it through [`sweep!`].
    #[inline(always)]
    pub fn sweep<T: Terms<L>>(&mut self, pass: impl Fn(&mut At<L>) -> T + Copy + Sync) -> T::Total {
        let frame = self.frame;
        if const { L::TILED } {
            let tile = move |experts: Range<usize>| {
                let input = frame.input.get(experts.start..).unwrap_or_default();
                let frame = Frame { view: frame.view.tile(experts), input, ..frame };
                L::V::enter(
                    #[inline(always)]
                    move || walk(frame, pass),
                )
            };
            threads::reduce(Tiling::new(frame.view.length, TILE), self.threads, &tile, T::merge)
        } else if const { L::HELD == 0 } {
            walk(frame, pass)
        } else {
            let last = L::HELD.saturating_sub(1);
            let real = L::V::first_lanes(frame.view.length - last * L::V::LEN);
            self.held[last].frame = frame;
            let mut terms = pass(&mut self.held[last]).only(real);
            unrolled!(L::HELD.saturating_sub(1), |vector| {
                self.held[vector].frame = frame;
                terms = terms.join(pass(&mut self.held[vector]));
            });
            terms.total()
        }
    }
}

#[inline(always)]
fn walk<L: Layout, T: Terms<L>>(frame: Frame<L>, pass: impl Fn(&mut At<L>) -> T) -> T::Total {
    let (lanes, length) = (L::V::LEN, frame.view.length);
    assert!(length > 0);
    let whole = if L::X::LEN > 1 { length / lanes } else { (length - 1) / lanes };
    let mut at = At::new(frame, 0, false);
    let mut terms = T::neutral();
    for vector in 0..whole {
        at.offset = vector * lanes;
        terms = terms.join(pass(&mut at));
    }
    if const { L::X::LEN == 1 } {
        (at.offset, at.last) = (whole * lanes, true);
        terms = terms.join(pass(&mut at).only(L::V::first_lanes(length - at.offset)));
    }
    terms.total()
}

/// Runs a pass over the experts. The pass copies what it captures, and is inlined.
macro_rules! sweep {
    ($experts:expr, |$at:ident| $pass:expr) => {
        $experts.sweep(
            #[inline(always)]
            move |$at| $pass,
        )
    };
}

pub(crate) use sweep;
