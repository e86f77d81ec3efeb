//! The fused E and M pass of any mixture. No table of responsibilities exists beyond one tile.
//!
//! ```text
//! tile of rows ──score──▶ log πⱼ p(xᵢ | j) ──softmax──▶ wᵢ rᵢⱼ ──reweight──▶ wᵢ rᵢⱼ uᵢⱼ ──gather──▶ sums
//! ```
//!
//! A family supplies the named steps as a [`Worker`]. Reading, weights, labels, hard assignment and
//! the likelihood are the same for all.

mod assignment;

use std::ops::Range;

use gramian_kernels::{Lookahead, Posterior, Tile};

pub use assignment::Assignment;

use super::Rows;
use super::reader::{Reader, Working};
use crate::Result;
use crate::exec::{self, pieces};

/// The tile in hand.
pub(super) struct Current<'a, T> {
    pub reader: Reader<'a, T>,
    /// Which rows it holds.
    pub range: Range<usize>,
    pub tile: Tile<T>,
    /// The square roots of the rows' weights, and zero for padding.
    pub roots: Vec<T>,
    /// A column for each component: first its log scores, and then its shares of the rows' weights.
    pub scores: Tile<T>,
    /// One column: a term that all of a row's scores lack.
    pub common: Tile<T>,
    pub lookahead: Lookahead,
}

/// One thread's scratch and running sums, for some family of components.
pub(super) trait Worker<T> {
    /// The number of components.
    fn components(&self) -> usize;
    /// How many rows a tile should have.
    fn tile_rows(&self) -> usize;
    /// Any valid row, to stand in for padding and for rows of weight zero.
    fn filler(&self) -> &[T];
    /// Whether [`gather`](Self::gather) wants the shares or their square roots.
    fn posterior(&self) -> Posterior;

    /// Writes `scores`, and returns whether it wrote `common` too.
    fn score(&mut self, current: &mut Current<T>) -> Result<bool>;
    /// Multiplies the shares by a second weight `uᵢⱼ`, such as the expected scale of a Student-t
    /// row, having kept any totals of the plain shares that the estimate needs.
    fn reweight(&mut self, _shares: &mut Tile<T>) {}
    /// Adds the tile to the running sums.
    fn gather(&mut self, current: &mut Current<T>);
}

/// Runs the worker over a segment of the rows, and returns their weighted log-likelihood.
pub(super) fn run<T: Working>(
    worker: &mut impl Worker<T>,
    rows: Rows,
    segment: Range<usize>,
    assignment: Assignment,
) -> Result<f64> {
    let (kernels, len) = (T::kernels(), worker.tile_rows());
    let [tile, scores, common, mut choices] =
        [rows.columns(), worker.components(), 1, 2].map(|cols| Tile::new(len, cols));
    let mut current = Current {
        reader: Reader::new(rows),
        range: 0..0,
        tile,
        roots: vec![T::one(); len],
        scores,
        common,
        lookahead: Lookahead::default(),
    };
    let mut likelihood = 0.0;
    for (index, range) in pieces(segment, len).enumerate() {
        if index % 8 == 0 {
            exec::checkpoint();
        }
        // 1. Read.
        let Current { reader, tile, roots, scores, common, .. } = &mut current;
        reader.load(tile, range.clone(), worker.filler());
        [scores, common, &mut choices].into_iter().for_each(|tile| tile.set_rows(range.len()));
        let is_weighted = rows.weight.is_some() || range.len() < len;
        if is_weighted {
            reader.load_roots(roots, range.clone(), tile.rows());
        }
        (current.lookahead, current.range) = (reader.after(&range), range.clone());

        // 2. The E step.
        let has_common = worker.score(&mut current)?;
        let Current { roots, scores, common, lookahead, .. } = &mut current;
        assignment.apply(scores, &mut choices, rows, range.clone());
        likelihood +=
            kernels.share_out(scores, worker.posterior(), is_weighted.then_some(roots), lookahead);
        if has_common {
            if is_weighted {
                common.col_mut(0).iter_mut().zip(&*roots).for_each(|(term, &root)| *term *= root);
            }
            likelihood += kernels.dot(common.col(0), roots).widen();
        }
        if !likelihood.is_finite() {
            return Err(rows.culprit(range));
        }

        // 3. The M step's sums.
        worker.reweight(scores);
        worker.gather(&mut current);
    }
    Ok(likelihood)
}
