//! What the input files of `halocline columns` ask for, checked against what each kernel needs.

use std::collections::BTreeMap;
use std::ops::Range;

use halocline::Precision;
use halocline::column::{Array, ByHeight, Constants};

use crate::arguments::ColumnKernel;
use crate::column_twin::{entries_read, is_profile};
use crate::common::mpas::{OffCentring, constants};
use crate::common::shapes::shape_text;
use crate::failure::Failure;
use crate::formats::npz::{Entry, Inputs};

/// The values of the `convention` key.
pub const CONSTANT_EPSSM: i32 = 0;
pub const BY_HEIGHT: i32 = 1;

impl OffCentring {
    pub fn key(&self) -> i32 {
        if matches!(self, Self::Constant(_)) { CONSTANT_EPSSM } else { BY_HEIGHT }
    }
}

pub fn convention_name(key: i32) -> &'static str {
    if key == BY_HEIGHT { "by-height" } else { "constant-epssm" }
}

/// A job whose arrays have been found and their shapes checked. Their values are read one at a time.
pub struct Job {
    pub inputs: Inputs,
    pub levels: usize,
    pub cells: usize,
    pub range: Range<usize>,
    pub precision: Precision,
    pub dts: f64,
    pub small_step: u32,
    entries: BTreeMap<Array, Entry>,
    /// Empty if there is no mask.
    mask: Vec<f64>,
}

impl Job {
    /// `precision` overrides that of the files.
    pub fn new(
        mut inputs: Inputs,
        kernel: ColumnKernel,
        precision: Option<Precision>,
    ) -> Result<Self, Failure> {
        let zz = inputs
            .find("zz")?
            .ok_or_else(|| missing("zz", "an array of shape (nCells, nVertLevels)"))?;
        let &[cells, levels] = &zz.shape[..] else {
            return Err(inputs.fault(
                &zz,
                format!("has shape {}; expected (nCells, nVertLevels)", shape_text(&zz.shape)),
            ));
        };
        if !halocline::column::Columns::LEVELS.contains(&levels) {
            let shape = shape_text(&zz.shape);
            return Err(inputs.fault(
                &zz,
                format!(
                    "has shape {shape}; expected (nCells, nVertLevels), with 2 to 1,024 levels"
                ),
            ));
        }
        let (entries, mask) = Default::default();
        let mut job = Self {
            inputs,
            levels,
            cells,
            range: 0..cells,
            precision: Precision::Double,
            dts: 0.0,
            small_step: 1,
            entries,
            mask,
        };
        job.dts = job.number("dts")?;
        let first = job.whole("cellSolveStart", 1..=cells + 1)?.unwrap_or(1);
        job.range = first - 1..job.whole("cellSolveEnd", first - 1..=cells)?.unwrap_or(cells);

        let mut needed = vec![Array::Rdzw, Array::Fzm, Array::Fzp, Array::Zz];
        match kernel {
            ColumnKernel::Coefficients => {
                needed.extend([&[Array::Rdzu], Array::THERMODYNAMICS].concat())
            }
            ColumnKernel::Step => {
                let small_step = job.whole("small_step", 1..=u32::MAX as usize)?;
                job.small_step = small_step
                    .ok_or_else(|| missing("small_step", "a whole number from 1"))?
                    as u32;
                needed.extend([&[Array::Dss], Array::COEFFICIENTS, Array::FORCING].concat());
                // A first step reads no state, but columns outside the solve range keep theirs.
                for &array in [Array::STATE, &[Array::SpecZoneMaskCell]].concat().iter() {
                    let is_read = job.small_step > 1 && array != Array::SpecZoneMaskCell;
                    if is_read || job.inputs.find(array.name())?.is_some() {
                        needed.push(array);
                    }
                }
            }
        }
        for array in needed {
            let entry = job.shaped(array.name(), &array.shape(levels, cells))?;
            job.entries.insert(array, entry);
        }
        let all_f32 =
            job.entries.values().filter(|entry| entry.shape.len() == 2).all(Entry::is_f32);
        job.precision =
            precision.unwrap_or(if all_f32 { Precision::Single } else { Precision::Double });
        // Columns outside the solve range keep the outputs that the files give them.
        let outputs =
            if kernel == ColumnKernel::Step { &[Array::RthetaPpOld] } else { Array::COEFFICIENTS };
        for &array in outputs {
            if job.range.len() < cells && job.inputs.find(array.name())?.is_some() {
                let entry = job.shaped(array.name(), &array.shape(levels, cells))?;
                job.entries.insert(array, entry);
            }
        }
        if job.has(Array::SpecZoneMaskCell) {
            job.mask = job.checked(Array::SpecZoneMaskCell)?;
        }
        Ok(job)
    }

