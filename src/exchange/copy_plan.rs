//! The moves and messages that take an array from one arrangement to another.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::boxes::BoxMove;
use super::mover::{BoxKernel, Mover};
use super::routes::Routes;
use crate::Result;
use crate::array::{Arrangement, Block};
use crate::gpu::{Buffer, Command, Gpus, Mailboxes, Program, Transfer};

/// How pencils travel between devices.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Schedule {
    /// Peer by peer, in messages of up to 4 MiB. A device packs the next and unpacks the last while the host
    /// carries one.
    #[default]
    Pipelined,
    /// Everything is packed, then carried, then unpacked. It needs room for two more copies of the array.
    Plain,
}

impl Schedule {
    /// The pairs of mailboxes on a device, which rounds use in turn.
    pub(super) fn mailbox_pairs(self) -> usize {
        if self == Self::Pipelined { 2 } else { 1 }
    }
}

/// How to make a [`CopyPlan`]. Every rank has the same planner.
pub(super) struct Planner<'a> {
    pub gpus: &'a Gpus,
    /// The movers for the moves into messages, which hold the source's elements, and for those into the destination.
    pub movers: [Mover; 2],
    pub schedule: Schedule,
    /// The elements of one outbox or inbox.
    pub mailbox_len: usize,
}

#[derive(Debug)]
pub(super) struct CopyPlan {
    gpus: Gpus,
    steps: Vec<Step>,
}

#[derive(Debug)]
enum Step {
    /// Each move with its device, and the cost of them all.
    Moves(Vec<(usize, BoxKernel, [Endpoint; 2])>, u64),
    Transfer(Command),
}

/// What a move reads or writes.
#[derive(Debug)]
enum Endpoint {
    /// One of this process's buffers of the source, or of the destination.
    Array(usize),
    Mailbox(Buffer),
}

/// What goes from one block of the source to one of the destination.
#[derive(Clone, Copy)]
struct BlockMove<'a> {
    from: &'a Block,
    to: &'a Block,
    moved: BoxMove,
}

/// The messages that travel together, with the moves that fill and empty their mailboxes.
struct Round<'a> {
    packs: Vec<BlockMove<'a>>,
    routes: Routes,
    unpacks: Vec<BlockMove<'a>>,
}

/// Moves, by the sites of their two ends.
type MovesBySites<'a> = BTreeMap<[usize; 2], Vec<BlockMove<'a>>>;

