//! The handle by which submitted work is awaited.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

/// Work that has been handed to a device.
#[derive(Debug, Clone)]
pub(crate) struct Submission {
    pub(in crate::gpu) index: wgpu::SubmissionIndex,
    pub(in crate::gpu) is_done: Arc<AtomicBool>,
    /// The count of passes that the device's stamp must show once this work is done.
    pub(in crate::gpu) passes: u32,
}
