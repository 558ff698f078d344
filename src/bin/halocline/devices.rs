//! Opens the adapters that the command line names.

use halocline::Gpus;

use crate::arguments::Device;
use crate::common::choice::Choice;
use crate::console::Console;
use crate::failure::Failure;
use crate::ranks::Ranks;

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
