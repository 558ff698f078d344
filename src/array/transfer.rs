//! Cuts arrays into pieces for their transfers, and passes those between ranks.

use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::{Region, Store};
use crate::Result;
use crate::gpu::{Mapped, Piece, TRANSFER_BYTES};
use crate::grid::{Part, Placement};

/// The ranks whose hosts take part in a transfer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Host {
    /// Each rank, for its own subdomains.
    Owner,
    /// Rank 0, for all subdomains.
    Lead,
    /// Each rank, for all subdomains. Only reading can do this.
    Every,
}

/// Whole rows that lie together in a plane, or some of one long row.
struct Chunk<'a> {
    part: &'a Part,
    element_bytes: usize,
    rows: Range<usize>,
    columns: Range<usize>,
}

impl<'a> Chunk<'a> {
    fn all(part: &'a Part, element_bytes: usize) -> impl Iterator<Item = Self> {
        let (layout, most) = (&part.layout, TRANSFER_BYTES / element_bytes);
        let (nx, rows) = (layout.extent.x, layout.rows());
        // Ghost rows lie between the rows of two slices.
        let per_chunk =
            (most / (layout.slice as usize).div_ceil(layout.extent.y.max(1)).max(1)).max(1);
        (0..rows).step_by(per_chunk).flat_map(move |y| {
            let rows = y..rows.min(y + per_chunk);
            let chunk = move |x| Self {
                part,
                element_bytes,
                rows: rows.clone(),
                columns: x..nx.min(x + most),
            };
            (0..nx).step_by(most).map(chunk)
        })
    }

    /// Where the chunk lies in a plane.
    fn bytes(&self) -> Range<usize> {
        let at = |row, x| (self.part.layout.row_start(row) + x) * self.element_bytes;
        at(self.rows.start, self.columns.start)..at(self.rows.end - 1, self.columns.end)
    }

    /// Each row's first cell in the grid, and its bytes within the chunk.
    fn runs(&self) -> impl Iterator<Item = ([usize; 3], Range<usize>)> {
        let Part { offset, layout, .. } = self.part;
        let (first, length) =
            (layout.row_start(self.rows.start), self.columns.len() * self.element_bytes);
        self.rows.clone().map(move |row| {
            let cell =
                glam::usizevec3(self.columns.start, row % layout.extent.y, row / layout.extent.y);
            let start = (layout.row_start(row) - first) * self.element_bytes;
            ((offset + cell).into(), start..start + length)
        })
    }

    /// Ghosts between the rows become zero.
    fn fill(&self, mut bytes: Mapped<'_>, fill: &mut impl FnMut([usize; 3], Mapped<'_>)) {
        let mut filled = 0;
        for (cell, run) in self.runs() {
            bytes.slice(std::mem::replace(&mut filled, run.end)..run.start).fill(0);
            fill(cell, bytes.slice(run));
        }
    }

    fn for_each_run(&self, bytes: &[u8], mut read: impl FnMut([usize; 3], &[u8])) {
        self.runs().for_each(|(cell, run)| read(cell, &bytes[run]));
    }
}

