//! Passes over rows, and the statistics that they gather.
//!
//! Each model has three pure operations: a pass from parameters and rows to statistics, a merge of
//! statistics, and an estimate from statistics to parameters. One step of EM for two Gaussians is:
//!
//! ```
//! use gramian::stats::gaussian::{Estimate, Gaussians, Precision};
//! use gramian::stats::moments::Form;
//! use gramian::stats::{Assignment, Rows};
//!
//! let data = nalgebra::dmatrix![-1.0; 1.0; 98.0; 102.0];
//! let (log_weights, means, inverse_deviations) = ([0.5f64.ln(); 2], [5.0, 90.0], [1.0; 2]);
//! let start = Gaussians::new(Form::Diagonal, &log_weights, &means, &inverse_deviations)?;
//! let (moments, _likelihood) =
//!     start.pass(Rows::of(&data)?, Form::Diagonal, Assignment::default(), Precision::Double)?;
//!
//! let next = Estimate::new(moments, false, 0.0);
//! assert!((next.means[1] - 100.0).abs() < 1e-12);
//! assert!((next.covariances[1] - 4.0).abs() < 1e-12);
//! # Ok::<(), gramian::Error>(())
//! ```

mod affine;
pub mod binomial;
pub mod categorical;
mod checksum;
mod discrete;
mod em;
mod factorize;
mod gatherer;
pub mod gaussian;
pub mod moments;
pub mod poisson;
mod predict;
pub mod principal;
mod reader;
pub mod regression;
mod rows;
mod secants;
mod softmax;
pub mod sparse;
pub mod start;
mod sums;

pub use affine::Affine;
pub use checksum::Checksums;
pub use em::Assignment;
pub use factorize::factorize;
pub use predict::{Output, Predictions};
pub use rows::{Cells, Rows, Table};
pub use secants::{Secant, secant_step};
pub use softmax::softmax;
