//! The narrow vector interface that every kernel is written against.

use std::marker::PhantomData;
use std::ops::{Add, BitAnd, Div, Mul, Neg, Sub};

use fearless_simd::prelude::*;

use super::level::Cpu;

/// Lanes in the widest vector. It is the same on every CPU, so sums are taken in the same order.
pub const WIDEST: usize = 8;

const LANE_NUMBERS: [u64; WIDEST] = [0, 1, 2, 3, 4, 5, 6, 7];

/// A vector of `f64`.
pub trait Lanes:
    Copy
    + Send
    + Sync
    + Neg<Output = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Add<f64, Output = Self>
    + Sub<f64, Output = Self>
    + Mul<f64, Output = Self>
    + Div<f64, Output = Self>
{
    const LEN: usize;
    type Mask: Copy + BitAnd<Output = Self::Mask> + std::ops::BitOr<Output = Self::Mask>;
    type Words: Words;

    /// Runs `work` with this vector's instructions switched on.
    fn enter<T>(work: impl FnOnce() -> T) -> T;

    fn splat(value: f64) -> Self;
    fn load(values: &[f64]) -> Self;
    fn store(self, values: &mut [f64]);

    /// `self * factor + addend`, fused where the CPU can.
    fn mul_add(self, factor: Self, addend: Self) -> Self;
    fn min(self, other: Self) -> Self;
    fn max(self, other: Self) -> Self;
    fn abs(self) -> Self;
    fn sqrt(self) -> Self;
    fn floor(self) -> Self;

    fn lt(self, other: Self) -> Self::Mask;
    fn eq(self, other: Self) -> Self::Mask;
    fn select(mask: Self::Mask, chosen: Self, otherwise: Self) -> Self;
    fn first_lanes(count: usize) -> Self::Mask;
    fn any(mask: Self::Mask) -> bool;

    /// The lanes of the two vectors, taken in turn.
    fn interleave(self, other: Self) -> (Self, Self);

    fn sum(self) -> f64;
    fn lowest(self) -> f64;
    fn highest(self) -> f64;

    fn to_bits(self) -> Self::Words;
    fn from_bits(words: Self::Words) -> Self;
    /// The words `first`, `first + step`, `first + 2 step`, ..., wrapping.
    fn counting(first: u64, step: u64) -> Self::Words;

    #[inline(always)]
    fn above(self, limit: f64) -> Self::Mask {
        Self::splat(limit).lt(self)
    }

    #[inline(always)]
    fn below(self, limit: f64) -> Self::Mask {
        self.lt(Self::splat(limit))
    }

    /// `self` where `mask` holds, and `otherwise` elsewhere.
    #[inline(always)]
    fn or_else(self, mask: Self::Mask, otherwise: f64) -> Self {
        Self::select(mask, self, Self::splat(otherwise))
    }

    /// The first `LEN` values, or all of them followed by zeros.
    #[inline(always)]
    fn load_some(values: &[f64]) -> Self {
        if values.len() >= Self::LEN {
            return Self::load(&values[..Self::LEN]);
        }
        let padded: [f64; WIDEST] = std::array::from_fn(|lane| values.get(lane).copied().unwrap_or(0.0));
        Self::load(&padded[..Self::LEN])
    }

    /// Stores as many lanes as fit.
    #[inline(always)]
    fn store_some(self, values: &mut [f64]) {
        if values.len() >= Self::LEN {
            return self.store(&mut values[..Self::LEN]);
        }
        for lane in 0..Self::LEN {
            if let Some(value) = values.get_mut(lane) {
                *value = self.lane(lane);
            }
        }
    }

    #[inline(always)]
    fn lane(self, lane: usize) -> f64 {
        let mut values = [0.0; WIDEST];
        self.store(&mut values[..Self::LEN]);
        values[lane]
    }
}

/// A `u64`, or a vector of them, with wrapping arithmetic.
pub trait Words: Copy {
    fn plus(self, addend: u64) -> Self;
    fn times(self, factor: u64) -> Self;
    fn xor(self, bits: u64) -> Self;
    fn and(self, bits: u64) -> Self;
    fn left(self, places: u32) -> Self;
    fn right(self, places: u32) -> Self;
    /// `self ^ (self >> places)`.
    fn fold(self, places: u32) -> Self;
}

/// A vector for the CPU level `C`. Only the dispatch macros name this type, once they have
/// detected that level, which is why kernels need not carry a token.
#[derive(Clone, Copy)]
pub struct Pack<C, V>(V, PhantomData<C>);

#[inline(always)]
fn pack<C, V>(vector: V) -> Pack<C, V> {
    Pack(vector, PhantomData)
}

