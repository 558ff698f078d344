//! `halocline bench`: whole solves and runs of calls, timed by the wall clock and verified on the host.

mod columns;
mod problem;

use std::time::{Duration, Instant};

use clap::ValueEnum;
use halocline::column::Columns;
use halocline::{Gpus, Grid, Method, Precision};
use serde::Serialize;
use serde_json::json;

use crate::arguments::{Bench, Device, KernelName};
use crate::console::Console;
use crate::failure::Failure;
use crate::host;
use columns::{Mpas, Systems, Workload};
use problem::Problem;

const TIMED_RUNS: usize = 3;
/// A column benchmark holds up to 36 arrays of f64 on the host, to verify with.
const HOST_BYTES_A_LEVEL: u128 = 36 * 8;
/// A GPU slows its clocks while the host prepares a problem, and needs this long at work to recover.
const WARM_UP: Duration = Duration::from_millis(800);

#[derive(Serialize)]
struct Row {
    kernel: String,
    variant: String,
    size: String,
    precision: Precision,
    /// The iterations, inner steps or calls in one timed run. The times are for one of these.
    iterations: u64,
    ms: f64,
    ms_min: f64,
    ms_max: f64,
    gb_s: f64,
    /// For one call's inputs up and outputs down, which `ms` leaves out.
    transfer_ms: Option<f64>,
    verified: bool,
}

/// What was seen of one kernel.
struct Measured {
    variant: String,
    seconds: [f64; TIMED_RUNS],
    iterations: u64,
    /// Those that cannot be avoided, for each cell and iteration.
    words: f64,
    transfer: Option<Duration>,
    verified: bool,
}

impl Row {
    const HEADING: &str = "kernel       size         precision  iterations         ms  (min - max)            GB/s  transfer ms  verified  variant";

    fn new(kernel: String, size: [usize; 2], precision: Precision, measured: Measured) -> Self {
        let Measured { variant, seconds, iterations, words, transfer, verified } = measured;
        let all = seconds.map(|seconds| 1e3 * seconds / iterations.max(1) as f64);
        let (ms, ms_min, ms_max) = (all[TIMED_RUNS / 2], all[0], all[TIMED_RUNS - 1]);
        let gb_s = words * (size[0] * size[1] * precision.bytes()) as f64 / ms / 1e6;
        let transfer_ms = transfer.map(|time| 1e3 * time.as_secs_f64());
        let size = format!("{}x{}", size[0], size[1]);
        Self {
            kernel,
            variant,
            size,
            precision,
            iterations,
            ms,
            ms_min,
            ms_max,
            gb_s,
            transfer_ms,
            verified,
        }
    }
}

impl std::fmt::Display for Row {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { kernel, variant, size, precision, iterations, ms, gb_s, verified, .. } = self;
        let spread = format!("({:.4} - {:.4})", self.ms_min, self.ms_max);
        let transfer = self.transfer_ms.map(|ms| format!("{ms:.1}")).unwrap_or_default();
        write!(f, "{kernel:12} {size:12} {precision:10} {iterations:10} {ms:10.4}  {spread:20} ")?;
        write!(f, "{gb_s:6.1}  {transfer:>11}  {verified:8}  {variant}")
    }
}

impl KernelName {
    /// The solver that it times, unless it is a column kernel.
    fn method(self) -> Option<Method> {
        match self {
            Self::Cg => Some(Method::Cg),
            Self::Chebyshev => Some(Method::Chebyshev),
            Self::Ppcg => Some(Method::Ppcg),
            Self::Coefficients | Self::Acoustic | Self::Tridiagonal => None,
        }
    }

    fn usual_sizes(self, is_software: bool) -> &'static [[usize; 2]] {
        match (self.method(), is_software) {
            (Some(_), true) => &[[128; 2]],
            (Some(Method::Cg), false) => &[[250; 2], [1000; 2], [4000; 2]],
            (Some(_), false) => &[[4000; 2]],
            (None, true) => &[[56, 642]],
            (None, false) => &[[56, 163_842]],
        }
    }
}

