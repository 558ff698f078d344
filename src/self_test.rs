//! A short test of a device against the CPU.

use serde::Serialize;

use crate::column::{self, ColumnSolver, Columns, Order};
use crate::solve::{self, agrees_with_twin};
use crate::{
    Axis, Boundary, CellKernel, Condition, Diffusion, Effort, Gpus, Grid, Method, Precision,
    Preconditioner, Result, Sides, Solver, SolverOptions, Stop, Tuner, transpose,
};

/// How one part of [`Gpus::self_test`] went.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// What was tested, such as `arithmetic` or `multigrid`.
    pub name: String,
    /// What went wrong, if anything did.
    pub fault: Option<String>,
}

impl Finding {
    /// For a test that says whether the device agreed with the CPU.
    fn of(name: &str, agrees: Result<bool>) -> Self {
        let differs = || "the answer differs from the CPU's".to_owned();
        Self::with_fault(name, agrees.map(|agrees| (!agrees).then(differs)))
    }

    fn with_fault(name: &str, fault: Result<Option<String>>) -> Self {
        Self { name: name.to_owned(), fault: fault.unwrap_or_else(|error| Some(error.to_string())) }
    }
}

impl Gpus {
    /// Compares the arithmetic, the sums, and the kernels of the solvers, columns, fields and transposes with the
    /// CPU's, on this process's first device. It blocks for some seconds, nearly all of them compiling.
    ///
    /// With FXC it leaves out `pow` and `sin` in emulated doubles, which would take minutes.
    pub fn self_test(&self, precision: Precision) -> Vec<Finding> {
        let gpus = self.first_alone();
        let grid = |extent: &[usize]| Ok(Grid::with_extent(&gpus, extent)?.precision(precision));
        let solver = |name, family, preconditioner, axes| {
            let grid: Result<Grid> = grid(&[300, 200, 2][..axes]);
            Finding::of(name, grid.and_then(|grid| agrees_with_twin(&grid, family, preconditioner)))
        };
        let column = |name, family: column::Family| {
            let columns = Columns::new(&gpus, 26, 1).map(|columns| columns.precision(precision));
            Finding::of(
                name,
                columns.and_then(|columns| {
                    family.agrees_with_twin(&columns, |count| (0..count.min(1)).collect())
                }),
            )
        };
        let systems = |order| column::Family::Tridiagonal { order, keeps_factors: false };
        let mut findings = vec![
            Finding::with_fault("arithmetic", gpus.first().arithmetic_fault(precision)),
            Finding::of("reductions", grid(&[301, 97]).and_then(|grid| has_accurate_sums(&grid))),
            solver("jacobi", solve::Family::Jacobi, Preconditioner::Diagonal, 2),
            solver("cg", solve::Family::Cg, Preconditioner::Block, 2),
            solver("chebyshev", solve::Family::Chebyshev, Preconditioner::None, 2),
            solver("multigrid", solve::Family::Multigrid, Preconditioner::None, 2),
            solver("multigrid in 3-D", solve::Family::Multigrid, Preconditioner::None, 3),
            Finding::of(
                "algebraic multigrid",
                grid(&[67, 45]).and_then(|grid| solve::solves_rough_problem(&grid)),
            ),
            Finding::of("a flow", grid(&[37, 21]).and_then(finds_a_boundary_layer)),
            column("coefficients", column::Family::Coefficients),
            column("acoustic", column::Family::Acoustic { is_masked: true }),
            column("tridiagonal by levels", systems(Order::LevelFastest)),
            column("tridiagonal by columns", systems(Order::ColumnFastest)),
            Finding::of("transposes", transpose::agrees_with_host(&gpus, |_| vec![0])),
            Finding::of(
                "a kernel and a column solve",
                grid(&[131, 9]).and_then(|grid| undoes_a_kernel(&grid)),
            ),
        ];
        if !(gpus.first().adapter.fxc && gpus.arithmetic(precision) == Precision::Emulated) {
            findings.push(Finding::of(
                "functions",
                grid(&[251]).and_then(|grid| has_accurate_functions(&grid)),
            ));
        }
        findings
    }
}

