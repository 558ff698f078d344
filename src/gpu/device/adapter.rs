//! What an adapter is, and what it can do.

use std::fmt;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use serde::{Deserialize, Serialize};

use crate::gpu::device::capacity::host_memory;
use crate::gpu::{Precision, Shader};
use crate::{Error, Result};

/// Kernels index a buffer with an i32. Metal offers more, but there `arrayLength` stops at 4 GiB.
const MOST_BINDING_BYTES: u64 = i32::MAX as u64;
/// wgpu takes these software drivers for hardware when GL reaches them.
const SOFTWARE_NAMES: [&str; 2] = ["softpipe", "Microsoft Basic Render Driver"];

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
    /// Where the card sits, such as `0000:3b:00.0`, if Vulkan tells.
    #[serde(default)]
    pub pci_bus_id: Option<String>,
    /// What sort of processor it is.
    pub kind: AdapterKind,
    /// Whether shaders can use f64. If not, doubles are emulated.
    pub f64: bool,
    /// Whether the device can time its own work.
    pub timestamps: bool,
    /// Whether it is on DX12 with FXC, the slow one of that backend's two shader compilers. A borrowed
    /// device counts as such unless it was granted a feature that only DXC has, such as subgroups.
    #[serde(default)]
    pub fxc: bool,
    /// The size of its memory, where Vulkan or DX12 tells or it is the host's.
    pub memory_bytes: Option<u64>,
    /// The most that a shader can see of one buffer.
    pub binding_bytes: u64,
    /// The most threads in a workgroup.
    pub workgroup_threads: u32,
    /// The memory that a workgroup shares.
    pub workgroup_bytes: u32,
}