pub fn run(arguments: &Bench, console: &mut Console) -> Result<(), Failure> {
    let gpus = arguments.device.open(console)?;
    let adapter = &gpus.adapters()[0];
    let copy_gb_s = copy_gb_s(&gpus)?;
    console.keys(json!({ "adapters": gpus.adapters(), "copy_gb_s": copy_gb_s }));
    console.line(format!("{adapter} copies {copy_gb_s:.1} GB/s, reads and writes counted\n"));
    console.line(Row::HEADING);

    let kernels = if arguments.kernels.is_empty() {
        KernelName::value_variants()
    } else {
        &arguments.kernels
    };
    let mut rows = Vec::new();
    for &kernel in kernels {
        let name = format!("{kernel:?}").to_lowercase();
        for &size in arguments
            .size
            .as_ref()
            .map_or(kernel.usual_sizes(adapter.is_software()), std::slice::from_ref)
        {
            console.remark(&format!("timing {name} at {} x {}\n", size[0], size[1]));
            let measured = match kernel.method() {
                Some(method) => measure_solver(&gpus, &arguments.device, method, size)?,
                None => {
                    let needed =
                        (size[0] as u128 * size[1] as u128).saturating_mul(HOST_BYTES_A_LEVEL);
                    host::check_memory(needed)
                        .map_err(|lack| Failure::input(format!("{name} at this size {lack}")))?;
                    measure_columns(&gpus, &arguments.device, kernel, size)?
                }
            };
            let row = Row::new(name.clone(), size, arguments.device.precision(), measured);
            console.line(&row);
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
    gpus: &Gpus,
    mut work: impl FnMut() -> halocline::Result<T>,
) -> halocline::Result<([f64; TIMED_RUNS], T)> {
    let (started, is_software) = (Instant::now(), gpus.adapters()[0].is_software());
    let mut result = work()?;
    while !is_software && started.elapsed() < WARM_UP {
        work()?;
    }
    let mut seconds = [0.0; TIMED_RUNS];
    for run in &mut seconds {
        let started = Instant::now();
        result = work()?;
        *run = started.elapsed().as_secs_f64();
    }
    seconds.sort_by(f64::total_cmp);
    Ok((seconds, result))
}

fn measure_solver(
    gpus: &Gpus,
    device: &Device,
    method: Method,
    size: [usize; 2],
) -> halocline::Result<Measured> {
    let mut problem = Problem::new(gpus, size, device.precision(), method, device.tuner())?;
    let (seconds, report) = timed(gpus, || problem.solve())?;
    Ok(Measured {
        variant: problem.solver.variant(),
        seconds,
        iterations: if method == Method::Ppcg {
            report.inner_iterations
        } else {
            report.iterations.into()
        },
        // CG must read and write u, r and p, and read two face weights. A pass of Chebyshev steps
        // reads and writes x and d, and reads b and the weights.
        words: if method == Method::Cg {
            8.0
        } else {
            7.0 / f64::from(problem.solver.blocking_depth())
        },
        transfer: None,
        verified: problem.is_solved()?,
    })
}

fn measure_columns(
    gpus: &Gpus,
    device: &Device,
    kernel: KernelName,
    size: [usize; 2],
) -> halocline::Result<Measured> {
    let precision = device.precision();
    let columns = Columns::new(gpus, size[0], size[1])?
        .precision(precision)
        .tuner(device.tuner())
        .expected_calls(u64::MAX);
    let (mut workload, words): (Box<dyn Workload>, _) = match kernel {
        KernelName::Coefficients => (Box::new(Mpas::new(&columns, size, precision, false)?), 16.0),
        KernelName::Acoustic => (Box::new(Mpas::new(&columns, size, precision, true)?), 25.0),
        _ => (Box::new(Systems::new(&columns, size, precision)?), 5.0),
    };
    let iterations = if gpus.adapters()[0].is_software() { 2 } else { 100 };
    let (seconds, ()) = timed(gpus, || {
        gpus.batch(|| (0..iterations).try_for_each(|_| workload.call()))?;
        gpus.wait()
    })?;
    let (verified, transfer) = workload.round_trip()?;
    let variant = workload.variant().unwrap_or_default();
    Ok(Measured { variant, seconds, iterations, words, transfer: Some(transfer), verified })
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
    let (seconds, ()) = timed(gpus, || {
        (0..copies).try_for_each(|_| copy.copy_from(&source))?;
        gpus.wait()
    })?;
    if copy.dot(&source)? != source.dot(&source)? {
        return Err(Failure::device("a copy on the device differs from its source"));
    }
    Ok(2.0 * f64::from(copies) * grid.field_bytes() as f64 / seconds[TIMED_RUNS / 2] / 1e9)
}
