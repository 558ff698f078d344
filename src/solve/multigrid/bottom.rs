//! The coarsest level, which is solved exactly in one dispatch.
//!
//! Coarser ones would join bodies that conduct well across the gaps between them, and each such body
//! would cost CG several iterations.

use super::hierarchy::Hierarchy;
use super::levels::BOTTOM_CELLS;
use crate::Result;
use crate::gpu::Command;
use crate::solve::kernels;

#[derive(Debug)]
pub(super) struct Bottom {
    /// It follows the forming of the level's weights.
    pub factor: Command,
    pub solve: Command,
}

impl Bottom {
    pub fn new(hierarchy: &Hierarchy) -> Result<Self> {
        let tier = &hierarchy.tiers[hierarchy.tiers.len() - 1];
        let entries = (BOTTOM_CELLS * BOTTOM_CELLS) as u64;
        let (mut factor, mut solve) = (Vec::new(), Vec::new());
        for own in tier.own(&hierarchy.grid) {
            let buffers = [
                ("level", &own.gpu.buffer_of(&own.record())?),
                ("columns", &own.gpu.buffer(4 * entries)?),
                ("rows", &own.gpu.buffer(4 * entries)?),
                ("scales", hierarchy.scales.on(own.device)),
                ("control", hierarchy.control.on(own.device)),
                ("weights", &tier.weights[own.local]),
                ("rhs", &tier.rhs[own.local]),
                ("x_out", &tier.correction()[own.local]),
            ];
            for (kernel, dispatches) in
                [(kernels::FACTOR, &mut factor), (kernels::BOTTOM, &mut solve)]
            {
                let shader = hierarchy.shader(kernel).constant("THREADS", BOTTOM_CELLS);
                dispatches.push(own.gpu.dispatch(
                    &*own.gpu.pipeline(&shader)?,
                    &buffers,
                    [1, 1],
                )?);
            }
        }
        Ok(Self { factor: Command::new(factor, entries), solve: Command::new(solve, entries / 16) })
    }
}
