//! Group effects: sums by group, for millions of groups, and their removal from the rows.

use crate::error::require;
use crate::exec::{self, pieces};
use crate::stats::Rows;
use crate::stats::reader::Reader;
use crate::stats::rows::add_to;
use crate::{MatMut, MatRef, Real, Result, memory};

const BLOCK: usize = 1024;

/// Each group's weight, followed by its weighted sums. A row whose code is negative is in no group.
pub fn sums(rows: Rows, codes: &[i32], groups: usize) -> Result<Vec<f64>> {
    rows.require_codes(Some(codes), groups)?;
    let width = rows.columns() + 1;
    let gather = |segment| {
        let (mut sums, mut reader) =
            (memory::zeros::<f64>(&[groups, width])?, Reader::<f64>::new(rows));
        for block in pieces(segment, BLOCK) {
            exec::checkpoint();
            let cells = reader.by_rows(block.clone());
            for (place, row) in block.enumerate() {
                let (weight, Ok(group)) = (rows.weight_of(row), usize::try_from(codes[row])) else {
                    continue;
                };
                if weight != 0.0 {
                    let sums = &mut sums[group * width..][..width];
                    sums[0] += weight;
                    sums[1..]
                        .iter_mut()
                        .zip(cells.row(place))
                        .for_each(|(sum, cell)| *sum += weight * cell);
                }
            }
        }
        Ok(sums)
    };
    // Each segment has sums of its own to clear and to add.
    let sums =
        rows.reduce(100.0 * width as f64, BLOCK.max(4 * groups), gather, |total, part| {
            add_to(total, &part)
        })?;
    match f64::kernels().largest(&sums).is_finite() {
        true => Ok(sums),
        false => Err(rows.culprit((0..rows.len()).filter(|&row| codes[row] >= 0))),
    }
}

/// Writes each row less the row of each table that its code names. A negative code names none.
pub fn subtract_effects(
    rows: Rows,
    effects: &[(&[i32], MatRef<f64>)],
    residuals: MatMut<f64>,
) -> Result<()> {
    require!(
        residuals.shape() == (rows.len(), rows.columns()),
        "the result must have the rows' shape"
    );
    require_effects(rows, effects)?;
    exec::run(100.0 * (rows.len() * rows.columns()) as f64, || {
        exec::for_each(residuals.row_bands(4 * BLOCK), |(first, mut band)| {
            let range = first..first + band.rows();
            Reader::<f64>::new(rows).copy(range.clone(), band.lend());
            for (codes, table) in effects {
                for (place, &code) in
                    codes[range.clone()].iter().enumerate().filter(|(_, code)| **code >= 0)
                {
                    band.row_mut(place)
                        .iter_mut()
                        .zip(table.row(code as usize))
                        .for_each(|(cell, effect)| *cell -= effect);
                }
            }
        });
    });
    Ok(())
}

pub(super) fn require_effects(rows: Rows, effects: &[(&[i32], MatRef<f64>)]) -> Result<()> {
    effects.iter().try_for_each(|(codes, table)| {
        rows.require_codes(Some(codes), table.rows()).and(rows.require_columns(table.cols()))
    })
}

/// Numbers the connected parts of the graph whose edges join `first[i]` to `second[i]`, in order of
/// appearance. Returns the part of each level of the first factor, and then of the second.
pub fn connected(first: &[i32], second: &[i32], levels: (usize, usize)) -> Result<Vec<usize>> {
    let are_within =
        |codes: &[i32], levels: usize| codes.iter().all(|&code| (code as usize) < levels);
    require!(
        first.len() == second.len() && are_within(first, levels.0) && are_within(second, levels.1),
        "each pair must name a level of each factor"
    );
    // A forest in which every parent is numbered below its children.
    let mut parents: Vec<usize> =
        (0..memory::ensure_room::<usize>(&[levels.0.saturating_add(levels.1)])?).collect();
    for (&first, &second) in first.iter().zip(second) {
        let [first, second] = [first as usize, levels.0 + second as usize].map(|mut node| {
            while parents[node] != node {
                parents[node] = parents[parents[node]];
                node = parents[node];
            }
            node
        });
        parents[first.max(second)] = first.min(second);
    }
    let mut count = 0;
    for node in 0..parents.len() {
        count += usize::from(parents[node] == node);
        parents[node] = if parents[node] == node { count - 1 } else { parents[parents[node]] };
    }
    Ok(parents)
}
