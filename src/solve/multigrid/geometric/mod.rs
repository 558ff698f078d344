pub mod bottom;
pub mod twin;
