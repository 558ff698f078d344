//! Halo exchange and transposes: within a device, between devices and between ranks.

mod array;
mod dispatch;
mod element;
mod halo;
mod moves;
mod plan;
pub mod transpose;

pub use array::HaloArray;
pub(crate) use dispatch::{Holder, Place};
pub use element::Element;
pub use halo::{Corners, HaloExchange};
pub(crate) use moves::{Rule, Variable};
pub(crate) use plan::{Carry, Exchange, Plan, copy_to_plane};
