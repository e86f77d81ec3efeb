//! 512-bit vectors.

use std::arch::x86_64::*;

use super::NEAREST;
use crate::simd::{Native, Twin, Vector, intrinsics, operators};

/// The mask of the first `count` lanes.
#[inline(always)]
fn first(count: usize) -> u32 {
    (1 << count.min(16)) - 1
}

/// Doubles the correct bits of a guess at `1 / sqrt(x)`. The divider would take ten times as long.
#[inline(always)]
fn newton<V: Vector>(x: V, guess: V) -> V {
    let error = (x * guess).mul_neg_add(guess, V::of(1.0));
    (guess * V::of(0.5)).mul_add(error, guess)
}

#[derive(Clone, Copy)]
pub(crate) struct F32(__m512);

operators!(F32: Add add _mm512_add_ps, Sub sub _mm512_sub_ps, Mul mul _mm512_mul_ps, Div div _mm512_div_ps);

impl Native for F32 {
    type Strip = Twin<Twin<Self>>;
    const ROOMY: bool = true;

    intrinsics! {
        unsafe fn transpose4(to: *mut f32, to_step: isize, from: *const f32, step: isize) {
            super::avx2::F32::transpose4(to, to_step, from, step)
        }
    }
}

impl Vector for F32 {
    type Elem = f32;
    type Mask = u16;
    const LANES: usize = 16;

    intrinsics! {
        fn splat(value: f32) -> Self { Self(_mm512_set1_ps(value)) }
        unsafe fn load(from: *const f32) -> Self { Self(_mm512_loadu_ps(from)) }
        unsafe fn store(self, to: *mut f32) { _mm512_storeu_ps(to, self.0) }
        unsafe fn load_first(from: *const f32, count: usize) -> Self {
            Self(_mm512_maskz_loadu_ps(first(count) as _, from))
        }
        unsafe fn store_first(self, to: *mut f32, count: usize) {
            _mm512_mask_storeu_ps(to, first(count) as _, self.0)
        }
        fn mul_add(self, b: Self, c: Self) -> Self { Self(_mm512_fmadd_ps(self.0, b.0, c.0)) }
        fn mul_neg_add(self, b: Self, c: Self) -> Self { Self(_mm512_fnmadd_ps(self.0, b.0, c.0)) }
        fn fused_mul_sub(self, b: Self, c: Self) -> Self { Self(_mm512_fmsub_ps(self.0, b.0, c.0)) }
        fn max(self, other: Self) -> Self { Self(_mm512_max_ps(self.0, other.0)) }
        fn abs(self) -> Self { Self(_mm512_abs_ps(self.0)) }
        fn sqrt(self) -> Self { Self(_mm512_sqrt_ps(self.0)) }
        fn recip_sqrt(self) -> Self { newton(self, Self(_mm512_rsqrt14_ps(self.0))) }
        fn round(self) -> Self { Self(_mm512_roundscale_ps::<NEAREST>(self.0)) }
        fn scale(self, power: Self) -> Self { Self(_mm512_scalef_ps(self.0, power.0)) }
        fn exponent(self) -> Self { Self(_mm512_getexp_ps(self.0)) }
        fn less(self, b: Self) -> u16 { _mm512_cmp_ps_mask::<_CMP_LT_OQ>(self.0, b.0) }
        fn equal(self, b: Self) -> u16 { _mm512_cmp_ps_mask::<_CMP_EQ_OQ>(self.0, b.0) }
        fn select(mask: u16, yes: Self, no: Self) -> Self {
            Self(_mm512_mask_blend_ps(mask, no.0, yes.0))
        }
        fn sum(self) -> f32 { _mm512_reduce_add_ps(self.0) }
    }

    #[inline(always)]
    fn any(mask: u16) -> bool {
        mask != 0
    }
}

/// `2^(i / 16)`.
const SIXTEENTHS: [f64; 16] = [
    1.0,
    1.0442737824274138,
    1.0905077326652577,
    1.1387886347566916,
    1.189207115002721,
    1.241857812073484,
    1.2968395546510096,
    1.3542555469368927,
    std::f64::consts::SQRT_2,
    1.4768261459394993,
    1.5422108254079407,
    1.6104903319492543,
    1.681792830507429,
    1.7562521603732995,
    1.8340080864093424,
    1.9152065613971474,
];
/// The Chebyshev interpolant of `(2^r - 1) / r` on `[0, 1/16]`, from the constant term up.
const WITHIN_SIXTEENTH: [f64; 6] = [
    0.6931471805599448,
    0.24022650695962044,
    0.0555041085678426,
    0.009618135722740813,
    0.0013331520045529266,
    0.00015692444190046448,
];
const DOWNWARDS: i32 = _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC;

#[derive(Clone, Copy)]
pub(crate) struct F64(__m512d);

operators!(F64: Add add _mm512_add_pd, Sub sub _mm512_sub_pd, Mul mul _mm512_mul_pd, Div div _mm512_div_pd);

impl Native for F64 {
    type Strip = Twin<Twin<Self>>;
    const ROOMY: bool = true;

