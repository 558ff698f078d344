//! Finding adapters, and describing what they can do.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// What sort of processor an adapter is, the usually fastest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum AdapterKind {
    /// A GPU with memory of its own.
    Discrete,
    /// A GPU that shares the CPU's memory.
    Integrated,
    /// A virtual GPU, or one that the driver does not classify.
    Other,
    /// A driver that runs shaders on the CPU. Its timings say nothing about a GPU's.
    Software,
}

/// An adapter and what it can do. For a borrowed device, this is what the device was granted.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Adapter {
    /// The driver's name for it.
    pub name: String,
    /// `vulkan`, `metal`, `dx12` or `gl`.
    pub backend: String,
    /// The driver's name and version.
    pub driver: String,
    /// What sort of processor it is.
    pub kind: AdapterKind,
    /// Whether shaders can use f64. If not, doubles are emulated.
    pub f64: bool,
    /// Whether the device can time its own work.
    pub timestamps: bool,
    /// The size of its memory, where Vulkan tells or it is the host's.
    pub memory_bytes: Option<u64>,
    /// The most that a shader can see of one buffer.
    pub binding_bytes: u64,
    /// The most threads in a workgroup.
    pub workgroup_threads: u32,
    /// The memory that a workgroup shares.
    pub workgroup_bytes: u32,
}

impl Adapter {
    pub(super) fn describe(
        info: &wgpu::AdapterInfo,
        features: wgpu::Features,
        limits: &wgpu::Limits,
        memory_bytes: Option<u64>,
    ) -> Self {
        let shares_host_memory =
            matches!(info.device_type, wgpu::DeviceType::Cpu | wgpu::DeviceType::IntegratedGpu);
        Self {
            name: info.name.clone(),
            backend: info.backend.to_str().to_owned(),
            driver: format!("{} {}", info.driver, info.driver_info).trim().to_owned(),
            kind: match info.device_type {
                wgpu::DeviceType::DiscreteGpu => AdapterKind::Discrete,
                wgpu::DeviceType::IntegratedGpu => AdapterKind::Integrated,
                wgpu::DeviceType::Cpu => AdapterKind::Software,
                wgpu::DeviceType::VirtualGpu | wgpu::DeviceType::Other => AdapterKind::Other,
            },
            f64: features.contains(wgpu::Features::SHADER_F64),
            timestamps: features.contains(wgpu::Features::TIMESTAMP_QUERY),
            memory_bytes: memory_bytes.or_else(|| shares_host_memory.then(host_memory).flatten()),
            binding_bytes: limits.max_storage_buffer_binding_size.min(limits.max_buffer_size),
            workgroup_threads: limits
                .max_compute_invocations_per_workgroup
                .min(limits.max_compute_workgroup_size_x),
            workgroup_bytes: limits.max_compute_workgroup_storage_size,
        }
    }

    /// Whether it runs on the CPU.
    pub fn is_software(&self) -> bool {
        self.kind == AdapterKind::Software
    }

    /// The largest buffer of such elements. Kernels index one with an i32.
    pub(crate) fn buffer_bytes(&self, element_bytes: usize) -> u64 {
        self.binding_bytes.min(i32::MAX as u64 * element_bytes as u64)
    }

    /// Refuses `what` if it needs more than the memory, where that is known.
    pub(crate) fn check_memory(&self, needed: u128, what: impl FnOnce() -> String) -> Result<()> {
        self.memory_bytes
            .map_or(Ok(()), |limit| self.check_limit(needed, (limit, "its memory"), what))
    }

    pub(crate) fn check_limit(
        &self,
        needed: u128,
        (limit, limit_name): (u64, &str),
        what: impl FnOnce() -> String,
    ) -> Result<()> {
        if needed <= limit.into() {
            return Ok(());
        }
        let limit_name = format!("{}: {limit_name}", self.name);
        Err(Error::TooLarge { what: what(), needed, limit, limit_name })
    }
}

impl fmt::Display for Adapter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let software = if self.is_software() { ", software" } else { "" };
        write!(f, "{} ({}{software})", self.name, self.backend)
    }
}

/// Lists the adapters that run compute shaders, in the order of [`Gpus::at`](crate::Gpus::at).
///
/// A GPU appears once for each backend that reaches it. `WGPU_BACKEND` limits the backends. GL's are
/// listed only if there is no other.
pub fn adapters() -> Vec<Adapter> {
    found().map(|found| found.adapter).collect()
}

