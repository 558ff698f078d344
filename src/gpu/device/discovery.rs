//! Finds a machine's adapters, and chooses among them.

use std::borrow::Borrow;
use std::collections::HashSet;
use std::sync::LazyLock;

use wgpu::Backends;

use crate::gpu::Adapter;
use crate::gpu::device::capacity::device_memory;
use crate::{Error, Result};

/// Lists the adapters that run compute shaders, in the order of [`Gpus::at`](crate::Gpus::at).
///
/// A GPU appears once for each backend and driver that reaches it. `WGPU_BACKEND` limits the backends.
/// GL's adapters are listed only if no other backend has one, or if only GL has a GPU.
pub fn adapters() -> Vec<Adapter> {
    found().into_iter().map(|found| found.adapter).collect()
}

/// An adapter that can be opened.
pub(in crate::gpu) struct Found {
    pub raw: wgpu::Adapter,
    pub adapter: Adapter,
}

impl Borrow<Adapter> for Found {
    fn borrow(&self) -> &Adapter {
        &self.adapter
    }
}

/// The adapters that work well together, the best first. There is at least one.
pub(in crate::gpu) fn usable() -> Result<Vec<Found>> {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let name = variable("WGPU_ADAPTER_NAME").unwrap_or_default();
    let usable = distinct_cards(named(&name)?);
    let cards = usable.iter().filter(|found| found.adapter.name.contains("NVIDIA")).count();
    if cards > 1 && variable("CUDA_VISIBLE_DEVICES").is_some() {
        log::warn!(
            "CUDA_VISIBLE_DEVICES has no effect on {}, which sees {cards} cards; choose by index",
            usable[0].adapter.backend
        );
    }
    Ok(usable)
}

/// Each card once, of those with the first one's backend and kind of processor.
fn distinct_cards<T: Borrow<Adapter>>(mut adapters: Vec<T>) -> Vec<T> {
    // A GPU appears under each backend, with nothing to tell twins apart, so one backend is taken.
    let class = |adapter: &Adapter| (adapter.backend.clone(), adapter.is_software());
    let (best, mut seen) = (class(adapters[0].borrow()), HashSet::new());
    adapters.retain(|adapter| {
        let adapter: &Adapter = adapter.borrow();
        class(adapter) == best && adapter.pci_bus_id.clone().is_none_or(|id| seen.insert(id))
    });
    adapters
}

pub(in crate::gpu) fn named(part: &str) -> Result<Vec<Found>> {
    let lower = part.to_lowercase();
    select(part, |_, adapter| adapter.name.to_lowercase().contains(&lower))
}

/// The adapters that `matches` takes, given their indices. There is at least one.
pub(in crate::gpu) fn select(
    wanted: &str,
    matches: impl Fn(usize, &Adapter) -> bool,
) -> Result<Vec<Found>> {
    let (taken, left): (Vec<_>, Vec<_>) =
        found().into_iter().enumerate().partition(|(index, found)| matches(*index, &found.adapter));
    if !taken.is_empty() {
        return Ok(taken.into_iter().map(|(_, found)| found).collect());
    }
    if left.is_empty() {
        return Err(Error::NoAdapter);
    }
    let available = left.iter().map(|(index, found)| format!("{index}: {}", found.adapter));
    Err(Error::NoSuchAdapter { wanted: wanted.to_owned(), available: available.collect() })
}

fn found() -> Vec<Found> {
    // GL is slow to start, so a machine without a GPU asks only once.
    static GL_HAS_GPU: LazyLock<bool> =
        LazyLock::new(|| found_through(Backends::GL).iter().any(|it| !it.adapter.is_software()));
    let primary = [Backends::PRIMARY - Backends::DX12, Backends::DX12];
    let primary: Vec<_> = primary.into_iter().flat_map(found_through).collect();
    let has_any = !primary.is_empty();
    listed(
        primary,
        || if has_any && !*GL_HAS_GPU { Vec::new() } else { found_through(Backends::GL) },
    )
}

