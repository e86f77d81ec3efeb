//! What can go wrong.

/// Why a computation has no answer. Positions count from zero.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The operands do not fit together.
    #[error("{0}")]
    Invalid(String),
    /// An entry is NaN or infinite, or its square is out of range.
    #[error("the entry at row {row}, column {column} is {value:e}")]
    Cell {
        /// The entry's row.
        row: usize,
        /// The entry's column.
        column: usize,
        /// The entry.
        value: f64,
    },
    /// A Cholesky factorization met a pivot that is not positive.
    #[error("the matrix is not positive definite: pivot {pivot} is not positive")]
    NotPositiveDefinite {
        /// The failing pivot.
        pivot: usize,
    },
    /// One of several matrices failed.
    #[error("matrix {index}: {cause}")]
    InStack {
        /// The first failing matrix.
        index: usize,
        /// Why it failed.
        cause: Box<Error>,
    },
    /// The system refused the memory.
    #[error("cannot allocate {:.1} GB", *bytes / 1e9)]
    OutOfMemory {
        /// How much was asked for.
        bytes: f64,
    },
}

/// A value, or the [`Error`] that prevented it.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// Attributes the error to one matrix of several.
    pub fn in_stack(self, index: usize) -> Error {
        Error::InStack { index, cause: Box::new(self) }
    }
}

/// Returns [`Error::Invalid`] with a formatted message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)*)));
        }
    };
}

pub(crate) use require;
