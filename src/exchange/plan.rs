//! One exchange's moves and messages, worked out once and bound to any arrays of the same shape.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::dispatch::{Draft, Holder, Mover, Place, Source};
use super::moves::Move;
use super::{Rule, Variable};
use crate::gpu::{Command, Mailboxes, Program, Route, Transfer};
use crate::grid::{Field, Grid, Sides, Store};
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
pub(crate) struct Plan {
    /// For each of this process's devices.
    devices: Vec<Device>,
    /// If any rank has something to send.
    transfer: Option<Arc<Transfer>>,
    /// The ghost cells that are filled, over all ranks.
    elements: usize,
}

#[derive(Debug)]
struct Device {
    before: Mover,
    after: Mover,
    mailboxes: Mailboxes,
}

/// A move with both its ends.
struct Routed<'a> {
    variable: &'a Variable,
    ghosts: Move,
    from: usize,
    to: usize,
}

/// One device's moves and mail, while they are being worked out.
#[derive(Default)]
struct Sketch {
    before: Draft,
    after: Draft,
}

impl Plan {
    /// The halo of `grid` must be at least `depth`.
    pub fn new(
        grid: &Grid,
        element_bytes: usize,
        (depth, with_corners): ([usize; 3], bool),
        variables: &[Variable],
    ) -> Result<Self> {
        variables.iter().try_for_each(|variable| variable.check(grid, depth))?;
        let (gpus, partition) = (grid.gpus(), grid.partition());
        let site_of = |part: usize| partition.parts[part].site;
        let mut sketches: Vec<Sketch> = gpus.local().iter().map(|_| Sketch::default()).collect();
        // One message for each pair of devices, in the order of the senders.
        let mut messages = BTreeMap::<_, Vec<Routed<'_>>>::new();
        let mut elements = 0;
        for routed in routed_moves(grid, (depth, with_corners), variables) {
            elements += routed.elements();
            let (from, to) = (site_of(routed.from), site_of(routed.to));
            if from != to {
                messages.entry((from, to)).or_default().push(routed);
            } else if let Some(device) = gpus.local_index(to) {
                let Move { extent, mask, .. } = routed.ghosts;
                sketches[device].before.push(extent, routed.source(grid), routed.halo(grid), mask);
            }
        }

        let (mut sent, mut received) = (vec![0; gpus.sites().len()], vec![0; gpus.sites().len()]);
        let mut routes = Vec::new();
        for (&(from, to), message) in &messages {
            let bytes = |elements: usize| (elements * element_bytes) as u64;
            let length = bytes(message.iter().map(Routed::elements).sum());
            let (from_offset, to_offset) = (bytes(sent[from]), bytes(received[to]));
            routes.push(Route { from, from_offset, to, to_offset, bytes: length });
            for routed in message {
                let Move { extent, mask, .. } = routed.ghosts;
                if let Some(device) = gpus.local_index(from) {
                    let outbox = routed.packed(Holder::Outbox, sent[from]);
                    sketches[device].before.push(extent, routed.source(grid), outbox, mask);
                }
                if let Some(device) = gpus.local_index(to) {
                    let place = routed.packed(Holder::Inbox, received[to]);
                    let inbox = Source { place, first: [0; 3], step: [1; 3], wrap: extent };
                    sketches[device].after.push(extent, Some(inbox), routed.halo(grid), [0; 4]);
                }
                sent[from] += routed.elements();
                received[to] += routed.elements();
            }
        }
        check_mail(grid, element_bytes, sent.iter().chain(&received))?;

        let ends = gpus.local().iter().zip(gpus.local_sites()).zip(sketches);
        let devices = ends.map(|((gpu, site), Sketch { before, after })| {
            let mailbox = |elements: usize| {
                (elements > 0).then(|| gpu.buffer((elements * element_bytes) as u64)).transpose()
            };
            Ok(Device {
                before: before.upload(gpu, element_bytes)?,
                after: after.upload(gpu, element_bytes)?,
                mailboxes: Mailboxes {
                    outbox: mailbox(sent[site])?,
                    inbox: mailbox(received[site])?,
                },
            })
        });
        let devices: Vec<_> = devices.collect::<Result<_>>()?;
        let mailboxes = devices.iter().map(|device| device.mailboxes.clone());
        let transfer = (!routes.is_empty()).then(|| Transfer::new(gpus, routes, mailboxes));
        Ok(Self { transfer: transfer.transpose()?, devices, elements })
    }

