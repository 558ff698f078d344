//! `halocline bench`: whole solves and runs of calls, timed by the wall clock and verified on the host.

mod columns;
mod general;
pub mod halo;
mod measure;
pub mod problem;
mod rough;
mod row;
mod solve;
mod transfer;
mod transpose;
pub mod water;

use clap::ValueEnum;
use halocline::Gpus;
use serde_json::json;

use crate::arguments::{Bench, KernelName};
use crate::console::Console;
use crate::devices;
use crate::failure::Failure;
use crate::ranks::Ranks;
pub use measure::Harness;
use row::Row;
pub use row::joined;

impl KernelName {
    fn usual_sizes(self, is_software: bool) -> &'static [&'static [usize]] {
        match (self, is_software) {
            (Self::Coefficients | Self::Acoustic | Self::Tridiagonal, true) => &[&[56, 642]],
            (Self::Coefficients | Self::Acoustic | Self::Tridiagonal, false) => &[&[56, 163_842]],
            (Self::Solve, _) => &[],
            (Self::Permute, true) => &[&[64; 3]],
            (Self::Permute, false) => &[&[512; 3], &[509, 487, 521]],
            (Self::Transfer, true) => &[&[1024; 2]],
            (_, true) => &[&[128; 2]],
            (Self::Cg, false) => &[&[250; 2], &[1000; 2], &[4000; 2]],
            (Self::Multigrid, false) => &[&[1000; 2], &[4000; 2], &[250; 3]],
            (Self::Transfer, false) => &[&[8192; 2]],
            (Self::ShallowWater, false) => &[&[4096; 2]],
            (Self::Chebyshev | Self::Ppcg | Self::Halo, false) => &[&[4000; 2]],
        }
    }
}

pub fn run(arguments: &Bench, ranks: &Ranks, console: &mut Console) -> Result<(), Failure> {
    let tuner = arguments.device.tuner()?;
    let opened = devices::open(&arguments.device, ranks, console)?;
    let harness = Harness { gpus: &opened, ranks, arguments, tuner, is_timed: true };
    let copy_gb_s = harness.copy_gb_s()?;
    let gpus =
        arguments.loopback.map_or(Ok(opened.clone()), |count| looped_back(&opened, count))?;
    let harness = Harness { gpus: &gpus, ..harness };
    console.keys(json!({ "adapters": gpus.adapters(), "copy_gb_s": copy_gb_s }));
    gpus.adapters().iter().for_each(|adapter| console.line(adapter));
    console.line(format!("copy: {copy_gb_s:.1} GB/s, reads and writes counted\n"));
    console.line(Row::HEADING);

    let mut rows = Vec::new();
    let outcome = measure_all(&harness, console, &mut rows);
    rows.iter().for_each(|row| console.line(row));
    console.keys(json!({ "rows": rows }));
    outcome
}

/// `count` devices that are all the one of `gpus`. Their messages cost what they would between cards, with no
/// switching of contexts.
fn looped_back(gpus: &Gpus, count: u16) -> Result<Gpus, Failure> {
    if gpus.adapters().len() > 1 {
        return Err(Failure::input("--loopback needs just one device"));
    }
    let (device, queue) = gpus.devices()[0];
    Ok((1..count).try_fold(gpus.clone(), |all, _| all.and(&Gpus::borrow(device, queue)))?)
}

/// Runs each kernel that was asked for, at each of its sizes.
pub fn measure_all(
    harness: &Harness<'_>,
    console: &mut Console,
    rows: &mut Vec<Row>,
) -> Result<(), Failure> {
    let kernels = match (&harness.arguments.kernels[..], &harness.arguments.problem) {
        ([], None) => KernelName::value_variants()
            .iter()
            .copied()
            .filter(|it| ![KernelName::Solve, KernelName::Transfer].contains(it))
            .collect(),
        ([], Some(_)) => vec![KernelName::Solve],
        (named, Some(_)) if !named.contains(&KernelName::Solve) => {
            return Err(Failure::input("--problem is for the kernel `solve`"));
        }
        (named, _) => named.to_vec(),
    };
    let stated = harness.arguments.size.as_ref().map(|size| [&size.0[..]]);
    for kernel in kernels {
        let name = kernel.to_possible_value().expect("none is skipped").get_name().to_owned();
        for size in stated.as_ref().map_or(kernel.usual_sizes(harness.is_software()), |size| size) {
            let title = format!("{name} at {}", joined(size));
            console.remark(&format!("timing {title}\n"));
            let measured = harness.measure(kernel, size).map_err(|failure| failure.at(title))?;
            let row =
                |measured| Row::new(name.clone(), size, harness.arithmetic_of(kernel), measured);
            rows.extend(measured.into_iter().map(row));
        }
        let solves = match kernel {
            KernelName::Solve => vec![harness.problem_file(console)?],
            KernelName::Multigrid if stated.is_none() => {
                console.remark("timing multigrid on rough materials\n");
                harness.rough_samples()?
            }
            _ => Vec::new(),
        };
        let precision = harness.arithmetic_of(kernel);
        rows.extend(
            solves
                .into_iter()
                .map(|(size, measured)| Row::new(name.clone(), &size, precision, measured)),
        );
    }
    match rows.iter().find(|row| !row.verified) {
        Some(row) => {
            Err(Failure::device(format!("{} gave a wrong answer at {}", row.kernel, row.size)))
        }
        None => Ok(()),
    }
}
