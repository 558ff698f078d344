//! Commands, how they are submitted, batched, streamed and timed, and the small programs that all callers share.

pub(super) mod arithmetic;
pub(super) mod batch;
pub(super) mod command;
pub(super) mod copy;
pub(super) mod flags;
pub(super) mod shared;
pub(super) mod speed;
pub(super) mod stream;
pub(super) mod submit;
pub(super) mod timer;
