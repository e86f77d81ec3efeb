//! A Hessian that is never formed: the weighted products of columns that are held in memory.

use super::hessian::{DENSE_COST, MULTIPLY_COST, Product};
use crate::blas::{self, Update};
use crate::error::require;
use crate::exec::{self, pieces};
use crate::stats::Rows;
use crate::stats::reader::Reader;
use crate::{MatMut, MatRef, Real, Result, memory};

/// Nanoseconds for a stored entry of a sparse column, as `DENSE_COST` is for a dense one.
const SPARSE_COST: f64 = 0.8;
/// A column is constant if centring leaves less than this share of its squares.
const CONSTANT: f64 = 1e-11;
/// The rows of dense columns that are gathered at once for a multiply.
const BAND: usize = 512;
const UNKNOWN: u32 = u32::MAX;

/// The columns of a table.
#[derive(Clone, Copy, Debug)]
pub enum Columns<'a> {
    /// A matrix whose columns are contiguous.
    Dense(MatRef<'a, f64>),
    /// Compressed sparse columns.
    Sparse {
        /// Where each column's entries start, and then where the last one's end.
        starts: &'a [i64],
        /// Each entry's row.
        rows: &'a [i32],
        /// Each entry.
        values: &'a [f64],
    },
}

/// For one score, `H = Xᵀ diag(w) X - o oᵀ`. For the several scores of a softmax, whose coordinates
/// follow one another, block `(a, b)` is `Xᵀ diag(wₐ (δₐᵦ - pᵦ)) X`.
#[derive(Clone, Copy, Debug)]
pub struct WeightedColumns<'a> {
    /// `X`.
    pub columns: Columns<'a>,
    /// `w`, with a contiguous row for each score.
    pub weights: MatRef<'a, f64>,
    /// `p`, likewise, for a softmax, whose `w` is `p` times each row's weight.
    pub probabilities: Option<MatRef<'a, f64>>,
    /// `o`, which centres implicitly: each column's mean, times the root of the total weight.
    pub offsets: Option<&'a [f64]>,
}

/// Writes `rows - centre` to a matrix whose columns are contiguous, with zeros for rows of no weight.
pub fn centred_columns(rows: Rows, centre: &[f64], columns: MatMut<f64>) -> Result<()> {
    rows.require_columns(centre.len()).and(rows.require_columns(columns.cols()))?;
    require!(columns.rows() == rows.len() && columns.has_contiguous_cols(), "the shapes differ");
    exec::run(blas::ENTRY_COST * (rows.len() * centre.len()) as f64, || {
        exec::for_each(columns.row_bands(64), |(first, mut band)| {
            let range = first..first + band.rows();
            Reader::new(rows).copy(range.clone(), band.lend());
            for (col, centre) in centre.iter().enumerate() {
                band.col_mut(col).iter_mut().for_each(|cell| *cell -= centre);
            }
            for row in range.filter(|&row| rows.weight_of(row) == 0.0) {
                band.lend().row_range(row - first..row - first + 1).fill(0.0);
            }
        });
    });
    Ok(())
}

impl<'a> Columns<'a> {
    fn len(&self) -> usize {
        match self {
            Columns::Dense(matrix) => matrix.cols(),
            Columns::Sparse { starts, .. } => starts.len().saturating_sub(1),
        }
    }

    pub(super) fn stored(&self) -> usize {
        match self {
            Columns::Dense(matrix) => matrix.rows() * matrix.cols(),
            Columns::Sparse { values, .. } => values.len(),
        }
    }

    fn has_height(&self, height: usize) -> bool {
        match *self {
            Columns::Dense(matrix) => matrix.rows() == height && matrix.has_contiguous_cols(),
            Columns::Sparse { starts, rows, values } => {
                starts.first() == Some(&0)
                    && starts.is_sorted()
                    && starts.last() == Some(&(values.len() as i64))
                    && rows.len() == values.len()
                    && rows
                        .iter()
                        .map(|&row| row as u32)
                        .max()
                        .is_none_or(|row| (row as usize) < height)
            }
        }
    }

