//! Where kernels report bad pivots.

use super::Columns;
use crate::gpu::{Readback, Shared};
use crate::{Error, Result};

#[derive(Debug)]
pub(super) struct Faults {
    /// What shaders/column/tridiagonal.wgsl describes.
    pub reports: Shared,
    /// One for each device.
    readbacks: Vec<Readback>,
}

impl Faults {
    pub fn new(columns: &Columns) -> Result<Self> {
        let (gpus, bytes) = (&columns.gpus, 4 * columns.chunks().count().max(1) as u64);
        Ok(Self { reports: gpus.shared(bytes)?, readbacks: gpus.readbacks(bytes)? })
    }

    /// Waits for the queued kernels, and takes their first report.
    pub fn take(&mut self, columns: &Columns) -> Result<()> {
        let bytes = self.reports.on(0).bytes();
        let mut faults = Vec::<Vec<u32>>::new();
        for (device, readback) in self.readbacks.iter_mut().enumerate() {
            readback.request(self.reports.on(device), 0..bytes)?;
            faults.push(readback.receive(bytemuck::pod_collect_to_vec)?);
        }
        let chunks = columns.chunks().enumerate();
        let mut reports = chunks.map(|(index, chunk)| (faults[chunk.device][index], chunk));
        let Some((fault, chunk)) = reports.find(|&(fault, _)| fault != 0) else { return Ok(()) };
        self.reports.write(&vec![0; bytes as usize])?;
        let place = !fault as usize;
        Err(Error::BadPivot { column: chunk.cells.start + place / 1024, level: place % 1024 })
    }
}
