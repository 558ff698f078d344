//! Work as a list of dispatches, built once and submitted often.

use std::sync::Arc;

use crate::gpu::device::dispatch::{Compute, Recorder};
use crate::gpu::{Dispatch, Transfer};

/// Some 10 µs of a GPU's work.
const WORTH_OVERLAPPING: u64 = 1 << 18;

/// Commands that run in order.
pub(crate) type Program = Vec<Command>;

/// `first` and then `second`, but with the first transfer of each posted before either lands. What `second` does
/// before its first landing may not need what `first` does after its own.
pub(crate) fn sharing_a_round_trip(first: &[Command], second: &[Command]) -> Program {
    let landing = |program: &[Command]| program.iter().position(Command::is_landing);
    let (first, second) = (
        first.split_at(landing(first).unwrap_or(first.len())),
        second.split_at(landing(second).unwrap_or(0)),
    );
    [first.0, second.0, first.1, second.1].concat()
}

/// One stage of the work, on all of this process's devices.
///
/// Every rank has the same commands with the same costs, though their dispatches differ. So all cut a
/// program at the same places, and none waits for a message that another never sends.
#[derive(Debug, Clone)]
pub(crate) struct Command {
    pub(super) action: Action,
    /// Roughly the cells that a device updates, by which submissions are sized.
    pub cost: u64,
}

#[derive(Debug, Clone)]
pub(super) enum Action {
    Compute(Compute),
    Post(Arc<Transfer>),
    Land(Arc<Transfer>),
}

impl Command {
    /// Each device runs its own dispatches, in order.
    pub fn new(dispatches: Vec<Dispatch>, cost: u64) -> Self {
        Self::dispatching(dispatches, false, cost)
    }

    /// For long dispatches that write to different buffers. They start a pass, where wgpu puts no
    /// barrier before a buffer's first use, so a device can run them all at once.
    pub fn side_by_side(dispatches: Vec<Dispatch>, cost: u64) -> Self {
        Self::dispatching(dispatches, true, cost)
    }

    fn dispatching(dispatches: Vec<Dispatch>, side_by_side: bool, cost: u64) -> Self {
        let compute =
            Compute::Dispatches { dispatches: dispatches.into(), side_by_side, dynamic_offset: 0 };
        Self { action: Action::Compute(compute), cost }
    }

    pub fn recorded(record: impl Fn(&mut wgpu::ComputePass<'_>) + Send + Sync + 'static) -> Self {
        Self { action: Action::Compute(Compute::Recorded(Recorder(Arc::new(record)))), cost: 0 }
    }

    /// This command with its kernels' dynamic uniform at `offset`.
    pub fn with_dynamic_offset(&self, offset: u32) -> Self {
        let mut command = self.clone();
        if let Action::Compute(Compute::Dispatches { dynamic_offset, .. }) = &mut command.action {
            *dynamic_offset = offset;
        }
        command
    }

    /// `None` for a transfer.
    pub(super) fn compute(&self) -> Option<&Compute> {
        match &self.action {
            Action::Compute(compute) => Some(compute),
            Action::Post(_) | Action::Land(_) => None,
        }
    }

    pub fn is_transfer(&self) -> bool {
        matches!(self.action, Action::Post(_) | Action::Land(_))
    }

    pub fn is_post(&self) -> bool {
        matches!(self.action, Action::Post(_))
    }

    pub fn is_landing(&self) -> bool {
        matches!(self.action, Action::Land(_))
    }

    /// Whether it lands the broadcast that makes unlike devices agree. Until then their scalars may differ.
    pub fn lands_broadcast(&self) -> bool {
        matches!(&self.action, Action::Land(transfer) if transfer.is_broadcast)
    }

    /// Whether it is worth a submission of its own, to run while the host passes messages on.
    pub fn is_worth_overlapping(&self) -> bool {
        self.cost >= WORTH_OVERLAPPING
    }
}

impl Transfer {
    /// Sends the outboxes on their way. It does not wait.
    pub fn post(self: &Arc<Self>) -> Command {
        Command { action: Action::Post(self.clone()), cost: 0 }
    }

    /// Waits for the messages, and fills the inboxes. The commands since the post must not use the inboxes.
    pub fn land(self: &Arc<Self>) -> Command {
        Command { action: Action::Land(self.clone()), cost: 0 }
    }
}
