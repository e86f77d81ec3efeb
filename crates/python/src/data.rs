//! The rows of a pass, from an array or from a data frame's columns.

use gramian::stats::{Cells, Rows, Table};
use numpy::Element;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::arrays::{Array, Floats, Reals, optional};
use crate::errors;

/// A matrix, or an object whose `arrays` are a tuple of contiguous columns of one type.
pub enum Data<'a> {
    Matrix(Reals<'a>),
    Single(Columns<f32>),
    Double(Columns<f64>),
}

/// Borrowed columns, and the tuple that keeps them alive.
pub struct Columns<T: 'static> {
    slices: Vec<&'static [T]>,
    _owner: Py<PyTuple>,
}

impl<T: Element + Copy> Columns<T> {
    fn new(arrays: &Bound<PyTuple>) -> PyResult<Self> {
        let borrow = |array: Borrowed<PyAny>| {
            let entries = array.extract::<Array<T>>()?.entries()?;
            // SAFETY: the tuple keeps the array, and `Data::rows` lends this only while `self` lives.
            Ok(unsafe { &*std::ptr::from_ref(entries) })
        };
        let slices = arrays.iter_borrowed().map(borrow).collect::<PyResult<_>>()?;
        Ok(Columns { slices, _owner: arrays.clone().unbind() })
    }
}

impl<'a, 'py> FromPyObject<'a, 'py> for Data<'a> {
    type Error = PyErr;

    fn extract(object: Borrowed<'a, 'py, PyAny>) -> PyResult<Self> {
        object.extract().map(Data::Matrix).or_else(|error| {
            let arrays = object.getattr_opt("arrays")?.ok_or(error)?.cast_into::<PyTuple>()?;
            Columns::new(&arrays)
                .map(Data::Double)
                .or_else(|_| Columns::new(&arrays).map(Data::Single))
        })
    }
}

impl Data<'_> {
    pub fn rows<'a>(&'a self, py: Python, weight: Option<Floats<'a>>) -> PyResult<Rows<'a>> {
        let cells = match self {
            Data::Matrix(Reals::Single(array)) => Cells::Single(Table::Matrix(array.matrix()?)),
            Data::Matrix(Reals::Double(array)) => Cells::Double(Table::Matrix(array.matrix()?)),
            Data::Single(columns) => Cells::Single(Table::Columns(&columns.slices)),
            Data::Double(columns) => Cells::Double(Table::Columns(&columns.slices)),
        };
        Rows::new(cells, optional(weight)?).map_err(|error| errors::convert(py, error))
    }
}
