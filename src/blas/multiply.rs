//! The matrix multiply, blocked for the caches after Goto and van de Geijn.

use std::any::Any;
use std::cell::RefCell;

use gramian_kernels::{Lookahead, PanelRows, Panels, Part, Update};

use super::ENTRY_COST;
use crate::exec::{self, pieces};
use crate::{MatMut, MatRef, Real};

// Set by the `cholesky` and `LU` benchmarks at 4096.
/// Terms summed in registers: a panel of `b` this deep takes half the first-level cache.
pub(super) const DEPTH: usize = 256;
/// The bytes in a column of a packed block of `a`, which takes half the second-level cache.
const HEIGHT_BYTES: usize = 192 * 8;
/// The columns of `b` packed at once.
const WIDTH: usize = 2048;
/// The products in a slice below which threads would mostly pass cache lines back and forth.
const LEAST_SHARED: usize = 1 << 20;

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
        exec::run(cost, || blocked(c, a, b, update, Part::All));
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
    exec::run(cost, || blocked(c, a, b, update, Part::Lower { offset: 0 }));
}

/// Adds `u uᵀ` to the lower triangle of `c`, as [`multiply_lower`] does.
pub(crate) fn add_gram<T: Real>(c: MatMut<T>, u: &Panels<T>, lookahead: &mut Lookahead) {
    let (n, height) = (c.rows(), HEIGHT_BYTES / size_of::<T>());
    let band = |c: MatMut<T>, start: usize, lookahead: &mut Lookahead| {
        let end = start + c.rows();
        let part = Part::Lower { offset: start as isize };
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

/// How the destination is cut into the pieces that threads take.
#[derive(Clone, Copy)]
struct Cuts {
    is_shared: bool,
    height: usize,
    width: usize,
}

impl Cuts {
    fn new<T: Real>((rows, cols): (usize, usize), depth: usize) -> Self {
        let most_height = HEIGHT_BYTES / size_of::<T>();
        if exec::width() == 1 || rows.saturating_mul(cols * depth) < LEAST_SHARED {
            return Cuts { is_shared: false, height: most_height, width: WIDTH };
        }
        let height = rows.div_ceil(2).next_multiple_of(16).clamp(32, most_height);
        let across = exec::width().div_ceil(rows.div_ceil(height)).max(2);
        Cuts {
            is_shared: true,
            height,
            width: cols.div_ceil(across).next_multiple_of(16).clamp(32, 256),
        }
    }

    fn for_each<I: Send>(self, pieces: impl Iterator<Item = I>, work: impl Fn(I) + Sync) {
        if self.is_shared { exec::for_each(pieces, work) } else { pieces.for_each(work) }
    }
}

/// The threads pack each slice of `b` together and share it, so that nothing is packed twice.
fn blocked<T: Real>(mut c: MatMut<T>, a: MatRef<T>, b: MatRef<T>, update: Update, part: Part) {
    let (kernels, depth) = (T::kernels(), a.cols());
    if depth == 0 && update == Update::Set {
        c.fill(T::zero());
    }
    let even_depth = depth.div_ceil(depth.div_ceil(DEPTH).max(1)).max(1);
    let cuts = Cuts::new::<T>((c.rows(), c.cols().min(WIDTH)), even_depth);
    let is_gram = part != Part::All && a.is(b.t());
    with_panels(Operand::Right, |b_panels| {
        for cols in pieces(0..c.cols(), WIDTH) {
            let rows = if part == Part::All { 0 } else { cols.start }..c.rows();
            for terms in pieces(0..depth, even_depth) {
                let update =
                    if update == Update::Set && terms.start > 0 { Update::Add } else { update };
                let (a, b) =
                    (a.block(rows.clone(), terms.clone()), b.block(terms, cols.clone()).t());
                cuts.for_each(b_panels.refill(kernels.lanes(), b.shape(), cuts.width), |band| {
                    kernels.pack_band(band, b)
                });
                let b_panels = &*b_panels;
                cuts.for_each(
                    c.lend().block(rows.clone(), cols.clone()).row_bands(cuts.height),
                    |(top, c)| {
                        let rows = top..top + c.rows();
                        let part = if part == Part::All {
                            part
                        } else {
                            Part::Lower { offset: top as isize }
                        };
                        if is_gram && rows.end <= cols.len() {
                            return update_band(
                                c,
                                b_panels.rows(rows),
                                b_panels,
                                update,
                                part,
                                cuts,
                            );
                        }
                        with_panels(Operand::Left, |a_panels| {
                            kernels.pack(a_panels, a.row_range(rows.clone()));
                            update_band(
                                c,
                                a_panels.rows(0..rows.len()),
                                b_panels,
                                update,
                                part,
                                cuts,
                            );
                        });
                    },
                );
            }
        }
    });
}

fn update_band<T: Real>(
    c: MatMut<T>,
    a: PanelRows<T>,
    b: &Panels<T>,
    update: Update,
    part: Part,
    cuts: Cuts,
) {
    let wanted = match part {
        Part::All => c.cols(),
        Part::Lower { offset } => c.cols().min(c.rows().saturating_add_signed(offset)),
    };
    cuts.for_each(c.col_range(0..wanted).t().row_bands(cuts.width), |(left, c)| {
        let part = match part {
            Part::All => part,
            Part::Lower { offset } => Part::Lower { offset: offset - left as isize },
        };
        let b = b.rows(left..left + c.rows());
        T::kernels().multiply(c.t(), a, b, update, part, &mut Lookahead::default());
    });
    exec::checkpoint();
}

#[derive(Clone, Copy)]
pub(super) enum Operand {
    Left,
    Right,
}

/// Lends this thread's packing space, which would cost a page fault a page to allocate anew.
pub(super) fn with_panels<T: Real>(operand: Operand, work: impl FnOnce(&mut Panels<T>)) {
    thread_local! {
        // A stack, since a thread that waits for one multiply may take up another.
        static SPACE: RefCell<[Vec<Box<dyn Any>>; 2]> = const { RefCell::new([Vec::new(), Vec::new()]) };
    }
    let kept = SPACE.with_borrow_mut(|space| space[operand as usize].pop());
    let mut panels: Box<Panels<T>> = kept.and_then(|kept| kept.downcast().ok()).unwrap_or_default();
    work(&mut panels);
    SPACE.with_borrow_mut(|space| space[operand as usize].push(panels));
}

/// A product with one column, which packing would only slow down.
fn times_vector<T: Real>(c: MatMut<T>, a: MatRef<T>, x: MatRef<T>, update: Update) {
    let kernels = T::kernels();
    let x: Vec<T> = (0..x.rows()).map(|row| x[(row, 0)]).collect();
    let by_rows = a.has_contiguous_rows() && a.cols() > 1;
    let height = if by_rows { ((1 << 16) / a.cols() + 1).next_multiple_of(4) } else { 1024 };
    exec::for_each(c.row_bands(height), |(start, mut c)| {
        let a = a.row_range(start..start + c.rows());
        let mut product = vec![T::zero(); a.rows()];
        if by_rows {
            kernels.dot_rows(&mut product, a, None, &x, Lookahead::default());
        } else if a.has_contiguous_cols() {
            kernels.add_rows(&mut product, a.t(), None, &x, Lookahead::default());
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
