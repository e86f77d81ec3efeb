//! Centring chosen rows, with columns across the lanes: for rows in groups, and for wide rows.

use num_traits::One;

use crate::simd::Native;
use crate::{MatRef, Panels};

/// The rows `root * ((row - centre) - shift)`. The shift carries digits that the centre cannot.
#[derive(Clone, Copy)]
pub struct Gather<'a, T> {
    /// A matrix whose rows are contiguous.
    pub rows: MatRef<'a, T>,
    /// Which of its rows to take.
    pub picks: &'a [u32],
    /// The square root of the weight of each row of the matrix, or none for ones.
    pub roots: Option<&'a [T]>,
    /// A point near the rows.
    pub centre: &'a [T],
    /// A correction to the centre.
    pub shift: &'a [T],
}

/// Where the centred rows go, besides their weighted sum.
#[derive(Clone, Copy)]
struct Sink<T> {
    origin: *mut T,
    stride: usize,
}

const NOTHING: u8 = 0;
const SQUARES: u8 = 1;
const PANELS: u8 = 2;

#[inline(always)]
pub(crate) fn gather_sums<V: Native>(gather: Gather<V::Elem>, sums: &mut [V::Elem]) {
    // SAFETY: this sink is never written.
    unsafe { bands::<V, NOTHING>(gather, sums, Sink { origin: std::ptr::null_mut(), stride: 0 }) }
}

#[inline(always)]
pub(crate) fn gather_squares<V: Native>(
    gather: Gather<V::Elem>,
    sums: &mut [V::Elem],
    squares: &mut [V::Elem],
) {
    assert_eq!(squares.len(), gather.rows.cols());
    // SAFETY: there is a square for each column.
    unsafe { bands::<V, SQUARES>(gather, sums, Sink { origin: squares.as_mut_ptr(), stride: 0 }) }
}

#[inline(always)]
pub(crate) fn gather_panels<V: Native>(
    gather: Gather<V::Elem>,
    sums: &mut [V::Elem],
    panels: &mut Panels<V::Elem>,
) {
    assert!(panels.lanes == V::LANES && panels.width == gather.rows.cols());
    let sink = Sink { origin: panels.grow(gather.picks.len()), stride: panels.stride() };
    // SAFETY: `grow` made room for every pick.
    unsafe { bands::<V, PANELS>(gather, sums, sink) }
}

/// # Safety
/// The sink has room for what `INTO` names.
#[inline(always)]
unsafe fn bands<V: Native, const INTO: u8>(
    gather: Gather<V::Elem>,
    sums: &mut [V::Elem],
    sink: Sink<V::Elem>,
) {
    let (rows, d) = gather.rows.shape();
    assert!(
        gather.rows.has_contiguous_rows() && gather.roots.is_none_or(|roots| roots.len() >= rows)
    );
    assert!(gather.centre.len() == d && gather.shift.len() == d && sums.len() == d);
    assert!(gather.picks.iter().copied().max().is_none_or(|last| (last as usize) < rows));
    let mut col = 0;
    while col < d {
        // SAFETY: the shapes and picks were checked; only a band's last vector is ragged.
        col += unsafe {
            match (d - col).div_ceil(V::LANES) {
                1 => band::<V, 1, INTO>(gather, sums, sink, col),
                4.. if V::ROOMY => band::<V, 4, INTO>(gather, sums, sink, col),
                _ => band::<V, 2, INTO>(gather, sums, sink, col),
            }
        };
    }
}

/// # Safety
/// As `bands` checks, and at least one lane of the `N`th vector from `col` is a column.
#[inline(always)]
unsafe fn band<V: Native, const N: usize, const INTO: u8>(
    gather: Gather<V::Elem>,
    sums: &mut [V::Elem],
    sink: Sink<V::Elem>,
    col: usize,
) -> usize {
    let last = gather.rows.cols() - col - (N - 1) * V::LANES;
    let [mut centre, mut shift, mut totals, mut squares] = [[V::zero(); N]; 4];
    for i in 0..N {
        centre[i] = V::read(&gather.centre[col + i * V::LANES..]);
        shift[i] = V::read(&gather.shift[col + i * V::LANES..]);
    }
    let (origin, step) = (gather.rows.at(0, col), gather.rows.t().col_stride());
    // SAFETY: the caller's promise.
    unsafe {
        for (place, &pick) in gather.picks.iter().enumerate() {
            let row = origin.offset(pick as isize * step);
            let root = V::splat(match gather.roots {
                Some(roots) => *roots.get_unchecked(pick as usize),
                None => V::Elem::one(),
            });
            for i in 0..N {
                let at = row.add(i * V::LANES);
                let cells = if i + 1 < N { V::load(at) } else { V::load_first(at, last) };
                let scaled = ((cells - centre[i]) - shift[i]) * root;
                totals[i] = scaled.mul_add(root, totals[i]);
                if INTO == SQUARES {
                    squares[i] = scaled.mul_add(scaled, squares[i]);
                } else if INTO == PANELS {
                    scaled.store(
                        sink.origin.add((col / V::LANES + i) * sink.stride + place * V::LANES),
                    );
                }
            }
        }
        for i in 0..N {
            let at = col + i * V::LANES;
            (V::read(&sums[at..]) + totals[i]).write(&mut sums[at..]);
            if INTO == SQUARES {
                let (to, count) = (sink.origin.add(at), sums.len() - at);
                (V::load_first(to, count) + squares[i]).store_first(to, count);
            }
        }
    }
    N * V::LANES
}
