//! Conditional means and deviations of missing cells under a mixture.

use gramian_kernels::{Aligned, Tile};

use super::Gaussians;
use super::holes::{Conditioner, Holes};
use super::scorer::{row_cost, whiteners};
use super::tails::Tails;
use crate::error::require;
use crate::exec::{self, pieces};
use crate::stats::Rows;
use crate::stats::reader::{Reader, tile_rows};
use crate::{MatMut, Real, Result};

impl Gaussians<'_> {
    /// Writes the rows with each NaN replaced by its conditional mean, and into zeros each such
    /// cell's conditional standard deviation.
    pub fn impute(&self, rows: Rows, filled: MatMut<f64>, deviations: MatMut<f64>) -> Result<()> {
        let (rows, d, k, kernels) =
            (rows.with_missing(true), self.columns, self.count(), f64::kernels());
        rows.require_columns(d)?;
        require!(
            filled.shape() == (rows.len(), d) && deviations.shape() == filled.shape(),
            "the results must have the rows' shape"
        );
        let (conditioner, whiteners, filler) =
            (Conditioner::new(*self)?, whiteners::<f64>(self), self.centre());
        let (tails, cost) = (Tails::new(self, true), 10.0 * row_cost(self));
        let (step, len) = (rows.segment_len(cost, 256), tile_rows::<f64>(d, k, rows.len()));
        let segment = |((first, mut filled), (_, mut deviations)): (
            (usize, MatMut<f64>),
            (usize, MatMut<f64>),
        )| {
            let [mut tile, mut scores, mut chances, mut totals] =
                [d, k, k, 1].map(|cols| Tile::new(len, cols));
            let (mut reader, mut holes, mut strip) =
                (Reader::new(rows), Holes::default(), Aligned::zeros(d * Tile::<f64>::STRIP));
            let mut tails = tails.as_ref().map(|tails| (tails, tails.terms(len)));
            for part in pieces(0..filled.rows(), len) {
                exec::checkpoint();
                let range = first + part.start..first + part.end;
                reader.load(&mut tile, range.clone(), &filler);
                [&mut scores, &mut chances, &mut totals]
                    .into_iter()
                    .for_each(|tile| tile.set_rows(part.len()));
                let (mut filled, mut deviations) = (
                    filled.lend().row_range(part.clone()),
                    deviations.lend().row_range(part.clone()),
                );
                kernels.copy(filled.lend(), tile.view().row_range(0..part.len()));
                holes.find(&tile);
                holes.score(&conditioner, &whiteners, &mut tile, &mut scores, &mut strip);
                if let Some((tails, terms)) = &mut tails {
                    tails.score(&mut scores, terms, &holes);
                }
                kernels.normalise(&mut scores, &mut chances, totals.col_mut(0));
                if !kernels.largest(totals.col(0)).is_finite() {
                    return Err(rows.culprit(range));
                }

                // The variance is that between the Gaussians' means plus the mean of their own.
                let chances = chances.view();
                for (&(row, col), fills) in holes.cells.iter().zip(holes.fills.chunks_exact(k)) {
                    let terms = || {
                        fills
                            .iter()
                            .enumerate()
                            .map(|(component, fill)| (chances[(row, component)], fill))
                            .filter(|term| term.0 > 0.0)
                    };
                    let mean: f64 = terms().map(|(chance, fill)| chance * fill).sum();
                    filled[(row, col)] = mean;
                    deviations[(row, col)] =
                        terms().map(|(chance, fill)| chance * (fill - mean).powi(2)).sum();
                }
                holes.covariances(&conditioner, |rows, missing, component, covariance| {
                    for &row in rows.iter().filter(|&&row| chances[(row, component)] > 0.0) {
                        let inflation = tails.as_ref().map_or(1.0, |(tails, terms)| {
                            tails.inflation(terms, (row, component), missing.len())
                        });
                        let weight = chances[(row, component)] * inflation;
                        for (place, &col) in missing.iter().enumerate() {
                            deviations[(row, col as usize)] +=
                                weight * covariance.entry(place, place);
                        }
                    }
                });
                holes.cells.iter().for_each(|&cell| deviations[cell] = deviations[cell].sqrt());
            }
            Ok(())
        };
        let segments: Vec<_> = filled.row_bands(step).zip(deviations.row_bands(step)).collect();
        exec::run(cost * rows.len() as f64, || exec::try_for_each(segments, segment))
    }
}
