//! Regression.

use gramian::stats::regression::{self, Descent, Fit, Linear, Options, Targets, groups};
use gramian::stats::{Cells, Rows, Table};
use gramian::{MatMut, MatRef};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{Array, Floats, Fresh, Returned, indices, optional, shaped, vector};
use crate::data::Data;
use crate::principal::{Parts, read_doubled};
use crate::{errors, gateway};

type Fitted<'py> =
    (Returned<'py>, Returned<'py>, usize, Returned<'py>, Returned<'py>, [Vec<usize>; 2]);

#[pyfunction]
#[pyo3(signature = (moments, penalties, intercept, tolerance, epsilon, rows, /))]
fn regress<'py>(
    py: Python<'py>,
    moments: Parts,
    penalties: Floats,
    intercept: bool,
    tolerance: f64,
    epsilon: f64,
    rows: usize,
) -> PyResult<Fitted<'py>> {
    let (moments, options) = (
        read_doubled(py, moments)?,
        Options { penalties: penalties.entries()?, intercept, tolerance, epsilon },
    );
    let fit = gateway::run(py, || Fit::of_rows(moments, options, rows))?;
    let shape = [fit.intercepts.len(), fit.variances.len() - 1];
    Ok((
        shaped(py, fit.coefficients.into_iter().flat_map(|slopes| slopes.high).collect(), &shape)?,
        vector(py, fit.intercepts.iter().map(|intercept| intercept.high).collect())?,
        fit.rank,
        vector(py, fit.residuals)?,
        vector(py, fit.variances)?,
        [fit.doubts.kept, fit.doubts.dropped],
    ))
}

#[pyfunction]
#[pyo3(signature = (x, y, weight, degree, /))]
fn polyfit<'py>(
    py: Python<'py>,
    x: Floats,
    y: Floats,
    weight: Option<Floats>,
    degree: usize,
) -> PyResult<(Returned<'py>, usize)> {
    let x = x.column().ok_or_else(|| PyValueError::new_err("x must have one dimension"))?;
    let (y, weight) = (y.matrix()?, optional(weight)?);
    let (coefficients, rank) = gateway::run(py, || {
        regression::polyfit(Rows::new(Cells::Double(Table::Matrix(x)), weight)?.append(y)?, degree)
    })?;
    Ok((shaped(py, coefficients, &[y.cols(), degree + 1])?, rank))
}

#[pyfunction]
#[pyo3(signature = (rows, weight, codes, groups, /))]
fn group_sums<'py>(
    py: Python<'py>,
    rows: Data,
    weight: Option<Floats>,
    codes: Array<i32>,
    groups: usize,
) -> PyResult<(Returned<'py>, Returned<'py>)> {
    let (rows, codes) = (rows.rows(py, weight)?, codes.entries()?);
    let (joined, d) = (gateway::run(py, || groups::sums(rows, codes, groups))?, rows.columns());
    let mut sums = Fresh::zeros(py, &[groups, d])?;
    sums.entries()
        .chunks_exact_mut(d)
        .zip(joined.chunks_exact(d + 1))
        .for_each(|(to, from)| to.copy_from_slice(&from[1..]));
    Ok((vector(py, joined.into_iter().step_by(d + 1).collect())?, sums.finish()))
}

/// For each factor, the rows' codes and a table of effects.
pub type Effects<'py> = Vec<(Bound<'py, PyAny>, Bound<'py, PyAny>)>;

pub fn read_effects<'a>(effects: &'a Effects) -> PyResult<Vec<(&'a [i32], MatRef<'a, f64>)>> {
    let mut tables = Vec::new();
    for (codes, table) in effects {
        tables.push((
            codes.extract::<Array<i32>>()?.entries()?,
            table.extract::<Floats>()?.contiguous_matrix()?,
        ));
    }
    Ok(tables)
}

