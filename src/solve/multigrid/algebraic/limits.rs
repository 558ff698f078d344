//! What decides how far, and how, the algebraic levels are coarsened.

use crate::gpu::Gpus;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::solve) enum MatrixKind {
    Symmetric,
    Flow,
    /// A flow whose row sums have both signs, and say nothing of how an error varies.
    ConvergingFlow,
}

/// How a level is coarsened.
#[derive(Debug, Clone, Copy)]
pub(in crate::solve) struct Limits {
    /// The entries in a row of P.
    pub most_parents: u32,
    /// Every device holds all of a level that has up to this many points.
    pub most_gathered: u32,
    /// If there are this many coarse levels, the last is only smoothed.
    pub most_levels: Option<usize>,
    pub matrix: MatrixKind,
}

impl Limits {
    pub const DEFAULT: Self = Self {
        most_parents: 4,
        most_gathered: 32_768,
        most_levels: None,
        matrix: MatrixKind::Symmetric,
    };

    /// Among several devices a level in blocks costs six round trips a cycle, which is more than repeating it does.
    pub fn for_devices(gpus: &Gpus) -> Self {
        let is_spread = gpus.sites().len() > 1 && !gpus.lead().is_software();
        // A buffer holds the level's columns even if its rows are long.
        let most_held = (gpus.binding_bytes() / 1024).min(1 << 19) as u32;
        let most_gathered = if is_spread { most_held } else { Self::DEFAULT.most_gathered };
        Self { most_gathered, ..Self::DEFAULT }
    }
}
