//! The arrays of a problem's npz file.

use std::path::Path;

use halocline::Precision;
use serde::{Deserialize, Serialize};

use crate::common::keys::Key;
use crate::common::shapes::{CellShape, Mesh, NamedArrays, WIDTHS, place_text};
use crate::failure::Failure;
use crate::formats::npz::{Entry, Inputs};

/// The most names that a message lists.
const MOST_NAMES: usize = 12;

/// What every rank must know of a problem.
#[derive(Serialize, Deserialize)]
pub struct Outline {
    pub mesh: Mesh,
    /// The arrays that count, each with its number if it is just one.
    pub given: Vec<(Key, Option<f64>)>,
    pub has_f32_rhs: bool,
    pub warnings: Vec<String>,
}

pub struct ProblemFile {
    inputs: Inputs,
    cells: CellShape,
    precision: Precision,
}

/// A problem has one file.
impl NamedArrays for Inputs {
    type Error = Failure;

    fn shape(&mut self, name: &str) -> Result<Option<Vec<usize>>, Failure> {
        Ok(self.find(name)?.map(|entry| entry.shape))
    }

    fn values(&mut self, name: &str) -> Result<Vec<f64>, Failure> {
        self.find(name)?.map_or(Ok(Vec::new()), |entry| self.read(&entry))
    }

    fn fault(&self, name: &str, what: &str) -> Failure {
        self.fault_in(0, name, what)
    }
}

impl ProblemFile {
    pub fn open(path: &Path, precision: Precision) -> Result<Self, Failure> {
        let mut inputs = Inputs::open(&[path.to_owned()])?;
        let keys = keys_that_count(&inputs);
        let Some(cells) = CellShape::of(&mut inputs, &keys)? else {
            let names: Vec<_> = inputs.names().take(MOST_NAMES).collect();
            return Err(Failure::input(format!(
                "{}: `rhs` is missing, and no other array gives the grid's shape; the file has {names:?}",
                path.display()
            )));
        };
        Ok(Self { inputs, cells, precision })
    }

    pub fn outline(&mut self) -> Result<Outline, Failure> {
        let known: Vec<_> = Key::all()
            .map(Key::name)
            .chain(["spacing"].into_iter().chain(WIDTHS).map(String::from))
            .collect();
        let unknown = self.inputs.names().filter(|name| !known.iter().any(|it| it == name));
        let unknown: Vec<_> = unknown.take(MOST_NAMES).collect();
        let warning = format!("the arrays {unknown:?} are ignored; those that count are {known:?}");
        let mut warnings = Vec::from_iter((!unknown.is_empty()).then_some(warning));
        if has(&self.inputs, Key::HeldValue) && !has(&self.inputs, Key::Held) {
            warnings
                .push("`held_value` is ignored without `held`, the mask of its cells".to_owned());
        }

        let (keys, mut given) = (keys_that_count(&self.inputs), Vec::new());
        for (key, is_number) in self.cells.given(&mut self.inputs, &keys)? {
            given.push((key, if is_number { Some(self.read(key)?[0]) } else { None }));
        }
        let along_axes = given.iter().filter(|(key, _)| key.is_conductivity() && *key != Key::K);
        if along_axes.count() == self.cells.shape.len() {
            given.retain(|(key, _)| *key != Key::K);
        }
        let has_f32_rhs = self.inputs.find("rhs")?.is_some_and(|rhs| rhs.is_f32());
        Ok(Outline { mesh: self.cells.mesh(&mut self.inputs)?, given, has_f32_rhs, warnings })
    }

    fn without_underflow(
        &self,
        key: Key,
        entry: &Entry,
        mut values: Vec<f64>,
    ) -> Result<Vec<f64>, Failure> {
        if self.precision != Precision::Single {
            return Ok(values);
        }
        // Any guess will do.
        if key == Key::Guess {
            let tiny = values.iter_mut().filter(|value| value.abs() < f32::MIN_POSITIVE.into());
            tiny.for_each(|value| *value = 0.0);
        }
        match key.underflow_in_single(values.iter().copied()) {
            Some(what) => Err(self.inputs.fault(entry, what)),
            None => Ok(values),
        }
    }

    /// An array that is there, x fastest. An error names the first cell that cannot be used.
    pub fn read(&mut self, key: Key) -> Result<Vec<f64>, Failure> {
        let name = key.name();
        let entry = self.inputs.find(&name)?.expect("the outline has found it");
        let (mut values, precision) = (self.inputs.read(&entry)?, self.precision);
        // The other cells' may be NaN.
        if key == Key::HeldValue && values.len() > 1 {
            let cells = values.iter_mut().zip(self.read(Key::Held)?.into_iter().cycle());
            cells.filter(|(_, held)| *held == 0.0).for_each(|(value, _)| *value = 0.0);
        }
        let largest = if precision == Precision::Single { f32::MAX.into() } else { f64::MAX };
        let is_signed = !key.is_conductivity() && key != Key::Shift;
        let usable = if is_signed { -largest } else { 0.0 }..=largest;
        let Some(index) = values.iter().position(|value| !usable.contains(value)) else {
            return self.without_underflow(key, &entry, values);
        };
        let place = match entry.shape == self.cells.shape {
            true => format!(" in cell {}", place_text(&name, &entry.shape, index)),
            false if entry.len() > 1 => {
                format!(" on face {}", place_text(&name, &entry.shape, index))
            }
            false => String::new(),
        };
        let (value, sign) = (values[index], if is_signed { "" } else { " and not negative" });
        let what = format!("is {value:?}{place}; it must be finite in {precision} precision{sign}");
        Err(self.inputs.fault(&entry, what))
    }
}

fn has(inputs: &Inputs, key: Key) -> bool {
    inputs.names().any(|name| name == key.name())
}

fn keys_that_count(inputs: &Inputs) -> Vec<Key> {
    Key::all().filter(|&key| key != Key::HeldValue || has(inputs, Key::Held)).collect()
}
