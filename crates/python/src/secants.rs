//! Quasi-Newton steps.

use gramian::stats::{self, Secant};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::arrays::{Floats, Returned, optional, shaped};
use crate::gateway;

#[pyfunction]
#[pyo3(signature = (secants, gradient, diagonal, /))]
fn secant_step<'py>(
    py: Python<'py>,
    secants: &Bound<PyTuple>,
    gradient: Floats,
    diagonal: Option<Floats>,
) -> PyResult<Returned<'py>> {
    let read = |secant| {
        let (step, change, curvature) = <(Floats, Floats, f64)>::extract(secant)?;
        Ok(Secant { step: step.entries()?, change: change.entries()?, curvature })
    };
    let secants: Vec<Secant> = secants.iter_borrowed().map(read).collect::<PyResult<_>>()?;
    let (slopes, diagonal) = (gradient.entries()?, optional(diagonal)?.unwrap_or(&[1.0]));
    let step = gateway::run(py, || stats::secant_step(&secants, slopes, diagonal))?;
    shaped(py, step, &gradient.shape)
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    crate::export!(module: secant_step)
}
