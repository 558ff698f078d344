//! What a grid's fields take, and whether its devices can hold them.

use super::{Grid, Part};
use crate::Result;

impl Grid {
    /// The device memory that one field takes over all devices, with its halos and padding.
    pub fn field_bytes(&self) -> u64 {
        let bytes = elements(&self.partition.parts).saturating_mul(self.precision.bytes() as u128);
        bytes.try_into().unwrap_or(u64::MAX)
    }

    /// Refuses a job of `fields` fields, `joined` of which share a buffer, that the devices cannot hold.
    pub(crate) fn check_memory(&self, fields: usize, joined: usize) -> Result<()> {
        let what = || format!("a grid of {self} in {} precision", self.precision);
        self.check_bytes(self.precision.bytes(), fields, joined, what)
    }

    /// As [`Grid::check_memory`], for elements of any size. Every rank comes to the same verdict.
    pub(crate) fn check_bytes(
        &self,
        element_bytes: usize,
        arrays: usize,
        joined: usize,
        what: impl Fn() -> String,
    ) -> Result<()> {
        self.partition.by_site().try_for_each(|parts| {
            let adapter = &self.gpus.sites()[parts[0].site].adapter;
            let bytes = |elements: u128, count: usize| {
                elements.saturating_mul(element_bytes as u128 * count as u128)
            };
            adapter.check_memory(bytes(elements(parts), arrays), &what)?;
            let name = "its largest buffer, which one subdomain must fit";
            parts.iter().try_for_each(|part| {
                adapter.check_limit(
                    bytes(part.layout.len, joined),
                    adapter.binding_bytes,
                    name,
                    &what,
                )
            })
        })
    }
}

fn elements(parts: &[Part]) -> u128 {
    parts.iter().map(|part| part.layout.len).fold(0, u128::saturating_add)
}
