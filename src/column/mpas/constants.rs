//! The physical constants of dry air.

/// The physical constants. The default is MPAS's.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Constants {
    /// 9.80616 m/s².
    pub gravity: f64,
    /// The gas constant of dry air, 287 J/(kg K).
    pub rgas: f64,
    /// The heat capacity of dry air, 1004.5 J/(kg K).
    pub cp: f64,
}

impl Default for Constants {
    fn default() -> Self {
        Self { gravity: 9.80616, rgas: 287.0, cp: 1004.5 }
    }
}
