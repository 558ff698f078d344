//! Moves fields between host and device, a few megabytes of rows at a time.

use std::ops::Range;

use super::{Field, Part};
use crate::Result;
use crate::gpu::{Readback, TRANSFER_BYTES, Uploader};

/// Whole rows that lie together in a buffer.
struct Chunk {
    rows: Range<u64>,
    bytes: Range<usize>,
}

impl Part {
    fn chunks(&self, value_bytes: usize) -> Vec<Chunk> {
        let layout = &self.layout;
        let per_chunk = (TRANSFER_BYTES / value_bytes / layout.pitch as usize).max(1);
        let chunk = |first: u64| {
            let end = (first + per_chunk as u64).min(layout.rows());
            let last_cell = layout.row_start(end - 1) + layout.extent.x as usize;
            let bytes = layout.row_start(first) * value_bytes..last_cell * value_bytes;
            Chunk { rows: first..end, bytes }
        };
        (0..layout.rows()).step_by(per_chunk).map(chunk).collect()
    }

    /// Each row's first cell in the grid, and its bytes within the chunk.
    fn rows_of(
        &self,
        chunk: &Chunk,
        value_bytes: usize,
    ) -> impl Iterator<Item = ([usize; 3], Range<usize>)> {
        let extent = self.layout.extent;
        chunk.rows.clone().map(move |row| {
            let cell = self.offset + glam::u64vec3(0, row % extent.y, row / extent.y);
            let start = self.layout.row_start(row) * value_bytes - chunk.bytes.start;
            (cell.to_array().map(|at| at as usize), start..start + extent.x as usize * value_bytes)
        })
    }
}

impl Field {
    /// Replaces the values a piece of a row at a time, so that the host need not hold them all.
    ///
    /// `fill` gets the (x, y, z) of a piece's first cell, and must set the whole piece.
    ///
    /// # Errors
    /// If the device fails.
    pub fn write_rows(&mut self, mut fill: impl FnMut([usize; 3], &mut [f64])) -> Result<()> {
        let precision = self.grid().precision;
        let mut bytes = Vec::new();
        for (part, buffer) in self.grid().parts.iter().zip(&self.buffers) {
            let mut values = vec![0.0; part.layout.extent.x as usize];
            let mut uploader = Uploader::new(&part.gpu);
            for chunk in part.chunks(precision.bytes()) {
                bytes.clear();
                bytes.resize(chunk.bytes.len(), 0);
                for (cell, row) in part.rows_of(&chunk, precision.bytes()) {
                    fill(cell, &mut values);
                    precision.encode(&values, &mut bytes[row]);
                }
                uploader.write(buffer, chunk.bytes.start as u64, &bytes)?;
            }
        }
        Ok(())
    }

    /// Shows each row to `read`, with its first cell, as the device stores it.
    pub(super) fn read_rows(&self, mut read: impl FnMut([usize; 3], &[u8])) -> Result<()> {
        let value_bytes = self.grid().precision.bytes();
        for (part, buffer) in self.grid().parts.iter().zip(&self.buffers) {
            let chunks = part.chunks(value_bytes);
            let largest = chunks.iter().map(|chunk| chunk.bytes.len()).max().unwrap_or_default();
            let mut readback = Readback::new(&part.gpu, largest as u64)?;
            for chunk in &chunks {
                readback.request([], buffer, chunk.bytes.start as u64..chunk.bytes.end as u64)?;
                readback.receive(|bytes| {
                    part.rows_of(chunk, value_bytes)
                        .for_each(|(cell, row)| read(cell, &bytes[row]));
                })?;
            }
        }
        Ok(())
    }
}
