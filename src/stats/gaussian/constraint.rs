//! Covariances that share their volume, shape or orientation (Celeux and Govaert, 1995).
//!
//! Write `Σⱼ = λⱼ Dⱼ Aⱼ Dⱼᵀ`, with orthogonal `Dⱼ` and diagonal `Aⱼ` of determinant one. Given each
//! component's share `wⱼ` and its own covariance `Sⱼ`, the likeliest of those minimise
//!
//! ```text
//! cost = Σ wⱼ (log det Σⱼ + trace Σⱼ⁻¹ Sⱼ)
//! ```
//!
//! Along given axes that is a problem of diagonal matrices, which [`Constraint::fit_variances`]
//! solves. Where there is no closed form, blocks are minimised in turn, from the previous estimate,
//! so the cost never rises above that one's.

use nalgebra::DMatrix;

use super::factor::{for_each_matrix, root, whiten};
use super::holes::log_product;
use super::shared_axes::SharedAxes;
use crate::blas::{self, Update};
use crate::error::require;
use crate::linalg::SymmetricEigen;
use crate::linalg::svd::Vectors;
use crate::stats::moments::Form;
use crate::{Error, MatMut, MatRef, Real, Result, exec, memory};

/// An inner iteration is the last if it gains under this much a row, or under this share of what all
/// have gained. EM's next step goes on from there.
const LEAST_GAIN: f64 = 1e-14;
const LEAST_SHARE: f64 = 1e-4;
/// There are at most so many, and after the first at most so many operations.
const MOST_ITERATIONS: f64 = 50.0;
const MOST_OPERATIONS: f64 = 1e9;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Part {
    Identity,
    Equal,
    Varying,
}
use Part::{Equal, Identity, Varying};

/// What the components' covariances have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Constraint {
    volume: Part,
    shape: Part,
    orientation: Part,
}

impl Constraint {
    /// Reads one of mclust's 14 names, such as `"VEV"`. The letters say whether volume, shape and
    /// orientation are Equal, Varying or the Identity.
    pub fn named(name: &str) -> Result<Self> {
        let part = |letter| match letter {
            'I' => Some(Identity),
            'E' => Some(Equal),
            'V' => Some(Varying),
            _ => None,
        };
        let parts: Vec<Part> = name.chars().map(part).collect::<Option<_>>().unwrap_or_default();
        require!(
            matches!(
                parts[..],
                [Equal | Varying, _, Identity] | [Equal | Varying, Equal | Varying, _]
            ),
            "{name:?} is not one of mclust's 14 forms"
        );
        Ok(Constraint { volume: parts[0], shape: parts[1], orientation: parts[2] })
    }

    /// How the covariances are stored: one for each component, and diagonal if that is all there is.
    pub fn form(&self) -> Form {
        if self.orientation == Identity { Form::Diagonal } else { Form::Full }
    }

    /// Replaces each component's own covariance with the likeliest that the constraint allows.
    pub fn apply(
        &self,
        columns: usize,
        weights: &[f64],
        covariances: &mut [f64],
        previous: Option<&[f64]>,
    ) -> Result<()> {
        let (d, entries, total) =
            (columns, self.form().entries(columns), weights.iter().sum::<f64>());
        require!(
            d > 0
                && covariances.len() == weights.len() * entries
                && previous.is_none_or(|previous| previous.len() == covariances.len()),
            "the weights and covariances have shapes that do not agree"
        );
        require!(
            total > 0.0 && total.is_finite() && weights.iter().all(|&weight| weight >= 0.0),
            "the weights must be finite and not negative, and one must be positive"
        );
        let weights: Vec<f64> = weights.iter().map(|weight| weight / total).collect();
        // Where the shape is shared, traces are in proportion to volumes.
        let step = self.form().diagonal_step(d);
        let mut volumes: Vec<f64> = (previous.unwrap_or(covariances).chunks_exact(entries))
            .map(|matrix| matrix.iter().step_by(step).sum())
            .collect();
        match (self.volume, self.shape, self.orientation) {
            (_, _, Identity) => self.fit_variances(&weights, covariances, &mut volumes),
            (Varying, Equal, Equal) => {
                proportional(Form::Full, d, &weights, covariances, &mut volumes)
            }
            (Equal, Equal, Equal) => {
                share(&weights, covariances);
                Ok(())
            }
            (Varying, Varying, Varying) => Ok(()),
            (Equal, Varying, Varying) => equalise_volumes(Form::Full, d, &weights, covariances),
            (_, _, Varying) => self.along_own_axes(d, &weights, covariances, &mut volumes),
            (_, _, Equal) => self.along_shared_axes(d, &weights, covariances, previous),
        }
    }

