//! Failures that reach beyond one row.

use std::fmt;

/// The result of work that can fail as a whole.
pub type Result<T, E = Fault> = std::result::Result<T, E>;

/// Why a task cannot go on. Any error converts with `?` into a transient fault.
#[derive(Debug)]
pub enum Fault {
    /// May pass by itself, so the job goes back to its last checkpoint and tries again.
    Transient(anyhow::Error),
    /// Would only happen again, so the job fails until its user acts.
    Fatal(anyhow::Error),
}

impl Fault {
    /// A fault that trying again cannot cure.
    pub fn fatal(cause: impl Into<anyhow::Error>) -> Self {
        Self::Fatal(cause.into())
    }

    /// The same fault, from work in which nothing can pass by itself.
    pub fn into_fatal(self) -> Self {
        let (Self::Transient(cause) | Self::Fatal(cause)) = self;
        Self::Fatal(cause)
    }

    /// Says what was being done when the fault came.
    pub fn context(self, doing: impl fmt::Display + Send + Sync + 'static) -> Self {
        match self {
            Self::Transient(cause) => Self::Transient(cause.context(doing)),
            Self::Fatal(cause) => Self::Fatal(cause.context(doing)),
        }
    }
}

impl<E: Into<anyhow::Error>> From<E> for Fault {
    fn from(cause: E) -> Self {
        Self::Transient(cause.into())
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Transient(cause) | Self::Fatal(cause)) = self;
        write!(f, "{cause:#}")
    }
}
