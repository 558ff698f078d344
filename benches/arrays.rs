//! Work on fields beside the device's copy speed, and a coupled model's step beside its solve.

#[path = "../examples/cavity.rs"]
#[expect(dead_code, reason = "the example's main")]
mod cavity;

use std::time::Instant;

use halocline::column::ColumnSolver;
use halocline::{
    Axis, Boundary, CellKernel, Diffusion, Field, Gpus, Grid, Precision, Result, copy,
};

const CALLS: u32 = 40;

/// Small whole numbers, so that every precision holds the results exactly.
fn pattern(index: usize) -> f64 {
    (index % 251) as f64
}

fn patterned(grid: &Grid) -> Result<Field> {
    grid.upload(&(0..grid.cells()).map(pattern).collect::<Vec<_>>())
}

fn verify(field: &Field, tolerance: f64, expected: impl Fn(usize) -> f64) -> Result<()> {
    let is_right = |(index, got): (usize, f64)| (got - expected(index)).abs() <= tolerance;
    assert!(field.download()?.into_iter().enumerate().all(is_right), "the answer is wrong");
    Ok(())
}

struct Bench {
    gpus: Gpus,
    precision: Precision,
}

impl Bench {
    /// A sixteenth as long along each axis on a software adapter.
    fn grid(&self, cells: &[usize]) -> Result<Grid> {
        let shrinkage = if self.gpus.adapters()[0].is_software() { 16 } else { 1 };
        let cells: Vec<_> = cells.iter().map(|cells| cells / shrinkage).collect();
        Ok(Grid::with_extent(&self.gpus, &cells)?.precision(self.precision))
    }

    /// Prints the median of the last three batches, after enough of them for a GPU's clocks to rise. `words` is what
    /// a call must read and write for each cell.
    fn time(
        &self,
        name: &str,
        grid: &Grid,
        words: f64,
        mut call: impl FnMut() -> Result<()>,
    ) -> Result<()> {
        let (begun, mut times) = (Instant::now(), Vec::new());
        while times.len() < 4 || begun.elapsed().as_secs_f64() < 0.6 {
            let started = Instant::now();
            self.gpus.batch(|| (0..CALLS).try_for_each(|_| call()))?;
            self.gpus.wait()?;
            times.push(started.elapsed().as_secs_f64() / f64::from(CALLS));
        }
        let mut last = times.split_off(times.len() - 3);
        last.sort_by(f64::total_cmp);
        let bytes = words
            * grid.cells() as f64
            * if self.precision == Precision::Single { 4.0 } else { 8.0 };
        println!(
            "{:<9}{name:<34}{:<22}{:8.3} ms{:7.0} GB/s",
            self.precision.to_string(),
            grid.to_string(),
            1e3 * last[1],
            1e-9 * bytes / last[1]
        );
        Ok(())
    }

    /// Operators from the host's arrays. Their product with a uniform field is the shift.
    fn operators(&self) -> Result<()> {
        let grid = self.grid(&[4096; 2])?;
        let k: Vec<_> = (0..grid.cells() + grid.extent()[0]).map(pattern).collect();
        let plain = Diffusion::new(&grid).shift(3.0);
        let (mut ones, mut product) = (grid.zeros()?, grid.zeros()?);
        ones.fill(1.0)?;
        for (name, words, builder) in [
            ("an operator from cells", 1.0, plain.clone().conductivity(&k[..grid.cells()])),
            ("an operator from faces", 2.0, plain.face_conductivity([&k, &k])),
        ] {
            self.time(name, &grid, words, || builder.clone().build().map(drop))?;
            builder.build()?.apply(&ones, &mut product)?;
            verify(&product, 0.0, |_| 3.0)?;
        }
        Ok(())
    }

    fn copies(&self, cells: &[usize]) -> Result<()> {
        let grid = self.grid(cells)?;
        let (source, mut target) = (patterned(&grid)?, grid.zeros()?);
        self.time("the device's copy", &grid, 2.0, || target.copy_from(&source))?;
        verify(&target, 0.0, pattern)?;
        target.fill(0.0)?;
        let wgsl = format!("fn update() -> Real {{ return u({}); }}", "0,".repeat(cells.len()));
        let mut kernel = CellKernel::new(&wgsl).input("u", Boundary::Neumann).build(&grid)?;
        self.time("a kernel that copies", &grid, 2.0, || {
            kernel.run(&[&source], &mut [&mut target])
        })?;
        verify(&target, 0.0, pattern)?;
        let mut parted = grid.clone().subdomains(vec![2; cells.len()])?.zeros()?;
        self.time("a copy to another split", &grid, 2.0, || copy(&source, &mut parted))?;
        verify(&parted, 0.0, pattern)
    }

