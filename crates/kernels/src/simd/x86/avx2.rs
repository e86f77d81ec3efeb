//! 256-bit vectors.

use std::arch::x86_64::*;

use super::NEAREST;
use crate::simd::{Native, Twin, Vector, intrinsics, operators};

/// Added to a small whole `f64`, this leaves that number in the low bits.
const TWO_TO_52: f64 = (1u64 << 52) as f64;

#[derive(Clone, Copy)]
pub(crate) struct F32(__m256);

operators!(F32: Add add _mm256_add_ps, Sub sub _mm256_sub_ps, Mul mul _mm256_mul_ps, Div div _mm256_div_ps);

impl F32 {
    intrinsics! {
        fn first(count: usize) -> __m256i {
            let lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
            _mm256_cmpgt_epi32(_mm256_set1_epi32(count.min(8) as i32), lanes)
        }
    }
}

impl Native for F32 {
    type Strip = Twin<Self>;
    const ROOMY: bool = false;

    intrinsics! {
        unsafe fn transpose4(to: *mut f32, to_step: isize, from: *const f32, step: isize) {
            let even = _mm256_loadu2_m128(from.offset(2 * step), from);
            let odd = _mm256_loadu2_m128(from.offset(3 * step), from.offset(step));
            let order = _mm256_setr_epi32(0, 1, 4, 5, 2, 3, 6, 7);
            let low = _mm256_permutevar8x32_ps(_mm256_unpacklo_ps(even, odd), order);
            let high = _mm256_permutevar8x32_ps(_mm256_unpackhi_ps(even, odd), order);
            _mm256_storeu2_m128(to.offset(to_step), to, low);
            _mm256_storeu2_m128(to.offset(3 * to_step), to.offset(2 * to_step), high);
        }
    }
}

impl Vector for F32 {
    type Elem = f32;
    type Mask = __m256;
    const LANES: usize = 8;

    intrinsics! {
        fn splat(value: f32) -> Self { Self(_mm256_set1_ps(value)) }
        unsafe fn load(from: *const f32) -> Self { Self(_mm256_loadu_ps(from)) }
        unsafe fn store(self, to: *mut f32) { _mm256_storeu_ps(to, self.0) }
        unsafe fn load_first(from: *const f32, count: usize) -> Self {
            Self(_mm256_maskload_ps(from, Self::first(count)))
        }
        unsafe fn store_first(self, to: *mut f32, count: usize) {
            _mm256_maskstore_ps(to, Self::first(count), self.0)
        }
        fn mul_add(self, b: Self, c: Self) -> Self { Self(_mm256_fmadd_ps(self.0, b.0, c.0)) }
        fn mul_neg_add(self, b: Self, c: Self) -> Self { Self(_mm256_fnmadd_ps(self.0, b.0, c.0)) }
        fn fused_mul_sub(self, b: Self, c: Self) -> Self { Self(_mm256_fmsub_ps(self.0, b.0, c.0)) }
        fn max(self, other: Self) -> Self { Self(_mm256_max_ps(self.0, other.0)) }
        fn abs(self) -> Self { Self(_mm256_andnot_ps(_mm256_set1_ps(-0.0), self.0)) }
        fn sqrt(self) -> Self { Self(_mm256_sqrt_ps(self.0)) }
        fn round(self) -> Self { Self(_mm256_round_ps::<NEAREST>(self.0)) }
        fn less(self, b: Self) -> __m256 { _mm256_cmp_ps::<_CMP_LT_OQ>(self.0, b.0) }
        fn equal(self, b: Self) -> __m256 { _mm256_cmp_ps::<_CMP_EQ_OQ>(self.0, b.0) }
        fn select(mask: __m256, yes: Self, no: Self) -> Self {
            Self(_mm256_blendv_ps(no.0, yes.0, mask))
        }
        fn any(mask: __m256) -> bool { _mm256_movemask_ps(mask) != 0 }
        fn scale(self, power: Self) -> Self {
            let biased = _mm256_cvtps_epi32((power + Self::splat(127.0)).0);
            self * Self(_mm256_castsi256_ps(_mm256_slli_epi32::<23>(biased)))
        }
        fn exponent(self) -> Self {
            let biased = _mm256_srli_epi32::<23>(_mm256_castps_si256(self.0));
            Self(_mm256_cvtepi32_ps(biased)) - Self::splat(127.0)
        }
        fn sum(self) -> f32 {
            let four = _mm_add_ps(_mm256_castps256_ps128(self.0), _mm256_extractf128_ps::<1>(self.0));
            let two = _mm_add_ps(four, _mm_movehl_ps(four, four));
            _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)))
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct F64(__m256d);

