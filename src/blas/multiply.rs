//! The matrix multiply, blocked for the caches after Goto and van de Geijn.

use std::any::Any;
use std::cell::RefCell;

use gramian_kernels::{Lookahead, Panels, Part, Update};

use super::{ENTRY_COST, halfway};
use crate::exec::{self, pieces};
use crate::{MatMut, MatRef, Real};

// Set by the `cholesky` and `LU` benchmarks at 4096.
/// Terms summed in registers: a panel of `b` this deep takes half the first-level cache.
pub(super) const DEPTH: usize = 256;
/// The bytes in a column of a packed block of `a`, which takes half the second-level cache.
const HEIGHT_BYTES: usize = 192 * 8;
/// The columns of `b` packed at once.
const WIDTH: usize = 2048;

/// Updates `c` by the product `a b`.
pub fn multiply<T: Real>(c: MatMut<T>, a: MatRef<T>, b: MatRef<T>, update: Update) {
    assert!(a.rows() == c.rows() && b.cols() == c.cols() && a.cols() == b.rows());
    assert!(c.has_contiguous_cols() || c.has_contiguous_rows());
    let (rows, cols) = c.shape();
    let cost = (rows * a.cols()) as f64 * (2.0 * cols as f64 + ENTRY_COST / 2.0);
    if cols == 1 {
        exec::run(cost, || times_vector(c, a, b, update));
    } else if rows == 1 || !c.has_contiguous_cols() {
        multiply(c.t(), b.t(), a.t(), update);
    } else {
        exec::run(cost, || divide(c, a, b, update, Part::All, tasks(cost)));
    }
}

/// Updates the lower triangle of a square `c`, whose columns are contiguous, by the product `a b`.
/// Entries above the diagonal in the 16 × 16 blocks along it are left unspecified.
pub fn multiply_lower<T: Real>(c: MatMut<T>, a: MatRef<T>, b: MatRef<T>, update: Update) {
    assert!(
        a.rows() == c.rows()
            && b.cols() == c.cols()
            && a.cols() == b.rows()
            && c.rows() == c.cols()
    );
    let cost = (c.rows() * c.cols()) as f64 * a.cols() as f64;
    exec::run(cost, || divide(c, a, b, update, Part::Lower { offset: 0 }, tasks(cost)));
}

/// Adds `u uᵀ` to the lower triangle of `c`, as [`multiply_lower`] does.
pub(crate) fn add_gram<T: Real>(c: MatMut<T>, u: &Panels<T>, lookahead: &mut Lookahead) {
    let (n, height) = (c.rows(), HEIGHT_BYTES / size_of::<T>());
    let band = |c: MatMut<T>, start: usize, lookahead: &mut Lookahead| {
        let end = start + c.rows();
        let part = Part::Lower { offset: start };
        T::kernels().multiply(
            c.col_range(0..end),
            u.rows(start..end),
            u.rows(0..end),
            Update::Add,
            part,
            lookahead,
        );
    };
    if n <= height {
        return band(c, 0, lookahead);
    }
    exec::for_each(c.row_bands(height), |(start, c)| band(c, start, &mut Lookahead::default()));
}

/// Into how many pieces to divide: spare ones balance the load, but each packs for itself.
fn tasks(cost: f64) -> usize {
    let threads = exec::width();
    let wanted = if threads > 1 && cost > 1e9 * threads as f64 { 2 * threads } else { threads };
    wanted.min((cost / exec::WORTH_A_TASK) as usize)
}

