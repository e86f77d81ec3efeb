//! The leverage that the effects of two crossed factors give a row.

use super::SparseRows;
use crate::error::require;
use crate::{MatRef, Result, exec};

impl SparseRows<'_> {
    /// For each stored cell of a cross-tabulation, the leverage of a unit of weight in it.
    ///
    /// `inverse` is `S⁻¹`, where `S` is what eliminating the rows' factor leaves of the normal equations
    /// of the columns' one. With `a` a row's total and `b` its shares, cell `j` has
    /// `1 / a + (eⱼ - b)ᵀ S⁻¹ (eⱼ - b)`.
    pub fn cell_leverages(&self, inverse: MatRef<f64>) -> Result<Vec<f64>> {
        require!(
            inverse.shape() == (self.columns, self.columns) && inverse.has_contiguous_rows(),
            "the inverse needs a contiguous row for each column"
        );
        let entry_cost = 40.0 * (1.0 + self.stored() as f64 / self.len().max(1) as f64);
        let segments = self.segments(entry_cost, 0.0);
        let map = |index: usize| {
            let (mut leverages, mut cells, mut products) = (Vec::new(), Vec::new(), Vec::new());
            for row in segments[index].clone() {
                self.read(row, &mut cells)?;
                if cells.len() > 64 {
                    exec::checkpoint();
                }
                let total: f64 = cells.iter().map(|cell| cell.1).sum();
                let mean = |values: &[f64]| {
                    cells.iter().map(|&(col, weight)| weight / total * values[col]).sum::<f64>()
                };
                products.resize(self.columns, 0.0);
                cells.iter().for_each(|&(col, _)| products[col] = mean(inverse.row(col)));
                let shared = total.recip() + mean(&products);
                leverages.extend(
                    cells
                        .iter()
                        .map(|&(col, _)| shared + inverse[(col, col)] - 2.0 * products[col]),
                );
            }
            Ok(leverages)
        };
        let join =
            |first: Result<Vec<f64>>, second: Result<Vec<f64>>| Ok([first?, second?].concat());
        exec::run(self.cost(entry_cost), || exec::reduce(0..segments.len(), &map, &join))
    }
}
