//! What a deck's settings ask of the solver and of the time loop.

use super::deck::{Dialect, Settings};
use crate::{Method, Norm, Opening, Preconditioner, SolverOptions, Stop};

/// `tl_ch_cg_epslim` delays the switch so that the eigenvalue estimate is good. Where none is needed
/// and the deck leaves that limit at its default, CG gives way after this many iterations...
const LONGEST_IDLE_OPENING: u32 = 100;
/// ...on a mesh so large that one of them costs as much as several blocked steps.
const LARGE_MESH: usize = 250_000;

impl Settings {
    pub fn solver_options(&self, requested: Method) -> SolverOptions {
        let mut options = SolverOptions::new(requested)
            .preconditioner(self.preconditioner)
            .expected_solves(self.expected_steps());
        options.precompiles = false;
        let root = self.mesh.cells.map(|cells| cells as f32).iter().product::<f32>().sqrt().sqrt();
        options.inner_steps(self.inner_steps.unwrap_or(match (self.dialect, self.mesh.axes) {
            (Dialect::Reference, 2) => 4 * root as u32,
            (Dialect::Reference, _) => 4 * root.sqrt() as u32,
            (Dialect::Cpp, _) => 10,
        }))
    }

    pub fn stop(&self, method: Method) -> Stop {
        // The C++ port compares `eps` with the square of most measures.
        let root = self.eps.sqrt();
        let stop = match (self.dialect, method) {
            (_, Method::Multigrid | Method::Bicgstab) => Stop::relative_to_initial(self.eps),
            (Dialect::Reference, _) => Stop::relative_to_initial(self.eps).norm(Norm::Method),
            (Dialect::Cpp, Method::Cg) => Stop::absolute(self.eps),
            (Dialect::Cpp, Method::Jacobi) => {
                Stop::absolute(root).norm(Norm::Method).or_residual_every(50, root)
            }
            (Dialect::Cpp, _) => Stop::absolute(root),
        };
        stop.max_iterations(self.max_iterations).whatever_the_error()
    }

    /// The CG iterations before `method` takes over, given whether it has done so in an earlier step.
    pub fn opening(&self, method: Method, has_switched: bool) -> Opening {
        if method == Method::Ppcg && has_switched {
            return Opening::iterations(1);
        }
        let stated = match self.dialect {
            Dialect::Reference => self.epslim,
            Dialect::Cpp => self.errswitch.then(|| self.epslim.unwrap_or(1e-5).sqrt()),
        };
        let needs_estimate = !has_switched && self.preconditioner != Preconditioner::None;
        let is_large = self.mesh.count() >= LARGE_MESH;
        let is_idle = stated.is_none() && !needs_estimate && is_large;
        let most = if is_idle { LONGEST_IDLE_OPENING } else { u32::MAX };
        // `presteps` numbers the first iteration that is not CG's.
        Opening::iterations(self.presteps.saturating_sub(1)).then_until(stated.unwrap_or(1.0), most)
    }

    /// Whether the run ends once `steps` steps have brought it to `time`.
    pub fn ends_at(&self, steps: u64, time: f64) -> bool {
        let past_end_time = self.dialect == Dialect::Reference && time + 1e-16 > self.end_time;
        steps > 0 && (steps >= self.end_step || past_end_time)
    }

    /// Rounding in the running time can make this one too many or too few.
    pub fn expected_steps(&self) -> u64 {
        let by_time = match self.dialect {
            Dialect::Reference => ((self.end_time / self.timestep) as u64).saturating_add(1),
            Dialect::Cpp => u64::MAX,
        };
        self.end_step.min(by_time).max(1)
    }
}
