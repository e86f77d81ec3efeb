//! Fitting Gaussians.

use gramian::stats::Assignment;
use gramian::stats::gaussian::{self, Constraint, Estimate, Floor, Gaussians, Precision};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use crate::arrays::{Array, Floats, Fresh, Returned, indices, optional, shaped, vector};
use crate::data::Data;
use crate::moments::{NewStatistics, Statistics, parse_form, read_statistics, write_statistics};
use crate::{errors, gateway};

pub type Parameters<'a> = (PyBackedStr, Floats<'a>, Floats<'a>, Floats<'a>);

pub fn read_gaussians<'a>(
    py: Python,
    (form, log_weights, means, factors): Parameters<'a>,
) -> PyResult<Gaussians<'a>> {
    Gaussians::new(parse_form(&form)?, log_weights.entries()?, means.entries()?, factors.entries()?)
        .map_err(|error| errors::convert(py, error))
}

#[pyfunction]
#[pyo3(signature = (rows, weight, gaussians, form, *, hard=false, labels=None, missing=false, double=false, floor=None))]
fn gaussian_pass<'py>(
    py: Python<'py>,
    rows: Data,
    weight: Option<Floats>,
    gaussians: Parameters,
    form: &str,
    hard: bool,
    labels: Option<Array<i32>>,
    missing: bool,
    double: bool,
    floor: Option<Floats>,
) -> PyResult<(NewStatistics<'py>, f64)> {
    let (rows, gaussians, form) =
        (rows.rows(py, weight)?, read_gaussians(py, gaussians)?, parse_form(form)?);
    let assignment = Assignment { hard, labels: optional(labels)? };
    let precision = if double { Precision::Double } else { Precision::OfRows };
    let floor = optional(floor)?;
    let (moments, likelihood) = gateway::run(py, || {
        gaussians.with_floor(floor)?.pass(rows.with_missing(missing), form, assignment, precision)
    })?;
    Ok((write_statistics(py, moments)?, likelihood))
}

/// Reads Gaussians, which degrees of freedom make Student's t.
pub fn read_components<'a>(
    py: Python,
    gaussians: Parameters<'a>,
    df: Option<Floats<'a>>,
) -> PyResult<Gaussians<'a>> {
    let gaussians = read_gaussians(py, gaussians)?;
    optional(df)?
        .map_or(Ok(gaussians), |df| gaussians.with_tails(df))
        .map_err(|error| errors::convert(py, error))
}

#[pyfunction]
#[pyo3(signature = (rows, weight, gaussians, df, form, *, hard=false, labels=None, floor=None))]
fn student_pass<'py>(
    py: Python<'py>,
    rows: Data,
    weight: Option<Floats>,
    gaussians: Parameters,
    df: Floats,
    form: &str,
    hard: bool,
    labels: Option<Array<i32>>,
    floor: Option<Floats>,
) -> PyResult<(NewStatistics<'py>, Returned<'py>, f64)> {
    let (rows, students) = (rows.rows(py, weight)?, read_components(py, gaussians, Some(df))?);
    let (form, assignment) = (parse_form(form)?, Assignment { hard, labels: optional(labels)? });
    let floor = optional(floor)?;
    let (moments, tails, likelihood) = gateway::run(py, || {
        students.with_floor(floor)?.student_pass(rows.with_missing(true), form, assignment)
    })?;
    let sums = tails.iter().flat_map(|sums| [sums.weight, sums.slope, sums.curvature]).collect();
    Ok((write_statistics(py, moments)?, shaped(py, sums, &[tails.len(), 3])?, likelihood))
}

#[pyfunction]
fn constrain_covariances<'py>(
    py: Python<'py>,
    name: &str,
    weights: Floats,
    covariances: Floats,
    previous: Option<Floats>,
) -> PyResult<Returned<'py>> {
    let (d, weights, previous) = (covariances.columns(), weights.entries()?, optional(previous)?);
    let mut entries = covariances.entries()?.to_vec();
    gateway::run(py, || Constraint::named(name)?.apply(d, weights, &mut entries, previous))?;
    shaped(py, entries, &covariances.shape)
}

