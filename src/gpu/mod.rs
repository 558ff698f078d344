//! Adapters, devices, buffers, pipelines, recording and read-back. No other module calls wgpu.

mod adapter;
mod batch;
mod buffer;
mod command;
mod device;
mod pipeline;
mod precision;
mod shader;
mod stream;
#[cfg(test)]
mod testing;
mod timer;

pub use adapter::{Adapter, AdapterKind, adapters};
pub use device::{Gpus, Usage};
pub use precision::{Precision, Real};

pub(crate) use buffer::{Buffer, Readback, TRANSFER_BYTES, Uploader};
pub(crate) use command::{Command, Program};
pub(crate) use device::Gpu;
pub(crate) use pipeline::Pipeline;
pub(crate) use precision::Number;
pub(crate) use shader::{Kernel, Shader, wgsl};
pub(crate) use stream::Stream;
#[cfg(test)]
pub(crate) use testing::{assert_translates, test_gpus};
pub(crate) use timer::Timer;
