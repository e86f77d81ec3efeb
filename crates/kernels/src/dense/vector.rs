//! Operations on single vectors.

use crate::simd::{Native, Vector};

#[inline(always)]
pub(crate) fn dot<V: Native>(x: &[V::Elem], y: &[V::Elem]) -> V::Elem {
    assert_eq!(x.len(), y.len());
    let strip = <V::Strip>::LANES;
    let whole = x.len() - x.len() % strip;
    let mut wide = <V::Strip>::zero();
    for (x, y) in x.chunks_exact(strip).zip(y.chunks_exact(strip)) {
        wide = <V::Strip>::read(x).mul_add(<V::Strip>::read(y), wide);
    }
    let mut narrow = V::zero();
    for at in (whole..x.len()).step_by(V::LANES) {
        narrow = V::read(&x[at..]).mul_add(V::read(&y[at..]), narrow);
    }
    if whole == 0 { narrow.sum() } else { wide.sum() + narrow.sum() }
}

/// Runs the body on each vector of `x` and of `y`, which it may change, with zeros past their end.
macro_rules! for_each_vector {
    ($vector:ty, |$y:ident, $x:ident| $body:expr) => {{
        assert_eq!($x.len(), $y.len());
        let whole = $x.len() - $x.len() % <$vector>::LANES;
        for ($y, $x) in $y.chunks_exact_mut(<$vector>::LANES).zip($x.chunks_exact(<$vector>::LANES))
        {
            $body;
        }
        if whole < $x.len() {
            let ($y, $x) = (&mut $y[whole..], &$x[whole..]);
            $body;
        }
    }};
}

#[inline(always)]
pub(crate) fn axpy<V: Native>(y: &mut [V::Elem], factor: V::Elem, x: &[V::Elem]) {
    let factor = V::splat(factor);
    for_each_vector!(V, |y, x| V::read(x).mul_add(factor, V::read(y)).write(y));
}

#[inline(always)]
pub(crate) fn add_magnitudes<V: Native>(y: &mut [V::Elem], factor: V::Elem, x: &[V::Elem]) {
    let factor = V::splat(factor);
    for_each_vector!(V, |y, x| V::read(x).abs().mul_add(factor, V::read(y)).write(y));
}

#[inline(always)]
pub(crate) fn scale<V: Native>(x: &mut [V::Elem], factor: V::Elem) {
    for x in x.chunks_mut(V::LANES) {
        (V::read(x) * V::splat(factor)).write(x);
    }
}

#[inline(always)]
pub(crate) fn largest<V: Native>(x: &[V::Elem]) -> V::Elem {
    let (mut largest, mut poison) = ([V::zero(); 2], [V::zero(); 2]);
    for pair in x.chunks(2 * V::LANES) {
        for half in 0..2 {
            let part = V::read(pair.get(half * V::LANES..).unwrap_or(&[]));
            largest[half] = largest[half].max(part.abs());
            poison[half] = part.mul_add(V::zero(), poison[half]);
        }
    }
    greatest_lane(largest[0].max(largest[1])) + (poison[0] + poison[1]).sum()
}

/// The greatest of lanes that are not negative.
#[inline(always)]
pub(super) fn greatest_lane<V: Native>(vector: V) -> V::Elem {
    let mut lanes = [V::Elem::default(); 16];
    vector.write(&mut lanes);
    let mut width = V::LANES;
    while width > 1 {
        width /= 2;
        for lane in 0..width {
            lanes[lane] =
                if lanes[lane] > lanes[lane + width] { lanes[lane] } else { lanes[lane + width] };
        }
    }
    lanes[0]
}
