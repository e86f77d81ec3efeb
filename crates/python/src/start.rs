//! Starting points for mixtures.

use gramian::stats::start::{self, Draw};
use pyo3::prelude::*;

use crate::arrays::{Floats, Returned, indices, optional, vector};
use crate::data::Data;
use crate::gateway;

#[pyfunction]
#[pyo3(signature = (rows, weight, count, seed, first_row, centres=None, scales=None))]
fn draw_rows<'py>(
    py: Python<'py>,
    rows: Data,
    weight: Option<Floats>,
    count: usize,
    seed: u64,
    first_row: u64,
    centres: Option<Floats>,
    scales: Option<Floats>,
) -> PyResult<(Returned<'py>, Returned<'py>, Returned<'py>, f64)> {
    let (rows, centres) =
        (rows.rows(py, weight)?, centres.map(|centres| centres.contiguous_matrix()).transpose()?);
    let scales = optional(scales)?;
    let draw = gateway::run(py, || Draw::new(rows, count, seed, first_row, centres, scales))?;
    Ok((
        vector(py, draw.rows.iter().map(|drawn| drawn.key).collect())?,
        indices(py, draw.rows.iter().map(|drawn| drawn.row))?,
        vector(py, draw.rows.iter().map(|drawn| drawn.mass).collect())?,
        draw.total_mass,
    ))
}

#[pyfunction]
fn kmeans_plus_plus<'py>(
    py: Python<'py>,
    rows: Data,
    weight: Option<Floats>,
    count: usize,
    seed: u64,
) -> PyResult<Returned<'py>> {
    let rows = rows.rows(py, weight)?;
    indices(py, gateway::run(py, || start::kmeans_plus_plus(rows, count, seed))?)
}

#[pyfunction]
fn smallest_gaps<'py>(py: Python<'py>, rows: Data) -> PyResult<Returned<'py>> {
    let rows = rows.rows(py, None)?;
    vector(py, gateway::attempt(py, || start::smallest_gaps(rows))?)
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    crate::export!(module: draw_rows, kmeans_plus_plus, smallest_gaps)
}
