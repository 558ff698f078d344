//! Multigrid cycles in f32, and the choice between the geometric and the algebraic one.
//!
//! The choice follows from the coefficients and from counts of iterations, never from timings.

pub(super) mod algebraic;
mod bottom;
mod cycle;
mod finest;
mod geometric;
mod graded_axis;
mod grading;
mod levels;
mod patches;
mod polish;
mod schedule;
mod settings;
mod smoothing;
mod structured;

use std::sync::Arc;

pub(super) use cycle::AppliedCycle;
pub(super) use geometric::twin::cycle as twin_cycle;
pub(super) use settings::Settings;
pub(super) use smoothing::{Marching, SMOOTH};

use super::system::System;
use super::{Cycle, Operator};
use crate::gpu::{Gpus, Kernel, Shader};
use crate::{Error, Result};
use algebraic::{Limits, MatrixKind, Task, Teams};
use cycle::VCycle;
use finest::Finest;
use geometric::Geometric;
use levels::Level;
use patches::{Distribution, Geometry};
use polish::Polish;
use smoothing::Output;
use structured::Structured;

/// Deep levels can be unstable in a flow that converges. A cycle of so few takes more iterations, but converges.
const SHALLOW_LEVELS: usize = 2;
/// Rounding has spoilt an algebraic cycle that takes this many iterations. The driver then sees whether a restart
/// helps, and otherwise gives up.
const LONGEST_STAGE: u32 = 100;
/// Algebraic levels serve another operator while the factors by which its weights differ from theirs lie within
/// this ratio. The iterations grow by its root at most.
const MOST_SPREAD: f64 = 1.4;
/// A factor common to all weights does no harm, short of f32's range.
const MOST_FACTOR: f64 = 1e3;

/// The levels of the cycle in use.
#[derive(Debug)]
enum Levels {
    Unformed,
    Geometric,
    Forming(Task<VCycle>),
    Algebraic(VCycle, Option<Box<Polish>>),
}

/// Each cycle is allocated and compiled only once it is needed.
#[derive(Debug)]
pub(super) struct Multigrid {
    settings: Settings,
    /// Never `Auto`.
    cycle: Cycle,
    finest: Arc<Finest>,
    /// The geometric cycle's other levels.
    coarse: Vec<Distribution>,
    geometric: Option<Geometric>,
    /// How the geometric cycle stores its output.
    output: Output,
    /// Whether the finest patches are deep enough to fill the output's halo.
    can_fill_halo: bool,
    levels: Levels,
    /// The uniform shift and the root of scale of the operator that the levels were formed from.
    formed_shift: f64,
    formed_root: f64,
    /// The most that the present operator's weights have shrunk since the levels were formed.
    shrinkage: f64,
    matrix: MatrixKind,
    /// Whether a converging flow's cycle has given up its deep levels.
    pub is_shallow: bool,
    /// Why the algebraic cycle was chosen in vain.
    pub fallback: Option<String>,
}

impl Multigrid {
    pub fn new(system: &System, settings: Settings) -> Result<Self> {
        let unknown = || Error::Invalid("multigrid needs a diffusion operator".to_owned());
        let (grid, operator) =
            (system.grid(), system.operator.approximation().ok_or_else(unknown)?);
        if settings.cycle == Cycle::Geometric && !operator.is_symmetric() {
            let message = "the geometric cycle takes no velocity; use the algebraic one";
            return Err(Error::Invalid(message.to_owned()));
        }
        let spacing = operator.diffusion().ok_or_else(unknown)?.effective_spacing;
        let levels = match grid.is_uneven() {
            true => grading::levels(grid, spacing),
            false => levels::levels(grid.extent(), spacing),
        };
        let geometry = Geometry { grid, periodic: operator.periodic };
        let coarse_cells = levels[1..].iter().map(Level::count).sum();
        // The algebraic cycle would exchange a deep halo, and gain nothing by it.
        let is_geometric = settings.cycle_for(operator, coarse_cells) == Cycle::Geometric;
        let schedule = schedule::choose(geometry, &levels, settings.most_gathered, is_geometric);
        log::debug!("geometric levels: {schedule:?}");
        let mut coarse = geometry.distribute(&levels, &schedule);
        let structured =
            Structured::new(system, operator, settings.most_tiled, settings.least_overlapped)?;
        let finest = Finest::new(structured, coarse.remove(0), settings.shape.stages as usize)?;
        let mut multigrid = Self {
            cycle: Cycle::Geometric,
            settings,
            finest: Arc::new(finest),
            coarse,
            geometric: None,
            output: Output::InPrecision,
            can_fill_halo: schedule.fills_halo,
            levels: Levels::Unformed,
            formed_shift: 0.0,
            formed_root: 1.0,
            shrinkage: 1.0,
            matrix: MatrixKind::Symmetric,
            is_shallow: false,
            fallback: None,
        };
        multigrid.set_operator(operator).map(|()| multigrid)
    }

