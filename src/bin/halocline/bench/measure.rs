//! Times each kind of kernel by the wall clock, and has its answer verified on the host.

use std::time::{Duration, Instant};

use halocline::column::Columns;
use halocline::transpose::Pencils;
use halocline::{Axis, Element, Gpus, Grid, Method, Precision, Tuner};

use super::columns::{Mpas, Systems, Workload};
use super::halo::Halos;
use super::problem::Problem;
use super::row::{Measured, TIMED_RUNS, Traffic};
use super::transpose::Turn;
use super::water::DamBreak;
use crate::arguments::{Bench, ElementBytes, KernelName};
use crate::failure::Failure;
use crate::host;
use crate::ranks::Ranks;

/// A GPU slows its clocks while the host prepares a problem, and needs this long at work to recover.
const WARM_UP: Duration = Duration::from_millis(800);
/// Ranks must make the same calls, so they cannot warm up by the clock.
const RANKS_WARM_UP_RUNS: usize = 4;
const USUAL_HALO_DEPTH: usize = 2;

pub struct Harness<'a> {
    pub gpus: &'a Gpus,
    pub ranks: &'a Ranks,
    pub arguments: &'a Bench,
    pub tuner: Tuner,
    /// If not, each kernel runs only often enough to be tuned and verified.
    pub is_timed: bool,
}

