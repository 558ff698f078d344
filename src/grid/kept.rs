//! Kernels and plans that are made at their first use, and kept with the grid or array that they serve.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use crate::gpu::lock;
use crate::{Precision, Result};

/// A name, and a number for each variant of what has that name.
pub(super) type Name = (&'static str, usize);
type Key = (TypeId, Name, Precision);

/// A cache of values of any type. Clones share it.
#[derive(Debug, Clone, Default)]
pub(crate) struct Kept(Arc<Mutex<HashMap<Key, Box<dyn Any + Send>>>>);

impl Kept {
    /// Threads take turns at `work`, which must not come back here. What it fails on is made anew next time.
    pub fn with<T: Any + Send, R>(
        &self,
        name: Name,
        precision: Precision,
        make: impl FnOnce() -> Result<T>,
        work: impl FnOnce(&mut T) -> Result<R>,
    ) -> Result<R> {
        let (mut all, key) = (lock(&self.0), (TypeId::of::<T>(), name, precision));
        let mut kept = match all.remove(&key) {
            Some(kept) => kept,
            None => Box::new(make()?),
        };
        let outcome = work(kept.downcast_mut().expect("its type is in its key"))?;
        all.insert(key, kept);
        Ok(outcome)
    }
}
