//! The covariance of a regression's coefficients.

use gramian::stats::regression::{self, Leverage, Options, Robust, Sandwich};
use pyo3::prelude::*;

use crate::arrays::{Array, Floats, Returned, optional, shaped};
use crate::data::Data;
use crate::gateway;
use crate::principal::{Parts, read_doubled};
use crate::regression::{Effects, read_effects, read_linear};

/// A loss, a centre and the coefficients about it.
type Model<'a> = (String, Floats<'a>, Floats<'a>);

#[pyfunction]
#[pyo3(signature = (moments, penalties, intercept, tolerance, epsilon, rows, /))]
fn regression_whitener<'py>(
    py: Python<'py>,
    moments: Parts,
    penalties: Floats,
    intercept: bool,
    tolerance: f64,
    epsilon: f64,
    rows: usize,
) -> PyResult<Returned<'py>> {
    let options = Options { penalties: penalties.entries()?, intercept, tolerance, epsilon };
    let moments = read_doubled(py, moments)?;
    let whitener = gateway::run(py, || regression::whitener(moments, options, rows))?;
    shaped(py, whitener.transpose().data.into(), &[whitener.nrows(), whitener.ncols()])
}

#[pyfunction]
#[pyo3(signature = (rows, targets, weight, model, effects, is_frequency, whitener, leverage, /))]
fn robust_meat<'py>(
    py: Python<'py>,
    rows: Data,
    targets: &Bound<PyAny>,
    weight: Option<Floats>,
    model: Model,
    effects: Effects,
    is_frequency: bool,
    whitener: Option<Floats>,
    leverage: Option<(i32, Option<Floats>, f64)>,
) -> PyResult<(Returned<'py>, Returned<'py>)> {
    let linear = read_linear(rows.rows(py, weight)?, targets, &model.0, model.1, &model.2)?;
    let whitener = whitener.map(|whitener| whitener.matrix()).transpose()?;
    let leverage = match leverage {
        Some((power, absorbed, slack)) => {
            Some(Leverage { power, absorbed: optional(absorbed)?, slack })
        }
        None => None,
    };
    let (effects, robust) = (read_effects(&effects)?, Robust { is_frequency, whitener, leverage });
    let meat = gateway::run(py, || Sandwich::new(linear, &effects)?.meat(robust))?;
    let order = meat.order;
    let (count, interpolated) = (meat.sums.len() / order / order, meat.interpolated.len() / order);
    Ok((
        shaped(py, meat.sums, &[count, order, order])?,
        shaped(py, meat.interpolated, &[interpolated, order])?,
    ))
}

#[pyfunction]
#[pyo3(signature = (rows, targets, weight, model, effects, codes, clusters, /))]
fn cluster_sums<'py>(
    py: Python<'py>,
    rows: Data,
    targets: &Bound<PyAny>,
    weight: Option<Floats>,
    model: Model,
    effects: Effects,
    codes: Array<i32>,
    clusters: usize,
) -> PyResult<Returned<'py>> {
    let linear = read_linear(rows.rows(py, weight)?, targets, &model.0, model.1, &model.2)?;
    let (codes, size) = (codes.entries()?, model.2.entries()?.len());
    let effects = read_effects(&effects)?;
    let sums = gateway::run(py, || Sandwich::new(linear, &effects)?.cluster_sums(codes, clusters))?;
    shaped(py, sums, &[clusters, size])
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    crate::export!(module: regression_whitener, robust_meat, cluster_sums)
}
