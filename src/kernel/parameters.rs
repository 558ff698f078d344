//! The numbers that a user's text reads as `params.name`.

use super::names::{check_count, check_identifier, position_of};
use crate::Result;
use crate::gpu::{HIDDEN, Number, Shared};
use crate::grid::Grid;

const MOST_PARAMETERS: usize = 256;

#[derive(Debug, Clone, Default)]
pub(crate) struct Parameters(pub Vec<(String, f64)>);

impl Parameters {
    /// Adds a parameter, or replaces it.
    pub fn with(mut self, name: &str, value: f64) -> Self {
        self.0.retain(|(known, _)| known != name);
        self.0.push((name.to_owned(), value));
        self
    }

    pub(super) fn check(&self, owner: &str, grid: &Grid) -> Result<()> {
        check_count(owner, "parameters", self.0.len(), 0..=MOST_PARAMETERS)?;
        self.0.iter().try_for_each(|(name, value)| {
            check_identifier("parameter", name)?;
            number(grid, name, *value).map(drop)
        })
    }

    /// The uniform `params`.
    pub fn upload(&self, grid: &Grid) -> Result<Shared> {
        let numbers = self.0.iter().map(|(name, value)| number(grid, name, *value));
        let numbers = numbers.collect::<Result<Vec<_>>>()?;
        // Uniform buffers come in blocks of 16 bytes.
        let uniform =
            grid.gpus().shared((size_of_val(&numbers[..]) + 1).next_multiple_of(16) as u64)?;
        uniform.write(bytemuck::cast_slice(&numbers)).map(|()| uniform)
    }

    /// Changes a parameter, here and in the `uniform` that was uploaded.
    pub fn set(&mut self, grid: &Grid, uniform: &Shared, name: &str, value: f64) -> Result<()> {
        let number = number(grid, name, value)?;
        let index = position_of("the WGSL", "parameter", name, &self.0)?;
        self.0[index].1 = value;
        uniform.write_at((index * size_of::<Number>()) as u64, bytemuck::bytes_of(&number))
    }

    /// The uniform and its readers. These declarations have no name of the user's, which hiding might change.
    pub(super) fn support(&self) -> String {
        let members: String =
            (0..self.0.len()).map(|n| format!("    @size(8) p{n}: Stored,\n")).collect();
        let readers: String = (0..self.0.len())
            .map(|n| format!("fn parameter_{n}() -> Real {{ return widen(params.p{n}); }}\n"))
            .collect();
        if members.is_empty() {
            return members;
        }
        format!(
            "struct Params {{\n{members}}}\n@group(0) @binding(14) var<uniform> params: Params;\n{readers}"
        )
    }

    /// What follows the user's text: `params`, and the function that fills it.
    pub(super) fn declarations(&self) -> String {
        if self.0.is_empty() {
            return format!("fn {HIDDEN}load_parameters() {{}}\n");
        }
        let members: String = self.0.iter().map(|(name, _)| format!("{name}: Real, ")).collect();
        let values: String =
            (0..self.0.len()).map(|n| format!("{HIDDEN}parameter_{n}(), ")).collect();
        format!(
            "struct {HIDDEN}Loaded {{ {members}}}\nvar<private> params: {HIDDEN}Loaded;\n\
             fn {HIDDEN}load_parameters() {{ params = {HIDDEN}Loaded({values}); }}\n"
        )
    }
}

fn number(grid: &Grid, name: &str, value: f64) -> Result<Number> {
    grid.number_type().finite(&format!("the parameter `{name}`"), value)
}