fn divide<T: Real>(
    c: MatMut<T>,
    a: MatRef<T>,
    b: MatRef<T>,
    update: Update,
    part: Part,
    tasks: usize,
) {
    let (rows, cols) = c.shape();
    if tasks <= 1 || rows.max(cols) < 48 {
        return blocked(c, a, b, update, part);
    }
    let half = tasks.div_ceil(2);
    let (a_top, a_bottom) = a.split_rows(halfway(rows).min(rows));
    let (b_left, b_right) = b.split_cols(halfway(cols).min(cols));
    if part != Part::All {
        let (c11, _, c21, c22) = c.quarters(a_top.rows());
        exec::join(
            || divide(c21, a_bottom, b_left, update, Part::All, half),
            || {
                exec::join(
                    || divide(c11, a_top, b_left, update, part, half / 2),
                    || divide(c22, a_bottom, b_right, update, part, half / 2),
                )
            },
        );
    } else if rows > cols {
        let (top, bottom) = c.split_rows(a_top.rows());
        exec::join(
            || divide(top, a_top, b, update, part, half),
            || divide(bottom, a_bottom, b, update, part, half),
        );
    } else {
        let (left, right) = c.split_cols(b_left.cols());
        exec::join(
            || divide(left, a, b_left, update, part, half),
            || divide(right, a, b_right, update, part, half),
        );
    }
}

fn blocked<T: Real>(mut c: MatMut<T>, a: MatRef<T>, b: MatRef<T>, update: Update, part: Part) {
    let (kernels, depth) = (T::kernels(), a.cols());
    if depth == 0 && update == Update::Set {
        c.fill(T::zero());
    }
    let even_depth = depth.div_ceil(depth.div_ceil(DEPTH).max(1)).max(1);
    with_panels(|a_panels, b_panels| {
        for cols in pieces(0..c.cols(), WIDTH) {
            for terms in pieces(0..depth, even_depth) {
                let update =
                    if update == Update::Set && terms.start > 0 { Update::Add } else { update };
                kernels.pack(b_panels, b.block(terms.clone(), cols.clone()).t());
                let first = if part == Part::All { 0 } else { cols.start };
                for rows in pieces(first..c.rows(), HEIGHT_BYTES / size_of::<T>()) {
                    let (part, cols) = match part {
                        Part::All => (part, cols.clone()),
                        _ => (
                            Part::Lower { offset: rows.start - first },
                            first..cols.end.min(rows.end),
                        ),
                    };
                    kernels.pack(a_panels, a.block(rows.clone(), terms.clone()));
                    let (a, b) = (a_panels.rows(0..rows.len()), b_panels.rows(0..cols.len()));
                    kernels.multiply(
                        c.lend().block(rows, cols),
                        a,
                        b,
                        update,
                        part,
                        &mut Lookahead::default(),
                    );
                    exec::checkpoint();
                }
            }
        }
    });
}

/// Lends this thread's packing space, which would cost a page fault a page to allocate anew.
pub(super) fn with_panels<T: Real>(work: impl FnOnce(&mut Panels<T>, &mut Panels<T>)) {
    thread_local! {
        static SPACE: RefCell<Option<Box<dyn Any>>> = const { RefCell::new(None) };
    }
    let kept = SPACE.take().and_then(|space| space.downcast().ok());
    let mut space: Box<(Panels<T>, Panels<T>)> = kept.unwrap_or_default();
    work(&mut space.0, &mut space.1);
    SPACE.set(Some(space));
}

/// A product with one column, which packing would only slow down.
fn times_vector<T: Real>(c: MatMut<T>, a: MatRef<T>, x: MatRef<T>, update: Update) {
    let kernels = T::kernels();
    let x: Vec<T> = (0..x.rows()).map(|row| x[(row, 0)]).collect();
    let by_rows = a.has_contiguous_rows() && a.cols() > 1;
    let height = if by_rows { (1 << 16) / a.cols() + 1 } else { 1024 };
    exec::for_each(c.row_bands(height), |(start, mut c)| {
        let a = a.row_range(start..start + c.rows());
        let mut product = vec![T::zero(); a.rows()];
        if by_rows {
            (0..a.rows()).for_each(|row| product[row] = kernels.dot(a.row(row), &x));
        } else if a.has_contiguous_cols() {
            (0..a.cols()).for_each(|col| kernels.axpy(&mut product, x[col], a.col(col)));
        } else {
            (0..a.rows()).for_each(|row| {
                product[row] = (0..a.cols()).map(|col| a[(row, col)] * x[col]).sum()
            });
        }
        for (row, product) in product.into_iter().enumerate() {
            match update {
                Update::Set => c[(row, 0)] = product,
                Update::Add => c[(row, 0)] += product,
                Update::Subtract => c[(row, 0)] -= product,
            }
        }
    });
}
