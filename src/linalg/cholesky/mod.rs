//! The Cholesky factorization.

mod factor;

pub use factor::factor_in_place;
