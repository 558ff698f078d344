//! Adapters, as users name them.

use halocline::{Error, Gpus, Result};

/// One `--adapter`.
#[derive(Clone, PartialEq, Eq)]
pub enum Choice {
    All,
    /// An index, or part of a name.
    One(String),
}

impl From<&str> for Choice {
    fn from(text: &str) -> Self {
        if text.eq_ignore_ascii_case("all") { Self::All } else { Self::One(text.to_owned()) }
    }
}

impl Choice {
    /// A device for each, or the best one if there are none.
    pub fn open_all(choices: &[Self]) -> Result<Gpus> {
        let Some((first, rest)) = choices.split_first() else { return Gpus::best() };
        rest.iter().try_fold(first.open()?, |gpus, choice| gpus.and(&choice.open()?))
    }

    fn open(&self) -> Result<Gpus> {
        let Self::One(name) = self else { return Gpus::all() };
        match name.parse().map(|index| (index, Gpus::at(index))) {
            // A number that is no index, such as 4090, is part of a name.
            Err(_) | Ok((100.., Err(Error::NoSuchAdapter { .. }))) => Gpus::named(name),
            Ok((_, opened)) => opened,
        }
    }
}
