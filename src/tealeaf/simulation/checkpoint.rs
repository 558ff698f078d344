//! Saves a deck's run, and takes it up again.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Course, RunOptions, Simulation};
use crate::grid::checkpoint::{self, Contents};
use crate::tealeaf::Deck;
use crate::tealeaf::deck::{Settings, State};
use crate::tealeaf::mesh::Painter;
use crate::{Gpus, Result, Tuner};

#[derive(Serialize, Deserialize)]
struct Saved {
    /// Of what decides the answer, apart from the temperature.
    problem: u32,
    #[serde(flatten)]
    course: Course,
    /// As [`Tuner::export`] gives them.
    choices: String,
}

impl Simulation {
    /// Writes the run as of its last whole step, even in the middle of the next. The file appears whole or
    /// not at all. All ranks call it, and rank 0 writes.
    ///
    /// ```
    /// use halocline::Gpus;
    /// use halocline::tealeaf::{Deck, RunOptions, Simulation};
    ///
    /// let deck = Deck::parse(b"*tea\n state 1 density=2 energy=1\n tl_use_cg end_step=3\n *endtea")?;
    /// let (gpus, options, folder) = (Gpus::best()?, RunOptions::default(), tempfile::tempdir()?);
    /// let mut first = Simulation::new(&gpus, &deck, &options)?;
    /// while first.steps() < 2 {
    ///     first.advance()?;
    /// }
    /// first.save_checkpoint(folder.path().join("run.ckp"))?;
    /// assert_eq!(Simulation::resume(&gpus, &deck, &options, folder.path().join("run.ckp"))?.steps(), 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Write`](crate::Error::Write), after which the run can go on, or a failure of a device.
    pub fn save_checkpoint(&self, path: impl AsRef<Path>) -> Result<()> {
        let problem = *self.fingerprint.get_or_init(|| fingerprint(&self.settings, &self.states));
        let saved =
            Saved { problem, course: self.course.clone(), choices: self.tuner.export_used() };
        checkpoint::save(path.as_ref(), contents(&self.settings), saved, self.settled_temperature())
    }

    /// Goes on from a checkpoint, with the kernels' variants that it names wherever they apply.
    ///
    /// The deck must have the same mesh, densities and time step. Its end, its solver, the split, the devices
    /// and the precision may differ. If the last four do not, the run gives the bits of an unbroken one.
    ///
    /// # Errors
    /// [`Error::Invalid`](crate::Error::Invalid) for a file that is missing, damaged or of another problem.
    /// Otherwise as [`Simulation::new`].
    pub fn resume(
        gpus: &Gpus,
        deck: &Deck,
        options: &RunOptions,
        path: impl AsRef<Path>,
    ) -> Result<Self> {
        let path = path.as_ref();
        let (saved, arrays) = checkpoint::load::<Saved>(gpus, path, &contents(&deck.settings))?;
        if saved.problem != fingerprint(&deck.settings, &deck.states) {
            return Err(checkpoint::refusal(
                path,
                "its deck had other bounds, densities or time step",
            ));
        }
        let tuner = options.tuner.clone().unwrap_or_else(|| Tuner::default_for(gpus));
        let options = options.clone().tuner(tuner.with_choices(&saved.choices)?);
        let mut simulation = Self::new(gpus, deck, &options)?;
        simulation.temperature.scatter(&arrays[0])?;
        simulation.solver.restore(&saved.course.solver);
        simulation.course = Course { solver: simulation.solver.state(), ..saved.course };
        simulation.earlier_steps = simulation.course.steps;
        simulation.fingerprint.get_or_init(|| saved.problem);
        Ok(simulation)
    }
}

fn contents(settings: &Settings) -> Contents {
    Contents {
        kind: "tealeaf".to_owned(),
        cells: settings.mesh.cells,
        arrays: vec!["temperature".to_owned()],
    }
}

fn fingerprint(settings: &Settings, states: &[State]) -> u32 {
    let Settings { mesh, timestep, inverse_density, .. } = settings;
    let mut checksum = crc32fast::Hasher::new();
    let mut add = |values: &mut dyn Iterator<Item = f64>| {
        // Adding zero makes −0 the same as 0.
        checksum.update(
            values.map(|value| (value + 0.0).to_le_bytes()).collect::<Vec<_>>().as_flattened(),
        );
    };
    add(&mut [*timestep, f64::from(*inverse_density)].into_iter().chain(mesh.low).chain(mesh.high));
    let (mut painter, [_, rows, slices]) = (Painter::new(mesh, states), mesh.cells);
    for row in (0..slices).flat_map(|z| (0..rows).map(move |y| [y, z])) {
        add(&mut painter.row(row).iter().map(|&state| states[state].density));
    }
    checksum.finalize()
}