impl Planner<'_> {
    /// Each round is posted before the one before it lands, so the devices work while the host carries.
    pub fn plan(&self, source: &Arrangement, destination: &Arrangement) -> Result<CopyPlan> {
        let (local, remote): (MovesBySites<'_>, _) = self
            .block_moves(source, destination)
            .into_iter()
            .partition(|([from, to], _)| from == to);
        let (local, rounds): (Vec<_>, _) =
            (local.into_values().flatten().collect(), self.rounds(&remote));
        let mailbox_sets =
            (0..rounds.len().min(self.schedule.mailbox_pairs())).map(|_| self.mailboxes());
        let (mailbox_sets, [packer, unpacker]) =
            (mailbox_sets.collect::<Result<Vec<_>>>()?, self.movers);
        let (device_of, array) = (
            |block: &Block| self.gpus.local_index(block.site),
            |block: &Block| Endpoint::Array(block.buffer),
        );
        let mut steps = Vec::new();
        let mut pending = Vec::from_iter(self.moves(unpacker, &local, |block_move| {
            Some((device_of(block_move.from)?, [array(block_move.from), array(block_move.to)]))
        })?);
        for (round, (mailboxes, transfer)) in rounds.iter().zip(mailbox_sets.iter().cycle()) {
            let transfer = transfer.rerouted(self.gpus, round.routes.messages.iter().copied());
            let mailbox =
                |device: usize, side: usize| Endpoint::Mailbox(mailboxes[device][side].clone());
            steps.extend(self.moves(packer, &round.packs, |block_move| {
                device_of(block_move.from)
                    .map(|device| (device, [array(block_move.from), mailbox(device, 0)]))
            })?);
            steps.push(Step::Transfer(transfer.post()));
            steps.append(&mut pending);
            pending.push(Step::Transfer(transfer.land()));
            pending.extend(self.moves(unpacker, &round.unpacks, |block_move| {
                device_of(block_move.to)
                    .map(|device| (device, [mailbox(device, 1), array(block_move.to)]))
            })?);
        }
        steps.append(&mut pending);
        Ok(CopyPlan { gpus: self.gpus.clone(), steps })
    }

    /// The moves that have an end in this process.
    fn block_moves<'a>(
        &self,
        source: &'a Arrangement,
        destination: &'a Arrangement,
    ) -> MovesBySites<'a> {
        let is_ours = |block: &Block| self.gpus.local_index(block.site).is_some();
        let mut block_moves = MovesBySites::new();
        for from in &source.blocks {
            for to in destination.blocks.iter().filter(|to| is_ours(from) || is_ours(to)) {
                if let Some(moved) = BoxMove::between(from, to) {
                    block_moves.entry([from.site, to.site]).or_default().push(BlockMove {
                        from,
                        to,
                        moved,
                    });
                }
            }
        }
        block_moves
    }

    /// In pipelined round (s, k), each device sends its k-th message to the one s places on. All ranks take
    /// their rounds in that order, so none waits for a message that comes later.
    fn rounds<'a>(&self, block_moves: &MovesBySites<'a>) -> Vec<Round<'a>> {
        let (sites, mut rounds) = (self.gpus.sites().len(), BTreeMap::new());
        for (&[from, to], block_moves) in block_moves {
            for (index, message) in messages(block_moves, self.mailbox_len).into_iter().enumerate()
            {
                let key = match self.schedule {
                    Schedule::Pipelined => ((to + sites - from) % sites, index),
                    Schedule::Plain => (0, 0),
                };
                let round = rounds.entry(key).or_insert_with(|| Round {
                    packs: Vec::new(),
                    routes: Routes::new(self.movers[0].element_bytes),
                    unpacks: Vec::new(),
                });
                for block_move in message {
                    let [sent, received] = round.routes.add([from, to], block_move.moved.len());
                    round.packs.push(BlockMove {
                        moved: block_move.moved.by_message(sent)[0],
                        ..block_move
                    });
                    round.unpacks.push(BlockMove {
                        moved: block_move.moved.by_message(received)[1],
                        ..block_move
                    });
                }
            }
        }
        rounds.into_values().collect()
    }

    /// An outbox and an inbox on each of this process's devices, and their staging memory.
    fn mailboxes(&self) -> Result<(Vec<[Buffer; 2]>, Arc<Transfer>)> {
        let bytes = (self.mailbox_len * self.movers[0].element_bytes) as u64;
        let pairs =
            self.gpus.local().iter().map(|gpu| Ok([gpu.buffer(bytes)?, gpu.buffer(bytes)?]));
        let pairs: Vec<_> = pairs.collect::<Result<_>>()?;
        let mailboxes = pairs.iter().cloned();
        let mailboxes =
            mailboxes.map(|[outbox, inbox]| Mailboxes { outbox: Some(outbox), inbox: Some(inbox) });
        let transfer = Transfer::new(self.gpus, [], mailboxes)?;
        Ok((pairs, transfer))
    }

    /// One step for the moves that `ends` finds a device for, or none.
    fn moves(
        &self,
        mover: Mover,
        block_moves: &[BlockMove<'_>],
        ends: impl Fn(&BlockMove<'_>) -> Option<(usize, [Endpoint; 2])>,
    ) -> Result<Option<Step>> {
        let (mut moves, mut elements) = (Vec::new(), 0);
        for block_move in block_moves {
            let Some((device, ends)) = ends(block_move) else { continue };
            moves.push((
                device,
                mover.kernel(&self.gpus.local()[device], &block_move.moved)?,
                ends,
            ));
            elements += block_move.moved.len();
        }
        Ok((elements > 0).then(|| Step::Moves(moves, mover.cost(elements))))
    }
}

/// Cuts and groups what one device sends to another into messages of at most `room` elements.
fn messages<'a>(block_moves: &[BlockMove<'a>], room: usize) -> Vec<Vec<BlockMove<'a>>> {
    let (mut messages, mut left) = (Vec::<Vec<_>>::new(), 0);
    for block_move in block_moves {
        for moved in block_move.moved.pieces(room) {
            if moved.len() > left {
                messages.push(Vec::new());
                left = room;
            }
            left -= moved.len();
            messages
                .last_mut()
                .expect("one has been started")
                .push(BlockMove { moved, ..*block_move });
        }
    }
    messages
}

impl CopyPlan {
    /// The commands for this process's buffers of the source and of the destination. Binding allocates no device
    /// memory.
    pub fn bind(&self, arrays: [&[Buffer]; 2]) -> Result<Program> {
        let dispatch = |(device, kernel, ends): &(usize, BoxKernel, [Endpoint; 2])| {
            let buffers = [0, 1].map(|side| match &ends[side] {
                Endpoint::Array(buffer) => &arrays[side][*buffer],
                Endpoint::Mailbox(buffer) => buffer,
            });
            kernel.bind(&self.gpus.local()[*device], buffers)
        };
        let command = |step: &Step| match step {
            Step::Moves(moves, cost) => {
                Ok(Command::new(moves.iter().map(dispatch).collect::<Result<_>>()?, *cost))
            }
            Step::Transfer(command) => Ok(command.clone()),
        };
        self.steps.iter().map(command).collect()
    }
}
