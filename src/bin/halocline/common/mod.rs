//! What the command shares with the bindings, which compile this folder too. It uses nothing else of the command's.

pub mod boundary;
pub mod choice;
pub mod keys;
pub mod mpas;
pub mod shapes;