    /// Constrains the variances of each component along its axes. `volumes` is a first guess.
    fn fit_variances(
        &self,
        weights: &[f64],
        variances: &mut [f64],
        volumes: &mut [f64],
    ) -> Result<()> {
        let d = variances.len() / weights.len();
        if self.shape == Identity {
            variances.chunks_exact_mut(d).for_each(|own| {
                let mean = own.iter().sum::<f64>() / d as f64;
                own.fill(mean)
            });
        }
        match (self.volume, self.shape) {
            (Equal, Varying) => equalise_volumes(Form::Diagonal, d, weights, variances)?,
            (Equal, _) => share(weights, variances),
            (_, Equal) => proportional(Form::Diagonal, d, weights, variances, volumes)?,
            _ => {}
        }
        Ok(())
    }

    /// Each component keeps its eigenvectors, and eigenvalues of like rank are matched.
    fn along_own_axes(
        &self,
        d: usize,
        weights: &[f64],
        covariances: &mut [f64],
        volumes: &mut [f64],
    ) -> Result<()> {
        let mut variances = vec![0.0; weights.len() * d];
        let spectra = variances.chunks_exact_mut(d);
        for_each_matrix(Form::Full, d, 300 + 20 * d, spectra, covariances, |values, matrix| {
            let eigen = SymmetricEigen::new(MatRef::col_major(matrix, d, d), Vectors::Thin)?;
            for (place, axis) in eigen.vectors.column_iter().enumerate() {
                // An eigenvalue is zero if it is only what rounding leaves of a sum that cancels.
                let terms = axis.iter().zip(matrix.iter().step_by(d + 1));
                let size: f64 = terms.map(|(entry, variance)| entry * entry * variance).sum();
                let is_real = eigen.values[place] > 8.0 * d as f64 * f64::EPSILON * size;
                values[place] = if is_real { eigen.values[place] } else { 0.0 };
            }
            matrix.copy_from_slice(eigen.vectors.as_slice());
            Ok(())
        })?;
        self.fit_variances(weights, &mut variances, volumes)?;
        require_positive(&variances, d)?;
        for_each_matrix(
            Form::Full,
            d,
            2 * d,
            variances.chunks_exact(d),
            covariances,
            |own, matrix| {
                let axes = matrix.to_vec();
                compose(matrix, axes, own);
                Ok(())
            },
        )
    }

    fn along_shared_axes(
        &self,
        d: usize,
        weights: &[f64],
        covariances: &mut [f64],
        previous: Option<&[f64]>,
    ) -> Result<()> {
        // Earlier covariances have their axes in common with any sum of them. Uneven terms keep
        // apart the eigenvalues of components that are each other's mirror images.
        let uneven = |(index, weight): (usize, &f64)| weight * (2.0 + (index as f64).sin());
        let terms: Vec<f64> = weights.iter().enumerate().map(uneven).collect();
        let sum = DMatrix::from_vec(d, d, weighted_sum(&terms, previous.unwrap_or(covariances)));
        let start = SymmetricEigen::new(&sum, Vectors::Thin)?.vectors;
        let (mut axes, mut variances) = (SharedAxes::new(&start, covariances)?, Vec::new());
        until_settled(8.0 * (covariances.len() * d) as f64, || {
            if !variances.is_empty() {
                axes.sweep(weights, &variances);
            }
            variances = axes.variances().to_vec();
            require_positive(&variances, d)?;
            self.fit_variances(weights, &mut variances, &mut [])?;
            // The trace is d at the best volumes.
            let logs = variances.chunks_exact(d).map(|own| log_product(own.iter().copied()));
            Ok(logs.zip(weights).map(|(log, weight)| log * weight).sum())
        })?;
        for_each_matrix(
            Form::Full,
            d,
            2 * d,
            variances.chunks_exact(d),
            covariances,
            |own, matrix| {
                compose(matrix, axes.to_vec(), own);
                Ok(())
            },
        )
    }
}

/// Repeats a step, which returns the cost, at least twice.
fn until_settled(operations: f64, mut step: impl FnMut() -> Result<f64>) -> Result<()> {
    let first = step()?;
    let mut cost = first;
    for _ in 0..(MOST_OPERATIONS / operations).clamp(1.0, MOST_ITERATIONS) as usize {
        exec::checkpoint();
        let before = std::mem::replace(&mut cost, step()?);
        if before - cost <= LEAST_GAIN.max(LEAST_SHARE * (first - cost)) {
            break;
        }
    }
    Ok(())
}

fn weighted_sum(weights: &[f64], matrices: &[f64]) -> Vec<f64> {
    let mut sum = vec![0.0; matrices.len() / weights.len()];
    for (matrix, &weight) in matrices.chunks_exact(sum.len()).zip(weights) {
        f64::kernels().axpy(&mut sum, weight, matrix);
    }
    sum
}

