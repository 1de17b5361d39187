//! What a sweep gathers over each learner's experts: sums, extremes, and tuples of them.

use super::layout::{Layout, Mask};
use crate::simd::Lanes;

/// One vector's contribution to a sweep's result.
pub trait Terms<L: Layout>: Copy {
    type Total: Copy + Send;

    /// The terms that change no total.
    fn neutral() -> Self;
    /// Makes the lanes outside `mask` neutral.
    fn only(self, mask: Mask<L::V>) -> Self;
    fn join(self, other: Self) -> Self;
    fn total(self) -> Self::Total;
    fn merge(left: Self::Total, right: Self::Total) -> Self::Total;
}

macro_rules! plain_terms {
    ($($name:ident: $neutral:expr, $join:path, $total:ident;)*) => {$(
        #[derive(Clone, Copy)]
        pub struct $name<V>(pub V);

        impl<L: Layout> Terms<L> for $name<L::V> {
            type Total = L::X;
            #[inline(always)]
            fn neutral() -> Self { Self(L::V::splat($neutral)) }
            #[inline(always)]
            fn only(self, mask: Mask<L::V>) -> Self { Self(self.0.or_else(mask, $neutral)) }
            #[inline(always)]
            fn join(self, other: Self) -> Self { Self($join(self.0, other.0)) }
            #[inline(always)]
            fn total(self) -> L::X { L::$total(self.0) }
            #[inline(always)]
            fn merge(left: L::X, right: L::X) -> L::X { $join(left, right) }
        }
    )*};
}

plain_terms! {
    Sum: -0.0, std::ops::Add::add, sum;
    Min: f64::INFINITY, Lanes::min, lowest;
    Max: f64::NEG_INFINITY, Lanes::max, highest;
}

/// A sum of products, each of which is fused with its addition.
#[derive(Clone, Copy)]
pub struct Dot<V>(pub V, pub V);

impl<L: Layout> Terms<L> for Dot<L::V> {
    type Total = L::X;

    #[inline(always)]
    fn neutral() -> Self {
        Self(L::V::splat(-0.0), L::V::splat(1.0))
    }

    #[inline(always)]
    fn only(self, mask: Mask<L::V>) -> Self {
        Self((self.0 * self.1).or_else(mask, -0.0), L::V::splat(1.0))
    }

    #[inline(always)]
    fn join(self, other: Self) -> Self {
        // In a running total the second factor is 1, and the compiler drops it.
        Self(other.0.mul_add(other.1, self.0 * self.1), L::V::splat(1.0))
    }

    #[inline(always)]
    fn total(self) -> L::X {
        L::sum(self.0 * self.1)
    }

    #[inline(always)]
    fn merge(left: L::X, right: L::X) -> L::X {
        left + right
    }
}

/// Whether a condition holds for any expert.
#[derive(Clone, Copy)]
pub struct Any<M>(pub M);

impl<L: Layout> Terms<L> for Any<Mask<L::V>> {
    type Total = Mask<L::X>;

    #[inline(always)]
    fn neutral() -> Self {
        Self(L::V::first_lanes(0))
    }

    #[inline(always)]
    fn only(self, mask: Mask<L::V>) -> Self {
        Self(self.0 & mask)
    }

    #[inline(always)]
    fn join(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    #[inline(always)]
    fn total(self) -> Self::Total {
        L::any(self.0)
    }

    #[inline(always)]
    fn merge(left: Self::Total, right: Self::Total) -> Self::Total {
        left | right
    }
}

/// The keys that come first in dictionary order.
#[derive(Clone, Copy)]
pub struct First<V, const KEYS: usize>(pub [V; KEYS]);

#[inline(always)]
fn first_of<V: Lanes, const KEYS: usize>(mut ours: [V; KEYS], theirs: [V; KEYS]) -> [V; KEYS] {
    let mut beaten = theirs[KEYS - 1].less(ours[KEYS - 1]);
    for key in (0..KEYS - 1).rev() {
        beaten = theirs[key].less(ours[key]) | (theirs[key].equals(ours[key]) & beaten);
    }
    ours[0] = ours[0].min(theirs[0]);
    for key in 1..KEYS {
        ours[key] = V::select(beaten, theirs[key], ours[key]);
    }
    ours
}

impl<L: Layout, const KEYS: usize> Terms<L> for First<L::V, KEYS> {
    type Total = [L::X; KEYS];

    #[inline(always)]
    fn neutral() -> Self {
        Self([L::V::splat(f64::INFINITY); KEYS])
    }

    #[inline(always)]
    fn only(mut self, mask: Mask<L::V>) -> Self {
        for key in &mut self.0 {
            *key = key.or_else(mask, f64::INFINITY);
        }
        self
    }

    #[inline(always)]
    fn join(self, other: Self) -> Self {
        Self(first_of(self.0, other.0))
    }

    #[inline(always)]
    fn total(mut self) -> Self::Total {
        let mut first = [L::X::splat(0.0); KEYS];
        for (key, first) in first.iter_mut().enumerate() {
            *first = L::lowest(self.0[key]);
            if const { L::X::LEN == 1 } {
                self = Terms::<L>::only(self, self.0[key].equals(L::spread(*first)));
            }
        }
        first
    }

    #[inline(always)]
    fn merge(left: Self::Total, right: Self::Total) -> Self::Total {
        first_of(left, right)
    }
}

macro_rules! tuple_terms {
    ($($name:ident $index:tt),*) => {
        #[allow(unused_variables, clippy::unused_unit)]
        impl<L: Layout, $($name: Terms<L>),*> Terms<L> for ($($name,)*) {
            type Total = ($($name::Total,)*);
            #[inline(always)]
            fn neutral() -> Self { ($($name::neutral(),)*) }
            #[inline(always)]
            fn only(self, mask: Mask<L::V>) -> Self { ($(self.$index.only(mask),)*) }
            #[inline(always)]
            fn join(self, other: Self) -> Self { ($(self.$index.join(other.$index),)*) }
            #[inline(always)]
            fn total(self) -> Self::Total { ($(self.$index.total(),)*) }
            #[inline(always)]
            fn merge(left: Self::Total, right: Self::Total) -> Self::Total {
                ($($name::merge(left.$index, right.$index),)*)
            }
        }
    };
}

tuple_terms!();
tuple_terms!(A 0, B 1);
tuple_terms!(A 0, B 1, C 2);
tuple_terms!(A 0, B 1, C 2, D 3);
