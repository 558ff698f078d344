//! Open devices, their errors and their bounded waits.

pub(super) mod adapter;
pub(super) mod arithmetic;
pub(super) mod capacity;
pub(super) mod discovery;
pub(super) mod gpus;
pub(super) mod per_kind;
pub(super) mod speed;

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};
use std::time::{Duration, Instant};

use crate::gpu::device::discovery::Found;
use crate::gpu::memory::cache::Ledger;
use crate::gpu::memory::ring::Ring;
use crate::gpu::run::batch::Batch;
use crate::gpu::run::stamp::Stamp;
use crate::gpu::{Adapter, Pipeline, Ranks, Shader, Usage};
use crate::{Error, Result};

/// No wait lasts longer. Submissions take tens of milliseconds, so only a hung device gets here.
pub(in crate::gpu) const WAIT_LIMIT: Duration = Duration::from_secs(120);
/// A wait polls this long before it sleeps, since waking takes about 50 µs.
const SPIN: Duration = Duration::from_micros(500);

/// Work that has been handed to a device.
#[derive(Debug, Clone)]
pub(crate) struct Submission {
    pub(in crate::gpu) index: wgpu::SubmissionIndex,
    pub(in crate::gpu) is_done: Arc<AtomicBool>,
    /// What the device's [`Stamp`] must have reached by its end.
    pub(in crate::gpu) passes: u32,
}

/// One open device.
pub(crate) struct Gpu {
    /// No other device of this process has the same.
    pub(in crate::gpu) id: u64,
    pub(in crate::gpu) device: wgpu::Device,
    pub(in crate::gpu) queue: wgpu::Queue,
    pub(in crate::gpu) limits: wgpu::Limits,
    pub adapter: Adapter,
    /// Its adapter's [`Adapter::fingerprint`].
    pub kind: u64,
    pub borrowed: bool,
    pub(in crate::gpu) pipelines: Mutex<HashMap<Shader, Arc<Pipeline>>>,
    pub(in crate::gpu) ledger: Arc<Mutex<Ledger>>,
    pub(in crate::gpu) ring: Mutex<Ring>,
    /// Whether its large buffers lie in the host's memory, and can be written there.
    pub(in crate::gpu) maps_buffers: bool,
    /// The caller's limit, or 0.
    pub(in crate::gpu) most_threads: AtomicUsize,
    pub(in crate::gpu) batch: Mutex<Batch>,
    /// Made for the first submission.
    pub(in crate::gpu) stamp: OnceLock<Stamp>,
    /// Those who would wait for this device in vain if it failed.
    dependants: Mutex<Vec<Weak<dyn Ranks>>>,
    /// The cost that it was last seen to get through in a second.
    pub(in crate::gpu) cost_per_second: AtomicU64,
    /// Set once its emulated doubles have matched the CPU's.
    pub(in crate::gpu) emulates_rightly: AtomicBool,
    #[cfg(test)]
    pub(in crate::gpu) stand_in: Mutex<Option<crate::gpu::testing::StandIn>>,
}

/// Every handle shows its devices, and their kernels would fill pages.
impl std::fmt::Debug for Gpu {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", self.adapter)
    }
}

impl Gpu {
    pub(in crate::gpu) fn open(found: Found) -> Result<Self> {
        let mut wanted = wgpu::Features::SHADER_F64 | wgpu::Features::TIMESTAMP_QUERY;
        wanted.set(wgpu::Features::MAPPABLE_PRIMARY_BUFFERS, found.adapter.can_map_buffers());
        let descriptor = wgpu::DeviceDescriptor {
            label: Some("halocline"),
            required_features: found.raw.features() & wanted,
            required_limits: found.raw.limits(),
            // Small blocks, so that a large field gets an allocation of just its size.
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        };
        let (device, queue) = pollster::block_on(found.raw.request_device(&descriptor))
            .map_err(|error| Error::Device(format!("cannot open {}: {error}", found.adapter)))?;
        Ok(Self::wrap(device, queue, found.adapter, false))
    }

    pub(in crate::gpu) fn borrow(device: &wgpu::Device, queue: &wgpu::Queue) -> Self {
        let adapter =
            Adapter::describe(&device.adapter_info(), device.features(), &device.limits(), None);
        Self::wrap(device.clone(), queue.clone(), adapter, true)
    }

