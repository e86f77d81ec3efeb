//! Predictions from scores that are already made, as those of sparse rows are.

use gramian_kernels::{Lookahead, Tile};

use super::predict::{self, Model};
use super::{Output, Predictions, Rows};
use crate::{Real, Result};

/// Writes the output for every row of `scores - centre`.
pub fn softmax(
    scores: Rows,
    centre: &[f64],
    output: Output,
    predictions: Predictions,
) -> Result<()> {
    predict::predict(&Centred(centre), scores, output, predictions)
}

struct Centred<'a>(&'a [f64]);

impl Model for Centred<'_> {
    type Scratch = ();

    fn scores(&self) -> usize {
        self.0.len()
    }

    fn filler(&self) -> &[f64] {
        self.0
    }

    fn row_cost(&self) -> f64 {
        self.0.len() as f64
    }

    fn scratch(&self, _: usize) {}

    fn score(
        &self,
        _: std::ops::Range<usize>,
        tile: &mut Tile<f64>,
        scores: &mut Tile<f64>,
        _: &mut [f64],
        _: &mut (),
        lookahead: &mut Lookahead,
    ) -> Result<()> {
        f64::kernels().centre(scores, tile, self.0, lookahead.share(1));
        Ok(())
    }
}