impl Store {
    /// The pieces of this process's subdomains.
    fn pieces(&self, plane: usize) -> impl Iterator<Item = Piece<Chunk<'_>>> {
        self.grid.local_parts().zip(&self.buffers).flat_map(move |((device, part), buffer)| {
            let start = part.layout.len as usize * plane * self.element_bytes;
            Chunk::all(part, self.element_bytes).map(move |tag| {
                let bytes = tag.bytes();
                let window =
                    buffer.window((start + bytes.start) as u64..(start + bytes.end) as u64);
                Piece { device, window, tag }
            })
        })
    }

    /// The chunks of the subdomains of these indices, each with its rank.
    fn chunks(&self, parts: Range<usize>) -> impl Iterator<Item = (usize, Chunk<'_>)> {
        self.grid.partition().parts[parts].iter().flat_map(|part| {
            let rank = self.grid.gpus().sites()[part.site].rank;
            Chunk::all(part, self.element_bytes).map(move |chunk| (rank, chunk))
        })
    }

    /// Has `fill` set each run of cells along x, given its first. Each thread takes a clone of it.
    pub fn write_runs(
        &self,
        plane: usize,
        host: Host,
        mut fill: impl FnMut([usize; 3], Mapped<'_>) + Clone + Sync,
    ) -> Result<()> {
        let (gpus, partition) = (self.grid.gpus(), self.grid.partition());
        if host == Host::Lead && gpus.rank() > 0 {
            return gpus.upload_in_order(self.pieces(plane), |_, mut mapped| {
                gpus.others().receive_exactly(0, mapped.len(), &mut |bytes| {
                    mapped.copy_from_slice(bytes);
                    Ok(())
                })
            });
        }
        let mut bytes = Vec::new();
        let others = self.chunks(partition.local.end..partition.parts.len());
        for (rank, chunk) in others.take_while(|_| host == Host::Lead) {
            bytes.resize(chunk.bytes().len(), 0);
            chunk.fill(bytes.as_mut_slice().into(), &mut fill);
            gpus.others().send(rank, &bytes).and_then(|()| gpus.others().flush())?;
        }
        gpus.upload(self.pieces(plane).collect(), move |chunk, bytes| chunk.fill(bytes, &mut fill))
    }

    /// Has `fill` set each row of this process's subdomains, in order and on this thread.
    pub fn write_rows<T: Pod>(
        &self,
        plane: usize,
        mut fill: impl FnMut([usize; 3], &mut [T]),
        encode: impl Fn(&[T], Mapped<'_>),
    ) -> Result<()> {
        let mut row = Vec::new();
        self.grid.gpus().upload_in_order(self.pieces(plane), |chunk, bytes| {
            row.resize(chunk.part.layout.extent.x, T::zeroed());
            chunk.fill(bytes, &mut |cell, bytes| {
                if chunk.columns.start == 0 {
                    fill(cell, &mut row);
                }
                encode(&row[chunk.columns.clone()], bytes);
            });
            Ok(())
        })
    }

    /// Shows each run of cells along x to `read`, with its first, as the device stores it. They come in order, on
    /// this thread.
    pub fn read_rows(
        &self,
        plane: usize,
        host: Host,
        mut read: impl FnMut([usize; 3], &[u8]),
    ) -> Result<()> {
        let (gpus, partition) = (self.grid.gpus(), self.grid.partition());
        let readers = match host {
            Host::Owner => gpus.rank()..gpus.rank() + 1,
            Host::Lead => 0..1,
            Host::Every => 0..gpus.ranks().map_or(1, |ranks| ranks.count()),
        };
        let is_reader = readers.contains(&gpus.rank());
        let receive = |parts, read: &mut dyn FnMut([usize; 3], &[u8])| {
            let mut chunks = self.chunks(parts).take_while(|_| is_reader && host != Host::Owner);
            chunks.try_for_each(|(owner, chunk)| {
                gpus.others().receive_exactly(owner, chunk.bytes().len(), &mut |bytes| {
                    chunk.for_each_run(bytes, &mut *read);
                    Ok(())
                })
            })
        };
        receive(0..partition.local.start, &mut read)?;
        gpus.download_in_order(self.pieces(plane), |chunk, bytes| {
            let mut others = readers.clone().filter(|&rank| rank != gpus.rank());
            others.try_for_each(|rank| gpus.others().send(rank, bytes))?;
            if is_reader {
                chunk.for_each_run(bytes, &mut read);
            }
            gpus.ranks().map_or(Ok(()), |ranks| ranks.flush())
        })?;
        receive(partition.local.end..partition.parts.len(), &mut read)
    }

    /// Replaces a plane by a whole array, which `encode` turns into the device's bytes.
    pub fn write<T: Sync>(
        &self,
        plane: usize,
        host: Host,
        values: &[T],
        encode: impl Fn(&[T], Mapped<'_>) + Sync,
    ) -> Result<()> {
        let grid = &self.grid;
        grid.check_len(match host {
            Host::Lead => grid.gpus().lead_decides(|| Ok(values.len()))?,
            _ => values.len(),
        })?;
        self.write_region(plane, host, values, Region::whole(grid), encode)
    }

    /// Replaces a plane from an array that covers `region`, which has all the cells that are asked of this rank.
    pub(super) fn write_region<T: Sync>(
        &self,
        plane: usize,
        host: Host,
        values: &[T],
        region: Region,
        encode: impl Fn(&[T], Mapped<'_>) + Sync,
    ) -> Result<()> {
        self.write_runs(plane, host, |cell, bytes| {
            let run = &values[region.index_of(cell, [0, 1, 2])..];
            encode(&run[..bytes.len() / self.element_bytes], bytes);
        })
    }

    /// Replaces this process's cells of the first plane, and sends no message.
    pub fn write_own<T: Sync>(
        &self,
        values: &[T],
        region: Region,
        encode: impl Fn(&[T], Mapped<'_>) + Sync,
    ) -> Result<()> {
        region.check(&self.grid, values.len())?;
        self.write_region(0, Host::Owner, values, region, encode)
    }

    /// Reads this process's cells of the first plane, and sends no message.
    pub fn read_own<T: Send>(
        &self,
        values: &mut [T],
        region: Region,
        decode: impl Fn(&[u8], &mut [T]) + Sync,
    ) -> Result<()> {
        region.check(&self.grid, values.len())?;
        self.read_into(0, Host::Owner, [0, 1, 2], values, region, decode)
    }

    /// A plane as a whole array, x fastest, on the ranks that `host` names.
    pub fn read<T: Zeroable + Send>(
        &self,
        plane: usize,
        host: Host,
        decode: impl Fn(&[u8], &mut [T]) + Sync,
    ) -> Result<Option<Vec<T>>> {
        self.read_in_order(plane, host, [0, 1, 2], decode)
    }

    /// As [`Store::read`], with the grid's axes in this `order`, from fastest to slowest.
    pub fn read_in_order<T: Zeroable + Send>(
        &self,
        plane: usize,
        host: Host,
        order: [usize; 3],
        decode: impl Fn(&[u8], &mut [T]) + Sync,
    ) -> Result<Option<Vec<T>>> {
        let grid = &self.grid;
        let is_reader = host == Host::Every || grid.gpus().rank() == 0;
        let mut values = bytemuck::zeroed_vec(if is_reader { grid.cells() } else { 0 });
        self.read_into(plane, host, order, &mut values, Region::whole(grid), decode)?;
        Ok(is_reader.then_some(values))
    }

    /// Reads a plane into `values`. On the ranks that `host` names, that covers `region`, which has every cell read.
    pub fn read_into<T: Send>(
        &self,
        plane: usize,
        host: Host,
        order: [usize; 3],
        values: &mut [T],
        region: Region,
        decode: impl Fn(&[u8], &mut [T]) + Sync,
    ) -> Result<()> {
        let (gpus, stride) =
            (self.grid.gpus(), Placement::dense(0, region.extent, order).strides[0]);
        let values = SharedSlice::new(values);
        let read = |cell, bytes: &[u8]| {
            let start = region.index_of(cell, order);
            let step = if stride == 1 { bytes.len() } else { self.element_bytes };
            for (start, bytes) in (start..).step_by(stride).zip(bytes.chunks_exact(step)) {
                // SAFETY: each cell has an element of its own in a dense array, and comes in just one run.
                unsafe {
                    values.with(start..start + step / self.element_bytes, |own| decode(bytes, own))
                };
            }
        };
        if gpus.ranks().is_some() && host != Host::Owner {
            return self.read_rows(plane, host, read);
        }
        gpus.download(self.pieces(plane).collect(), |chunk, bytes| chunk.for_each_run(bytes, read))
    }
}

/// A slice of which several threads write different stretches.
struct SharedSlice<'a, T> {
    start: *mut T,
    len: usize,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: it hands each element to one thread at a time, which `T: Send` allows.
unsafe impl<T: Send> Sync for SharedSlice<'_, T> {}

impl<'a, T> SharedSlice<'a, T> {
    fn new(values: &'a mut [T]) -> Self {
        Self { start: values.as_mut_ptr(), len: values.len(), borrow: PhantomData }
    }

    /// # Safety
    /// No other call that is under way may have any of these elements.
    unsafe fn with(&self, range: Range<usize>, write: impl FnOnce(&mut [T])) {
        assert!(range.start <= range.end && range.end <= self.len);
        // SAFETY: the range lies within the borrowed slice, and the caller vouches that it is its own.
        write(unsafe { std::slice::from_raw_parts_mut(self.start.add(range.start), range.len()) });
    }
}
