//! Joins a user's WGSL with the kernels that call it.

use std::sync::Arc;

use super::Stencil;
use super::signatures::Signatures;
use crate::gpu::{HIDDEN, Kernel, Shader, UserCode};
use crate::kernel::{FrontEnd, Positions, is_identifier, reader};
use crate::{Corners, Grid, Result};

const INTERFACE: Kernel = Kernel("stencil/interface");
/// The names of ours that a user's text can see, and cannot declare.
pub(super) const SHOWN: &[&str] =
    &["State", "along", "start", "SUBSTEP", "dt", "time", "spacing", "cell", "cells"];

/// What a kernel does in each cell.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Pass {
    Substep(u32),
    Survey,
}

/// A stencil's shaders on one grid.
#[derive(Debug)]
pub(super) struct Source {
    /// The user's text for each substep, since `SUBSTEP` is a constant in it.
    codes: Vec<Arc<UserCode>>,
    pub signatures: Signatures,
}

impl Source {
    pub fn new(stencil: &Stencil, grid: &Grid) -> Result<Self> {
        let text = front_end(stencil, grid)?;
        let compile =
            |substep| text.clone().compile(interface(stencil, grid, substep), Signatures::of);
        let (codes, signatures): (_, Vec<_>) =
            (0..stencil.substeps).map(compile).collect::<Result<_>>()?;
        Ok(Self { codes, signatures: signatures[0] })
    }

    /// Whether the pass reduces the dt limits and the faults.
    pub fn examines(&self, pass: Pass) -> bool {
        pass == Pass::Survey || pass == Pass::Substep(self.codes.len() as u32 - 1)
    }

    pub fn shader(&self, stencil: &Stencil, grid: &Grid, pass: Pass) -> Shader {
        let (substep, file) = match pass {
            Pass::Survey => (0, "stencil/survey"),
            Pass::Substep(substep) if self.examines(pass) => (substep, "stencil/last_substep"),
            Pass::Substep(substep) => (substep, "stencil/early_substep"),
        };
        let shader =
            interface(stencil, grid, substep).import(file).include(&self.signatures.wrappers());
        let shader = shader.with_user_code(&self.codes[substep as usize]);
        if !self.examines(pass) {
            return shader;
        }
        let Stencil { variables, non_negative, .. } = stencil;
        let bits = variables.iter().rev().map(|(name, _)| u32::from(non_negative.contains(name)));
        let fixed_sides = if self.signatures.has_limit() { stencil.fixed_sides(grid) } else { 0 };
        shader
            .constant("FIXED_SIDES", format!("{fixed_sides}u"))
            .constant("NON_NEGATIVE", bits.fold(0, |mask, bit| 2 * mask + bit))
    }
}

fn front_end<'a>(stencil: &'a Stencil, grid: &'a Grid) -> Result<FrontEnd<'a>> {
    let (entries, axes) = (&["update", "dt_limit"], grid.axes());
    let wgsl =
        stencil.compact_wgsl.as_ref().filter(|_| grid.is_emulated()).unwrap_or(&stencil.wgsl);
    let mut text = FrontEnd::new("a stencil", wgsl, entries, &stencil.parameters, grid)?;
    text.show(SHOWN);
    text.declare("function", "at", &reader("at", axes, "State", "neighbour("))?;
    text.declare("constant", "NO_LIMIT", "const NO_LIMIT: Real = 1e30;\n")?;
    for (plane, (name, _)) in stencil.coefficients.iter().enumerate() {
        text.declare(
            "coefficient",
            name,
            &reader(name, axes, "Real", &format!("coefficient_at({plane}, ")),
        )?;
    }
    for (plane, (name, _)) in stencil.variables.iter().enumerate() {
        text.offer(name, &reader(name, axes, "Real", &format!("variable_at({plane}, ")));
    }
    text.declare_hidden(&variables(stencil));
    text.offer("Variables", &format!("alias Variables = {HIDDEN}Variables;\n"));
    text.offer(
        "named",
        &format!("fn named(q: State) -> {HIDDEN}Variables {{ return {HIDDEN}named(q); }}\n"),
    );
    text.offer_shown(&["position"]);
    Positions::offer_to(&mut text, axes);
    Ok(text)
}

/// The state as a struct, and the ways there and back.
fn variables(stencil: &Stencil) -> String {
    let member = |(plane, (name, _)): (usize, &(String, _))| match is_identifier(name)
        && !name.starts_with(HIDDEN)
    {
        true => name.clone(),
        false => format!("{HIDDEN}{plane}"),
    };
    let names: Vec<_> = stencil.variables.iter().enumerate().map(member).collect();
    let members: String = names.iter().map(|name| format!("{name}: Real, ")).collect();
    let values: String = (0..names.len()).map(|plane| format!("values[{plane}], ")).collect();
    let fields: String = names.iter().map(|name| format!("q.{name}, ")).collect();
    format!(
        "struct {HIDDEN}Variables {{ {members}}}\n\
         fn {HIDDEN}named(q: State) -> {HIDDEN}Variables {{ let values = {HIDDEN}values_of(q); return {HIDDEN}Variables({values}); }}\n\
         fn {HIDDEN}unnamed(q: {HIDDEN}Variables) -> State {{ return State({fields}); }}\n"
    )
}

/// All that the user's text can use, without a kernel.
fn interface(stencil: &Stencil, grid: &Grid, substep: u32) -> Shader {
    // The last of several substeps writes over the step's start.
    let start = if substep > 0 && substep + 1 == stencil.substeps { "next" } else { "origin" };
    let [x, y, z] = grid.partition().halo.to_array();
    Positions::added_to(INTERFACE.shader(grid.number_type()), &[grid])
        .import("stencil/start")
        .include(&format!("fn stored_start(i: i32) -> Stored {{ return {start}[i]; }}\n"))
        .include(&state(stencil.variables.len()))
        .constant("VARIABLES", stencil.variables.len())
        .constant("DEPTH", format!("vec3({x}i, {y}i, {z}i)"))
        .constant("HAS_CORNERS", stencil.corners == Corners::Filled)
        .constant("SUBSTEP", substep)
}

fn state(variables: usize) -> String {
    let each = |name: &str| (0..variables).map(|v| format!("{name}[{v}], ")).collect::<String>();
    let (ty, from_values, from_state) = match variables {
        1 => ("Real".to_owned(), "values[0]".to_owned(), "q".to_owned()),
        2..=4 => (format!("Real{variables}"), format!("State({})", each("values")), each("q")),
        _ => ("Values".to_owned(), "values".to_owned(), each("q")),
    };
    format!(
        "alias State = {ty};\n\
         fn state_of(values: Values) -> State {{ return {from_values}; }}\n\
         fn values_of(q: State) -> Values {{ return Values({from_state}); }}\n"
    )
}
