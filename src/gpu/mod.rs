//! Adapters, devices, buffers, pipelines, recording, read-back and messages between devices. No other
//! module calls wgpu or MPI, though some hand on their types.
//!
//! Each folder uses only those before it: `memory`, `shader`, `device`, `comm`, `run`.

mod catch;
mod comm;
mod device;
mod memory;
mod run;
mod shader;
mod submission;
#[cfg(test)]
pub(crate) mod testing;

pub use device::adapter::{Adapter, AdapterKind};
pub use device::discovery::adapters;
pub use device::gpus::Gpus;
pub use memory::usage::Usage;
pub use shader::precision::{Precision, Real};

pub(crate) use catch::lock;
pub(crate) use comm::arrays::{Piece, TRANSFER_BYTES};
pub(crate) use comm::round_trips::round_trips_of;
pub(crate) use comm::staged::{Readback, Writeback};
pub(crate) use comm::transfer::{Mailboxes, Route, Transfer};
pub(crate) use device::compiler::Compiler;
pub(crate) use device::dispatch::Dispatch;
pub(crate) use device::gpu::Gpu;
pub(crate) use device::per_kind::PerKind;
pub(crate) use device::ranks::Ranks;
pub(crate) use memory::buffer::Buffer;
pub(crate) use memory::staging::Mapped;
pub(crate) use run::command::{Command, Program, sharing_a_round_trip};
pub(crate) use run::flags::Flags;
pub(crate) use run::shared::Shared;
pub(crate) use run::stream::Stream;
pub(crate) use run::timer::Timer;
pub(crate) use shader::hiding::HIDDEN;
pub(crate) use shader::nesting;
pub(crate) use shader::pipeline::Pipeline;
pub(crate) use shader::precision::Number;
pub(crate) use shader::underflow::Underflow;
pub(crate) use shader::workarounds::merge_aliases;
#[cfg(test)]
pub(crate) use shader::workarounds::portable_module;
pub(crate) use shader::{Kernel, Shader, UserCode, mirrors};
