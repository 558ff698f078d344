//! Moves arrays between hosts and devices, a few megabytes of rows at a time.

use std::ops::Range;

use super::Store;
use crate::Result;
use crate::gpu::{Buffer, Gpu, Readback, TRANSFER_BYTES, Uploader};
use crate::grid::Part;

/// The ranks whose hosts take part in a transfer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Host {
    /// Each, for its own subdomains.
    Owner,
    /// Rank 0, for all subdomains.
    Lead,
    /// Each, for all subdomains. Only reading can do this.
    Every,
}

/// Whole rows that lie together in a plane.
struct Chunk {
    rows: Range<usize>,
    bytes: Range<usize>,
}

impl Part {
    fn chunks(&self, element_bytes: usize) -> Vec<Chunk> {
        let layout = &self.layout;
        // Ghost rows lie between the rows of two slices.
        let row_bytes = element_bytes * (layout.slice as usize).div_ceil(layout.extent.y);
        let per_chunk = (TRANSFER_BYTES / row_bytes).max(1);
        let chunk = |first: usize| {
            let end = (first + per_chunk).min(layout.rows());
            let last_cell = layout.row_start(end - 1) + layout.extent.x;
            let bytes = layout.row_start(first) * element_bytes..last_cell * element_bytes;
            Chunk { rows: first..end, bytes }
        };
        (0..layout.rows()).step_by(per_chunk).map(chunk).collect()
    }

    /// Each row's first cell in the grid, and its bytes within the chunk.
    fn rows_of(
        &self,
        chunk: &Chunk,
        element_bytes: usize,
    ) -> impl Iterator<Item = ([usize; 3], Range<usize>)> {
        let extent = self.layout.extent;
        chunk.rows.clone().map(move |row| {
            let cell = self.offset + glam::usizevec3(0, row % extent.y, row / extent.y);
            let start = self.layout.row_start(row) * element_bytes - chunk.bytes.start;
            (cell.into(), start..start + extent.x * element_bytes)
        })
    }

    /// Where a chunk of `plane` lies in the buffer.
    fn place_of(&self, chunk: &Chunk, plane: usize, element_bytes: usize) -> Range<u64> {
        let start = self.layout.len as usize * plane * element_bytes + chunk.bytes.start;
        start as u64..(start + chunk.bytes.len()) as u64
    }
}

impl Store {
    /// Every rank's subdomains that have cells, each with its rank, and its device and buffer if they are ours.
    fn holders(
        &self,
    ) -> impl Iterator<Item = (&Part, usize, Option<(&std::sync::Arc<Gpu>, &Buffer)>)> {
        let (gpus, partition) = (self.grid.gpus(), self.grid.partition());
        let parts = partition.parts.iter().enumerate().filter(|(_, part)| part.layout.rows() > 0);
        parts.map(move |(index, part)| {
            let own = gpus.local_index(part.site).map(|device| {
                (&gpus.local()[device], &self.buffers[index - partition.local.start])
            });
            (part, gpus.sites()[part.site].rank, own)
        })
    }

    /// Has `fill` set each piece of a row, given its first cell. Ghosts between the rows become zero.
    pub fn write_rows(
        &self,
        plane: usize,
        host: Host,
        mut fill: impl FnMut([usize; 3], &mut [u8]),
    ) -> Result<()> {
        let (gpus, element_bytes) = (self.grid.gpus(), self.element_bytes);
        let mut bytes = Vec::new();
        for (part, owner, own) in self.holders() {
            let filler = if host == Host::Lead { 0 } else { owner };
            if ![filler, owner].contains(&gpus.rank()) {
                continue;
            }
            let mut uploader = own.map(|(gpu, buffer)| (Uploader::new(gpu), buffer));
            for chunk in part.chunks(element_bytes) {
                let mut deliver = |bytes: &[u8]| match &mut uploader {
                    Some((uploader, buffer)) => uploader.write(
                        buffer,
                        part.place_of(&chunk, plane, element_bytes).start,
                        bytes,
                    ),
                    None => gpus.others().send(owner, bytes).and_then(|()| gpus.others().flush()),
                };
                if filler != gpus.rank() {
                    gpus.others().receive_exactly(filler, chunk.bytes.len(), &mut deliver)?;
                    continue;
                }
                bytes.clear();
                bytes.resize(chunk.bytes.len(), 0);
                part.rows_of(&chunk, element_bytes)
                    .for_each(|(cell, row)| fill(cell, &mut bytes[row]));
                deliver(&bytes)?;
            }
        }
        Ok(())
    }

