//! numpy's arrays as slices. The Python side has made them contiguous, aligned, and of f32 or f64.

use numpy::{PyReadonlyArrayDyn, PyReadwriteArrayDyn, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::failure::{Result, invalid};

#[derive(FromPyObject)]
pub enum Input<'py> {
    Double(PyReadonlyArrayDyn<'py, f64>),
    Single(PyReadonlyArrayDyn<'py, f32>),
}

#[derive(FromPyObject)]
pub enum Output<'py> {
    Double(PyReadwriteArrayDyn<'py, f64>),
    Single(PyReadwriteArrayDyn<'py, f32>),
}

/// An array that can be used without the GIL.
#[derive(Clone, Copy)]
pub enum Reals<D, S> {
    Double(D),
    Single(S),
}

pub type Slice<'a> = Reals<&'a [f64], &'a [f32]>;

/// Expands an expression for both types of [`Reals`].
macro_rules! with_reals {
    ($reals:expr, |$values:ident| $work:expr) => {
        match $reals {
            $crate::arrays::Reals::Double($values) => $work,
            $crate::arrays::Reals::Single($values) => $work,
        }
    };
}
pub(crate) use with_reals;

fn in_c_order<T, E>(is_in_order: bool, slice: Result<T, E>) -> Result<T> {
    slice.ok().filter(|_| is_in_order).ok_or_else(|| invalid("the array is not in C's order"))
}

impl Input<'_> {
    pub fn shape(&self) -> &[usize] {
        match self {
            Self::Double(array) => array.shape(),
            Self::Single(array) => array.shape(),
        }
    }

    pub fn slice(&self) -> Result<Slice<'_>> {
        match self {
            Self::Double(it) => in_c_order(it.is_c_contiguous(), it.as_slice().map(Reals::Double)),
            Self::Single(it) => in_c_order(it.is_c_contiguous(), it.as_slice().map(Reals::Single)),
        }
    }

    pub fn to_doubles(&self) -> Result<Vec<f64>> {
        Ok(match self.slice()? {
            Reals::Double(values) => values.to_vec(),
            Reals::Single(values) => values.iter().copied().map(f64::from).collect(),
        })
    }
}

impl Output<'_> {
    pub fn slice(&mut self) -> Result<Reals<&mut [f64], &mut [f32]>> {
        match self {
            Self::Double(it) => {
                in_c_order(it.is_c_contiguous(), it.as_slice_mut().map(Reals::Double))
            }
            Self::Single(it) => {
                in_c_order(it.is_c_contiguous(), it.as_slice_mut().map(Reals::Single))
            }
        }
    }
}
