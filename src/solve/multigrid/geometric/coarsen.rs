//! Forms a level's weights from those of the level above.

use bytemuck::{Pod, Zeroable};

use crate::Result;
use crate::gpu::{Command, Kernel, Shared, mirrors};
use crate::solve::multigrid::patches::{PatchRecord, corners};
use crate::solve::multigrid::smoothing::with_grading;
use crate::solve::multigrid::structured::{LevelBuffers, LocalPatch, Structured};

const COARSEN: Kernel = Kernel("solve/multigrid/geometric/coarsen");
const COARSENING_THREADS: u32 = 128;

/// Mirrors `Coarsening` in shaders/solve/multigrid/geometric/coarsen.wgsl.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Coarsening {
    fine: PatchRecord,
    coarse: PatchRecord,
    first: [i32; 4],
    extent: [i32; 4],
}
mirrors!(Coarsening, "Coarsening" in "solve/multigrid/geometric/coarsen": fine, coarse, first,
    extent);

pub(super) fn command(
    structured: &Structured,
    fine: &LevelBuffers,
    coarse: &LevelBuffers,
    grading: Option<&Shared>,
) -> Result<Command> {
    let shader =
        with_grading(structured.shader(COARSEN), grading).constant("THREADS", COARSENING_THREADS);
    let forms_any = |own: &LocalPatch<'_>| own.patch.forms.iter().all(|span| !span.is_empty());
    let dispatches = fine.own(&structured.grid).filter(forms_any).map(|own| {
        let (under, [first, end]) =
            (coarse.under(&structured.grid, own), corners(&own.patch.forms));
        let job = own.gpu.buffer_of(&Coarsening {
            fine: own.record(),
            coarse: under.record(),
            first: first.extend(0).into(),
            extent: (end - first).extend(0).into(),
        })?;
        let buffers = [
            ("job", &job),
            ("grading", grading.map_or(&job, |table| table.on(own.device))),
            ("scales", structured.scales.on(own.device)),
            ("fine_weights", &fine.weights[own.local]),
            ("coarse_weights", &coarse.weights[under.local]),
        ];
        let groups = ((end - first).element_product() as u32).div_ceil(COARSENING_THREADS);
        own.gpu.dispatch(&own.gpu.pipeline(&shader)?, &buffers, own.gpu.folded(groups))
    });
    Ok(Command::new(dispatches.collect::<Result<_>>()?, fine.cost()))
}
