//! The one way from Python into a computation: without the GIL, and open to Ctrl-C.

use std::cell::Cell;

use gramian::exec;
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;

use crate::errors;

thread_local! {
    static RAISED: Cell<Option<PyErr>> = const { Cell::new(None) };
}

/// Runs Python's signal handlers, and keeps what one raises.
fn signal_raised() -> bool {
    let outcome = Python::try_attach(|py| py.check_signals()).unwrap_or(Ok(()));
    outcome.map_err(|error| RAISED.set(Some(error))).is_err()
}

/// Runs the work, leaving its own error for the caller to convert.
pub fn attempt<R: Send>(py: Python, work: impl FnOnce() -> R + Send) -> PyResult<R> {
    py.detach(|| exec::interruptible(signal_raised, work))
        .ok_or_else(|| RAISED.take().unwrap_or_else(|| PyKeyboardInterrupt::new_err(())))
}

/// Runs the work.
pub fn run<R: Send>(py: Python, work: impl FnOnce() -> gramian::Result<R> + Send) -> PyResult<R> {
    attempt(py, work)?.map_err(|error| errors::convert(py, error))
}