    fn kernels(&self) -> Result<()> {
        let grid = self.grid(&[4096; 2])?;
        let (n, inputs) =
            (grid.extent()[0], (0..8).map(|_| patterned(&grid)).collect::<Result<Vec<_>>>()?);
        let mut outputs = [grid.zeros()?, grid.zeros()?, grid.zeros()?, grid.zeros()?];
        let wgsl = "fn update() -> Real { return u(-1, 0) + u(1, 0) + u(0, -1) + u(0, 1) - 4.0 * u(0, 0); }";
        let mut kernel = CellKernel::new(wgsl).input("u", Boundary::Periodic).build(&grid)?;
        self.time("a five-point Laplacian", &grid, 2.0, || {
            kernel.run(&[&inputs[0]], &mut [&mut outputs[0]])
        })?;
        verify(&outputs[0], 0.0, |i| {
            let at = |x: usize, y: usize| pattern((i + x) % n + (i / n + y) % n * n);
            at(n - 1, 0) + at(1, 0) + at(0, n - 1) + at(0, 1) - 4.0 * at(0, 0)
        })?;

        let wgsl = "fn update() -> Outputs {
            return Outputs(a(0, 0) + b(0, 0), c(0, 0) + d(0, 0), e(0, 0) + f(0, 0), g(0, 0) + h(0, 0));
        }";
        let kernel = "a b c d e f g h"
            .split(' ')
            .fold(CellKernel::new(wgsl), |it, name| it.input(name, Boundary::Neumann));
        let mut kernel = kernel.output("p").output("q").output("r").output("s").build(&grid)?;
        self.time("eight inputs and four outputs", &grid, 12.0, || {
            kernel.run(&Vec::from_iter(&inputs), &mut outputs.each_mut())
        })?;
        outputs.iter().try_for_each(|output| verify(output, 0.0, |i| 2.0 * pattern(i)))?;

        let (x, y, mut a) = (&inputs[0], &mut outputs[0], 1.0);
        self.time("axpy", &grid, 3.0, || {
            a = -a;
            y.axpy(a, x)
        })?;
        verify(y, 0.0, |i| 2.0 * pattern(i))?;
        self.time("norm_max", &grid, 1.0, || x.norm_max().map(|norm| assert_eq!(norm, 250.0)))
    }

    /// Each row sums to 1, so a solve keeps a right-hand side that is the same along its column.
    fn columns(&self, axis: Axis, is_cyclic: bool) -> Result<()> {
        let grid = self.grid(&[256; 3])?;
        let (n, stride) = (grid.extent()[0], grid.extent()[0].pow(axis as u32));
        let of_cells = |value: &dyn Fn(usize) -> f64| {
            grid.upload(&(0..grid.cells()).map(value).collect::<Vec<_>>())
        };
        let level = |i: usize| i / stride % n;
        let of_column = |i: usize| pattern(i - level(i) * stride);
        let (lower, upper, mut values) =
            (of_cells(&|_| -1.0)?, of_cells(&|_| -1.0)?, of_cells(&of_column)?);
        let diagonal =
            of_cells(&|i| 3.0 - f64::from(!is_cyclic && [0, n - 1].contains(&level(i))))?;
        let (make, name): (fn(_, _) -> _, _) = match is_cyclic {
            true => (ColumnSolver::cyclic, "rings"),
            false => (ColumnSolver::new, "columns"),
        };
        let mut solver = make(&grid, axis)?;
        let solve = || solver.queue_solve([&lower, &diagonal, &upper], &mut values);
        self.time(&format!("{name} along {axis}"), &grid, 5.0, solve)?;
        solver.check_pivots()?;
        verify(&values, 1e7 * self.precision.epsilon().min(1e-7), of_column)
    }

    /// The same steps twice: whole, and with the solve timed alone.
    fn cavity(&self) -> Result<()> {
        let (grid, steps) = (self.grid(&[1024; 2])?, 1000);
        let [mut whole, mut parted] =
            [cavity::Cavity::new(grid.clone())?, cavity::Cavity::new(grid.clone())?];
        (0..steps).try_for_each(|_| whole.step().and_then(|()| parted.step()))?;
        let started = Instant::now();
        (0..steps).try_for_each(|_| whole.step())?;
        self.gpus.wait()?;
        let (step, mut solve, mut iterations) =
            (started.elapsed() / steps, std::time::Duration::ZERO, 0);
        for _ in 0..steps {
            parted.predict().and_then(|()| self.gpus.wait())?;
            let started = Instant::now();
            iterations += parted.solve()?.iterations;
            solve += started.elapsed() / steps;
            parted.correct()?;
        }
        let [u, v] = [whole.velocity[0].download()?, whole.velocity[1].download()?];
        let n = grid.extent()[0];
        let divergence = |i: usize| u[i + i / n + 1] - u[i + i / n] + v[i + n] - v[i];
        assert!((0..n * n).all(|i| divergence(i).abs() < 1e-5), "the flow has a divergence");
        verify(&parted.velocity[0], 1e-4, |i| u[i])?;
        let (ratio, iterations) =
            (step.div_duration_f64(solve), f64::from(iterations) / f64::from(steps));
        println!(
            "{:<9}the cavity, {grid}: a step takes {step:.3?}, and its solve of {iterations:.1} iterations {solve:.3?}: {ratio:.2} times",
            self.precision.to_string()
        );
        Ok(())
    }
}

fn main() -> Result<()> {
    let gpus = Gpus::best()?;
    println!("{}", gpus.adapters()[0]);
    for precision in [Precision::Double, Precision::Single, Precision::Emulated] {
        let bench = Bench { gpus: gpus.clone(), precision };
        bench.copies(&[8192; 2])?;
        bench.copies(&[400; 3])?;
        bench.kernels()?;
        bench.operators()?;
        Axis::ALL.into_iter().try_for_each(|axis| bench.columns(axis, false))?;
        bench.columns(Axis::Z, true)?;
        bench.cavity()?;
    }
    Ok(())
}