    /// A column's entries, and their rows if it is sparse.
    #[inline]
    fn get(&self, col: usize) -> (&'a [f64], Option<&'a [i32]>) {
        match *self {
            Columns::Dense(matrix) => (matrix.col(col), None),
            Columns::Sparse { starts, rows, values } => {
                let span = starts[col] as usize..starts[col + 1] as usize;
                (&values[span.clone()], Some(&rows[span]))
            }
        }
    }

    /// `Σ term(i, xᵢ)` over a column's entries, in four sums that do not wait for each other.
    #[inline]
    fn sum(&self, col: usize, term: impl Fn(usize, f64) -> f64) -> f64 {
        let (values, rows) = self.get(col);
        let (mut sums, (quads, rest)) = ([0.0; 4], values.as_chunks::<4>());
        match rows {
            Some(rows) => rows.chunks_exact(4).zip(quads).for_each(|(rows, quad)| {
                (0..4).for_each(|lane| sums[lane] += term(rows[lane] as usize, quad[lane]));
            }),
            None => quads.iter().enumerate().for_each(|(index, quad)| {
                (0..4).for_each(|lane| sums[lane] += term(4 * index + lane, quad[lane]));
            }),
        }
        for (place, &value) in (4 * quads.len()..).zip(rest) {
            sums[0] += term(rows.map_or(place, |rows| rows[place] as usize), value);
        }
        (sums[0] + sums[1]) + (sums[2] + sums[3])
    }

    fn dot(&self, col: usize, vector: &[f64]) -> f64 {
        match self {
            Columns::Dense(matrix) => f64::kernels().dot(matrix.col(col), vector),
            Columns::Sparse { .. } => self.sum(col, |row, value| value * vector[row]),
        }
    }

    /// `to ← to + step factors ∘ x`.
    fn add_to(&self, to: &mut [f64], col: usize, step: f64, factors: &[f64]) {
        match self.get(col) {
            (values, Some(rows)) => rows.iter().zip(values).for_each(|(&row, value)| {
                to[row as usize] += step * value * factors[row as usize];
            }),
            (values, None) => {
                let terms = to.iter_mut().zip(values).zip(factors);
                terms.for_each(|((to, value), factor)| *to += step * value * factor);
            }
        }
    }
}

impl<'a> WeightedColumns<'a> {
    pub(super) fn order(&self) -> Result<usize> {
        let (scores, height) = self.weights.shape();
        let order = scores * self.columns.len();
        let suits =
            |table: MatRef<f64>| table.shape() == (scores, height) && table.has_contiguous_rows();
        require!(
            order > 0
                && self.columns.has_height(height)
                && suits(self.weights)
                && self.probabilities.is_none_or(suits)
                && self.offsets.is_none_or(|offsets| offsets.len() == order),
            "the columns and their weights do not agree"
        );
        Ok(order)
    }

    pub(super) fn product(self) -> Result<ColumnProduct<'a>> {
        let (scores, height) = self.weights.shape();
        Ok(ColumnProduct {
            of: self,
            weighted: memory::zeros(&[scores, height])?,
            expected: vec![0.0; self.probabilities.map_or(0, |_| height)],
            offset: 0.0,
            known: Vec::new(),
            places: vec![UNKNOWN; scores * self.columns.len()],
            products: Vec::new(),
        })
    }

    /// A coordinate's score and column.
    #[inline]
    fn locate(&self, j: usize) -> (usize, usize) {
        let width = self.columns.len();
        if j < width { (0, j) } else { (j / width, j % width) }
    }

    fn offset(&self, j: usize) -> f64 {
        self.offsets.map_or(0.0, |offsets| offsets[j])
    }

    /// Maps every coordinate, on all threads.
    fn fill<T: Send>(&self, results: &mut [T], map: impl Fn(usize) -> T + Sync) {
        let step = (self.columns.len() << 16).div_ceil(self.columns.stored().max(1));
        exec::for_each(results.chunks_mut(step).enumerate(), |(index, results)| {
            (index * step..).zip(results).for_each(|(j, result)| *result = map(j));
        });
    }
}

