//! One exchange's moves and messages, worked out once and bound to any arrays of the same shape.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::batch::{BatchBuilder, BufferId, MoveBatch, Place, Source};
use super::ghosts::GhostBox;
use super::routes::Routes;
use super::transform::Transform;
use super::{Rule, Variable};
use crate::array::{Field, Store};
use crate::gpu::{Buffer, Command, Mailboxes, Program, Transfer};
use crate::grid::{Grid, Placement, Sides};
use crate::{Error, Result};

/// The commands of one exchange. What runs between the two must leave the ghost cells alone.
#[derive(Debug, Clone, Default)]
pub(crate) struct Exchange {
    /// Fills the halos whose neighbours share the device, and packs and posts the rest.
    pub start: Program,
    /// Waits for the messages and unpacks them.
    pub finish: Program,
}

impl Exchange {
    pub fn whole(self) -> Program {
        [self.start, self.finish].concat()
    }

    pub fn around(self, meanwhile: Program) -> Program {
        [self.start, meanwhile, self.finish].concat()
    }
}

#[derive(Debug)]
pub(crate) struct ExchangePlan {
    /// One for each of this process's devices.
    devices: Vec<DevicePlan>,
    /// `None` unless some rank has something to send.
    transfer: Option<Arc<Transfer>>,
    /// The ghost cells that are filled, over all ranks.
    elements: usize,
}

#[derive(Debug)]
struct DevicePlan {
    start: MoveBatch,
    finish: MoveBatch,
    mailboxes: Mailboxes,
}

/// A box of elements to move, between buffers on any two sites.
#[derive(Debug, Clone, Copy)]
pub(crate) struct BoxTransfer {
    pub extent: [usize; 3],
    pub from: usize,
    /// `None` if the box is filled by `transform` alone.
    pub source: Option<Source>,
    pub to: usize,
    pub destination: Place,
    pub transform: Transform,
}

/// One device's moves, before they are uploaded.
#[derive(Default)]
struct DeviceBuilder {
    start: BatchBuilder,
    finish: BatchBuilder,
}

impl ExchangePlan {
    /// Plans a halo exchange. The halo of `grid` must be at least `depth`.
    pub fn new(
        grid: &Grid,
        element_bytes: usize,
        depth: [usize; 3],
        with_corners: bool,
        variables: &[Variable],
    ) -> Result<Self> {
        variables.iter().try_for_each(|variable| variable.check(grid, depth))?;
        Self::of_box_transfers(
            grid,
            element_bytes,
            halo_transfers(grid, depth, with_corners, variables),
        )
    }

    /// Plans the moves of any boxes on the devices of `grid`. Every rank lists all of them, in the same order.
    pub fn of_box_transfers(
        grid: &Grid,
        element_bytes: usize,
        box_transfers: impl IntoIterator<Item = BoxTransfer>,
    ) -> Result<Self> {
        let gpus = grid.gpus();
        let mut builders: Vec<DeviceBuilder> =
            gpus.local().iter().map(|_| DeviceBuilder::default()).collect();
        // One message for each pair of devices, in the order of the senders.
        let mut messages = BTreeMap::<_, Vec<BoxTransfer>>::new();
        let mut elements = 0;
        for box_transfer in box_transfers {
            elements += box_transfer.elements();
            let BoxTransfer { extent, from, source, to, destination, transform } = box_transfer;
            if from != to {
                messages.entry((from, to)).or_default().push(box_transfer);
            } else if let Some(device) = gpus.local_index(to) {
                builders[device].start.push(extent, source, destination, transform);
            }
        }

        let mut routes = Routes::new(element_bytes);
        for box_transfer in messages.values().flatten() {
            let BoxTransfer { extent, from, source, to, destination, transform } = *box_transfer;
            let [sent, received] = routes.add([from, to], box_transfer.elements());
            if let Some(device) = gpus.local_index(from) {
                let outbox = box_transfer.packed(BufferId::Outbox, sent);
                builders[device].start.push(extent, source, outbox, transform);
            }
            if let Some(device) = gpus.local_index(to) {
                let inbox = Source::box_at(box_transfer.packed(BufferId::Inbox, received), extent);
                builders[device].finish.push(
                    extent,
                    Some(inbox),
                    destination,
                    Transform::default(),
                );
            }
        }
        check_mailbox_size(grid, routes.longest_mailbox() as u128 * element_bytes as u128)?;

        let ends = gpus.local().iter().zip(gpus.local_sites()).zip(builders);
        let devices = ends.map(|((gpu, site), DeviceBuilder { start, finish })| {
            let mailbox = |elements: usize| {
                (elements > 0).then(|| gpu.buffer((elements * element_bytes) as u64)).transpose()
            };
            Ok(DevicePlan {
                start: start.upload(gpu, element_bytes)?,
                finish: finish.upload(gpu, element_bytes)?,
                mailboxes: Mailboxes {
                    outbox: mailbox(routes.mailbox_lens(site)[0])?,
                    inbox: mailbox(routes.mailbox_lens(site)[1])?,
                },
            })
        });
        let devices: Vec<_> = devices.collect::<Result<_>>()?;
        let mailboxes = devices.iter().map(|device| device.mailboxes.clone());
        let transfer =
            (!messages.is_empty()).then(|| Transfer::new(gpus, routes.messages, mailboxes));
        Ok(Self { transfer: transfer.transpose()?, devices, elements })
    }

