//! The arrays of a problem's npz file.

use std::path::Path;

use halocline::{Axis, Precision};
use serde::{Deserialize, Serialize};

use crate::failure::Failure;
use crate::formats::npz::{Entry, Inputs, shape_text};

const KEYS: [&str; 11] =
    ["rhs", "k", "kx", "ky", "kz", "face_kx", "face_ky", "face_kz", "shift", "spacing", "guess"];

/// What the file says of k along one axis, apart from `k`.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Along {
    Uniform(f64),
    Cells,
    Faces,
}

impl Along {
    pub fn key(self, axis: Axis) -> String {
        format!("{}k{axis}", if matches!(self, Self::Faces) { "face_" } else { "" })
    }
}

/// What every rank must know of a problem.
#[derive(Serialize, Deserialize)]
pub struct Outline {
    /// x first, and so the reverse of the arrays' shape.
    pub cells: Vec<usize>,
    pub spacing: Vec<f64>,
    /// Each is `None` if it has a value for each cell.
    pub k: Option<f64>,
    pub shift: Option<f64>,
    pub guess: Option<f64>,
    /// For each of the grid's axes.
    pub along: Vec<Option<Along>>,
    pub has_f32_rhs: bool,
    pub warnings: Vec<String>,
}

pub struct ProblemFile {
    inputs: Inputs,
    rhs: Entry,
    precision: Precision,
}

impl ProblemFile {
    pub fn open(path: &Path, precision: Precision) -> Result<Self, Failure> {
        let mut inputs = Inputs::open(&[path.to_owned()])?;
        let Some(rhs) = inputs.find("rhs")? else {
            let names: Vec<_> = inputs.names().take(KEYS.len()).collect();
            let message = format!("{}: `rhs` is missing; the file has {names:?}", path.display());
            return Err(Failure::input(message));
        };
        if !(1..=3).contains(&rhs.shape.len()) || rhs.len() == 0 {
            let shape = shape_text(&rhs.shape);
            let what =
                format!("has shape {shape}; expected (nx,), (ny, nx) or (nz, ny, nx), with cells");
            return Err(inputs.fault(&rhs, what));
        }
        Ok(Self { inputs, rhs, precision })
    }

    pub fn outline(&mut self) -> Result<Outline, Failure> {
        let unknown = self.inputs.names().filter(|name| !KEYS.contains(name));
        let unknown: Vec<_> = unknown.take(KEYS.len()).collect();
        let warning = format!("the arrays {unknown:?} are ignored; those that count are {KEYS:?}");
        let warnings = Vec::from_iter((!unknown.is_empty()).then_some(warning));
        let along: Vec<_> =
            Axis::ALL.into_iter().map(|axis| self.along(axis)).collect::<Result<_, _>>()?;
        Ok(Outline {
            along: along[..self.rhs.shape.len()].to_vec(),
            has_f32_rhs: self.rhs.is_f32(),
            warnings,
            cells: self.rhs.shape.iter().rev().copied().collect(),
            spacing: self.spacing()?,
            k: self.uniform("k", 1.0)?,
            shift: self.uniform("shift", 0.0)?,
            guess: self.uniform("guess", 0.0)?,
        })
    }

    /// One number serves for every axis.
    fn spacing(&mut self) -> Result<Vec<f64>, Failure> {
        let axes = self.rhs.shape.len();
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

    fn along(&mut self, axis: Axis) -> Result<Option<Along>, Failure> {
        let [cells, faces] = [Along::Cells, Along::Faces].map(|along| along.key(axis));
        let (entry, is_faces) = match (self.inputs.find(&cells)?, self.inputs.find(&faces)?) {
            (None, None) => return Ok(None),
            (Some(_), Some(entry)) => {
                return Err(self
                    .inputs
                    .fault(&entry, format!("is given with `{cells}`; keep one of them")));
            }
            (Some(entry), None) => (entry, false),
            (None, Some(entry)) => (entry, true),
        };
        let mut shape = self.rhs.shape.clone();
        let Some(index) = shape.len().checked_sub(axis as usize + 1) else {
            let what = format!("is along {axis}, but `rhs` has only {} axes", shape.len());
            return Err(self.inputs.fault(&entry, what));
        };
        shape[index] += 1;
        match is_faces {
            false => Ok(Some(self.uniform(&cells, 1.0)?.map_or(Along::Cells, Along::Uniform))),
            true if entry.shape == shape => Ok(Some(Along::Faces)),
            true if entry.len() == 1 => Ok(Some(Along::Uniform(self.read(&faces)?[0]))),
            true => {
                let (given, expected) = (shape_text(&entry.shape), shape_text(&shape));
                let what = format!(
                    "has shape {given}; expected {expected}, which is one more than `rhs` along {axis}"
                );
                Err(self.inputs.fault(&entry, what))
            }
        }
    }

    fn uniform(&mut self, name: &str, default: f64) -> Result<Option<f64>, Failure> {
        let Some(entry) = self.inputs.find(name)? else { return Ok(Some(default)) };
        if entry.shape == self.rhs.shape {
            return Ok(None);
        }
        if entry.len() == 1 {
            return Ok(Some(self.read(name)?[0]));
        }
        let (shape, expected) = (shape_text(&entry.shape), shape_text(&self.rhs.shape));
        let what = format!("has shape {shape}; expected one number, or {expected} as `rhs` has");
        Err(self.inputs.fault(&entry, what))
    }

    /// Refuses an array that single precision would round to zeros, and a k in which it would make walls.
    fn without_underflow(
        &self,
        name: &str,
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
        let what = match name {
            _ if least >= least_normal => return Ok(values),
            // Any guess will do.
            "guess" => {
                values
                    .iter_mut()
                    .filter(|value| value.abs() < least_normal)
                    .for_each(|value| *value = 0.0);
                return Ok(values);
            }
            _ if most < least_normal => format!("is at most {most:e}"),
            "rhs" | "shift" => return Ok(values),
            _ => format!("holds {least:e}"),
        };
        Err(self
            .inputs
            .fault(entry, format!("{what}, which is 0 in single precision; rescale the problem")))
    }

    /// An array that is there, x fastest. An error names the first cell that cannot be used.
    pub fn read(&mut self, name: &str) -> Result<Vec<f64>, Failure> {
        let entry = self.inputs.find(name)?.expect("the outline has found it");
        let (values, precision) = (self.inputs.read(&entry)?, self.precision);
        let largest = if precision == Precision::Single { f32::MAX.into() } else { f64::MAX };
        let is_signed = ["rhs", "guess"].contains(&name);
        let usable = if is_signed { -largest } else { 0.0 }..=largest;
        let Some(index) = values.iter().position(|value| !usable.contains(value)) else {
            return self.without_underflow(name, &entry, values);
        };
        let mut rest = index;
        let along = |&cells: &usize| {
            let at = rest % cells;
            rest /= cells;
            at.to_string()
        };
        let mut cell: Vec<_> = entry.shape.iter().rev().map(along).collect();
        let place = if entry.shape == self.rhs.shape || entry.len() > 1 {
            let kind = if entry.shape == self.rhs.shape { "in cell" } else { "on face" };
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
