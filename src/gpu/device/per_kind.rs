//! A kernel's variant for each kind of adapter that a computation has.

use std::ops::Deref;

use crate::gpu::Gpu;

/// Further kinds take the lead's variant.
const MOST_OTHERS: usize = 4;

/// Dereferences to the lead adapter's variant, which all ranks know. The others are only for this process's devices.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct PerKind<T> {
    lead: T,
    /// Variants, each with its [`Gpu::kind`].
    others: [Option<(u64, T)>; MOST_OTHERS],
}

impl<T: Copy> From<T> for PerKind<T> {
    fn from(lead: T) -> Self {
        Self { lead, others: [None; MOST_OTHERS] }
    }
}

impl<T> Deref for PerKind<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.lead
    }
}

impl<T: Copy> PerKind<T> {
    pub fn on(&self, gpu: &Gpu) -> T {
        let own = self.others.iter().flatten().find(|(kind, _)| *kind == gpu.kind);
        own.map_or(self.lead, |&(_, variant)| variant)
    }

    /// Adds `variant` for devices like `gpu`.
    pub fn with(mut self, gpu: &Gpu, variant: T) -> Self {
        if let Some(free) = self.others.iter_mut().find(|other| other.is_none()) {
            *free = Some((gpu.kind, variant));
        }
        self
    }

    pub fn map<U>(self, change: impl Fn(T) -> U) -> PerKind<U> {
        let others = self.others.map(|other| other.map(|(kind, variant)| (kind, change(variant))));
        PerKind { lead: change(self.lead), others }
    }
}
