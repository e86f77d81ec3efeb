//! Linear and logistic regression.

mod conjugate;
mod descent;
pub mod groups;
pub mod lasso;
mod leave_one_out;
mod loss;
mod normal;
mod polynomial;
mod products;
pub(super) mod residuals;
mod sandwich;

pub use conjugate::{NormalEquations, Solved};
pub use descent::Descent;
pub use leave_one_out::RidgePath;
pub use loss::{Evaluation, Linear, Targets};
pub use normal::{Fit, Options, whitener};
pub use polynomial::polyfit;
pub use sandwich::{Leverage, Meat, Robust, Sandwich};
