//! Chooses the instruction set at run time.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use fearless_simd::{Simd, f64x2, f64x4, f64x8};

use super::lanes::Pack;

/// An instruction set that kernels are compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// What every CPU of the target has: SSE2 on x86-64, NEON on aarch64.
    Baseline,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

/// The levels that this CPU has, best first.
static AVAILABLE: LazyLock<Vec<Level>> = LazyLock::new(|| {
    let levels = [
        #[cfg(target_arch = "x86_64")]
        fearless_simd::Level::new().as_avx512().map(|_| Level::Avx512),
        #[cfg(target_arch = "x86_64")]
        fearless_simd::Level::new().as_avx2().map(|_| Level::Avx2),
        Some(Level::Baseline),
    ];
    levels.into_iter().flatten().collect()
});
static CHOSEN: AtomicUsize = AtomicUsize::new(0);

impl Level {
    pub fn available() -> &'static [Level] {
        &AVAILABLE
    }

    #[inline]
    pub fn current() -> Level {
        AVAILABLE[CHOSEN.load(Ordering::Relaxed)]
    }

    /// Makes the whole process use this level, if the CPU has it. For tests and benchmarks.
    pub fn activate(self) {
        if let Some(rank) = AVAILABLE.iter().position(|&level| level == self) {
            CHOSEN.store(rank, Ordering::Relaxed);
        }
    }
}

/// A level as a type.
pub trait Cpu: Simd {
    /// Holding the token is harmless. Vectors use it only inside `for_level!`.
    const TOKEN: Self;
}

#[cfg(target_arch = "aarch64")]
pub use fearless_simd::Neon as Baseline;
#[cfg(target_arch = "x86_64")]
pub use fearless_simd::{Avx2, Avx512, Sse2 as Baseline};

macro_rules! cpus {
    ($($cpu:ty),*) => {$(
        // SAFETY: `for_level!` is the only code that names a `Cpu`, and it names one that was detected.
        impl Cpu for $cpu { const TOKEN: Self = unsafe { Self::assume_supported() }; }
    )*};
}
cpus!(Baseline);
#[cfg(target_arch = "x86_64")]
cpus!(Avx2, Avx512);

pub type Two<C> = Pack<C, f64x2<C>>;
pub type Four<C> = Pack<C, f64x4<C>>;
pub type Eight<C> = Pack<C, f64x8<C>>;

/// Evaluates the body with `$cpu` naming the current level's type.
macro_rules! for_level {
    (|$cpu:ident| $body:expr) => {{
        use $crate::simd::level::{self, Level};
        match Level::current() {
            Level::Baseline => {
                type $cpu = level::Baseline;
                $body
            }
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => {
                type $cpu = level::Avx2;
                $body
            }
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => {
                type $cpu = level::Avx512;
                $body
            }
        }
    }};
}

/// Evaluates the body on the current level, with `$lanes` naming its widest vector, or the one given.
macro_rules! vectorized {
    (|$lanes:ident| $body:expr) => {
        $crate::simd::vectorized!(Eight, |$lanes| $body)
    };
    ($width:ident, |$lanes:ident| $body:expr) => {
        $crate::simd::level::for_level!(|C| {
            type $lanes = $crate::simd::level::$width<C>;
            <$lanes as $crate::simd::Lanes>::enter(
                #[inline(always)]
                || $body,
            )
        })
    };
}

pub(crate) use {for_level, vectorized};
