//! Changing a Cholesky factor without factoring again.

use super::factor_in_place;
use super::solve::copy_lower;
use crate::blas::{self, Diagonal, Update};
use crate::error::require;
use crate::linalg::check;
use crate::linalg::matrix::{owned, require_rows, view_mut};
use crate::{Error, MatMut, MatRef, Real, Result, exec};

/// Whether `x xᵀ` is added or taken away.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// `A + x xᵀ`.
    Update,
    /// `A - x xᵀ`, which may not be positive definite.
    Downdate,
}

/// Replaces a factor, whose columns are contiguous, with that of `L Lᵀ ± x xᵀ`.
///
/// Each column of `L` is rotated against `x` to clear one more of its entries: by a plane rotation
/// to add, and to take away by a hyperbolic one in its mixed form, which is the stable one.
pub fn update_in_place<T: Real>(mut l: MatMut<T>, change: Change, x: MatRef<T>) -> Result<()> {
    require_rows(l.rows(), x.shape())?;
    check::finite("x", x)?;
    let mut x = owned(x)?;
    let mut x = view_mut(&mut x);
    for pivot in 0..l.rows() {
        let (above, column) = l.col_mut(pivot).split_at_mut(pivot);
        above.fill(T::zero());
        for side in 0..x.cols() {
            let x = &mut x.col_mut(side)[pivot..];
            let (diagonal, entry) = (column[0], x[0]);
            let pairs = column.iter_mut().zip(x);
            if change == Change::Update {
                let length = diagonal.hypot(entry);
                let (cos, sin) = (diagonal / length, entry / length);
                pairs.for_each(|(l, x)| (*l, *x) = (cos * *l + sin * *x, cos * *x - sin * *l));
                continue;
            }
            let sin = entry / diagonal;
            let cos = ((diagonal - entry) / diagonal * (T::one() + sin)).sqrt();
            if cos.is_nan() || cos == T::zero() {
                return Err(Error::NotPositiveDefinite { pivot });
            }
            let secant = cos.recip();
            for (l, x) in pairs {
                *l = (*l - sin * *x) * secant;
                *x = cos * *x - sin * *l;
            }
            column[0] = diagonal * cos;
        }
        if pivot % 16 == 0 {
            exec::checkpoint();
        }
    }
    check::in_range(l.view())
}

/// Writes the factor of `[[L Lᵀ, b], [bᵀ, d]]` into zeros whose columns are contiguous.
pub fn extend_into<T: Real>(
    extended: MatMut<T>,
    l: MatRef<T>,
    b: MatRef<T>,
    d: MatRef<T>,
) -> Result<()> {
    let (n, added) = (l.rows(), d.rows());
    require!(
        b.shape() == (n, added) && d.cols() == added,
        "a matrix of {n} rows is bordered by b of {n} × k and d of k × k, not {:?} and {:?}",
        b.shape(),
        d.shape()
    );
    check::finite("b", b).and(check::finite("d", d))?;
    check::mirrored(d, d, &check::diagonal_scales(d), (0, 0))?;
    let (l11, _, mut l21, mut l22) = extended.quarters(n);
    copy_lower(l11, l);
    blas::copy(l21.lend(), b.t());
    blas::solve_lower(l, Diagonal::Stored, l21.lend().t());
    copy_lower(l22.lend(), d);
    blas::multiply_lower(l22.lend(), l21.view(), l21.view().t(), Update::Subtract);
    factor_in_place(l22).map_err(|error| error.map_pivot(|pivot| n + pivot))
}
