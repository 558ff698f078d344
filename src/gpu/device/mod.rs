//! Adapters and open devices: their allocations, pipelines, submissions, errors and bounded waits.

pub(super) mod adapter;
pub(super) mod allocate;
pub(super) mod capacity;
pub(super) mod compiler;
pub(super) mod discovery;
pub(super) mod dispatch;
pub(super) mod gpu;
pub(super) mod gpus;
pub(super) mod per_kind;
pub(super) mod pipelines;
pub(super) mod queue;
pub(super) mod ranks;
pub(super) mod recording;
pub(super) mod stamp;
pub(super) mod threads;
