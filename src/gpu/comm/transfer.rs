//! Bytes that travel between devices: through staging buffers, and between processes by message.

use std::sync::{Arc, Mutex};

use crate::Result;
use crate::gpu::{Buffer, Gpus, Readback, Writeback, lock};

/// One message, from a device's outbox to a device's inbox. Offsets and sizes are in bytes.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Route {
    pub from: usize,
    pub from_offset: u64,
    pub to: usize,
    pub to_offset: u64,
    pub bytes: u64,
}

/// One device's ends of a transfer.
#[derive(Debug, Clone, Default)]
pub(crate) struct Mailboxes {
    pub outbox: Option<Buffer>,
    /// The inbox is overwritten up to the end of its last message.
    pub inbox: Option<Buffer>,
}

#[derive(Debug)]
pub(in crate::gpu) struct Port {
    pub outgoing: Option<(Buffer, Readback)>,
    pub incoming: Option<(Buffer, Writeback)>,
}

/// A set of messages that is sent again and again, with staging memory of its own.
#[derive(Debug)]
pub(crate) struct Transfer {
    /// The routes with an end in this process, in the order of their senders.
    routes: Vec<Route>,
    /// One for each of this process's devices.
    pub(in crate::gpu) ports: Arc<Mutex<Vec<Port>>>,
    /// The bytes of each device's outbox and inbox that the routes use.
    pub(in crate::gpu) used_bytes: Vec<[u64; 2]>,
    /// Whether it replaces the other devices' scalars by the first one's.
    pub(in crate::gpu) is_broadcast: bool,
}

impl Transfer {
    pub fn new(
        gpus: &Gpus,
        routes: impl IntoIterator<Item = Route>,
        mailboxes: impl IntoIterator<Item = Mailboxes>,
    ) -> Result<Arc<Self>> {
        let ports = gpus.local().iter().zip(mailboxes).map(|(gpu, Mailboxes { outbox, inbox })| {
            let outgoing = outbox.map(|own| Readback::new(gpu, own.bytes()).map(|at| (own, at)));
            let incoming = inbox.map(|own| Writeback::new(gpu, own.bytes()).map(|at| (own, at)));
            Ok(Port { outgoing: outgoing.transpose()?, incoming: incoming.transpose()? })
        });
        Ok(Self::through(gpus, routes, Arc::new(Mutex::new(ports.collect::<Result<_>>()?))))
    }

    /// Other messages through the same mailboxes. One must have landed before the other is posted.
    pub fn rerouted(&self, gpus: &Gpus, routes: impl IntoIterator<Item = Route>) -> Arc<Self> {
        Self::through(gpus, routes, self.ports.clone())
    }

    fn through(
        gpus: &Gpus,
        routes: impl IntoIterator<Item = Route>,
        ports: Arc<Mutex<Vec<Port>>>,
    ) -> Arc<Self> {
        let is_ours = |site| gpus.local_index(site).is_some();
        let routes = routes.into_iter().filter(|route| is_ours(route.from) || is_ours(route.to));
        let (routes, mut used_bytes): (Vec<_>, _) =
            (routes.collect(), vec![[0; 2]; gpus.local().len()]);
        for route in &routes {
            let ends = [(route.from, route.from_offset), (route.to, route.to_offset)];
            for (side, (site, offset)) in ends.into_iter().enumerate() {
                if let Some(device) = gpus.local_index(site) {
                    used_bytes[device][side] = used_bytes[device][side].max(offset + route.bytes);
                }
            }
        }
        Arc::new(Self { routes, ports, used_bytes, is_broadcast: false })
    }

    pub fn as_broadcast(&self) -> Arc<Self> {
        let (routes, ports, used_bytes) =
            (self.routes.clone(), self.ports.clone(), self.used_bytes.clone());
        Arc::new(Self { routes, ports, used_bytes, is_broadcast: true })
    }

    /// Moves what was posted into the staging memory of the inboxes.
    pub(in crate::gpu) fn forward(&self, gpus: &Gpus) -> Result<()> {
        let mut ports = lock(&self.ports);
        let ends = ports.iter_mut().zip(&self.used_bytes).map(|(port, &[sent, _])| {
            (port.outgoing.as_mut().filter(|_| sent > 0), &mut port.incoming)
        });
        let (mut outgoing, mut incoming): (Vec<_>, Vec<_>) = ends.unzip();
        // These waits also hand the inboxes' staging memory back.
        outgoing.iter().flatten().try_for_each(|(_, staging)| staging.wait())?;
        let mut deliver = |route: &Route, bytes: &[u8]| match gpus.local_index(route.to) {
            Some(device) => {
                let (_, staging) = incoming[device].as_mut().expect("a route ends in an inbox");
                let place = route.to_offset..route.to_offset + route.bytes;
                staging.write(place, |mut mapped| mapped.copy_from_slice(bytes))
            }
            None => gpus.others().send(gpus.sites()[route.to].rank, bytes),
        };
        for (site, port) in gpus.local_sites().zip(&mut outgoing) {
            let Some((_, staging)) = port else { continue };
            staging.receive(|outbox| {
                self.routes.iter().filter(|route| route.from == site).try_for_each(|route| {
                    deliver(route, &outbox[route.from_offset as usize..][..route.bytes as usize])
                })
            })??;
        }
        for route in self.routes.iter().filter(|route| gpus.local_index(route.from).is_none()) {
            let (from, bytes) = (gpus.sites()[route.from].rank, route.bytes as usize);
            gpus.others().receive_exactly(from, bytes, &mut |message| deliver(route, message))?;
        }
        gpus.ranks().map_or(Ok(()), |ranks| ranks.flush())
    }
}
