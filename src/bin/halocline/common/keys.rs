//! The arrays that a problem's file can hold, and the operator that they describe.

use std::collections::BTreeMap;
use std::sync::Arc;

use halocline::{Axis, Coefficient, Diffusion, DiffusionBuilder, Field, Grid};
use serde::{Deserialize, Serialize};

/// The tolerance of the bindings and of `bench`. It equals the default of `solve --tolerance`.
pub const TOLERANCE: f64 = 1e-10;

/// The imbalance that the library allows in single precision, since data that was computed in f32 is no better in doubles.
pub const F32_IMBALANCE: f64 = 64.0 * f32::EPSILON as f64;

/// An array of cells or of faces. Those of an axis hold its index.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Key {
    Rhs,
    K,
    KAlong(usize),
    Shift,
    Held,
    HeldValue,
    Guess,
    FaceK(usize),
    Velocity(usize),
}

impl Key {
    /// The keys of cells come first.
    pub fn all() -> impl Iterator<Item = Self> {
        let along = |key: fn(usize) -> Self| (0..3).map(key);
        let rest = [Self::Shift, Self::Held, Self::HeldValue, Self::Guess];
        let cells = [Self::Rhs, Self::K].into_iter().chain(along(Self::KAlong)).chain(rest);
        cells.chain(along(Self::FaceK)).chain(along(Self::Velocity))
    }

    pub fn name(self) -> String {
        match self {
            Self::Rhs => "rhs".to_owned(),
            Self::K => "k".to_owned(),
            Self::KAlong(axis) => format!("k{}", Axis::ALL[axis]),
            Self::Shift => "shift".to_owned(),
            Self::Held => "held".to_owned(),
            Self::HeldValue => "held_value".to_owned(),
            Self::Guess => "guess".to_owned(),
            Self::FaceK(axis) => format!("face_k{}", Axis::ALL[axis]),
            Self::Velocity(axis) => format!("v{}", Axis::ALL[axis]),
        }
    }

    /// The axis across which it lies on faces.
    pub fn faces(self) -> Option<usize> {
        let (Self::FaceK(axis) | Self::Velocity(axis)) = self else { return None };
        Some(axis)
    }

    pub fn axis(self) -> Option<usize> {
        if let Self::KAlong(axis) = self { Some(axis) } else { self.faces() }
    }

    pub fn is_conductivity(self) -> bool {
        matches!(self, Self::K | Self::KAlong(_) | Self::FaceK(_))
    }

    /// Says so if single precision would round all of `values` to zero, or make a wall of one.
    pub fn underflow_in_single(self, values: impl Iterator<Item = f64>) -> Option<String> {
        let least_normal = f64::from(f32::MIN_POSITIVE);
        let sizes = values.map(f64::abs).filter(|&size| size > 0.0);
        let (least, most) =
            sizes.fold((f64::MAX, 0.0), |(least, most), size| (size.min(least), size.max(most)));
        let what = match self {
            _ if least >= least_normal => return None,
            _ if most < least_normal => format!("is at most {most:e}"),
            _ if self.is_conductivity() => format!("holds {least:e}"),
            _ => return None,
        };
        Some(format!("{what}, which is 0 in single precision; rescale the problem"))
    }

    /// Where its values lie.
    pub fn grid_on(self, cells: &Grid) -> halocline::Result<Grid> {
        self.faces().map_or(Ok(cells.clone()), |axis| cells.faces(Axis::ALL[axis]))
    }
}

/// What is given for a key.
#[derive(Clone)]
pub enum Value {
    Number(f64),
    Field(Arc<Field>),
}

/// A problem's arrays on the devices. Clones share the fields.
#[derive(Clone, Default)]
pub struct Arrays(BTreeMap<Key, Value>);

impl Arrays {
    /// Has `upload` make a field of each array that is not one number.
    pub fn new<E: From<halocline::Error>>(
        grid: &Grid,
        given: impl IntoIterator<Item = (Key, Option<f64>)>,
        mut upload: impl FnMut(Key, &Grid) -> Result<Field, E>,
    ) -> Result<Self, E> {
        let mut arrays = Self::default();
        for (key, number) in given {
            let value = match number {
                Some(number) => Value::Number(number),
                None => Value::Field(upload(key, &key.grid_on(grid)?)?.into()),
            };
            arrays.set(key, value, grid)?;
        }
        Ok(arrays)
    }

    /// k along an axis takes the place of k on its faces, and the other way round.
    pub fn set(&mut self, key: Key, value: Value, grid: &Grid) -> halocline::Result<()> {
        let value = match (key, value) {
            (Key::Held, Value::Number(number)) => Value::Field(filled(grid, number)?.into()),
            (_, value) => value,
        };
        if let Key::KAlong(axis) | Key::FaceK(axis) = key {
            self.0.retain(|&other, _| ![Key::KAlong(axis), Key::FaceK(axis)].contains(&other));
        }
        self.0.insert(key, value);
        Ok(())
    }

    #[allow(dead_code, reason = "only the bindings change a problem")]
    pub fn remove(&mut self, key: Key) {
        self.0.remove(&key);
    }

    pub fn get(&self, key: Key) -> Option<&Value> {
        self.0.get(&key)
    }

    /// Takes an array of cells out, as a field. It is zero unless it was given, and no clone may have it.
    pub fn take(&mut self, key: Key, grid: &Grid) -> halocline::Result<Field> {
        match self.0.remove(&key).unwrap_or(Value::Number(0.0)) {
            Value::Field(field) => Ok(Arc::into_inner(field).expect("no clone has it")),
            Value::Number(number) => filled(grid, number),
        }
    }

    pub fn describe<'a>(&'a self, grid: &'a Grid) -> DiffusionBuilder<'a> {
        let coefficient = |value: &'a Value| match value {
            Value::Number(number) => Coefficient::from(*number),
            Value::Field(field) => Coefficient::Field(field),
        };
        self.0.iter().fold(Diffusion::new(grid), |builder, (&key, value)| match (key, value) {
            (Key::K, k) => builder.conductivity(coefficient(k)),
            (Key::KAlong(axis) | Key::FaceK(axis), k) => {
                builder.conductivity_along(Axis::ALL[axis], coefficient(k))
            }
            (Key::Shift, shift) => builder.shift(coefficient(shift)),
            // A velocity of plain 0 leaves the operator symmetric.
            (Key::Velocity(_), Value::Number(0.0)) => builder,
            (Key::Velocity(axis), v) => builder.velocity(Axis::ALL[axis], coefficient(v)),
            (Key::Held, Value::Field(mask)) => {
                builder.held(&**mask, self.get(Key::HeldValue).map_or(0.0.into(), coefficient))
            }
            (Key::Held | Key::HeldValue | Key::Rhs | Key::Guess, _) => builder,
        })
    }
}

fn filled(grid: &Grid, number: f64) -> halocline::Result<Field> {
    let mut field = grid.zeros()?;
    if number != 0.0 {
        field.fill(number)?;
    }
    Ok(field)
}
