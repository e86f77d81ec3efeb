//! LU factors.

use gramian::linalg::{Lu, Side, stack};
use gramian::{MatMut, blas};
use pyo3::prelude::*;

use super::in_either_precision;
use super::operand::{Leading, Number, Operand};
use crate::arrays::{Array, Reals, Returned, shaped};

#[pyfunction]
#[pyo3(signature = (a, /))]
fn lu<'py>(py: Python<'py>, a: Reals) -> PyResult<(Returned<'py>, Returned<'py>)> {
    in_either_precision!(a => {
        let a = Operand::new(a)?;
        let (matrices, (rows, cols)) = (a.stack(), a.shape());
        let mut orders = a.leading().zeros(py, &[rows])?;
        let entries = orders.entries();
        let packed = a.leading().fill(py, &[rows, cols], |results| stack::lu(matrices, results, entries).map(|()| None))?;
        Ok((packed, orders.finish()))
    })
}

#[pyfunction]
#[pyo3(signature = (a, symmetric, /))]
fn ldu<'py>(py: Python<'py>, a: Reals, symmetric: bool) -> PyResult<Returned<'py>> {
    in_either_precision!(a => {
        let a = Operand::new(a)?;
        let (n, matrices) = (a.order()?, a.stack());
        a.leading().fill(py, &[n, n], |results| stack::ldu(matrices, symmetric, results))
    })
}

enum Factors {
    Single(Vec<Lu<f32>>),
    Double(Vec<Lu<f64>>),
}

macro_rules! with_factors {
    ($self:ident, $factors:ident => $body:expr) => {
        match &$self.factors {
            Factors::Single($factors) => $body,
            Factors::Double($factors) => $body,
        }
    };
}

#[pyclass(frozen, name = "LU", module = "gramian._gramian")]
struct LuStack {
    factors: Factors,
    leading: Vec<usize>,
    order: usize,
}

impl LuStack {
    fn factor<T: Number>(
        py: Python,
        a: Array<T>,
        wrap: fn(Vec<Lu<T>>) -> Factors,
    ) -> PyResult<Self> {
        let a = Operand::new(a)?;
        let (order, matrices) = (a.order()?, a.stack());
        let factors = a.leading().run(py, || Lu::of_each(matrices))?;
        Ok(LuStack { factors: wrap(factors), leading: a.leading().0.to_vec(), order })
    }

    fn leading(&self) -> Leading<'_> {
        Leading(&self.leading)
    }
}

#[pymethods]
impl LuStack {
    #[new]
    #[pyo3(signature = (a, /))]
    fn new(py: Python, a: Reals) -> PyResult<Self> {
        match a {
            Reals::Single(a) => Self::factor(py, a, Factors::Single),
            Reals::Double(a) => Self::factor(py, a, Factors::Double),
        }
    }

    fn packed<'py>(&self, py: Python<'py>) -> PyResult<(Returned<'py>, Returned<'py>)> {
        let n = self.order;
        with_factors!(self, factors => {
            let packed = self.leading().fill(py, &[n, n], |results| {
                stack::each(factors.len(), 0.0, results, |index, result| {
                    blas::copy(MatMut::row_major(result, n, n), factors[index].packed());
                    Ok(None)
                })
            })?;
            let orders = factors.iter().flat_map(Lu::row_order).map(|row| row as i64).collect();
            Ok((packed, shaped(py, orders, &[&self.leading[..], &[n]].concat())?))
        })
    }

    #[pyo3(signature = (b, transposed, /))]
    fn solve<'py>(
        &self,
        py: Python<'py>,
        b: &Bound<PyAny>,
        transposed: bool,
    ) -> PyResult<Returned<'py>> {
        let side = if transposed { Side::Transposed } else { Side::Plain };
        with_factors!(self, factors => {
            let b = Operand::new(b.extract()?)?;
            self.leading().require(b.leading())?;
            let (b, (rows, sides)) = (b.stack(), b.shape());
            self.leading().fill(py, &[rows, sides], |results| {
                stack::each(b.count(), (2 * rows * rows * sides) as f64, results, |index, result| {
                    let mut x = MatMut::row_major(result, rows, sides);
                    blas::copy(x.lend(), b.get(index));
                    factors[index].solve_in_place(x, side)
                })
            })
        })
    }

    fn slogdet<'py>(&self, py: Python<'py>) -> PyResult<(Returned<'py>, Returned<'py>)> {
        let determinants: Vec<_> = with_factors!(self, factors => self.leading().run(py, || factors.iter().map(Lu::determinant).collect()))?;
        self.leading().log_determinants(py, &determinants)
    }

    fn rcond<'py>(&self, py: Python<'py>) -> PyResult<Returned<'py>> {
        let estimates = with_factors!(self, factors => self.leading().run(py, || Ok(factors.iter().map(Lu::rcond).collect())))?;
        shaped(py, estimates, &self.leading)
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<LuStack>()?;
    crate::export!(module: lu, ldu)
}