pub(super) struct ColumnProduct<'a> {
    of: WeightedColumns<'a>,
    /// `wₐ ∘ X vₐ` for each score.
    weighted: Vec<f64>,
    /// `Σ pₐ ∘ X vₐ`.
    expected: Vec<f64>,
    /// `oᵀ v`.
    offset: f64,
    /// The coordinates whose entries of `H` were found, each one's place among them, and the lower
    /// triangle of those entries. A path asks for much the same block at every strength.
    known: Vec<usize>,
    places: Vec<u32>,
    products: Vec<Vec<f64>>,
}

impl ColumnProduct<'_> {
    fn learn(&mut self, set: &[usize]) {
        if self.known.len() > 2 * set.len() {
            self.known.drain(..).for_each(|j| self.places[j] = UNKNOWN);
            self.products.clear();
        }
        let first = self.known.len();
        for &j in set {
            if self.places[j] == UNKNOWN {
                self.places[j] = self.known.len() as u32;
                self.known.push(j);
            }
        }
        match self.of.columns {
            Columns::Dense(matrix) if self.known.len() > first + 4 => {
                self.multiply_out(matrix, first)
            }
            _ => {
                for place in first..self.known.len() {
                    exec::checkpoint();
                    self.load(&[self.known[place]], [1.0]);
                    let products = self.known[..=place].iter().map(|&j| self.entry(j)).collect();
                    self.products.push(products);
                }
            }
        }
    }

    /// Finds the entries of the known coordinates from `first` on with all of them.
    fn multiply_out(&mut self, matrix: MatRef<f64>, first: usize) {
        let (of, known) = (self.of, &self.known);
        let own = self.products_of(matrix, first, |score, row| of.weights[(score, row)]);
        // wₐ pᵦ is the product of √(wₐ pₐ) and √(wᵦ pᵦ), since w / p is the same for each score.
        let shared = of.probabilities.map(|chances| {
            self.products_of(matrix, first, |a, row| of.weights[(a, row)] * chances[(a, row)])
        });
        for (place, &j) in known.iter().enumerate().skip(first) {
            let entry = |(other, &i): (usize, &usize)| {
                let at = other * (known.len() - first) + place - first;
                let own = if of.locate(i).0 == of.locate(j).0 { own[at] } else { 0.0 };
                own - shared.as_ref().map_or(of.offset(i) * of.offset(j), |shared| shared[at])
            };
            self.products.push(known[..=place].iter().enumerate().map(entry).collect());
        }
    }

    /// The products of those columns, each times the roots of its score's weights, by the multiply.
    fn products_of(
        &self,
        matrix: MatRef<f64>,
        first: usize,
        weight: impl Fn(usize, usize) -> f64,
    ) -> Vec<f64> {
        let (count, scores) = (self.known.len(), self.of.weights.rows());
        let mut products = vec![0.0; count * (count - first)];
        let mut gathered = vec![0.0; BAND.min(matrix.rows()) * count];
        for band in pieces(0..matrix.rows(), BAND) {
            exec::checkpoint();
            let roots = |score| band.clone().map(|row| weight(score, row).sqrt()).collect();
            let roots: Vec<Vec<f64>> = (0..scores).map(roots).collect();
            for (to, &j) in gathered.chunks_exact_mut(band.len()).zip(&self.known) {
                let (score, col) = self.of.locate(j);
                let terms = to.iter_mut().zip(&matrix.col(col)[band.clone()]).zip(&roots[score]);
                terms.for_each(|((to, value), root)| *to = value * root);
            }
            let (old, new) = MatRef::col_major(&gathered, band.len(), count).split_cols(first);
            let (with_old, with_new) =
                MatMut::row_major(&mut products, count, count - first).t().split_cols(first);
            if first > 0 {
                blas::multiply(with_old, new.t(), old, Update::Add);
            }
            blas::multiply_lower(with_new, new.t(), new, Update::Add);
        }
        products
    }
}

