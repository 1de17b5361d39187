//! The real vectors, from `fearless_simd`.

use std::marker::PhantomData;
use std::ops::{Add, Div, Mul, Neg, Sub};

use fearless_simd::prelude::*;

use super::lanes::{Lanes, Sealed, WIDEST, Words, methods};

const LANE_NUMBERS: [u64; WIDEST] = [0, 1, 2, 3, 4, 5, 6, 7];

/// A type that exists only in code for which its instruction set was detected.
pub(super) trait Proof: Copy + Send + Sync {
    type Simd: Simd;
    const TOKEN: Self::Simd;
}

/// With the proof in its type, a vector need not be handed a token.
#[derive(Clone, Copy)]
pub(super) struct Pack<P, V>(V, PhantomData<P>);

#[inline(always)]
fn pack<P, V>(vector: V) -> Pack<P, V> {
    Pack(vector, PhantomData)
}

macro_rules! operators {
    ($($name:ident $method:ident),*) => {$(
        impl<P: Proof, V: SimdFloat<P::Simd, Element = f64>> $name for Pack<P, V> {
            type Output = Self;
            methods! { $method(self, other: Self) -> Self = pack(self.0.$method(other.0)); }
        }
        impl<P: Proof, V: SimdFloat<P::Simd, Element = f64>> $name<f64> for Pack<P, V> {
            type Output = Self;
            methods! { $method(self, other: f64) -> Self = pack(self.0.$method(other)); }
        }
    )*};
}
operators!(Add add, Sub sub, Mul mul, Div div);

impl<P: Proof, V: SimdFloat<P::Simd, Element = f64>> Neg for Pack<P, V> {
    type Output = Self;
    methods! { neg(self) -> Self = pack(-self.0); }
}

impl<P: Proof, V: SimdFloat<P::Simd, Element = f64>> Default for Pack<P, V> {
    methods! { default() -> Self = Self::splat(0.0); }
}

impl<P, V> Sealed for Pack<P, V> {}

impl<P: Proof, V: SimdFloat<P::Simd, Element = f64>> Lanes for Pack<P, V> {
    const LEN: usize = {
        assert!(WIDEST.is_multiple_of(V::LEN));
        V::LEN
    };
    type Mask = V::Mask;
    type Words = Pack<P, V::Bits>;

    #[inline(always)]
    fn enter<T>(work: impl FnOnce() -> T) -> T {
        P::TOKEN.vectorize(work)
    }

    methods! {
        splat(value: f64) -> Self = pack(V::splat(P::TOKEN, value));
        load(values: &[f64]) -> Self = pack(V::from_slice(P::TOKEN, &values[..V::LEN]));
        store(self, values: &mut [f64]) -> () = self.0.store_slice(&mut values[..V::LEN]);
        mul_add(self, factor: Self, addend: Self) -> Self = pack(self.0.mul_add(factor.0, addend.0));
        min(self, other: Self) -> Self = pack(self.0.min(other.0));
        max(self, other: Self) -> Self = pack(self.0.max(other.0));
        abs(self) -> Self = pack(self.0.abs());
        sqrt(self) -> Self = pack(self.0.sqrt());
        floor(self) -> Self = pack(self.0.floor());
        less(self, other: Self) -> V::Mask = self.0.simd_lt(other.0);
        at_most(self, other: Self) -> V::Mask = self.0.simd_le(other.0);
        equals(self, other: Self) -> V::Mask = self.0.simd_eq(other.0);
        select(mask: V::Mask, chosen: Self, otherwise: Self) -> Self = pack(mask.select(chosen.0, otherwise.0));
        first_lanes(count: usize) -> V::Mask = V::Mask::from_bitmask(P::TOKEN, (1 << count) - 1);
        any(mask: V::Mask) -> bool = mask.any_true();
        all(mask: V::Mask) -> bool = mask.all_true();
        interleave(self, other: Self) -> (Self, Self) = (pack(self.0.zip_low(other.0)), pack(self.0.zip_high(other.0)));
        swap_across(self, other: Self) -> (Self, Self) = {
            let even = V::Mask::from_bitmask(P::TOKEN, 0b0101_0101);
            let (ours, theirs) = (self.0.slide_within_blocks::<1>(self.0), other.0.slide_within_blocks::<1>(other.0));
            (pack(even.select(self.0, theirs)), pack(even.select(ours, other.0)))
        };
        sum(self) -> f64 = self.0.reduce_sum();
        lowest(self) -> f64 = self.0.reduce_min();
        highest(self) -> f64 = self.0.reduce_max();
        to_bits(self) -> Self::Words = pack(self.0.bitcast());
        from_bits(words: Self::Words) -> Self = pack(words.0.bitcast());
        counting(first: u64, step: u64) -> Self::Words =
            pack(V::Bits::from_slice(P::TOKEN, &LANE_NUMBERS[..V::LEN]) * step + first);
    }
}

impl<P: Proof, W: SimdInt<P::Simd, Element = u64>> Words for Pack<P, W> {
    methods! {
        plus(self, addend: u64) -> Self = pack(self.0 + addend);
        plus_each(self, addends: Self) -> Self = pack(self.0 + addends.0);
        times(self, factor: u64) -> Self = pack(self.0 * factor);
        xor_each(self, bits: Self) -> Self = pack(self.0 ^ bits.0);
        and(self, bits: u64) -> Self = pack(self.0 & bits);
        left(self, places: u32) -> Self = pack(self.0 << places);
        right(self, places: u32) -> Self = pack(self.0 >> places);
    }
}
