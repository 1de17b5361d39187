//! Everything that knows about vectors. With `threads/crew.rs`, it has all the unsafe code in this crate.
//!
//! Code is written once over [`Lanes`] and compiled for each CPU level. All that runs below
//! [`vectorized!`] or [`with_team!`] must be `#[inline(always)]`: a function that is not inlined
//! loses the level's instructions.
#![allow(unsafe_code)]

mod at;
pub(crate) mod lanes;
pub(crate) mod level;
pub(crate) mod math;
pub(crate) mod shape;
mod team;
pub(crate) mod terms;
pub(crate) mod view;

pub(crate) use at::At;
pub(crate) use lanes::{Lanes, WIDEST, Words};
pub(crate) use level::vectorized;
pub(crate) use math::{exp, ln};
pub(crate) use shape::{Shape, in_memory, with_team};
pub(crate) use team::{Team, sweep};
pub(crate) use terms::{Any, First, Max, Min, Sum};
pub(crate) use view::{Column, Rows, View};

/// Asks for a cache line that a later block will read. Any address will do.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and SSE is part of x86-64.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(address.cast());
    }
    let _ = address;
}

/// Marks a branch as rare, so that the CPU predicts it instead of waiting for its condition.
#[cold]
#[inline]
pub(crate) fn rarely() {
    // Opaque to the compiler, which would otherwise turn a short branch into a select.
    std::hint::black_box(());
}
