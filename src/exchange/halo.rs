//! The public halo exchange.

use super::{Element, Exchange, ExchangePlan, HaloArray, Rule, Variable};
use crate::array::Store;
use crate::grid::{Axis, Boundary, Sides};
use crate::{Error, Gpus, Result};

/// Whether an exchange fills the ghost cells that lie beyond a subdomain along several axes at once.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Corners {
    /// As if the array were padded along x, then y, then z, so the later axis wins between fixed values.
    #[default]
    Filled,
    /// For stencils that read only along the axes. It spares the messages to diagonal neighbours.
    Untouched,
}

/// Fills the ghost cells of some [`HaloArray`]s in place, as often as it is asked.
///
/// All the arrays travel in one message to each neighbouring device. Only [`HaloExchange::new`]
/// allocates.
///
/// ```
/// use halocline::{Axis, Boundary, Corners, Gpus, Grid, HaloArray, HaloExchange, Sides};
///
/// let grid = Grid::new(&Gpus::all()?, [5, 2])?.subdomains([2, 1])?;
/// let mut array = HaloArray::<f32>::new(&grid, [1, 1])?;
/// array.scatter(&[1., 2., 3., 4., 5., 11., 12., 13., 14., 15.])?;
///
/// let sides = Sides::all(Boundary::Reflective).both(Axis::X, Boundary::Periodic);
/// let mut exchange = HaloExchange::new(&[(&array, sides)], Corners::Filled)?;
/// exchange.start()?;
/// // Queue work on the interior here.
/// exchange.finish()?;
/// assert_eq!(array.padded(0)?[..8], [5., 1., 2., 3., 5., 1., 2., 3.]);
/// # Ok::<(), halocline::Error>(())
/// ```
#[derive(Debug)]
pub struct HaloExchange {
    exchange: Exchange,
    is_started: bool,
    plan: ExchangePlan,
    /// Kept because the commands use the buffers, even if the caller drops the arrays.
    arrays: Vec<Store>,
}

impl HaloExchange {
    /// Plans the exchange of these arrays, each with its own boundaries.
    ///
    /// # Errors
    /// [`Error::Invalid`] unless the arrays are distinct and have the same devices, subdomains and depth;
    /// for an axis that is periodic at one end only; for a halo deeper than the cells that it is taken
    /// from, unless the axis has one subdomain and does not reflect; or for negated integers.
    pub fn new<T: Element>(
        arrays: &[(&HaloArray<T>, Sides<Boundary<T>>)],
        corners: Corners,
    ) -> Result<Self> {
        let invalid = |message: &str| Err(Error::Invalid(message.to_owned()));
        let Some((first, _)) = arrays.first() else { return invalid("an exchange needs an array") };
        let grid = &first.store.grid;
        let mut variables = Vec::new();
        for (index, (array, sides)) in arrays.iter().enumerate() {
            if !grid.is_laid_out_as(&array.store.grid) {
                return invalid(
                    "the arrays of one exchange need the same devices, subdomains and depth",
                );
            }
            if arrays[..index].iter().any(|(earlier, _)| std::ptr::eq(*earlier, *array)) {
                return invalid("an array can be in an exchange only once");
            }
            sides.check_for_cells(&array.store.grid)?;
            let rules = sides.map(|_, boundary| Rule::of(boundary));
            if Axis::ALL.iter().take(grid.axes()).any(|&axis| rules.of(axis).contains(&None)) {
                return invalid(
                    "only floating-point elements can be negated, or have a value on the face",
                );
            }
            let sides = rules.map(|_, rule| rule.unwrap_or(Rule::Untouched));
            variables.push(Variable { array: index, plane: 0, sides });
        }
        let (depth, with_corners) = (first.halo_depth(), corners == Corners::Filled);
        let plan = ExchangePlan::new(grid, size_of::<T>(), depth, with_corners, &variables)?;
        let arrays: Vec<_> = arrays.iter().map(|(array, _)| array.store.clone()).collect();
        let exchange = plan.bind(&arrays.iter().collect::<Vec<_>>())?;
        Ok(Self { exchange, is_started: false, plan, arrays })
    }

    /// Queues the packing on every device, and does not wait. Work queued from now until
    /// [`HaloExchange::finish`] may read and write the arrays' own cells, but no ghost cell.
    ///
    /// # Errors
    /// [`Error::Invalid`] if it has been started already, or a failure of a device.
    pub fn start(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.is_started, true) {
            return Err(Error::Invalid(
                "the exchange is under way; call `finish` first".to_owned(),
            ));
        }
        self.gpus().submit(&self.exchange.start)
    }

    /// Waits for the messages, hands them over and queues their unpacking. Work queued afterwards sees
    /// the ghost cells filled from the values at the start.
    ///
    /// # Errors
    /// [`Error::Invalid`] if it has not been started, or a failure of a device or a rank.
    pub fn finish(&mut self) -> Result<()> {
        if !std::mem::take(&mut self.is_started) {
            return Err(Error::Invalid("no exchange is under way; call `start` first".to_owned()));
        }
        self.gpus().submit(&self.exchange.finish)
    }

    /// Starts the exchange and finishes it.
    ///
    /// # Errors
    /// As [`HaloExchange::start`] and [`HaloExchange::finish`].
    pub fn run(&mut self) -> Result<()> {
        self.start()?;
        self.finish()
    }

    /// The bytes of the ghost cells that it fills, over all ranks.
    pub fn bytes(&self) -> u64 {
        (self.plan.elements() * self.arrays[0].element_bytes) as u64
    }

    fn gpus(&self) -> &Gpus {
        self.arrays[0].grid.gpus()
    }
}
