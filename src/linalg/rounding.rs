//! The one rule for "constant or dependent but for rounding".
//!
//! Rank is judged on columns of unit length, so that their units do not matter. But the 1e-16 that an
//! earlier step leaves in place of a zero then passes for a column in small units. These count as
//! evidence that it is rounding:
//!
//! - its spread is a few ulps of its own mean;
//! - it is tiny, both in itself and beside the typical column;
//! - a combination of unit columns cancels almost to rounding, which centring and scaling magnify.
//!
//! Tiny sizes must also lie below a wide gap: sizes that fall away steadily are the data's own. The
//! evidence that it is real is that it explains a target beyond chance; see [`settle`].

use crate::Result;

/// How many times smaller than the least real size rounding must be.
const LEAST_GAP: f64 = 1e3;
/// A column is never tiny above this, or above its precision's own limit, however large the others are.
const LARGEST_TINY: f64 = 1e-11;
/// Under this share of the typical column a size is too small even for the square of a rounding error.
const LEAST_ROUNDING: f64 = 1e-40;
/// A near-constant column is surely rounding only if its spread is under this, and under this share
/// of the typical one. Timestamps a few ulps apart are not.
const LARGEST_JITTER: f64 = 1e-4;
/// Surprises, as -ln of a bound on the chance, past which a gain is unusual (about 1 in 250) and is
/// no chance at all (1 in 400,000).
const UNUSUAL: f64 = 2.6;
const BEYOND_CHANCE: f64 = 9.0;
/// With many rows, rounding that follows the data can explain this share of a target beyond chance.
const SLIGHT_GAIN: f64 = 1e-3;
/// The most suspects that are each given a fit of their own.
const MOST_REFITS: usize = 16;

/// What a column's own size says of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It is data, or exactly constant.
    Real,
    /// It may be rounding, or data in small units.
    Suspect,
    /// It is constant but for rounding.
    Rounding,
}

/// Columns of which the numbers cannot tell whether they add anything but rounding.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Doubts {
    /// Those that were used all the same.
    pub kept: Vec<usize>,
    /// Those that were taken for constant or dependent.
    pub dropped: Vec<usize>,
}

/// Judges columns whose entries have the rounding unit `epsilon`, which is zero for exact ones.
pub fn judge_columns(means: &[f64], deviations: &[f64], epsilon: f64) -> Vec<Verdict> {
    if epsilon == 0.0 {
        return vec![Verdict::Real; deviations.len()];
    }
    let tiny = (6.0 * epsilon).max(3e-13);
    let largest_tiny = tiny.max(LARGEST_TINY);
    let mut falling = deviations.to_vec();
    falling.sort_unstable_by(|a, b| b.total_cmp(a));
    // The lower median, so that one huge column does not make the others tiny.
    let typical = falling.get(falling.partition_point(|&size| size > largest_tiny) / 2);
    let typical = typical.copied().unwrap_or_default();
    let limit = (tiny * typical).min(largest_tiny);
    let under_gap = first_under_gap(&falling, limit);
    let tiny_sizes = LEAST_ROUNDING * typical..=under_gap.map_or(0.0, |place| falling[place]);
    let judge = |(mean, &deviation): (&f64, &f64)| {
        // What is left in place of a zero has no offset far above its spread.
        let has_own_units = (LEAST_GAP * deviation..limit).contains(&mean.abs());
        let is_tiny = tiny_sizes.contains(&deviation) && !has_own_units;
        let is_ulps = deviation <= 2.0 * epsilon * mean.abs();
        if deviation == 0.0 || !(is_tiny || is_ulps) {
            Verdict::Real
        } else if is_ulps && deviation <= LARGEST_JITTER * typical.min(1.0)
            || is_tiny && deviation <= tiny * mean.abs()
        {
            Verdict::Rounding
        } else {
            Verdict::Suspect
        }
    };
    means.iter().zip(deviations).map(judge).collect()
}

/// The columns with this verdict.
pub fn columns_judged(verdicts: &[Verdict], verdict: Verdict) -> Vec<usize> {
    (0..verdicts.len()).filter(|&col| verdicts[col] == verdict).collect()
}

/// The share of their length up to which what is left of cancelling columns could be rounding.
/// NIST's Filip polynomial, which is of full rank, cancels to 2e-10.
pub(crate) fn cancellation_limit(epsilon: f64) -> f64 {
    if epsilon == 0.0 { 0.0 } else { (84.0 * epsilon).max(1e-12) }
}

/// The place of the first of some falling sizes that is within the limit and far under the one before.
pub(crate) fn first_under_gap(falling: &[f64], limit: f64) -> Option<usize> {
    (1..falling.len())
        .find(|&place| falling[place] <= limit && falling[place - 1] >= LEAST_GAP * falling[place])
}

/// Combinations of unit columns that a factorization counts, but that could be rounding.
pub(crate) struct Cancellation {
    /// The length of the longest.
    pub share: f64,
    /// The columns to name for them.
    pub columns: Vec<usize>,
    /// Whether they are to be dropped unannounced where no target can speak for them.
    pub is_plain: bool,
}

impl Cancellation {
    /// A rank tolerance in the middle of the gap above them.
    pub fn tolerance(&self) -> f64 {
        self.share * LEAST_GAP.sqrt()
    }
}

