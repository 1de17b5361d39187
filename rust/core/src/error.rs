//! What can go wrong.

use std::fmt::Display;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Bad input. The message names the round, the expert or the parameter.
    #[error("{0}")]
    Invalid(String),
    /// The same, where one learner of several is at fault.
    #[error("{problem}")]
    OfMember { member: usize, problem: String },
    #[error("not enough memory for {0} numbers")]
    OutOfMemory(u128),
    #[error("could not start a thread: {0}")]
    NoThread(std::io::Error),
    /// The caller's poll asked to stop.
    #[error("interrupted")]
    Interrupted,
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// Blames a learner. A member that is named already counts from `member`.
    pub(crate) fn of_member(self, member: usize) -> Self {
        match self {
            Self::Invalid(problem) => Self::OfMember { member, problem },
            Self::OfMember { member: later, problem } => Self::OfMember { member: member + later, problem },
            other => other,
        }
    }

    pub(crate) fn in_round(round: u64, problem: impl Display) -> Self {
        Self::Invalid(format!("round {round}: {problem}"))
    }

    pub(crate) fn at(round: u64, expert: usize, problem: impl Display) -> Self {
        Self::Invalid(format!("round {round}, expert {expert}: {problem}"))
    }
}

/// The error for a part of some saved state.
pub(crate) fn misfit(name: &str) -> Error {
    Error::Invalid(format!("the saved state is damaged: {name:?} does not fit this learner"))
}
