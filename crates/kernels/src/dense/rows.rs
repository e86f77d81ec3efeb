//! Products of a vector with a matrix whose rows are contiguous. Reading four rows abreast draws more
//! from memory than one does.

use crate::simd::{Native, Vector};
use crate::{Lookahead, MatRef};

const ABREAST: usize = 4;

/// Runs the body for each vector's worth of `len` columns, given where it starts and how many
/// columns are left: a constant but for the last.
macro_rules! along {
    ($vector:ty, $len:expr, |$col:ident, $count:ident| $body:block) => {
        for index in 0..$len / <$vector>::LANES {
            let ($col, $count) = (index * <$vector>::LANES, <$vector>::LANES);
            $body
        }
        if !$len.is_multiple_of(<$vector>::LANES) {
            let $count = $len % <$vector>::LANES;
            let $col = $len - $count;
            $body
        }
    };
}

#[inline(always)]
pub(crate) fn dot_rows<V: Native>(
    y: &mut [V::Elem],
    a: MatRef<V::Elem>,
    centre: Option<&[V::Elem]>,
    x: &[V::Elem],
    mut lookahead: Lookahead,
) {
    check(a, centre, (y.len(), x.len()));
    let (pace, whole) = (lookahead.pace(a.rows() / ABREAST), a.rows() - a.rows() % ABREAST);
    // SAFETY: the shapes were checked.
    unsafe {
        for first in (0..whole).step_by(ABREAST) {
            lookahead.advance(pace);
            dots::<V, ABREAST>(y, a, first, centre, x);
        }
        for first in whole..a.rows() {
            dots::<V, 1>(y, a, first, centre, x);
        }
    }
}

#[inline(always)]
pub(crate) fn add_rows<V: Native>(
    y: &mut [V::Elem],
    a: MatRef<V::Elem>,
    centre: Option<&[V::Elem]>,
    x: &[V::Elem],
    mut lookahead: Lookahead,
) {
    check(a, centre, (x.len(), y.len()));
    let (pace, whole) = (lookahead.pace(a.rows() / ABREAST), a.rows() - a.rows() % ABREAST);
    // SAFETY: the shapes were checked.
    unsafe {
        for first in (0..whole).step_by(ABREAST) {
            lookahead.advance(pace);
            add::<V, ABREAST>(y, a, first, centre, x);
        }
        for first in whole..a.rows() {
            add::<V, 1>(y, a, first, centre, x);
        }
    }
}

#[inline(always)]
fn check<T: Copy>(a: MatRef<T>, centre: Option<&[T]>, shape: (usize, usize)) {
    assert!(a.has_contiguous_rows() && a.shape() == shape);
    assert!(centre.is_none_or(|centre| centre.len() == a.cols()));
}

/// # Safety
/// The shapes agree, and `a` has `N` rows from `first`.
#[inline(always)]
unsafe fn dots<V: Vector, const N: usize>(
    y: &mut [V::Elem],
    a: MatRef<V::Elem>,
    first: usize,
    centre: Option<&[V::Elem]>,
    x: &[V::Elem],
) {
    let mut sums = [V::zero(); N];
    // SAFETY: the caller's promise.
    unsafe {
        along!(V, a.cols(), |col, count| {
            let cells = centred::<V, N>(a, (first, col), count, centre);
            let factors = load::<V>(x.as_ptr().add(col), count);
            for i in 0..N {
                sums[i] = cells[i].mul_add(factors, sums[i]);
            }
        });
    }
    for i in 0..N {
        y[first + i] = sums[i].sum();
    }
}

/// # Safety
/// As `dots`.
#[inline(always)]
unsafe fn add<V: Vector, const N: usize>(
    y: &mut [V::Elem],
    a: MatRef<V::Elem>,
    first: usize,
    centre: Option<&[V::Elem]>,
    x: &[V::Elem],
) {
    let mut factors = [V::zero(); N];
    for i in 0..N {
        factors[i] = V::splat(x[first + i]);
    }
    // SAFETY: the caller's promise.
    unsafe {
        along!(V, a.cols(), |col, count| {
            let cells = centred::<V, N>(a, (first, col), count, centre);
            let mut sum = cells[0] * factors[0];
            for i in 1..N {
                sum = cells[i].mul_add(factors[i], sum);
            }
            let y = y.get_unchecked_mut(col..col + count);
            (V::read(y) + sum).write(y);
        });
    }
}

/// # Safety
/// The `N × count` block at `(first, col)` exists, and any centre has those columns.
#[inline(always)]
unsafe fn centred<V: Vector, const N: usize>(
    a: MatRef<V::Elem>,
    (first, col): (usize, usize),
    count: usize,
    centre: Option<&[V::Elem]>,
) -> [V; N] {
    let (mut cells, step) = ([V::zero(); N], a.t().col_stride());
    // SAFETY: the caller's promise.
    unsafe {
        let origin = a.at(first, 0).add(col);
        for i in 0..N {
            cells[i] = load(origin.offset(i as isize * step), count);
        }
        if let Some(centre) = centre {
            let centre = load::<V>(centre.as_ptr().add(col), count);
            for i in 0..N {
                cells[i] = cells[i] - centre;
            }
        }
    }
    cells
}

/// # Safety
/// `count` numbers are readable.
#[inline(always)]
unsafe fn load<V: Vector>(from: *const V::Elem, count: usize) -> V {
    // SAFETY: the caller's promise.
    V::read(unsafe { std::slice::from_raw_parts(from, count) })
}
