//! Lays the boxes that travel together out in their devices' mailboxes.

use std::collections::BTreeMap;

use crate::gpu::Route;

#[derive(Debug)]
pub(super) struct Routes {
    element_bytes: usize,
    pub messages: Vec<Route>,
    /// The elements in each site's outbox and inbox.
    filled: BTreeMap<usize, [usize; 2]>,
}

impl Routes {
    pub fn new(element_bytes: usize) -> Self {
        Self { element_bytes, messages: Vec::new(), filled: BTreeMap::new() }
    }

    /// Returns where the box starts in the outbox and in the inbox. Boxes that follow one another between the
    /// same two sites share a message.
    pub fn add(&mut self, [from, to]: [usize; 2], elements: usize) -> [usize; 2] {
        let starts = [(from, 0), (to, 1)].map(|(site, side)| {
            let filled = &mut self.filled.entry(site).or_default()[side];
            std::mem::replace(filled, *filled + elements)
        });
        let [from_offset, to_offset, bytes] =
            [starts[0], starts[1], elements].map(|elements| (elements * self.element_bytes) as u64);
        match self.messages.last_mut() {
            Some(last) if (last.from, last.to) == (from, to) => last.bytes += bytes,
            _ => self.messages.push(Route { from, from_offset, to, to_offset, bytes }),
        }
        starts
    }

    /// The elements in a site's outbox and inbox.
    pub fn mailbox_lens(&self, site: usize) -> [usize; 2] {
        self.filled.get(&site).copied().unwrap_or_default()
    }

    /// The elements in the fullest mailbox.
    pub fn longest_mailbox(&self) -> usize {
        self.filled.values().flatten().copied().max().unwrap_or_default()
    }
}