    fn wrap(device: wgpu::Device, queue: wgpu::Queue, adapter: Adapter, borrowed: bool) -> Self {
        static OPENED: AtomicU64 = AtomicU64::new(0);
        let id = OPENED.fetch_add(1, Ordering::Relaxed);
        let limits = device.limits();
        // A host's memory is not ours to keep, and a CPU's is quick to allocate.
        let ledger = Arc::new(Mutex::new(Ledger::new(!borrowed && !adapter.is_software())));
        let maps_buffers = adapter.can_map_buffers()
            && device.features().contains(wgpu::Features::MAPPABLE_PRIMARY_BUFFERS);
        let (pipelines, batch, dependants, emulates_rightly) = Default::default();
        Self {
            id,
            device,
            queue,
            limits,
            kind: adapter.fingerprint(),
            adapter,
            borrowed,
            pipelines,
            ledger,
            ring: Mutex::default(),
            maps_buffers,
            most_threads: AtomicUsize::new(0),
            batch,
            stamp: OnceLock::new(),
            cost_per_second: AtomicU64::new(0),
            dependants,
            emulates_rightly,
            #[cfg(test)]
            stand_in: Mutex::default(),
        }
    }

    pub fn handles(&self) -> (&wgpu::Device, &wgpu::Queue) {
        (&self.device, &self.queue)
    }

    pub fn usage(&self) -> Usage {
        lock(&self.ledger).usage
    }

    /// From here on, a failure of this device aborts `ranks`.
    #[cfg(feature = "mpi")]
    pub(in crate::gpu) fn report_to(&self, ranks: &Arc<dyn Ranks>) {
        let mut dependants = lock(&self.dependants);
        dependants.retain(|earlier| earlier.strong_count() > 0);
        dependants.push(Arc::downgrade(ranks));
    }

    /// Runs `trial`, whose failures are nobody else's concern.
    pub fn privately<T>(&self, trial: impl FnOnce() -> T) -> T {
        let dependants = std::mem::take(&mut *lock(&self.dependants));
        let value = trial();
        lock(&self.dependants).extend(dependants);
        value
    }

    /// Every failure of the device passes through here.
    pub fn failed(&self, mut error: Error) -> Error {
        if let Error::OutOfMemory { held } = &mut error {
            *held = self.usage().bytes;
        }
        let dependants: Vec<_> = lock(&self.dependants).iter().filter_map(Weak::upgrade).collect();
        dependants.iter().for_each(|ranks| ranks.abort(&error.to_string()));
        error
    }

    /// Runs wgpu calls, turning what would be a panic outside an error scope into an error.
    pub fn guarded<T>(&self, calls: impl FnOnce() -> T) -> Result<T> {
        caught(&self.device, calls).map_err(|error| self.failed(error))
    }

    /// Waits for one submission, or for all.
    pub fn wait(&self, submission: Option<Submission>) -> Result<()> {
        self.flush()?;
        // A software adapter needs the core more than we do.
        let spin = if self.adapter.is_software() { Duration::ZERO } else { SPIN };
        let started = Instant::now();
        let is_done = |own: &Submission| own.is_done.load(Ordering::Acquire);
        // Not short waits: wgpu panics if one times out while another thread finds the work done.
        while started.elapsed() < spin {
            let is_idle = self.poll(wgpu::PollType::Poll)?.is_queue_empty();
            if is_idle || submission.as_ref().is_some_and(is_done) {
                return Ok(());
            }
        }
        let submission_index = submission.map(|submission| submission.index);
        self.poll(wgpu::PollType::Wait { submission_index, timeout: Some(WAIT_LIMIT) }).map(drop)
    }

    fn poll(&self, how: wgpu::PollType) -> Result<wgpu::PollStatus> {
        // wgpu panics if it finds the device lost while polling.
        match catch_unwind(AssertUnwindSafe(|| self.device.poll(how))) {
            Ok(Ok(status)) => Ok(status),
            Ok(Err(wgpu::PollError::Timeout)) => Err(self.failed(Error::Timeout(WAIT_LIMIT))),
            Ok(Err(error)) => Err(self.failed(Error::Device(error.to_string()))),
            Err(_) => Err(self.failed(Error::Device("it was lost".to_owned()))),
        }
    }
}

/// As [`Gpu::guarded`], for a thread that must leave it to another to report the failure.
pub(in crate::gpu) fn caught<T>(device: &wgpu::Device, calls: impl FnOnce() -> T) -> Result<T> {
    use wgpu::ErrorFilter::{Internal, OutOfMemory, Validation};
    let scopes = [Internal, Validation, OutOfMemory].map(|filter| device.push_error_scope(filter));
    let value = calls();
    // Innermost first, so that running out of memory wins over the errors that it causes.
    let errors = scopes.into_iter().rev().map(|scope| pollster::block_on(scope.pop()));
    match errors.fold(None, Option::or) {
        None => Ok(value),
        Some(wgpu::Error::OutOfMemory { .. }) => Err(Error::OutOfMemory { held: 0 }),
        Some(error) => Err(Error::Device(error.to_string())),
    }
}

/// Our locks guard counters and caches, which a panic elsewhere cannot leave half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
