//! Every kernel's contract, and its compiled copy for each level.

use std::ops::Range;

use crate::simd::{self, Native, Vector};
use crate::{
    Agreement, Aligned, CountSummary, Csr, Diagonal, Flags, Gather, LaneFactors, LaneSums, Level,
    Lookahead, Lookups, MatMut, MatRef, PanelBand, PanelRows, Panels, Part, Pivoting, Posterior,
    Real, RowReflection, Stack, Substitution, Sweep, Tile, Triangle, Update, Whitener, dense,
    lanes, sparse, tile,
};

macro_rules! kernels {
    ($($(#[$doc:meta])* fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)? = $($path:ident)::+;)*) => {
        /// The kernels of one level for one type. Each panics if its shapes do not agree.
        pub struct Kernels<T> {
            lanes: usize,
            $($name: unsafe fn($($type),*) $(-> $result)?,)*
        }

        impl<T: Real> Kernels<T> {
            /// How many numbers a vector holds.
            pub fn lanes(&self) -> usize {
                self.lanes
            }

            $($(#[$doc])*
            #[inline]
            pub fn $name(&self, $($argument: $type),*) $(-> $result)? {
                // SAFETY: a table is handed out only for the current level, which the processor has.
                unsafe { (self.$name)($($argument),*) }
            })*
        }

        macro_rules! level {
            ($module:ident, $feature:meta, $single:ty, $double:ty) => {
                mod $module {
                    use super::*;

                    $(#[$feature]
                    unsafe fn $name<T: Real, V: Native<Elem = T>>($($argument: $type),*) $(-> $result)? {
                        $($path)::+::<V>($($argument),*)
                    })*

                    pub(super) static SINGLE: Kernels<f32> =
                        Kernels { lanes: <$single>::LANES, $($name: $name::<f32, $single>,)* };
                    pub(super) static DOUBLE: Kernels<f64> =
                        Kernels { lanes: <$double>::LANES, $($name: $name::<f64, $double>,)* };
                }
            };
        }
    };
}

kernels! {
    /// Copies a matrix, whatever the two layouts.
    fn copy(to: MatMut<T>, from: MatRef<T>) = dense::copy::copy;
    /// Copies numbers from single precision.
    fn widen(to: &mut [T], from: &[f32]) = dense::copy::widen;
    /// The inner product.
    fn dot(x: &[T], y: &[T]) -> T = dense::vector::dot;
    /// `y ← y + factor x`.
    fn axpy(y: &mut [T], factor: T, x: &[T]) = dense::vector::axpy;
    /// `y ← y + factor |x|`.
    fn add_magnitudes(y: &mut [T], factor: T, x: &[T]) = dense::vector::add_magnitudes;
    /// `x ← factor x`.
    fn scale(x: &mut [T], factor: T) = dense::vector::scale;
    /// The largest magnitude, or NaN if an entry is not finite.
    fn largest(x: &[T]) -> T = dense::vector::largest;
    /// `y ← (a - centre) x` for contiguous rows, from each of which any centre is taken.
    fn dot_rows(y: &mut [T], a: MatRef<T>, centre: Option<&[T]>, x: &[T], lookahead: Lookahead) = dense::rows::dot_rows;
    /// `y ← y + (a - centre)ᵀ x` for the same.
    fn add_rows(y: &mut [T], a: MatRef<T>, centre: Option<&[T]>, x: &[T], lookahead: Lookahead) = dense::rows::add_rows;
    /// Whether two matrices of at most [`LEAF`](crate::LEAF) rows and columns are finite and equal to
    /// rounding, beside the products of the scales.
    fn agree(a: MatRef<T>, b: MatRef<T>, row_scales: &[T], col_scales: &[T]) -> Agreement = dense::agree::agree;
    /// Fills a band of panels from its rows of the matrix.
    fn pack_band(band: PanelBand<T>, from: MatRef<T>) = dense::panels::pack_band;
    /// Updates `c`, whose columns are contiguous, by `a bᵀ`.
    fn multiply(c: MatMut<T>, a: PanelRows<T>, b: PanelRows<T>, update: Update, part: Part, lookahead: &mut Lookahead) = dense::multiply::multiply;
    /// Adds, by rows padded to whole vectors, the lower triangle of the Gram matrix of picked rows of a
    /// table. Each pick has a scale for its row, and a last entry. `scratch` holds them all, so padded.
    fn gathered_gram(gram: &mut [T], table: MatRef<T>, picks: &[(usize, [T; 2])], scratch: &mut [T]) = dense::gathered::gathered_gram;
    /// `b ← b l⁻ᵀ` for a lower triangular `l` of at most [`LEAF`](crate::LEAF) rows.
    fn solve_leaf(l: MatRef<T>, diagonal: Diagonal, b: MatMut<T>) = dense::triangular::solve_leaf;
    /// `b ← a⁻¹ b` for one column and a triangle of at most [`LEAF`](crate::LEAF) rows.
    fn solve_vector(a: MatRef<T>, triangle: Triangle, diagonal: Diagonal, b: MatMut<T>) = dense::triangular::solve_vector;
    /// Replaces a matrix of at most [`LEAF`](crate::LEAF) contiguous columns, given by its lower
    /// triangle, with its Cholesky factor. Fails with the first pivot that is not positive and finite.
    fn cholesky_leaf(a: MatMut<T>) -> Result<(), usize> = dense::cholesky::cholesky_leaf;

    /// Replaces a narrow matrix with its LU factors, and writes the row that each step swaps in.
    /// A zero pivot leaves its column undivided.
    fn lu_leaf(a: MatMut<T>, pivoting: Pivoting, swaps: &mut [usize], scratch: &mut Aligned<T>) = dense::lu::lu_leaf;
    /// Multiplies each run of rows of `x`, which are contiguous, by its own small square block.
    fn apply_blocks(x: MatMut<T>, blocks: Stack<T>) = dense::blocks::apply_blocks;

    /// Rotates each pair of columns once whose first `measured` rows have a cosine above the
    /// tolerance. Both that and the height are whole vectors.
    fn jacobi_sweep(z: MatMut<T>, measured: usize, tolerance: T) -> Sweep<T> = dense::jacobi::jacobi_sweep;
    /// For the columns from `first` on of a symmetric `A`: subtracts `v wᵀ + w vᵀ`, and adds their part
    /// of `A u` to `y`, given `[v, w, u]`. `A` is stored from the vector that holds its diagonal down.
    fn update_and_multiply(a: MatMut<T>, first: usize, vectors: [&[T]; 3], y: &mut [T], backwards: bool) = dense::tridiagonal::update_and_multiply;
    /// For each column `aⱼ`, of whole vectors: `yⱼ ← τ (yⱼ + uᵀaⱼ)`, then `rⱼ ← rⱼ + aⱼ[row] - yⱼ`, then
    /// `sum ← sum + rⱼ aⱼ`. Takes `[y, r, sum]`, and reads each column from memory once.
    fn reflect_and_multiply(a: MatRef<T>, reflection: RowReflection<T>, vectors: [&mut [T]; 3], backwards: bool) = dense::bidiagonal::reflect_and_multiply;
    /// Finds the roots, from `first` on, of `1 + Σ wⱼ / (dⱼ² - λ)` for rising poles `d` and positive
    /// weights `w`. Each is written as `[origin, shift]`, with `λ = origin² + shift` for the nearer pole.
    fn secular_roots(poles: &[T], weights: &[T], first: usize, roots: [&mut [T]; 2]) = dense::secular::roots;
    /// Writes the weights, from `first` on, for which these roots are exact.
    fn secular_weights(poles: &[T], roots: [&[T]; 2], first: usize, weights: &mut [T]) = dense::secular::weights;
    /// Writes `numeratorⱼ / (dⱼ² - λ)` for one root.
    fn secular_vector(poles: &[T], numerators: &[T], root: [T; 2], vector: &mut [T]) = dense::secular::vector;
    /// Rotates each column against the one before it, from the last to the first, by cosine and sine.
    /// The height is whole [`Tile::STRIP`]s.
    fn rotate_chain(z: MatMut<T>, rotations: &[[T; 2]]) = dense::tridiagonal::rotate_chain;
    /// `y ← y + factor x` in doubled precision, each as high and low parts.
    fn doubled_axpy(y: [&mut [T]; 2], factor: [T; 2], x: [&[T]; 2]) = dense::doubled::doubled_axpy;
    /// Adds the lower triangle of `zᵀ diag(weights) z` in doubled precision, for rows of whole vectors.
    fn doubled_gram(sum: [MatMut<T>; 2], z: [MatRef<T>; 2], weights: &[T]) = dense::doubled::doubled_gram;

    /// `block ← matrix[rows] dense`, both by rows of `width` entries, which is one or a multiple of four.
    fn sparse_multiply(block: &mut [T], matrix: Csr, rows: Range<usize>, dense: &[T], width: usize) -> bool = sparse::multiply;
    /// `dense ← dense + matrix[rows]ᵀ block` for the same.
    fn sparse_add_transposed(dense: &mut [T], matrix: Csr, rows: Range<usize>, block: &[T], width: usize) -> bool = sparse::add_transposed;
    /// Adds the product of both factors and each entry to that column's sum, in doubled precision.
    fn sparse_add_doubled(sums: &mut [[T; 2]], factors: [T; 2], entries: &[(usize, T)]) = sparse::add_doubled;

    /// Decomposes tall matrices `a`, which it spoils. `scratch` is square. Flags the matrices that did
    /// not settle, or are too graded.
    fn lanes_svd(a: &mut [T], factors: LaneFactors<T>, scratch: &mut [T]) -> Flags = lanes::svd;
    /// Makes positive, and exactly the largest, the first entry of each of `n` leading vectors that is
    /// at least `tie` times its largest. The following vectors change sign with them.
    fn lanes_fix_signs(leading: &mut [T], following: &mut [T], n: usize, tie: T) = lanes::fix_signs;
    /// Replaces symmetric matrices, one in each lane and stored by rows, with their lower Cholesky
    /// factors. Flags those that are not symmetric, finite and positive definite.
    fn lanes_cholesky(a: &mut [T], n: usize, lookahead: Lookahead) -> Flags = lanes::cholesky;
    /// Scales each row of `a` and `b` by the power of two that brings `a`'s largest entry near one.
    /// Flags the matrices that are left with a column whose entries are all under `least`.
    fn lanes_equilibrate(a: &mut [T], n: usize, b: &mut [T], least: T) -> Flags = lanes::equilibrate;
    /// Replaces matrices with their LU factors, swapping the rows of `b` alike. Flags those with
    /// a zero pivot, an entry that is not finite, or one of `U` that reaches the bound.
    fn lanes_lu(a: &mut [T], n: usize, b: &mut [T], signs: &mut [T], bound: T, lookahead: Lookahead) -> Flags = lanes::lu;
    /// Solves with a triangle of each matrix.
    fn lanes_substitute(a: &[T], n: usize, triangle: Substitution, b: &mut [T]) = lanes::substitute;
    /// For each missing column, sums that row of the precisions times `means - row` over the cells
    /// of `row` that are not NaN.
    fn lanes_pull(pulls: &mut [T], precisions: &[T], means: &[T], row: &[T], missing: &[u32]) = lanes::pull;
    /// Flags the lanes with an entry whose magnitude is not below the bound.
    fn lanes_exceeding(entries: &[T], bound: T) -> Flags = lanes::exceeding;

    /// Writes each row's log-density. `scratch` holds one [`Tile::STRIP`] of each column.
    fn log_density(scores: &mut [T], tile: &Tile<T>, whitener: &Whitener<T>, scratch: &mut [T], lookahead: Lookahead) = tile::density::log_density;
    /// Writes minus each row's squared distance from each centre, over the cells that are not NaN if
    /// `skips_nan`.
    fn proximities(scores: &mut Tile<T>, tile: &Tile<T>, centres: &[T], skips_nan: bool) = tile::distance::proximities;
    /// Writes `tile - centre`, followed by its squares if `features` is twice as wide.
    fn centre(features: &mut Tile<T>, tile: &Tile<T>, centre: &[T], lookahead: Lookahead) = tile::linear::centre;
    /// `scores ← features slopesᵀ + intercepts`, with the slopes of one score after another's.
    fn linear_scores(scores: &mut Tile<T>, features: &Tile<T>, slopes: &[T], intercepts: &[T], lookahead: &mut Lookahead) = tile::linear::linear_scores;
    /// Replaces log scores with each component's part of the row's weight, the square of `roots`,
    /// and returns the weighted sum of the rows' log-sum-exp.
    fn share_out(scores: &mut Tile<T>, posterior: Posterior, roots: Option<&[T]>, lookahead: &mut Lookahead) -> f64 = tile::posterior::share_out;
    /// Replaces log scores with log-probabilities, and writes probabilities and log-sum-exp.
    fn normalise(scores: &mut Tile<T>, probabilities: &mut Tile<T>, totals: &mut [T]) = tile::posterior::normalise;
    /// Replaces log-odds with weighted residuals, given weights that are negative for the first class.
    /// Writes the square roots of the weighted curvatures, and returns the loss and the mistaken weight.
    fn logistic(scores: &mut [T], signed_weights: &[T], roots: Option<&mut [T]>) -> [f64; 2] = tile::logistic::logistic;
    /// Replaces minus half of each squared distance `δ` with `peak - power ln(1 + x)`, for `x = δ / ν`
    /// and the constants `[ν, power, peak]`. Writes `[x, ln(1 + x)]`.
    fn student_scores(scores: &mut [T], terms: [&mut [T]; 2], constants: [f64; 3]) = tile::student::scores;
    /// Given those terms, multiplies whole vectors of shares by `factor / (1 + x)`. Returns the sums of
    /// the shares as they were, times `[1, ln(1 + x), b, b²]` for `b = x / (1 + x)`.
    fn student_reweight(parts: &mut [T], terms: [&[T]; 2], posterior: Posterior, factor: f64) -> [f64; 4] = tile::student::reweight;
    /// Writes the column and the value of each row's first largest score.
    fn best(scores: &Tile<T>, choices: &mut [T], largest: &mut [T]) = tile::posterior::best;
    /// One bit, from the lowest, for each of up to 128 scores that is not below its bar.
    fn reaching(scores: &[T], bars: &[T]) -> u128 = tile::posterior::reaching;
    /// Sets every score but the chosen one to minus infinity, where the choice is not negative.
    fn restrict(scores: &mut Tile<T>, choices: &[T]) = tile::posterior::restrict;

    /// Adds, for each column of `shares`, its total and then its products with the features.
    fn weighted_sums(sums: &mut LaneSums<T>, shares: &Tile<T>, features: &Tile<T>, lookahead: Lookahead) = tile::linear::weighted_sums;
    /// Adds to one group's sums the weight, the sum about `centre`, and the scatter's lower triangle
    /// row by row.
    fn scatter(sums: &mut LaneSums<T>, group: usize, tile: &Tile<T>, centre: &[T], roots: &[T], scratch: &mut Tile<T>) = tile::scatter::scatter;
    /// Adds to one group's sums the weight, the sum about `centre`, and the squares.
    fn diagonal_scatter(sums: &mut LaneSums<T>, group: usize, tile: &Tile<T>, centre: &[T], shares: &[T]) = tile::scatter::diagonal_scatter;
    /// Moves the sums into `totals`.
    fn drain(sums: &mut LaneSums<T>, totals: &mut [f64]) = tile::sums::drain;

    /// Says what contiguous columns of counts hold.
    fn summarise_counts(cells: MatRef<T>) -> CountSummary = tile::counts::summarise_counts;
    /// Copies counts and their exposures, with zero for both where a count is NaN.
    fn mask_missing(to: [&mut [T]; 2], from: [&[T]; 2]) = tile::counts::mask_missing;
    /// Finds the rows of the table that `f64` cells pick. Returns whether all are NaN or number a level.
    fn locate(lookups: &mut Lookups, tile: &Tile<T>) -> bool = tile::lookup::locate;
    /// Writes, by rows as wide as the table's, the intercepts plus the rows that a row's cells pick.
    fn lookup_scores(block: &mut [T], lookups: &Lookups, table: &[T], intercepts: &[T], lookahead: &mut Lookahead) = tile::lookup::lookup_scores;
    /// Adds each row of such a block to the rows of the table that its cells pick.
    fn lookup_sums(table: &mut [T], lookups: &Lookups, block: &[T], lookahead: Lookahead) = tile::lookup::lookup_sums;

    /// Adds the weighted sum of the centred rows.
    fn gather_sums(gather: Gather<T>, sums: &mut [T]) = tile::gather::gather_sums;
    /// Adds the weighted sums of the centred rows and of their squares.
    fn gather_squares(gather: Gather<T>, sums: &mut [T], squares: &mut [T]) = tile::gather::gather_squares;
    /// Adds the weighted sum of the centred rows, and appends the rows as columns of the panels.
    fn gather_panels(gather: Gather<T>, sums: &mut [T], panels: &mut Panels<T>) = tile::gather::gather_panels;

    /// Adds a hash of each cell and its column's number to its row's hash, for whole `f64` strips of rows.
    fn hash_cells(hashes: &mut [u64], tile: &Tile<T>, first_column: usize, lookahead: Lookahead) = tile::hash::hash_cells;
    /// Sums the rows' hashes, wrapping: alone, and mixed with the rows' numbers.
    fn sum_hashes(hashes: &[u64], first_row: u64) -> [u64; 2] = tile::hash::sum_hashes;
}

level!(scalar, inline(never), simd::portable::F32, simd::portable::F64);
#[cfg(target_arch = "aarch64")]
level!(neon, inline(never), simd::neon::F32, simd::neon::F64);
#[cfg(target_arch = "x86_64")]
level!(avx2, target_feature(enable = "avx2,fma"), simd::x86::avx2::F32, simd::x86::avx2::F64);
#[cfg(target_arch = "x86_64")]
level!(
    avx512,
    target_feature(enable = "avx512f,avx512dq,avx512vl"),
    simd::x86::avx512::F32,
    simd::x86::avx512::F64
);

macro_rules! lookup {
    ($name:ident, $type:ty, $table:ident) => {
        #[inline]
        pub(crate) fn $name() -> &'static Kernels<$type> {
            match Level::current() {
                #[cfg(target_arch = "aarch64")]
                Level::Neon => &neon::$table,
                #[cfg(target_arch = "x86_64")]
                Level::Avx2 => &avx2::$table,
                #[cfg(target_arch = "x86_64")]
                Level::Avx512 => &avx512::$table,
                _ => &scalar::$table,
            }
        }
    };
}

lookup!(single, f32, SINGLE);
lookup!(double, f64, DOUBLE);
