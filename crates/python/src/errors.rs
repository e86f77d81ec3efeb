//! The one mapping from the library's errors to exceptions.

use gramian::Error;
use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use pyo3::{create_exception, import_exception};

import_exception!(numpy.linalg, LinAlgError);
create_exception!(
    gramian._gramian,
    NotPositiveDefiniteError,
    LinAlgError,
    "A matrix is not positive definite: `pivot` failed, in the matrix at `index` of a stack."
);
create_exception!(
    gramian._gramian,
    CellError,
    PyValueError,
    "The cell at `row` and `column` has a `value` that is not finite, or too large or small to square."
);

pub fn convert(py: Python, error: Error) -> PyErr {
    let message = error.to_string();
    let (index, cause) = match error {
        Error::InStack { index, cause } => (vec![index], *cause),
        other => (vec![], other),
    };
    let build = || -> PyResult<PyErr> {
        Ok(match cause {
            Error::Cell { row, column, value } => {
                let exception = CellError::new_err(message);
                exception.value(py).setattr("row", row)?;
                exception.value(py).setattr("column", column)?;
                exception.value(py).setattr("value", value)?;
                exception
            }
            Error::NotPositiveDefinite { pivot } => {
                let exception = NotPositiveDefiniteError::new_err(message);
                exception.value(py).setattr("pivot", pivot)?;
                exception.value(py).setattr("index", PyTuple::new(py, index)?)?;
                exception
            }
            Error::OutOfMemory { .. } => PyMemoryError::new_err(message),
            _ => PyValueError::new_err(message),
        })
    };
    build().unwrap_or_else(|failure| failure)
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    let py = module.py();
    module.add("NotPositiveDefiniteError", py.get_type::<NotPositiveDefiniteError>())?;
    module.add("CellError", py.get_type::<CellError>())
}