    intrinsics! {
        unsafe fn transpose4(to: *mut f64, to_step: isize, from: *const f64, step: isize) {
            super::avx2::F64::transpose4(to, to_step, from, step)
        }
        unsafe fn transpose8(to: *mut f64, to_step: isize, from: *const f64, step: isize) {
            // Loading halves spares a round of shuffles.
            for half in [0, 4] {
                let mut rows = [_mm512_setzero_pd(); 4];
                for i in 0..4 {
                    let at = from.offset([0, 1, 4, 5][i] * step + half);
                    let low = _mm512_castpd256_pd512(_mm256_loadu_pd(at));
                    rows[i] = _mm512_insertf64x4::<1>(low, _mm256_loadu_pd(at.offset(2 * step)));
                }
                let [a, b, c, d] = rows;
                let even = (half, _mm512_unpacklo_pd(a, b), _mm512_unpacklo_pd(c, d));
                let odd = (half + 1, _mm512_unpackhi_pd(a, b), _mm512_unpackhi_pd(c, d));
                for (col, top, bottom) in [even, odd] {
                    let to = to.offset(col * to_step);
                    _mm512_storeu_pd(to, _mm512_shuffle_f64x2::<0x88>(top, bottom));
                    _mm512_storeu_pd(to.offset(2 * to_step), _mm512_shuffle_f64x2::<0xDD>(top, bottom));
                }
            }
        }
    }
}

impl Vector for F64 {
    type Elem = f64;
    type Mask = u8;
    const LANES: usize = 8;

    intrinsics! {
        fn splat(value: f64) -> Self { Self(_mm512_set1_pd(value)) }
        unsafe fn load(from: *const f64) -> Self { Self(_mm512_loadu_pd(from)) }
        unsafe fn store(self, to: *mut f64) { _mm512_storeu_pd(to, self.0) }
        unsafe fn load_first(from: *const f64, count: usize) -> Self {
            Self(_mm512_maskz_loadu_pd(first(count) as _, from))
        }
        unsafe fn store_first(self, to: *mut f64, count: usize) {
            _mm512_mask_storeu_pd(to, first(count) as _, self.0)
        }
        fn mul_add(self, b: Self, c: Self) -> Self { Self(_mm512_fmadd_pd(self.0, b.0, c.0)) }
        fn mul_neg_add(self, b: Self, c: Self) -> Self { Self(_mm512_fnmadd_pd(self.0, b.0, c.0)) }
        fn fused_mul_sub(self, b: Self, c: Self) -> Self { Self(_mm512_fmsub_pd(self.0, b.0, c.0)) }
        fn max(self, other: Self) -> Self { Self(_mm512_max_pd(self.0, other.0)) }
        fn abs(self) -> Self { Self(_mm512_abs_pd(self.0)) }
        fn sqrt(self) -> Self { Self(_mm512_sqrt_pd(self.0)) }
        fn recip_sqrt(self) -> Self { newton(self, newton(self, Self(_mm512_rsqrt14_pd(self.0)))) }
        fn round(self) -> Self { Self(_mm512_roundscale_pd::<NEAREST>(self.0)) }
        fn scale(self, power: Self) -> Self { Self(_mm512_scalef_pd(self.0, power.0)) }
        fn exponent(self) -> Self { Self(_mm512_getexp_pd(self.0)) }
        fn exp2(self, cutoff: Self) -> Self {
            // The sum's last four bits count the sixteenths, and `scalef` takes the floor itself.
            let count = _mm512_add_round_pd::<DOWNWARDS>(self.0, _mm512_set1_pd((3u64 << 47) as f64));
            let (low, high) = (Self::read(&SIXTEENTHS), Self::read(&SIXTEENTHS[8..]));
            let step = Self(_mm512_permutex2var_pd(low.0, _mm512_castpd_si512(count), high.0));
            let rest = Self(_mm512_reduce_pd::<{ 4 << 4 | DOWNWARDS }>(self.0));
            let mut series = Self::splat(WITHIN_SIXTEENTH[5]);
            for power in (0..5).rev() {
                series = series.mul_add(rest, Self::splat(WITHIN_SIXTEENTH[power]));
            }
            let kept = _mm512_cmp_pd_mask::<_CMP_NLT_UQ>(self.0, cutoff.0);
            Self(_mm512_maskz_scalef_pd(kept, (step * rest).mul_add(series, step).0, self.0))
        }
        fn less(self, b: Self) -> u8 { _mm512_cmp_pd_mask::<_CMP_LT_OQ>(self.0, b.0) }
        fn equal(self, b: Self) -> u8 { _mm512_cmp_pd_mask::<_CMP_EQ_OQ>(self.0, b.0) }
        fn select(mask: u8, yes: Self, no: Self) -> Self {
            Self(_mm512_mask_blend_pd(mask, no.0, yes.0))
        }
        fn sum(self) -> f64 { _mm512_reduce_add_pd(self.0) }
    }

    #[inline(always)]
    fn any(mask: u8) -> bool {
        mask != 0
    }
}
