//! Open devices, their errors and their bounded waits.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::adapter::{self, Adapter, Found};
use super::batch::Batch;
use super::{Pipeline, Precision, Shader};
use crate::{Error, Result};

/// No wait lasts longer. Submissions take tens of milliseconds, so only a hung device gets here.
pub(super) const WAIT_LIMIT: Duration = Duration::from_secs(120);
/// A wait polls this long before it sleeps, since waking takes about 50 µs.
const SPIN: Duration = Duration::from_micros(500);

/// The devices that a computation runs on. Clones share them, and their compiled pipelines.
#[derive(Debug, Clone)]
pub struct Gpus {
    gpu: Arc<Gpu>,
}

/// What this crate has asked of its devices so far.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// The device memory held now.
    pub bytes: u64,
    /// The most device memory held at once.
    pub peak_bytes: u64,
    /// How many buffers have been created.
    pub buffers_created: u64,
    /// The time spent compiling pipelines.
    pub compile_time: Duration,
}

impl Gpus {
    /// Opens the adapter that is likely to be fastest, or the one that `WGPU_ADAPTER_NAME` names.
    ///
    /// # Errors
    /// [`Error::NoAdapter`] says what to install.
    pub fn best() -> Result<Self> {
        match std::env::var("WGPU_ADAPTER_NAME") {
            Ok(name) if !name.is_empty() => Self::named(&name),
            _ => Self::open(adapter::best()?),
        }
    }

    /// Opens the first adapter whose name contains `part`, in any letter case.
    ///
    /// # Errors
    /// [`Error::NoSuchAdapter`] lists the adapters that there are.
    pub fn named(part: &str) -> Result<Self> {
        let lower = part.to_lowercase();
        Self::open(adapter::select(part, |_, adapter| {
            adapter.name.to_lowercase().contains(&lower)
        })?)
    }

    /// Opens the adapter at `index` in [`adapters`](crate::adapters).
    ///
    /// # Errors
    /// [`Error::NoSuchAdapter`] lists the adapters that there are.
    pub fn at(index: usize) -> Result<Self> {
        Self::open(adapter::select(&index.to_string(), |at, _| at == index)?)
    }

    /// Works on the caller's device, within the features and limits that it was granted.
    ///
    /// WebGPU's default limits are enough. Double precision needs
    /// [`wgpu::Features::SHADER_F64`]. No handler is installed on the device, and no tuning starts
    /// on it unless a [`Tuner`](crate::Tuner) is passed.
    pub fn borrow(device: &wgpu::Device, queue: &wgpu::Queue) -> Self {
        Self::wrap(device.clone(), queue.clone(), None, true)
    }

    fn open(found: Found) -> Result<Self> {
        let wanted = wgpu::Features::SHADER_F64 | wgpu::Features::TIMESTAMP_QUERY;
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
        Ok(Self::wrap(device, queue, found.adapter.memory_bytes, false))
    }

    fn wrap(device: wgpu::Device, queue: wgpu::Queue, memory: Option<u64>, borrowed: bool) -> Self {
        let limits = device.limits();
        let adapter = Adapter::describe(&device.adapter_info(), device.features(), &limits, memory);
        let (pipelines, usage, batch) = Default::default();
        Self {
            gpu: Arc::new(Gpu {
                device,
                queue,
                limits,
                adapter,
                borrowed,
                pipelines,
                usage,
                batch,
            }),
        }
    }

    /// One entry for each device.
    pub fn adapters(&self) -> Vec<Adapter> {
        vec![self.gpu.adapter.clone()]
    }

    /// Memory and compile time, over all the devices.
    pub fn usage(&self) -> Usage {
        *lock(&self.gpu.usage)
    }

    /// Blocks until the devices are idle.
    ///
    /// # Errors
    /// If a device fails or does not answer.
    pub fn wait(&self) -> Result<()> {
        self.gpu.wait(None)
    }

    pub(crate) fn first(&self) -> &Arc<Gpu> {
        &self.gpu
    }
}

/// One open device.
#[derive(Debug)]
pub(crate) struct Gpu {
    pub(super) device: wgpu::Device,
    pub(super) queue: wgpu::Queue,
    pub(super) limits: wgpu::Limits,
    pub adapter: Adapter,
    pub borrowed: bool,
    pub(super) pipelines: Mutex<HashMap<Shader, Arc<Pipeline>>>,
    pub(super) usage: Arc<Mutex<Usage>>,
    pub(super) batch: Mutex<Batch>,
}

impl Gpu {
    pub fn require(&self, precision: Precision) -> Result<()> {
        // naga's GLSL ignores `@size`, so a host's GL device would read our scalars from the wrong places.
        if self.adapter.backend == wgpu::Backend::Gl.to_str() {
            return Err(Error::Device("it runs on GL; use Vulkan, Metal or DX12".to_owned()));
        }
        if precision == Precision::Double && !self.adapter.f64 {
            return Err(Error::NoDoubles { adapter: self.adapter.to_string() });
        }
        Ok(())
    }

    pub fn uniform_alignment(&self) -> usize {
        self.limits.min_uniform_buffer_offset_alignment as usize
    }

    pub fn fits_workgroup(&self, threads: u32, bytes: u32) -> bool {
        threads <= self.adapter.workgroup_threads && bytes <= self.adapter.workgroup_bytes
    }

    /// Runs wgpu calls, turning what would be a panic outside an error scope into an error.
    pub(super) fn guarded<T>(&self, calls: impl FnOnce() -> T) -> Result<T> {
        use wgpu::ErrorFilter::{Internal, OutOfMemory, Validation};
        let scopes = [Internal, Validation, OutOfMemory].map(|f| self.device.push_error_scope(f));
        let value = calls();
        // Innermost first, so that running out of memory wins over the errors that it causes.
        let errors = scopes.into_iter().rev().map(|scope| pollster::block_on(scope.pop()));
        match errors.fold(None, Option::or) {
            None => Ok(value),
            Some(wgpu::Error::OutOfMemory { .. }) => {
                Err(Error::OutOfMemory { held: lock(&self.usage).bytes })
            }
            Some(error) => Err(Error::Device(error.to_string())),
        }
    }

    /// Waits for one submission, or for all.
    pub fn wait(&self, submission: Option<wgpu::SubmissionIndex>) -> Result<()> {
        self.flush()?;
        // A software adapter needs the core more than we do.
        let spin = if self.adapter.is_software() { Duration::ZERO } else { SPIN };
        let started = Instant::now();
        while started.elapsed() < spin {
            if self.finishes_within(Duration::ZERO, submission.clone())? {
                return Ok(());
            }
        }
        let finished = self.finishes_within(WAIT_LIMIT, submission)?;
        finished.then_some(()).ok_or(Error::Timeout(WAIT_LIMIT))
    }

    fn finishes_within(
        &self,
        limit: Duration,
        submission_index: Option<wgpu::SubmissionIndex>,
    ) -> Result<bool> {
        let wait = wgpu::PollType::Wait { submission_index, timeout: Some(limit) };
        // wgpu panics if it finds the device lost while polling.
        match catch_unwind(AssertUnwindSafe(|| self.device.poll(wait))) {
            Ok(Ok(_)) => Ok(true),
            Ok(Err(wgpu::PollError::Timeout)) => Ok(false),
            Ok(Err(error)) => Err(Error::Device(error.to_string())),
            Err(_) => Err(Error::Device("it was lost".to_owned())),
        }
    }
}

/// Our locks guard counters and caches, which a panic elsewhere cannot leave half changed.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
