//! Arrays on the devices: their buffers, views of them, fields and their arithmetic, and the way to the host.

mod arithmetic;
pub(crate) mod checkpoint;
mod field;
mod host_buffers;
mod region;
mod store;
mod transfer;
mod view;
mod volumes;

pub use field::Field;
pub use region::Region;
pub(crate) use store::Store;
pub use store::SubdomainBuffer;
pub(crate) use transfer::Host;
pub(crate) use view::{Arrangement, Block, ElementType};
pub use view::{BlockBuffer, View, ViewMut};
