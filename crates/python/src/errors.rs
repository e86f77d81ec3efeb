//! The one mapping from the library's errors and doubts to exceptions and warnings.

use std::ffi::CString;
use std::fmt::Display;

use gramian::Error;
use pyo3::exceptions::{PyMemoryError, PyRuntimeWarning, PyValueError};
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
    SingularMatrixError,
    LinAlgError,
    "A matrix is singular: `pivot` is zero, in the matrix at `index` of a stack."
);
create_exception!(
    gramian._gramian,
    IllConditionedWarning,
    PyRuntimeWarning,
    "A result may have few correct digits, or none."
);
create_exception!(
    gramian._gramian,
    CellError,
    PyValueError,
    "The cell at `row` and `column` has a `value` that is not finite, or too large or small to square."
);

/// The index along each leading axis of the matrix at a flat position.
fn unravel(mut position: usize, leading: &[usize]) -> Vec<usize> {
    let mut index = vec![0; leading.len()];
    for (index, &extent) in index.iter_mut().zip(leading).rev() {
        (position, *index) = (position / extent, position % extent);
    }
    index
}

fn placed(message: impl Display, noun: &str, index: &[usize]) -> String {
    match index {
        [] => message.to_string(),
        [index] => format!("{noun} {index}: {message}"),
        _ => format!("{noun} {index:?}: {message}"),
    }
}

/// Converts an error about one thing, or one of a list.
pub fn convert(py: Python, error: Error) -> PyErr {
    convert_in_stack(py, error, &[usize::MAX], "matrix")
}

/// Converts an error about a stack with these leading axes, each of whose members is a `noun`.
pub fn convert_in_stack(py: Python, error: Error, leading: &[usize], noun: &str) -> PyErr {
    let (index, cause) = match error {
        Error::InStack { index, cause } => (unravel(index, leading), *cause),
        other => (vec![], other),
    };
    let message = placed(&cause, noun, &index);
    let at_pivot = |exception: PyErr, pivot: usize| {
        exception.value(py).setattr("pivot", pivot)?;
        exception.value(py).setattr("index", PyTuple::new(py, &index)?)?;
        Ok(exception)
    };
    let build = || -> PyResult<PyErr> {
        match cause {
            Error::Cell { row, column, value } => {
                let exception = CellError::new_err(message);
                exception.value(py).setattr("row", row)?;
                exception.value(py).setattr("column", column)?;
                exception.value(py).setattr("value", value)?;
                Ok(exception)
            }
            Error::NotPositiveDefinite { pivot } => {
                at_pivot(NotPositiveDefiniteError::new_err(message), pivot)
            }
            Error::Singular { pivot, .. } | Error::ZeroPivot { pivot } => {
                at_pivot(SingularMatrixError::new_err(message), pivot)
            }
            Error::OutOfMemory { .. } => Ok(PyMemoryError::new_err(message)),
            Error::Invalid(_) => Ok(PyValueError::new_err(message)),
            // A ValueError too, and what callers of NumPy's routines already catch.
            _ => Ok(LinAlgError::new_err(message)),
        }
    };
    build().unwrap_or_else(|failure| failure)
}

/// Warns the caller of the Python function that called this one.
pub fn warn(py: Python, doubt: impl Display, position: usize, leading: &[usize]) -> PyResult<()> {
    let message = CString::new(placed(doubt, "matrix", &unravel(position, leading)))?;
    PyErr::warn(py, &py.get_type::<IllConditionedWarning>(), &message, 2)
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    let py = module.py();
    module.add("NotPositiveDefiniteError", py.get_type::<NotPositiveDefiniteError>())?;
    module.add("SingularMatrixError", py.get_type::<SingularMatrixError>())?;
    module.add("IllConditionedWarning", py.get_type::<IllConditionedWarning>())?;
    module.add("CellError", py.get_type::<CellError>())
}
