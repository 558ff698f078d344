//! The commands that move an array from one set of pencils to another.

use super::shape::{Orientation, Shape};
use crate::array::Store;
use crate::exchange::boxes::BoxMove;
use crate::exchange::copy_plan::Planner;
use crate::exchange::mover::Mover;
use crate::exchange::tiles;
use crate::gpu::{Gpus, Program};
use crate::{Result, Tuner};

/// Copies one [`PencilArray`](super::PencilArray) to another, as often as it is asked. It keeps both alive.
#[derive(Debug)]
pub struct Transpose {
    gpus: Gpus,
    pub(super) program: Program,
    mover: Mover,
    /// Kept because the commands use their buffers.
    _arrays: [Store; 2],
}

impl Transpose {
    pub(super) fn new(
        shape: &Shape,
        tuner: &Tuner,
        [from, to]: [&Orientation; 2],
        [source, destination]: [&Store; 2],
    ) -> Result<Self> {
        let (gpus, from, to) = (&shape.gpus, from.arrangement(), to.arrangement());
        let local =
            from.blocks.iter().zip(&to.blocks).filter_map(|(from, to)| BoxMove::between(from, to));
        let largest = local.max_by_key(BoxMove::len).expect("both last pencils have the last cell");
        let mover = tiles::choose(gpus, tuner, &largest, shape.element_bytes)?;
        let (schedule, mailbox_len) = (shape.split.schedule, shape.mailbox_len());
        let plan = Planner { gpus, movers: [mover; 2], schedule, mailbox_len }.plan(&from, &to)?;
        let program = plan.bind([&source.buffers, &destination.buffers])?;
        Ok(Self {
            gpus: gpus.clone(),
            program,
            mover,
            _arrays: [source.clone(), destination.clone()],
        })
    }

    /// Fills the destination's own cells, and leaves its ghost cells and the source as they are. All ranks
    /// call it. It blocks only while messages travel: work that is queued afterwards sees the result.
    ///
    /// # Errors
    /// If a device or a rank fails.
    pub fn run(&mut self) -> Result<()> {
        self.gpus.enqueue(&self.program)
    }

    /// Describes the kernel's tile, for people to read.
    pub fn variant(&self) -> String {
        self.mover.tile.to_string()
    }
}
