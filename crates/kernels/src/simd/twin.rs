//! Two vectors as one of twice the width: unrolling, written once.

use super::Vector;

#[derive(Clone, Copy)]
pub(crate) struct Twin<V>(pub V, pub V);

macro_rules! lane_by_lane {
    ($($method:ident($($other:ident),*)),*) => {$(
        #[inline(always)]
        fn $method(self $(, $other: Self)*) -> Self {
            Twin(self.0.$method($($other.0),*), self.1.$method($($other.1),*))
        }
    )*};
}

macro_rules! operators {
    ($($operator:ident $method:ident),*) => {$(
        impl<V: Vector> std::ops::$operator for Twin<V> {
            type Output = Self;

            lane_by_lane!($method(other));
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div);

impl<V: Vector> Vector for Twin<V> {
    type Elem = V::Elem;
    type Mask = (V::Mask, V::Mask);
    const LANES: usize = 2 * V::LANES;

    lane_by_lane!(
        mul_add(factor, addend),
        mul_neg_add(factor, minuend),
        fused_mul_sub(factor, subtrahend),
        max(other),
        abs(),
        sqrt(),
        recip_sqrt(),
        round(),
        scale(power),
        exponent(),
        exp2(cutoff)
    );

    #[inline(always)]
    fn splat(value: V::Elem) -> Self {
        Twin(V::splat(value), V::splat(value))
    }

    #[inline(always)]
    unsafe fn load(from: *const V::Elem) -> Self {
        // SAFETY: the caller vouches for both halves.
        unsafe { Twin(V::load(from), V::load(from.add(V::LANES))) }
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut V::Elem) {
        // SAFETY: the caller vouches for both halves.
        unsafe {
            self.0.store(to);
            self.1.store(to.add(V::LANES));
        }
    }

    #[inline(always)]
    unsafe fn load_first(from: *const V::Elem, count: usize) -> Self {
        let (second, rest) = (from.wrapping_add(V::LANES), count.saturating_sub(V::LANES));
        // SAFETY: the halves read `count` numbers between them, at most.
        unsafe { Twin(V::load_first(from, count), V::load_first(second, rest)) }
    }

    #[inline(always)]
    unsafe fn store_first(self, to: *mut V::Elem, count: usize) {
        // SAFETY: the halves write `count` numbers between them, at most.
        unsafe {
            self.0.store_first(to, count);
            self.1.store_first(to.wrapping_add(V::LANES), count.saturating_sub(V::LANES));
        }
    }

    #[inline(always)]
    fn less(self, other: Self) -> Self::Mask {
        (self.0.less(other.0), self.1.less(other.1))
    }

    #[inline(always)]
    fn equal(self, other: Self) -> Self::Mask {
        (self.0.equal(other.0), self.1.equal(other.1))
    }

    #[inline(always)]
    fn select(mask: Self::Mask, yes: Self, no: Self) -> Self {
        Twin(V::select(mask.0, yes.0, no.0), V::select(mask.1, yes.1, no.1))
    }

    #[inline(always)]
    fn any(mask: Self::Mask) -> bool {
        V::any(mask.0) | V::any(mask.1)
    }

    #[inline(always)]
    fn sum(self) -> V::Elem {
        (self.0 + self.1).sum()
    }
}
