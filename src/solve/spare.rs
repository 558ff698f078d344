//! Kernels that few solves need.

use std::sync::OnceLock;

use crate::Result;

/// It is made when it is first needed. A solver that must never pause for that asks for it beforehand.
#[derive(Debug)]
pub(super) struct Spare<T>(OnceLock<T>);

impl<T> Default for Spare<T> {
    fn default() -> Self {
        Self(OnceLock::new())
    }
}

impl<T> Spare<T> {
    pub fn get(&self, make: impl FnOnce() -> Result<T>) -> Result<&T> {
        self.0.get().map_or_else(|| make().map(|made| self.0.get_or_init(|| made)), Ok)
    }
}
