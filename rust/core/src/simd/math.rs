//! Vector `exp`, `ln` and `sin`, each within three units in the last place of its result or its argument.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use super::{Lanes, Words};

/// Below this, [`exp`] gives 0 rather than a subnormal number, which is slow on many CPUs.
const UNDERFLOW: f64 = -708.0;

/// Adding this rounds to an integer, which then sits in the low bits.
const ROUNDER: f64 = (3u64 << 51) as f64;
const MANTISSA: u64 = (1 << 52) - 1;
const BIAS: u64 = 1023;

/// Evaluates a polynomial, lowest power first, by Estrin's scheme, so that few results wait for others.
#[inline(always)]
fn polynomial<V: Lanes>(x: V, coefficients: &[f64]) -> V {
    let (square, mut first) = (x * x, (coefficients.len() - 1) / 4 * 4);
    let mut total = cubic(x, square, &coefficients[first..]);
    while first > 0 {
        first -= 4;
        total = total.mul_add(square * square, cubic(x, square, &coefficients[first..first + 4]));
    }
    total
}

#[inline(always)]
fn cubic<V: Lanes>(x: V, square: V, coefficients: &[f64]) -> V {
    let term = V::splat;
    match *coefficients {
        [a, b, c, d] => x.mul_add(term(d), term(c)).mul_add(square, x.mul_add(term(b), term(a))),
        [a, b, c] => term(c).mul_add(square, x.mul_add(term(b), term(a))),
        [a, b] => x.mul_add(term(b), term(a)),
        _ => term(coefficients[0]),
    }
}

/// A polynomial that gives e^x to full precision while |x| is within its reach.
#[derive(Clone, Copy)]
pub struct Series {
    pub reach: f64,
    coefficients: &'static [f64],
}

/// Taylor's. The first term that it omits is below 2^-54.
pub const TINY: Series = Series {
    reach: 1.0 / 64.0,
    coefficients: &[1.0, 1.0, 1.0 / 2.0, 1.0 / 6.0, 1.0 / 24.0, 1.0 / 120.0, 1.0 / 720.0],
};

/// From a Chebyshev fit of (e^x - 1 - x) / x^2.
pub const SLIGHT: Series = Series {
    reach: 0.1,
    coefficients: &[
        1.0,
        1.0,
        0.5,
        0.16666666666696814,
        0.04166666666673557,
        0.008333333092169208,
        0.0013888888544373464,
        0.0001984609293584788,
        2.4807099352630318e-05,
    ],
};

/// Likewise.
pub const SMALL: Series = Series {
    reach: LN_2 / 2.0,
    coefficients: &[
        1.0,
        1.0,
        0.5000000000000001,
        0.16666666666666669,
        0.041666666666623824,
        0.008333333333330039,
        0.0013888888917367081,
        0.00019841269863171557,
        2.4801521057868204e-5,
        2.7557268276905696e-6,
        2.7620201591031547e-7,
        2.5100472505694996e-8,
    ],
};

impl Series {
    #[inline(always)]
    pub fn exp<V: Lanes>(self, x: V) -> V {
        polynomial(x, self.coefficients)
    }

    /// (e^x - 1) / x, which keeps the digits that e^x loses to its leading 1.
    #[inline(always)]
    pub fn slope<V: Lanes>(self, x: V) -> V {
        polynomial(x, &self.coefficients[1..])
    }
}

/// e^x for x <= 709, -inf included, as 2^k e^r with a small r.
#[inline(always)]
pub fn exp<V: Lanes>(x: V) -> V {
    let rounded = x.mul_add(V::splat(LOG2_E), V::splat(ROUNDER));
    let r = (rounded - ROUNDER).mul_add(V::splat(-LN_2), x);
    V::from_bits(SMALL.exp(r).to_bits().plus_each(rounded.to_bits().left(52)))
        .or_else(x.above(UNDERFLOW), 0.0)
}

/// ln x for a positive, normal x, as k ln 2 + ln m with m between sqrt(1/2) and sqrt(2).
#[inline(always)]
pub fn ln<V: Lanes>(x: V) -> V {
    if const { V::LEN == 1 } {
        // The system's uses a table, and so does not wait for a division.
        return V::splat(x.lane(0).ln());
    }
    let shifted = x.to_bits().plus(1f64.to_bits() - FRAC_1_SQRT_2.to_bits());
    let k = V::from_bits(shifted.right(52).plus(ROUNDER.to_bits())) - (ROUNDER + BIAS as f64);
    let f = V::from_bits(shifted.and(MANTISSA).plus(FRAC_1_SQRT_2.to_bits())) - 1.0;
    k.mul_add(V::splat(LN_2), ln_of_growth(f, V::splat(1.0)))
}

