//! Copies, halo exchange and transposes: within a device, between devices and between ranks.
//!
//! All of them move boxes, and send those between devices by [`routes`]. Halos are many small boxes, which share a
//! dispatch. Copies and transposes are a few large ones, each with a kernel to suit it.

mod array;
mod boxes;
mod copy;
mod copy_plan;
mod dense;
mod dispatch;
mod element;
mod halo;
mod mover;
mod moves;
mod plan;
mod routes;
mod tiles;
mod transform;
pub mod transpose;

pub use array::HaloArray;
pub use copy::copy;
pub(crate) use dispatch::{Holder, Place};
pub use element::Element;
pub use halo::{Corners, HaloExchange};
pub(crate) use moves::{Rule, Variable};
pub(crate) use plan::{Carry, Exchange, Plan};
