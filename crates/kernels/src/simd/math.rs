//! The exponential and the logarithm, to about an ulp.

use std::f64::consts::{LN_2, SQRT_2};

use super::Vector;
use crate::Real;

// Chebyshev interpolants of (2^r - 1) / r on [-1/2, 1/2], from the constant term up.
const EXP2_DOUBLE: [f64; 11] = [
    LN_2,
    0.24022650695910097,
    0.0555041086648216,
    0.009618129107606888,
    0.0013333558146416936,
    0.0001540353044173605,
    1.525273382983612e-05,
    1.321544258792169e-06,
    1.0178062445845774e-07,
    7.072585949269223e-09,
    4.4549605981865186e-10,
];
const EXP2_SINGLE: [f64; 6] = [
    LN_2,
    0.24022650760568126,
    0.05550357114219078,
    0.009618082557277852,
    0.0013390863364671234,
    0.0001545316294512069,
];

#[inline(always)]
pub(super) fn exp2<V: Vector>(x: V, cutoff: V) -> V {
    let clamped = cutoff.max(x);
    let whole = clamped.round();
    let fraction = clamped - whole;
    let terms: &[f64] = if V::Elem::DOUBLE { &EXP2_DOUBLE } else { &EXP2_SINGLE };
    let mut series = V::of(terms[terms.len() - 1]);
    for power in (0..terms.len() - 1).rev() {
        series = series.mul_add(fraction, V::of(terms[power]));
    }
    let result = series.mul_add(fraction, V::of(1.0)).scale(whole);
    V::select(x.less(cutoff), V::zero(), result)
}

/// The natural logarithm of a positive number far from overflow and underflow. NaN stays NaN.
#[inline(always)]
pub(crate) fn ln<V: Vector>(x: V) -> V {
    let one = V::of(1.0);
    let exponent = (x * V::of(SQRT_2)).exponent();
    let mantissa = x.scale(V::zero() - exponent);
    // ln m = 2 atanh s, and |s| < 0.172.
    let s = (mantissa - one) / (mantissa + one);
    let square = s * s;
    let mut series = V::zero();
    for term in (0..if V::Elem::DOUBLE { 11 } else { 5 }).rev() {
        series = series.mul_add(square, V::of(2.0 / f64::from(2 * term + 1)));
    }
    exponent.mul_add(V::of(LN_2), s * series)
}
