//! The lasso, and the cross-validation of penalties.

use gramian::MatMut;
use gramian::stats::moments::DoubledMoments;
use gramian::stats::regression::RidgePath;
use gramian::stats::regression::lasso::{
    self, Columns, Hessian, Penalty, Quadratic, WeightedColumns,
};
use pyo3::prelude::*;

use crate::arrays::{Array, Floats, Fresh, Returned, indices, optional, shaped, vector};
use crate::data::Data;
use crate::gateway;
use crate::principal::{NewParts, write_doubled};

/// The rows of a matrix, or SciPy's `indptr`, `indices` and `data` of compressed columns.
struct Table<'a>(Columns<'a>);

impl<'a, 'py> FromPyObject<'a, 'py> for Table<'a> {
    type Error = PyErr;

    fn extract(object: Borrowed<'a, 'py, PyAny>) -> PyResult<Self> {
        if let Ok(matrix) = object.extract::<Floats>() {
            return Ok(Table(Columns::Dense(matrix.contiguous_matrix()?.t())));
        }
        let (starts, rows, values): (Array<i64>, Array<i32>, Floats) = object.extract()?;
        let (starts, rows, values) = (starts.entries()?, rows.entries()?, values.entries()?);
        Ok(Table(Columns::Sparse { starts, rows, values }))
    }
}

fn read_quadratic<'a>(problem: &'a Bound<PyAny>, is_about_start: bool) -> PyResult<Quadratic<'a>> {
    let (hessian, linear, squares, start) =
        problem.extract::<(Curvature, Floats, f64, Floats)>()?;
    let (linear, start) = (linear.entries()?, start.entries()?);
    Ok(Quadratic { hessian: hessian.0, linear, squares, start, is_about_start })
}

/// A matrix, or the fields of weighted columns.
struct Curvature<'a>(Hessian<'a>);

impl<'a, 'py> FromPyObject<'a, 'py> for Curvature<'a> {
    type Error = PyErr;

    fn extract(object: Borrowed<'a, 'py, PyAny>) -> PyResult<Self> {
        if let Ok(matrix) = object.extract::<Floats>() {
            return Ok(Curvature(Hessian::Matrix(matrix.contiguous_matrix()?)));
        }
        let (Table(columns), weights, probabilities, offsets) =
            object.extract::<(Table, Floats, Option<Floats>, Option<Floats>)>()?;
        Ok(Curvature(Hessian::Columns(WeightedColumns {
            columns,
            weights: weights.contiguous_matrix()?,
            probabilities: probabilities.map(|table| table.contiguous_matrix()).transpose()?,
            offsets: optional(offsets)?,
        })))
    }
}

type NewPath<'py> = (Returned<'py>, Returned<'py>, Returned<'py>, Vec<usize>, bool);

#[pyfunction]
#[pyo3(signature = (problems, alphas, l1, l2, slack, positive, gap, most_iterations, is_about_start, /))]
fn lasso_paths<'py>(
    py: Python<'py>,
    problems: Vec<Bound<PyAny>>,
    alphas: Floats,
    l1: Floats,
    l2: Floats,
    slack: Floats,
    positive: bool,
    gap: f64,
    most_iterations: usize,
    is_about_start: bool,
) -> PyResult<Vec<NewPath<'py>>> {
    let read = |problem| read_quadratic(problem, is_about_start);
    let problems = problems.iter().map(read).collect::<PyResult<Vec<_>>>()?;
    let (alphas, l1, l2, slack) =
        (alphas.entries()?, l1.entries()?, l2.entries()?, slack.entries()?);
    let penalty = Penalty { alphas, l1, l2, positive, slack, gap, most_iterations };
    let write = |path: lasso::Path| {
        let values = shaped(py, path.values, &[alphas.len(), path.coordinates.len()])?;
        let (coordinates, gaps) = (indices(py, path.coordinates)?, vector(py, path.gaps)?);
        Ok((coordinates, values, gaps, path.iterations, path.is_converged))
    };
    gateway::run(py, || lasso::paths(&problems, penalty))?.into_iter().map(write).collect()
}

#[pyfunction]
#[pyo3(signature = (rows, weight, centre, /))]
fn centred_columns<'py>(
    py: Python<'py>,
    rows: Data,
    weight: Option<Floats>,
    centre: Floats,
) -> PyResult<Returned<'py>> {
    let (rows, centre) = (rows.rows(py, weight)?, centre.entries()?);
    let mut columns = Fresh::zeros(py, &[rows.columns(), rows.len()])?;
    let matrix = MatMut::col_major(columns.entries(), rows.len(), rows.columns());
    gateway::run(py, || lasso::centred_columns(rows, centre, matrix))?;
    Ok(columns.finish())
}

#[pyfunction]
#[pyo3(signature = (rows, targets, weight, /))]
fn plain_moments<'py>(
    py: Python<'py>,
    rows: Data,
    targets: Floats,
    weight: Option<Floats>,
) -> PyResult<NewParts<'py>> {
    let (rows, targets) = (rows.rows(py, weight)?, targets.matrix()?);
    write_doubled(py, gateway::run(py, || DoubledMoments::plain(rows.append(targets)?))?)
}

#[pyfunction]
#[pyo3(signature = (rows, targets, weight, centre, axes, gains, loadings, base, keeps, /))]
fn leave_one_out<'py>(
    py: Python<'py>,
    rows: Data,
    targets: Floats,
    weight: Option<Floats>,
    centre: Floats,
    axes: Floats,
    gains: Floats,
    loadings: Floats,
    base: f64,
    keeps: bool,
) -> PyResult<(Returned<'py>, Returned<'py>)> {
    let (rows, targets, centre) = (rows.rows(py, weight)?, targets.matrix()?, centre.entries()?);
    let (axes, gains, loadings) = (axes.matrix()?, gains.matrix()?, loadings.matrix()?);
    let path = RidgePath { centre, axes, gains, loadings, base };
    let (sums, kept) = gateway::run(py, || path.leave_one_out(rows, targets, keeps))?;
    let shape = [if keeps { rows.len() } else { 0 }, targets.cols(), gains.rows()];
    Ok((shaped(py, sums, &shape[1..])?, shaped(py, kept, &shape)?))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    crate::export!(module: lasso_paths, centred_columns, plain_moments, leave_one_out)
}
