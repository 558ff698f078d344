//! Multigrid cycles in f32, and the choice between the geometric and the algebraic one.
//!
//! The choice follows from the coefficients and from counts of iterations, never from timings.

pub(super) mod algebraic;
mod bottom;
mod finest;
mod geometric;
mod levels;
mod patches;
mod polish;
mod smoothing;
mod structured;

use std::sync::Arc;

pub(super) use geometric::twin::cycle as twin_cycle;
pub(super) use smoothing::{Marching, SMOOTH};

use super::system::System;
use super::{Cycle, Operator};
use crate::gpu::Gpus;
use crate::grid::Grid;
use crate::tune::Tuner;
use crate::{Error, Result};
use algebraic::{Limits, Task, Teams};
use finest::{AppliedCycle, Finest, VCycle};
use geometric::Geometric;
use patches::{Distribution, Geometry};
use polish::Polish;

/// Among several devices, a level of up to this many cells costs less to repeat than to exchange.
const MOST_REPEATED_CELLS: f64 = 65_536.0;
/// Between diagonals that differ by more, the geometric cycle can miss an error without converging slowly.
const MOST_GEOMETRIC_CONTRAST: f64 = 1e8;
/// Up to this roughness it is sure to be quick.
const NEARLY_UNIFORM: f64 = 10.0;
/// Algebraic levels serve another operator while the factors by which its weights differ from theirs lie within
/// this ratio. The iterations grow by its root at most.
const MOST_SPREAD: f64 = 1.4;
/// A common factor does no harm, short of f32's range.
const MOST_FACTOR: f64 = 1e3;

/// What a [`Multigrid`] is made from.
#[derive(Debug, Clone)]
pub(super) struct Settings {
    pub cycle: Cycle,
    /// A check has no iterations to learn from, so `Auto` takes the geometric cycle only if it is sure to be quick.
    pub only_checks: bool,
    pub shape: Marching,
    /// Every device holds all of a geometric level that has up to this many cells.
    pub most_gathered: f64,
    pub limits: Limits,
    /// For the sparse kernels, with the solves to come. Without it a thread takes a row.
    pub tuner: Option<(Tuner, u64)>,
}

impl Settings {
    pub fn new(system: &System, cycle: Cycle, shape: Marching) -> Self {
        let most_gathered = most_gathered(system.grid());
        Self { cycle, only_checks: false, shape, most_gathered, limits: Limits::USUAL, tuner: None }
    }
}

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
    levels: Levels,
    /// The uniform shift and the root of scale of the operator that the levels were formed from.
    formed_from: (f64, f64),
    /// The most that the present operator's weights have shrunk against that one's.
    shrinkage: f64,
    /// Why the algebraic cycle was chosen in vain.
    pub fallback: Option<String>,
}

impl Multigrid {
    pub fn new(system: &System, settings: Settings) -> Result<Self> {
        let (grid, operator) = (system.grid(), &system.operator);
        let unknown = || Error::Invalid("multigrid needs a diffusion operator".to_owned());
        let spacing = operator.diffusion().ok_or_else(unknown)?.effective_spacing;
        let levels = levels::levels(grid.extent(), spacing);
        let geometry = Geometry { grid, periodic: operator.periodic };
        let mut coarse = geometry.distribute(&levels, settings.most_gathered);
        let finest = Finest::new(system, coarse.remove(0), settings.shape.stages as usize)?;
        let mut multigrid = Self {
            cycle: Cycle::Geometric,
            settings,
            finest: Arc::new(finest),
            coarse,
            geometric: None,
            levels: Levels::Unformed,
            formed_from: (0.0, 1.0),
            shrinkage: 1.0,
            fallback: None,
        };
        multigrid.set_operator(operator).map(|()| multigrid)
    }

    pub fn cycle(&self) -> Cycle {
        self.cycle
    }

