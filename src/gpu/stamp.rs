//! Proof that a device has done its work. Metal reports work that failed as finished.
//!
//! Every pass ends by adding one to a counter on the device, and every read-back brings that counter along.
//! Once it is behind the host's count it stays behind, as nothing on that device can be trusted again.

use std::sync::atomic::{AtomicU32, Ordering};

use super::{Buffer, Dispatch, Gpu, Kernel, Precision, wgsl};
use crate::{Error, Result};

const STAMP: Kernel = Kernel { name: "stamp", source: wgsl!("gpu/stamp") };
pub(super) const STAMP_BYTES: u64 = 4;

#[derive(Debug)]
pub(super) struct Stamp {
    pub counter: Buffer,
    pub increment: Dispatch,
    /// The passes that the queue has taken. Another thread's may be there before they are counted here.
    submitted: AtomicU32,
    /// The pass that will be left out, counted down.
    #[cfg(test)]
    pub passes_until_drop: std::sync::atomic::AtomicI64,
}

impl Stamp {
    pub fn submitted(&self) -> u32 {
        self.submitted.load(Ordering::Acquire)
    }

    pub fn count(&self, passes: u32) {
        self.submitted.fetch_add(passes, Ordering::AcqRel);
    }
}

impl Gpu {
    pub(super) fn stamp(&self) -> Result<&Stamp> {
        if let Some(stamp) = self.stamp.get() {
            return Ok(stamp);
        }
        let usage = wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC;
        let counter = Buffer::new(self.raw_buffer(16, usage, false)?, None);
        let pipeline = self.pipeline(&STAMP.shader(Precision::Single))?;
        let increment = self.dispatch(&pipeline, &[("passes", &counter)], [1, 1])?;
        Ok(self.stamp.get_or_init(|| Stamp {
            counter,
            increment,
            submitted: AtomicU32::new(0),
            #[cfg(test)]
            passes_until_drop: (-1).into(),
        }))
    }

    /// `read` is the counter after a submission, and `least` the passes known to come before that.
    pub(super) fn check_stamp(&self, read: &[u8], least: u32) -> Result<()> {
        // The counts wrap round.
        if bytemuck::pod_read_unaligned::<u32>(read).wrapping_sub(least).cast_signed() < 0 {
            return Err(self.failed(Error::Device("it dropped work that it was given".to_owned())));
        }
        Ok(())
    }
}