    /// Shows each piece of a row to `read`, with its first cell, as the device stores it.
    pub fn read_rows(
        &self,
        plane: usize,
        host: Host,
        mut read: impl FnMut([usize; 3], &[u8]),
    ) -> Result<()> {
        let (gpus, element_bytes) = (self.grid.gpus(), self.element_bytes);
        for (part, owner, own) in self.holders() {
            let readers = match host {
                Host::Owner => owner..owner + 1,
                Host::Lead => 0..1,
                Host::Every => 0..gpus.ranks().map_or(1, |ranks| ranks.count()),
            };
            let is_reader = readers.contains(&gpus.rank());
            let mut show = |chunk: &Chunk, bytes: &[u8]| {
                let rows = part.rows_of(chunk, element_bytes).take_while(|_| is_reader);
                rows.for_each(|(cell, row)| read(cell, &bytes[row]));
                Ok(())
            };
            let chunks = part.chunks(element_bytes);
            let Some((gpu, buffer)) = own else {
                for chunk in chunks.iter().take_while(|_| is_reader) {
                    let length = chunk.bytes.len();
                    gpus.others()
                        .receive_exactly(owner, length, &mut |bytes| show(chunk, bytes))?;
                }
                continue;
            };
            let largest = chunks.iter().map(|chunk| chunk.bytes.len()).max().unwrap_or_default();
            let mut readback = Readback::new(gpu, largest as u64)?;
            for chunk in &chunks {
                readback.request(buffer, part.place_of(chunk, plane, element_bytes))?;
                readback.receive(|bytes| {
                    let mut others = readers.clone().filter(|&rank| rank != owner);
                    others.try_for_each(|rank| gpus.others().send(rank, bytes))?;
                    show(chunk, bytes)
                })??;
                gpus.ranks().map_or(Ok(()), |ranks| ranks.flush())?;
            }
        }
        Ok(())
    }

    /// Replaces a plane by a whole array, which `encode` turns into the device's bytes.
    pub fn write<T>(
        &self,
        plane: usize,
        (host, values): (Host, &[T]),
        encode: impl Fn(&[T], &mut [u8]),
    ) -> Result<()> {
        let grid = &self.grid;
        grid.check_len(match host {
            Host::Lead => grid.gpus().lead_decides(|| Ok(values.len()))?,
            _ => values.len(),
        })?;
        self.write_rows(plane, host, |cell, bytes| {
            encode(&values[grid.index_of(cell)..][..bytes.len() / self.element_bytes], bytes);
        })
    }

    /// A plane as a whole array, on the ranks that `host` names.
    pub fn read<T: bytemuck::Zeroable>(
        &self,
        plane: usize,
        host: Host,
        decode: impl Fn(&[u8], &mut [T]),
    ) -> Result<Option<Vec<T>>> {
        let grid = &self.grid;
        let is_reader = host == Host::Every || grid.gpus().rank() == 0;
        let mut values = bytemuck::zeroed_vec(if is_reader { grid.cells() } else { 0 });
        self.read_into(plane, (host, &mut values), decode)?;
        Ok(is_reader.then_some(values))
    }

    /// The same into `values`, which on those ranks has an element for each cell.
    pub fn read_into<T>(
        &self,
        plane: usize,
        (host, values): (Host, &mut [T]),
        decode: impl Fn(&[u8], &mut [T]),
    ) -> Result<()> {
        self.read_rows(plane, host, |cell, bytes| {
            decode(
                bytes,
                &mut values[self.grid.index_of(cell)..][..bytes.len() / self.element_bytes],
            );
        })
    }
}
