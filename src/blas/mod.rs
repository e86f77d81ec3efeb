//! Threaded multiplies and triangular solves on views of any layout.
//!
//! Work is divided only along the result, never along a sum, so the bits do not depend on the
//! number of threads. Shapes that do not agree are a bug, and panic.

mod copy;
mod multiply;
mod pair;
mod triangular;

pub(crate) use copy::{ENTRY_COST, convert};
pub use copy::{copy, mirror_lower};
pub use gramian_kernels::{Diagonal, Update};
pub(crate) use multiply::add_gram;
pub use multiply::{multiply, multiply_lower};
pub(crate) use pair::{gram_of_pair, mix_pair};
pub use triangular::{invert_lower, lower_gram, solve_lower, solve_upper};

/// Where to halve an extent so that the first half is whole vectors at every level.
pub(crate) fn halfway(extent: usize) -> usize {
    let unit = if extent > 128 { 64 } else { 16 };
    (extent / 2).next_multiple_of(unit)
}
