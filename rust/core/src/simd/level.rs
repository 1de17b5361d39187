//! Chooses the instruction set at run time.

use std::marker::PhantomData;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

#[cfg(target_arch = "aarch64")]
use fearless_simd::Neon as Baseline;
#[cfg(target_arch = "x86_64")]
use fearless_simd::{Avx2, Avx512, Sse2 as Baseline};
use fearless_simd::{f64x2, f64x4, f64x8};

use super::lanes::Lanes;
use super::pack::{Pack, Proof};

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

/// The vectors of one level, by their number of lanes.
pub trait Cpu {
    type Two: Lanes;
    type Four: Lanes;
    type Eight: Lanes;
    /// The best for a loop over memory. Where eight take two registers, too few are left for constants.
    type Usual: Lanes;
    /// Whether its registers have room for a few columns. Code that tries takes long to build.
    const IS_ROOMY: bool;
}

/// Private, so that [`dispatch`] is the only way to a vector.
#[derive(Clone, Copy)]
struct Detected<S>(PhantomData<S>);

macro_rules! cpus {
    ($($simd:ty: usual $usual:ident, roomy $is_roomy:expr;)*) => {$(
        impl Proof for Detected<$simd> {
            type Simd = $simd;
            // SAFETY: only `dispatch` names this type, and only for a level that the CPU has.
            const TOKEN: $simd = unsafe { <$simd>::assume_supported() };
        }

        impl Cpu for Detected<$simd> {
            type Two = Pack<Self, f64x2<$simd>>;
            type Four = Pack<Self, f64x4<$simd>>;
            type Eight = Pack<Self, f64x8<$simd>>;
            type Usual = Self::$usual;
            const IS_ROOMY: bool = $is_roomy;
        }
    )*};
}
cpus!(Baseline: usual Four, roomy cfg!(target_arch = "aarch64"););
#[cfg(target_arch = "x86_64")]
cpus!(Avx2: usual Four, roomy true; Avx512: usual Eight, roomy true;);

/// Work that is compiled for each level. It switches the instructions on with [`Lanes::enter`].
pub trait Job {
    type Output;
    fn run<C: Cpu>(self) -> Self::Output;
}

#[inline(always)]
pub fn dispatch<J: Job>(job: J) -> J::Output {
    match Level::current() {
        Level::Baseline => job.run::<Detected<Baseline>>(),
        #[cfg(target_arch = "x86_64")]
        Level::Avx2 => job.run::<Detected<Avx2>>(),
        #[cfg(target_arch = "x86_64")]
        Level::Avx512 => job.run::<Detected<Avx512>>(),
    }
}

/// Calls a function that is generic over a vector, with the current level's. The arguments and the
/// result are spelt with their types, as in `vectorized!(sum::<Eight>(values: &[f64]) -> f64)`.
macro_rules! vectorized {
    ($function:ident::<$vector:ident $(, $generic:ident: $bound:path)*>($($argument:ident: $kind:ty),* $(,)?) $(-> $output:ty)?) => {{
        struct Call<Generics, Arguments>(std::marker::PhantomData<Generics>, Arguments);

        impl<$($generic: $bound),*> $crate::simd::Job for Call<($($generic,)*), ($($kind,)*)> {
            #[allow(unused_parens)]
            type Output = ($($output)?);

            #[inline(always)]
            fn run<C: $crate::simd::Cpu>(self) -> Self::Output {
                let ($($argument,)*) = self.1;
                <C::$vector as $crate::simd::Lanes>::enter(
                    #[inline(always)]
                    move || $function::<C::$vector $(, $generic)*>($($argument),*),
                )
            }
        }
        $crate::simd::dispatch(Call::<($($generic,)*), ($($kind,)*)>(std::marker::PhantomData, ($($argument,)*)))
    }};
}

/// As [`vectorized!`], for a function that is generic over a value for each of `$lanes` learners.
macro_rules! for_lanes {
    ($lanes:expr, $function:ident($($argument:ident: $kind:ty),* $(,)?) $(-> $output:ty)?) => {
        if $lanes == 1 {
            $function::<f64>($($argument),*)
        } else {
            $crate::simd::vectorized!($function::<Eight>($($argument: $kind),*) $(-> $output)?)
        }
    };
}
pub(crate) use {for_lanes, vectorized};
