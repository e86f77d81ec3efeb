//! Passes over sparse rows.

use gramian::stats::regression::NormalEquations;
use gramian::stats::sparse::{self, Csr, Indices, SparseRows, Values};
use gramian::{MatMut, blas};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{Array, Floats, Fresh, Reals, Returned, optional, shaped, vector};
use crate::moments::{NewStatistics, write_statistics};
use crate::principal::{NewParts, write_doubled};
use crate::regression::read_targets;
use crate::{errors, gateway};

/// An array of either index width.
pub struct Places<'a>(Indices<'a>);

impl<'a, 'py> FromPyObject<'a, 'py> for Places<'a> {
    type Error = PyErr;

    fn extract(object: Borrowed<'a, 'py, PyAny>) -> PyResult<Self> {
        Ok(Places(match object.extract::<Array<i32>>() {
            Ok(narrow) => Indices::Narrow(narrow.entries()?),
            Err(_) => Indices::Wide(object.extract::<Array<i64>>()?.entries()?),
        }))
    }
}

/// SciPy's `indptr`, `indices` and `data`, and the number of columns.
pub type Matrix<'a> = (Places<'a>, Places<'a>, Reals<'a>, usize);

pub fn read_rows<'a>(
    py: Python,
    (starts, columns, values, width): Matrix<'a>,
    weight: Option<Floats<'a>>,
) -> PyResult<SparseRows<'a>> {
    let values = match values {
        Reals::Single(values) => Values::Single(values.entries()?),
        Reals::Double(values) => Values::Double(values.entries()?),
    };
    let matrix = Csr { starts: starts.0, columns: columns.0, values };
    SparseRows::new(matrix, width, optional(weight)?).map_err(|error| errors::convert(py, error))
}

/// Has `work` fill a new matrix.
fn filled<'py, T: numpy::Element + gramian::Real>(
    py: Python<'py>,
    (rows, cols): (usize, usize),
    work: impl FnOnce(MatMut<T>) -> gramian::Result<()> + Send,
) -> PyResult<Returned<'py>> {
    let mut result = Fresh::zeros(py, &[rows, cols])?;
    let matrix = MatMut::row_major(result.entries(), rows, cols);
    gateway::run(py, || work(matrix))?;
    Ok(result.finish())
}

#[pyfunction]
#[pyo3(signature = (matrix, weight, centre, vectors, single, /))]
fn sparse_project<'py>(
    py: Python<'py>,
    matrix: Matrix,
    weight: Option<Floats>,
    centre: Floats,
    vectors: Floats,
    single: bool,
) -> PyResult<Returned<'py>> {
    let (rows, centre, vectors) =
        (read_rows(py, matrix, weight)?, centre.entries()?, vectors.matrix()?);
    let shape = (rows.shape().0, vectors.rows());
    match single {
        true => filled::<f32>(py, shape, |products| rows.project(centre, vectors, products)),
        false => filled::<f64>(py, shape, |products| rows.project(centre, vectors, products)),
    }
}

#[pyfunction]
#[pyo3(signature = (matrix, weight, centre, vectors, /))]
fn sparse_scatter_product<'py>(
    py: Python<'py>,
    matrix: Matrix,
    weight: Option<Floats>,
    centre: Floats,
    vectors: Floats,
) -> PyResult<Returned<'py>> {
    let (rows, centre, vectors) =
        (read_rows(py, matrix, weight)?, centre.entries()?, vectors.matrix()?);
    filled(py, vectors.shape(), |products| rows.scatter_product(centre, vectors, products))
}

#[pyfunction]
#[pyo3(signature = (matrix, weight, /))]
fn sparse_moments<'py>(
    py: Python<'py>,
    matrix: Matrix,
    weight: Option<Floats>,
) -> PyResult<NewStatistics<'py>> {
    let rows = read_rows(py, matrix, weight)?;
    write_statistics(py, gateway::run(py, || rows.column_moments())?)
}

#[pyfunction]
#[pyo3(signature = (matrix, targets, weight, /))]
fn sparse_doubled_moments<'py>(
    py: Python<'py>,
    matrix: Matrix,
    targets: Option<Floats>,
    weight: Option<Floats>,
) -> PyResult<NewParts<'py>> {
    let (rows, targets) =
        (read_rows(py, matrix, weight)?, targets.map(|targets| targets.matrix()).transpose()?);
    write_doubled(py, gateway::run(py, || rows.doubled_moments(targets))?)
}

