//! The finest level, which both cycles share: the operator's weights in f32, and the right-hand side.

use glam::IVec3;

use super::levels::Level;
use super::patches::Distribution;
use super::structured::{LevelBuffers, Scales, Structured};
use crate::Result;
use crate::gpu::{Buffer, Kernel, Program};
use crate::grid::{Bind, Reduction, Sweep, Tiling, Totals};
use crate::solve::Operator;

const FINEST: Kernel = Kernel("solve/multigrid/finest");
const FINEST_FLOW: Kernel = Kernel("solve/multigrid/finest_flow");
const CHANGE: Kernel = Kernel("solve/multigrid/change");

#[derive(Debug)]
pub(in crate::solve) struct Finest {
    pub(super) structured: Structured,
    pub(super) buffers: LevelBuffers,
    /// Each subdomain's `Patch`.
    pub(super) records: Vec<Buffer>,
    take_weights: Sweep,
    weight_exchange: Program,
    pub(super) take_residual: Sweep,
}

impl Finest {
    /// A smoothing pass makes `stages` Jacobi steps.
    pub(super) fn new(
        structured: Structured,
        distribution: Distribution,
        stages: usize,
    ) -> Result<Self> {
        let grid = &structured.grid;
        // The last pass writes to a field.
        let x_buffers = 2 - usize::from(distribution.level.steps == stages);
        let buffers = structured.allocate(distribution, x_buffers)?;
        let taking = |kernel, entry| {
            Sweep::new(grid, structured.shader(kernel).entry(entry), Tiling::default_for(grid))
        };
        let records = buffers.own(grid).map(|own| own.gpu.buffer_of(&own.record()));
        Ok(Self {
            records: records.collect::<Result<_>>()?,
            take_weights: taking(
                if structured.is_symmetric { FINEST } else { FINEST_FLOW },
                "take_weights",
            )?,
            weight_exchange: structured.weight_exchange(&buffers)?,
            take_residual: taking(FINEST, "take_residual")?,
            structured,
            buffers,
        })
    }

    /// Queues the rounding of the operator's weights. It allocates nothing.
    pub fn take_weights(&self, operator: &Operator) -> Result<()> {
        let Structured { grid, scales, .. } = &self.structured;
        let (root, number) = (operator.root_of_scale(), |value| grid.number_type().number(value));
        let shift = (operator.uniform_shift().unwrap_or_default() * root * root) as f32;
        let robin = operator.diffusion().map_or([[false; 2]; 3], |form| form.sides().robin);
        let robin_sides =
            robin.as_flattened().iter().rev().fold(0, |bits, &is| 2 * bits + u32::from(is));
        // Whatever multiple of the correction CG is given, it takes the same step. This one keeps p·Ap near 1.
        let (weight, output) = (number(root * root), number(root));
        scales.write(bytemuck::bytes_of(&Scales {
            weight,
            output,
            shift,
            robin_sides,
            unused: [0; 2],
        }))?;
        let bindings =
            [operator.bindings(&[]), self.bindings("output", &self.buffers.weights)].concat();
        grid.gpus().submit(self.take_weights.bind(&bindings)?.iter().chain(&self.weight_exchange))
    }

    /// The most that a weight of `operator` has grown, and shrunk, against the one that was taken. A uniform
    /// shift is left out.
    pub(super) fn weight_change(&self, operator: &Operator) -> Result<[f64; 2]> {
        let bindings =
            [operator.bindings(&[]), self.bindings("taken", &self.buffers.weights)].concat();
        Totals::once(operator.grid(), self.structured.shader(CHANGE), Reduction::Maxima, &bindings)
    }

    /// This level with two steps each way, and as its next level the same cells again. Restricting to that
    /// stores the residual.
    pub(super) fn uncoarsened(&self, residual: &[Buffer], lower_bound: f64) -> [LevelBuffers; 2] {
        let (mut fine, smoother) = (self.buffers.clone(), self.structured.smoother(lower_bound));
        let Distribution { level, patches, .. } = &mut fine.distribution;
        *level = Level { merged: IVec3::ZERO, steps: 2, smoother, graded_axes: None, ..*level };
        for (patch, part) in patches.iter_mut().zip(&self.structured.grid.partition().parts) {
            let (first, extent) = (part.offset.as_ivec3(), part.layout.extent.as_ivec3());
            patch.forms = [0, 1, 2].map(|axis| first[axis]..first[axis] + extent[axis]);
        }
        let same =
            LevelBuffers { rhs: residual.to_vec(), x: vec![fine.rhs.clone()], ..fine.clone() };
        [fine, same]
    }

    pub(super) fn bindings<'a>(
        &'a self,
        name: &'a str,
        buffers: &'a [Buffer],
    ) -> Vec<(&'a str, Bind<'a>)> {
        vec![
            ("finest", Bind::Parts(&self.records)),
            ("scales", (&self.structured.scales).into()),
            ("control", (&self.structured.control).into()),
            (name, Bind::Parts(buffers)),
        ]
    }
}