/// The fastest kind first. GL reaches no GPU better than another backend does, but under WSL2 and in some
/// virtual machines no other reaches it at all.
fn listed<T: Borrow<Adapter>>(mut adapters: Vec<T>, through_gl: impl FnOnce() -> Vec<T>) -> Vec<T> {
    let is_software = |adapter: &T| adapter.borrow().is_software();
    if adapters.iter().all(is_software) {
        let takes_any = adapters.is_empty();
        adapters.extend(through_gl().into_iter().filter(|it| takes_any || !is_software(it)));
    }
    adapters.sort_by_key(|adapter| (adapter.borrow().kind, !adapter.borrow().f64));
    // A driver whose manifest is installed twice lists its cards twice.
    let mut seen = HashSet::new();
    adapters.retain(|adapter| {
        let Adapter { pci_bus_id, driver, .. } = adapter.borrow();
        pci_bus_id.clone().is_none_or(|id| seen.insert((id, driver.clone())))
    });
    adapters
}

fn found_through(backends: Backends) -> Vec<Found> {
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
    // A debug build would otherwise turn shader optimisation off.
    descriptor.flags = wgpu::InstanceFlags::empty();
    // Past its budget DX12 refuses nothing: it pages, and in the end loses the device.
    descriptor.memory_budget_thresholds.for_resource_creation =
        (backends == Backends::DX12).then_some(100);
    descriptor = descriptor.with_env();
    descriptor.backends &= backends;
    let instance = wgpu::Instance::new(descriptor);
    let computes = |raw: &wgpu::Adapter| {
        raw.get_downlevel_capabilities().flags.contains(wgpu::DownlevelFlags::COMPUTE_SHADERS)
    };
    let describe = |raw: wgpu::Adapter| {
        let memory = device_memory(&raw);
        let adapter = Adapter::describe(&raw.get_info(), raw.features(), &raw.limits(), memory);
        Found { raw, adapter }
    };
    let all = pollster::block_on(instance.enumerate_adapters(backends));
    all.into_iter().filter(computes).map(describe).collect()
}

#[cfg(test)]
mod tests {
    use wgpu::{Backend, DeviceType, Features};

    use super::*;
    use crate::gpu::device::adapter::tests::described;

    fn adapter(name: &str, backend: Backend, kind: DeviceType) -> Adapter {
        described(name, backend, kind, Features::empty())
    }

    fn names(adapters: &[Adapter]) -> Vec<&str> {
        adapters.iter().map(|adapter| &adapter.name[..]).collect()
    }

    #[test]
    fn a_software_driver_hides_no_gpu_that_only_gl_reaches() {
        let lavapipe = || vec![adapter("lavapipe", Backend::Vulkan, DeviceType::Cpu)];
        let gl = |name: &'static str, kind| move || vec![adapter(name, Backend::Gl, kind)];
        let wsl = listed(lavapipe(), gl("D3D12 (RTX)", DeviceType::Other));
        assert_eq!(names(&wsl), ["D3D12 (RTX)", "lavapipe"]);
        assert_eq!(names(&distinct_cards(wsl)), ["D3D12 (RTX)"]);

        let warp = gl("D3D12 (Microsoft Basic Render Driver)", DeviceType::Other);
        assert_eq!(names(&listed(lavapipe(), warp)), ["lavapipe"]);
        assert_eq!(names(&listed(Vec::new(), gl("llvmpipe", DeviceType::Cpu))), ["llvmpipe"]);
        let card = vec![adapter("RTX", Backend::Vulkan, DeviceType::DiscreteGpu)];
        assert_eq!(names(&listed(card, || panic!("GL is not started"))), ["RTX"]);
    }

    #[test]
    fn a_card_is_listed_once_for_each_driver_and_used_once() {
        let card = |name: &str, driver: &str, bus: &str| Adapter {
            driver: driver.to_owned(),
            pci_bus_id: Some(bus.to_owned()),
            ..adapter(name, Backend::Vulkan, DeviceType::DiscreteGpu)
        };
        let found = vec![
            card("first", "radv", "1"),
            card("twin", "radv", "2"),
            card("first again", "radv", "1"),
            card("first by AMD", "amdvlk", "1"),
        ];
        let all = listed(found, Vec::new);
        assert_eq!(names(&all), ["first", "twin", "first by AMD"]);
        assert_eq!(names(&distinct_cards(all)), ["first", "twin"]);

        let twins = vec![adapter("twin", Backend::Dx12, DeviceType::DiscreteGpu); 2];
        assert_eq!(distinct_cards(listed(twins, Vec::new)).len(), 2);
    }
}