impl Adapter {
    pub(in crate::gpu) fn describe(
        info: &wgpu::AdapterInfo,
        features: wgpu::Features,
        limits: &wgpu::Limits,
        memory_bytes: Option<u64>,
    ) -> Self {
        let shares_host_memory =
            matches!(info.device_type, wgpu::DeviceType::Cpu | wgpu::DeviceType::IntegratedGpu);
        let dxc_only =
            wgpu::Features::SUBGROUP | wgpu::Features::SHADER_INT64 | wgpu::Features::SHADER_F16;
        let binding_bytes = limits.max_storage_buffer_binding_size.min(limits.max_buffer_size);
        Self {
            name: info.name.clone(),
            backend: info.backend.to_str().to_owned(),
            driver: format!("{} {}", info.driver, info.driver_info).trim().to_owned(),
            // DX12 gives twin cards the same bus id.
            pci_bus_id: Some(info.device_pci_bus_id.clone())
                .filter(|id| info.backend == wgpu::Backend::Vulkan && !id.is_empty()),
            kind: match info.device_type {
                _ if SOFTWARE_NAMES.iter().any(|name| info.name.contains(name)) => {
                    AdapterKind::Software
                }
                wgpu::DeviceType::DiscreteGpu => AdapterKind::Discrete,
                wgpu::DeviceType::IntegratedGpu => AdapterKind::Integrated,
                wgpu::DeviceType::Cpu => AdapterKind::Software,
                wgpu::DeviceType::VirtualGpu | wgpu::DeviceType::Other => AdapterKind::Other,
            },
            f64: features.contains(wgpu::Features::SHADER_F64),
            timestamps: features.contains(wgpu::Features::TIMESTAMP_QUERY),
            fxc: info.backend == wgpu::Backend::Dx12 && !features.intersects(dxc_only),
            memory_bytes: memory_bytes.or_else(|| shares_host_memory.then(host_memory).flatten()),
            binding_bytes: binding_bytes.min(MOST_BINDING_BYTES),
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

    /// Adapters have the same fingerprint if they give the same bits for the same work. It holds within one process.
    pub(crate) fn fingerprint(&self) -> u64 {
        BuildHasherDefault::<DefaultHasher>::default().hash_one((
            &self.name,
            &self.backend,
            &self.driver,
            self.f64,
        ))
    }

    /// Whether kernels run at full speed on buffers that the host can map. DX12 cannot bind those for writing.
    pub(in crate::gpu) fn can_map_buffers(&self) -> bool {
        matches!(self.kind, AdapterKind::Integrated | AdapterKind::Software)
            && ["vulkan", "metal"].contains(&&self.backend[..])
    }

    /// Refuses `what` if it needs more than the memory, where that is known.
    pub(crate) fn check_memory(&self, needed: u128, what: impl FnOnce() -> String) -> Result<()> {
        self.memory_bytes
            .map_or(Ok(()), |limit| self.check_limit(needed, limit, "its memory", what))
    }

    pub(crate) fn check_limit(
        &self,
        needed: u128,
        limit: u64,
        limit_name: &str,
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

impl Precision {
    /// The arithmetic that stands for this precision on `adapter`.
    pub(crate) fn on(self, adapter: &Adapter) -> Self {
        if self == Self::Double && !adapter.f64 { Self::Emulated } else { self }
    }
}

impl Shader {
    /// This variant with the arithmetic that `adapter` has for its precision.
    pub fn on(&self, adapter: &Adapter) -> Self {
        self.clone().in_precision(self.precision().on(adapter))
    }
}

impl AdapterKind {
    /// Bytes a second for a middling adapter of this kind.
    pub(crate) fn usual_speed(self) -> f64 {
        match self {
            Self::Discrete => 5e11,
            Self::Integrated | Self::Other => 8e10,
            Self::Software => 4e9,
        }
    }
}

/// The default weights: a discrete GPU has 1, as has every adapter where there is none.
pub(in crate::gpu) fn weights_by_kind(adapters: &[Adapter]) -> Vec<f64> {
    let has_discrete = adapters.iter().any(|adapter| adapter.kind == AdapterKind::Discrete);
    let share =
        |adapter: &Adapter| adapter.kind.usual_speed() / AdapterKind::Discrete.usual_speed();
    adapters.iter().map(|adapter| if has_discrete { share(adapter) } else { 1.0 }).collect()
}

#[cfg(test)]
pub(in crate::gpu) mod tests {
    use wgpu::{Backend, DeviceType, Features};

    use super::*;

    pub fn described(
        name: &str,
        backend: Backend,
        kind: DeviceType,
        features: Features,
    ) -> Adapter {
        let info = wgpu::AdapterInfo {
            name: name.to_owned(),
            device_pci_bus_id: "0000:3b:00.0".to_owned(),
            ..wgpu::AdapterInfo::new(kind, backend)
        };
        let limits = wgpu::Limits {
            max_storage_buffer_binding_size: 40 << 30,
            max_buffer_size: 40 << 30,
            ..Default::default()
        };
        Adapter::describe(&info, features, &limits, None)
    }

    #[test]
    fn an_integrated_gpu_gets_a_small_share_only_beside_a_discrete_one() {
        use DeviceType::{DiscreteGpu, IntegratedGpu};
        let weights = |kinds: [_; 2]| {
            let adapter = |kind| described("", Backend::Vulkan, kind, Features::empty());
            weights_by_kind(&kinds.map(adapter))
        };
        assert_eq!(weights([IntegratedGpu, DiscreteGpu]), [0.16, 1.0]);
        assert_eq!(weights([IntegratedGpu; 2]), [1.0; 2]);
        assert_eq!(weights([DiscreteGpu; 2]), [1.0; 2]);
    }

    #[test]
    fn no_binding_reaches_2_gib() {
        let apple = described("M2", Backend::Metal, DeviceType::IntegratedGpu, Features::empty());
        assert_eq!(apple.binding_bytes, (2 << 30) - 1);
    }

    #[test]
    fn fxc_is_dx12_without_shader_model_6() {
        let has_fxc = |backend, features| described("", backend, DeviceType::Other, features).fxc;
        assert!(has_fxc(Backend::Dx12, Features::TIMESTAMP_QUERY));
        assert!(!has_fxc(Backend::Dx12, Features::SUBGROUP));
        assert!(!has_fxc(Backend::Vulkan, Features::empty()));
    }

    #[test]
    fn the_json_of_release_0_1_is_read() {
        let json = r#"{"name": "", "backend": "gl", "driver": "", "kind": "other", "f64": false,
            "timestamps": true, "memory_bytes": null, "binding_bytes": 1, "workgroup_threads": 1,
            "workgroup_bytes": 1}"#;
        let adapter: Adapter = serde_json::from_str(json).unwrap();
        assert_eq!((adapter.fxc, adapter.pci_bus_id), (false, None));
    }
}
