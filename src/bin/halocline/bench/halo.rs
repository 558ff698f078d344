//! The halo benchmark: one array's exchange on a periodic grid. `benches/exchange.rs` includes this file.

use halocline::{Boundary, Corners, Element, Grid, HaloArray, HaloExchange, Result, Sides};

pub struct Halos<T> {
    grid: Grid,
    array: HaloArray<T>,
    pub exchange: HaloExchange,
}

impl<T: Element + From<u32> + PartialEq> Halos<T> {
    pub fn new(grid: &Grid, depth: usize) -> Result<Self> {
        let mut array = HaloArray::new(grid, vec![depth; grid.axes()])?;
        array.write_rows(|[first, y, z], row| {
            (first..).zip(row).for_each(|(x, value)| *value = label(grid, [x, y, z]));
        })?;
        let exchange =
            HaloExchange::new(&[(&array, Sides::all(Boundary::Periodic))], Corners::Filled)?;
        Ok(Self { grid: grid.clone(), array, exchange })
    }

    /// Whether every cell and ghost of this process holds the label of the cell that it stands for.
    pub fn is_filled(&self) -> Result<bool> {
        let (depth, extent) = (self.array.halo_depth(), self.grid.extent());
        for part in self.array.buffers().iter().map(|buffer| buffer.subdomain) {
            let [xs, ys, zs] = [0, 1, 2].map(|axis| {
                let first = part.offset[axis] + extent[axis] - depth[axis] % extent[axis];
                (first..first + part.extent[axis] + 2 * depth[axis])
                    .map(move |at| at % extent[axis])
            });
            let rows = zs.flat_map(|z| ys.clone().map(move |y| (y, z)));
            let cells = rows.flat_map(|(y, z)| xs.clone().map(move |x| [x, y, z]));
            if !cells.map(|cell| label::<T>(&self.grid, cell)).eq(self.array.padded(part.index)?) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn label<T: From<u32>>(grid: &Grid, [x, y, z]: [usize; 3]) -> T {
    let [nx, ny, _] = grid.extent();
    ((1 + x + nx * (y + ny * z)) as u32).into()
}