#[pyfunction]
#[pyo3(signature = (matrix, targets, weight, loss, centre, coefficients, /))]
fn sparse_loss_pass<'py>(
    py: Python<'py>,
    matrix: Matrix,
    targets: &Bound<PyAny>,
    weight: Option<Floats>,
    loss: &str,
    centre: Floats,
    coefficients: Floats,
) -> PyResult<(f64, Returned<'py>, Option<Returned<'py>>, f64)> {
    let (rows, targets) = (read_rows(py, matrix, weight)?, read_targets(targets, loss)?);
    let (centre, entries) = (centre.entries()?, coefficients.entries()?);
    let found = gateway::run(py, || rows.evaluate(targets, centre, entries))?;
    Ok((found.loss, shaped(py, found.gradient, &coefficients.shape)?, None, found.mistaken))
}

#[pyfunction]
#[pyo3(signature = (matrix, factors, offsets, weights, penalties, /))]
fn fit_factors<'py>(
    py: Python<'py>,
    matrix: Matrix,
    factors: Floats,
    offsets: Floats,
    weights: Option<Floats>,
    penalties: Floats,
) -> PyResult<Returned<'py>> {
    let (rows, factors) = (read_rows(py, matrix, None)?, factors.contiguous_matrix()?);
    let (offsets, weights, penalties) =
        (offsets.entries()?, optional(weights)?, penalties.matrix()?);
    filled(py, (rows.shape().0, factors.cols()), |fitted| {
        rows.fit_factors(factors, offsets, weights, penalties, fitted)
    })
}

#[pyfunction]
#[pyo3(signature = (rows, columns, left, right, /))]
fn cell_products<'py>(
    py: Python<'py>,
    rows: Array<i64>,
    columns: Array<i64>,
    left: Floats,
    right: Floats,
) -> PyResult<Returned<'py>> {
    let cells = [rows.entries()?, columns.entries()?];
    let factors = [left.contiguous_matrix()?, right.contiguous_matrix()?];
    let mut products = Fresh::zeros(py, &[cells[0].len()])?;
    let entries = products.entries();
    gateway::run(py, || sparse::cell_products(cells, factors, entries))?;
    Ok(products.finish())
}

#[pyfunction]
#[pyo3(signature = (matrix, inverse, /))]
fn cell_leverages<'py>(
    py: Python<'py>,
    matrix: Matrix,
    inverse: Floats,
) -> PyResult<Returned<'py>> {
    let (cells, inverse) = (read_rows(py, matrix, None)?, inverse.contiguous_matrix()?);
    vector(py, gateway::run(py, || cells.cell_leverages(inverse))?)
}

#[pyfunction]
#[pyo3(signature = (scatter, right, diagonal, penalties, least_scaled, tolerance, most, /))]
fn conjugate_gradients<'py>(
    py: Python<'py>,
    scatter: &Bound<'py, PyAny>,
    right: Floats,
    diagonal: Floats,
    penalties: Floats,
    least_scaled: f64,
    tolerance: f64,
    most: usize,
) -> PyResult<(Returned<'py>, usize, bool)> {
    let sides = right.contiguous_matrix()?;
    let equations =
        NormalEquations::new(sides, diagonal.entries()?, penalties.entries()?, least_scaled)
            .map_err(|error| errors::convert(py, error))?;
    let solved = if scatter.is_callable() {
        equations.solve(tolerance, most, |steps, images| {
            let found = scatter.call1((filled(py, steps.shape(), |to| {
                blas::copy(to, steps);
                Ok(())
            })?,))?;
            let found = found.extract::<Floats>()?.matrix()?;
            (found.shape() == steps.shape())
                .then(|| blas::copy(images, found))
                .ok_or_else(|| PyValueError::new_err("the product has the wrong shape"))
        })?
    } else {
        let (matrix, weight, centre): (Bound<PyAny>, Bound<PyAny>, Bound<PyAny>) =
            scatter.extract()?;
        let rows = read_rows(py, matrix.extract()?, weight.extract()?)?;
        let centre = centre.extract::<Floats>()?.entries()?;
        gateway::run(py, || rows.solve_normal(centre, equations, tolerance, most))?
    };
    Ok((shaped(py, solved.solutions, &right.shape)?, solved.iterations, solved.is_converged))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    crate::export!(module: sparse_project, sparse_scatter_product, sparse_moments, sparse_doubled_moments, sparse_loss_pass, fit_factors, cell_products, cell_leverages, conjugate_gradients)
}
