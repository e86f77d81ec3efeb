//! Multiplies.

use gramian::blas::{self, Update};
use gramian::{MatMut, MatRef};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::in_either_precision;
use super::operand::Number;
use crate::arrays::{Array, Fresh, Reals, Returned, writable_matrix};
use crate::gateway;

fn operands<'a, T: Number>(
    a: Array<'a, T>,
    b: &'a Bound<PyAny>,
) -> PyResult<(MatRef<'a, T>, MatRef<'a, T>)> {
    let (a, b) = (a.matrix()?, b.extract::<Array<T>>()?.matrix()?);
    if a.cols() != b.rows() {
        return Err(PyValueError::new_err(format!(
            "cannot multiply {:?} by {:?}",
            a.shape(),
            b.shape()
        )));
    }
    Ok((a, b))
}

#[pyfunction]
fn matmul<'py>(py: Python<'py>, a: Reals, b: &Bound<'py, PyAny>) -> PyResult<Returned<'py>> {
    in_either_precision!(a => {
        let (a, b) = operands(a, b)?;
        let mut product = Fresh::zeros(py, &[a.rows(), b.cols()])?;
        let c = MatMut::row_major(product.entries(), a.rows(), b.cols());
        gateway::attempt(py, || blas::multiply(c, a, b, Update::Set))?;
        Ok(product.finish())
    })
}

#[pyfunction]
fn subtract_product(py: Python, c: &Bound<PyAny>, a: Reals, b: &Bound<PyAny>) -> PyResult<()> {
    in_either_precision!(a => {
        let (a, b) = operands(a, b)?;
        let mut borrowed = c.extract()?;
        let c = writable_matrix(&mut borrowed, (a.rows(), b.cols()))?;
        gateway::attempt(py, || blas::multiply(c, a, b, Update::Subtract))
    })
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    crate::export!(module: matmul, subtract_product)
}
