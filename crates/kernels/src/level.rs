//! Which instruction set the kernels use.

use std::str::FromStr;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

/// An instruction set for which the kernels are compiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// Plain Rust, for any processor.
    Scalar,
    /// 128-bit Arm vectors.
    Neon,
    /// 256-bit x86 vectors with fused multiply-add.
    Avx2,
    /// 512-bit x86 vectors.
    Avx512,
}

const ALL: [Level; 4] = [Level::Scalar, Level::Neon, Level::Avx2, Level::Avx512];

// An atomic rather than a `OnceLock`, which a fork could leave held.
static CURRENT: AtomicU8 = AtomicU8::new(u8::MAX);

impl Level {
    /// The levels that this processor has, slowest first.
    pub fn available() -> impl Iterator<Item = Level> {
        ALL.into_iter().filter(|level| level.is_available())
    }

    /// Whether this processor has the level.
    pub fn is_available(self) -> bool {
        match self {
            Level::Scalar => true,
            #[cfg(target_arch = "aarch64")]
            Level::Neon => true,
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma"),
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => {
                is_x86_feature_detected!("avx512f")
                    && is_x86_feature_detected!("avx512dq")
                    && is_x86_feature_detected!("avx512vl")
            }
            _ => false,
        }
    }

    /// The level in use: the fastest, unless another was selected.
    #[inline]
    pub fn current() -> Level {
        ALL.get(usize::from(CURRENT.load(Relaxed))).copied().unwrap_or_else(|| {
            let fastest = Level::available().last().unwrap_or(Level::Scalar);
            fastest.select();
            fastest
        })
    }

    /// Uses this level from now on. No computation may be under way.
    ///
    /// # Panics
    /// If this processor lacks the level.
    pub fn select(self) {
        assert!(self.is_available(), "this processor lacks {}", self.name());
        CURRENT.store(self as u8, Relaxed);
    }

    /// The level's name in lower case.
    pub fn name(self) -> &'static str {
        ["scalar", "neon", "avx2", "avx512"][self as usize]
    }
}

impl FromStr for Level {
    type Err = String;

    fn from_str(name: &str) -> Result<Level, String> {
        Level::available().find(|level| level.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
            let names: Vec<_> = Level::available().map(Level::name).collect();
            format!("{name:?} is not a SIMD level of this processor; use {}", names.join(", "))
        })
    }
}
