//! The scalar level: four plain numbers at a time.

use super::{Native, Twin, Vector};

pub(crate) type F32 = Twin<Twin<f32>>;
pub(crate) type F64 = Twin<Twin<f64>>;

macro_rules! one_lane {
    ($type:ty, $bits:ty) => {
        impl Native for Twin<Twin<$type>> {
            type Strip = Self;
            const ROOMY: bool = false;
        }

        impl Vector for $type {
            type Elem = $type;
            type Mask = bool;
            const LANES: usize = 1;

            inline! {
                fn splat(value: Self) -> Self { value }
                fn mul_add(self, factor: Self, addend: Self) -> Self { self * factor + addend }
                fn mul_neg_add(self, factor: Self, minuend: Self) -> Self { minuend - self * factor }
                fn fused_mul_sub(self, factor: Self, subtrahend: Self) -> Self {
                    <$type>::mul_add(self, factor, -subtrahend)
                }
                fn max(self, other: Self) -> Self { if self > other { self } else { other } }
                fn abs(self) -> Self { <$type>::abs(self) }
                fn sqrt(self) -> Self { <$type>::sqrt(self) }
                fn round(self) -> Self {
                    // Adding this pushes the fraction out, without a call into the C library.
                    let shift = 1.5 / <$type>::EPSILON;
                    (self + shift) - shift
                }
                fn scale(self, power: Self) -> Self {
                    let biased = (power as i32).wrapping_add(<$type>::MAX_EXP - 1);
                    self * <$type>::from_bits((biased as $bits) << (<$type>::MANTISSA_DIGITS - 1))
                }
                fn exponent(self) -> Self {
                    let biased = (self.to_bits() >> (<$type>::MANTISSA_DIGITS - 1)) as i32;
                    (biased - (<$type>::MAX_EXP - 1)) as $type
                }
                fn less(self, other: Self) -> bool { self < other }
                fn equal(self, other: Self) -> bool { self == other }
                fn select(mask: bool, yes: Self, no: Self) -> Self { if mask { yes } else { no } }
                fn any(mask: bool) -> bool { mask }
                fn sum(self) -> Self { self }

                unsafe fn load(from: *const Self) -> Self {
                    // SAFETY: the caller's promise.
                    unsafe { *from }
                }
                unsafe fn store(self, to: *mut Self) {
                    // SAFETY: the caller's promise.
                    unsafe { *to = self }
                }
                unsafe fn load_first(from: *const Self, count: usize) -> Self {
                    // SAFETY: the caller's promise.
                    if count > 0 { unsafe { *from } } else { 0.0 }
                }
                unsafe fn store_first(self, to: *mut Self, count: usize) {
                    if count > 0 {
                        // SAFETY: the caller's promise.
                        unsafe { *to = self }
                    }
                }
            }
        }
    };
}

macro_rules! inline {
    ($($($word:ident)+ ($($argument:tt)*) $(-> $result:ty)? $body:block)*) => {$(
        #[inline(always)]
        $($word)+ ($($argument)*) $(-> $result)? $body
    )*};
}

one_lane!(f32, u32);
one_lane!(f64, u64);
