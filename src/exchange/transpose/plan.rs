//! The commands that move an array from one set of pencils to another.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::boxes::BoxMove;
use super::mover::Mover;
use super::shape::{Orientation, Schedule, Shape};
use super::tiles;
use crate::gpu::{Buffer, Command, Dispatch, Gpus, Mailboxes, Program, Route, Transfer};
use crate::grid::Store;
use crate::{Result, Tuner};

/// Copies one [`PencilArray`](super::PencilArray) to another, as often as it is asked. It keeps both alive.
#[derive(Debug)]
pub struct Transpose {
    gpus: Gpus,
    pub(super) program: Program,
    mover: Mover,
    /// The commands use them.
    _arrays: [Store; 2],
}

/// What goes from pencil `from` of the source to pencil `to` of the destination.
#[derive(Clone, Copy)]
struct Parcel {
    from: usize,
    to: usize,
    moved: BoxMove,
}

/// The messages that travel together, with the moves that fill and empty their mailboxes.
#[derive(Default)]
struct Round {
    packs: Vec<Parcel>,
    routes: Vec<Route>,
    unpacks: Vec<Parcel>,
}

impl Transpose {
    pub(super) fn new(
        (shape, tuner): (&Shape, &Tuner),
        [(from, source), (to, destination)]: [(&Orientation, &Store); 2],
    ) -> Result<Self> {
        let last = from.parts().len() - 1;
        let largest = from.shared(last, to, last).expect("both last pencils have the last cell");
        let mover = tiles::choose((&shape.gpus, tuner), &largest, shape.element_bytes)?;
        let (staying, parcels): (BTreeMap<_, _>, _) =
            parcels(from, to).into_iter().partition(|((from, to), _)| from == to);
        let staying: Vec<_> = staying.into_values().flatten().collect();
        let binder = Binder { shape, mover, source, destination };
        let program = binder.program(&staying, &rounds(shape, &parcels))?;
        let arrays = [source.clone(), destination.clone()];
        Ok(Self { gpus: shape.gpus.clone(), program, mover, _arrays: arrays })
    }

    /// Fills the destination's own cells, and leaves its ghost cells and the source as they are. All ranks
    /// call it. It blocks only while messages travel: work that is queued afterwards sees the result.
    ///
    /// # Errors
    /// If a device or a rank fails.
    pub fn run(&mut self) -> Result<()> {
        self.gpus.enqueue(&self.program)
    }

    /// Describes the kernel's tile, for people to read.
    pub fn variant(&self) -> String {
        self.mover.tile.to_string()
    }
}

/// Those with an end in this process, by the sites of their two ends.
fn parcels(
    source: &Orientation,
    destination: &Orientation,
) -> BTreeMap<(usize, usize), Vec<Parcel>> {
    let (parts, local) = (source.parts(), &source.grid.partition().local);
    let mut parcels = BTreeMap::<_, Vec<_>>::new();
    for from in 0..parts.len() {
        for to in if local.contains(&from) { 0..parts.len() } else { local.clone() } {
            if let Some(moved) = source.shared(from, destination, to) {
                let sites = (parts[from].site, parts[to].site);
                parcels.entry(sites).or_default().push(Parcel { from, to, moved });
            }
        }
    }
    parcels
}

/// In pipelined round (s, k), each device sends its k-th message to the one s places on. All ranks take
/// their rounds in that order, so none waits for a message that comes later.
fn rounds(shape: &Shape, parcels: &BTreeMap<(usize, usize), Vec<Parcel>>) -> Vec<Round> {
    let (room, sites) = (shape.mailbox_len(), shape.gpus.sites().len());
    let bytes = |elements: usize| (elements * shape.element_bytes) as u64;
    let mut rounds = BTreeMap::<_, Round>::new();
    // The elements in each site's outbox and inbox, for each round.
    let mut filled = BTreeMap::<_, [usize; 2]>::new();
    for (&(from, to), parcels) in parcels {
        for (index, message) in messages(parcels, room).iter().enumerate() {
            let key = match shape.split.schedule {
                Schedule::Pipelined => ((to + sites - from) % sites, index),
                Schedule::Plain => (0, 0),
            };
            let len: usize = message.iter().map(|parcel| parcel.moved.len()).sum();
            let [mut sent, mut received] = [(from, 0), (to, 1)].map(|(site, side)| {
                let filled = &mut filled.entry((key, site)).or_default()[side];
                std::mem::replace(filled, *filled + len)
            });
            let round = rounds.entry(key).or_default();
            let (from_offset, to_offset) = (bytes(sent), bytes(received));
            round.routes.push(Route { from, from_offset, to, to_offset, bytes: bytes(len) });
            for parcel in message {
                round.packs.push(Parcel { moved: parcel.moved.by_message(sent)[0], ..*parcel });
                round
                    .unpacks
                    .push(Parcel { moved: parcel.moved.by_message(received)[1], ..*parcel });
                (sent, received) = (sent + parcel.moved.len(), received + parcel.moved.len());
            }
        }
    }
    rounds.into_values().collect()
}

