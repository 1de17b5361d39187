//! What the lanes of a vector hold, and where the columns are kept.

use std::marker::PhantomData;
use std::ops::{Add, Div, Mul, Sub};

use crate::simd::Lanes;

/// The most experts that one sweep takes without tiles: 32 kB a column, enough to hide a tile's set-up.
pub const TILE: usize = 4096;
/// The most vectors of each column that are kept in registers.
pub(super) const MOST_HELD: usize = 4;

/// Unsafe code relies on a layout's constants.
trait Sealed {}

#[allow(private_bounds)]
pub trait Layout: Sealed + Copy {
    /// A value for each expert at hand. It can be combined with an `X` as it is.
    type V: Lanes
        + Add<Self::X, Output = Self::V>
        + Sub<Self::X, Output = Self::V>
        + Mul<Self::X, Output = Self::V>
        + Div<Self::X, Output = Self::V>;
    /// A value for each learner.
    type X: Lanes;
    /// How many vectors of each column stay in registers; 0 leaves the columns in memory.
    const HELD: usize = 0;
    const TILED: bool = false;

    /// Gives each expert their learner's value.
    fn spread(value: Self::X) -> Self::V;
    /// `chosen` for the experts of these learners.
    fn select(learners: Mask<Self::X>, chosen: Self::V, otherwise: Self::V) -> Self::V;
    // Each learner's result over their experts in a vector.
    fn sum(values: Self::V) -> Self::X;
    fn lowest(values: Self::V) -> Self::X;
    fn highest(values: Self::V) -> Self::X;
    fn any(mask: <Self::V as Lanes>::Mask) -> Mask<Self::X>;
}

/// A truth for each lane of `X`.
pub type Mask<X> = <X as Lanes>::Mask;

/// One learner, whose experts fill the lanes.
#[derive(Clone, Copy)]
pub(super) struct Alone<V, const HELD: usize, const TILED: bool>(PhantomData<V>);

/// One learner in each lane, and one expert to a vector.
#[derive(Clone, Copy)]
pub(super) struct SideBySide<V>(PhantomData<V>);

impl<V, const HELD: usize, const TILED: bool> Sealed for Alone<V, HELD, TILED> {}
impl<V> Sealed for SideBySide<V> {}

macro_rules! reductions {
    ($($name:ident($($argument:ident: $kind:ty),*) -> $output:ty = $body:expr;)*) => {
        $(#[inline(always)] fn $name($($argument: $kind),*) -> $output { $body })*
    };
}

impl<V: Lanes, const HELD: usize, const TILED: bool> Layout for Alone<V, HELD, TILED> {
    type V = V;
    type X = f64;
    const HELD: usize = HELD;
    const TILED: bool = TILED;

    reductions! {
        spread(value: f64) -> V = V::splat(value);
        select(learner: bool, chosen: V, otherwise: V) -> V = if learner { chosen } else { otherwise };
        sum(values: V) -> f64 = values.sum();
        lowest(values: V) -> f64 = values.lowest();
        highest(values: V) -> f64 = values.highest();
        any(mask: V::Mask) -> bool = V::any(mask);
    }
}

impl<V: Lanes> Layout for SideBySide<V> {
    type V = V;
    type X = V;

    reductions! {
        spread(value: V) -> V = value;
        select(learners: V::Mask, chosen: V, otherwise: V) -> V = V::select(learners, chosen, otherwise);
        sum(values: V) -> V = values;
        lowest(values: V) -> V = values;
        highest(values: V) -> V = values;
        any(mask: V::Mask) -> V::Mask = mask;
    }
}

/// A loop up to a small constant, written out: one variable index would keep all held vectors in memory.
macro_rules! unrolled {
    ($count:expr, |$index:ident| $body:expr) => {
        const { assert!($count <= 12) };
        $crate::sweep::unrolled!($count, $index in [0 1 2 3 4 5 6 7 8 9 10 11], $body);
    };
    ($count:expr, $index:ident in [$($number:literal)*], $body:expr) => {
        $(#[allow(unconditional_panic, clippy::out_of_bounds_indexing)]
        if const { $number < $count } {
            let $index: usize = $number;
            $body;
        })*
    };
}
pub(crate) use unrolled;