    fn optional(&mut self, name: &str) -> Result<Option<f64>, Failure> {
        let entry = self.inputs.find(name)?;
        self.inputs.scalar_in(entry)
    }

    fn number(&mut self, name: &str) -> Result<f64, Failure> {
        self.optional(name)?.ok_or_else(|| missing(name, "a number"))
    }

    fn whole(
        &mut self,
        name: &str,
        allowed: std::ops::RangeInclusive<usize>,
    ) -> Result<Option<usize>, Failure> {
        match self.optional(name)? {
            Some(value)
                if value != (value as usize) as f64 || !allowed.contains(&(value as usize)) =>
            {
                let (least, most) = allowed.into_inner();
                Err(Failure::input(format!(
                    "`{name}` is {value}; expected a whole number from {least} to {most}"
                )))
            }
            value => Ok(value.map(|value| value as usize)),
        }
    }

    fn shaped(&mut self, name: &str, shape: &[usize]) -> Result<Entry, Failure> {
        let expected = shape_text(shape);
        let entry = self
            .inputs
            .find(name)?
            .ok_or_else(|| missing(name, &format!("an array of shape {expected}")))?;
        if entry.shape == shape {
            return Ok(entry);
        }
        let (found, cells, levels) = (shape_text(&entry.shape), self.cells, self.levels);
        let message = format!(
            "has shape {found}; expected {expected}, as `zz` has {cells} cells and {levels} levels"
        );
        Err(self.inputs.fault(&entry, message))
    }

    /// `etp` among the inputs selects release 8.4's weights.
    pub fn off_centring(&mut self, kernel: ColumnKernel) -> Result<OffCentring, Failure> {
        if self.inputs.find("etp")?.is_none() {
            return Ok(OffCentring::Constant(self.number("epssm")?));
        }
        let levels = self.levels;
        let mut weights = |name: &str, count: usize| match (name, kernel) {
            // Only the step reads these.
            ("etm" | "ewm", ColumnKernel::Coefficients) => Ok(vec![0.0; count]),
            _ => self.shaped(name, &[count]).and_then(|entry| self.inputs.read(&entry)),
        };
        let (etp, etm) = (weights("etp", levels)?, weights("etm", levels)?);
        Ok(OffCentring::ByHeight(ByHeight::new(
            &etp,
            &etm,
            &weights("ewp", levels + 1)?,
            &weights("ewm", levels + 1)?,
        )))
    }

    /// Each coefficient has the convention of the file that it comes from.
    pub fn check_convention(&mut self, wanted: i32) -> Result<(), Failure> {
        for array in Array::COEFFICIENTS {
            let entry = &self.entries[array];
            let key = self.inputs.find_in(entry.file, "convention")?;
            let key = self.inputs.scalar_in(key)?.unwrap_or(CONSTANT_EPSSM.into());
            let what = match [CONSTANT_EPSSM, BY_HEIGHT]
                .into_iter()
                .find(|&known| key == f64::from(known))
            {
                Some(found) if found == wanted => continue,
                Some(found) => {
                    let (found, asked) = (convention_name(found), convention_name(wanted));
                    let why = if wanted == BY_HEIGHT { "is" } else { "is not" };
                    format!(
                        "is of the {found} convention, but the step is {asked}, as `etp` {why} among the inputs; \
                         compute the coefficients from the same inputs"
                    )
                }
                None => format!(
                    "comes with `convention` {key}; expected {CONSTANT_EPSSM} or {BY_HEIGHT}"
                ),
            };
            return Err(self.inputs.fault(entry, what));
        }
        Ok(())
    }

