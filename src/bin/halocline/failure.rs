//! Why a command failed, and the exit status that says so.

use std::fmt::Display;
use std::path::Path;

use halocline::Error;

#[derive(Debug)]
pub struct Failure {
    pub status: u8,
    pub message: String,
}

impl Failure {
    pub fn device(message: impl Display) -> Self {
        Self { status: 1, message: message.to_string() }
    }

    pub fn writing(path: &Path, error: impl Display) -> Self {
        Self { status: 1, message: format!("cannot write {}: {error}", path.display()) }
    }

    pub fn input(message: impl Display) -> Self {
        Self { status: 2, message: message.to_string() }
    }

    pub fn unsolved(message: impl Display) -> Self {
        Self { status: 3, message: message.to_string() }
    }

    /// 130 is what a shell reports for a command that Ctrl-C ended.
    pub fn interrupted() -> Self {
        Self { status: 130, message: "interrupted".to_owned() }
    }

    /// Says where it happened.
    pub fn at(self, place: impl Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::NotConverged { .. } | Error::NotFinite { .. } => Self::unsolved(error),
            Error::NoDoubles { .. } => {
                Self::device(format!("{error} (--precision single, --adapter)"))
            }
            Error::Deck { .. }
            | Error::Invalid(_)
            | Error::TooLarge { .. }
            | Error::NoSuchAdapter { .. } => Self::input(error),
            _ => Self::device(error),
        }
    }
}
