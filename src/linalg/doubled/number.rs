//! One doubled number, after Dekker.

use std::iter::Sum;
use std::ops::{Add, Div, Mul, Neg, Sub};

/// The rounded sum, and what the rounding took.
#[inline]
pub fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let b_part = sum - a;
    (sum, (a - (sum - b_part)) + (b - b_part))
}

/// A number with about 31 digits.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Doubled {
    /// The number, rounded.
    pub high: f64,
    /// What that rounding took.
    pub low: f64,
}

impl Doubled {
    /// The exact sum.
    pub fn sum_of(a: f64, b: f64) -> Self {
        let (high, low) = two_sum(a, b);
        Doubled { high, low }
    }

    /// The square root of a positive number.
    pub fn sqrt(self) -> Self {
        let root = self.high.sqrt();
        Doubled::sum_of(root, (self - Doubled::from(root) * root.into()).high / (2.0 * root))
    }
}

impl From<f64> for Doubled {
    fn from(high: f64) -> Self {
        Doubled { high, low: 0.0 }
    }
}

impl Add for Doubled {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let (sum, error) = two_sum(self.high, other.high);
        Doubled::sum_of(sum, error + (self.low + other.low))
    }
}

impl Neg for Doubled {
    type Output = Self;

    fn neg(self) -> Self {
        Doubled { high: -self.high, low: -self.low }
    }
}

impl Sub for Doubled {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul for Doubled {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let product = self.high * other.high;
        Doubled::sum_of(
            product,
            self.high.mul_add(other.high, -product)
                + (self.high * other.low + self.low * other.high),
        )
    }
}

impl Div for Doubled {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        let quotient = self.high / other.high;
        Doubled::sum_of(quotient, (self - other * quotient.into()).high / other.high)
    }
}

impl Sum for Doubled {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Doubled::default(), Add::add)
    }
}