    /// Plans the halos of `planes` planes of each of `fields` fields, with the same sides.
    pub fn of_fields(
        grid: &Grid,
        depth: [usize; 3],
        with_corners: bool,
        sides: Sides<Rule>,
        [fields, planes]: [usize; 2],
    ) -> Result<Self> {
        let variables =
            (0..fields * planes).map(|n| Variable { array: n / planes, plane: n % planes, sides });
        let variables: Vec<_> = variables.collect();
        Self::new(grid, grid.number_type().bytes(), depth, with_corners, &variables)
    }

    /// As [`ExchangePlan::of_fields`], for a deep halo between subdomains, which leaves the outer ghosts alone.
    pub fn between_parts(grid: &Grid, depth: usize, counts: [usize; 2]) -> Result<Self> {
        // One step of a five-point stencil reads no corner.
        let reach = grid.split().map(|parts| if parts > 1 { depth } else { 0 });
        Self::of_fields(grid, reach, depth > 1, Sides::all(Rule::Untouched), counts)
    }

    /// Binding allocates no device memory. Exchanges of one plan share their mailboxes, so each must finish before
    /// the next starts.
    pub fn bind(&self, arrays: &[&Store]) -> Result<Exchange> {
        self.bind_buffers(&arrays.iter().map(|store| &store.buffers[..]).collect::<Vec<_>>())
    }

    /// As [`ExchangePlan::bind`], given this process's buffers of each array.
    pub fn bind_buffers(&self, arrays: &[&[Buffer]]) -> Result<Exchange> {
        if self.elements == 0 {
            return Ok(Exchange::default());
        }
        let command = |batch: fn(&DevicePlan) -> &MoveBatch| {
            let mut dispatches = Vec::new();
            for device in &self.devices {
                let Mailboxes { outbox, inbox } = &device.mailboxes;
                dispatches.extend(batch(device).bind(|buffer_id| match buffer_id {
                    BufferId::Array { array, part } => &arrays[array][part],
                    BufferId::Outbox => outbox.as_ref().expect("something is packed into it"),
                    BufferId::Inbox => inbox.as_ref().expect("something is unpacked from it"),
                })?);
            }
            Ok(Command::new(dispatches, 0))
        };
        let mut exchange =
            Exchange { start: vec![command(|device| &device.start)?], finish: Vec::new() };
        if let Some(transfer) = &self.transfer {
            exchange.start.push(transfer.post());
            exchange.finish = vec![transfer.land(), command(|device| &device.finish)?];
        }
        Ok(exchange)
    }

    pub fn of<const N: usize>(&self, fields: [&Field; N]) -> Result<Exchange> {
        self.bind(&fields.map(|field| &field.store))
    }

    pub fn elements(&self) -> usize {
        self.elements
    }
}

/// Every rank's moves, in an order that all agree on.
fn halo_transfers<'a>(
    grid: &'a Grid,
    depth: [usize; 3],
    with_corners: bool,
    variables: &'a [Variable],
) -> impl Iterator<Item = BoxTransfer> + 'a {
    let partition = grid.partition();
    // Planes of one buffer follow one another, so that they share a dispatch.
    let arrays = variables.chunk_by(|a, b| a.array == b.array);
    let targets = arrays.flat_map(move |planes| {
        (0..partition.parts.len())
            .flat_map(move |to| planes.iter().map(move |variable| (variable, to)))
    });
    targets.flat_map(move |(variable, to)| {
        let boxes = variable.ghost_boxes(partition, &partition.parts[to], depth, with_corners);
        boxes.map(move |GhostBox { corner, extent, source, transform }| {
            let from = source.map_or(to, |maps| partition.index_of(maps.map(|map| map.place)));
            let place = |part: usize, cell| {
                let layout = partition.parts[part].layout;
                // Another rank's place is never used.
                let part = part.wrapping_sub(partition.local.start);
                let start = variable.plane * layout.len as usize + layout.index(cell);
                let buffer_id = BufferId::Array { array: variable.array, part };
                Place::new(buffer_id, start, [layout.pitch as usize, layout.slice as usize])
            };
            let source = source.map(|maps| Source {
                place: place(from, [0; 3]),
                first: maps.map(|map| map.first),
                step: maps.map(|map| map.step),
                wrap: maps.map(|map| map.wrap),
            });
            let destination = place(to, corner);
            let [from, to] = [from, to].map(|part| partition.parts[part].site);
            BoxTransfer { extent, from, source, to, destination, transform }
        })
    })
}

fn check_mailbox_size(grid: &Grid, needed: u128) -> Result<()> {
    let limit = grid.gpus().binding_bytes();
    if needed <= limit.into() {
        return Ok(());
    }
    let what = format!("one device's messages on a grid of {grid}");
    Err(Error::TooLarge { what, needed, limit, limit_name: "the largest buffer".to_owned() })
}

impl BoxTransfer {
    /// A box as it is, from a place on one site to a place on another.
    pub fn copy(
        extent: [usize; 3],
        (from, source): (usize, Place),
        (to, destination): (usize, Place),
    ) -> Self {
        let source = Some(Source::box_at(source, extent));
        Self { extent, from, source, to, destination, transform: Transform::default() }
    }

    fn elements(&self) -> usize {
        self.extent.iter().product()
    }

    fn packed(&self, buffer_id: BufferId, origin: usize) -> Place {
        Place { buffer_id, placement: Placement::dense(origin, self.extent, [0, 1, 2]) }
    }
}
