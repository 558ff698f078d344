//! Host memory through which bytes reach a device and leave it, and the ring that keeps it for reuse.

use std::collections::VecDeque;
use std::sync::mpsc;

use wgpu::MapMode;

use crate::gpu::submission::Submission;

/// Bytes on their way to a device. They may be write-combined, and so cannot be read.
pub(crate) type Mapped<'a> = wgpu::WriteOnly<'a, [u8]>;

pub(in crate::gpu) type MapOutcome = Result<(), wgpu::BufferAsyncError>;

/// A buffer that the host and the device use in turn.
#[derive(Debug)]
pub(in crate::gpu) struct Staging {
    pub buffer: wgpu::Buffer,
    mode: MapMode,
    sender: mpsc::SyncSender<MapOutcome>,
    pub mapped: mpsc::Receiver<MapOutcome>,
    pub is_with_host: bool,
    /// The submission that hands the buffer back to the host, where that is known.
    pub submission: Option<Submission>,
}

impl Staging {
    /// A `buffer` that the host writes must have been mapped at its creation.
    pub fn new(buffer: wgpu::Buffer, mode: MapMode) -> Self {
        let (sender, mapped) = mpsc::sync_channel(1);
        Self {
            buffer,
            mode,
            sender,
            mapped,
            is_with_host: mode == MapMode::Write,
            submission: None,
        }
    }

    pub fn bytes(&self) -> u64 {
        self.buffer.size()
    }

    pub fn map_after(&self, encoder: &wgpu::CommandEncoder) {
        let sender = self.sender.clone();
        encoder.map_buffer_on_submit(&self.buffer, self.mode, .., move |result| {
            // Nobody listens if the solve was dropped meanwhile.
            sender.try_send(result).ok();
        });
    }
}

/// A device's staging buffers that no thread has in hand, the longest idle first.
#[derive(Debug, Default)]
pub(in crate::gpu) struct Ring {
    up: VecDeque<Staging>,
    down: VecDeque<Staging>,
}

impl Ring {
    pub fn towards(&mut self, mode: MapMode) -> &mut VecDeque<Staging> {
        if mode == MapMode::Write { &mut self.up } else { &mut self.down }
    }
}
