//! The coarsest level, which is solved exactly in one dispatch.
//!
//! Coarser ones would join bodies that conduct well across the gaps between them, and each such body
//! would cost CG several iterations.

use crate::Result;
use crate::gpu::Command;
use crate::gpu::Kernel;
use crate::solve::multigrid::hierarchy::Hierarchy;
use crate::solve::multigrid::levels::BOTTOM_CELLS;

const BOTTOM: Kernel = Kernel("solve/multigrid/geometric/bottom");
const FACTOR: Kernel = Kernel("solve/multigrid/geometric/factor");

#[derive(Debug)]
pub(in crate::solve) struct Bottom {
    /// It follows the forming of the level's weights.
    pub factor: Command,
    pub solve: Command,
}

impl Bottom {
    pub fn new(hierarchy: &Hierarchy) -> Result<Self> {
        let level = &hierarchy.levels[hierarchy.levels.len() - 1];
        let entries = (BOTTOM_CELLS * BOTTOM_CELLS) as u64;
        let (mut factor, mut solve) = (Vec::new(), Vec::new());
        for own in level.own(&hierarchy.grid) {
            let buffers = [
                ("level", &own.gpu.buffer_of(&own.record())?),
                ("columns", &own.gpu.buffer(4 * entries)?),
                ("rows", &own.gpu.buffer(4 * entries)?),
                ("scales", hierarchy.scales.on(own.device)),
                ("control", hierarchy.control.on(own.device)),
                ("weights", &level.weights[own.local]),
                ("rhs", &level.rhs[own.local]),
                ("x_out", &level.correction()[own.local]),
            ];
            for (kernel, dispatches) in [(FACTOR, &mut factor), (BOTTOM, &mut solve)] {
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
