//! Adapters, devices, buffers, pipelines, recording and read-back. No other module calls wgpu.

mod adapter;
mod buffer;
mod command;
mod device;
mod pipeline;
mod precision;
mod shader;
mod stream;
mod timer;

pub use adapter::{Adapter, AdapterKind, adapters};
pub use device::{Gpus, Usage};
pub use precision::Precision;

pub(crate) use buffer::{Buffer, Readback};
pub(crate) use command::{Command, Program};
pub(crate) use device::Gpu;
pub(crate) use pipeline::Pipeline;
pub(crate) use precision::Number;
pub(crate) use shader::{Kernel, Shader, wgsl};
pub(crate) use stream::Stream;
pub(crate) use timer::Timer;

/// One device for all unit tests, so that each pipeline is compiled once.
#[cfg(test)]
pub(crate) fn test_gpus() -> &'static Gpus {
    static GPUS: std::sync::LazyLock<Gpus> = std::sync::LazyLock::new(|| Gpus::best().unwrap());
    &GPUS
}
