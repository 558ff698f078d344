//! The caller's MPI ranks, or the one process that there is without them.

#[cfg(not(feature = "mpi"))]
mod alone;
#[cfg(feature = "mpi")]
mod communicator;

use std::fmt::Debug;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

#[cfg(not(feature = "mpi"))]
pub use alone::Group;
#[cfg(feature = "mpi")]
pub use communicator::Group;

use crate::status::{Failure, HALOCLINE_RANK_FAILED, Result, invalid};

const HAS_FAILED: &str = "failed: ";

/// The ranks that share one handle.
#[derive(Clone)]
pub struct Ranks {
    group: Group,
    /// All ranks make their handles in the same order, so this tells one from another.
    serial: u64,
    latest_serial: Arc<AtomicU64>,
}

impl Deref for Ranks {
    type Target = Group;

    fn deref(&self) -> &Group {
        &self.group
    }
}

impl Ranks {
    pub fn of(group: Group) -> Self {
        Self { group, serial: 0, latest_serial: Arc::default() }
    }

    /// These ranks, once they have agreed to make another handle.
    pub fn for_new_handle(&self) -> Self {
        Self { serial: self.latest_serial.fetch_add(1, Ordering::Relaxed) + 1, ..self.clone() }
    }

    /// Every call that all ranks make starts here, so that none is left waiting for one whose arguments were bad. With
    /// its arguments, `checked` has what all ranks must have alike.
    pub fn agree<T>(&self, call: &str, checked: Result<(T, impl Debug)>) -> Result<T> {
        let own = match &checked {
            Ok((_, shared)) => format!("{call} on handle {} with {shared:?}", self.serial),
            Err(failure) => format!("{HAS_FAILED}{}", failure.message),
        };
        let all = self.all_gather(own.as_bytes());
        let (arguments, _) = checked?;
        let all: Vec<_> = all?.iter().map(|it| String::from_utf8_lossy(it).into_owned()).collect();
        for (rank, theirs) in all.iter().enumerate() {
            if let Some(message) = theirs.strip_prefix(HAS_FAILED) {
                return Err(rank_failed(rank, message));
            }
        }
        match all.iter().position(|theirs| *theirs != all[0]) {
            None => Ok(arguments),
            Some(rank) => Err(invalid(format!(
                "all ranks must make the same call, but rank 0 makes {} and rank {rank} {}",
                all[0], all[rank]
            ))),
        }
    }

    /// Every rank's `own`, in the order of the ranks.
    pub fn all_gather_doubles(&self, own: &[f64]) -> Result<Vec<Vec<f64>>> {
        let all = self.all_gather(bytemuck::cast_slice(own))?;
        Ok(all.iter().map(|bytes| bytemuck::pod_collect_to_vec(bytes)).collect())
    }
}

pub fn rank_failed(rank: usize, message: &str) -> Failure {
    Failure { code: HALOCLINE_RANK_FAILED, message: format!("rank {rank}: {message}") }
}
