//! How much memory an adapter has, which wgpu does not report.

/// The host's memory in bytes, or a container's limit where there is one.
pub(in crate::gpu) fn host_memory() -> Option<u64> {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let bytes = system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory);
    (bytes > 0).then_some(bytes)
}

pub(in crate::gpu) fn device_memory(adapter: &wgpu::Adapter) -> Option<u64> {
    let info = adapter.get_info();
    match info.backend {
        // Software drivers make their figure up, and allocate past it.
        _ if info.device_type == wgpu::DeviceType::Cpu => None,
        #[cfg(any(windows, target_os = "linux", target_os = "android"))]
        wgpu::Backend::Vulkan => vulkan_heaps(adapter),
        #[cfg(windows)]
        wgpu::Backend::Dx12 => dx12_budget(adapter),
        _ => None,
    }
}

#[cfg(any(windows, target_os = "linux", target_os = "android"))]
fn vulkan_heaps(adapter: &wgpu::Adapter) -> Option<u64> {
    const DEVICE_LOCAL: u32 = 1;
    // SAFETY: the handles are only read, and `adapter` keeps them alive throughout.
    let properties = unsafe {
        let adapter = adapter.as_hal::<wgpu::hal::api::Vulkan>()?;
        let instance = adapter.shared_instance().raw_instance();
        instance.get_physical_device_memory_properties(adapter.raw_physical_device())
    };
    // An integrated GPU's own heap is only the part of the CPU's memory that is set aside for it.
    let shares_memory = adapter.get_info().device_type != wgpu::DeviceType::DiscreteGpu;
    let heaps = properties.memory_heaps_as_slice().iter();
    let usable = heaps.filter(|heap| shares_memory || heap.flags.as_raw() & DEVICE_LOCAL != 0);
    Some(usable.map(|heap| heap.size).sum())
}

/// What Windows lets this process hold on the device before it starts to page.
#[cfg(windows)]
fn dx12_budget(adapter: &wgpu::Adapter) -> Option<u64> {
    // SAFETY: the handle is only read, and `adapter` keeps it alive throughout.
    let adapter = unsafe { adapter.as_hal::<wgpu::hal::api::Dx12>() }?;
    // The default group of segments is the device's own.
    let memory = adapter.raw_adapter().query_video_memory_info(Default::default()).ok()?;
    (memory.Budget > 0).then_some(memory.Budget)
}