#[pyfunction]
#[pyo3(signature = (rows, effects, /))]
fn subtract_effects<'py>(py: Python<'py>, rows: Data, effects: Effects) -> PyResult<Returned<'py>> {
    let rows = rows.rows(py, None)?;
    let tables = read_effects(&effects)?;
    let mut residuals = Fresh::zeros(py, &[rows.len(), rows.columns()])?;
    let matrix = MatMut::row_major(residuals.entries(), rows.len(), rows.columns());
    gateway::run(py, || groups::subtract_effects(rows, &tables, matrix))?;
    Ok(residuals.finish())
}

#[pyfunction]
#[pyo3(signature = (first, second, first_levels, second_levels, /))]
fn connected_groups<'py>(
    py: Python<'py>,
    first: Array<i32>,
    second: Array<i32>,
    first_levels: usize,
    second_levels: usize,
) -> PyResult<Returned<'py>> {
    let (first, second) = (first.entries()?, second.entries()?);
    indices(
        py,
        gateway::run(py, || groups::connected(first, second, (first_levels, second_levels)))?,
    )
}

pub fn read_targets<'a>(targets: &'a Bound<PyAny>, loss: &str) -> PyResult<Targets<'a>> {
    Ok(match loss {
        "squared" => Targets::Numbers(targets.extract::<Floats>()?.matrix()?),
        "logistic" => Targets::TwoClasses(targets.extract::<Array<i32>>()?.entries()?),
        "softmax" => Targets::Classes(targets.extract::<Array<i32>>()?.entries()?),
        _ => return Err(PyValueError::new_err(format!("unknown loss {loss:?}"))),
    })
}

pub fn read_linear<'a>(
    rows: Rows<'a>,
    targets: &'a Bound<PyAny>,
    loss: &str,
    centre: Floats<'a>,
    coefficients: &Floats<'a>,
) -> PyResult<Linear<'a>> {
    let py = targets.py();
    Linear::new(rows, read_targets(targets, loss)?, centre.entries()?, coefficients.entries()?)
        .map_err(|error| errors::convert(py, error))
}

#[pyfunction]
#[pyo3(signature = (rows, targets, weight, loss, centre, coefficients, hessian, /))]
fn loss_pass<'py>(
    py: Python<'py>,
    rows: Data,
    targets: &Bound<PyAny>,
    weight: Option<Floats>,
    loss: &str,
    centre: Floats,
    coefficients: Floats,
    hessian: bool,
) -> PyResult<(f64, Returned<'py>, Option<Returned<'py>>, f64)> {
    let model = read_linear(rows.rows(py, weight)?, targets, loss, centre, &coefficients)?;
    let found = gateway::run(py, || model.evaluate(hessian))?;
    let order = found.gradient.len();
    let hessian = found.hessian.map(|hessian| shaped(py, hessian, &[order, order])).transpose()?;
    Ok((found.loss, shaped(py, found.gradient, &coefficients.shape)?, hessian, found.mistaken))
}

#[pyfunction]
#[pyo3(signature = (rows, targets, weight, loss, centre, coefficients, anchor, drift, steps, decay, batch, seed, /))]
fn descend<'py>(
    py: Python<'py>,
    rows: Data,
    targets: &Bound<PyAny>,
    weight: Option<Floats>,
    loss: &str,
    centre: Floats,
    coefficients: Floats,
    anchor: Floats,
    drift: Floats,
    steps: Floats,
    decay: Floats,
    batch: usize,
    seed: u64,
) -> PyResult<Returned<'py>> {
    let model = read_linear(rows.rows(py, weight)?, targets, loss, centre, &coefficients)?;
    let descent = Descent {
        anchor: anchor.entries()?,
        drift: drift.entries()?,
        steps: steps.entries()?,
        decay: decay.entries()?,
        batch,
        seed,
    };
    shaped(py, gateway::run(py, || model.descend(descent))?, &coefficients.shape)
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    crate::export!(module: regress, polyfit, group_sums, subtract_effects, connected_groups, loss_pass, descend)
}
