//! Boxes to move on one device, gathered into as few dispatches as its bindings allow.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::transform::{Bits, Transform};
use crate::Result;
use crate::gpu::{Buffer, Dispatch, Gpu, Kernel, Pipeline, Precision, Shader, mirrors};
use crate::grid::Placement;

const MOVE: Kernel = Kernel("exchange/move");
const THREADS: usize = 128;
/// With the table of moves, these slots are the eight storage buffers that every device allows.
const SLOTS: [&str; 7] = ["slot_0", "slot_1", "slot_2", "slot_3", "slot_4", "slot_5", "slot_6"];

/// A buffer on the device.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum BufferId {
    /// A subdomain of an array. `part` is counted among this process's.
    Array {
        array: usize,
        part: usize,
    },
    Outbox,
    Inbox,
}

/// Where a box or a subdomain lies. Its cells follow one another along x.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Place {
    pub buffer_id: BufferId,
    pub placement: Placement,
}

impl Place {
    /// `strides` are those along y and z.
    pub fn new(buffer_id: BufferId, start: usize, [pitch, slice]: [usize; 2]) -> Self {
        Self { buffer_id, placement: Placement { start, strides: [1, pitch, slice] } }
    }

    fn narrowed(self) -> (u32, [u32; 2]) {
        let Placement { start, strides: [_, pitch, slice] } = self.placement;
        (start as u32, [pitch as u32, slice as u32])
    }
}

/// Along each axis, element k comes from `(first + step * k) % wrap`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Source {
    pub place: Place,
    pub first: [usize; 3],
    pub step: [i32; 3],
    pub wrap: [usize; 3],
}

impl Source {
    /// A box as it lies, with its first element at `place`.
    pub fn box_at(place: Place, extent: [usize; 3]) -> Self {
        Self { place, first: [0; 3], step: [1; 3], wrap: extent }
    }
}

/// Mirrors `Move` in shaders/exchange/move.wgsl.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct MoveRecord {
    extent: [u32; 3],
    first_group: u32,
    first: [u32; 3],
    source: i32,
    step: [i32; 3],
    source_origin: u32,
    wrap: [u32; 3],
    destination: i32,
    source_strides: [u32; 2],
    destination_strides: [u32; 2],
    mask: Bits,
    offset: Bits,
    destination_origin: u32,
    has_offset: u32,
    unused: [u32; 2],
}
mirrors!(MoveRecord, "Move" in "exchange/move": extent, first_group, first, source, step, source_origin, wrap,
    destination, source_strides, destination_strides, mask, offset, destination_origin, has_offset);

#[derive(Debug, Default)]
struct Table {
    buffer_ids: Vec<BufferId>,
    records: Vec<MoveRecord>,
    groups: u32,
}

impl Table {
    fn slot_of(&mut self, buffer_id: BufferId) -> i32 {
        let known = self.buffer_ids.iter().position(|&own| own == buffer_id);
        known.unwrap_or_else(|| {
            self.buffer_ids.push(buffer_id);
            self.buffer_ids.len() - 1
        }) as i32
    }
}

/// Moves that may run in any order.
#[derive(Debug, Default)]
pub(super) struct BatchBuilder {
    tables: Vec<Table>,
    /// The precision of the offsets, if any move adds one.
    offsets: Option<Precision>,
}

