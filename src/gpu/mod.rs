//! Adapters, devices, buffers, pipelines, recording, read-back and messages between devices. No other
//! module calls wgpu or MPI, though some hand on their types.

mod adapter;
mod arithmetic;
mod batch;
mod buffer;
mod command;
mod device;
mod discovery;
mod gpus;
mod hiding;
mod memory;
#[cfg(feature = "mpi")]
mod mpi;
mod pipeline;
mod precision;
mod ranks;
mod shader;
mod shared;
mod speed;
mod staging;
mod stamp;
mod stream;
mod submit;
#[cfg(test)]
pub(crate) mod testing;
mod timer;
mod transfer;
pub(crate) mod user_text;
mod workarounds;

pub use adapter::{Adapter, AdapterKind};
pub use discovery::adapters;
pub use gpus::{Gpus, Usage};
pub use precision::{Precision, Real};

pub(crate) use buffer::Buffer;
pub(crate) use command::{Command, Dispatch, Program};
pub(crate) use device::{Gpu, lock};
pub(crate) use hiding::HIDDEN;
pub(crate) use pipeline::Pipeline;
pub(crate) use precision::Number;
pub(crate) use ranks::Ranks;
pub(crate) use shader::{Kernel, Shader, mirrors, wgsl};
pub(crate) use shared::Shared;
pub(crate) use staging::{Readback, TRANSFER_BYTES, Uploader, Writeback};
pub(crate) use stream::Stream;
pub(crate) use timer::Timer;
pub(crate) use transfer::{Mailboxes, Route, Transfer};
pub(crate) use workarounds::portable_module;
