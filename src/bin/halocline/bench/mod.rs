//! `halocline bench`: whole solves, timed by the wall clock and verified on the host.

mod problem;

use std::time::Instant;

use clap::ValueEnum;
use halocline::{Gpus, Grid, Method, Precision};
use serde::Serialize;
use serde_json::json;

use crate::arguments::{Bench, KernelName};
use crate::console::Console;
use crate::failure::Failure;
use problem::Problem;

/// After one that is not counted.
const TIMED_RUNS: usize = 3;

#[derive(Serialize)]
struct Row {
    kernel: Method,
    variant: String,
    size: String,
    precision: Precision,
    /// The iterations, or PPCG's inner steps, of one solve. The times are for one of these.
    iterations: u64,
    ms: f64,
    ms_min: f64,
    ms_max: f64,
    gb_s: f64,
    verified: bool,
}

pub fn run(arguments: &Bench, console: &mut Console) -> Result<(), Failure> {
    let gpus = arguments.device.open(console)?;
    let adapter = &gpus.adapters()[0];
    let copy_gb_s = copy_gb_s(&gpus)?;
    console.keys(json!({ "adapters": gpus.adapters(), "copy_gb_s": copy_gb_s }));
    console.line(format!("{adapter} copies {copy_gb_s:.1} GB/s, reads and writes counted\n"));
    console.line("kernel     size         precision  iterations         ms  (min - max)            GB/s  verified  variant");

    let kernels = if arguments.kernels.is_empty() {
        KernelName::value_variants()
    } else {
        &arguments.kernels
    };
    let mut rows = Vec::new();
    for kernel in kernels {
        let (method, usual_sides): (_, &[usize]) = match kernel {
            KernelName::Cg => (Method::Cg, &[250, 1000, 4000]),
            KernelName::Chebyshev => (Method::Chebyshev, &[4000]),
            KernelName::Ppcg => (Method::Ppcg, &[4000]),
        };
        let sizes = match arguments.size {
            Some(size) => vec![size],
            None if adapter.is_software() => vec![[128; 2]],
            None => usual_sides.iter().map(|&side| [side; 2]).collect(),
        };
        for size in sizes {
            console.remark(&format!("timing {method} on {} x {} cells\n", size[0], size[1]));
            let row = measure(&gpus, arguments, method, size)?;
            let Row {
                variant,
                size,
                precision,
                iterations,
                ms,
                ms_min,
                ms_max,
                gb_s,
                verified,
                ..
            } = &row;
            let spread = format!("({ms_min:.4} - {ms_max:.4})");
            console.line(format!(
                "{method:10} {size:12} {precision:10} {iterations:10} {ms:10.4}  {spread:20} {gb_s:6.1}  {verified:8}  {variant}"
            ));
            rows.push(row);
        }
    }
    console.keys(json!({ "rows": rows }));
    match rows.iter().find(|row| !row.verified) {
        Some(row) => {
            Err(Failure::device(format!("{} gave a wrong answer at {}", row.kernel, row.size)))
        }
        None => Ok(()),
    }
}

/// The sorted seconds of the timed runs, and the last run's result.
fn timed<T>(
    mut work: impl FnMut() -> halocline::Result<T>,
) -> halocline::Result<([f64; TIMED_RUNS], T)> {
    let mut result = work()?;
    let mut seconds = [0.0; TIMED_RUNS];
    for run in &mut seconds {
        let started = Instant::now();
        result = work()?;
        *run = started.elapsed().as_secs_f64();
    }
    seconds.sort_by(f64::total_cmp);
    Ok((seconds, result))
}

fn measure(
    gpus: &Gpus,
    arguments: &Bench,
    method: Method,
    size: [usize; 2],
) -> halocline::Result<Row> {
    let precision = arguments.device.precision();
    let mut problem = Problem::new(gpus, size, precision, method, arguments.device.tuner())?;
    let (seconds, report) = timed(|| problem.solve())?;
    let iterations =
        if method == Method::Ppcg { report.inner_iterations } else { report.iterations.into() };
    let ms = seconds.map(|seconds| 1e3 * seconds / iterations.max(1) as f64);
    // CG must read and write u, r and p, and read two face weights. A pass of Chebyshev steps reads
    // and writes x and d, and reads b and the weights.
    let words =
        if method == Method::Cg { 8.0 } else { 7.0 / f64::from(problem.solver.blocking_depth()) };
    let bytes = words * (size[0] * size[1] * precision.bytes()) as f64;
    Ok(Row {
        kernel: method,
        variant: problem.solver.variant(),
        size: format!("{}x{}", size[0], size[1]),
        precision,
        iterations,
        ms: ms[TIMED_RUNS / 2],
        ms_min: ms[0],
        ms_max: ms[TIMED_RUNS - 1],
        gb_s: bytes / ms[TIMED_RUNS / 2] / 1e6,
        verified: problem.is_solved()?,
    })
}

/// The ceiling for everything here: the speed of a copy far larger than any cache.
fn copy_gb_s(gpus: &Gpus) -> Result<f64, Failure> {
    const COLUMNS: usize = 8192;
    let adapter = &gpus.adapters()[0];
    let (wanted, copies) = if adapter.is_software() { (32 << 20, 2) } else { (512 << 20, 20) };
    let bytes = adapter.memory_bytes.map_or(wanted, |memory| wanted.min(memory / 8));
    let rows = bytes.min(adapter.binding_bytes / 2) as usize / (COLUMNS * 4);
    let grid = Grid::new(gpus, [COLUMNS, rows])?.precision(Precision::Single);
    let (mut source, mut copy) = (grid.zeros()?, grid.zeros()?);
    source.write_rows(|[first, y, _], row| {
        row.iter_mut()
            .zip(first..)
            .for_each(|(value, x)| *value = ((x * 31 + y * 17) % 1021) as f64);
    })?;
    let (seconds, ()) = timed(|| {
        (0..copies).try_for_each(|_| copy.copy_from(&source))?;
        gpus.wait()
    })?;
    if copy.dot(&source)? != source.dot(&source)? {
        return Err(Failure::device("a copy on the device differs from its source"));
    }
    Ok(2.0 * f64::from(copies) * grid.field_bytes() as f64 / seconds[TIMED_RUNS / 2] / 1e9)
}
