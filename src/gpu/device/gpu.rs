//! One open device: the state that is kept for it, and the reporting of its failures.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::thread::ThreadId;
use std::time::Duration;

use super::discovery::Found;
use super::dispatch::Compute;
use super::stamp::Stamp;
use crate::gpu::catch::{catch_wgpu, lock};
use crate::gpu::memory::cache::Ledger;
use crate::gpu::memory::staging::Ring;
use crate::gpu::{Adapter, Pipeline, Ranks, Shader, Usage};
use crate::{Error, Result};

/// No wait lasts longer. Submissions take tens of milliseconds, so only a hung device gets here.
pub(in crate::gpu) const WAIT_LIMIT: Duration = Duration::from_secs(120);

/// One open device.
pub(crate) struct Gpu {
    /// Unique among this process's devices.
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
    /// The caller's limit on the host's threads, or 0.
    pub(in crate::gpu) most_threads: AtomicUsize,
    pub(in crate::gpu) batch: Mutex<Batch>,
    /// Made for the first submission.
    pub(in crate::gpu) stamp: OnceLock<Stamp>,
    /// The ranks that would wait for this device in vain if it failed.
    dependants: Mutex<Vec<Weak<dyn Ranks>>>,
    /// The cost that it was last seen to get through in a second.
    pub(in crate::gpu) cost_per_second: AtomicU64,
    /// Set once its emulated doubles have matched the CPU's.
    pub(in crate::gpu) is_emulation_verified: AtomicBool,
    #[cfg(test)]
    pub(in crate::gpu) stand_in: Mutex<Option<crate::gpu::testing::StandIn>>,
}

/// The work that `Gpus::batch` holds back from one device.
#[derive(Debug, Default)]
pub(in crate::gpu) struct Batch {
    /// The thread of each call of `Gpus::batch` that is under way.
    pub openers: Vec<ThreadId>,
    pub held: Vec<Compute>,
    pub held_cost: u64,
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
        let (pipelines, batch, dependants, is_emulation_verified) = Default::default();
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
            is_emulation_verified,
            #[cfg(test)]
            stand_in: Mutex::default(),
        }
    }

    pub fn handles(&self) -> (&wgpu::Device, &wgpu::Queue) {
        (&self.device, &self.queue)
    }

    pub(in crate::gpu) fn raw_buffer(
        &self,
        size: u64,
        usage: wgpu::BufferUsages,
    ) -> Result<wgpu::Buffer> {
        lock(&self.ledger).usage.buffers_created += 1;
        self.create_buffer(size, usage, false)
    }

    /// The buffer is not counted in `Usage::buffers_created`.
    pub(in crate::gpu) fn create_buffer(
        &self,
        size: u64,
        usage: wgpu::BufferUsages,
        mapped_at_creation: bool,
    ) -> Result<wgpu::Buffer> {
        let label = Some("halocline");
        let descriptor = wgpu::BufferDescriptor { label, size, usage, mapped_at_creation };
        self.guarded(|| self.device.create_buffer(&descriptor))
    }

    /// The shape of a dispatch of at least `count` workgroups, which one axis may be too short for.
    pub fn folded(&self, count: u32) -> [u32; 2] {
        let rows = count.div_ceil(self.limits.max_compute_workgroups_per_dimension);
        [count.div_ceil(rows), rows]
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
        catch_wgpu(&self.device, calls).map_err(|error| self.failed(error))
    }
}
