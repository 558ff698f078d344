//! Small buffers of which every device has its own copy.

use std::sync::Arc;

use crate::Result;
use crate::gpu::{Buffer, Command, Gpus, Mailboxes, Program, Route, Transfer};

/// One buffer on each of this process's devices. Clones share them.
#[derive(Debug, Clone)]
pub(crate) struct Shared {
    gpus: Gpus,
    buffers: Arc<[Buffer]>,
}

impl Gpus {
    pub(crate) fn shared(&self, bytes: u64) -> Result<Shared> {
        let buffers = self.local().iter().map(|gpu| gpu.buffer(bytes));
        Ok(Shared { gpus: self.clone(), buffers: buffers.collect::<Result<_>>()? })
    }

    /// Buffers that hold one struct.
    pub(crate) fn shared_of<T: bytemuck::Pod>(&self, value: &T) -> Result<Shared> {
        let buffers = self.local().iter().map(|gpu| gpu.buffer_of(value));
        Ok(Shared { gpus: self.clone(), buffers: buffers.collect::<Result<_>>()? })
    }

    /// What the offset of a dynamic uniform must be a multiple of.
    pub(crate) fn uniform_alignment(&self) -> usize {
        let limits = self.local().iter().map(|gpu| gpu.limits.min_uniform_buffer_offset_alignment);
        limits.max().unwrap_or(1) as usize
    }
}

impl Shared {
    /// The copy on one of this process's devices.
    pub fn on(&self, device: usize) -> &Buffer {
        &self.buffers[device]
    }

    pub fn copies(&self) -> &[Buffer] {
        &self.buffers
    }

    /// Takes effect after what has been submitted, and before the next submission.
    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        self.write_at(0, bytes)
    }

    pub fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        let mut copies = self.gpus.local().iter().zip(self.buffers.iter());
        copies.try_for_each(|(gpu, buffer)| gpu.write(buffer, offset, bytes))
    }

    pub fn copy_to(&self, to: &Self) -> Result<Command> {
        let copies = self.gpus.local().iter().enumerate();
        let copies = copies.map(|(device, gpu)| gpu.copy(self.on(device), to.on(device)));
        Ok(Command::new(copies.collect::<Result<_>>()?, 0))
    }

    /// Lays every device's copy, in the order of the sites, into each copy of `all`.
    pub fn gather_into(&self, all: &Self) -> Result<Program> {
        let (sites, bytes) = (0..self.gpus.sites().len(), self.on(0).bytes());
        let route =
            |from, to| Route { from, from_offset: 0, to, to_offset: from as u64 * bytes, bytes };
        let routes = sites.clone().flat_map(|from| sites.clone().map(move |to| route(from, to)));
        let mailboxes = self.buffers.iter().zip(all.buffers.iter()).map(|(outbox, inbox)| {
            Mailboxes { outbox: Some(outbox.clone()), inbox: Some(inbox.clone()) }
        });
        let transfer = Transfer::new(&self.gpus, routes, mailboxes)?;
        Ok(vec![transfer.post(), transfer.land()])
    }

    /// Replaces every other copy by that of the first site.
    pub fn broadcast(&self) -> Result<Program> {
        let route =
            |to| Route { from: 0, from_offset: 0, to, to_offset: 0, bytes: self.on(0).bytes() };
        let mailboxes = self.gpus.local_sites().zip(self.buffers.iter()).map(|(site, own)| {
            let copy_if = |condition: bool| condition.then(|| own.clone());
            Mailboxes { outbox: copy_if(site == 0), inbox: copy_if(site > 0) }
        });
        let transfer =
            Transfer::new(&self.gpus, (1..self.gpus.sites().len()).map(route), mailboxes)?
                .as_broadcast();
        Ok(vec![transfer.post(), transfer.land()])
    }
}