/// A factorization of the columns at some rank.
pub(crate) trait Ranked {
    fn rank(&self) -> usize;
    /// Each target's sum of squared residuals.
    fn residuals(&self) -> Result<Vec<f64>>;
    fn cancellation(&self) -> Result<Option<Cancellation>>;
}

/// What is known of the targets, of which there may be none.
pub(crate) struct Targets {
    /// The number of rows, less one for an intercept.
    pub freedom: f64,
    /// For each, the sum of squares that its own rounding could come to.
    pub rounding: Vec<f64>,
}

/// How much some directions explain of the targets.
#[derive(Clone, Copy, PartialEq)]
enum Gain {
    /// There is no target, or no row to spare.
    Unknown,
    Chance,
    Unusual,
    /// Beyond chance, but so little that it could be the pattern of the rounding.
    Slight,
    Clear,
}

impl Targets {
    /// The rounding of a target with these sums of squares about zero and about its mean.
    pub fn rounding_of(uncentred: f64, centred: f64, epsilon: f64) -> f64 {
        (4.0 * epsilon).powi(2) * uncentred + (64.0 * epsilon).powi(2) * centred
    }

    /// Whether the further directions of `with` explain too much of a target to pass for rounding.
    pub fn need<F: Ranked>(&self, with: &F, without: &F) -> Result<bool> {
        Ok(with.rank() > without.rank() && self.gain(with, without)? == Gain::Clear)
    }

    /// Under chance, the share of the residual that `q` of `n` directions explain is Beta(q/2, (n-q)/2),
    /// whose tail is bounded by `exp(-n/2 · KL(q/n ‖ share))`.
    fn gain<F: Ranked>(&self, with: &F, without: &F) -> Result<Gain> {
        let n = self.freedom - without.rank() as f64;
        let expected = (with.rank() - without.rank()) as f64 / n;
        if self.rounding.is_empty() || !(0.0..1.0).contains(&expected) {
            return Ok(Gain::Unknown);
        }
        let (mut surprise, mut best_share) = (0.0, 0.0);
        let pairs = with.residuals()?.into_iter().zip(without.residuals()?);
        for ((after, before), &rounding) in pairs.zip(&self.rounding) {
            let left = after.max(rounding) / before;
            if before - after > rounding && 1.0 - left > expected {
                let divergence = expected * (expected / (1.0 - left)).ln()
                    + (1.0 - expected) * ((1.0 - expected) / left).ln();
                if n / 2.0 * divergence > surprise {
                    (surprise, best_share) = (n / 2.0 * divergence, 1.0 - left);
                }
            }
        }
        Ok(match surprise - (self.rounding.len() as f64).ln() {
            ..UNUSUAL => Gain::Chance,
            ..BEYOND_CHANCE => Gain::Unusual,
            _ if best_share < SLIGHT_GAIN => Gain::Slight,
            _ => Gain::Clear,
        })
    }
}

/// Factors the columns without what is rounding. `factor` takes columns to count as zero, and a
/// least rank tolerance. It is called once unless something is in doubt.
pub(crate) fn settle<F: Ranked>(
    verdicts: &[Verdict],
    targets: &Targets,
    factor: impl Fn(&[usize], f64) -> Result<F>,
) -> Result<(F, Doubts)> {
    let (mut zeroed, mut doubts) = (columns_judged(verdicts, Verdict::Rounding), Doubts::default());
    let mut best = factor(&zeroed, 0.0)?;

    let suspects = columns_judged(verdicts, Verdict::Suspect);
    let also_without = |columns: &[usize]| factor(&[&zeroed, columns].concat(), 0.0);
    if let Some(without) = (!suspects.is_empty()).then(|| also_without(&suspects)).transpose()?
        && without.rank() < best.rank()
    {
        match targets.gain(&best, &without)? {
            Gain::Clear if suspects.len() == 1 => {}
            // One real column must not vouch for the others.
            Gain::Clear if suspects.len() <= MOST_REFITS => {
                for &col in &suspects {
                    let without = also_without(&[col])?;
                    if without.rank() < best.rank() && targets.gain(&best, &without)? != Gain::Clear
                    {
                        doubts.kept.push(col);
                    }
                }
            }
            Gain::Clear | Gain::Slight | Gain::Unknown => doubts.kept = suspects,
            gain @ (Gain::Chance | Gain::Unusual) => {
                zeroed.extend(&suspects);
                doubts.dropped = if gain == Gain::Unusual { suspects } else { Vec::new() };
                best = without;
            }
        }
    }

    if let Some(cancellation) = best.cancellation()?
        && let without = factor(&zeroed, cancellation.tolerance())?
        && without.rank() < best.rank()
    {
        match targets.gain(&best, &without)? {
            Gain::Clear if best.rank() - without.rank() == 1 => {}
            Gain::Clear | Gain::Slight => doubts.kept.extend(cancellation.columns),
            gain => {
                if gain == Gain::Unusual || gain == Gain::Unknown && !cancellation.is_plain {
                    doubts.dropped.extend(cancellation.columns);
                }
                best = without;
            }
        }
    }
    Ok((best, doubts))
}
