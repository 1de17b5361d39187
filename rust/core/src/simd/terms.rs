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

/// The lowest score, and the highest priority among those who have it.
#[derive(Clone, Copy)]
pub struct Best<V> {
    pub score: V,
    pub priority: V,
}

impl<V: Lanes> Terms<V> for Best<V> {
    type Total = Best<f64>;

    #[inline(always)]
    fn neutral() -> Self {
        Self { score: V::splat(f64::INFINITY), priority: V::splat(f64::NEG_INFINITY) }
    }

    #[inline(always)]
    fn only(self, mask: V::Mask) -> Self {
        Self {
            score: self.score.or_else(mask, f64::INFINITY),
            priority: self.priority.or_else(mask, f64::NEG_INFINITY),
        }
    }

    #[inline(always)]
    fn join(self, other: Self) -> Self {
        let wins =
            other.score.lt(self.score) | (other.score.eq(self.score) & self.priority.lt(other.priority));
        Self { score: self.score.min(other.score), priority: V::select(wins, other.priority, self.priority) }
    }

    #[inline(always)]
    fn total(self) -> Best<f64> {
        let score = self.score.lowest();
        let tied = self.score.eq(V::splat(score));
        Best { score, priority: self.priority.or_else(tied, f64::NEG_INFINITY).highest() }
    }

    #[inline(always)]
    fn merge(left: Best<f64>, right: Best<f64>) -> Best<f64> {
        if (right.score, left.priority) < (left.score, right.priority) { right } else { left }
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
