//! Numbering labels without sorting them.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use crate::error::require;
use crate::{Result, exec};

/// Numbers the distinct keys, each `width` bytes, in order of appearance. Writes every key's
/// number to `codes`, and returns where each number first appears.
pub fn factorize(keys: &[u8], width: usize, codes: &mut [i32]) -> Result<Vec<usize>> {
    require!(keys.len() == width * codes.len(), "there must be one code a key");
    require!(
        i32::try_from(codes.len()).is_ok(),
        "at most {} labels can be numbered at once",
        i32::MAX
    );
    Ok(match width {
        0 => number(std::iter::repeat(0u64), codes, small),
        1 => number(keys.iter().map(|&key| u64::from(key)), codes, small),
        4 => number(
            keys.as_chunks().0.iter().map(|&key| u32::from_ne_bytes(key).into()),
            codes,
            small,
        ),
        8 => number(keys.as_chunks().0.iter().map(|&key| u64::from_ne_bytes(key)), codes, small),
        _ => number(keys.chunks_exact(width), codes, |_| usize::MAX),
    })
}

fn small(key: u64) -> usize {
    usize::try_from(key).unwrap_or(usize::MAX)
}

/// Keys whose `slot` is small, as most labels' are, are looked up in an array and not hashed.
fn number<K: Copy + Eq + Hash>(
    mut keys: impl Iterator<Item = K>,
    codes: &mut [i32],
    slot: impl Fn(K) -> usize,
) -> Vec<usize> {
    const BATCH: usize = 1 << 16;
    // Both tables hold one more than the code, so that zero means unseen.
    let (mut direct, most_slots) = (Vec::<i32>::new(), codes.len().min(1 << 22));
    let mut hashed = FxHashMap::default();
    let mut firsts = Vec::new();
    for (batch, codes) in codes.chunks_mut(BATCH).enumerate() {
        exec::checkpoint();
        for (place, (code, key)) in codes.iter_mut().zip(&mut keys).enumerate() {
            if let Some(&seen @ 1..) = direct.get(slot(key)) {
                *code = seen - 1;
                continue;
            }
            if (direct.len()..most_slots).contains(&slot(key)) {
                direct.resize(slot(key) + 1, 0);
            }
            let seen = direct.get_mut(slot(key)).unwrap_or_else(|| hashed.entry(key).or_insert(0));
            if *seen == 0 {
                firsts.push(batch * BATCH + place);
                *seen = firsts.len() as i32;
            }
            *code = *seen - 1;
        }
    }
    firsts
}
