//! Words in which kernels report faults, and which stay zero otherwise.

use crate::Result;
use crate::gpu::{Gpus, Readback, Shared};

#[derive(Debug)]
pub(crate) struct Flags {
    pub words: Shared,
    /// One for each device.
    readbacks: Vec<Readback>,
}

impl Flags {
    pub fn new(gpus: &Gpus, count: usize) -> Result<Self> {
        let bytes = 4 * count.max(1) as u64;
        Ok(Self { words: gpus.shared(bytes)?, readbacks: gpus.readbacks(bytes)? })
    }

    /// Waits for the queued kernels, and clears the words. Returns what they were on each of this process's devices.
    pub fn take(&mut self) -> Result<Vec<Vec<u32>>> {
        let bytes = self.words.on(0).bytes();
        for (device, readback) in self.readbacks.iter_mut().enumerate() {
            readback.request(self.words.on(device), 0..bytes)?;
        }
        let words = self
            .readbacks
            .iter_mut()
            .map(|readback| readback.receive(bytemuck::pod_collect_to_vec));
        let words: Vec<Vec<u32>> = words.collect::<Result<_>>()?;
        if words.iter().flatten().any(|&word| word != 0) {
            self.words.write(&vec![0; bytes as usize])?;
        }
        Ok(words)
    }
}
