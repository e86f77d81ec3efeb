//! The moments of one group of narrow rows, which cannot fill a vector and so lie across the lanes.

use std::ops::Range;

use gramian_kernels::{Lookahead, Tile};

use super::{Form, Moments};
use crate::exec::{self, pieces};
use crate::stats::Rows;
use crate::stats::gatherer::{Batch, Gatherer, Spares};
use crate::stats::reader::{Reader, tile_rows};
use crate::stats::sums::Sums;
use crate::{MatRef, Result};

/// Set by sweeping the columns of the PCA benchmark.
pub(super) const MOST_COLUMNS: usize = 12;
/// The cells of a block, which stays in the second-level cache in case it is read again.
const BLOCK_CELLS: usize = 1 << 15;
/// The factor by which a centre that is off the mean may let rounding grow.
const MOST_GROWTH: f64 = 2.0;

/// Sums each block about the mean so far, and again about its own if that proves far away.
pub(super) fn gather(rows: Rows, form: Form, segment: Range<usize>) -> Result<Moments> {
    let d = rows.columns();
    let (mut total, mut reader) = (Moments::empty(form, 1, d)?, Reader::new(rows));
    let len = tile_rows::<f64>(d, 0, segment.len());
    let mut tile = Tile::new(len, d);
    for block in pieces(segment, (BLOCK_CELLS / d).next_multiple_of(len)) {
        exec::checkpoint();
        let Some(first) = block.clone().find(|&row| rows.weight_of(row) != 0.0) else { continue };
        let mut centre = match total.weight[0] > 0.0 {
            true => total.mean.clone(),
            false => (0..d).map(|col| rows.cell(first, col)).collect(),
        };
        // Each try comes sixteen digits nearer the mean, so few are needed whatever the weights.
        for tries_left in (0..24).rev() {
            let (mut moments, growth) =
                sum(&mut reader, &mut tile, len, form, block.clone(), &centre)?
                    .centred(&centre, None);
            if growth <= MOST_GROWTH
                || tries_left == 0
                || moments.mean == centre
                || !moments.is_finite()
            {
                // Squared roots would not add up to a whole number of rows.
                if let Some(weight) = rows.weight {
                    moments.weight[0] = weight[block.clone()].iter().sum();
                }
                total.absorb(&moments);
                break;
            }
            centre = moments.mean;
        }
    }
    Ok(total)
}

fn sum(
    reader: &mut Reader<f64>,
    tile: &mut Tile<f64>,
    len: usize,
    form: Form,
    block: Range<usize>,
    centre: &[f64],
) -> Result<Sums> {
    let spares = Spares::default();
    let mut gatherer = Gatherer::new(form, centre, centre.len(), false, len, &spares)?;
    let (mut parts, mut roots) = (Tile::new(len, 1), Vec::new());
    for range in pieces(block, len) {
        reader.load(tile, range.clone(), centre);
        reader.load_roots(&mut roots, range, tile.rows());
        parts.set_rows(tile.rows());
        parts.col_mut(0).copy_from_slice(&roots);
        let by_rows = MatRef::row_major(&[], 0, centre.len());
        gatherer.add(
            &Batch { tile, by_rows, features: tile, roots: &roots, parts: &parts },
            &mut Lookahead::default(),
        );
    }
    Ok(gatherer.finish(&spares))
}