#[pyfunction]
#[pyo3(signature = (form, statistics, *, spherical=false, ridge=0.0))]
fn gaussian_estimate<'py>(
    py: Python<'py>,
    form: &str,
    statistics: Statistics,
    spherical: bool,
    ridge: f64,
) -> PyResult<(Returned<'py>, Returned<'py>, Returned<'py>)> {
    let moments = read_statistics(py, form, statistics)?;
    let (form, k, d) = (moments.form, moments.groups(), moments.columns);
    let estimate = gateway::attempt(py, || Estimate::new(moments, spherical, ridge))?;
    Ok((
        vector(py, estimate.weights)?,
        shaped(py, estimate.means, &[k, d])?,
        shaped(py, estimate.covariances, &form.shape(k, d))?,
    ))
}

#[pyfunction]
#[pyo3(signature = (form, covariances, variance_floor=None, correlation_floor=0.0))]
fn gaussian_factor<'py>(
    py: Python<'py>,
    form: &str,
    covariances: Floats,
    variance_floor: Option<Floats>,
    correlation_floor: f64,
) -> PyResult<(Returned<'py>, Returned<'py>, Returned<'py>)> {
    let (form, d, mut floored) =
        (parse_form(form)?, covariances.columns(), covariances.entries()?.to_vec());
    let floor = Floor { variances: optional(variance_floor)?, correlation: correlation_floor };
    let (factors, raised) = gateway::run(py, || gaussian::factor(form, d, &mut floored, floor))?;
    Ok((
        shaped(py, floored, &covariances.shape)?,
        shaped(py, factors, &covariances.shape)?,
        indices(py, raised)?,
    ))
}

#[pyfunction]
fn raise_to_grid<'py>(
    py: Python<'py>,
    form: &str,
    covariances: Floats,
    rounding: Floats,
) -> PyResult<(Returned<'py>, Returned<'py>)> {
    let (form, mut raised, rounding) =
        (parse_form(form)?, covariances.entries()?.to_vec(), rounding.entries()?);
    let counts = gateway::run(py, || gaussian::raise_to_grid(form, &mut raised, rounding))?;
    Ok((shaped(py, raised, &covariances.shape)?, indices(py, counts)?))
}

#[pyfunction]
fn gaussian_precisions<'py>(
    py: Python<'py>,
    form: &str,
    factors: Floats,
) -> PyResult<Returned<'py>> {
    let (form, d, entries) = (parse_form(form)?, factors.columns(), factors.entries()?);
    shaped(py, gateway::run(py, || gaussian::precisions(form, d, entries))?, &factors.shape)
}

#[pyfunction]
fn gaussian_from_precisions<'py>(
    py: Python<'py>,
    form: &str,
    precisions: Floats,
) -> PyResult<(Returned<'py>, Returned<'py>)> {
    let (form, d, entries) = (parse_form(form)?, precisions.columns(), precisions.entries()?);
    let (covariances, factors) = gateway::run(py, || gaussian::from_precisions(form, d, entries))?;
    Ok((shaped(py, covariances, &precisions.shape)?, shaped(py, factors, &precisions.shape)?))
}

#[pyfunction]
fn gaussian_colour<'py>(
    py: Python<'py>,
    form: &str,
    mean: Floats,
    factor: Floats,
    noise: Floats,
) -> PyResult<Returned<'py>> {
    let (form, mean, factor) = (parse_form(form)?, mean.entries()?, factor.entries()?);
    let mut draws = Fresh::zeros(py, &noise.shape)?;
    let entries = draws.entries();
    entries.copy_from_slice(noise.entries()?);
    gateway::run(py, || gaussian::colour(form, mean, factor, entries))?;
    Ok(draws.finish())
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    crate::export!(module: gaussian_pass, student_pass, constrain_covariances, gaussian_estimate, gaussian_factor, raise_to_grid, gaussian_precisions, gaussian_from_precisions, gaussian_colour)
}
