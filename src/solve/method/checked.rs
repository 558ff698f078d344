//! A method that cannot tell its own error, with multigrid in reserve to check it and to finish its work.

use super::multigrid::MultigridKrylov;
use crate::Result;
use crate::array::Field;
use crate::gpu::PerKind;
use crate::solve::driver::{Algorithm, Basis, Estimate, Metric, Stage, StageProgress};
use crate::solve::estimate::{ErrorBound, SmoothedBound};
use crate::solve::multigrid::{Settings, lacks_room};
use crate::solve::system::System;
use crate::solve::variant::Variant;
use crate::solve::{Cycle, Report, SolverState};

/// Within this many floors a residual may be mostly the rounding of u.
const NEAR_FLOOR: f64 = 100.0;

/// What the reserve has to do in the solve under way.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum ReserveState {
    Idle,
    Checking,
    Solving,
    /// A check was requested, but the reserve does not fit the device.
    TooLarge,
}

#[derive(Debug)]
pub(super) struct Checked {
    method: Box<dyn Algorithm>,
    bound: ErrorBound,
    residual: Field,
    variant: PerKind<Variant>,
    /// `smoothed` and `reserve` are compiled and allocated only once they are needed.
    smoothed: Option<SmoothedBound>,
    reserve: Option<MultigridKrylov>,
    state: ReserveState,
}

impl Checked {
    pub fn new(
        method: Box<dyn Algorithm>,
        system: &System,
        residual: &Field,
        variant: PerKind<Variant>,
    ) -> Result<Self> {
        let (bound, residual) = (ErrorBound::new(system, residual)?, residual.alias());
        Ok(Self {
            method,
            bound,
            residual,
            variant,
            smoothed: None,
            reserve: None,
            state: ReserveState::Idle,
        })
    }

    fn bound_error(&mut self, stage: &mut Stage<'_>) -> Result<Estimate> {
        let (mut error, solution) = self.bound.of_residual(stage, &self.residual)?;
        let rounding = self.bound.of_rounding(stage, solution)?.bound;
        let (enough, norms) = (stage.goal.accuracy.accepted - rounding, &stage.norms);
        let is_rounding =
            norms.value(Metric::Residual) <= NEAR_FLOOR * norms.floor(Metric::Residual);
        let may_help =
            is_rounding && stage.system.operator.survey.least_shift > 0.0 && solution > 0.0;
        if may_help
            && stage.goal.checks_error()
            && (enough..SmoothedBound::REACH * enough).contains(&error)
        {
            if self.smoothed.is_none() {
                self.smoothed = if_it_fits(stage.system, SmoothedBound::new(stage.system))?;
            }
            if let Some(smoothed) = &self.smoothed {
                error =
                    error.min(smoothed.of(stage, &self.residual, enough * solution)? / solution);
            }
        }
        Ok(Estimate { error, rounding, basis: Basis::Bound })
    }

    fn active(&mut self) -> &mut dyn Algorithm {
        match (&mut self.reserve, self.state) {
            (Some(reserve), ReserveState::Checking | ReserveState::Solving) => reserve,
            _ => &mut *self.method,
        }
    }
}

/// The solve goes on without what the device has no room for.
fn if_it_fits<T>(system: &System, made: Result<T>) -> Result<Option<T>> {
    match made {
        Err(error) if lacks_room(system.gpus(), &error) => Ok(None),
        made => made.map(Some),
    }
}

impl Algorithm for Checked {
    fn begin(&mut self) {
        self.state = ReserveState::Idle;
        self.method.begin();
        self.reserve.iter_mut().for_each(Algorithm::begin);
    }

    fn precompile(&self, system: &System) -> Result<()> {
        self.method.precompile(system)
    }

    fn prepare(&mut self, system: &System, budget: u64) -> Result<bool> {
        if self.state == ReserveState::Checking && self.reserve.is_none() {
            let shape = self.variant.map(|it| it.marching(system));
            let settings =
                Settings { is_cautious: true, ..Settings::new(system, Cycle::Auto, shape) };
            let tiling = self.variant.map(|it| it.tiling(system));
            let reserve = system.gpus().compiling(|| {
                MultigridKrylov::new(system, &self.residual, settings, tiling, false)
            });
            self.reserve = if_it_fits(system, reserve)?;
            if self.reserve.is_none() {
                self.state = ReserveState::TooLarge;
            }
        }
        self.active().prepare(system, budget)
    }

    fn start(&mut self, stage: &mut Stage<'_>) -> Result<()> {
        self.active().start(stage)
    }

    fn advance(&mut self, stage: &mut Stage<'_>) -> Result<StageProgress> {
        self.active().advance(stage)
    }

    fn interrupt(&mut self, system: &System) -> Result<()> {
        self.active().interrupt(system)
    }

    fn estimate(&mut self, stage: &mut Stage<'_>, enough: f64) -> Result<Option<Estimate>> {
        Ok(Some(match (self.active().estimate(stage, enough)?, self.state) {
            (None, _) => self.bound_error(stage)?,
            (Some(estimate), ReserveState::Checking) => {
                let is_sound = estimate.basis == Basis::Cycle;
                Estimate { basis: Basis::Check { is_sound }, ..estimate }
            }
            (Some(estimate), _) => estimate,
        }))
    }

    fn calibrate_cycle(&mut self, stage: &mut Stage<'_>) -> Result<bool> {
        self.active().calibrate_cycle(stage)
    }

    fn request_check(&mut self) -> bool {
        let is_free = self.state == ReserveState::Idle;
        self.state = if is_free { ReserveState::Checking } else { self.state };
        is_free
    }

    fn hand_over(&mut self) {
        self.state = ReserveState::Solving;
    }

    fn escalate(&mut self) -> bool {
        self.active().escalate()
    }

    fn describe(&self, report: &mut Report) {
        match (&self.reserve, self.state) {
            (Some(reserve), ReserveState::Solving) => reserve.describe(report),
            _ => self.method.describe(report),
        }
    }

    fn set_operator(&mut self, system: &System) -> Result<()> {
        self.state = ReserveState::Idle;
        self.reserve.iter_mut().try_for_each(|reserve| reserve.set_operator(system))?;
        self.method.set_operator(system)
    }

    fn save(&self, state: &mut SolverState) {
        self.method.save(state);
    }

    fn restore(&mut self, system: &System, state: &SolverState) {
        self.method.restore(system, state);
    }
}
