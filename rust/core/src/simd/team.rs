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

use super::at::Frame;
use super::shape::{MOST_HELD, SWEEP_TILE, unrolled};
use super::terms::Terms;
use super::{At, Column, Lanes, Rows, Shape, View, WIDEST};
use crate::threads::{self, Tiling};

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

    /// Makes a row from outside the block the present one.
    #[inline(always)]
    pub fn show(&mut self, row: &'a [f64]) {
        self.frame.input = row;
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

pub(crate) use sweep;
