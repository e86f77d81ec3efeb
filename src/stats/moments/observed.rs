//! Each column's moments over the cells that are not missing.

use super::{Form, Moments};
use crate::Result;
use crate::exec::{self, pieces};
use crate::stats::Rows;
use crate::stats::reader::Reader;

impl Moments {
    /// The moments of each column as a group of its own, with NaN left out.
    pub fn of_observed(rows: Rows) -> Result<Self> {
        let d = rows.columns();
        let of_complete = |rows| {
            let moments = Moments::of_groups(rows, None, 1, Form::Diagonal)?;
            Ok(Moments { columns: 1, weight: moments.weight.repeat(d), ..moments })
        };
        rows.with_missing(true).complete_first(|rows| {
            if rows.allows_missing { of_incomplete(rows) } else { of_complete(rows) }
        })
    }
}

fn of_incomplete(rows: Rows) -> Result<Moments> {
    let d = rows.columns();
    let gather = |segment| {
        let (mut moments, mut reader, mut observed) = (
            Moments::empty(Form::Diagonal, d, 1)?,
            Reader::<f64>::new(rows),
            vec![(0.0, 0.0); 257],
        );
        for block in pieces(segment, 256) {
            exec::checkpoint();
            let cells = reader.by_rows(block.clone());
            for col in 0..d {
                let mut count = 0;
                for (place, row) in block.clone().enumerate() {
                    observed[count] = (rows.weight_of(row), cells[(place, col)]);
                    count += usize::from((observed[count].0 != 0.0) & !observed[count].1.is_nan());
                }
                // As in the class pass: the mean is a shift from the heaviest cell.
                let observed = &observed[..count];
                let Some(&(_, centre)) =
                    observed.iter().reduce(|best, next| if next.0 > best.0 { next } else { best })
                else {
                    continue;
                };
                let (weight, sum) =
                    observed.iter().fold((0.0, 0.0), |(total, sum), (weight, cell)| {
                        (total + weight, sum + weight * (cell - centre))
                    });
                let (shift, mut gap) = (sum / weight, [0.0]);
                moments.scatter[col] += observed
                    .iter()
                    .map(|(weight, cell)| weight * (cell - centre - shift).powi(2))
                    .sum::<f64>();
                let factor = moments.move_mean(col, weight, &[centre], &[shift], &mut gap);
                moments.add_outer(col, factor, &gap);
            }
        }
        Ok(moments)
    };
    let moments = rows.reduce(100.0 * d as f64, 256, gather, |total, part| total.absorb(&part))?;
    if !moments.is_finite() {
        return Err(rows.culprit(0..rows.len()));
    }
    let weight = vec![moments.weight.iter().copied().fold(0.0, f64::max)];
    Moments { columns: d, weight, ..moments.clone() }
        .refuse_underflow(rows, |_| true)
        .map(|()| moments)
}
