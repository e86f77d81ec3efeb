//! Eigenvalues and eigenvectors of a symmetric matrix.
//!
//! A positive definite matrix with a graded diagonal goes through the Jacobi SVD of its Cholesky
//! factor, so that its small eigenvalues are accurate too. Any other is reduced to tridiagonal form,
//! which is quicker, and accurate beside the largest eigenvalue. `f32` is computed in `f64`.

mod iterate;
mod reduce;

use nalgebra::DMatrix;

use super::matrix::{
    chosen_columns, falling_order, identity, narrowed, normaliser, view, view_mut, with_widened,
    zeros,
};
use super::qr::apply_reflections;
use super::svd::{Svd, Vectors, fix_sign};
use super::{check, cholesky};
use crate::{Error, MatRef, Real, Result, blas, exec};

/// Diagonal entries within this factor of each other are not graded.
const LIKE_DIAGONAL: f64 = 256.0;

/// `A = V Λ Vᵀ`.
#[derive(Clone, Debug, PartialEq)]
pub struct SymmetricEigen<T: Real> {
    /// The eigenvalues, in rising order.
    pub values: Vec<T>,
    /// The eigenvectors as columns, if wanted. The first largest entry of each is positive.
    pub vectors: DMatrix<T>,
}

impl<T: Real> SymmetricEigen<T> {
    /// Decomposes a matrix, unless it is not finite and symmetric.
    pub fn new<'a>(a: impl Into<MatRef<'a, T>>, vectors: Vectors) -> Result<Self> {
        let (a, with_vectors) = (a.into(), vectors != Vectors::None);
        check::symmetric(a)?;
        let decompose = |a: MatRef<f64>| {
            by_jacobi(a, with_vectors)?.map_or_else(|| by_tridiagonal(a, with_vectors), Ok)
        };
        let wide = with_widened(a, |a| {
            exec::run_in_steps(10.0 * (a.rows() as f64).powi(3), || decompose(a))
        })?;
        let (values, mut vectors): (Vec<T>, _) =
            (wide.values.into_iter().map(T::of).collect(), narrowed::<T>(wide.vectors));
        for vector in vectors.as_mut_slice().chunks_exact_mut(a.rows().max(1)) {
            fix_sign(vector);
        }
        if values.iter().all(|value| value.is_finite()) {
            Ok(SymmetricEigen { values, vectors })
        } else {
            Err(Error::Overflow)
        }
    }
}

fn by_jacobi(a: MatRef<f64>, with_vectors: bool) -> Result<Option<SymmetricEigen<f64>>> {
    let n = a.rows();
    let (least, most) = (0..n).fold((f64::INFINITY, 0.0f64), |(least, most), i| {
        (least.min(a[(i, i)]), most.max(a[(i, i)]))
    });
    if least <= 0.0 || most <= LIKE_DIAGONAL * least {
        return Ok(None);
    }
    let mut l = zeros(n, n)?;
    blas::copy(view_mut(&mut l), a);
    l.fill_upper_triangle(0.0, 1);
    if cholesky::factor_in_place(view_mut(&mut l)).is_err() {
        return Ok(None);
    }
    let svd = Svd::new(view(&l).t(), if with_vectors { Vectors::Thin } else { Vectors::None })?;
    let rising: Vec<usize> = (0..svd.v.ncols()).rev().collect();
    let values = svd.values.iter().rev().map(|value| value * value).collect();
    Ok(Some(SymmetricEigen { values, vectors: chosen_columns(view(&svd.v), &rising)? }))
}

/// For a finite, symmetric matrix. The signs are not fixed.
pub(super) fn by_tridiagonal(a: MatRef<f64>, with_vectors: bool) -> Result<SymmetricEigen<f64>> {
    let (n, scale) = (a.rows(), normaliser(check::largest(a)));
    let mut reduced = reduce::Tridiagonal::new(a, scale)?;
    let mut rotated = identity(if with_vectors { n } else { 0 }, n)?;
    iterate::diagonalise(&mut reduced.diagonal, &mut reduced.beside, view_mut(&mut rotated))?;
    let mut order = falling_order(&reduced.diagonal);
    order.reverse();
    let values = order.iter().map(|&index| reduced.diagonal[index] / scale).collect();
    if !with_vectors || n == 0 {
        return Ok(SymmetricEigen { values, vectors: zeros(n, 0)? });
    }
    let mut vectors = chosen_columns(view(&rotated), &order)?;
    apply_reflections(
        view(&reduced.reflections).row_range(1..n),
        &reduced.taus,
        view_mut(&mut vectors).row_range(1..n),
    )?;
    Ok(SymmetricEigen { values, vectors })
}
