//! The narrow vector interface that all arithmetic is written against. An `f64` is a vector of one.

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

/// Lanes in the widest vector. It is the same on every CPU, and so is the layout of all state.
pub const WIDEST: usize = 8;

/// Room for the lanes of any vector, to carry them past code that is not generic.
pub type Each = [f64; WIDEST];

/// Adding this to a whole number leaves that number in the low bits.
const INTEGERS: f64 = (1u64 << 52) as f64;

/// Unsafe code relies on the number of lanes dividing [`WIDEST`], so only `simd` may add a vector.
pub(super) trait Sealed {}

/// A vector of `f64`.
#[allow(private_bounds)]
pub trait Lanes:
    Sealed
    + Copy
    + Default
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
    type Mask: Copy
        + Send
        + Sync
        + BitAnd<Output = Self::Mask>
        + BitOr<Output = Self::Mask>
        + Not<Output = Self::Mask>;
    type Words: Words;

    /// Runs `work` with this vector's instructions switched on.
    fn enter<T>(work: impl FnOnce() -> T) -> T;

    fn splat(value: f64) -> Self;
    /// The first `LEN` values.
    fn load(values: &[f64]) -> Self;
    fn store(self, values: &mut [f64]);

    /// `self * factor + addend`, fused where the CPU can.
    fn mul_add(self, factor: Self, addend: Self) -> Self;
    fn min(self, other: Self) -> Self;
    fn max(self, other: Self) -> Self;
    fn abs(self) -> Self;
    fn sqrt(self) -> Self;
    fn floor(self) -> Self;

    fn less(self, other: Self) -> Self::Mask;
    fn at_most(self, other: Self) -> Self::Mask;
    fn equals(self, other: Self) -> Self::Mask;
    fn select(mask: Self::Mask, chosen: Self, otherwise: Self) -> Self;
    fn first_lanes(count: usize) -> Self::Mask;
    fn any(mask: Self::Mask) -> bool;
    fn all(mask: Self::Mask) -> bool;

    /// The lanes of the two vectors, taken in turn.
    fn interleave(self, other: Self) -> (Self, Self);
    /// Swaps this vector's odd lanes with the other's even ones.
    fn swap_across(self, other: Self) -> (Self, Self);

    fn sum(self) -> f64;
    fn lowest(self) -> f64;
    fn highest(self) -> f64;

    fn to_bits(self) -> Self::Words;
    fn from_bits(words: Self::Words) -> Self;
    /// The words `first`, `first + step`, `first + 2 step`, ..., wrapping.
    fn counting(first: u64, step: u64) -> Self::Words;

    #[inline(always)]
    fn above(self, limit: f64) -> Self::Mask {
        Self::splat(limit).less(self)
    }

    #[inline(always)]
    fn below(self, limit: f64) -> Self::Mask {
        self.less(Self::splat(limit))
    }

    #[inline(always)]
    fn is(self, value: f64) -> Self::Mask {
        self.equals(Self::splat(value))
    }

    /// Where the lanes are not NaN.
    #[inline(always)]
    fn is_number(self) -> Self::Mask {
        self.equals(self)
    }

    /// `self` where `mask` holds, and `otherwise` elsewhere.
    #[inline(always)]
    fn or_else(self, mask: Self::Mask, otherwise: f64) -> Self {
        Self::select(mask, self, Self::splat(otherwise))
    }

    /// Whole numbers below 2^52, as integers.
    #[inline(always)]
    fn to_whole(self) -> Self::Words {
        (self + INTEGERS).to_bits().and((1 << 52) - 1)
    }

    #[inline(always)]
    fn from_whole(words: Self::Words) -> Self {
        Self::from_bits(words.plus(INTEGERS.to_bits())) - INTEGERS
    }

    #[inline(always)]
    fn from_fn(value: impl Fn(usize) -> f64) -> Self {
        let mut values = [0.0; WIDEST];
        for (lane, slot) in values.iter_mut().enumerate().take(Self::LEN) {
            *slot = value(lane);
        }
        Self::load(&values)
    }

    /// The first `LEN` values, or all of them followed by zeros.
    #[inline(always)]
    fn load_some(values: &[f64]) -> Self {
        if values.len() >= Self::LEN {
            return Self::load(values);
        }
        Self::from_fn(|lane| values.get(lane).copied().unwrap_or(0.0))
    }

    /// Stores as many lanes as fit.
    #[inline(always)]
    fn store_some(self, values: &mut [f64]) {
        if values.len() >= Self::LEN {
            return self.store(values);
        }
        for lane in 0..Self::LEN {
            if let Some(value) = values.get_mut(lane) {
                *value = self.lane(lane);
            }
        }
    }

    #[inline(always)]
    fn each(self) -> Each {
        let mut values = [0.0; WIDEST];
        self.store(&mut values);
        values
    }

    #[inline(always)]
    fn lane(self, lane: usize) -> f64 {
        self.each()[lane]
    }
}

