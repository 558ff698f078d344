//! Joins a user's WGSL with the kernel that calls it.

use super::bindings::Bindings;
use super::operands::Input;
use crate::gpu::{HIDDEN, Kernel, Shader};
use crate::grid::Tiling;
use crate::kernel::names::check_identifier;
use crate::kernel::{Checked, FrontEnd, Parameters, Positions, inlining, reader};
use crate::{Error, Grid, Result};

const OPERANDS: Kernel = Kernel("kernel/operands");
/// The binding of the first field.
const FIRST_SLOT: usize = 16;
/// With less than this in flight for each thread, a kernel falls short of the memory's speed.
const THREAD_BYTES: usize = 16;
/// A longer `update` is bound by its arithmetic, and not worth compiling several times.
const MOST_BATCHED: usize = 2000;
/// A longer `update` is not compiled a second time, for the cells that are far from the sides.
const MOST_DUPLICATED: usize = 20_000;

pub(super) fn slot_name(slot: usize) -> String {
    format!("slot_{slot}")
}

pub(super) struct Source<'a> {
    pub grid: &'a Grid,
    pub inputs: &'a [Input],
    /// Empty if the one output has no name.
    pub output_names: &'a [&'a str],
    pub bindings: &'a Bindings,
    pub reach: [usize; 3],
    /// The cells in which `update` runs.
    pub domain: [usize; 3],
}

/// What the kernel must know of the user's `update`.
struct UpdateFunction {
    returns_real: bool,
    /// Whether its size is within [`MOST_BATCHED`].
    is_short: bool,
    /// Whether its size is within [`MOST_DUPLICATED`].
    can_be_duplicated: bool,
}

