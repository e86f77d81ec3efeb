//! Cholesky factors.

use gramian::linalg::cholesky::{self as factors, Change};
use gramian::linalg::{check, stack};
use gramian::{MatMut, blas};
use pyo3::prelude::*;

use super::in_either_precision;
use super::operand::{Number, Operand, cube, on_failure, transposed};
use crate::arrays::{Array, Reals, Returned};
use crate::gateway;

#[pyfunction]
#[pyo3(signature = (a, upper, fill_nan, /))]
fn cholesky<'py>(
    py: Python<'py>,
    a: Reals,
    upper: bool,
    fill_nan: bool,
) -> PyResult<Returned<'py>> {
    in_either_precision!(a => {
        let a = Operand::new(a)?;
        let (n, matrices) = (a.order()?, a.stack());
        let mut results = a.leading().zeros(py, &[n, n])?;
        let entries = results.entries();
        let is_upper = a.leading().run(py, || stack::cholesky(matrices, on_failure(fill_nan), entries))?;
        if is_upper == upper { Ok(results.finish()) } else { transposed(results.finish()) }
    })
}

#[pyfunction]
fn check_mirror(
    py: Python,
    block: Reals,
    mirror: &Bound<PyAny>,
    diagonal: &Bound<PyAny>,
    first_row: usize,
    first_column: usize,
) -> PyResult<()> {
    fn typed<T: Number>(
        py: Python,
        [block, mirror, diagonal]: [Array<T>; 3],
        corner: (usize, usize),
    ) -> PyResult<()> {
        let scales: Vec<T> = diagonal.entries()?.iter().copied().map(check::root_or_zero).collect();
        let (block, mirror) = (block.matrix()?, mirror.matrix()?);
        gateway::run(py, || check::mirrored(block, mirror, &scales, corner))
    }
    in_either_precision!(block => typed(py, [block, mirror.extract()?, diagonal.extract()?], (first_row, first_column)))
}

#[pyfunction]
#[pyo3(signature = (factor, scaled, /))]
fn cholesky_rcond<'py>(py: Python<'py>, factor: Reals, scaled: bool) -> PyResult<Returned<'py>> {
    in_either_precision!(factor => {
        let factor = Operand::new(factor)?;
        let (n, l) = (factor.order()?, factor.stack());
        let estimate = if scaled { factors::scaled_rcond } else { factors::rcond };
        factor.leading().fill(py, &[], |results| {
            stack::each(l.count(), 400.0 * (n * n) as f64, results, |index, result| {
                result[0] = estimate(l.get(index));
                Ok(None)
            })
        })
    })
}

/// Has the work write an `n × n` matrix, by columns, for each factor.
fn for_each_factor<'py, T: Number>(
    py: Python<'py>,
    factor: &Operand<T>,
    n: usize,
    work: impl Fn(usize, MatMut<T>) -> gramian::Result<()> + Sync,
) -> PyResult<Returned<'py>> {
    let count = factor.stack().count();
    transposed(factor.leading().fill(py, &[n, n], |results| {
        stack::each(count, cube(n), results, |index, result| {
            work(index, MatMut::col_major(result, n, n)).map(|()| None)
        })
    })?)
}

#[pyfunction]
#[pyo3(signature = (factor, /))]
fn cholesky_inv<'py>(py: Python<'py>, factor: Reals) -> PyResult<Returned<'py>> {
    in_either_precision!(factor => {
        let factor = Operand::new(factor)?;
        let l = factor.stack();
        transposed(for_each_factor(py, &factor, factor.order()?, |index, result| factors::inverse_into(result, l.get(index)))?)
    })
}

#[pyfunction]
#[pyo3(signature = (factor, x, subtract, /))]
fn cholesky_update<'py>(
    py: Python<'py>,
    factor: Reals,
    x: &Bound<PyAny>,
    subtract: bool,
) -> PyResult<Returned<'py>> {
    in_either_precision!(factor => {
        let factor = Operand::new(factor)?;
        let x = factor.beside(x)?;
        let (l, x, change) = (factor.stack(), x.stack(), if subtract { Change::Downdate } else { Change::Update });
        for_each_factor(py, &factor, factor.order()?, |index, mut result| {
            blas::copy(result.lend(), l.get(index));
            factors::update_in_place(result, change, x.get(index))
        })
    })
}

#[pyfunction]
#[pyo3(signature = (factor, b, d, /))]
fn cholesky_extend<'py>(
    py: Python<'py>,
    factor: Reals,
    b: &Bound<PyAny>,
    d: &Bound<PyAny>,
) -> PyResult<Returned<'py>> {
    in_either_precision!(factor => {
        let factor = Operand::new(factor)?;
        let (b, d) = (factor.beside(b)?, factor.beside(d)?);
        let (l, b, d) = (factor.stack(), b.stack(), d.stack());
        for_each_factor(py, &factor, factor.order()? + d.shape().0, |index, result| {
            factors::extend_into(result, l.get(index), b.get(index), d.get(index))
        })
    })
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    crate::export!(module: cholesky, check_mirror, cholesky_rcond, cholesky_inv, cholesky_update, cholesky_extend)
}
