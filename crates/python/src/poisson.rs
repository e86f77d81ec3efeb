//! Mixtures of Poissons.

use gramian::stats::Assignment;
use gramian::stats::poisson::{Components, Poissons, SparsePoissons, Terms};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{Array, Floats, Returned, optional, shaped, vector};
use crate::data::Data;
use crate::predictions::predict_shaped;
use crate::sparse::{Matrix, read_rows};
use crate::{errors, gateway};

type Parameters<'a> = (Floats<'a>, Floats<'a>);
type Tally<'py> = (Returned<'py>, Returned<'py>, Returned<'py>);

enum Counts<'a> {
    Dense(Data<'a>),
    Sparse(Matrix<'a>),
}

impl<'a, 'py> FromPyObject<'a, 'py> for Counts<'a> {
    type Error = PyErr;

    fn extract(object: Borrowed<'a, 'py, PyAny>) -> PyResult<Self> {
        match object.is_instance_of::<pyo3::types::PyTuple>() {
            true => object.extract().map(Counts::Sparse),
            false => object.extract().map(Counts::Dense),
        }
    }
}

/// Evaluates the body with the model for either kind of counts, and their number and precision.
macro_rules! with_model {
    ($py:ident, $counts:ident, $exposure:ident, $weight:expr, $poissons:ident, $terms:expr,
        |$model:ident, $size:pat_param| $body:expr) => {{
        let (log_weights, rates) = ($poissons.0.entries()?, $poissons.1.entries()?);
        let components = Components { log_weights, rates };
        match $counts {
            Counts::Dense(data) => {
                let rows = data.rows($py, $weight)?;
                let exposure = $exposure.map(|exposure| exposure.matrix()).transpose()?;
                let $size = (rows.len(), rows.is_single());
                let $model = Poissons::new(rows, exposure, components, $terms)
                    .map_err(|error| errors::convert($py, error))?;
                $body
            }
            Counts::Sparse(matrix) => {
                let rows = read_rows($py, matrix, $weight)?;
                let exposure = optional($exposure)?.unwrap_or_default();
                let $size = (rows.shape().0, false);
                let $model = SparsePoissons::new(rows, exposure, components, $terms)
                    .map_err(|error| errors::convert($py, error))?;
                $body
            }
        }
    }};
}

#[pyfunction]
#[pyo3(signature = (counts, exposure, weight, poissons, terms, *, hard=false, labels=None))]
fn poisson_pass<'py>(
    py: Python<'py>,
    counts: Counts,
    exposure: Option<Floats>,
    weight: Option<Floats>,
    poissons: Parameters,
    terms: &str,
    hard: bool,
    labels: Option<Array<i32>>,
) -> PyResult<(Tally<'py>, f64)> {
    let terms = match terms {
        "all" => Terms::All,
        "varying" => Terms::Varying,
        "constant" => Terms::Constant,
        _ => return Err(PyValueError::new_err(format!("unknown terms {terms:?}"))),
    };
    let (assignment, shape) = (Assignment { hard, labels: optional(labels)? }, &poissons.1.shape);
    let (tally, likelihood) =
        with_model!(py, counts, exposure, weight, poissons, terms, |model, _| {
            gateway::run(py, || model.pass(assignment))?
        });
    let (counts, exposures) =
        (shaped(py, tally.counts, shape)?, shaped(py, tally.exposures, shape)?);
    Ok(((vector(py, tally.weight)?, counts, exposures), likelihood))
}

#[pyfunction]
fn poisson_predict<'py>(
    py: Python<'py>,
    counts: Counts,
    exposure: Option<Floats>,
    poissons: Parameters,
    output: &str,
) -> PyResult<Returned<'py>> {
    let terms = if matches!(output, "score" | "log_total") { Terms::All } else { Terms::Varying };
    with_model!(py, counts, exposure, None, poissons, terms, |model, size| {
        predict_shaped(py, size, poissons.0.columns(), output, |output, predictions| {
            model.predict(output, predictions)
        })
    })
}

#[pyfunction]
fn poisson_score(
    py: Python,
    counts: Counts,
    exposure: Option<Floats>,
    weight: Option<Floats>,
    poissons: Parameters,
) -> PyResult<(f64, f64)> {
    with_model!(py, counts, exposure, weight, poissons, Terms::All, |model, _| {
        gateway::run(py, || model.summarise())
    })
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    crate::export!(module: poisson_pass, poisson_predict, poisson_score)
}