/// Defines one inlined method for each line of the form `name(arguments) -> Type = body;`.
macro_rules! methods {
    ($($name:ident($($arguments:tt)*) -> $output:ty = $body:expr;)*) => {
        $(#[inline(always)] fn $name($($arguments)*) -> $output { $body })*
    };
}

macro_rules! operators {
    ($($name:ident $method:ident),*) => {$(
        impl<C: Cpu, V: SimdFloat<C, Element = f64>> $name for Pack<C, V> {
            type Output = Self;
            methods! { $method(self, other: Self) -> Self = pack(self.0.$method(other.0)); }
        }
        impl<C: Cpu, V: SimdFloat<C, Element = f64>> $name<f64> for Pack<C, V> {
            type Output = Self;
            methods! { $method(self, other: f64) -> Self = pack(self.0.$method(other)); }
        }
    )*};
}
operators!(Add add, Sub sub, Mul mul, Div div);

impl<C: Cpu, V: SimdFloat<C, Element = f64>> Neg for Pack<C, V> {
    type Output = Self;
    methods! { neg(self) -> Self = pack(-self.0); }
}

impl<C: Cpu, V: SimdFloat<C, Element = f64>> Lanes for Pack<C, V> {
    const LEN: usize = V::LEN;
    type Mask = V::Mask;
    type Words = Pack<C, V::Bits>;

    #[inline(always)]
    fn enter<T>(work: impl FnOnce() -> T) -> T {
        C::TOKEN.vectorize(work)
    }

    methods! {
        splat(value: f64) -> Self = pack(V::splat(C::TOKEN, value));
        load(values: &[f64]) -> Self = pack(V::from_slice(C::TOKEN, values));
        store(self, values: &mut [f64]) -> () = self.0.store_slice(values);
        mul_add(self, factor: Self, addend: Self) -> Self = pack(self.0.mul_add(factor.0, addend.0));
        min(self, other: Self) -> Self = pack(self.0.min(other.0));
        max(self, other: Self) -> Self = pack(self.0.max(other.0));
        abs(self) -> Self = pack(self.0.abs());
        sqrt(self) -> Self = pack(self.0.sqrt());
        floor(self) -> Self = pack(self.0.floor());
        lt(self, other: Self) -> V::Mask = self.0.simd_lt(other.0);
        eq(self, other: Self) -> V::Mask = self.0.simd_eq(other.0);
        select(mask: V::Mask, chosen: Self, otherwise: Self) -> Self = pack(mask.select(chosen.0, otherwise.0));
        first_lanes(count: usize) -> V::Mask = V::Mask::from_bitmask(C::TOKEN, (1 << count) - 1);
        any(mask: V::Mask) -> bool = mask.any_true();
        interleave(self, other: Self) -> (Self, Self) = (pack(self.0.zip_low(other.0)), pack(self.0.zip_high(other.0)));
        sum(self) -> f64 = self.0.reduce_sum();
        lowest(self) -> f64 = self.0.reduce_min();
        highest(self) -> f64 = self.0.reduce_max();
        to_bits(self) -> Self::Words = pack(self.0.to_bits());
        from_bits(words: Self::Words) -> Self = pack(V::from_bits(words.0));
        counting(first: u64, step: u64) -> Self::Words =
            pack(V::Bits::from_slice(C::TOKEN, &LANE_NUMBERS[..V::LEN]) * step + first);
    }
}

impl<C: Cpu, W: SimdInt<C, Element = u64>> Words for Pack<C, W> {
    methods! {
        plus(self, addend: u64) -> Self = pack(self.0 + addend);
        times(self, factor: u64) -> Self = pack(self.0 * factor);
        xor(self, bits: u64) -> Self = pack(self.0 ^ bits);
        and(self, bits: u64) -> Self = pack(self.0 & bits);
        left(self, places: u32) -> Self = pack(self.0 << places);
        right(self, places: u32) -> Self = pack(self.0 >> places);
        fold(self, places: u32) -> Self = pack(self.0 ^ (self.0 >> places));
    }
}

impl Words for u64 {
    methods! {
        plus(self, addend: u64) -> Self = self.wrapping_add(addend);
        times(self, factor: u64) -> Self = self.wrapping_mul(factor);
        xor(self, bits: u64) -> Self = self ^ bits;
        and(self, bits: u64) -> Self = self & bits;
        left(self, places: u32) -> Self = self << places;
        right(self, places: u32) -> Self = self >> places;
        fold(self, places: u32) -> Self = self ^ (self >> places);
    }
}
