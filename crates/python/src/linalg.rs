//! Dense algebra.

use gramian::blas::{self, Update};
use gramian::{MatMut, Real};
use numpy::Element;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{Array, Fresh, Reals, Returned};
use crate::gateway;

#[pyfunction]
fn matmul<'py>(py: Python<'py>, a: Reals, b: &Bound<'py, PyAny>) -> PyResult<Returned<'py>> {
    fn typed<'py, T: Real + Element>(
        py: Python<'py>,
        a: Array<T>,
        b: Array<T>,
    ) -> PyResult<Returned<'py>> {
        let (a, b) = (a.matrix()?, b.matrix()?);
        if a.cols() != b.rows() {
            return Err(PyValueError::new_err(format!(
                "cannot multiply {:?} by {:?}",
                a.shape(),
                b.shape()
            )));
        }
        let mut product = Fresh::zeros(py, &[a.rows(), b.cols()])?;
        let c = MatMut::row_major(product.entries(), a.rows(), b.cols());
        gateway::attempt(py, || blas::multiply(c, a, b, Update::Set))?;
        Ok(product.finish())
    }
    match a {
        Reals::Single(a) => typed(py, a, b.extract()?),
        Reals::Double(a) => typed(py, a, b.extract()?),
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    crate::export!(module: matmul)
}
