//! A short test of a device against the CPU.

use serde::Serialize;

use crate::column::{self, Columns, Order};
use crate::solve::{self, agrees_with_twin};
use crate::{Gpus, Grid, Precision, Preconditioner, Result, transpose};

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
    /// Compares the arithmetic, the sums, and the kernels of the solvers, columns and transposes with the
    /// CPU's, on this process's first device. It blocks for some seconds, nearly all of them compiling.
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
        vec![
            Finding::with_fault("arithmetic", gpus.first().arithmetic_fault(precision)),
            Finding::of("reductions", grid(&[301, 97]).and_then(|grid| sums_rightly(&grid))),
            solver("jacobi", solve::Family::Jacobi, Preconditioner::Diagonal, 2),
            solver("cg", solve::Family::Cg, Preconditioner::Block, 2),
            solver("chebyshev", solve::Family::Chebyshev, Preconditioner::None, 2),
            solver("multigrid", solve::Family::Multigrid, Preconditioner::None, 2),
            solver("multigrid in 3-D", solve::Family::Multigrid, Preconditioner::None, 3),
            Finding::of(
                "algebraic multigrid",
                grid(&[67, 45]).and_then(|grid| solve::solves_rough_problem(&grid)),
            ),
            column("coefficients", column::Family::Coefficients),
            column("acoustic", column::Family::Acoustic { is_masked: true }),
            column("tridiagonal by levels", systems(Order::LevelFastest)),
            column("tridiagonal by columns", systems(Order::ColumnFastest)),
            Finding::of("transposes", transpose::agrees_with_host(&gpus, |_| vec![0])),
        ]
    }
}

fn sums_rightly(grid: &Grid) -> Result<bool> {
    // The CPU's sums of these are exact.
    let values: Vec<_> =
        (0..grid.cells()).map(|cell| (cell * cell % 4093) as f64 / 4096.0).collect();
    let field = grid.upload(&values)?;
    let is_close =
        |got: f64, exact: f64| (got / exact - 1.0).abs() < 32.0 * grid.number_type().epsilon();
    Ok(is_close(field.sum()?, values.iter().sum())
        && is_close(field.dot(&field)?, values.iter().map(|x| x * x).sum()))
}
