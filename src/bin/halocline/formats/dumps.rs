//! TeaLeaf's VTK dumps and the `.visit` file that lists them, line for line in its layout.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use halocline::tealeaf::{Deck, Simulation};

use crate::failure::Failure;
use crate::output::Output;

pub struct Dumps {
    folder: PathBuf,
    names: Vec<String>,
}

impl Dumps {
    /// A run that has been resumed after so many `steps` lists the dumps of the earlier ones too.
    pub fn in_folder(folder: &Path, steps: u64) -> Self {
        let step_of =
            |name: String| name.strip_prefix("tea.00001.")?.strip_suffix(".vtk")?.parse().ok();
        let found = folder.read_dir().into_iter().flatten().flatten();
        let mut earlier: Vec<u64> =
            found.filter_map(|entry| step_of(entry.file_name().into_string().ok()?)).collect();
        earlier.retain(|&step| step < steps);
        earlier.sort_unstable();
        Self { folder: folder.to_owned(), names: earlier.into_iter().map(name_of).collect() }
    }

    /// Every rank must call it, and the lead writes.
    pub fn write(&mut self, deck: &Deck, simulation: &Simulation) -> Result<(), Failure> {
        let name = name_of(simulation.steps());
        let gathered = (simulation.density().gather()?, simulation.temperature().gather()?);
        let (Some(density), Some(temperature)) = gathered else { return Ok(()) };
        Output::write(&self.folder.join(&name), |file| {
            write_dump(file, deck, &density, &temperature)
        })?;
        self.names.push(name);
        Ok(())
    }

    /// Lists the dumps that were written, if any, however the run ended.
    pub fn write_list(&self) -> Result<(), Failure> {
        if self.names.is_empty() {
            return Ok(());
        }
        let path = self.folder.join("tea.visit");
        let mut list = Output::create(&path)?;
        writeln!(list, "!NBLOCKS     1\n{}", self.names.join("\n"))
            .map_err(|error| Failure::writing(&path, error))?;
        list.commit()
    }
}

fn name_of(step: u64) -> String {
    format!("tea.00001.{step:05}.vtk")
}

fn write_dump(
    file: &mut dyn Write,
    deck: &Deck,
    density: &[f64],
    temperature: &[f64],
) -> io::Result<()> {
    let (count, [nx, ny, nz]) = (density.len(), super::image::padded(deck.extent(), 0));
    writeln!(file, "# vtk DataFile Version 3.0\nvtk output\nASCII\nDATASET RECTILINEAR_GRID")?;
    writeln!(file, "DIMENSIONS {} {} {}", nx + 1, ny + 1, nz + 1)?;
    for (axis, name) in ["X", "Y", "Z"].into_iter().enumerate().take(deck.extent().len()) {
        let (cells, origin, spacing) =
            (deck.extent()[axis], deck.origin()[axis], deck.spacing()[axis]);
        writeln!(file, "{name}_COORDINATES {} double", cells + 1)?;
        write_values(file, (0..=cells).map(|index| origin + spacing * index as f64))?;
    }
    if nz == 0 {
        writeln!(file, "Z_COORDINATES 1 double\n0")?;
    }
    writeln!(file, "CELL_DATA {count}\nFIELD FieldData 3")?;
    writeln!(file, "density 1 {count} double")?;
    write_values(file, density.iter().copied())?;
    writeln!(file, "energy 1 {count} double")?;
    write_values(file, temperature.iter().zip(density).map(|(u, density)| u / density))?;
    writeln!(file, "temperature 1 {count} double")?;
    write_values(file, temperature.iter().copied())
}

/// With as many digits as it takes to read the same number back.
fn write_values(file: &mut dyn Write, mut values: impl Iterator<Item = f64>) -> io::Result<()> {
    values.try_for_each(|value| writeln!(file, "{value:E}"))
}
