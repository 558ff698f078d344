//! Options by the names that they have on the command line.

use halocline::{Advection, Axis, Boundary, Cycle, Effort, Method, Precision, Sides};
use halocline_common::boundary::{SideName, kind_and_values, number};
use pyo3::prelude::*;

use crate::failure::{Result, invalid};

fn one_of<T: Copy>(option: &str, given: &str, named: &[(&str, T)]) -> Result<T> {
    let found = named.iter().find(|(name, _)| name.eq_ignore_ascii_case(given.trim()));
    found.map(|&(_, value)| value).ok_or_else(|| {
        let names: Vec<_> = named.iter().map(|(name, _)| *name).collect();
        invalid(format!("`{option}` is {given:?}; expected one of {}", names.join(", ")))
    })
}

pub fn method(name: &str) -> Result<Method> {
    let methods = [
        ("auto", Method::Auto),
        ("multigrid", Method::Multigrid),
        ("bicgstab", Method::Bicgstab),
        ("cg", Method::Cg),
        ("chebyshev", Method::Chebyshev),
        ("ppcg", Method::Ppcg),
        ("jacobi", Method::Jacobi),
    ];
    one_of("solver", name, &methods)
}

pub fn cycle(name: &str) -> Result<Cycle> {
    let cycles =
        [("auto", Cycle::Auto), ("geometric", Cycle::Geometric), ("algebraic", Cycle::Algebraic)];
    one_of("cycle", name, &cycles)
}

pub fn advection(name: &str) -> Result<Advection> {
    let fluxes = [("exponential", Advection::Exponential), ("upwind", Advection::Upwind)];
    one_of("advection", name, &fluxes)
}

pub fn drops_imbalance(name: &str) -> Result<bool> {
    one_of("imbalance", name, &[("refuse", false), ("drop", true)])
}

pub fn precision(name: &str) -> Result<Precision> {
    let precisions = [
        ("double", Precision::Double),
        ("emulated", Precision::Emulated),
        ("single", Precision::Single),
    ];
    one_of("precision", name, &precisions)
}

pub fn effort(name: &str) -> Result<Effort> {
    one_of("tune", name, &[("off", Effort::Off), ("quick", Effort::Quick), ("full", Effort::Full)])
}

pub fn axis(name: &str) -> Result<Axis> {
    one_of("axis", name, &[("x", Axis::X), ("y", Axis::Y), ("z", Axis::Z)])
}

/// The axis and the end of each side that SIDE names.
#[pyfunction]
pub fn sides_named(name: &str, axes: usize) -> Result<Vec<(usize, usize)>> {
    let sides = name.parse::<SideName>()?.among(axes)?;
    Ok(sides.into_iter().map(|(axis, end)| (axis as usize, end)).collect())
}

/// What a kernel reads beyond the sides, from pairs of SIDE and KIND. `dirichlet` is on the face, as in a solve.
pub fn ghosts(rules: &[(String, String)], axes: usize) -> Result<Sides<Boundary<f64>>> {
    rules.iter().try_fold(Sides::all(Boundary::Neumann), |sides, (side, text)| {
        let (kind, value) = kind_and_values(text);
        let boundary = match (&kind[..], value.map(number).transpose()?) {
            ("periodic", None) => Boundary::Periodic,
            ("reflective", None) => Boundary::Reflective,
            ("negated-reflective", None) => Boundary::NegatedReflective,
            ("neumann", None | Some(0.0)) => Boundary::Neumann,
            ("dirichlet", value) => Boundary::FaceValue(value.unwrap_or_default()),
            ("ghost", value) => Boundary::Dirichlet(value.unwrap_or_default()),
            _ => {
                return Err(invalid(format!(
                    "the kind `{text}` is none of periodic, reflective, negated-reflective, neumann, dirichlet:V or \
                     ghost:V"
                )));
            }
        };
        Ok(side.parse::<SideName>()?.set(sides, axes, boundary)?)
    })
}
