//! The two ways in which MPAS off-centres its vertically implicit terms.

use crate::gpu::Real;
use crate::{Error, Result};

/// [`ConstantEpssm`] or [`ByHeight`]. Their coefficients mean different things, so it is part of the
/// types of [`Coefficients`](crate::column::Coefficients) and [`Acoustic`](crate::column::Acoustic):
///
/// ```compile_fail,E0308
/// use halocline::column::{Acoustic, ByHeight, Coefficients, ConstantEpssm, Mesh};
///
/// fn mixed(step: &mut Acoustic<ByHeight>, mesh: &Mesh, coefficients: &Coefficients<ConstantEpssm>) {
///     step.step(mesh, coefficients, 60.0, 1);
/// }
/// ```
pub trait Convention: sealed::Sealed + Clone + std::fmt::Debug {}

mod sealed {
    pub trait Sealed {
        fn centring(&self) -> super::Centring<'_>;
    }
}

/// Either convention.
#[derive(Debug, Clone, Copy)]
pub enum Centring<'a> {
    Constant(f64),
    ByHeight(&'a ByHeight),
}

/// One off-centring `epssm` at all heights, as in MPAS 7.0 to 8.3. MPAS's default is 0.1.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ConstantEpssm(pub f64);

/// Off-centring that varies with height, as in MPAS 8.4.
#[derive(Debug, Clone, PartialEq)]
pub struct ByHeight {
    pub(in crate::column) etp: Vec<f64>,
    pub(in crate::column) etm: Vec<f64>,
    pub(in crate::column) ewp: Vec<f64>,
    pub(in crate::column) ewm: Vec<f64>,
}

impl ByHeight {
    /// MPAS's weights (1 ± ε)/2: `etp` and `etm` at the L layers, `ewp` and `ewm` at the L + 1 interfaces.
    pub fn new<T: Real>(etp: &[T], etm: &[T], ewp: &[T], ewm: &[T]) -> Self {
        let [etp, etm, ewp, ewm] =
            [etp, etm, ewp, ewm].map(|values| values.iter().map(|v| v.to_f64()).collect());
        Self { etp, etm, ewp, ewm }
    }

    /// `etp`, `etm`, `ewp` and `ewm`.
    pub fn weights(&self) -> [&[f64]; 4] {
        [&self.etp, &self.etm, &self.ewp, &self.ewm]
    }

    /// Weights whose ε goes from the first of `epssm` to the second as sin² between two `heights` in ζ.
    ///
    /// MPAS's defaults are `[0.1, 0.5]` and `[30e3, 50e3]`.
    pub fn ramp<T: Real>(rdzw: &[T], epssm: [f64; 2], heights: [f64; 2]) -> Self {
        let plus = |height: f64| {
            let share = ((height - heights[0]) / (heights[1] - heights[0])).clamp(0.0, 1.0);
            (1.0 + epssm[0]
                + (epssm[1] - epssm[0]) * (std::f64::consts::FRAC_PI_2 * share).sin().powi(2))
                / 2.0
        };
        let mut interfaces = vec![0.0];
        for (k, d) in rdzw.iter().enumerate() {
            interfaces.push(interfaces[k] + 1.0 / d.to_f64());
        }
        let etp: Vec<_> =
            interfaces.windows(2).map(|pair| plus(pair[0].midpoint(pair[1]))).collect();
        let ewp: Vec<_> = interfaces.into_iter().map(plus).collect();
        let minus = |plus: &[f64]| plus.iter().map(|weight| 1.0 - weight).collect();
        Self { etm: minus(&etp), ewm: minus(&ewp), etp, ewp }
    }
}

impl Convention for ConstantEpssm {}
impl Convention for ByHeight {}

impl sealed::Sealed for ConstantEpssm {
    fn centring(&self) -> Centring<'_> {
        Centring::Constant(self.0)
    }
}

impl sealed::Sealed for ByHeight {
    fn centring(&self) -> Centring<'_> {
        Centring::ByHeight(self)
    }
}

impl<'a> Centring<'a> {
    pub(in crate::column) fn of(convention: &'a impl Convention) -> Self {
        convention.centring()
    }

    pub(in crate::column) fn check(self, levels: usize) -> Result<()> {
        let weights = match self {
            Self::Constant(epssm) if epssm > -1.0 && epssm <= 1.0 => return Ok(()),
            Self::Constant(epssm) => {
                return Err(Error::Invalid(format!(
                    "`epssm` is {epssm}; it must be above -1 and at most 1"
                )));
            }
            Self::ByHeight(weights) => weights,
        };
        // The weights at the lid, and `ewm` at the ground, only ever multiply a flux of zero.
        let named = [
            ("etp", &weights.etp, levels, 0),
            ("etm", &weights.etm, levels, 0),
            ("ewp", &weights.ewp, levels + 1, 0),
            ("ewm", &weights.ewm, levels + 1, 1),
        ];
        named.into_iter().try_for_each(|(name, values, needed, first_read)| {
            if values.len() != needed {
                return Err(Error::Invalid(format!(
                    "`{name}` needs {needed} values, not {}",
                    values.len()
                )));
            }
            super::store::check_finite(name, values, first_read..levels)
        })
    }
}
