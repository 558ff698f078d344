//! The devices that tests run on.

use halocline::{Gpus, wgpu};

use crate::needs::keeps_to_default_limits;

/// The best adapter's or, with `HALOCLINE_TEST_DEFAULT_LIMITS` set, one with no more than WebGPU promises.
pub fn open() -> Gpus {
    match keeps_to_default_limits() {
        true => borrowed(wgpu::Features::empty(), wgpu::Limits::default()),
        false => Gpus::best().unwrap(),
    }
}

/// A device as a host application would open it: with only these features and limits.
pub fn borrowed(required_features: wgpu::Features, required_limits: wgpu::Limits) -> Gpus {
    on(&adapter(), required_features, required_limits)
}

/// The best, in an instance of its own.
pub fn adapter() -> wgpu::Adapter {
    adapter_with_memory(None)
}

/// The same, which refuses buffers past this percentage of its memory.
pub fn adapter_with_memory(percent: Option<u8>) -> wgpu::Adapter {
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
    descriptor.memory_budget_thresholds.for_resource_creation = percent;
    (descriptor.backends, descriptor.flags) =
        (wgpu::Backends::PRIMARY, wgpu::InstanceFlags::empty());
    let instance = wgpu::Instance::new(descriptor.with_env());
    pollster::block_on(instance.request_adapter(&Default::default())).unwrap()
}

pub fn on(
    adapter: &wgpu::Adapter,
    required_features: wgpu::Features,
    required_limits: wgpu::Limits,
) -> Gpus {
    let required_features = required_features & adapter.features();
    let descriptor =
        wgpu::DeviceDescriptor { required_features, required_limits, ..Default::default() };
    let (device, queue) = pollster::block_on(adapter.request_device(&descriptor)).unwrap();
    Gpus::borrow(&device, &queue)
}

/// A buffer of the caller's own, on the first device.
pub fn upload<T: bytemuck::Pod>(gpus: &Gpus, values: &[T]) -> wgpu::Buffer {
    use wgpu::util::DeviceExt;
    let usage =
        wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC | wgpu::BufferUsages::COPY_DST;
    let descriptor = wgpu::util::BufferInitDescriptor {
        label: None,
        contents: bytemuck::cast_slice(values),
        usage,
    };
    gpus.devices()[0].0.create_buffer_init(&descriptor)
}

pub fn download<T: bytemuck::Pod>(gpus: &Gpus, buffer: &wgpu::Buffer) -> Vec<T> {
    let ((device, queue), (sender, receiver)) = (gpus.devices()[0], std::sync::mpsc::channel());
    wgpu::util::DownloadBuffer::read_buffer(device, queue, &buffer.slice(..), move |bytes| {
        sender.send(bytes.unwrap().to_vec()).unwrap();
    });
    gpus.wait().unwrap();
    bytemuck::pod_collect_to_vec(&receiver.recv().unwrap())
}