impl Product for ColumnProduct<'_> {
    fn diagonal(&self) -> (Vec<f64>, Vec<f64>) {
        let (of, mut pairs) = (self.of, vec![(0.0, 0.0); self.places.len()]);
        of.fill(&mut pairs, |j| {
            let (score, col) = of.locate(j);
            let weights = of.weights.row(score);
            let whole = of.columns.sum(col, |row, value| weights[row] * value * value);
            let part = of.probabilities.map_or(whole - of.offset(j).powi(2), |probabilities| {
                let own = probabilities.row(score);
                of.columns.sum(col, |row, value| weights[row] * (1.0 - own[row]) * value * value)
            });
            (if part > CONSTANT * whole { part } else { 0.0 }, whole.sqrt())
        });
        pairs.into_iter().unzip()
    }

    fn clear(&mut self) {
        self.weighted.fill(0.0);
        self.expected.fill(0.0);
        self.offset = 0.0;
    }

    fn add(&mut self, j: usize, step: f64) {
        let (of, height) = (self.of, self.of.weights.cols());
        let (score, col) = of.locate(j);
        let weighted = &mut self.weighted[score * height..][..height];
        of.columns.add_to(weighted, col, step, of.weights.row(score));
        if let Some(probabilities) = of.probabilities {
            of.columns.add_to(&mut self.expected, col, step, probabilities.row(score));
        }
        self.offset += step * of.offset(j);
    }

    fn entry(&self, j: usize) -> f64 {
        let (of, height) = (&self.of, self.of.weights.cols());
        let (score, col) = of.locate(j);
        let weighted = &self.weighted[score * height..][..height];
        if of.probabilities.is_none() {
            return of.columns.dot(col, weighted) - of.offset(j) * self.offset;
        }
        let (weights, expected) = (&of.weights.row(score)[..height], &self.expected[..height]);
        of.columns.sum(col, |row, value| value * (weighted[row] - weights[row] * expected[row]))
    }

    fn entries(&self, entries: &mut [f64]) {
        self.of.fill(entries, |j| self.entry(j));
    }

    fn block(&mut self, set: &[usize], mut block: MatMut<f64>) {
        self.learn(set);
        let places: Vec<usize> = set.iter().map(|&j| self.places[j] as usize).collect();
        let last = &places[set.len() - block.rows()..];
        for (col, &a) in places.iter().enumerate() {
            let pairs = block.col_mut(col).iter_mut().zip(last);
            pairs.for_each(|(to, &b)| *to = self.products[a.max(b)][a.min(b)]);
        }
    }

    fn cost(&self, j: usize) -> f64 {
        let (values, rows) = self.of.columns.get(self.of.locate(j).1);
        let each = if rows.is_some() { SPARSE_COST } else { DENSE_COST };
        let vectors = if self.of.probabilities.is_some() { 5.0 } else { 2.0 };
        20.0 + vectors * each * values.len() as f64
    }

    fn block_cost(&self, set: &[usize]) -> f64 {
        let missing = set.iter().filter(|&&j| self.places[j] == UNKNOWN).count() as f64;
        let pairs = missing * (set.len() as f64 - missing / 2.0);
        match self.of.columns {
            Columns::Dense(matrix) => {
                let multiplies = 1 + usize::from(self.of.probabilities.is_some());
                MULTIPLY_COST * pairs * (multiplies * matrix.rows()) as f64
            }
            Columns::Sparse { .. } => {
                let sweep: f64 = set.iter().map(|&j| self.cost(j)).sum();
                let clearing = DENSE_COST * missing * self.weighted.len() as f64;
                pairs * sweep / (2 * set.len()) as f64 + clearing
            }
        }
    }
}