impl Harness<'_> {
    pub fn is_software(&self) -> bool {
        self.gpus.adapters().iter().any(|adapter| adapter.is_software())
    }

    pub fn measure(&self, kernel: KernelName, size: &[usize]) -> Result<Vec<Measured>, Failure> {
        let flat = <[usize; 2]>::try_from(size);
        let flat = flat.map_err(|_| {
            Failure::input(
                "only the solvers, halo, permute and transfer take a size with three axes",
            )
        });
        let measured = match kernel {
            KernelName::Cg => self.solver(Method::Cg, size),
            KernelName::Chebyshev => self.solver(Method::Chebyshev, size),
            KernelName::Ppcg => self.solver(Method::Ppcg, size),
            KernelName::Multigrid => self.solver(Method::Multigrid, size),
            KernelName::Halo if self.precision() == Precision::Single => self.halo::<u32>(size),
            KernelName::Halo => self.halo::<u64>(size),
            KernelName::Solve => return Ok(Vec::new()),
            KernelName::ShallowWater => self.shallow_water(flat?),
            KernelName::Transfer => return self.transfers(size),
            KernelName::Permute => return self.permutations(size),
            KernelName::Coefficients | KernelName::Acoustic | KernelName::Tridiagonal => {
                self.columns(kernel, flat?)
            }
        };
        Ok(vec![measured?])
    }

    pub fn precision(&self) -> Precision {
        self.arguments.device.precision()
    }

    fn element_bytes(&self) -> ElementBytes {
        let is_single = self.precision() == Precision::Single;
        self.arguments.element_bytes.unwrap_or(if is_single {
            ElementBytes::Four
        } else {
            ElementBytes::Eight
        })
    }

    /// What the kernel runs in.
    pub fn arithmetic_of(&self, kernel: KernelName) -> Precision {
        match kernel {
            KernelName::Permute if self.element_bytes() == ElementBytes::Four => Precision::Single,
            KernelName::Permute => Precision::Double,
            // Emulated, its usual size would take minutes.
            KernelName::ShallowWater
                if self.precision() == Precision::Double
                    && self.gpus.arithmetic(Precision::Double) == Precision::Emulated =>
            {
                Precision::Single
            }
            _ => self.gpus.arithmetic(self.precision()),
        }
    }

    pub fn bytes(&self, words_a_cell: f64, size: &[usize]) -> f64 {
        words_a_cell * (size.iter().product::<usize>() * self.precision().bytes()) as f64
    }

    fn calls(&self) -> u64 {
        if self.is_software() { 2 } else { 100 }
    }

    /// With the subdomains and the halo that were asked for.
    pub fn grid(&self, size: &[usize]) -> halocline::Result<Grid> {
        let mut grid = Grid::with_extent(self.gpus, size)?;
        if let Some(subdomains) = &self.arguments.subdomains {
            grid = grid.subdomains(subdomains.for_axes(size.len()))?;
        }
        if let Some(depth) = self.arguments.halo_depth {
            grid = grid.halo_depth(depth.get())?;
        }
        Ok(grid.precision(self.precision()))
    }

    /// The sorted seconds of the timed runs, and the last run's result.
    pub fn timed<T>(
        &self,
        mut work: impl FnMut() -> halocline::Result<T>,
    ) -> halocline::Result<([f64; TIMED_RUNS], T)> {
        let mut result = work()?;
        if !self.is_timed {
            return Ok(([0.0; TIMED_RUNS], result));
        }
        let started = Instant::now();
        let is_cold = |run: &usize| match self.ranks.are_several() {
            true => *run < RANKS_WARM_UP_RUNS,
            false => started.elapsed() < WARM_UP,
        };
        for _ in (0..).take_while(|run| !self.is_software() && is_cold(run)) {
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

    fn solver(&self, method: Method, size: &[usize]) -> Result<Measured, Failure> {
        check_host(size, 3)?;
        let grid = self.grid(size)?;
        let mut problem = Problem::new(
            &grid,
            self.precision(),
            method,
            self.arguments.cycle.into(),
            self.tuner.clone(),
        )?;
        let (seconds, (report, received_bytes)) = self.timed(|| {
            let before = self.gpus.usage().uploaded_bytes;
            Ok((problem.solve()?, self.gpus.usage().uploaded_bytes - before))
        })?;
        // CG must read and write u, r and p, and read the face weights. A pass of Chebyshev steps
        // reads and writes x and d, and reads b and the weights.
        let (weights, mut variant) = (size.len() as f64, problem.solver.variant());
        let depth = variant.split(", ").find_map(|part| part.strip_prefix("depth ")?.parse().ok());
        let step_words = (5.0 + weights) / depth.unwrap_or(1.0);
        let (iterations, words) = match method {
            Method::Multigrid => {
                variant += &format!(", {} iterations", report.iterations);
                (1, (6.0 + weights) * f64::from(report.iterations))
            }
            Method::Cg => (report.iterations.into(), 6.0 + weights),
            Method::Ppcg => (report.inner_iterations, step_words),
            _ => (report.iterations.into(), step_words),
        };
        Ok(Measured {
            variant,
            subdomains: Some(grid.split()),
            seconds,
            iterations,
            bytes: self.bytes(words, size),
            whole_solve: None,
            traffic: Some(Traffic {
                solve_iterations: report.iterations,
                round_trips: report.round_trips,
                received_bytes,
            }),
            transfer: None,
            verified: problem.is_solved()?,
        })
    }

    fn halo<T: Element + From<u32> + PartialEq>(
        &self,
        size: &[usize],
    ) -> Result<Measured, Failure> {
        let mut grid = self.grid(size)?;
        if self.arguments.subdomains.is_none() && grid.split() == [1; 3] {
            grid = grid.subdomains(size.iter().map(|&cells| cells.min(2)).collect::<Vec<_>>())?;
        }
        let depth = self.arguments.halo_depth.map_or(USUAL_HALO_DEPTH, |depth| depth.get());
        let (mut halos, iterations) = (Halos::<T>::new(&grid, depth)?, self.calls());
        let (seconds, ()) = self.timed(|| {
            (0..iterations).try_for_each(|_| halos.exchange.run())?;
            self.gpus.wait()
        })?;
        let filled = halos.exchange.bytes();
        Ok(Measured {
            variant: format!("depth {depth}, {filled} bytes of ghost cells"),
            subdomains: Some(grid.split()),
            seconds,
            iterations,
            bytes: 2.0 * filled as f64,
            whole_solve: None,
            traffic: None,
            transfer: None,
            verified: halos.is_filled()?,
        })
    }

    /// Forward, and backward if there is a third axis.
    fn permutations(&self, size: &[usize]) -> Result<Vec<Measured>, Failure> {
        let transpose = match self.element_bytes() {
            ElementBytes::Four => Self::transpose::<u32>,
            ElementBytes::Eight => Self::transpose::<u64>,
            ElementBytes::Sixteen => Self::transpose::<[u32; 4]>,
        };
        Axis::ALL[1..size.len()].iter().map(|&to| transpose(self, size, to)).collect()
    }

    fn transpose<T: Element>(&self, size: &[usize], to: Axis) -> Result<Measured, Failure> {
        check_host(size, 4)?;
        let mut pencils = Pencils::<T>::new(self.gpus, size).tuner(self.tuner.clone());
        if let Some(counts) = &self.arguments.subdomains {
            let parts = counts.for_axes(2).try_into();
            pencils = pencils.split(parts.map_err(|_| Failure::input("pencils are cut as PxQ"))?);
        }
        let pencils = pencils.build()?;
        let (mut turn, [p, q]) = (Turn::new(&pencils, to)?, pencils.split());
        let iterations = if self.gpus.adapters().len() > 1 { 2 } else { self.calls() };
        let (seconds, ()) = self.timed(|| {
            self.gpus.batch(|| (0..iterations).try_for_each(|_| turn.transpose.run()))?;
            self.gpus.wait()
        })?;
        let (bytes, tile) = (size_of::<T>(), turn.transpose.variant());
        Ok(Measured {
            variant: format!(
                "X to {to:?}, {bytes}-byte elements, {p} x {q} pencils, tiles of {tile}"
            ),
            subdomains: None,
            seconds,
            iterations,
            bytes: (2 * bytes * size.iter().product::<usize>()) as f64,
            whole_solve: None,
            traffic: None,
            transfer: None,
            verified: turn.is_turned()?,
        })
    }

    fn shallow_water(&self, size: [usize; 2]) -> Result<Measured, Failure> {
        check_host(&size, 15)?;
        let precision = self.arithmetic_of(KernelName::ShallowWater);
        let mut dam = DamBreak::new(&self.grid(&size)?.precision(precision), self.tuner.clone())?;
        let iterations = self.calls();
        let (seconds, ()) = self.timed(|| dam.simulator.run(iterations))?;
        let rate = (size[0] * size[1]) as f64 * iterations as f64 / seconds[TIMED_RUNS / 2] / 1e9;
        let parts = dam.simulator.parts();
        let along = |axis: usize| {
            let is_on_axis =
                |offset: [usize; 3]| (0..3).all(|other| other == axis || offset[other] == 0);
            parts.iter().filter(|part| is_on_axis(part.offset)).count()
        };
        Ok(Measured {
            variant: format!("KP07, {}, {rate:.3} G cell-steps/s", dam.simulator.variant()),
            subdomains: Some([0, 1, 2].map(along)),
            seconds,
            iterations,
            // Each substep reads and writes three variables, and the second reads the step's start too.
            bytes: (15 * size[0] * size[1] * precision.bytes()) as f64,
            whole_solve: None,
            traffic: None,
            transfer: None,
            verified: dam.steps_rightly(precision)?,
        })
    }

    fn columns(&self, kernel: KernelName, size: [usize; 2]) -> Result<Measured, Failure> {
        check_host(&size, 52)?;
        let (precision, iterations) = (self.precision(), self.calls());
        let columns = Columns::new(self.gpus, size[0], size[1])?
            .precision(precision)
            .tuner(self.tuner.clone())
            .expected_calls(u64::MAX);
        let (mut workload, words): (Box<dyn Workload>, _) = match kernel {
            KernelName::Coefficients => {
                (Box::new(Mpas::new(&columns, size, precision, false)?), 16.0)
            }
            KernelName::Acoustic => (Box::new(Mpas::new(&columns, size, precision, true)?), 25.0),
            _ => (Box::new(Systems::new(&columns, size, precision)?), 5.0),
        };
        let (seconds, ()) = self.timed(|| {
            self.gpus.batch(|| (0..iterations).try_for_each(|_| workload.call()))?;
            self.gpus.wait()
        })?;
        let mut trips = [0.0; TIMED_RUNS];
        let verified = workload
            .round_trip(&mut |trip| self.timed(trip).map(|(seconds, ())| trips = seconds))?;
        Ok(Measured {
            variant: workload.variant().unwrap_or_default(),
            subdomains: None,
            seconds,
            iterations,
            bytes: self.bytes(words, &size),
            whole_solve: None,
            traffic: None,
            transfer: Some(Duration::from_secs_f64(trips[TIMED_RUNS / 2])),
            verified,
        })
    }

    /// The ceiling for everything here: the speed of a copy far larger than any cache, on all devices.
    pub fn copy_gb_s(&self) -> Result<f64, Failure> {
        const COLUMNS: usize = 8192;
        let (wanted, copies) = if self.is_software() { (32 << 20, 2) } else { (512 << 20, 100) };
        let adapters = self.gpus.adapters();
        let memory = adapters.iter().filter_map(|adapter| adapter.memory_bytes);
        let bytes = memory.map(|memory| memory / 8).fold(wanted, u64::min) as usize;
        let rows = adapters.len() * bytes / (COLUMNS * 4);
        let grid = Grid::new(self.gpus, [COLUMNS, rows])?.precision(Precision::Single);
        let (mut source, mut copy) = (grid.zeros()?, grid.zeros()?);
        source.write_rows(|[first, y, _], row| {
            (first..).zip(row).for_each(|(x, value)| *value = ((x * 31 + y * 17) % 1021) as f64);
        })?;
        let (seconds, ()) = self.timed(|| {
            self.gpus.batch(|| (0..copies).try_for_each(|_| copy.copy_from(&source)))?;
            self.gpus.wait()
        })?;
        if copy.dot(&source)? != source.dot(&source)? {
            return Err(Failure::device("a copy on the device differs from its source"));
        }
        Ok(2.0 * f64::from(copies) * grid.field_bytes() as f64 / seconds[TIMED_RUNS / 2] / 1e9)
    }
}

/// Refuses a size at which the host cannot hold this many arrays of f64, to verify with.
pub fn check_host(size: &[usize], arrays: u128) -> Result<(), Failure> {
    let needed = size.iter().fold(8 * arrays, |bytes, &cells| bytes.saturating_mul(cells as u128));
    host::check_memory(needed).map_err(|lack| Failure::input(format!("this size {lack}")))
}
