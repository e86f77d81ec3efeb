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

#[inline(always)]
pub(crate) fn axpy<V: Native>(y: &mut [V::Elem], factor: V::Elem, x: &[V::Elem]) {
    assert_eq!(x.len(), y.len());
    let factor = V::splat(factor);
    let whole = x.len() - x.len() % V::LANES;
    for (y, x) in y.chunks_exact_mut(V::LANES).zip(x.chunks_exact(V::LANES)) {
        V::read(x).mul_add(factor, V::read(y)).write(y);
    }
    if whole < x.len() {
        V::read(&x[whole..]).mul_add(factor, V::read(&y[whole..])).write(&mut y[whole..]);
    }
}
