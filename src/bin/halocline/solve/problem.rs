//! The arrays of a problem's npz file.

use std::path::Path;

use halocline::{Axis, Gpus, Grid, Precision};
use serde::{Deserialize, Serialize};

use super::keys::Key;
use crate::failure::Failure;
use crate::formats::npz::{Entry, Inputs, shape_text};

const WIDTHS: [&str; 3] = ["dx", "dy", "dz"];
/// The most names that a message lists.
const MOST_NAMES: usize = 12;

/// A problem's cells, x first.
#[derive(Clone, Serialize, Deserialize)]
pub struct Mesh {
    pub cells: Vec<usize>,
    pub spacing: Vec<f64>,
    /// In place of the spacing.
    pub widths: [Option<Vec<f64>>; 3],
}

impl Mesh {
    pub fn grid(&self, gpus: &Gpus) -> halocline::Result<Grid> {
        self.sized(Grid::with_extent(gpus, &self.cells)?)
    }

    /// `grid`, with this spacing and these widths.
    pub fn sized(&self, grid: Grid) -> halocline::Result<Grid> {
        let mut given = Axis::ALL
            .into_iter()
            .zip(&self.widths)
            .filter_map(|(axis, it)| Some((axis, it.as_ref()?)));
        given
            .try_fold(grid.spacing(&self.spacing), |grid, (axis, widths)| grid.widths(axis, widths))
    }

    pub fn width(&self, axis: usize, cell: usize) -> f64 {
        self.widths[axis].as_ref().map_or(self.spacing[axis], |widths| widths[cell])
    }
}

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
    /// That of an array of cells, and the array that it was taken from.
    shape: Vec<usize>,
    model: String,
    precision: Precision,
}

impl ProblemFile {
    pub fn open(path: &Path, precision: Precision) -> Result<Self, Failure> {
        let mut inputs = Inputs::open(&[path.to_owned()])?;
        let Some((entry, model, shape)) = shape_in(&mut inputs)? else {
            let names: Vec<_> = inputs.names().take(MOST_NAMES).collect();
            return Err(Failure::input(format!(
                "{}: `rhs` is missing, and no other array gives the grid's shape; the file has {names:?}",
                path.display()
            )));
        };
        if !(1..=3).contains(&shape.len()) || shape.contains(&0) {
            let shape = shape_text(&entry.shape);
            let what =
                format!("has shape {shape}; expected (nx,), (ny, nx) or (nz, ny, nx), with cells");
            return Err(inputs.fault(&entry, what));
        }
        Ok(Self { inputs, shape, model, precision })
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

        let mut given = Vec::new();
        for key in keys_that_count(&self.inputs) {
            let Some(entry) = self.inputs.find(&key.name())? else { continue };
            self.check_company(key, &entry, &given)?;
            given.push((key, self.number(key, &entry)?));
        }
        let axes = self.shape.len();
        let replaces_k =
            given.iter().filter(|(key, _)| key.is_conductivity() && *key != Key::K).count() == axes;
        // A velocity of plain 0 leaves the operator symmetric.
        given.retain(|it| match it {
            (Key::K, _) => !replaces_k,
            (Key::Velocity(_), Some(0.0)) => false,
            _ => true,
        });
        let has_f32_rhs = self.inputs.find("rhs")?.is_some_and(|rhs| rhs.is_f32());
        Ok(Outline { mesh: self.mesh()?, given, has_f32_rhs, warnings })
    }

    fn check_company(
        &self,
        key: Key,
        entry: &Entry,
        earlier: &[(Key, Option<f64>)],
    ) -> Result<(), Failure> {
        let has = |other: Key| earlier.iter().any(|(key, _)| *key == other);
        let what = match key {
            Key::FaceK(axis) if has(Key::KAlong(axis)) => {
                format!("is given with `{}`; keep one of them", Key::KAlong(axis).name())
            }
            _ => return key.axis().map_or(Ok(()), |axis| self.check_axis(entry, axis)),
        };
        Err(self.inputs.fault(entry, what))
    }

    fn check_axis(&self, entry: &Entry, axis: usize) -> Result<(), Failure> {
        let (Self { model, .. }, axes) = (self, self.shape.len());
        if axis < axes {
            return Ok(());
        }
        Err(self.inputs.fault(
            entry,
            format!("is along {}, but `{model}` has only {axes} axes", Axis::ALL[axis]),
        ))
    }

    /// `None` if it has a value for each cell or face.
    fn number(&mut self, key: Key, entry: &Entry) -> Result<Option<f64>, Failure> {
        let mut shape = self.shape.clone();
        key.faces().into_iter().for_each(|axis| shape[self.shape.len() - 1 - axis] += 1);
        if entry.shape == shape {
            return Ok(None);
        }
        if entry.len() == 1 {
            return Ok(Some(self.read(key)?[0]));
        }
        let (given, expected, model) = (shape_text(&entry.shape), shape_text(&shape), &self.model);
        let expected = match key.faces() {
            Some(axis) => format!(
                "{expected}, which is one more than the cells along {}, or one number",
                Axis::ALL[axis]
            ),
            None => format!("one number, or {expected} to match `{model}`"),
        };
        Err(self.inputs.fault(entry, format!("has shape {given}; expected {expected}")))
    }

