//! Saves a deck's run, and takes it up again.

use std::path::Path;

use crc32fast::Hasher;
use serde::{Deserialize, Serialize};

use super::{RunOptions, RunState, Simulation};
use crate::array::Host;
use crate::array::checkpoint::{self, Contents};
use crate::tealeaf::Deck;
use crate::tealeaf::deck::Settings;
use crate::tealeaf::mesh::{Painter, State};
use crate::{Gpus, Result, Tuner};

/// Rounding and loose solves change a run's total energy by less than this share.
const ENERGY_TOLERANCE: f64 = 1e-4;

#[derive(Serialize, Deserialize)]
struct Saved {
    /// The checksum of what decides the answer, apart from the temperature.
    problem: u32,
    /// The checksum of the energies at the start. Older files lack it.
    energies: Option<u32>,
    #[serde(flatten)]
    run: RunState,
    /// The tuned choices, as [`Tuner::export`] gives them.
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
        let [problem, energies] =
            *self.fingerprint.get_or_init(|| fingerprint(&self.settings, &self.states));
        let (run, choices) = (self.run.clone(), self.tuner.export_used());
        // An older file could not vouch for the energies, and neither can this one.
        let energies = Some(energies).filter(|_| self.energy_gap.is_none());
        let saved = Saved { problem, energies, run, choices };
        checkpoint::save(
            path.as_ref(),
            contents(&self.settings),
            saved,
            &[(self.last_step_temperature(), 0)],
        )
    }

    /// Goes on from a checkpoint, with the kernels' variants that it names wherever they apply.
    ///
    /// The deck must have the same mesh, densities, energies and time step. Its end, its solver, the split, the devices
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
        let fingerprint @ [problem, energies] = fingerprint(&deck.settings, &deck.states);
        if saved.problem != problem {
            return Err(checkpoint::refusal(
                path,
                "its deck had other bounds, densities or time step",
            ));
        }
        if saved.energies.is_some_and(|saved| saved != energies) {
            return Err(checkpoint::refusal(path, "its deck had other energies"));
        }
        let tuner = options.tuner.clone().unwrap_or_else(|| Tuner::default_for(gpus));
        let options = options.clone().tuner(tuner.with_choices(&saved.choices)?);
        let mut simulation = Self::new(gpus, deck, &options)?;
        let painted = simulation.temperature.sum()?;
        simulation.temperature.write_plane(0, Host::Lead, &arrays[0])?;
        if saved.energies.is_none() {
            // Every step keeps the total, as far as it is solved.
            let gap = (simulation.temperature.sum()? / painted - 1.0).abs();
            simulation.energy_gap = Some(gap).filter(|&gap| gap > ENERGY_TOLERANCE);
        }
        simulation.solver.restore(&saved.run.solver);
        simulation.run = RunState { solver: simulation.solver.state(), ..saved.run };
        simulation.earlier_steps = simulation.run.steps;
        simulation.fingerprint.get_or_init(|| fingerprint);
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

/// The checksums of the problem, and of its energies.
fn fingerprint(settings: &Settings, states: &[State]) -> [u32; 2] {
    let Settings { mesh, timestep, inverse_density, .. } = settings;
    let [mut problem, mut energies] = [Hasher::new(), Hasher::new()];
    add(
        &mut problem,
        [*timestep, f64::from(*inverse_density)].into_iter().chain(mesh.low).chain(mesh.high),
    );
    let (mut painter, [_, rows, slices]) = (Painter::new(mesh, states), mesh.cells);
    for row in (0..slices).flat_map(|z| (0..rows).map(move |y| [y, z])) {
        let row = painter.row(row);
        add(&mut problem, row.iter().map(|&state| states[state].density));
        add(&mut energies, row.iter().map(|&state| states[state].energy));
    }
    [problem, energies].map(Hasher::finalize)
}

fn add(checksum: &mut Hasher, values: impl Iterator<Item = f64>) {
    // Adding zero makes −0 the same as 0.
    checksum
        .update(values.map(|value| (value + 0.0).to_le_bytes()).collect::<Vec<_>>().as_flattened());
}