    /// With a constant `epssm`, `cofrz` tells the step that the coefficients were made for.
    pub fn stale_coefficients(&mut self, epssm: f64) -> Result<Option<String>, Failure> {
        let made_for = self.checked(Array::Cofrz)?[0] / self.checked(Array::Rdzw)?[0];
        let asked = self.dts * (1.0 + epssm) / 2.0;
        Ok(((made_for / asked - 1.0).abs() > 1e-5).then(|| {
            format!(
                "the coefficients were made for dts (1 + epssm) / 2 = {}, but this step has {}",
                made_for as f32, asked as f32
            )
        }))
    }

    pub fn constants(&mut self) -> Result<Constants, Failure> {
        Ok(constants(self.optional("gravity")?, self.optional("rgas")?, self.optional("cp")?))
    }

    pub fn has(&self, array: Array) -> bool {
        self.entries.contains_key(&array)
    }

    /// An array as the files have it, or zeros if they have none.
    pub fn unchecked(&mut self, array: Array) -> Result<Vec<f64>, Failure> {
        match self.entries.get(&array) {
            Some(entry) => self.inputs.read(entry),
            None => Ok(vec![0.0; array.shape(self.levels, self.cells).iter().product()]),
        }
    }

    /// An array whose entries are all usable, where they will be read.
    pub fn checked(&mut self, array: Array) -> Result<Vec<f64>, Failure> {
        let values = self.unchecked(array)?;
        if let Some(what) =
            self.first_not_finite(array, &values).or_else(|| self.first_leak(array, &values))
        {
            return Err(self.inputs.fault(&self.entries[&array], what));
        }
        Ok(values)
    }

    fn is_masked(&self, cell: usize) -> bool {
        self.mask.get(cell).is_some_and(|&marked| marked != 0.0)
    }

    /// Describes the first entry that a kernel reads and that is not finite in the job's precision.
    pub fn first_not_finite(&self, array: Array, values: &[f64]) -> Option<String> {
        let largest = if self.precision == Precision::Single { f32::MAX.into() } else { f64::MAX };
        let shape = array.shape(self.levels, self.cells);
        let is_profile = is_profile(array);
        let per_column = shape.get(1).copied().unwrap_or(1);
        (if is_profile { 0..1 } else { self.range.clone() }).find_map(|cell| {
            let column = &values[cell * per_column..];
            let mut read = entries_read(array, self.levels, !is_profile && self.is_masked(cell));
            let level = read.find(|&k| column[k].is_nan() || column[k].abs() > largest)?;
            let place = match shape.len() {
                2 => format!("cell {cell}, level {level}"),
                _ if is_profile => format!("level {level}"),
                _ => format!("cell {cell}"),
            };
            let (value, precision) = (column[level], self.precision);
            Some(format!(
                "is {value:e} at {place} (from 0); expected a finite value in {precision} precision"
            ))
        })
    }

    /// The step takes the flux through the ground and the lid to be zero, where MPAS would read it.
    fn first_leak(&self, array: Array, values: &[f64]) -> Option<String> {
        let solved =
            self.range.clone().filter(|&cell| array == Array::RwP && !self.is_masked(cell));
        solved.flat_map(|cell| [(cell, 0), (cell, self.levels)]).find_map(|(cell, level)| {
            let flux = values[cell * (self.levels + 1) + level];
            (flux.abs() > 0.0).then(|| format!("is {flux:e} at cell {cell}, level {level}; expected 0 at the ground and the lid"))
        })
    }
}

fn missing(name: &str, expected: &str) -> Failure {
    Failure::input(format!("`{name}` is in none of the input files; expected {expected}"))
}
