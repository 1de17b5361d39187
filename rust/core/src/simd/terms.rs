//! What a sweep gathers over the experts: sums, extremes, and tuples of them.

use super::Lanes;

/// One vector's contribution to a sweep's result.
pub trait Terms<V: Lanes>: Copy {
    type Total: Copy + Send;

    /// The terms that change no total.
    fn neutral() -> Self;
    /// Makes the lanes outside `mask` neutral.
    fn only(self, mask: V::Mask) -> Self;
    fn join(self, other: Self) -> Self;
    fn total(self) -> Self::Total;
    fn merge(left: Self::Total, right: Self::Total) -> Self::Total;
}

macro_rules! scalar_terms {
    ($($name:ident: $neutral:expr, $join:path, $total:path, $merge:path;)*) => {$(
        #[derive(Clone, Copy)]
        pub struct $name<V>(pub V);

        impl<V: Lanes> Terms<V> for $name<V> {
            type Total = f64;
            #[inline(always)]
            fn neutral() -> Self { Self(V::splat($neutral)) }
            #[inline(always)]
            fn only(self, mask: V::Mask) -> Self { Self(self.0.or_else(mask, $neutral)) }
            #[inline(always)]
            fn join(self, other: Self) -> Self { Self($join(self.0, other.0)) }
            #[inline(always)]
            fn total(self) -> f64 { $total(self.0) }
            #[inline(always)]
            fn merge(left: f64, right: f64) -> f64 { $merge(left, right) }
        }
    )*};
}

scalar_terms! {
    Sum: -0.0, std::ops::Add::add, V::sum, std::ops::Add::add;
    Min: f64::INFINITY, V::min, V::lowest, f64::min;
    Max: f64::NEG_INFINITY, V::max, V::highest, f64::max;
}

/// Whether a condition holds for any expert.
#[derive(Clone, Copy)]
pub struct Any<V: Lanes>(pub V::Mask);

impl<V: Lanes> Terms<V> for Any<V> {
    type Total = bool;

    #[inline(always)]
    fn neutral() -> Self {
        Self(V::first_lanes(0))
    }

    #[inline(always)]
    fn only(self, mask: V::Mask) -> Self {
        Self(self.0 & mask)
    }

    #[inline(always)]
    fn join(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    #[inline(always)]
    fn total(self) -> bool {
        V::any(self.0)
    }

    #[inline(always)]
    fn merge(left: bool, right: bool) -> bool {
        left || right
    }
}

/// The keys that come first in dictionary order.
#[derive(Clone, Copy)]
pub struct First<V, const KEYS: usize>(pub [V; KEYS]);

impl<V: Lanes, const KEYS: usize> Terms<V> for First<V, KEYS> {
    type Total = [f64; KEYS];

    #[inline(always)]
    fn neutral() -> Self {
        Self([V::splat(f64::INFINITY); KEYS])
    }

    #[inline(always)]
    fn only(mut self, mask: V::Mask) -> Self {
        for key in &mut self.0 {
            *key = key.or_else(mask, f64::INFINITY);
        }
        self
    }

    #[inline(always)]
    fn join(mut self, other: Self) -> Self {
        let mut wins = other.0[KEYS - 1].lt(self.0[KEYS - 1]);
        for key in (0..KEYS - 1).rev() {
            wins = other.0[key].lt(self.0[key]) | (other.0[key].eq(self.0[key]) & wins);
        }
        self.0[0] = self.0[0].min(other.0[0]);
        for key in 1..KEYS {
            self.0[key] = V::select(wins, other.0[key], self.0[key]);
        }
        self
    }

    #[inline(always)]
    fn total(mut self) -> [f64; KEYS] {
        let mut first = [0.0; KEYS];
        for (key, first) in first.iter_mut().enumerate() {
            *first = self.0[key].lowest();
            self = self.only(self.0[key].eq(V::splat(*first)));
        }
        first
    }

    #[inline(always)]
    fn merge(left: [f64; KEYS], right: [f64; KEYS]) -> [f64; KEYS] {
        if right < left { right } else { left }
    }
}

macro_rules! tuple_terms {
    ($($name:ident $index:tt),*) => {
        #[allow(unused_variables, clippy::unused_unit)]
        impl<V: Lanes, $($name: Terms<V>),*> Terms<V> for ($($name,)*) {
            type Total = ($($name::Total,)*);
            #[inline(always)]
            fn neutral() -> Self { ($($name::neutral(),)*) }
            #[inline(always)]
            fn only(self, mask: V::Mask) -> Self { ($(self.$index.only(mask),)*) }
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
