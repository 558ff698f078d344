//! Commands, and how they are submitted, batched, streamed and timed.

pub(super) mod batch;
pub(super) mod command;
pub(super) mod stamp;
pub(super) mod stream;
pub(super) mod submit;
pub(super) mod timer;
