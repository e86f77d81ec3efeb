//! Single-threaded SIMD kernels for `f32` and `f64`, chosen at run time.
//!
//! Each kernel is written once over [`simd::Vector`] and compiled for every [`Level`] into a table,
//! [`Kernels`]. A call through the table does a whole tile of work, so the indirection costs
//! nothing. Kernels check their shapes, which makes the table safe to use.

mod aligned;
mod dense;
mod lanes;
mod level;
mod lookahead;
mod real;
mod simd;
mod sparse;
mod stack;
mod table;
mod tile;
mod view;

pub use aligned::{Aligned, advise_huge_pages};
pub use dense::{
    Agreement, Diagonal, LEAF, PanelBand, PanelRows, Panels, Part, Pivoting, RowReflection, Sweep,
    Triangle, Update,
};
pub use lanes::{Flags, LaneFactors, Substitution};
pub use level::Level;
pub use lookahead::Lookahead;
pub use real::Real;
pub use sparse::{Csr, Indices, Values};
pub use stack::Stack;
pub use table::Kernels;
pub use tile::{CountSummary, Gather, LaneSums, Lookups, Posterior, Tile, Whitener};
pub use view::{MatMut, MatRef};