impl BatchBuilder {
    pub fn push(
        &mut self,
        extent: [usize; 3],
        source: Option<Source>,
        to: Place,
        transform: Transform,
    ) {
        let buffer_ids = [source.map(|source| source.place.buffer_id), Some(to.buffer_id)];
        let has_room = |table: &Table| {
            let new = buffer_ids
                .iter()
                .flatten()
                .filter(|buffer_id| !table.buffer_ids.contains(buffer_id));
            table.buffer_ids.len() + new.count() <= SLOTS.len()
        };
        if !self.tables.last().is_some_and(has_room) {
            self.tables.push(Table::default());
        }
        let table = self.tables.last_mut().expect("one has just been made");
        let narrow = |size: usize| size as u32;
        let (destination_origin, destination_strides) = to.narrowed();
        self.offsets = self.offsets.or(transform.offset.map(|(_, precision)| precision));
        let mut record = MoveRecord {
            extent: extent.map(narrow),
            first_group: table.groups,
            source: -1,
            wrap: [1; 3],
            destination: table.slot_of(to.buffer_id),
            destination_strides,
            destination_origin,
            mask: transform.mask,
            offset: transform.offset.unwrap_or_default().0,
            has_offset: transform.offset.is_some().into(),
            ..MoveRecord::zeroed()
        };
        if let Some(Source { place, first, step, wrap }) = source {
            record.source = table.slot_of(place.buffer_id);
            (record.source_origin, record.source_strides) = place.narrowed();
            (record.first, record.step, record.wrap) = (first.map(narrow), step, wrap.map(narrow));
        }
        table.records.push(record);
        table.groups += narrow(extent.iter().product::<usize>().div_ceil(THREADS));
    }

    pub fn upload(self, gpu: &Arc<Gpu>, element_bytes: usize) -> Result<MoveBatch> {
        let is_empty = self.tables.is_empty();
        let upload = |table: Table| {
            Ok((gpu.buffer_with(&table.records)?, table.buffer_ids, gpu.folded(table.groups)))
        };
        // A table has a destination at least.
        let placeholders = (1..SLOTS.len()).take_while(|_| !is_empty).map(|_| gpu.buffer(16));
        if self.offsets == Some(Precision::Emulated) {
            gpu.verify_emulation()?;
        }
        Ok(MoveBatch {
            gpu: gpu.clone(),
            pipeline: (!is_empty)
                .then(|| gpu.pipeline(&shader(element_bytes, self.offsets)))
                .transpose()?,
            placeholders: placeholders.collect::<Result<_>>()?,
            tables: self.tables.into_iter().map(upload).collect::<Result<_>>()?,
        })
    }
}

fn shader(element_bytes: usize, offsets: Option<Precision>) -> Shader {
    let (bits, to_bits, to_words) = match element_bytes {
        4 => ("u32", "words.x", "vec4(bits)"),
        8 => ("vec2<u32>", "words.xy", "bits.xyxy"),
        _ => ("vec4<u32>", "words", "bits"),
    };
    let sums = if offsets == Some(Precision::Emulated) {
        "exchange/add_doubles"
    } else {
        "exchange/add_singles"
    };
    MOVE.shader(offsets.unwrap_or(Precision::Single))
        .import(sums)
        .constant("THREADS", THREADS)
        .constant("OFFSETS", offsets.is_some())
        .include(&format!(
            "alias Bits = {bits};\n\
             fn bits_of(words: vec4<u32>) -> Bits {{ return {to_bits}; }}\n\
             fn words_of(bits: Bits) -> vec4<u32> {{ return {to_words}; }}\n"
        ))
}

/// A [`BatchBuilder`] on its device.
#[derive(Debug)]
pub(super) struct MoveBatch {
    gpu: Arc<Gpu>,
    pipeline: Option<Arc<Pipeline>>,
    /// Buffers for the slots that a table leaves empty. No buffer may be bound twice for writing.
    placeholders: Vec<Buffer>,
    tables: Vec<(Buffer, Vec<BufferId>, [u32; 2])>,
}

impl MoveBatch {
    pub fn bind<'a>(&'a self, buffer_of: impl Fn(BufferId) -> &'a Buffer) -> Result<Vec<Dispatch>> {
        let Some(pipeline) = &self.pipeline else { return Ok(Vec::new()) };
        let dispatches = self.tables.iter().map(|(table, buffer_ids, groups)| {
            let slots =
                buffer_ids.iter().map(|&buffer_id| buffer_of(buffer_id)).chain(&self.placeholders);
            let buffers: Vec<_> = SLOTS.into_iter().zip(slots).chain([("moves", table)]).collect();
            self.gpu.dispatch(pipeline, &buffers, *groups)
        });
        dispatches.collect()
    }
}
