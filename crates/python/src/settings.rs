//! Threads and the instruction set.

use std::ffi::c_int;

use gramian::{Level, exec};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

#[pyfunction]
fn set_num_threads(count: i64) -> PyResult<()> {
    let allowed =
        usize::try_from(count).ok().filter(|count| (1..=exec::MOST_THREADS).contains(count));
    let refusal = || {
        PyValueError::new_err(format!(
            "the number of threads must be from 1 to {}, not {count}",
            exec::MOST_THREADS
        ))
    };
    allowed.map(exec::set_threads).ok_or_else(refusal)
}

#[pyfunction]
fn get_num_threads() -> usize {
    exec::threads()
}

#[pyfunction]
fn simd_level() -> &'static str {
    Level::current().name()
}

#[pyfunction]
fn simd_levels() -> Vec<&'static str> {
    Level::available().map(Level::name).collect()
}

#[pyfunction]
fn build_profile() -> &'static str {
    if cfg!(debug_assertions) { "debug" } else { "release" }
}

/// For threadpoolctl, which calls into loaded libraries.
#[unsafe(no_mangle)]
extern "C" fn gramian_get_num_threads() -> c_int {
    exec::threads() as c_int
}

/// For threadpoolctl.
#[unsafe(no_mangle)]
extern "C" fn gramian_set_num_threads(count: c_int) {
    exec::set_threads(count.max(1) as usize);
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    if let Some(name) = std::env::var("GRAMIAN_SIMD").ok().filter(|name| !name.is_empty()) {
        name.parse::<Level>()
            .map_err(|cause| PyValueError::new_err(format!("GRAMIAN_SIMD: {cause}")))?
            .select();
    }
    crate::export!(module: set_num_threads, get_num_threads, simd_level, simd_levels, build_profile)
}