operators!(F64: Add add _mm256_add_pd, Sub sub _mm256_sub_pd, Mul mul _mm256_mul_pd, Div div _mm256_div_pd);

impl F64 {
    intrinsics! {
        fn first(count: usize) -> __m256i {
            let lanes = _mm256_setr_epi64x(0, 1, 2, 3);
            _mm256_cmpgt_epi64(_mm256_set1_epi64x(count.min(4) as i64), lanes)
        }
    }
}

impl Native for F64 {
    type Strip = Twin<Self>;
    const ROOMY: bool = false;

    intrinsics! {
        unsafe fn transpose4(to: *mut f64, to_step: isize, from: *const f64, step: isize) {
            // Loading halves spares the shuffles that would cross them.
            for half in [0, 2] {
                let from = from.offset(half);
                let even = _mm256_loadu2_m128d(from.offset(2 * step), from);
                let odd = _mm256_loadu2_m128d(from.offset(3 * step), from.offset(step));
                _mm256_storeu_pd(to.offset(half * to_step), _mm256_unpacklo_pd(even, odd));
                _mm256_storeu_pd(to.offset((half + 1) * to_step), _mm256_unpackhi_pd(even, odd));
            }
        }
    }
}

impl Vector for F64 {
    type Elem = f64;
    type Mask = __m256d;
    const LANES: usize = 4;

    intrinsics! {
        fn splat(value: f64) -> Self { Self(_mm256_set1_pd(value)) }
        unsafe fn load(from: *const f64) -> Self { Self(_mm256_loadu_pd(from)) }
        unsafe fn store(self, to: *mut f64) { _mm256_storeu_pd(to, self.0) }
        unsafe fn load_first(from: *const f64, count: usize) -> Self {
            Self(_mm256_maskload_pd(from, Self::first(count)))
        }
        unsafe fn store_first(self, to: *mut f64, count: usize) {
            _mm256_maskstore_pd(to, Self::first(count), self.0)
        }
        fn mul_add(self, b: Self, c: Self) -> Self { Self(_mm256_fmadd_pd(self.0, b.0, c.0)) }
        fn mul_neg_add(self, b: Self, c: Self) -> Self { Self(_mm256_fnmadd_pd(self.0, b.0, c.0)) }
        fn fused_mul_sub(self, b: Self, c: Self) -> Self { Self(_mm256_fmsub_pd(self.0, b.0, c.0)) }
        fn max(self, other: Self) -> Self { Self(_mm256_max_pd(self.0, other.0)) }
        fn abs(self) -> Self { Self(_mm256_andnot_pd(_mm256_set1_pd(-0.0), self.0)) }
        fn sqrt(self) -> Self { Self(_mm256_sqrt_pd(self.0)) }
        fn round(self) -> Self { Self(_mm256_round_pd::<NEAREST>(self.0)) }
        fn less(self, b: Self) -> __m256d { _mm256_cmp_pd::<_CMP_LT_OQ>(self.0, b.0) }
        fn equal(self, b: Self) -> __m256d { _mm256_cmp_pd::<_CMP_EQ_OQ>(self.0, b.0) }
        fn select(mask: __m256d, yes: Self, no: Self) -> Self {
            Self(_mm256_blendv_pd(no.0, yes.0, mask))
        }
        fn any(mask: __m256d) -> bool { _mm256_movemask_pd(mask) != 0 }
        fn scale(self, power: Self) -> Self {
            let biased = _mm256_castpd_si256((power + Self::splat(TWO_TO_52 + 1023.0)).0);
            self * Self(_mm256_castsi256_pd(_mm256_slli_epi64::<52>(biased)))
        }
        fn exponent(self) -> Self {
            let biased = _mm256_castsi256_pd(_mm256_srli_epi64::<52>(_mm256_castpd_si256(self.0)));
            Self(_mm256_or_pd(biased, _mm256_set1_pd(TWO_TO_52))) - Self::splat(TWO_TO_52 + 1023.0)
        }
        fn sum(self) -> f64 {
            let two = _mm_add_pd(_mm256_castpd256_pd128(self.0), _mm256_extractf128_pd::<1>(self.0));
            _mm_cvtsd_f64(_mm_add_sd(two, _mm_unpackhi_pd(two, two)))
        }
    }
}
