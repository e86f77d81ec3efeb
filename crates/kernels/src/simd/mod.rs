//! The vector operations in which kernels are written.
//!
//! A vector type may be used only where its instructions exist. The types are private to this
//! crate, and only `table` names them, after checking the level.
//!
//! Everything over a vector is `#[inline(always)]` and free of closures: code that is not inlined
//! into the table's entry point is compiled without the instruction set.

mod math;
#[cfg(target_arch = "aarch64")]
pub(crate) mod neon;
pub(crate) mod portable;
mod rotation;
mod twin;
#[cfg(target_arch = "x86_64")]
pub(crate) mod x86;

use std::ops::{Add, Div, Mul, Sub};

pub(crate) use math::ln;
pub(crate) use rotation::Rotation;
pub(crate) use twin::Twin;

use crate::Real;

/// Several numbers, operated on lane by lane.
pub(crate) trait Vector:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    type Elem: Real;
    type Mask: Copy;
    const LANES: usize;

    fn splat(value: Self::Elem) -> Self;
    /// # Safety
    /// `LANES` numbers are readable.
    unsafe fn load(from: *const Self::Elem) -> Self;
    /// # Safety
    /// `LANES` numbers are writable.
    unsafe fn store(self, to: *mut Self::Elem);

    /// Loads the first `count` lanes, and zeros the rest.
    ///
    /// # Safety
    /// `min(count, LANES)` numbers are readable.
    unsafe fn load_first(from: *const Self::Elem, count: usize) -> Self;
    /// # Safety
    /// `min(count, LANES)` numbers are writable.
    unsafe fn store_first(self, to: *mut Self::Elem, count: usize);

    /// `self * factor + addend`, fused if the processor can.
    fn mul_add(self, factor: Self, addend: Self) -> Self;
    /// `minuend - self * factor`, fused if the processor can.
    fn mul_neg_add(self, factor: Self, minuend: Self) -> Self;
    /// `self * factor - subtrahend` with one rounding, at any cost.
    fn fused_mul_sub(self, factor: Self, subtrahend: Self) -> Self;
    /// The greater, or `other` if either is NaN.
    fn max(self, other: Self) -> Self;
    fn abs(self) -> Self;
    fn sqrt(self) -> Self;
    /// The nearest integer.
    fn round(self) -> Self;
    /// `self * 2^power`, for an integer `power` whose power of two is normal.
    fn scale(self, power: Self) -> Self;
    /// `floor(log2(self))`, for a positive normal number.
    fn exponent(self) -> Self;

    /// False for NaN.
    fn less(self, other: Self) -> Self::Mask;
    /// False for NaN.
    fn equal(self, other: Self) -> Self::Mask;
    fn select(mask: Self::Mask, yes: Self, no: Self) -> Self;
    fn any(mask: Self::Mask) -> bool;
    /// The sum of the lanes.
    fn sum(self) -> Self::Elem;

    #[inline(always)]
    fn of(value: f64) -> Self {
        Self::splat(Self::Elem::of(value))
    }

    #[inline(always)]
    fn zero() -> Self {
        Self::of(0.0)
    }

    /// `1 / sqrt(self)` to a few ulps, for a positive normal number.
    #[inline(always)]
    fn recip_sqrt(self) -> Self {
        Self::of(1.0) / self.sqrt()
    }

    /// `2^self`, or zero below `cutoff`, whose own power must be normal. NaN stays NaN.
    #[inline(always)]
    fn exp2(self, cutoff: Self) -> Self {
        math::exp2(self, cutoff)
    }

    /// Loads the start of a slice, with zeros past its end.
    #[inline(always)]
    fn read(from: &[Self::Elem]) -> Self {
        // SAFETY: no more than the slice is read.
        unsafe {
            if from.len() >= Self::LANES {
                Self::load(from.as_ptr())
            } else if from.is_empty() {
                // Its address may be unmapped, where a masked access costs hundreds of cycles.
                Self::zero()
            } else {
                Self::load_first(from.as_ptr(), from.len())
            }
        }
    }

    /// Stores as many lanes as the slice holds.
    #[inline(always)]
    fn write(self, to: &mut [Self::Elem]) {
        // SAFETY: no more than the slice is written.
        unsafe {
            if to.len() >= Self::LANES {
                self.store(to.as_mut_ptr())
            } else if !to.is_empty() {
                self.store_first(to.as_mut_ptr(), to.len())
            }
        }
    }
}

/// A level's own vector, of at least four lanes.
pub(crate) trait Native: Vector {
    /// As many vectors as leave registers for four sums of each, to hide the latency of an addition.
    type Strip: Vector<Elem = Self::Elem>;
    /// Whether 32 of these fit in registers, rather than 16.
    const ROOMY: bool;

    /// Writes four runs of four numbers, transposed.
    ///
    /// # Safety
    /// Both blocks are valid, and do not overlap.
    #[inline(always)]
    unsafe fn transpose4(
        to: *mut Self::Elem,
        to_step: isize,
        from: *const Self::Elem,
        step: isize,
    ) {
        for i in 0..4 {
            for j in 0..4 {
                // SAFETY: the caller's promise.
                unsafe { *to.offset(i * to_step + j) = *from.offset(j * step + i) };
            }
        }
    }

    /// Writes eight runs of eight numbers, transposed.
    ///
    /// # Safety
    /// Both blocks are valid, and do not overlap.
    #[inline(always)]
    unsafe fn transpose8(
        to: *mut Self::Elem,
        to_step: isize,
        from: *const Self::Elem,
        step: isize,
    ) {
        for i in [0, 4] {
            for j in [0, 4] {
                // SAFETY: the caller's promise.
                unsafe {
                    Self::transpose4(
                        to.offset(i * to_step + j),
                        to_step,
                        from.offset(j * step + i),
                        step,
                    )
                };
            }
        }
    }
}

/// Implements the four arithmetic operators of a wrapper by intrinsics.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! operators {
    ($type:ty: $($operator:ident $method:ident $intrinsic:ident),*) => {$(
        impl std::ops::$operator for $type {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                // SAFETY: the type is used only where its instructions exist.
                Self(unsafe { $intrinsic(self.0, other.0) })
            }
        }
    )*};
}

/// Implements methods whose bodies are intrinsics.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! intrinsics {
    ($($($word:ident)+ ($($argument:tt)*) $(-> $result:ty)? $body:block)*) => {$(
        #[inline(always)]
        $($word)+ ($($argument)*) $(-> $result)? {
            // SAFETY: the type is used only where its instructions exist, and the callers of the
            // unsafe methods vouch for their pointers.
            unsafe { $body }
        }
    )*};
}

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use {intrinsics, operators};
