//! Opens the adapters that the command line names.

use halocline::{Error, Gpus};

use crate::arguments::Device;
use crate::console::Console;
use crate::failure::Failure;
use crate::ranks::Ranks;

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
    pub fn open_all(choices: &[Self]) -> Result<Gpus, Failure> {
        let Some((first, rest)) = choices.split_first() else { return Ok(Gpus::best()?) };
        Ok(rest.iter().try_fold(first.open()?, |gpus, choice| gpus.and(&choice.open()?))?)
    }

    fn open(&self) -> halocline::Result<Gpus> {
        let Self::One(name) = self else { return Gpus::all() };
        match name.parse().map(|index| (index, Gpus::at(index))) {
            // A number that is no index, such as 4090, is part of a name.
            Err(_) | Ok((100.., Err(Error::NoSuchAdapter { .. }))) => Gpus::named(name),
            Ok((_, opened)) => opened,
        }
    }
}

/// Every rank's devices.
pub fn open(device: &Device, ranks: &Ranks, console: &Console) -> Result<Gpus, Failure> {
    prepare(ranks.open(&device.adapters)?, device, console)
}

/// This process's devices, whatever other ranks there are.
pub fn open_own(device: &Device, console: &Console) -> Result<Gpus, Failure> {
    prepare(Choice::open_all(&device.adapters)?, device, console)
}

fn prepare(gpus: Gpus, device: &Device, console: &Console) -> Result<Gpus, Failure> {
    let software = gpus.adapters().into_iter().filter(|adapter| adapter.is_software());
    for name in software.map(|adapter| adapter.name).collect::<std::collections::BTreeSet<_>>() {
        console.remark(&format!(
            "note: {name} is a software adapter. It runs on the CPU, far slower than a GPU.\n"
        ));
    }
    device.threads.into_iter().for_each(|most| gpus.limit_threads(most));
    Ok(if device.balance { gpus.weighted_by_speed()? } else { gpus })
}
