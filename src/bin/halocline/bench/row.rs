//! One line of the benchmarks' report.

use std::time::Duration;

use halocline::{Cycle, Precision};
use serde::Serialize;

pub const TIMED_RUNS: usize = 3;

#[derive(Serialize)]
pub struct Row {
    pub kernel: String,
    variant: String,
    pub size: String,
    /// Along x, y and z. Column kernels have none.
    subdomains: Option<[usize; 3]>,
    precision: Precision,
    /// The iterations, inner steps or calls in one timed run. The times are for one of these, unless it is a whole solve.
    iterations: u64,
    ms: f64,
    ms_min: f64,
    ms_max: f64,
    gb_s: f64,
    /// For one call's inputs up and outputs down, which `ms` leaves out.
    transfer_ms: Option<f64>,
    #[serde(flatten)]
    whole_solve: Option<WholeSolve>,
    #[serde(flatten)]
    traffic: Option<Traffic>,
    pub verified: bool,
}

/// What passes between the devices in one timed solve.
#[derive(Serialize)]
pub struct Traffic {
    pub solve_iterations: u32,
    pub round_trips: u64,
    /// By all of this process's devices.
    pub received_bytes: u64,
}

#[derive(Serialize)]
pub struct WholeSolve {
    /// A new solver or operator and its levels, which `ms` leaves out.
    pub setup_ms: f64,
    pub cycle: Option<Cycle>,
    pub error_estimate: Option<f64>,
}

/// What was seen of one kernel.
pub struct Measured {
    pub variant: String,
    pub subdomains: Option<[usize; 3]>,
    /// Sorted.
    pub seconds: [f64; TIMED_RUNS],
    pub iterations: u64,
    /// The bytes that an iteration cannot avoid moving.
    pub bytes: f64,
    pub transfer: Option<Duration>,
    pub whole_solve: Option<WholeSolve>,
    pub traffic: Option<Traffic>,
    pub verified: bool,
}

impl Row {
    pub const HEADING: &str = "kernel        size         precision  iterations         ms  (min - max)            GB/s  transfer ms  verified  variant";

    pub fn new(kernel: String, size: &[usize], precision: Precision, measured: Measured) -> Self {
        let Measured {
            variant,
            subdomains,
            seconds,
            iterations,
            bytes,
            transfer,
            whole_solve,
            traffic,
            verified,
        } = measured;
        let count = if whole_solve.is_some() { 1 } else { iterations.max(1) };
        let all = seconds.map(|seconds| 1e3 * seconds / count as f64);
        let (ms, ms_min, ms_max) = (all[TIMED_RUNS / 2], all[0], all[TIMED_RUNS - 1]);
        Self {
            kernel,
            variant,
            size: joined(size),
            subdomains,
            precision,
            iterations,
            ms,
            ms_min,
            ms_max,
            gb_s: bytes / ms / 1e6,
            transfer_ms: transfer.map(|time| 1e3 * time.as_secs_f64()),
            whole_solve,
            traffic,
            verified,
        }
    }
}

/// Such as `640x480`.
pub fn joined(counts: &[usize]) -> String {
    counts.iter().map(usize::to_string).collect::<Vec<_>>().join("x")
}

impl std::fmt::Display for Row {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { kernel, variant, size, precision, iterations, ms, gb_s, verified, .. } = self;
        let spread = format!("({:.4} - {:.4})", self.ms_min, self.ms_max);
        let transfer = self.transfer_ms.map(|ms| format!("{ms:.1}")).unwrap_or_default();
        write!(f, "{kernel:13} {size:12} {precision:10} {iterations:10} {ms:10.4}  {spread:20} ")?;
        write!(f, "{gb_s:6.1}  {transfer:>11}  {verified:8}  {variant}")?;
        if let Some(WholeSolve { setup_ms, cycle, .. }) = &self.whole_solve {
            write!(f, "; {} cycle, set-up {setup_ms:.2} ms", cycle.unwrap_or_default())?;
        }
        if let Some(Traffic { round_trips: trips @ 1.., .. }) = self.traffic {
            write!(f, "; {trips} round trips")?;
        }
        match self.subdomains.filter(|&counts| counts != [1; 3]) {
            Some(counts) => {
                write!(f, "; {} subdomains", joined(&counts[..size.split('x').count()]))
            }
            None => Ok(()),
        }
    }
}
