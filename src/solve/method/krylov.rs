//! What the forms of CG and BiCGStab share.

use crate::Result;
use crate::array::Field;
use crate::exchange::Exchange;
use crate::gpu::{Kernel, Number, PerKind, Precision, Program, Readback, Shader, Shared};
use crate::grid::{Bind, Reduction, Sweep, Tiling};
use crate::solve::Apply;
use crate::solve::driver::Stage;
use crate::solve::system::System;

const FINAL_UPDATE: Kernel = Kernel("solve/method/final_update");
/// The iterations whose α and β are kept for the Lanczos estimate.
const HISTORY: u64 = 4096;

/// A sweep, and the commands that turn its sums into scalars.
#[derive(Debug)]
pub(super) struct ReducingSweep {
    pub sweep: Sweep,
    pub finish: Program,
}

impl ReducingSweep {
    /// `sums` counts the sweep's sums. The kernel of the `scalars` may also name the buffers of `more`.
    pub fn new(
        system: &System,
        shader: Shader,
        tiling: PerKind<Tiling>,
        sums: u32,
        scalars: Shader,
        more: &[(&str, &Shared)],
    ) -> Result<Self> {
        let sweep = Sweep::reducing(system.grid(), shader, tiling, Reduction::Sums(sums))?;
        Ok(Self { finish: system.finish(&sweep, scalars, more)?, sweep })
    }

    /// The halos travel with the sums.
    pub fn program(&self, bindings: &[(&str, Bind<'_>)], halos: Exchange) -> Result<Program> {
        Ok([self.sweep.bind(bindings)?, halos.around(self.finish.clone())].concat())
    }
}

/// Each of CG's α and β, in shaders/solve/method/history.wgsl.
#[derive(Debug)]
pub(in crate::solve) struct History {
    pub pairs: Shared,
    readback: Readback,
}

impl History {
    pub fn new(system: &System) -> Result<Self> {
        let bytes = HISTORY * size_of::<[Number; 2]>() as u64;
        Ok(Self {
            pairs: system.gpus().shared(bytes)?,
            readback: Readback::new(system.gpus().first(), bytes)?,
        })
    }

    /// The (α, β) of the first `iterations`, or of as many as are kept.
    pub fn read(&mut self, system: &System, iterations: u32) -> Result<Vec<(f64, f64)>> {
        let kept = self.pairs.on(0);
        let bytes = kept.bytes().min(u64::from(iterations) * size_of::<[Number; 2]>() as u64);
        let pairs = system.gpus().lead_decides(|| {
            self.readback.request(kept, 0..bytes)?;
            self.readback.receive(bytemuck::pod_collect_to_vec::<u8, [Number; 2]>)
        })?;
        let value = |number| system.precision().value(number);
        Ok(pairs.into_iter().map(|pair| pair.map(value).into()).collect())
    }
}

/// Adds the last direction to u, where CG does that only in every second iteration.
#[derive(Debug)]
pub(super) struct FinalUpdate(Sweep);

impl FinalUpdate {
    /// The direction has this `precision`, and is this `plane` of its field.
    pub fn new(system: &System, precision: Precision, plane: usize) -> Result<Self> {
        let shader = system.with_vector(FINAL_UPDATE, precision).constant("PLANE", plane);
        Sweep::new(system.grid(), shader, system.default_tiling()).map(Self)
    }

    pub fn program(&self, stage: &Stage<'_>, pending: Option<&Field>) -> Result<Program> {
        let Some(direction) = pending else { return Ok(Program::new()) };
        stage
            .system
            .bind(&self.0, &[("direction", direction), ("solution", &stage.problem.solution)])
    }
}

/// What flexible CG or BiCGStab is preconditioned by.
#[derive(Clone, Copy, Default)]
pub(in crate::solve) struct AppliedPreconditioner<'a> {
    /// The map for the first residual, unless z is there already.
    pub first: Option<&'a dyn Apply>,
    pub later: Option<&'a dyn Apply>,
    /// What a sweep needs to round its output for `later`.
    pub rhs_bindings: &'a [(&'a str, Bind<'a>)],
}

/// Lets a sweep round its output for a multigrid cycle, or not.
pub(super) fn with_rounding(shader: Shader, for_cycle: bool) -> Shader {
    match for_cycle {
        // The residual's coordinates in a patch never wrap round.
        true => shader.import("solve/multigrid/round_residual").constant("PERIODIC", "vec3(false)"),
        false => shader.import("solve/method/no_rounding"),
    }
}
