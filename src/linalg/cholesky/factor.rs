//! `A = L Lᵀ`, in `n³/3` operations, by halving:
//!
//! ```text
//! [A₁₁    ]   [L₁₁    ] [L₁₁ᵀ L₂₁ᵀ]
//! [A₂₁ A₂₂] = [L₂₁ L₂₂] [     L₂₂ᵀ]
//! ```

use gramian_kernels::LEAF;

use crate::blas::{Diagonal, Update, halfway, multiply_lower, solve_lower};
use crate::{Error, MatMut, Real, Result, exec};

/// Overwrites the lower triangle of `a`, whose columns are contiguous, with its Cholesky factor.
/// The upper triangle is not read, and zeros there stay zeros.
pub fn factor_in_place<T: Real>(a: MatMut<T>) -> Result<()> {
    let cost = (a.rows() as f64).powi(3) / 3.0;
    exec::run(cost, || factor(a)).map_err(|pivot| Error::NotPositiveDefinite { pivot })
}

fn factor<T: Real>(a: MatMut<T>) -> std::result::Result<(), usize> {
    if a.rows() <= LEAF {
        return T::kernels().cholesky_leaf(a);
    }
    let half = halfway(a.rows());
    let (mut a11, _, mut a21, mut a22) = a.quarters(half);
    // 1. L₁₁ L₁₁ᵀ = A₁₁
    factor(a11.lend())?;
    // 2. L₂₁ = A₂₁ L₁₁⁻ᵀ
    solve_lower(a11.view(), Diagonal::Stored, a21.lend().t());
    // 3. L₂₂ L₂₂ᵀ = A₂₂ - L₂₁ L₂₁ᵀ
    multiply_lower(a22.lend(), a21.view(), a21.view().t(), Update::Subtract);
    factor(a22).map_err(|pivot| half + pivot)
}
