//! The iterative methods, one to a file.

mod bicgstab;
mod calibration;
pub(super) mod cg;
mod chebyshev;
mod checked;
mod correct;
mod device_loop;
pub(super) mod jacobi;
pub(super) mod krylov;
mod merged_cg;
mod mixed_cg;
mod multigrid;
mod opening;
mod outer;
mod ppcg;

use super::driver::{Algorithm, Workspace};
use super::multigrid::Settings;
use super::precondition::SingleSystem;
use super::variant::Variant;
use super::{Cycle, Method, SolverOptions};
use crate::Result;
use crate::gpu::PerKind;

/// The method that `options` name, with `variant` of its main kernel.
pub(super) fn new(
    Workspace { system, residual, .. }: &Workspace,
    single: Option<SingleSystem>,
    options: &SolverOptions,
    variant: PerKind<Variant>,
) -> Result<Box<dyn Algorithm>> {
    let tiling = variant.map(|it| it.tiling(system));
    let method: Box<dyn Algorithm> = match options.method {
        Method::Jacobi => Box::new(jacobi::Jacobi::new(system, tiling, system.grid().zeros()?)?),
        Method::Cg if system.gpus().sites().len() > 1 => {
            Box::new(merged_cg::MergedCg::new(system, tiling, residual)?)
        }
        Method::Cg => {
            let vectors = cg::Vectors::new(residual, system.is_preconditioned())?;
            Box::new(cg::Cg::new(system, tiling, cg::CgKind::Plain, vectors)?)
        }
        Method::Chebyshev => {
            Box::new(chebyshev::Chebyshev::new(system, residual, single, variant)?)
        }
        Method::Ppcg => {
            Box::new(ppcg::Ppcg::new(system, residual, single, variant, options.inner_steps)?)
        }
        Method::Bicgstab if system.operator.approximation().is_none() => {
            Box::new(bicgstab::Bicgstab::new(system, residual, tiling, false)?)
        }
        Method::Auto | Method::Multigrid | Method::Bicgstab => {
            let tuner = options.tuner.clone().map(|tuner| (tuner, options.expected_solves));
            let settings = Settings {
                tuner,
                ..Settings::new(system, options.cycle, variant.map(|it| it.marching(system)))
            };
            let prefers_bicgstab = options.method == Method::Bicgstab;
            Box::new(multigrid::MultigridKrylov::new(
                system,
                residual,
                settings,
                tiling,
                prefers_bicgstab,
            )?)
        }
    };
    let checks_itself =
        options.method.has_cycle_on(&system.operator) && options.cycle != Cycle::Geometric;
    if checks_itself || system.operator.diffusion().is_none() {
        return Ok(method);
    }
    Ok(Box::new(checked::Checked::new(method, system, residual, variant)?))
}
