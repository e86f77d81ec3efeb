//! The step of limited-memory BFGS (Nocedal and Wright, 2006, algorithm 7.4).

use crate::error::require;
use crate::{Real, Result};

/// What one step showed of the Hessian.
#[derive(Clone, Copy, Debug)]
pub struct Secant<'a> {
    /// The step.
    pub step: &'a [f64],
    /// The change of the gradient over it.
    pub change: &'a [f64],
    /// Their inner product, which is positive.
    pub curvature: f64,
}

/// Returns `-H gradient`, for the inverse Hessian that the secants, oldest first, build on a multiple
/// of a diagonal matrix. The diagonal is repeated to the gradient's length.
pub fn secant_step(secants: &[Secant], gradient: &[f64], diagonal: &[f64]) -> Result<Vec<f64>> {
    let (kernels, len) = (f64::kernels(), gradient.len());
    require!(
        secants.iter().all(|secant| secant.step.len() == len && secant.change.len() == len),
        "each secant must be as long as the gradient"
    );
    require!(
        !diagonal.is_empty() && len.is_multiple_of(diagonal.len()),
        "the diagonal must divide the gradient"
    );
    let mut step: Vec<f64> = gradient.iter().map(|slope| -slope).collect();
    let mut shares = vec![0.0; secants.len()];
    for (secant, share) in secants.iter().zip(&mut shares).rev() {
        *share = kernels.dot(secant.step, &step) / secant.curvature;
        kernels.axpy(&mut step, -*share, secant.change);
    }
    if let Some(last) = secants.last() {
        let diagonal = diagonal.repeat(len / diagonal.len());
        let scaled: Vec<f64> = last.change.iter().zip(&diagonal).map(|(y, by)| y * by).collect();
        let multiple = last.curvature / kernels.dot(last.change, &scaled);
        step.iter_mut().zip(diagonal).for_each(|(step, by)| *step *= by * multiple);
    }
    for (secant, share) in secants.iter().zip(shares) {
        let correction = share - kernels.dot(secant.change, &step) / secant.curvature;
        kernels.axpy(&mut step, correction, secant.step);
    }
    Ok(step)
}