/// `Σⱼ = Σ wᵢ Sᵢ`.
fn share(weights: &[f64], covariances: &mut [f64]) {
    let pooled = weighted_sum(weights, covariances);
    covariances.chunks_exact_mut(pooled.len()).for_each(|own| own.copy_from_slice(&pooled));
}

/// `Σⱼ = Sⱼ λ / λⱼ`, where `λⱼ` is the volume of `Sⱼ` and `λ` their mean.
fn equalise_volumes(form: Form, d: usize, weights: &[f64], covariances: &mut [f64]) -> Result<()> {
    if form == Form::Diagonal {
        require_positive(covariances, d)?;
    }
    let mut volumes = vec![0.0; weights.len()];
    for_each_matrix(form, d, 20 + d, volumes.iter_mut(), covariances, |volume, matrix| {
        let log_determinant = if form == Form::Diagonal {
            log_product(matrix.iter().copied())
        } else {
            let mut factor = memory::zeros(&[d, d])?;
            root(&mut factor, matrix, d)?;
            2.0 * log_product(factor.iter().step_by(d + 1).copied())
        };
        *volume = (log_determinant / d as f64).exp();
        Ok(())
    })?;
    let mean = f64::kernels().dot(weights, &volumes);
    for (matrix, volume) in covariances.chunks_exact_mut(form.entries(d)).zip(volumes) {
        f64::kernels().scale(matrix, mean / volume);
    }
    Ok(())
}

/// `Σⱼ = λⱼ C`, by turns of `C = Σ wⱼ Sⱼ / λⱼ` and `λⱼ = trace(C⁻¹ Sⱼ) / d`.
fn proportional(
    form: Form,
    d: usize,
    weights: &[f64],
    covariances: &mut [f64],
    volumes: &mut [f64],
) -> Result<()> {
    let (entries, kernels, mut common) = (form.entries(d), f64::kernels(), Vec::new());
    let (mut factor, mut inverse) = (memory::zeros(&[entries])?, memory::zeros(&[entries])?);
    // Volumes about one keep C in the range of the covariances.
    let mean = kernels.dot(weights, volumes);
    kernels.scale(volumes, mean.recip());
    until_settled((4 * covariances.len() + entries * d) as f64, || {
        require_positive(volumes, 1)?;
        let terms: Vec<f64> = weights.iter().zip(&*volumes).map(|(w, volume)| w / volume).collect();
        common = weighted_sum(&terms, covariances);
        let log_determinant = if form == Form::Diagonal {
            require_positive(&common, d)?;
            inverse.iter_mut().zip(&common).for_each(|(to, variance)| *to = variance.recip());
            log_product(common.iter().copied())
        } else {
            whiten(&mut factor, &common, d).map_err(|error| error.in_stack(0))?;
            blas::lower_gram(
                MatMut::col_major(&mut inverse, d, d),
                MatRef::col_major(&factor, d, d),
            );
            -2.0 * log_product(factor.iter().step_by(d + 1).copied())
        };
        for (volume, own) in volumes.iter_mut().zip(covariances.chunks_exact(entries)) {
            *volume = kernels.dot(&inverse, own) / d as f64;
        }
        require_positive(volumes, 1)?;
        let logs: f64 = volumes.iter().zip(weights).map(|(volume, w)| w * volume.ln()).sum();
        Ok(log_determinant + d as f64 * logs)
    })?;
    for (own, &volume) in covariances.chunks_exact_mut(entries).zip(&*volumes) {
        own.iter_mut().zip(&common).for_each(|(to, entry)| *to = volume * entry);
    }
    Ok(())
}

/// Writes `D diag(variances) Dᵀ`, given the columns of `D`.
fn compose(matrix: &mut [f64], mut axes: Vec<f64>, variances: &[f64]) {
    let d = variances.len();
    for (axis, variance) in axes.chunks_exact_mut(d).zip(variances) {
        f64::kernels().scale(axis, variance.sqrt());
    }
    let (scaled, mut matrix) = (MatRef::col_major(&axes, d, d), MatMut::col_major(matrix, d, d));
    blas::multiply_lower(matrix.lend(), scaled, scaled.t(), Update::Set);
    blas::mirror_lower(matrix);
}

/// Checks variances, of which each component has `d`.
fn require_positive(variances: &[f64], d: usize) -> Result<()> {
    match variances.iter().position(|&variance| !(variance > 0.0 && variance.is_finite())) {
        Some(place) => Err(Error::NotPositiveDefinite { pivot: place % d }.in_stack(place / d)),
        None => Ok(()),
    }
}
