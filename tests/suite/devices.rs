//! The devices that tests run on.

use halocline::{Gpus, wgpu};

/// The best adapter's or, with `HALOCLINE_TEST_DEFAULT_LIMITS` set, one with no more than WebGPU promises.
pub fn open() -> Gpus {
    match std::env::var_os("HALOCLINE_TEST_DEFAULT_LIMITS") {
        Some(_) => borrowed(wgpu::Features::empty(), wgpu::Limits::default()),
        None => Gpus::best().unwrap(),
    }
}

/// A device as a host application would open it: with only these features and limits.
pub fn borrowed(required_features: wgpu::Features, required_limits: wgpu::Limits) -> Gpus {
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
    (descriptor.backends, descriptor.flags) =
        (wgpu::Backends::PRIMARY, wgpu::InstanceFlags::empty());
    let instance = wgpu::Instance::new(descriptor.with_env());
    let adapter = pollster::block_on(instance.request_adapter(&Default::default())).unwrap();
    let required_features = required_features & adapter.features();
    let descriptor =
        wgpu::DeviceDescriptor { required_features, required_limits, ..Default::default() };
    let (device, queue) = pollster::block_on(adapter.request_device(&descriptor)).unwrap();
    Gpus::borrow(&device, &queue)
}
