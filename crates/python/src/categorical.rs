//! Mixtures of categoricals.

use gramian::stats::categorical::Categoricals;
use gramian::stats::{Assignment, Rows};
use pyo3::prelude::*;

use crate::arrays::{Array, Floats, Returned, optional, shaped, vector};
use crate::data::Data;
use crate::predictions::predict;
use crate::{errors, gateway};

type Parameters<'a> = (Floats<'a>, Floats<'a>, Vec<usize>);

fn read<'a>(
    py: Python,
    rows: Rows<'a>,
    (log_weights, chances, levels): &'a Parameters<'a>,
) -> PyResult<Categoricals<'a>> {
    Categoricals::new(rows, levels, log_weights.entries()?, chances.entries()?)
        .map_err(|error| errors::convert(py, error))
}

#[pyfunction]
#[pyo3(signature = (rows, weight, categoricals, *, hard=false, labels=None))]
fn categorical_pass<'py>(
    py: Python<'py>,
    rows: Data,
    weight: Option<Floats>,
    categoricals: Parameters,
    hard: bool,
    labels: Option<Array<i32>>,
) -> PyResult<((Returned<'py>, Returned<'py>), f64)> {
    let model = read(py, rows.rows(py, weight)?, &categoricals)?;
    let assignment = Assignment { hard, labels: optional(labels)? };
    let (tally, likelihood) = gateway::run(py, || model.pass(assignment))?;
    let counts = shaped(py, tally.counts, &categoricals.1.shape)?;
    Ok(((vector(py, tally.weight)?, counts), likelihood))
}

#[pyfunction]
fn categorical_predict<'py>(
    py: Python<'py>,
    rows: Data,
    categoricals: Parameters,
    output: &str,
) -> PyResult<Returned<'py>> {
    let rows = rows.rows(py, None)?;
    let model = read(py, rows, &categoricals)?;
    predict(py, rows, categoricals.0.columns(), output, |output, predictions| {
        model.predict(output, predictions)
    })
}

#[pyfunction]
fn categorical_score(
    py: Python,
    rows: Data,
    weight: Option<Floats>,
    categoricals: Parameters,
) -> PyResult<(f64, f64)> {
    let model = read(py, rows.rows(py, weight)?, &categoricals)?;
    gateway::run(py, || model.summarise())
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    crate::export!(module: categorical_pass, categorical_predict, categorical_score)
}
