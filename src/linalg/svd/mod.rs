//! The singular value decomposition `A = U Σ Vᵀ`, by one-sided Jacobi.
//!
//! Jacobi rotates pairs of columns until all are orthogonal. It never mixes large entries into
//! small ones, so every singular value of a matrix graded by rows or by columns is accurate, down
//! to 1e-280 of the largest. Its sweeps are dear, so each route first brings the matrix close to
//! the answer in a way that keeps that accuracy; see `routes`. `f32` is computed in `f64`.

mod complete;
mod jacobi;
mod routes;

pub(crate) use complete::tie_ratio;
pub use complete::{complete_rows, fix_sign};
pub(super) use routes::gram_of;

use nalgebra::DMatrix;

use super::matrix::{narrowed, view_mut, with_widened};
use crate::{Error, MatRef, Real, Result, exec};

/// Which singular vectors are wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vectors {
    /// None: `u` and `v` have no columns.
    None,
    /// One on each side for each singular value.
    Thin,
    /// Enough more to make `u` and `v` square.
    Full,
}

impl Vectors {
    /// How many columns `u` and `v` have, for a matrix of this shape.
    pub fn counts(self, (rows, cols): (usize, usize)) -> (usize, usize) {
        match self {
            Vectors::None => (0, 0),
            Vectors::Thin => (rows.min(cols), rows.min(cols)),
            Vectors::Full => (rows, cols),
        }
    }
}

/// A singular value decomposition.
///
/// ```
/// use gramian::linalg::svd::{Svd, Vectors};
///
/// let svd = Svd::new(&nalgebra::dmatrix![5.0, 5.0; -1.0, 7.0], Vectors::Thin)?;
/// assert!((svd.values[0] - 80f64.sqrt()).abs() < 1e-14);
/// # Ok::<(), gramian::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Svd<T: Real> {
    /// The left vectors, as columns.
    pub u: DMatrix<T>,
    /// The singular values, in falling order.
    pub values: Vec<T>,
    /// The right vectors, as columns. The first largest entry of each is positive.
    pub v: DMatrix<T>,
}

impl<T: Real> Svd<T> {
    /// Decomposes a finite matrix of any shape and rank.
    pub fn new<'a>(a: impl Into<MatRef<'a, T>>, vectors: Vectors) -> Result<Self> {
        let a = a.into();
        let (rows, cols) = a.shape();
        let (left, right) = vectors.counts((rows, cols));
        crate::memory::ensure_room::<f64>(&[rows, left])
            .and(crate::memory::ensure_room::<f64>(&[cols, right]))?;
        let cost = 20.0 * (rows * cols) as f64 * rows.min(cols) as f64;
        let Svd { u, values, v } =
            with_widened(a, |a| exec::run_in_steps(cost, || decompose(a, vectors)))?;
        let mut svd =
            Svd { u: narrowed(u), values: values.into_iter().map(T::of).collect(), v: narrowed(v) };
        if svd.values.first().is_some_and(|largest| !largest.is_finite()) {
            return Err(Error::Overflow);
        }
        for index in 0..right {
            if fix_sign(view_mut(&mut svd.v).col_mut(index)) && index < rows.min(cols) {
                T::kernels().scale(view_mut(&mut svd.u).col_mut(index), -T::one());
            }
        }
        Ok(svd)
    }

    fn transposed(self) -> Self {
        Svd { u: self.v, values: self.values, v: self.u }
    }
}

fn decompose(a: MatRef<f64>, vectors: Vectors) -> Result<Svd<f64>> {
    let is_wide = a.cols() > a.rows();
    let tall = if is_wide { a.t() } else { a };
    let mut svd = match routes::by_gram(tall, vectors != Vectors::None)? {
        Some(svd) => svd,
        None => super::check::finite("a", a)
            .and_then(|()| routes::by_pivoted_qr(tall, vectors != Vectors::None))?,
    };
    if vectors == Vectors::Full {
        svd.u = complete::complete_columns(svd.u, tall.rows())?;
    }
    Ok(if is_wide { svd.transposed() } else { svd })
}