/// An adapter that can be opened.
pub(super) struct Found {
    pub raw: wgpu::Adapter,
    pub adapter: Adapter,
}

/// The adapters that work well together, the best first. There is at least one.
pub(super) fn usable() -> Result<Vec<Found>> {
    let mut usable = match std::env::var("WGPU_ADAPTER_NAME") {
        Ok(name) if !name.is_empty() => named(&name)?,
        _ => select("", |_, _| true)?,
    };
    // A GPU appears under each backend, with nothing to tell twins apart, so one backend is taken.
    let class = |adapter: &Adapter| (adapter.backend.clone(), adapter.is_software());
    let best = class(&usable[0].adapter);
    usable.retain(|found| class(&found.adapter) == best);
    Ok(usable)
}

pub(super) fn named(part: &str) -> Result<Vec<Found>> {
    let lower = part.to_lowercase();
    select(part, |_, adapter| adapter.name.to_lowercase().contains(&lower))
}

/// The adapters that `matches` takes, given their indices. There is at least one.
pub(super) fn select(
    wanted: &str,
    matches: impl Fn(usize, &Adapter) -> bool,
) -> Result<Vec<Found>> {
    let (taken, left): (Vec<_>, Vec<_>) =
        found().enumerate().partition(|(index, found)| matches(*index, &found.adapter));
    if !taken.is_empty() {
        return Ok(taken.into_iter().map(|(_, found)| found).collect());
    }
    if left.is_empty() {
        return Err(Error::NoAdapter);
    }
    let available = left.iter().map(|(index, found)| format!("{index}: {}", found.adapter));
    Err(Error::NoSuchAdapter { wanted: wanted.to_owned(), available: available.collect() })
}

/// The fastest kind first.
fn found() -> impl Iterator<Item = Found> {
    // GL is slow to start, and reaches no GPU better than another backend does.
    let choices = [wgpu::Backends::PRIMARY, wgpu::Backends::GL].into_iter();
    choices.map(found_through).find(|found| !found.is_empty()).into_iter().flatten()
}

fn found_through(backends: wgpu::Backends) -> Vec<Found> {
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
    // A debug build would otherwise turn shader optimisation off.
    descriptor.flags = wgpu::InstanceFlags::empty();
    descriptor = descriptor.with_env();
    descriptor.backends &= backends;
    let instance = wgpu::Instance::new(descriptor);
    let mut found: Vec<Found> = pollster::block_on(instance.enumerate_adapters(backends))
        .into_iter()
        .filter(|raw| {
            raw.get_downlevel_capabilities().flags.contains(wgpu::DownlevelFlags::COMPUTE_SHADERS)
        })
        .map(|raw| Found {
            adapter: Adapter::describe(
                &raw.get_info(),
                raw.features(),
                &raw.limits(),
                memory(&raw),
            ),
            raw,
        })
        .collect();
    found.sort_by_key(|found| (found.adapter.kind, !found.adapter.f64));
    found
}

/// A container's limit counts, where there is one.
fn host_memory() -> Option<u64> {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let bytes = system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory);
    (bytes > 0).then_some(bytes)
}

/// The size of the device's own heaps, which wgpu does not report.
#[cfg(any(windows, target_os = "linux", target_os = "android"))]
fn memory(adapter: &wgpu::Adapter) -> Option<u64> {
    const DEVICE_LOCAL: u32 = 1;
    let device_type = adapter.get_info().device_type;
    if device_type == wgpu::DeviceType::Cpu {
        // Software drivers make their figure up, and allocate past it.
        return None;
    }
    // SAFETY: the handles are only read, and `adapter` keeps them alive throughout.
    let properties = unsafe {
        let adapter = adapter.as_hal::<wgpu::hal::api::Vulkan>()?;
        let instance = adapter.shared_instance().raw_instance();
        instance.get_physical_device_memory_properties(adapter.raw_physical_device())
    };
    // An integrated GPU's own heap is only the part of the CPU's memory that is set aside for it.
    let shares_memory = device_type != wgpu::DeviceType::DiscreteGpu;
    let heaps = properties.memory_heaps_as_slice().iter();
    let usable = heaps.filter(|heap| shares_memory || heap.flags.as_raw() & DEVICE_LOCAL != 0);
    Some(usable.map(|heap| heap.size).sum())
}

#[cfg(not(any(windows, target_os = "linux", target_os = "android")))]
fn memory(_: &wgpu::Adapter) -> Option<u64> {
    None
}
