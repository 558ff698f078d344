//! Kernels with their buffers bound, as a compute pass takes them.

use std::sync::Arc;

use crate::gpu::{Buffer, Pipeline};

/// One kernel on one device, with its buffers bound.
#[derive(Debug)]
pub(crate) struct Dispatch {
    pub(in crate::gpu) device: u64,
    pub(in crate::gpu) pipeline: Arc<Pipeline>,
    pub(in crate::gpu) bindings: wgpu::BindGroup,
    /// Keeps its storage buffers out of the cache. Uniforms are too small to get there.
    pub(in crate::gpu) _buffers: Vec<Buffer>,
    pub(in crate::gpu) groups: [u32; 2],
    pub(in crate::gpu) has_dynamic_uniform: bool,
}

/// The part of a command that goes into a compute pass. Each device takes its own dispatches from it.
#[derive(Debug, Clone)]
pub(in crate::gpu) enum Compute {
    Dispatches {
        dispatches: Arc<[Dispatch]>,
        side_by_side: bool,
        /// Where the kernels' dynamic uniform starts in its buffer.
        dynamic_offset: u32,
    },
    /// A caller's own dispatches, which only the tuner submits.
    Recorded(Recorder),
}

impl Compute {
    /// `device` is a device's id, here and below.
    pub fn runs_on(&self, device: u64) -> bool {
        matches!(self, Self::Recorded(_)) || self.dispatches_on(device).next().is_some()
    }

    pub fn dispatches_on(&self, device: u64) -> impl Iterator<Item = &Dispatch> {
        let dispatches = match self {
            Self::Dispatches { dispatches, .. } => &dispatches[..],
            Self::Recorded(_) => &[],
        };
        dispatches.iter().filter(move |dispatch| dispatch.device == device)
    }

    pub fn starts_pass(&self, device: u64) -> bool {
        matches!(self, Self::Dispatches { side_by_side: true, .. })
            && self.dispatches_on(device).nth(1).is_some()
    }
}

#[derive(Clone)]
pub(in crate::gpu) struct Recorder(pub Arc<dyn Fn(&mut wgpu::ComputePass<'_>) + Send + Sync>);

impl std::fmt::Debug for Recorder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a caller's dispatches")
    }
}
