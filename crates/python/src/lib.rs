//! The Python binding: borrow, call, convert. `_gramian.pyi` states each function's contract.

// The signatures are Python's.
#![allow(clippy::too_many_arguments)]

mod arrays;
mod binomial;
mod categorical;
mod checksum;
mod data;
mod errors;
mod gateway;
mod gaussian;
mod linalg;
mod moments;
mod penalties;
mod poisson;
mod predictions;
mod principal;
mod regression;
mod sandwich;
mod secants;
mod settings;
mod sparse;
mod start;

use pyo3::prelude::*;

/// Adds functions of the calling file to a module.
macro_rules! export {
    ($module:ident: $($function:ident),* $(,)?) => {{
        $($module.add_function(wrap_pyfunction!($function, $module)?)?;)*
        Ok(())
    }};
}

use export;

#[pymodule]
fn _gramian(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    errors::register(module)?;
    settings::register(module)?;
    gateway::register(module)?;
    checksum::register(module)?;
    moments::register(module)?;
    gaussian::register(module)?;
    predictions::register(module)?;
    principal::register(module)?;
    binomial::register(module)?;
    poisson::register(module)?;
    categorical::register(module)?;
    regression::register(module)?;
    sandwich::register(module)?;
    penalties::register(module)?;
    secants::register(module)?;
    sparse::register(module)?;
    start::register(module)?;
    linalg::register(module)?;
    // The module is private, and its stub need not list every name twice.
    module.delattr("__all__")
}
