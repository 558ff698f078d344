//! Copies, halo exchange and transposes: within a device, between devices and between ranks.
//!
//! All of them move boxes, and send those between devices by [`routes`]. Halos are many small boxes, which share a
//! dispatch. Copies and transposes are a few large ones, each with a kernel to suit it.

mod array;
mod batch;
mod boxes;
mod copy;
mod copy_plan;
mod dense;
mod element;
mod ghosts;
mod halo;
mod mover;
mod plan;
mod routes;
mod tiles;
mod transform;
pub mod transpose;

pub use array::HaloArray;
pub(crate) use batch::{BufferId, Place};
pub use copy::copy;
pub use element::Element;
pub(crate) use ghosts::{Rule, Variable};
pub use halo::{Corners, HaloExchange};
pub(crate) use plan::{BoxTransfer, Exchange, ExchangePlan};
