//! Fits a kernel's fields into the storage bindings that a device has, which may be only eight.
//!
//! A field that gets no binding of its own is copied into a buffer that it shares, and back if it is an output.

use crate::gpu::{Buffer, Command, Program};
use crate::grid::Bind;
use crate::kernel::Positions;
use crate::{Error, Field, Grid, Result};

/// Metal counts uniform buffers against the same limit.
const MOST_BINDINGS: usize = 20;
/// What a window on a buffer must start at a multiple of.
const ALIGNMENT: u64 = 256;

#[derive(Debug)]
pub(super) struct Bindings {
    /// The device of each of this process's subdomains.
    devices: Vec<usize>,
    /// The first `packed` fields share buffers, `per_buffer` to each.
    packed: usize,
    per_buffer: usize,
    /// For each subdomain, the bytes from one packed field to the next.
    pitches: Vec<u64>,
    /// For each shared binding, a buffer for each subdomain.
    packs: Vec<Vec<Buffer>>,
}

impl Bindings {
    /// The bindings for a field on each of `grids`.
    pub fn new(grids: &[&Grid]) -> Result<Self> {
        let (gpus, fields) = (grids[0].gpus(), grids.len());
        // One binding is for the flag of reads beyond the reach.
        let reserved = 1 + usize::from(Positions::are_uneven(grids));
        let bindings = gpus.storage_bindings().min(MOST_BINDINGS).saturating_sub(reserved).max(1);
        let devices: Vec<_> = grids[0].local_parts().map(|(device, _)| device).collect();
        let sizes: Vec<_> = grids.iter().map(|grid| grid.buffer_bytes()).collect();
        let pitch = |part: usize| {
            sizes.iter().map(|it| it[part]).max().unwrap_or_default().next_multiple_of(ALIGNMENT)
        };
        let pitches: Vec<_> = (0..devices.len()).map(pitch).collect();
        let (excess, largest) =
            (fields.saturating_sub(bindings), pitches.iter().copied().max().unwrap_or(ALIGNMENT));
        let per_buffer = ((gpus.binding_bytes() / largest) as usize).clamp(1, excess + 1);
        let needed = fields.div_ceil(bindings);
        if per_buffer < needed {
            return Err(Error::TooLarge {
                what: format!(
                    "a kernel of {fields} fields on {bindings} bindings, in subdomains this large,"
                ),
                needed: needed as u128 * u128::from(largest),
                limit: gpus.binding_bytes(),
                limit_name: "the largest buffer".to_owned(),
            });
        }
        let buffers = excess.div_ceil((per_buffer - 1).max(1));
        let packed = excess + buffers;
        let pack = |index: usize| {
            let count = per_buffer.min(packed - index * per_buffer) as u64;
            devices
                .iter()
                .zip(&pitches)
                .map(|(&device, pitch)| gpus.local()[device].buffer(count * pitch))
                .collect()
        };
        let packs = (0..buffers).map(pack).collect::<Result<_>>()?;
        Ok(Self { devices, packed, per_buffer, pitches, packs })
    }

    /// The binding that has a field.
    pub fn slot_of(&self, field: usize) -> usize {
        if self.is_packed(field) {
            field / self.per_buffer
        } else {
            self.packs.len() + field - self.packed
        }
    }

    pub fn is_packed(&self, field: usize) -> bool {
        field < self.packed
    }

    /// The byte at which a field starts in its binding, for one of this process's subdomains.
    pub fn start_of(&self, field: usize, part: usize) -> u64 {
        if self.is_packed(field) {
            (field % self.per_buffer) as u64 * self.pitches[part]
        } else {
            0
        }
    }

    /// What each binding stands for.
    pub fn slots<'a>(&'a self, fields: &'a [&Field]) -> impl Iterator<Item = Bind<'a>> {
        let packs = self.packs.iter().map(|buffers| Bind::Parts(buffers));
        packs.chain(fields[self.packed..].iter().map(|&field| field.into()))
    }

    /// What copies the packed ones among `fields` in, and those from `first_output` on back out.
    pub fn copies(&self, fields: &[&Field], first_output: usize) -> Result<[Program; 2]> {
        let copy = |index: usize, is_inward: bool| {
            let Field { store } = fields[index];
            let dispatches = store.buffers.iter().enumerate().map(|(part, own)| {
                let (gpu, start) =
                    (&store.grid.gpus().local()[self.devices[part]], self.start_of(index, part));
                let packed =
                    self.packs[self.slot_of(index)][part].window(start..start + own.bytes());
                if is_inward { gpu.copy(own, &packed) } else { gpu.copy(&packed, own) }
            });
            Ok(Command::new(
                dispatches.collect::<Result<_>>()?,
                store.grid.partition().most_cells_per_site() / 4,
            ))
        };
        let inward = (0..self.packed).map(|index| copy(index, true)).collect::<Result<_>>()?;
        Ok([
            inward,
            (first_output..self.packed).map(|index| copy(index, false)).collect::<Result<_>>()?,
        ])
    }
}
