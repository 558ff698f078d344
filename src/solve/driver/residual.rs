//! The true residual b − A·u: its norms and its rounding floor.

use crate::Result;
use crate::array::Field;
use crate::gpu::{Command, Kernel, Precision, Program, Stream};
use crate::grid::{Reduction, Totals};
use crate::solve::lazy::Lazy;
use crate::solve::system::System;

const PEAKS: Kernel = Kernel("solve/driver/peaks");
const RESIDUAL: Kernel = Kernel("solve/driver/residual");

/// One way to measure a residual r, with z = M⁻¹r.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::solve) enum Metric {
    /// ‖r‖₂
    Residual,
    /// √(r·z)
    Preconditioned,
    /// √Σ|z|, where z is Jacobi's next change.
    Change,
}

impl Metric {
    /// A measure in the caller's units, from the device's sum.
    pub fn of_sum(self, sum: f64, scale: f64) -> f64 {
        sum.abs().sqrt() / self.unit(scale)
    }

    /// The device's sum for a measure in the caller's units.
    pub fn sum_for(self, measure: f64, scale: f64) -> f64 {
        (measure * self.unit(scale)).powi(2)
    }

    fn unit(self, scale: f64) -> f64 {
        if self == Self::Change { scale.sqrt() } else { scale }
    }
}

/// The sums of shaders/solve/driver/residual.wgsl, to be read in the caller's units.
#[derive(Debug, Clone, Copy, Default)]
pub(in crate::solve) struct Norms {
    sums: [f64; 8],
    scale: f64,
}

impl Norms {
    pub fn value(&self, metric: Metric) -> f64 {
        metric.of_sum(self.sums[metric as usize], self.scale)
    }

    /// The rounding floor: `metric` applied to ε·(|A|·|u| + |b|).
    pub fn floor(&self, metric: Metric) -> f64 {
        metric.of_sum(self.sums[3 + metric as usize], self.scale)
    }

    pub fn rhs_norm(&self) -> f64 {
        Metric::Residual.of_sum(self.sums[6], self.scale)
    }

    /// How far the recurrence's residual had strayed, by [`Metric::Preconditioned`].
    pub fn drift(&self) -> f64 {
        Metric::Preconditioned.of_sum(self.sums[7], self.scale)
    }

    /// This residual's norms for a preconditioner that is `factor` times as large.
    pub fn with_preconditioner_times(mut self, factor: f64) -> Self {
        self.sums[Metric::Preconditioned as usize] /= factor;
        self
    }

    /// Whether r·r is near enough to 1 for a solve's sums to stay in range.
    pub fn are_well_scaled(&self, precision: Precision) -> bool {
        self.sums[0].log2().abs() <= f64::from(precision.safe_exponent()) / 12.0
    }

    /// The drift is left out: before the first iteration there is no recurrence.
    pub fn are_finite(&self) -> bool {
        self.sums[..7].iter().all(|sum| sum.is_finite())
    }
}

/// A right-hand side and its solution.
#[derive(Debug)]
pub(in crate::solve) struct Problem {
    pub rhs: Field,
    pub solution: Field,
}

impl Problem {
    pub fn alias(&self) -> Self {
        Self { rhs: self.rhs.alias(), solution: self.solution.alias() }
    }

    /// `before`, and then what the operator needs of the solution's neighbours.
    fn with_halos(&self, system: &System, before: &[Command]) -> Result<Program> {
        Ok([before, &system.external_halos_of(&self.solution)?.whole()].concat())
    }

    fn fields(&self) -> [(&'static str, &Field); 2] {
        [("rhs", &self.rhs), ("solution", &self.solution)]
    }
}

#[derive(Debug)]
pub(in crate::solve) struct TrueResidual {
    peaks: Lazy<Totals<2>>,
    renew: Totals<8>,
}

impl TrueResidual {
    pub fn new(system: &System) -> Result<Self> {
        Ok(Self { peaks: Lazy::default(), renew: measuring(system, true)? })
    }

    pub fn peaks(&self, system: &System) -> Result<&Totals<2>> {
        self.peaks.get_or_try_init(|| {
            let shader = system.operator.shader(PEAKS);
            Totals::new(system.grid(), shader, system.default_tiling(), Reduction::Maxima)
        })
    }

    /// The power of four that brings the residual near 1, so that its squares stay in range and its
    /// bits stay as they are.
    pub fn scale(&self, system: &System, problem: &Problem, stream: &mut Stream) -> Result<f64> {
        let [residual, terms] = self.peaks(system)?.after(
            &problem.with_halos(system, &[])?,
            &system.bindings(&problem.fields()),
            stream,
        )?;
        let precision = system.precision();
        // The right-hand side is summed at the same scale, and may not overflow either.
        let peak = residual.max(precision.epsilon() * terms);
        let most = precision.safe_exponent() / 2;
        let exponent = if peak > 0.0 { (peak.log(4.0) as i32).clamp(-most, most) } else { 0 };
        Ok(4.0_f64.powi(-exponent))
    }

    /// Runs `before`, then stores the residual, times the control's `scale`, and norms it.
    pub fn renew(
        &self,
        system: &System,
        before: &[Command],
        problem: &Problem,
        residual: &Field,
        scale: f64,
        stream: &mut Stream,
    ) -> Result<Norms> {
        let [rhs, solution] = problem.fields();
        let bindings = system.bindings(&[rhs, solution, ("residual", residual)]);
        Ok(Norms {
            sums: self.renew.after(&problem.with_halos(system, before)?, &bindings, stream)?,
            scale,
        })
    }
}

/// Norms the residual of a correction, which is scaled already, and stores nothing.
#[derive(Debug)]
pub(in crate::solve) struct CorrectionCheck(Totals<8>);

impl CorrectionCheck {
    pub fn new(system: &System) -> Result<Self> {
        measuring(system, false).map(Self)
    }

    pub fn after(
        &self,
        system: &System,
        before: &[Command],
        problem: &Problem,
        scale: f64,
        stream: &mut Stream,
    ) -> Result<Norms> {
        let mut bindings = system.bindings(&problem.fields());
        bindings.push(("residual", (&system.unwritten).into()));
        Ok(Norms {
            sums: self.0.after(&problem.with_halos(system, before)?, &bindings, stream)?,
            scale,
        })
    }
}

fn measuring(system: &System, renew: bool) -> Result<Totals<8>> {
    // Copies of emulated arithmetic gain nothing, and are slow to compile.
    let shader =
        system.shader(RESIDUAL).constant("RENEW", renew).unrolling(!system.grid().is_emulated());
    Totals::new(system.grid(), shader, system.reducing_tiling(), Reduction::Sums)
}
