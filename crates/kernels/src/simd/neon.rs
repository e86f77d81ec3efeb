//! 128-bit Arm vectors, used in pairs: 32 registers then have the shape of AVX2's 16.

use std::arch::aarch64::*;

use super::{Native, Twin, Vector, intrinsics, operators};

pub(crate) type F32 = Twin<F32x4>;
pub(crate) type F64 = Twin<F64x2>;

impl Native for F32 {
    type Strip = Twin<Self>;
    const ROOMY: bool = false;
}

impl Native for F64 {
    type Strip = Twin<Self>;
    const ROOMY: bool = false;
}

/// NEON has no masked load, so this goes through the stack.
///
/// # Safety
/// As [`Vector::load_first`].
#[inline(always)]
unsafe fn load_first<V: Vector>(from: *const V::Elem, count: usize) -> V {
    let mut lanes = [V::Elem::default(); 4];
    // SAFETY: the caller's promise; a register has at most four lanes.
    unsafe {
        for lane in 0..count.min(V::LANES) {
            lanes[lane] = *from.add(lane);
        }
        V::load(lanes.as_ptr())
    }
}

/// # Safety
/// As [`Vector::store_first`].
#[inline(always)]
unsafe fn store_first<V: Vector>(vector: V, to: *mut V::Elem, count: usize) {
    let mut lanes = [V::Elem::default(); 4];
    // SAFETY: the caller's promise; a register has at most four lanes.
    unsafe {
        vector.store(lanes.as_mut_ptr());
        for lane in 0..count.min(V::LANES) {
            *to.add(lane) = lanes[lane];
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct F32x4(float32x4_t);

operators!(F32x4: Add add vaddq_f32, Sub sub vsubq_f32, Mul mul vmulq_f32, Div div vdivq_f32);

impl Vector for F32x4 {
    type Elem = f32;
    type Mask = uint32x4_t;
    const LANES: usize = 4;

    intrinsics! {
        fn splat(value: f32) -> Self { Self(vdupq_n_f32(value)) }
        unsafe fn load(from: *const f32) -> Self { Self(vld1q_f32(from)) }
        unsafe fn store(self, to: *mut f32) { vst1q_f32(to, self.0) }
        unsafe fn load_first(from: *const f32, count: usize) -> Self { load_first(from, count) }
        unsafe fn store_first(self, to: *mut f32, count: usize) { store_first(self, to, count) }
        fn mul_add(self, b: Self, c: Self) -> Self { Self(vfmaq_f32(c.0, self.0, b.0)) }
        fn mul_neg_add(self, b: Self, c: Self) -> Self { Self(vfmsq_f32(c.0, self.0, b.0)) }
        fn fused_mul_sub(self, b: Self, c: Self) -> Self { self.mul_add(b, Self(vnegq_f32(c.0))) }
        fn max(self, other: Self) -> Self { Self::select(vcgtq_f32(self.0, other.0), self, other) }
        fn abs(self) -> Self { Self(vabsq_f32(self.0)) }
        fn sqrt(self) -> Self { Self(vsqrtq_f32(self.0)) }
        fn round(self) -> Self { Self(vrndnq_f32(self.0)) }
        fn scale(self, power: Self) -> Self {
            let biased = vcvtq_u32_f32((power + Self::splat(127.0)).0);
            self * Self(vreinterpretq_f32_u32(vshlq_n_u32::<23>(biased)))
        }
        fn exponent(self) -> Self {
            let biased = vshrq_n_u32::<23>(vreinterpretq_u32_f32(self.0));
            Self(vcvtq_f32_u32(biased)) - Self::splat(127.0)
        }
        fn less(self, other: Self) -> uint32x4_t { vcltq_f32(self.0, other.0) }
        fn equal(self, other: Self) -> uint32x4_t { vceqq_f32(self.0, other.0) }
        fn select(mask: uint32x4_t, yes: Self, no: Self) -> Self { Self(vbslq_f32(mask, yes.0, no.0)) }
        fn any(mask: uint32x4_t) -> bool { vmaxvq_u32(mask) != 0 }
        fn sum(self) -> f32 { vaddvq_f32(self.0) }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct F64x2(float64x2_t);

operators!(F64x2: Add add vaddq_f64, Sub sub vsubq_f64, Mul mul vmulq_f64, Div div vdivq_f64);

impl Vector for F64x2 {
    type Elem = f64;
    type Mask = uint64x2_t;
    const LANES: usize = 2;

    intrinsics! {
        fn splat(value: f64) -> Self { Self(vdupq_n_f64(value)) }
        unsafe fn load(from: *const f64) -> Self { Self(vld1q_f64(from)) }
        unsafe fn store(self, to: *mut f64) { vst1q_f64(to, self.0) }
        unsafe fn load_first(from: *const f64, count: usize) -> Self { load_first(from, count) }
        unsafe fn store_first(self, to: *mut f64, count: usize) { store_first(self, to, count) }
        fn mul_add(self, b: Self, c: Self) -> Self { Self(vfmaq_f64(c.0, self.0, b.0)) }
        fn mul_neg_add(self, b: Self, c: Self) -> Self { Self(vfmsq_f64(c.0, self.0, b.0)) }
        fn fused_mul_sub(self, b: Self, c: Self) -> Self { self.mul_add(b, Self(vnegq_f64(c.0))) }
        fn max(self, other: Self) -> Self { Self::select(vcgtq_f64(self.0, other.0), self, other) }
        fn abs(self) -> Self { Self(vabsq_f64(self.0)) }
        fn sqrt(self) -> Self { Self(vsqrtq_f64(self.0)) }
        fn round(self) -> Self { Self(vrndnq_f64(self.0)) }
        fn scale(self, power: Self) -> Self {
            let biased = vcvtq_u64_f64((power + Self::splat(1023.0)).0);
            self * Self(vreinterpretq_f64_u64(vshlq_n_u64::<52>(biased)))
        }
        fn exponent(self) -> Self {
            let biased = vshrq_n_u64::<52>(vreinterpretq_u64_f64(self.0));
            Self(vcvtq_f64_u64(biased)) - Self::splat(1023.0)
        }
        fn less(self, other: Self) -> uint64x2_t { vcltq_f64(self.0, other.0) }
        fn equal(self, other: Self) -> uint64x2_t { vceqq_f64(self.0, other.0) }
        fn select(mask: uint64x2_t, yes: Self, no: Self) -> Self { Self(vbslq_f64(mask, yes.0, no.0)) }
        fn any(mask: uint64x2_t) -> bool { vmaxvq_u32(vreinterpretq_u32_u64(mask)) != 0 }
        fn sum(self) -> f64 { vaddvq_f64(self.0) }
    }
}