    fn mesh(&mut self) -> Result<Mesh, Failure> {
        let cells: Vec<_> = self.shape.iter().rev().copied().collect();
        let (mut spacing, mut widths) = (self.spacing()?, [None, None, None]);
        for (axis, name) in WIDTHS.into_iter().enumerate() {
            let Some(entry) = self.inputs.find(name)? else { continue };
            self.check_axis(&entry, axis)?;
            if entry.len() != 1 && entry.shape != [cells[axis]] {
                let what = format!(
                    "has shape {}; expected one number, or ({},)",
                    shape_text(&entry.shape),
                    cells[axis]
                );
                return Err(self.inputs.fault(&entry, what));
            }
            let given = self.inputs.read(&entry)?;
            if let Some(cell) = given.iter().position(|h| !(h.is_finite() && *h > 0.0)) {
                let place = if given.len() > 1 {
                    format!(" in cell {cell}, which is {name}[{cell}]")
                } else {
                    String::new()
                };
                let what =
                    format!("is {:?}{place}; a width must be finite and positive", given[cell]);
                return Err(self.inputs.fault(&entry, what));
            }
            spacing[axis] = given[0];
            widths[axis] = given.iter().any(|&width| width != given[0]).then_some(given);
        }
        Ok(Mesh { cells, spacing, widths })
    }

    /// One number serves for every axis.
    fn spacing(&mut self) -> Result<Vec<f64>, Failure> {
        let axes = self.shape.len();
        let Some(entry) = self.inputs.find("spacing")? else { return Ok(vec![1.0; axes]) };
        if ![1, axes].contains(&entry.len()) {
            let shape = shape_text(&entry.shape);
            let what = format!("has shape {shape}; expected ({axes},), one for each axis, x first");
            return Err(self.inputs.fault(&entry, what));
        }
        let spacing = self.inputs.read(&entry)?;
        if !spacing.iter().all(|h| h.is_finite() && *h > 0.0) {
            return Err(self
                .inputs
                .fault(&entry, format!("is {spacing:?}; expected positive numbers")));
        }
        Ok(spacing.into_iter().cycle().take(axes).collect())
    }

    /// Refuses an array that single precision would round to zeros, and a k in which it would make walls.
    fn without_underflow(
        &self,
        key: Key,
        entry: &Entry,
        mut values: Vec<f64>,
    ) -> Result<Vec<f64>, Failure> {
        if self.precision != Precision::Single {
            return Ok(values);
        }
        let least_normal = f64::from(f32::MIN_POSITIVE);
        let sizes = values.iter().map(|value| value.abs()).filter(|&size| size > 0.0);
        let (least, most) =
            sizes.fold((f64::MAX, 0.0), |(least, most), size| (size.min(least), size.max(most)));
        let what = match key {
            _ if least >= least_normal => return Ok(values),
            // Any guess will do.
            Key::Guess => {
                values
                    .iter_mut()
                    .filter(|value| value.abs() < least_normal)
                    .for_each(|value| *value = 0.0);
                return Ok(values);
            }
            _ if most < least_normal => format!("is at most {most:e}"),
            _ if key.is_conductivity() => format!("holds {least:e}"),
            _ => return Ok(values),
        };
        Err(self
            .inputs
            .fault(entry, format!("{what}, which is 0 in single precision; rescale the problem")))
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
        let mut rest = index;
        let along = |&cells: &usize| {
            let at = rest % cells;
            rest /= cells;
            at.to_string()
        };
        let mut cell: Vec<_> = entry.shape.iter().rev().map(along).collect();
        let place = if entry.shape == self.shape || entry.len() > 1 {
            let kind = if entry.shape == self.shape { "in cell" } else { "on face" };
            let (axes, indices) = (["x", "y", "z"][..cell.len()].join(", "), cell.join(", "));
            cell.reverse();
            format!(" {kind} ({axes}) = ({indices}), which is {name}[{}]", cell.join(", "))
        } else {
            String::new()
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

/// The shape of the cells, with the array that gives it and that one's name.
fn shape_in(inputs: &mut Inputs) -> Result<Option<(Entry, String, Vec<usize>)>, Failure> {
    for key in keys_that_count(inputs) {
        let Some(entry) = inputs.find(&key.name())?.filter(|entry| entry.len() != 1) else {
            continue;
        };
        let mut shape = entry.shape.clone();
        if let Some(cells) = key.faces().and_then(|axis| shape.iter_mut().rev().nth(axis)) {
            *cells = cells.saturating_sub(1);
        }
        return Ok(Some((entry, key.name(), shape)));
    }
    let widths: Vec<_> =
        WIDTHS.into_iter().map(|name| inputs.find(name)).collect::<Result<_, _>>()?;
    let lists: Vec<_> =
        widths.iter().map_while(|it| it.as_ref().filter(|it| it.shape.len() == 1)).collect();
    if lists.len() == widths.iter().flatten().count() && lists.iter().any(|list| list.len() != 1) {
        let shape = lists.iter().rev().map(|list| list.len()).collect();
        return Ok(Some((lists[0].clone(), WIDTHS[0].to_owned(), shape)));
    }
    // It may be a grid of one cell.
    Ok(inputs.find("rhs")?.map(|rhs| (rhs.clone(), "rhs".to_owned(), rhs.shape)))
}
