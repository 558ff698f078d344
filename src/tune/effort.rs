//! How much timing a choice is worth.

use serde::{Deserialize, Serialize};

/// How hard to look for the fastest kernels. It changes the rounding of sums, and nothing else.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Effort {
    /// The model's first choice, untimed. The cache is neither read nor written.
    Off,
    /// A stored choice if there is one. Otherwise about 2 s of timing the model's best few, unless the
    /// job is too small to repay it or the adapter has [FXC](crate::Adapter::fxc).
    #[default]
    Quick,
    /// Times every candidate, and whole plans of transposes, unless that has been done and stored. With
    /// FXC it times those that compile within a minute.
    Full,
}
