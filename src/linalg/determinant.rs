//! A product that neither overflows nor underflows.

use std::f64::consts::LN_2;
use std::iter::Product;
use std::ops::Mul;

use super::matrix::normaliser;

/// A determinant, as a mantissa and a power of two.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Determinant {
    mantissa: f64,
    exponent: i64,
}

impl Determinant {
    /// The empty product.
    pub const ONE: Determinant = Determinant { mantissa: 1.0, exponent: 0 };

    /// One, minus one, or zero.
    pub fn sign(self) -> f64 {
        if self.mantissa == 0.0 { 0.0 } else { self.mantissa.signum() }
    }

    /// The natural logarithm of the magnitude.
    pub fn log_magnitude(self) -> f64 {
        match self.value().abs() {
            value if value.is_normal() => value.ln(),
            _ => self.mantissa.abs().ln() + self.exponent as f64 * LN_2,
        }
    }

    /// The value, which is infinite or zero beyond the range of `f64`.
    pub fn value(self) -> f64 {
        let exponent = self.exponent.clamp(-2000, 2000) as i32;
        self.mantissa * 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2) + 0.0
    }

    /// One over this.
    pub(super) fn recip(self) -> Self {
        Determinant { mantissa: self.mantissa.recip(), exponent: -self.exponent }
    }
}

impl From<f64> for Determinant {
    fn from(value: f64) -> Self {
        let scale = normaliser(value.abs());
        Determinant { mantissa: value * scale, exponent: 1023 - (scale.to_bits() >> 52) as i64 }
    }
}

impl Mul for Determinant {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let Determinant { mantissa, exponent } = Determinant::from(self.mantissa * other.mantissa);
        Determinant { mantissa, exponent: [self.exponent, other.exponent, exponent].iter().sum() }
    }
}

impl<F: Into<Determinant>> Product<F> for Determinant {
    fn product<I: Iterator<Item = F>>(factors: I) -> Self {
        factors.fold(Determinant::ONE, |product, factor| product * factor.into())
    }
}
