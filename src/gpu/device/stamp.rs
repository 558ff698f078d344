//! Proof that a device has done its work. Metal reports work that failed as finished.
//!
//! Every pass ends by adding one to a counter on the device, and every read-back brings that counter along.
//! Once it is behind the host's count it stays behind, as nothing on that device can be trusted again.
//! A counter that is ahead is stale memory, which a device that drops its copies hands back.

use std::sync::atomic::{AtomicU32, Ordering};

use crate::gpu::{Buffer, Dispatch};

pub(in crate::gpu) const STAMP_BYTES: u64 = 4;

#[derive(Debug)]
pub(in crate::gpu) struct Stamp {
    pub counter: Buffer,
    increment: Dispatch,
    /// The passes that the queue has taken. Another thread's may be there before they are counted here.
    submitted: AtomicU32,
    /// The passes that are there or on their way, which the counter cannot exceed.
    recorded: AtomicU32,
    /// The pass that will be left out, counted down.
    #[cfg(test)]
    pub passes_until_drop: std::sync::atomic::AtomicI64,
}

impl Stamp {
    pub fn new(counter: Buffer, increment: Dispatch) -> Self {
        Self {
            counter,
            increment,
            submitted: AtomicU32::new(0),
            recorded: AtomicU32::new(0),
            #[cfg(test)]
            passes_until_drop: (-1).into(),
        }
    }

    /// Counts one more pass as recorded, and gives the dispatch that must end it.
    pub fn increment(&self) -> &Dispatch {
        self.recorded.fetch_add(1, Ordering::AcqRel);
        &self.increment
    }

    pub fn recorded(&self) -> u32 {
        self.recorded.load(Ordering::Acquire)
    }

    pub fn submitted(&self) -> u32 {
        self.submitted.load(Ordering::Acquire)
    }

    pub fn count(&self, passes: u32) {
        self.submitted.fetch_add(passes, Ordering::AcqRel);
    }
}

#[cfg(test)]
mod tests {
    use crate::{Diffusion, Error, Gpus, Grid};

    #[test]
    fn stale_memory_is_the_fault_of_the_device_and_not_of_the_input() {
        for stale in [0, 1000, 0x3f80_0000, 0x7fff_ffff, 0x8000_0000, u32::MAX - 1000] {
            let gpus = Gpus::best().unwrap();
            let (gpu, grid) = (gpus.first(), Grid::new(&gpus, [5, 4]).unwrap());
            let conductivity = grid.upload(&[1.0; 20]).unwrap();
            conductivity.download().unwrap();
            let counter = &gpu.stamp().unwrap().counter;
            gpu.write(counter, 0, bytemuck::bytes_of::<u32>(&stale)).unwrap();
            let built = Diffusion::new(&grid).conductivity(&conductivity).shift(1.0).build();
            assert!(
                matches!(&built, Err(Error::Device(why)) if why.contains("dropped")),
                "{built:?}"
            );
        }
    }
}
