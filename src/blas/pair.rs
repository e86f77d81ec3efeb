//! Products with two narrow blocks of columns taken as one matrix, without joining them.

use gramian_kernels::{Lookahead, Panels, Part, Update};

use super::multiply::{DEPTH, Operand, with_panels};
use crate::exec::pieces;
use crate::{MatMut, MatRef, Real};

/// Sets the lower triangle of `c` to `[a b]ᵀ [a b]`. The first block is a multiple of 16 wide.
pub(crate) fn gram_of_pair<T: Real>(c: MatMut<T>, [a, b]: [MatRef<T>; 2]) {
    let (kernels, lower) = (T::kernels(), Part::Lower { offset: 0 });
    let (mut c11, _, mut c21, mut c22) = c.quarters(a.cols());
    with_both(|first, second| {
        for terms in pieces(0..a.rows(), DEPTH / 2) {
            let update = if terms.start == 0 { Update::Set } else { Update::Add };
            kernels.pack(first, a.row_range(terms.clone()).t());
            kernels.pack(second, b.row_range(terms).t());
            let (first, second, ahead) =
                (first.rows(0..a.cols()), second.rows(0..b.cols()), &mut Lookahead::default());
            kernels.multiply(c11.lend(), first, first, update, lower, ahead);
            kernels.multiply(c21.lend(), second, first, update, Part::All, ahead);
            kernels.multiply(c22.lend(), second, second, update, lower, ahead);
        }
    });
}

/// `[a b] ← [a b] mixing`, in place. The first block is a multiple of 16 wide.
pub(crate) fn mix_pair<T: Real>([mut a, mut b]: [MatMut<T>; 2], mixing: MatRef<T>) {
    const HEIGHT: usize = 48;
    let (kernels, split, n) = (T::kernels(), a.cols(), mixing.rows());
    let mut joined = vec![T::zero(); HEIGHT * n];
    with_both(|band, weights| {
        kernels.pack(weights, mixing.t());
        for rows in pieces(0..a.rows(), HEIGHT) {
            let mut joined = MatMut::col_major(&mut joined, rows.len(), n);
            let parts = [
                (a.lend().row_range(rows.clone()), 0..split),
                (b.lend().row_range(rows.clone()), split..n),
            ];
            parts.iter().for_each(|(part, cols)| {
                kernels.copy(joined.lend().col_range(cols.clone()), part.view())
            });
            kernels.pack(band, joined.view());
            for (part, cols) in parts {
                kernels.multiply(
                    part,
                    band.rows(0..rows.len()),
                    weights.rows(cols),
                    Update::Set,
                    Part::All,
                    &mut Lookahead::default(),
                );
            }
        }
    });
}

fn with_both<T: Real>(work: impl FnOnce(&mut Panels<T>, &mut Panels<T>)) {
    with_panels(Operand::Left, |left| with_panels(Operand::Right, |right| work(left, right)));
}