impl Source<'_> {
    pub fn shader(&self, wgsl: &str, parameters: &Parameters) -> Result<(Shader, Tiling)> {
        let mut text = FrontEnd::new("a kernel", wgsl, &["update"], parameters, self.grid)?;
        for (index, Input { name, grid, .. }) in self.inputs.iter().enumerate() {
            text.declare(
                "input",
                name,
                &reader(name, grid.axes(), "Real", &format!("input_{index}(")),
            )?;
        }
        self.declare_outputs(&mut text)?;
        text.offer_shown(&["cell", "cells", "spacing", "position"]);
        Positions::offer_to(&mut text, self.grids().iter().fold(0, |most, it| most.max(it.axes())));
        let (code, UpdateFunction { returns_real, is_short, can_be_duplicated }) =
            text.compile(self.interface(), |checked| self.inspect(checked))?;

        let in_flight = self.inputs.len().max(1) * self.grid.number_type().bytes();
        let is_batched = is_short && self.grid.axes() > 1;
        let rows = if is_batched { (THREAD_BYTES / in_flight).max(1) } else { 1 };
        // Emulated arithmetic is so long that only a short text is worth a second copy.
        let skips_sides = if self.grid.is_emulated() { is_short } else { can_be_duplicated };
        let values = if returns_real {
            "array(update())".to_owned()
        } else {
            format!("{HIDDEN}listed(update())")
        };
        let shader = self
            .interface()
            .import("kernel/cells")
            .include(&format!("fn updated() -> array<Real, OUTPUTS> {{ return {values}; }}\n"))
            .constant("BATCH", rows)
            .constant("SKIPS_SIDES", skips_sides && self.has_interior())
            .constant("INTERIOR_END", vector(self.interior_end()))
            .constant("DOMAIN", vector(self.domain));
        Ok((shader.with_user_code(&code), self.tiling(rows as u32, is_short)))
    }

    /// A thread takes one batch of rows, unless emulation makes its start a large share of its work. Some software
    /// drivers limit the trips of all a thread's loops together.
    fn tiling(&self, batch: u32, is_short: bool) -> Tiling {
        let usual = Tiling::default_over(self.grid, self.grid.extent());
        if is_short && self.grid.is_emulated() && !self.grid.gpus().lead().is_software() {
            return usual.in_runs_of(batch);
        }
        Tiling { rows: batch, ..usual }
    }

    /// The fewest entries that an input has along each axis.
    fn interior_end(&self) -> [usize; 3] {
        [0, 1, 2].map(|axis| {
            let grids =
                self.inputs.iter().map(|input| &input.grid).filter(|grid| axis < grid.axes());
            grids.fold(self.domain[axis], |least, grid| least.min(grid.extent()[axis]))
        })
    }

    /// Whether many cells are out of reach of the sides.
    fn has_interior(&self) -> bool {
        let end = self.interior_end();
        !self.inputs.is_empty()
            && end[0] > 64
            && (0..3).all(|axis| 2 * self.reach[axis] < end[axis])
    }

    fn grids(&self) -> Vec<&Grid> {
        self.inputs.iter().map(|input| &input.grid).chain([self.grid]).collect()
    }

    fn outputs(&self) -> usize {
        self.output_names.len().max(1)
    }

    fn declare_outputs(&self, text: &mut FrontEnd<'_>) -> Result<()> {
        let names = self.output_names;
        if names.is_empty() {
            text.offer(
                "previous",
                &format!("fn previous() -> Real {{ return {HIDDEN}previous_0(); }}\n"),
            );
            return Ok(());
        }
        for (index, name) in names.iter().enumerate() {
            check_identifier("output", name)?;
            if names[..index].contains(name) {
                return Err(Error::Invalid(format!("two outputs are named `{name}`")));
            }
        }
        let members: String = names.iter().map(|name| format!("{name}: Real, ")).collect();
        let fields: String = names.iter().map(|name| format!("all.{name}, ")).collect();
        let values: String =
            (0..names.len()).map(|n| format!("{HIDDEN}previous_{n}(), ")).collect();
        text.declare_hidden(&format!(
            "struct {HIDDEN}Outputs {{ {members}}}\n\
             fn {HIDDEN}listed(all: {HIDDEN}Outputs) -> array<Real, {}> {{ return array({fields}); }}\n\
             fn {HIDDEN}previous() -> {HIDDEN}Outputs {{ return {HIDDEN}Outputs({values}); }}\n",
            names.len()
        ));
        text.offer("Outputs", &format!("alias Outputs = {HIDDEN}Outputs;\n"));
        text.offer(
            "previous",
            &format!("fn previous() -> {HIDDEN}Outputs {{ return {HIDDEN}previous(); }}\n"),
        );
        Ok(())
    }

    fn inspect(&self, checked: &Checked<'_>) -> Result<UpdateFunction> {
        let plain = ("fn update() -> Real", vec![checked.real()]);
        let named =
            ("fn update() -> Outputs", vec![checked.result_of(&format!("{HIDDEN}previous"))]);
        let signatures = match self.output_names.len() {
            0 => vec![plain],
            1 => vec![plain, named],
            _ => vec![named],
        };
        let returns_real = checked.required("update", &signatures)? == 0 && self.outputs() == 1;
        let [is_short, can_be_duplicated] = [MOST_BATCHED, MOST_DUPLICATED]
            .map(|most| inlining::fits_inlined(&checked.module, most));
        Ok(UpdateFunction { returns_real, is_short, can_be_duplicated })
    }

    /// All that the user's text can use, without the kernel.
    fn interface(&self) -> Shader {
        let (inputs, mut text) = (self.inputs.len(), String::new());
        let slot = |field: usize| slot_name(self.bindings.slot_of(field));
        let (first_written, last) =
            (self.bindings.slot_of(inputs), self.bindings.slot_of(inputs + self.outputs() - 1));
        for slot in 0..=last {
            let (binding, access) =
                (FIRST_SLOT + slot, if slot < first_written { "read" } else { "read_write" });
            text += &format!(
                "@group(0) @binding({binding}) var<storage, {access}> {}: array<Stored>;\n",
                slot_name(slot)
            );
        }
        for (n, Input { grid, .. }) in self.inputs.iter().enumerate() {
            let overhang = [0, 1, 2].map(|axis| {
                usize::from(axis < grid.axes() && self.domain[axis] > grid.extent()[axis])
            });
            text += &format!(
                "fn input_{n}(offset: vec3<i32>) -> Real {{ let image = image_of({n}, offset, {}); \
                 return value_of(image, {}[image.index]); }}\n",
                vector(overhang),
                slot(n)
            );
        }
        let mut stores = String::new();
        for (n, field) in (inputs..).take(self.outputs()).enumerate() {
            let entry = format!("{}[index_in({field}, here)]", slot(field));
            text += &format!("fn previous_{n}() -> Real {{ return widen({entry}); }}\n");
            stores += &format!("if has_cell({field}) {{ {entry} = narrow(values[{n}]); }} ");
        }
        let bounces = self.inputs.iter().flat_map(|Input { grid, .. }| {
            let cells = |axis: usize| grid.extent()[axis] - usize::from(grid.is_staggered(axis));
            (0..grid.axes()).map(move |axis| (self.reach[axis] + 1).div_ceil(cells(axis)))
        });
        Positions::added_to(OPERANDS.shader(self.grid.number_type()), &self.grids())
            .include(&text)
            .include(&format!("fn store(values: array<Real, OUTPUTS>) {{ {stores}}}\n"))
            .constant("INPUTS", inputs)
            .constant("OUTPUTS", self.outputs())
            .constant("ARRAYS", inputs + self.outputs())
            .constant("REACH", vector(self.reach))
            .constant("BOUNCES", bounces.max().unwrap_or(1))
    }
}

fn vector([x, y, z]: [usize; 3]) -> String {
    format!("vec3({x}i, {y}i, {z}i)")
}

#[cfg(test)]
mod tests {
    use crate::gpu::testing::assert_calls_are_hidden;
    use crate::kernel::ARITHMETIC;
    use crate::{Boundary, CellKernel, Gpus, Grid, Precision};

    #[test]
    fn a_user_can_shadow_no_built_in_that_the_kernel_calls() {
        let gpus = Gpus::best().unwrap();
        let grid = Grid::new(&gpus, [8, 8]).unwrap().precision(Precision::Single);
        let kernel = CellKernel::new("fn update() -> Real { return u(1, 0); }").parameter("a", 1.0);
        kernel.input("u", Boundary::Neumann).output("v").build(&grid).unwrap();
        let shaders = gpus.first().compiled_shaders();
        let own = shaders.iter().filter(|shader| shader.name() == "kernel/operands");
        let sources: Vec<_> = own.map(|shader| shader.source()).collect();
        assert_eq!(sources.len(), 1);
        assert_calls_are_hidden(
            &sources,
            &[ARITHMETIC, &["Real", "update", "u", "previous", "spacing_at"]].concat(),
        );
    }
}
