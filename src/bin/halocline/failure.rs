//! Why a command failed, and the exit status that says so.

use std::fmt::Display;
use std::path::Path;

use halocline::Error;

#[derive(Debug)]
pub struct Failure {
    pub status: u8,
    pub message: String,
    /// Whether it only reports that another rank has failed.
    #[cfg_attr(not(feature = "mpi"), expect(dead_code))]
    pub is_echo: bool,
}

impl Failure {
    pub fn new(status: u8, message: impl Display) -> Self {
        Self { status, message: message.to_string(), is_echo: false }
    }

    pub fn device(message: impl Display) -> Self {
        Self::new(1, message)
    }

    pub fn writing(path: &Path, error: impl Display) -> Self {
        Self::new(1, format!("cannot write {}: {error}", path.display()))
    }

    pub fn input(message: impl Display) -> Self {
        Self::new(2, message)
    }

    pub fn unsolved(message: impl Display) -> Self {
        Self::new(3, message)
    }

    /// 130 is what a shell reports for a command that Ctrl-C ended.
    pub fn interrupted() -> Self {
        Self::new(130, "interrupted")
    }

    pub fn is_interruption(&self) -> bool {
        self.status == Self::interrupted().status
    }

    /// Goes through all `outcomes`, and fails with the first failure's status and every message, since
    /// each may name a file that was kept.
    pub fn of_all(outcomes: impl IntoIterator<Item = Result<(), Self>>) -> Result<(), Self> {
        let joined = outcomes.into_iter().filter_map(Result::err).reduce(|all, next| {
            match all.message.contains(&next.message) {
                true => all,
                false => Self { message: format!("{}\n{}", all.message, next.message), ..all },
            }
        });
        joined.map_or(Ok(()), Err)
    }

    /// Says where it happened.
    pub fn at(self, place: impl Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::NotConverged { .. } | Error::NotFinite { .. } | Error::Unhealthy { .. } => {
                Self::unsolved(error)
            }
            Error::Rank { .. } => Self { is_echo: true, ..Self::device(error) },
            Error::Deck { .. }
            | Error::Invalid(_)
            | Error::Unbalanced { .. }
            | Error::TooLarge { .. }
            | Error::NoSuchAdapter { .. } => Self::input(error),
            _ => Self::device(error),
        }
    }
}
