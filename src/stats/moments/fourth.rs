//! The fourth moments that Ledoit and Wolf's shrinkage needs.

use crate::error::require;
use crate::exec::{self, pieces};
use crate::stats::Rows;
use crate::stats::reader::Reader;
use crate::stats::rows::add_to;
use crate::{MatRef, Real, Result};

/// Sums `weight · ‖(row - mean) ∘ scale‖⁴` in each group, whose mean and scale are rows of those.
pub fn fourth_moments(
    rows: Rows,
    codes: Option<&[i32]>,
    means: MatRef<f64>,
    scales: MatRef<f64>,
) -> Result<Vec<f64>> {
    let (groups, d) = means.shape();
    require!(
        groups > 0 && scales.shape() == (groups, d),
        "the means and scales must have one shape"
    );
    rows.require_columns(d)?;
    rows.require_codes(codes, groups)?;
    let gather = |segment| {
        let (mut sums, mut scaled) = (vec![0.0; groups], vec![0.0; d]);
        let (mut reader, kernels) = (Reader::<f64>::new(rows), f64::kernels());
        for block in pieces(segment, 256) {
            exec::checkpoint();
            let cells = reader.by_rows(block.clone());
            for (place, row) in block.enumerate().filter(|&(_, row)| rows.weight_of(row) != 0.0) {
                let Ok(group) = usize::try_from(codes.map_or(0, |codes| codes[row])) else {
                    continue;
                };
                let (cells, mean, scale) = (cells.row(place), means.row(group), scales.row(group));
                (0..d).for_each(|col| scaled[col] = (cells[col] - mean[col]) * scale[col]);
                sums[group] += rows.weight_of(row) * kernels.dot(&scaled, &scaled).powi(2);
                if !sums[group].is_finite() {
                    return Err(rows.culprit([row]));
                }
            }
        }
        Ok(sums)
    };
    rows.reduce(60.0 * d as f64, 256, gather, |total, part| add_to(total, &part))
}