    pub fn cycle(&self) -> Cycle {
        self.cycle
    }

    /// Keeps algebraic levels that suit `operator` too, or else chooses afresh.
    pub fn set_operator(&mut self, operator: &Operator) -> Result<()> {
        self.is_shallow = false;
        let output = match self.settings.mixes_for(operator) {
            true => Output::InF32 { fills_halo: self.can_fill_halo },
            false => Output::InPrecision,
        };
        if std::mem::replace(&mut self.output, output) != output {
            self.geometric = None;
        }
        self.matrix = match operator.diffusion() {
            _ if operator.is_symmetric() => MatrixKind::Symmetric,
            Some(form) if form.converges => MatrixKind::ConvergingFlow,
            _ => MatrixKind::Flow,
        };
        if let (Levels::Algebraic(..), MatrixKind::Symmetric) = (&self.levels, self.matrix) {
            let [grown, shrunk] = self.weight_change(operator)?;
            if grown * shrunk <= MOST_SPREAD && grown.max(shrunk) <= MOST_FACTOR && shrunk > 0.0 {
                self.shrinkage = shrunk;
                return Ok(());
            }
        }
        self.fallback = None;
        self.choose(self.settings.cycle_for(operator, self.coarse_cells()));
        if self.cycle == Cycle::Geometric { self.geometric().map(drop) } else { Ok(()) }
    }

    fn weight_change(&self, operator: &Operator) -> Result<[f64; 2]> {
        let [grown, shrunk] = self.finest.weight_change(operator)?;
        Ok(match (self.formed_shift, operator.uniform_shift().unwrap_or_default()) {
            (0.0, 0.0) => [grown, shrunk],
            (before, now) => [grown.max(now / before), shrunk.max(before / now)],
        })
    }

    fn choose(&mut self, cycle: Cycle) {
        (self.cycle, self.levels) = (cycle, Levels::Unformed);
    }

    /// Whether the algebraic cycle could take over from the one in use.
    pub fn can_switch(&self) -> bool {
        (self.settings.cycle, self.cycle) == (Cycle::Auto, Cycle::Geometric)
            && self.fallback.is_none()
    }

    pub fn can_be_shallower(&self) -> bool {
        self.matrix == MatrixKind::ConvergingFlow && !self.is_shallow
    }

    /// The iterations after which a stage with the algebraic cycle had better end.
    pub fn longest_stage(&self) -> u32 {
        match (self.matrix, self.is_shallow) {
            (_, true) => 20 * LONGEST_STAGE,
            (MatrixKind::ConvergingFlow, _) => LONGEST_STAGE / 2,
            _ => LONGEST_STAGE,
        }
    }

    /// Drops or restores a converging flow's deep levels, from the next [`Multigrid::prepare`].
    pub fn set_shallow(&mut self, is_shallow: bool) {
        if self.matrix == MatrixKind::ConvergingFlow && self.is_shallow != is_shallow {
            (self.is_shallow, self.levels) = (is_shallow, Levels::Unformed);
        }
    }

    /// Takes `cycle` from the next [`Multigrid::prepare`] on, unless the user has named one.
    pub fn switch_to(&mut self, cycle: Cycle) {
        let is_free = self.settings.cycle == Cycle::Auto && self.matrix == MatrixKind::Symmetric;
        if is_free && ![Cycle::Auto, self.cycle].contains(&cycle) {
            self.choose(cycle);
        }
    }

    /// Whether the cycle may be blind to part of an error.
    pub fn is_unsuited_to(&self, operator: &Operator) -> bool {
        self.cycle == Cycle::Geometric && self.settings.is_rough(operator, self.coarse_cells())
    }

    fn coarse_cells(&self) -> f64 {
        self.coarse.iter().map(|it| it.level.count()).sum()
    }

    /// Whether the output of [`Multigrid::preconditioner`] is in f32, though the grid's fields are not.
    pub fn is_mixed(&self) -> bool {
        self.cycle == Cycle::Geometric && self.output != Output::InPrecision
    }

    /// A kernel that reads the finest level.
    pub fn finest_shader(&self, kernel: Kernel) -> Shader {
        self.finest.structured.shader(kernel)
    }