/// ln(1 + growth / base), where that is within the reach of [`SMALL`], as 2 atanh(s).
#[inline(always)]
pub fn ln_of_growth<V: Lanes>(growth: V, base: V) -> V {
    /// A Chebyshev fit of (2 atanh(s) / s - 2) / s^2, in powers of s^2.
    const COEFFICIENTS: &[f64] = &[
        0.666666666666667,
        0.3999999999989889,
        0.28571428626253836,
        0.22222211089379496,
        0.1818289243253687,
        0.15331611722055008,
        0.14617807153417325,
    ];
    let s = growth / (base + base + growth);
    (s * s * s).mul_add(polynomial(s * s, COEFFICIENTS), s + s)
}

/// sin x for |x| <= pi / 2, by its Taylor series.
#[inline(always)]
pub fn sin<V: Lanes>(x: V) -> V {
    const COEFFICIENTS: [f64; 10] = {
        let mut terms = [-1.0 / 6.0; 10];
        let mut k = 1;
        while k < terms.len() {
            terms[k] = -terms[k - 1] / ((2 * k + 2) * (2 * k + 3)) as f64;
            k += 1;
        }
        terms
    };
    (x * x * x).mul_add(polynomial(x * x, &COEFFICIENTS), x)
}

#[cfg(test)]
mod tests {
    use std::f64::consts::FRAC_PI_2;

    use super::*;
    use crate::simd::{Level, vectorized};

    macro_rules! assert_ulps {
        (|$x:ident| $ours:expr, $exact:path, $from:expr, $to:expr, $argument:expr, $ulps:expr) => {{
            fn at<V: Lanes>(x: f64) -> f64 {
                let $x = V::splat(x);
                $ours.lane(0)
            }
            for level in Level::available() {
                level.activate();
                for step in 0..=20_000 {
                    let x: f64 = $argument($from + ($to - $from) * f64::from(step) / 20_000.0);
                    let found = vectorized!(at::<Eight>(x: f64) -> f64);
                    let ulps = found.to_bits().abs_diff($exact(x).to_bits());
                    assert!(ulps <= $ulps, "{} at {x} is {ulps} ulps off on {level:?}", stringify!($ours));
                }
            }
        }};
    }

    #[test]
    fn each_function_is_accurate() {
        assert_ulps!(|x| TINY.exp(x), f64::exp, -TINY.reach, TINY.reach, f64::from, 2);
        assert_ulps!(|x| SLIGHT.exp(x), f64::exp, -SLIGHT.reach, SLIGHT.reach, f64::from, 2);
        assert_ulps!(|x| SMALL.exp(x), f64::exp, -SMALL.reach, SMALL.reach, f64::from, 2);
        assert_ulps!(|x| (x * SMALL.slope(x)), f64::exp_m1, -SMALL.reach, SMALL.reach, f64::from, 3);
        assert_ulps!(|x| exp(x), f64::exp, -1.0, 1.0, f64::from, 2);
        // As much as rounding an argument of 700 costs.
        assert_ulps!(|x| exp(x), f64::exp, -707.9, 709.0, f64::from, 700);
        assert_ulps!(|x| ln(x), f64::ln, -700.0, 700.0, f64::exp, 2);
        assert_ulps!(|x| ln(x), f64::ln, 0.5, 2.0, f64::from, 3);
        assert_ulps!(|x| ln_of_growth(x, V::splat(1.0)), f64::ln_1p, -0.29, 0.41, f64::from, 2);
        assert_ulps!(|x| sin(x), f64::sin, -FRAC_PI_2, FRAC_PI_2, f64::from, 2);
    }

    #[test]
    fn exp_is_exact_at_its_ends() {
        fn at<V: Lanes>(x: f64) -> f64 {
            exp(V::splat(x)).lane(0)
        }
        for (x, expected) in [(0.0, 1.0), (-709.0, 0.0), (-1e300, 0.0), (f64::NEG_INFINITY, 0.0)] {
            assert_eq!(vectorized!(at::<Eight>(x: f64) -> f64), expected);
        }
    }
}
