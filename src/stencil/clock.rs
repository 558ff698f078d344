//! The time step and the stop flag, which live on the devices for a batch of steps.

use bytemuck::{Pod, Zeroable};

use crate::gpu::{Number, mirrors};

/// A dt limit that limits nothing.
pub(super) const NO_LIMIT: f64 = 1e30;

/// The faults, each worse than the last. All but the first stop a batch.
pub(super) const NEGATIVE: u32 = 1;
pub(super) const NOT_FINITE: u32 = 3;
pub(super) const OVERREACH: u32 = 4;

/// Mirrors `Clock` in shaders/stencil/clock.wgsl. The host sets it afresh for each batch of steps, so
/// that single precision only ever adds up a few of them.
#[derive(Debug, Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Clock {
    pub steps: u32,
    pub fault: u32,
    /// Steps that are queued past a stop change nothing.
    pub is_stopped: u32,
    /// Whether each step takes `limit` as its dt.
    pub is_adaptive: u32,
    /// The length of the next step.
    pub dt: Number,
    pub start_time: Number,
    pub elapsed: Number,
    /// An adaptive batch stops before a step that would bring `elapsed` this far.
    pub span: Number,
    pub safety: Number,
    /// The least of the cells' limits, times `safety`.
    pub limit: Number,
}
mirrors!(Clock, "Clock" in "stencil/clock": steps, fault, is_stopped, is_adaptive, dt, start_time,
    elapsed, span, safety, limit);

impl Clock {
    pub fn read(bytes: &[u8]) -> Self {
        bytemuck::pod_read_unaligned(&bytes[..size_of::<Self>()])
    }
}
