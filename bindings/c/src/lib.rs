//! halocline for C. cbindgen turns these files, with their comments, into `include/halocline.h`.
//!
//! Every function trusts its caller for what cannot be checked: that a pointer which is not null points to as much as
//! the header says. "The header's terms" in the comments on `unsafe` mean that.

mod status;

mod arguments;
mod arrays;
mod decomposition;
mod handles;
mod ranks;
mod traps;

// In the order of the header.
mod devices;

mod grid;

mod solver;

mod sides;

mod tridiagonal;

mod mpas;

mod halo;

mod pencils;
