//! Walks over a caller's row, which has no room after its end, in whole vectors only.
//!
//! The last vector overlaps the one before it. At ten experts, loading and storing part of a vector
//! would cost as much as all the arithmetic.

use crate::simd::Lanes;

/// Where the vectors of a row lie. The row has at least one.
#[derive(Clone, Copy)]
pub(super) struct Vectors {
    /// The values in the vectors before the last.
    pub body: usize,
    /// Where the last vector starts.
    pub last: usize,
}

impl Vectors {
    #[inline(always)]
    pub fn of<V: Lanes>(width: usize) -> Self {
        assert!(width >= V::LEN);
        Self { body: (width - 1) / V::LEN * V::LEN, last: width - V::LEN }
    }

    /// The last vector, with 0 in the lanes that the body has too.
    #[inline(always)]
    pub fn unshared<V: Lanes>(self, last: V) -> V {
        last.or_else(!V::first_lanes((self.body - self.last) % V::LEN), 0.0)
    }
}

/// Calls a function that is generic over a vector, with one that suits a row of this width.
macro_rules! for_width {
    ($width:expr, $function:ident($($argument:ident: $kind:ty),* $(,)?) -> $output:ty) => {
        match $width {
            ..4 => $function::<f64>($($argument),*),
            4..24 => $crate::simd::vectorized!($function::<Four>($($argument: $kind),*) -> $output),
            _ => $crate::simd::vectorized!($function::<Eight>($($argument: $kind),*) -> $output),
        }
    };
}
pub(super) use for_width;
