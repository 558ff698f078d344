//! Fills ghost cells from neighbours and boundaries: within a device, between devices and between ranks.

mod array;
mod dispatch;
mod element;
mod halo;
mod moves;
mod plan;

pub use array::{HaloArray, HaloBuffer};
pub(crate) use dispatch::{Holder, Place, Source};
pub use element::Element;
pub use halo::{Corners, HaloExchange};
pub(crate) use moves::{Rule, Variable};
pub(crate) use plan::{Carry, Exchange, Plan, copy_to_plane};
