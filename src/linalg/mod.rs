//! Factorizations and solvers.

pub mod cholesky;