/// Cuts and groups what one device sends to another into messages of at most `room` elements.
fn messages(parcels: &[Parcel], room: usize) -> Vec<Vec<Parcel>> {
    let (mut messages, mut left) = (Vec::<Vec<_>>::new(), 0);
    for parcel in parcels {
        for moved in parcel.moved.pieces(room) {
            if moved.len() > left {
                messages.push(Vec::new());
                left = room;
            }
            left -= moved.len();
            messages.last_mut().expect("one has been started").push(Parcel { moved, ..*parcel });
        }
    }
    messages
}

/// Turns parcels into commands.
struct Binder<'a> {
    shape: &'a Shape,
    mover: Mover,
    source: &'a Store,
    destination: &'a Store,
}

/// A pair of mailboxes on each of this process's devices, and their staging memory.
type Post = (Vec<[Buffer; 2]>, Arc<Transfer>);

impl Binder<'_> {
    /// Each round is posted before the one before it lands, so the devices work while the host carries.
    fn program(&self, staying: &[Parcel], rounds: &[Round]) -> Result<Program> {
        let posts = (0..rounds.len().min(self.shape.mailbox_pairs())).map(|_| self.post());
        let posts: Vec<_> = posts.collect::<Result<_>>()?;
        let mut program = Program::new();
        let mut pending = self.commands(staying, |parcel| {
            let (device, source) = self.pencil(self.source, parcel.from)?;
            Some((device, [source, self.pencil(self.destination, parcel.to)?.1]))
        })?;
        for (round, (mailboxes, transfer)) in rounds.iter().zip(posts.iter().cycle()) {
            let transfer = transfer.rerouted(&self.shape.gpus, round.routes.iter().copied());
            program.extend(self.commands(&round.packs, |parcel| {
                let (device, source) = self.pencil(self.source, parcel.from)?;
                Some((device, [source, &mailboxes[device][0]]))
            })?);
            program.push(transfer.post());
            program.append(&mut pending);
            pending.push(transfer.land());
            pending.extend(self.commands(&round.unpacks, |parcel| {
                let (device, destination) = self.pencil(self.destination, parcel.to)?;
                Some((device, [&mailboxes[device][1], destination]))
            })?);
        }
        program.append(&mut pending);
        Ok(program)
    }

    fn post(&self) -> Result<Post> {
        let (gpus, bytes) =
            (&self.shape.gpus, (self.shape.mailbox_len() * self.shape.element_bytes) as u64);
        let pairs = gpus.local().iter().map(|gpu| Ok([gpu.buffer(bytes)?, gpu.buffer(bytes)?]));
        let pairs: Vec<_> = pairs.collect::<Result<_>>()?;
        let mailboxes = pairs.iter().cloned();
        let mailboxes =
            mailboxes.map(|[outbox, inbox]| Mailboxes { outbox: Some(outbox), inbox: Some(inbox) });
        let transfer = Transfer::new(gpus, [], mailboxes)?;
        Ok((pairs, transfer))
    }

    /// The device and the buffer of a pencil, if it is this process's.
    fn pencil<'a>(&self, array: &'a Store, index: usize) -> Option<(usize, &'a Buffer)> {
        let partition = array.grid.partition();
        let device = self.shape.gpus.local_index(partition.parts[index].site)?;
        Some((device, &array.buffers[index - partition.local.start]))
    }

    /// One command for the parcels that `ends` finds a device and buffers for, or none.
    fn commands<'a>(
        &self,
        parcels: &[Parcel],
        ends: impl Fn(&Parcel) -> Option<(usize, [&'a Buffer; 2])>,
    ) -> Result<Program> {
        let (mut dispatches, mut elements) = (Vec::<Dispatch>::new(), 0);
        for parcel in parcels {
            let Some((device, buffers)) = ends(parcel) else { continue };
            dispatches.push(self.mover.dispatch(
                &self.shape.gpus.local()[device],
                &parcel.moved,
                buffers,
            )?);
            elements += parcel.moved.len();
        }
        Ok((elements > 0)
            .then(|| Command::new(dispatches, self.mover.cost(elements)))
            .into_iter()
            .collect())
    }
}
