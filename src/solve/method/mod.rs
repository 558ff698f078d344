//! The iterative methods, one to a file.

pub(super) mod cg;
mod chebyshev;
mod checked;
mod correct;
mod device_loop;
pub(super) mod jacobi;
mod multigrid;
mod opening;
mod ppcg;
mod trial;

use super::driver::{Algorithm, Workspace};
use super::multigrid::Settings;
use super::precondition::SingleSystem;
use super::tuning::Variant;
use super::{Cycle, Method, SolverOptions};
use crate::Result;

/// The method that `options` name, with `variant` of its main kernel.
pub(super) fn new(
    Workspace { system, residual, .. }: &Workspace,
    single: Option<SingleSystem>,
    options: &SolverOptions,
    variant: Variant,
) -> Result<Box<dyn Algorithm>> {
    let tiling = variant.tiling(system);
    let method: Box<dyn Algorithm> = match options.method {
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
            let tuner = options.tuner.clone().map(|tuner| (tuner, options.expected_solves));
            let settings = Settings {
                tuner,
                ..Settings::new(system, options.cycle, variant.marching(system))
            };
            Box::new(multigrid::MultigridCg::new(system, residual, settings, variant)?)
        }
    };
    let checks_itself = matches!(options.method, Method::Auto | Method::Multigrid)
        && options.cycle != Cycle::Geometric;
    if checks_itself || system.operator.diffusion().is_none() {
        return Ok(method);
    }
    Ok(Box::new(checked::Checked::new(method, system, residual, variant)?))
}
