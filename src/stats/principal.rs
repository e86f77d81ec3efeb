//! Principal axes: from the moments, or for wide rows by products with a few axes at a time.

use nalgebra::DMatrix;

use super::Rows;
use super::moments::DoubledMoments;
use super::reader::Reader;
use super::rows::add_to;
use crate::blas::{self, Update};
use crate::exec::{self, pieces};
use crate::linalg::check;
use crate::linalg::matrix::{view_mut, zeros};
use crate::linalg::rounding::{Verdict, columns_judged};
use crate::linalg::svd::{Svd, Vectors};
use crate::{MatMut, MatRef, Real, Result, memory};

/// The singular values and right vectors of weighted and centred rows.
#[derive(Clone, Debug, PartialEq)]
pub struct PrincipalAxes {
    /// In falling order.
    pub values: Vec<f64>,
    /// As columns.
    pub axes: DMatrix<f64>,
    /// The columns that were taken for combinations of others, but are not quite.
    pub cancelled: Vec<usize>,
}

/// The singular values, and the right vectors as columns, of rows whose entries are exact.
pub fn principal_axes(moments: &DoubledMoments) -> Result<(Vec<f64>, DMatrix<f64>)> {
    PrincipalAxes::new(moments.clone(), 0.0).map(|found| (found.values, found.axes))
}

impl PrincipalAxes {
    /// Leaves out the directions in which the rows vary only by rounding, given their rounding unit.
    /// If that is zero, only the arithmetic's own rounding is left out.
    pub fn new(mut moments: DoubledMoments, epsilon: f64) -> Result<Self> {
        moments.validate()?;
        let verdicts = moments.verdicts(moments.columns(), epsilon);
        moments.make_constant(&columns_judged(&verdicts, Verdict::Rounding));
        // The factor is the triangle of a QR of the rows, and as accurate.
        let factor = |tolerance| moments.root(tolerance, epsilon.max(f64::EPSILON));
        let (mut root, mut cancelled) = (factor(0.0)?, Vec::new());
        if let Some(cancellation) = root.cancellation(&moments.scatter, epsilon) {
            (root, cancelled) = (factor(cancellation.tolerance())?, cancellation.columns);
        }
        let mut triangle = zeros(root.rank, moments.columns())?;
        for (place, &col) in root.order.iter().enumerate() {
            blas::copy(
                view_mut(&mut triangle).col_range(col..col + 1),
                root.rounded().t().col_range(place..place + 1),
            );
        }
        let svd = Svd::new(&triangle, Vectors::Thin)?;
        Ok(PrincipalAxes { values: svd.values, axes: svd.v, cancelled })
    }
}

/// Centres blocks of rows, and multiplies them by the axes.
pub(super) struct Projector<'a> {
    reader: Reader<'a, f64>,
    centre: &'a [f64],
    axes: MatRef<'a, f64>,
    centred: Vec<f64>,
}

impl<'a> Projector<'a> {
    pub fn new(rows: Rows<'a>, centre: &'a [f64], axes: MatRef<'a, f64>) -> Result<Self> {
        let centred =
            memory::zeros(&[Self::block_len(centre.len()).min(rows.len()), centre.len()])?;
        Ok(Projector { reader: Reader::new(rows), centre, axes, centred })
    }

    /// Enough rows to repay packing the axes.
    pub fn block_len(columns: usize) -> usize {
        ((16 << 20) / (8 * columns)).clamp(8, 192)
    }

    /// Writes the projections, and returns the centred rows. Those of weight zero are zeros.
    pub fn project(
        &mut self,
        range: std::ops::Range<usize>,
        mut projections: MatMut<f64>,
    ) -> Result<MatRef<'_, f64>> {
        let (rows, d) = (self.reader.rows, self.centre.len());
        let cells = self.reader.by_rows(range.clone());
        for (place, (row, to)) in range.clone().zip(self.centred.chunks_exact_mut(d)).enumerate() {
            if rows.weight_of(row) == 0.0 {
                to.fill(0.0);
            } else {
                to.iter_mut()
                    .zip(cells.row(place))
                    .zip(self.centre)
                    .for_each(|((to, cell), centre)| *to = cell - centre);
            }
        }
        let centred = MatRef::row_major(&self.centred, range.len(), d);
        blas::multiply(projections.lend(), centred, self.axes.t(), Update::Set);
        if check::largest(projections.view()).is_finite() {
            Ok(centred)
        } else {
            Err(rows.culprit(range))
        }
    }
}

fn row_cost(rows: Rows, centre: &[f64], axes: MatRef<f64>) -> Result<f64> {
    rows.require_columns(centre.len()).and(rows.require_columns(axes.cols()))?;
    Ok((axes.cols() * (2 * axes.rows() + 40)) as f64)
}

/// Writes `(rows - centre) axesᵀ`.
pub fn project(
    rows: Rows,
    centre: &[f64],
    axes: MatRef<f64>,
    projections: MatMut<f64>,
) -> Result<()> {
    let cost = row_cost(rows, centre, axes)?;
    let block = Projector::block_len(centre.len());
    exec::run(cost * rows.len() as f64, || {
        exec::try_for_each(
            projections.row_bands(rows.segment_len(cost, 4 * block)),
            |(first, segment)| {
                let mut projector = Projector::new(rows, centre, axes)?;
                segment.row_bands(block).try_for_each(|(start, band)| {
                    projector.project(first + start..first + start + band.rows(), band).map(drop)
                })
            },
        )
    })
}

/// `axes Zᵀ diag(weight) Z` for `Z = rows - centre`, row after row: one power step of a range finder.
pub fn scatter_product(rows: Rows, centre: &[f64], axes: MatRef<f64>) -> Result<Vec<f64>> {
    let (cost, (count, d)) = (2.0 * row_cost(rows, centre, axes)?, axes.shape());
    let block = Projector::block_len(d);
    let gather = |segment| {
        let (mut projector, mut sum) =
            (Projector::new(rows, centre, axes)?, memory::zeros(&[count, d])?);
        let mut projections = vec![0.0; block * count];
        for range in pieces(segment, block) {
            let mut projections = MatMut::row_major(&mut projections, range.len(), count);
            let centred = projector.project(range.clone(), projections.lend())?;
            range.enumerate().for_each(|(place, row)| {
                f64::kernels().scale(projections.row_mut(place), rows.weight_of(row))
            });
            blas::multiply(
                MatMut::row_major(&mut sum, count, d),
                projections.view().t(),
                centred,
                Update::Add,
            );
        }
        Ok(sum)
    };
    let sum = rows.reduce(cost, 6 * block, gather, |total, part| add_to(total, &part))?;
    if sum.iter().all(|entry| entry.is_finite()) {
        Ok(sum)
    } else {
        Err(rows.culprit(0..rows.len()))
    }
}
