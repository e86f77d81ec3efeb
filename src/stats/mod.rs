//! Passes over rows, and the statistics that they gather.
//!
//! Each model has three pure operations: a pass from parameters and rows to statistics, a merge of
//! statistics, and an estimate from statistics to parameters.

mod affine;
mod assignment;
pub mod binomial;
mod factorize;
mod gatherer;
pub mod gaussian;
pub mod moments;
mod predict;
pub mod principal;
mod reader;
pub mod regression;
mod rows;
pub mod start;
mod sums;

pub use affine::Affine;
pub use assignment::Assignment;
pub use factorize::factorize;
pub use predict::{Output, Predictions};
pub use rows::{Cells, Rows, Table};
