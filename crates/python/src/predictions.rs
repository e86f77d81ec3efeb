//! Predictions for rows.

use gramian::MatMut;
use gramian::stats::{self, Affine, Output, Predictions, Rows};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{Floats, Fresh, Returned};
use crate::data::Data;
use crate::gateway;
use crate::gaussian::{Parameters, read_components};

/// Allocates the array that `output` calls for, and has `work` fill it.
pub fn predict<'py>(
    py: Python<'py>,
    rows: Rows,
    scores: usize,
    output: &str,
    work: impl FnOnce(Output, Predictions) -> gramian::Result<()> + Send,
) -> PyResult<Returned<'py>> {
    predict_shaped(py, (rows.len(), rows.is_single()), scores, output, work)
}

/// Does the same for so many rows, which are in single precision or not.
pub fn predict_shaped<'py>(
    py: Python<'py>,
    (len, is_single): (usize, bool),
    scores: usize,
    output: &str,
    work: impl FnOnce(Output, Predictions) -> gramian::Result<()> + Send,
) -> PyResult<Returned<'py>> {
    let (output, shape) = match output {
        "score" => (Output::Score, vec![len, scores]),
        "probability" => (Output::Probability, vec![len, scores]),
        "log_probability" => (Output::LogProbability, vec![len, scores]),
        "log_total" => (Output::LogTotal, vec![len]),
        "label" => (Output::Label, vec![len]),
        _ => return Err(PyValueError::new_err(format!("unknown output {output:?}"))),
    };
    macro_rules! fill {
        ($kind:ident) => {{
            let mut array = Fresh::zeros(py, &shape)?;
            let predictions = Predictions::$kind(array.entries());
            gateway::run(py, || work(output, predictions))?;
            Ok(array.finish())
        }};
    }
    match output {
        Output::Label => fill!(Labels),
        _ if is_single => fill!(Single),
        _ => fill!(Double),
    }
}

#[pyfunction]
#[pyo3(signature = (rows, gaussians, output, *, missing=false, normalised=true, df=None))]
fn gaussian_predict<'py>(
    py: Python<'py>,
    rows: Data,
    gaussians: Parameters,
    output: &str,
    missing: bool,
    normalised: bool,
    df: Option<Floats>,
) -> PyResult<Returned<'py>> {
    let (rows, gaussians) =
        (rows.rows(py, None)?.with_missing(missing), read_components(py, gaussians, df)?);
    let gaussians = if normalised { gaussians } else { gaussians.unnormalised() };
    predict(py, rows, gaussians.count(), output, |output, predictions| {
        gaussians.predict(rows, output, predictions)
    })
}

#[pyfunction]
#[pyo3(signature = (rows, weight, gaussians, *, missing=false, df=None))]
fn gaussian_score(
    py: Python,
    rows: Data,
    weight: Option<Floats>,
    gaussians: Parameters,
    missing: bool,
    df: Option<Floats>,
) -> PyResult<(f64, f64)> {
    let (rows, gaussians) =
        (rows.rows(py, weight)?.with_missing(missing), read_components(py, gaussians, df)?);
    gateway::run(py, || gaussians.score(rows))
}

#[pyfunction]
#[pyo3(signature = (rows, gaussians, /, df=None))]
fn gaussian_impute<'py>(
    py: Python<'py>,
    rows: Data,
    gaussians: Parameters,
    df: Option<Floats>,
) -> PyResult<(Returned<'py>, Returned<'py>)> {
    let (rows, gaussians) = (rows.rows(py, None)?, read_components(py, gaussians, df)?);
    let shape = [rows.len(), rows.columns()];
    let (mut filled, mut deviations) = (Fresh::zeros(py, &shape)?, Fresh::zeros(py, &shape)?);
    let [first, second] = [filled.entries(), deviations.entries()]
        .map(|entries| MatMut::row_major(entries, shape[0], shape[1]));
    gateway::run(py, || gaussians.impute(rows, first, second))?;
    Ok((filled.finish(), deviations.finish()))
}

#[pyfunction]
fn affine_predict<'py>(
    py: Python<'py>,
    rows: Data,
    centre: Floats,
    slopes: Floats,
    intercepts: Floats,
    output: &str,
) -> PyResult<Returned<'py>> {
    let (rows, centre, slopes, intercepts) =
        (rows.rows(py, None)?, centre.entries()?, slopes.entries()?, intercepts.entries()?);
    predict(py, rows, intercepts.len(), output, |output, predictions| {
        Affine::new(centre, slopes, intercepts)?.predict(rows, output, predictions)
    })
}

#[pyfunction]
#[pyo3(signature = (scores, centre, output, /))]
fn softmax<'py>(
    py: Python<'py>,
    scores: Data,
    centre: Floats,
    output: &str,
) -> PyResult<Returned<'py>> {
    let (scores, centre) = (scores.rows(py, None)?, centre.entries()?);
    predict(py, scores, centre.len(), output, |output, predictions| {
        stats::softmax(scores, centre, output, predictions)
    })
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    crate::export!(module: gaussian_predict, gaussian_score, gaussian_impute, affine_predict, softmax)
}