fn has_accurate_sums(grid: &Grid) -> Result<bool> {
    // The CPU's sums of these are exact.
    let values: Vec<_> =
        (0..grid.cells()).map(|cell| (cell * cell % 4093) as f64 / 4096.0).collect();
    let field = grid.upload(&values)?;
    let is_close =
        |got: f64, exact: f64| (got / exact - 1.0).abs() < 32.0 * grid.number_type().epsilon();
    Ok(is_close(field.sum()?, values.iter().sum())
        && is_close(field.dot(&field)?, values.iter().map(|x| x * x).sum()))
}

/// A kernel multiplies by a cyclic matrix, and the solve gives back its input.
fn undoes_a_kernel(grid: &Grid) -> Result<bool> {
    let wgsl =
        "fn update() -> Outputs { return Outputs(3.0 * u(0, 0) - u(0, -1) - u(0, 1), -1.0, 3.0); }";
    let kernel = CellKernel::new(wgsl).input("u", Boundary::Periodic);
    let mut kernel = kernel.output("product").output("ties").output("diagonal").build(grid)?;
    let values: Vec<_> = (0..grid.cells()).map(|cell| (cell * cell % 61) as f64 / 64.0).collect();
    let mut outputs = [grid.zeros()?, grid.zeros()?, grid.zeros()?];
    kernel.run(&[&grid.upload(&values)?], &mut outputs.each_mut())?;
    let [product, ties, diagonal] = &mut outputs;
    ColumnSolver::cyclic(grid, Axis::Y)?.solve([ties, diagonal, ties], product)?;
    let tolerance = 16.0 * grid.number_type().epsilon();
    Ok(product.download()?.iter().zip(values).all(|(got, value)| (got - value).abs() < tolerance))
}

/// The exponential flux is exact for u = exp(v·x), whatever the widths. A held column has that value too.
fn finds_a_boundary_layer(grid: Grid) -> Result<bool> {
    let [nx, ny, _] = grid.extent();
    let grid =
        grid.widths(Axis::X, (0..nx).map(|x| 0.01 * (1 + x % 3) as f64).collect::<Vec<_>>())?;
    let (v, length) = (5.0, grid.bounds()[0][1]);
    let exact = grid.centres(Axis::X).into_iter().map(|x| (v * (x - length)).exp());
    let (exact, first) = (exact.collect::<Vec<_>>().repeat(ny), (-v * length).exp());
    let mask: Vec<_> = (0..grid.cells()).map(|cell| cell % nx == nx / 2).collect();
    let sides = Sides::all(Condition::Neumann(0.0)).low(Axis::X, Condition::Dirichlet(first));
    let operator = Diffusion::new(&grid).velocity(Axis::X, v).held(&mask, &exact);
    let operator = operator.sides(sides.high(Axis::X, Condition::Dirichlet(1.0))).build()?;
    let (mut u, stop) = (grid.zeros()?, Stop::error(1e-4).max_iterations(30));
    let options = SolverOptions::new(Method::Auto).tuner(Tuner::new(Effort::Off));
    Solver::new(&operator, &options)?.solve(&grid.zeros()?, &mut u, stop)?;
    Ok(u.download()?.iter().zip(exact).all(|(u, exact)| (u - exact).abs() < 1e-3))
}

/// `pow` and `sin` lose most if a compiler rearranges their arithmetic.
fn has_accurate_functions(grid: &Grid) -> Result<bool> {
    let wgsl = "fn update() -> Outputs { return Outputs(pow(x(0), 10.0), sin(x(0))); }";
    let kernel = CellKernel::new(wgsl).input("x", Boundary::Neumann).output("power").output("sine");
    let values: Vec<_> = (1..=grid.cells()).map(|cell| (cell * cell) as f64 / 64.0).collect();
    let mut outputs = [grid.zeros()?, grid.zeros()?];
    kernel.build(grid)?.run(&[&grid.upload(&values)?], &mut outputs.each_mut())?;
    let exact = values.iter().map(|x| x.powf(10.0)).chain(values.iter().map(|x| x.sin()));
    let got = [outputs[0].download()?, outputs[1].download()?].concat();
    Ok(got
        .iter()
        .zip(exact)
        .all(|(got, exact)| (got / exact - 1.0).abs() < 5.0 * grid.number_type().epsilon()))
}
