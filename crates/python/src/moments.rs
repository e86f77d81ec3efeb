//! Labels and moments.

use gramian::stats::moments::{self, Form, Moments};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{Array, Floats, Fresh, Returned, indices, optional, shaped, vector};
use crate::data::Data;
use crate::{errors, gateway};

pub type Statistics<'a> = (Floats<'a>, Floats<'a>, Floats<'a>, Floats<'a>);
pub type NewStatistics<'py> = (Returned<'py>, Returned<'py>, Returned<'py>, Returned<'py>);

pub fn parse_form(name: &str) -> PyResult<Form> {
    match name {
        "full" => Ok(Form::Full),
        "tied" => Ok(Form::Tied),
        "diag" => Ok(Form::Diagonal),
        _ => Err(PyValueError::new_err(format!("unknown form {name:?}"))),
    }
}

pub fn read_statistics(
    py: Python,
    form: &str,
    (weight, mean, low, scatter): Statistics,
) -> PyResult<Moments> {
    let moments = Moments {
        form: parse_form(form)?,
        columns: mean.columns(),
        weight: weight.entries()?.to_vec(),
        mean: mean.entries()?.to_vec(),
        mean_low: low.entries()?.to_vec(),
        scatter: scatter.entries()?.to_vec(),
    };
    moments.validate().map_err(|error| errors::convert(py, error))?;
    Ok(moments)
}

pub fn write_statistics(py: Python<'_>, moments: Moments) -> PyResult<NewStatistics<'_>> {
    let (k, d) = (moments.groups(), moments.columns);
    Ok((
        vector(py, moments.weight)?,
        shaped(py, moments.mean, &[k, d])?,
        shaped(py, moments.mean_low, &[k, d])?,
        shaped(py, moments.scatter, &moments.form.shape(k, d))?,
    ))
}

#[pyfunction]
fn factorize<'py>(py: Python<'py>, keys: Array<u8>) -> PyResult<(Returned<'py>, Returned<'py>)> {
    let (count, width) = keys.matrix()?.shape();
    let (keys, mut codes) = (keys.entries()?, Fresh::zeros(py, &[count])?);
    let entries = codes.entries();
    let firsts = gateway::run(py, || gramian::stats::factorize(keys, width, entries))?;
    Ok((indices(py, firsts)?, codes.finish()))
}

#[pyfunction]
fn group_moments<'py>(
    py: Python<'py>,
    rows: Data,
    weight: Option<Floats>,
    codes: Option<Array<i32>>,
    groups: usize,
    form: &str,
) -> PyResult<NewStatistics<'py>> {
    let (rows, codes, form) = (rows.rows(py, weight)?, optional(codes)?, parse_form(form)?);
    write_statistics(py, gateway::run(py, || Moments::of_groups(rows, codes, groups, form))?)
}

#[pyfunction]
fn merge_statistics<'py>(
    py: Python<'py>,
    form: &str,
    first: Statistics,
    second: Statistics,
) -> PyResult<NewStatistics<'py>> {
    let (mut first, second) =
        (read_statistics(py, form, first)?, read_statistics(py, form, second)?);
    gateway::run(py, || first.merge(&second))?;
    write_statistics(py, first)
}

#[pyfunction]
fn pool_statistics<'py>(
    py: Python<'py>,
    form: &str,
    statistics: Statistics,
) -> PyResult<NewStatistics<'py>> {
    let moments = read_statistics(py, form, statistics)?;
    write_statistics(py, gateway::run(py, || moments.pooled())?)
}

#[pyfunction]
fn fourth_moments<'py>(
    py: Python<'py>,
    rows: Data,
    weight: Option<Floats>,
    codes: Option<Array<i32>>,
    means: Floats,
    scales: Floats,
) -> PyResult<Returned<'py>> {
    let (rows, codes) = (rows.rows(py, weight)?, optional(codes)?);
    let (means, scales) = (means.contiguous_matrix()?, scales.contiguous_matrix()?);
    vector(py, gateway::run(py, || moments::fourth_moments(rows, codes, means, scales))?)
}

type Observed<'a> = (Floats<'a>, Floats<'a>, Floats<'a>);
type NewObserved<'py> = (Returned<'py>, Returned<'py>, Returned<'py>);

fn write_observed(py: Python<'_>, moments: Moments) -> PyResult<NewObserved<'_>> {
    Ok((vector(py, moments.weight)?, vector(py, moments.mean)?, vector(py, moments.scatter)?))
}

#[pyfunction]
#[pyo3(signature = (rows, weight, /))]
fn observed_moments<'py>(
    py: Python<'py>,
    rows: Data,
    weight: Option<Floats>,
) -> PyResult<NewObserved<'py>> {
    let rows = rows.rows(py, weight)?;
    write_observed(py, gateway::run(py, || Moments::of_observed(rows))?)
}

#[pyfunction]
#[pyo3(signature = (first, second, /))]
fn merge_observed<'py>(
    py: Python<'py>,
    first: Observed,
    second: Observed,
) -> PyResult<NewObserved<'py>> {
    let read = |(weight, mean, squares): Observed| {
        let (weight, mean, scatter) =
            (weight.entries()?.to_vec(), mean.entries()?.to_vec(), squares.entries()?.to_vec());
        PyResult::Ok(Moments {
            form: Form::Diagonal,
            columns: 1,
            mean_low: vec![0.0; mean.len()],
            weight,
            mean,
            scatter,
        })
    };
    let (mut first, second) = (read(first)?, read(second)?);
    gateway::run(py, || {
        first.validate().and(second.validate()).and_then(|()| first.merge(&second))
    })?;
    write_observed(py, first)
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    crate::export!(module: factorize, group_moments, merge_statistics, pool_statistics, fourth_moments, observed_moments, merge_observed)
}