    /// For solvers' fields, whose outer ghosts stay zero: `planes` planes of each of `fields` fields.
    pub fn between_parts(grid: &Grid, depth: usize, [fields, planes]: [usize; 2]) -> Result<Self> {
        let sides = Sides::all(Rule::Untouched);
        let variables =
            (0..fields * planes).map(|n| Variable { array: n / planes, plane: n % planes, sides });
        // One step of a five-point stencil reads no corner.
        let reach = (grid.split().map(|parts| if parts > 1 { depth } else { 0 }), depth > 1);
        Self::new(grid, grid.number_type().bytes(), reach, &variables.collect::<Vec<_>>())
    }

    /// What one application of an operator needs of one field.
    pub fn one_layer(grid: &Grid) -> Result<Self> {
        Self::between_parts(grid, 1, [1, 1])
    }

    /// It allocates no device memory. Exchanges of one plan share their mail, so each must finish before
    /// the next starts.
    pub fn bind(&self, arrays: &[&Store]) -> Result<Exchange> {
        if self.elements == 0 {
            return Ok(Exchange::default());
        }
        let command = |mover: fn(&Device) -> &Mover| {
            let mut dispatches = Vec::new();
            for device in &self.devices {
                let Mailboxes { outbox, inbox } = &device.mailboxes;
                dispatches.extend(mover(device).bind(|holder| match holder {
                    Holder::Array { array, part } => &arrays[array].buffers[part],
                    Holder::Outbox => outbox.as_ref().expect("something is packed into it"),
                    Holder::Inbox => inbox.as_ref().expect("something is unpacked from it"),
                })?);
            }
            Ok(Command::new(dispatches, 0))
        };
        let mut exchange =
            Exchange { start: vec![command(|device| &device.before)?], finish: Vec::new() };
        if let Some(transfer) = &self.transfer {
            exchange.start.push(transfer.post());
            exchange.finish = vec![transfer.land(), command(|device| &device.after)?];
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
fn routed_moves<'a>(
    grid: &'a Grid,
    (depth, with_corners): ([usize; 3], bool),
    variables: &'a [Variable],
) -> impl Iterator<Item = Routed<'a>> {
    let partition = grid.partition();
    // Planes of one buffer follow one another, so that they share a dispatch.
    let arrays = variables.chunk_by(|a, b| a.array == b.array);
    let targets = arrays.flat_map(move |planes| {
        (0..partition.parts.len())
            .flat_map(move |to| planes.iter().map(move |variable| (variable, to)))
    });
    targets.flat_map(move |(variable, to)| {
        let moves = variable.moves((partition, &partition.parts[to]), depth, with_corners);
        moves.map(move |ghosts| {
            let from =
                ghosts.source.map_or(to, |walks| partition.index_of(walks.map(|walk| walk.place)));
            Routed { variable, ghosts, from, to }
        })
    })
}

fn check_mail<'a>(
    grid: &Grid,
    element_bytes: usize,
    boxes: impl Iterator<Item = &'a usize>,
) -> Result<()> {
    let needed = boxes.max().map_or(0, |&elements| elements as u128 * element_bytes as u128);
    let limits = grid.gpus().sites().iter().map(|site| site.adapter.buffer_bytes(element_bytes));
    let limit = limits.min().unwrap_or_default();
    if needed <= limit.into() {
        return Ok(());
    }
    let what = format!("one device's messages on a grid of {grid}");
    Err(Error::TooLarge { what, needed, limit, limit_name: "the largest buffer".to_owned() })
}

impl Routed<'_> {
    fn elements(&self) -> usize {
        self.ghosts.extent.iter().product()
    }

    /// `cell` of one of this process's parts.
    fn in_array(&self, grid: &Grid, part: usize, cell: [isize; 3]) -> Place {
        let (Variable { array, plane, .. }, layout) =
            (*self.variable, grid.partition().parts[part].layout);
        Place {
            holder: Holder::Array { array, part: part - grid.partition().local.start },
            origin: plane * layout.len as usize + layout.index(cell),
            strides: [layout.pitch as usize, layout.slice as usize],
        }
    }

    fn source(&self, grid: &Grid) -> Option<Source> {
        self.ghosts.source.map(|walks| Source {
            place: self.in_array(grid, self.from, [0; 3]),
            first: walks.map(|walk| walk.first),
            step: walks.map(|walk| walk.step),
            wrap: grid.partition().parts[self.from].layout.extent.into(),
        })
    }

    fn halo(&self, grid: &Grid) -> Place {
        self.in_array(grid, self.to, self.ghosts.corner)
    }

    fn packed(&self, holder: Holder, origin: usize) -> Place {
        let [nx, ny, _] = self.ghosts.extent;
        Place { holder, origin, strides: [nx, nx * ny] }
    }
}
