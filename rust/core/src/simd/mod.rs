//! Vectors of floats, and the choice of an instruction set for them.
//!
//! Code is written once over [`Lanes`] and compiled for each CPU level. All that runs below
//! [`dispatch`] must be `#[inline(always)]`: a function that is not inlined loses the level's instructions.
#![allow(unsafe_code)]

mod lanes;
mod level;
pub(crate) mod math;
mod pack;

pub(crate) use lanes::{Each, Lanes, WIDEST, Words};
pub use level::Level;
pub(crate) use level::{Cpu, Job, dispatch, for_lanes, vectorized};
pub(crate) use math::{exp, ln};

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