/// A `u64`, or a vector of them, with wrapping arithmetic.
pub trait Words: Copy + Send + Sync {
    fn plus(self, addend: u64) -> Self;
    fn plus_each(self, addends: Self) -> Self;
    fn times(self, factor: u64) -> Self;
    fn xor_each(self, bits: Self) -> Self;
    fn and(self, bits: u64) -> Self;
    fn left(self, places: u32) -> Self;
    fn right(self, places: u32) -> Self;
}

/// Defines one inlined method for each line of the form `name(arguments) -> Type = body;`.
macro_rules! methods {
    ($($name:ident($($arguments:tt)*) -> $output:ty = $body:expr;)*) => {
        $(#[inline(always)] fn $name($($arguments)*) -> $output { $body })*
    };
}
pub(super) use methods;

impl Sealed for f64 {}

impl Lanes for f64 {
    const LEN: usize = 1;
    type Mask = bool;
    type Words = u64;

    #[inline(always)]
    fn enter<T>(work: impl FnOnce() -> T) -> T {
        work()
    }

    methods! {
        splat(value: f64) -> f64 = value;
        load(values: &[f64]) -> f64 = values[0];
        store(self, values: &mut [f64]) -> () = values[0] = self;
        mul_add(self, factor: f64, addend: f64) -> f64 = self * factor + addend;
        min(self, other: f64) -> f64 = if self < other { self } else { other };
        max(self, other: f64) -> f64 = if self > other { self } else { other };
        abs(self) -> f64 = f64::abs(self);
        sqrt(self) -> f64 = f64::sqrt(self);
        floor(self) -> f64 = f64::floor(self);
        less(self, other: f64) -> bool = self < other;
        at_most(self, other: f64) -> bool = self <= other;
        equals(self, other: f64) -> bool = self == other;
        select(mask: bool, chosen: f64, otherwise: f64) -> f64 = if mask { chosen } else { otherwise };
        first_lanes(count: usize) -> bool = count > 0;
        any(mask: bool) -> bool = mask;
        all(mask: bool) -> bool = mask;
        interleave(self, other: f64) -> (f64, f64) = (self, other);
        swap_across(self, other: f64) -> (f64, f64) = (self, other);
        sum(self) -> f64 = self;
        lowest(self) -> f64 = self;
        highest(self) -> f64 = self;
        to_bits(self) -> u64 = f64::to_bits(self);
        from_bits(words: u64) -> f64 = f64::from_bits(words);
        counting(first: u64, _step: u64) -> u64 = first;
    }
}

impl Words for u64 {
    methods! {
        plus(self, addend: u64) -> Self = self.wrapping_add(addend);
        plus_each(self, addends: Self) -> Self = self.wrapping_add(addends);
        times(self, factor: u64) -> Self = self.wrapping_mul(factor);
        xor_each(self, bits: Self) -> Self = self ^ bits;
        and(self, bits: u64) -> Self = self & bits;
        left(self, places: u32) -> Self = self << places;
        right(self, places: u32) -> Self = self >> places;
    }
}