    /// What the output of [`Multigrid::preconditioner`] must be multiplied by, for a `per_norm` of 1, to be no
    /// less than the correction.
    pub fn output_unit(&self) -> f64 {
        self.formed_root.powi(1 + i32::from(self.is_mixed())) * self.shrinkage
    }

    fn geometric(&mut self) -> Result<&Geometric> {
        match &mut self.geometric {
            Some(geometric) => Ok(geometric),
            none => Ok(none.insert(Geometric::new(
                &self.finest,
                &self.coarse,
                self.settings.shape,
                self.output,
            )?)),
        }
    }

    /// Forms the levels, with work of about the cost `budget`. Tells whether they are ready.
    pub fn prepare(&mut self, operator: &Operator, budget: u64) -> Result<bool> {
        if let Levels::Unformed = self.levels {
            self.levels = self.begin(operator)?;
        }
        let Levels::Forming(task) = &mut self.levels else { return Ok(true) };
        let Some(outcome) = task.advance(budget) else { return Ok(false) };
        self.levels = Levels::Unformed;
        let polish = || Polish::new(&self.finest, operator).map(Box::new);
        let with_polish = |cycle| {
            Ok(Levels::Algebraic(cycle, Polish::is_needed_for(operator).then(polish).transpose()?))
        };
        match outcome.and_then(with_polish) {
            Ok(levels) => self.levels = levels,
            Err(error)
                if (self.settings.cycle, self.matrix) == (Cycle::Auto, MatrixKind::Symmetric)
                    && lacks_room(operator.grid().gpus(), &error) =>
            {
                log::info!("multigrid goes on with the geometric cycle: {error}");
                (self.cycle, self.fallback) = (Cycle::Geometric, Some(error.to_string()));
                // What the levels took is freed only once the devices are done with it.
                operator.grid().gpus().wait()?;
                self.levels = self.begin(operator)?;
            }
            Err(error) => return Err(error),
        }
        Ok(true)
    }

    fn begin(&mut self, operator: &Operator) -> Result<Levels> {
        self.finest.take_weights(operator)?;
        self.formed_shift = operator.uniform_shift().unwrap_or_default();
        self.formed_root = operator.root_of_scale();
        self.shrinkage = 1.0;
        if self.cycle == Cycle::Geometric {
            operator.grid().gpus().submit(&self.geometric()?.coarsening)?;
            return Ok(Levels::Geometric);
        }
        let Settings { shape, limits, tuner, .. } = &self.settings;
        let teams = match tuner {
            Some((tuner, solves)) => algebraic::choose_teams(tuner, operator.grid(), *solves)?,
            None => Teams::NONE.into(),
        };
        let extra_shaders = Polish::is_needed_for(operator).then(|| Polish::shader(&self.finest));
        Ok(Levels::Forming(algebraic::form(
            &self.finest,
            *shape,
            teams,
            Limits {
                matrix: self.matrix,
                most_levels: self.is_shallow.then_some(SHALLOW_LEVELS),
                ..*limits
            },
            Vec::from_iter(extra_shaders),
        )))
    }

    /// Asks the device for the kernels of the algebraic cycle, and runs none.
    #[cfg(test)]
    pub fn ask_for_algebraic_kernels(&self, operator: &Operator) {
        for shader in algebraic::shaders(&self.finest, self.settings.shape) {
            operator.grid().gpus().pipelines(&shader).unwrap();
        }
        if operator.is_symmetric() {
            self.finest.weight_change(operator).unwrap();
        }
        Polish::new(&self.finest, operator).unwrap();
    }

    /// One cycle. The levels must be ready.
    pub fn preconditioner(&self) -> AppliedCycle<'_> {
        let (cycle, polish) = match (&self.levels, &self.geometric) {
            (Levels::Algebraic(cycle, polish), _) => (cycle, polish.as_deref()),
            (Levels::Geometric, Some(Geometric { cycle, .. })) => (cycle, None),
            _ => unreachable!("the driver prepares a method before it starts it"),
        };
        AppliedCycle { finest: &self.finest, cycle, polish, is_rounded: false }
    }
}

/// Whether `error` says that something did not fit, and all ranks have met it. Another rank cannot know that this
/// one has run out of memory.
pub(super) fn lacks_room(gpus: &Gpus, error: &Error) -> bool {
    matches!(error, Error::TooLarge { .. })
        || gpus.ranks().is_none() && matches!(error, Error::OutOfMemory { .. })
}
