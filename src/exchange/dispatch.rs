//! Boxes to move on one device, gathered into as few dispatches as its bindings allow.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::moves::Bits;
use crate::Result;
use crate::gpu::{Buffer, Dispatch, Gpu, Kernel, Pipeline, Precision, Shader, mirrors};

const MOVE: Kernel = Kernel("exchange/move");
const THREADS: usize = 128;
/// With the table, these are the eight storage buffers that every device allows.
const SLOTS: [&str; 7] = ["slot_0", "slot_1", "slot_2", "slot_3", "slot_4", "slot_5", "slot_6"];

/// A buffer on the device.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Holder {
    /// The part is counted among this process's.
    Array {
        array: usize,
        part: usize,
    },
    Outbox,
    Inbox,
}

/// Where cell (0, 0, 0) of a box or a subdomain lies, and the distances along y and z.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Place {
    pub holder: Holder,
    pub origin: usize,
    pub strides: [usize; 2],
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
struct Record {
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
    destination_origin: u32,
    unused: [u32; 3],
}
mirrors!(Record, "Move" in "exchange/move": extent, first_group, first, source, step, source_origin, wrap,
    destination, source_strides, destination_strides, mask, destination_origin);

#[derive(Debug, Default)]
struct Table {
    holders: Vec<Holder>,
    records: Vec<Record>,
    groups: u32,
}

impl Table {
    fn slot_of(&mut self, holder: Holder) -> i32 {
        let known = self.holders.iter().position(|&own| own == holder);
        known.unwrap_or_else(|| {
            self.holders.push(holder);
            self.holders.len() - 1
        }) as i32
    }
}

/// Moves that may run in any order.
#[derive(Debug, Default)]
pub(super) struct Draft(Vec<Table>);

impl Draft {
    pub fn push(&mut self, extent: [usize; 3], source: Option<Source>, to: Place, mask: Bits) {
        let holders = [source.map(|source| source.place.holder), Some(to.holder)];
        let has_room = |table: &Table| {
            let new = holders.iter().flatten().filter(|holder| !table.holders.contains(holder));
            table.holders.len() + new.count() <= SLOTS.len()
        };
        if !self.0.last().is_some_and(has_room) {
            self.0.push(Table::default());
        }
        let table = self.0.last_mut().expect("one has just been made");
        let narrow = |size: usize| size as u32;
        let mut record = Record {
            extent: extent.map(narrow),
            first_group: table.groups,
            source: -1,
            wrap: [1; 3],
            destination: table.slot_of(to.holder),
            destination_strides: to.strides.map(narrow),
            destination_origin: narrow(to.origin),
            mask,
            ..Record::zeroed()
        };
        if let Some(Source { place, first, step, wrap }) = source {
            (record.source, record.source_origin) =
                (table.slot_of(place.holder), narrow(place.origin));
            record.source_strides = place.strides.map(narrow);
            (record.first, record.step, record.wrap) = (first.map(narrow), step, wrap.map(narrow));
        }
        table.records.push(record);
        table.groups += narrow(extent.iter().product::<usize>().div_ceil(THREADS));
    }

    pub fn upload(self, gpu: &Arc<Gpu>, element_bytes: usize) -> Result<Mover> {
        let is_idle = self.0.is_empty();
        let upload = |table: Table| {
            Ok((gpu.buffer_with(&table.records)?, table.holders, gpu.folded(table.groups)))
        };
        // A table has a destination at least.
        let spares = (1..SLOTS.len()).take_while(|_| !is_idle).map(|_| gpu.buffer(16));
        Ok(Mover {
            gpu: gpu.clone(),
            pipeline: (!is_idle).then(|| gpu.pipeline(&shader(element_bytes))).transpose()?,
            spares: spares.collect::<Result<_>>()?,
            tables: self.0.into_iter().map(upload).collect::<Result<_>>()?,
        })
    }
}

fn shader(element_bytes: usize) -> Shader {
    MOVE.shader(Precision::Single).constant("THREADS", THREADS).include(match element_bytes {
        4 => "alias Bits = u32;\nfn bits_of(words: vec4<u32>) -> Bits { return words.x; }\n",
        8 => "alias Bits = vec2<u32>;\nfn bits_of(words: vec4<u32>) -> Bits { return words.xy; }\n",
        _ => "alias Bits = vec4<u32>;\nfn bits_of(words: vec4<u32>) -> Bits { return words; }\n",
    })
}

/// A [`Draft`] on its device.
#[derive(Debug)]
pub(super) struct Mover {
    gpu: Arc<Gpu>,
    pipeline: Option<Arc<Pipeline>>,
    /// For the slots that a table leaves empty. No buffer may be bound twice for writing.
    spares: Vec<Buffer>,
    tables: Vec<(Buffer, Vec<Holder>, [u32; 2])>,
}

impl Mover {
    pub fn bind<'a>(&'a self, buffer_of: impl Fn(Holder) -> &'a Buffer) -> Result<Vec<Dispatch>> {
        let Some(pipeline) = &self.pipeline else { return Ok(Vec::new()) };
        let dispatches = self.tables.iter().map(|(table, holders, groups)| {
            let slots = holders.iter().map(|&holder| buffer_of(holder)).chain(&self.spares);
            let buffers: Vec<_> = SLOTS.into_iter().zip(slots).chain([("moves", table)]).collect();
            self.gpu.dispatch(pipeline, &buffers, *groups)
        });
        dispatches.collect()
    }
}