    /// Keeps algebraic levels that suit `operator` too, or else chooses afresh.
    pub fn set_operator(&mut self, operator: &Operator) -> Result<()> {
        if let Levels::Algebraic(..) = self.levels {
            let [grown, shrunk] = self.change(operator)?;
            if grown * shrunk <= MOST_SPREAD && grown.max(shrunk) <= MOST_FACTOR && shrunk > 0.0 {
                self.shrinkage = shrunk;
                return Ok(());
            }
        }
        self.fallback = None;
        self.choose(match self.settings.cycle {
            Cycle::Auto if self.is_rough(operator) => Cycle::Algebraic,
            Cycle::Auto => Cycle::Geometric,
            named => named,
        });
        if self.cycle == Cycle::Geometric { self.geometric().map(drop) } else { Ok(()) }
    }

    fn change(&self, operator: &Operator) -> Result<[f64; 2]> {
        let [grown, shrunk] = self.finest.change(operator)?;
        Ok(match (self.formed_from.0, operator.uniform_shift().unwrap_or_default()) {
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

    /// Takes `cycle` from the next [`Multigrid::prepare`] on, unless the user has named one.
    pub fn switch_to(&mut self, cycle: Cycle) {
        if self.settings.cycle == Cycle::Auto && ![Cycle::Auto, self.cycle].contains(&cycle) {
            self.choose(cycle);
        }
    }

    /// Whether the cycle may be blind to part of an error.
    pub fn is_unsuited_to(&self, operator: &Operator) -> bool {
        self.cycle == Cycle::Geometric && self.is_rough(operator)
    }

    /// Whether the coefficients alone rule the geometric cycle out.
    fn is_rough(&self, operator: &Operator) -> bool {
        let is_nearly_uniform =
            operator.diffusion().is_some_and(|form| form.roughness <= NEARLY_UNIFORM);
        operator.survey.has_jump
            || operator.survey.contrast() > MOST_GEOMETRIC_CONTRAST
            || self.settings.only_checks && !is_nearly_uniform
    }

    /// What the output of [`Multigrid::preconditioner`] must be multiplied by, for a `per_norm` of 1, to be no
    /// less than the correction.
    pub fn output_unit(&self) -> f64 {
        self.formed_from.1 * self.shrinkage
    }

    fn geometric(&mut self) -> Result<&Geometric> {
        match &mut self.geometric {
            Some(geometric) => Ok(geometric),
            none => {
                Ok(none.insert(Geometric::new(&self.finest, &self.coarse, self.settings.shape)?))
            }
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
                if self.settings.cycle == Cycle::Auto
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
        self.formed_from = (operator.uniform_shift().unwrap_or_default(), operator.root_of_scale());
        self.shrinkage = 1.0;
        if self.cycle == Cycle::Geometric {
            operator.grid().gpus().submit(&self.geometric()?.coarsening)?;
            return Ok(Levels::Geometric);
        }
        let Settings { shape, limits, tuner, .. } = &self.settings;
        let teams = match tuner {
            Some((tuner, solves)) => algebraic::choose_teams(tuner, operator.grid(), *solves)?,
            None => Teams::NONE,
        };
        let more = Polish::is_needed_for(operator).then(|| Polish::shader(&self.finest));
        Ok(Levels::Forming(algebraic::form(
            &self.finest,
            (*shape, teams),
            *limits,
            Vec::from_iter(more),
        )))
    }

    /// Asks the device for the kernels of the algebraic cycle, and runs none.
    #[cfg(test)]
    pub fn ask_for_algebraic_kernels(&self, operator: &Operator) {
        for shader in algebraic::shaders(&self.finest, self.settings.shape) {
            operator.grid().gpus().pipelines(&shader).unwrap();
        }
        self.finest.change(operator).unwrap();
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

/// One device gains nothing from subdomains on a level that fits a buffer.
fn most_gathered(grid: &Grid) -> f64 {
    // Up to four planes, and as many layers again for the high sides of thin axes.
    let fitting = grid.gpus().binding_bytes() as f64 / 64.0;
    if grid.gpus().sites().len() == 1 { fitting } else { fitting.min(MOST_REPEATED_CELLS) }
}
