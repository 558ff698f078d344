//! The iterative methods, one to a file.

pub(super) mod cg;
mod chebyshev;
mod correct;
mod device_loop;
pub(super) mod jacobi;
mod multigrid;
mod opening;
mod ppcg;

use super::driver::{Algorithm, Workspace};
use super::precondition::SingleSystem;
use super::tuning::Variant;
use super::{Method, SolverOptions};
use crate::Result;

/// The method that `options` name, with `variant` of its main kernel.
pub(super) fn new(
    Workspace { system, residual, .. }: &Workspace,
    single: Option<SingleSystem>,
    options: &SolverOptions,
    variant: Variant,
) -> Result<Box<dyn Algorithm>> {
    let tiling = variant.tiling(system);
    Ok(match options.method {
        Method::Jacobi => Box::new(jacobi::Jacobi::new(system, tiling, system.grid().zeros()?)?),
        Method::Cg => {
            let vectors = cg::Vectors::new(residual, system.is_preconditioned())?;
            Box::new(cg::Cg::new(system, tiling, cg::Flavour::Plain, vectors)?)
        }
        Method::Chebyshev => {
            Box::new(chebyshev::Chebyshev::new(system, residual, single, variant)?)
        }
        Method::Ppcg => {
            Box::new(ppcg::Ppcg::new(system, residual, single, variant, options.inner_steps)?)
        }
        Method::Auto | Method::Multigrid => {
            Box::new(multigrid::MultigridCg::new(system, residual, options, variant)?)
        }
    })
}
