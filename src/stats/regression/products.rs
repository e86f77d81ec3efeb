//! The two products of a loss pass: rows times slopes, and residuals times rows.

use std::ops::Range;

use gramian_kernels::{LaneSums, Lookahead, Tile};

use super::loss::Linear;
use crate::Real;
use crate::stats::reader::{Reader, short_tile_rows, tile_rows};
use crate::stats::rows::add_to;

/// Narrower rows are quicker across the lanes. Set by logistic fits on 2 to 11 columns.
const LEAST_UNTILED_COLUMNS: usize = 10;

/// One thread's view of a few rows at a time, and its share of the gradient.
pub(super) struct Products<'a> {
    pub reader: Reader<'a, f64>,
    /// The rows at hand and the same less the centre, unless they are read where they lie.
    pub tile: Tile<f64>,
    pub features: Tile<f64>,
    /// The most rows at a time.
    pub len: usize,
    centre: &'a [f64],
    slopes: Vec<f64>,
    intercepts: Vec<f64>,
    /// One score does too little with a row to repay transposing it.
    skips_tiles: bool,
    tiled_sums: LaneSums<f64>,
    untiled_sums: Vec<f64>,
}

impl<'a> Products<'a> {
    pub fn new(model: &Linear<'a>, rows: usize, needs_tiles: bool) -> Self {
        let (d, k, reader) = (model.centre.len(), model.scores(), Reader::new(model.rows));
        let skips_tiles =
            !needs_tiles && k == 1 && d >= LEAST_UNTILED_COLUMNS && model.rows.lie_by_rows();
        let len =
            if skips_tiles { short_tile_rows(d, k, rows) } else { tile_rows::<f64>(d, k, rows) };
        let of_scores = || model.coefficients.chunks_exact(d + 1);
        Products {
            reader,
            tile: Tile::new(len, d),
            features: Tile::new(len, d),
            len,
            centre: model.centre,
            slopes: of_scores().flat_map(|coefficients| &coefficients[..d]).copied().collect(),
            intercepts: of_scores().map(|coefficients| coefficients[d]).collect(),
            skips_tiles,
            tiled_sums: LaneSums::new(k * (d + 1), f64::kernels().lanes()),
            untiled_sums: vec![0.0; d + 1],
        }
    }

    /// Scores the rows, lets `judge` turn the scores into weighted residuals, and adds those times
    /// the rows to the gradient. False if a score is not finite.
    pub fn add(
        &mut self,
        range: Range<usize>,
        scores: &mut Tile<f64>,
        lookahead: &mut Lookahead,
        judge: impl FnOnce(&mut Tile<f64>),
    ) -> bool {
        let (kernels, k, n) = (f64::kernels(), scores.cols(), range.len());
        let judge_finite = |scores: &mut Tile<f64>| {
            (0..k).all(|col| kernels.largest(scores.col(col)).is_finite()).then(|| judge(scores))
        };
        // Rows of weight zero may hold anything, and only a tile hides them.
        let weight = self.reader.rows.weight;
        if self.skips_tiles && weight.is_none_or(|weight| !weight[range.clone()].contains(&0.0)) {
            let (rows, centre) = (self.reader.by_rows(range), Some(self.centre));
            let (used, padding) = scores.col_mut(0).split_at_mut(n);
            kernels.dot_rows(used, rows, centre, &self.slopes, lookahead.share(2));
            used.iter_mut().for_each(|score| *score += self.intercepts[0]);
            padding.fill(0.0);
            let Some(()) = judge_finite(scores) else { return false };
            let (residuals, (total, sums)) =
                (&scores.col(0)[..n], self.untiled_sums.split_at_mut(1));
            total[0] += residuals.iter().sum::<f64>();
            kernels.add_rows(sums, rows, centre, residuals, lookahead.share(1));
            return true;
        }
        self.reader.load(&mut self.tile, range, self.centre);
        self.features.set_rows(n);
        kernels.centre(&mut self.features, &self.tile, self.centre, lookahead.share(3));
        let ahead = &mut lookahead.share(if k < 4 { 2 } else { usize::MAX });
        kernels.linear_scores(scores, &self.features, &self.slopes, &self.intercepts, ahead);
        let Some(()) = judge_finite(scores) else { return false };
        kernels.weighted_sums(&mut self.tiled_sums, scores, &self.features, lookahead.share(1));
        true
    }

    /// Adds each score's total residual and its products with the columns.
    pub fn finish(mut self, gradient: &mut [f64]) {
        f64::kernels().drain(&mut self.tiled_sums, gradient);
        add_to(gradient, &self.untiled_sums);
    }
}
