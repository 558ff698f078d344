//! The arrays that a problem's file can hold, and the operator that they describe.

use std::collections::BTreeMap;

use halocline::{Axis, Coefficient, Diffusion, DiffusionBuilder, Field, Grid};
use serde::{Deserialize, Serialize};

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
    /// Those of cells come first.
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

    /// Where its values lie.
    pub fn grid_on(self, cells: &Grid) -> halocline::Result<Grid> {
        self.faces().map_or(Ok(cells.clone()), |axis| cells.faces(Axis::ALL[axis]))
    }
}

enum Value {
    Number(f64),
    Field(Box<Field>),
}

/// A problem's arrays on the devices.
pub struct Arrays(BTreeMap<Key, Value>);

impl Arrays {
    /// Has `upload` make a field of each array that is not one number.
    pub fn new<E: From<halocline::Error>>(
        grid: &Grid,
        given: impl IntoIterator<Item = (Key, Option<f64>)>,
        mut upload: impl FnMut(Key, &Grid) -> Result<Field, E>,
    ) -> Result<Self, E> {
        let mut arrays = Self(BTreeMap::new());
        for (key, number) in given {
            let mut field =
                || upload(key, &key.grid_on(grid)?).map(|field| Value::Field(field.into()));
            arrays
                .0
                .insert(key, number.map_or_else(&mut field, |number| Ok(Value::Number(number)))?);
        }
        if arrays.0.contains_key(&Key::Held) {
            let mask = arrays.take(Key::Held, grid)?;
            arrays.0.insert(Key::Held, Value::Field(mask.into()));
        }
        Ok(arrays)
    }

    /// Takes an array of cells out, as a field. It is zero unless it was given.
    pub fn take(&mut self, key: Key, grid: &Grid) -> halocline::Result<Field> {
        let number = match self.0.remove(&key) {
            Some(Value::Field(field)) => return Ok(*field),
            Some(Value::Number(number)) if number != 0.0 => number,
            _ => return grid.zeros(),
        };
        let mut field = grid.zeros()?;
        field.fill(number).map(|()| field)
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
            (Key::Velocity(axis), v) => builder.velocity(Axis::ALL[axis], coefficient(v)),
            (Key::Held, Value::Field(mask)) => {
                builder.held(&**mask, self.0.get(&Key::HeldValue).map_or(0.0.into(), coefficient))
            }
            (Key::Held | Key::HeldValue | Key::Rhs | Key::Guess, _) => builder,
        })
    }
}
