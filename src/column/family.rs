//! Checks each column kernel's shapes against its twin.

use super::launch::Shape;
use super::tridiagonal::Mode;
use super::tuning::Shapes;
use super::{Acoustic, Coefficients, Columns, ConstantEpssm, Order, Tridiagonal};
use crate::tune::fitting;
use crate::{Error, Result};

#[derive(Debug, Clone, Copy)]
pub(crate) enum Family {
    Coefficients,
    Acoustic { is_masked: bool },
    Tridiagonal { order: Order, keeps_factors: bool },
}

impl Family {
    /// Whether it is right in the shapes whose indices `pick` gives, when it is told how many there are.
    pub fn agrees_with_twin(
        self,
        columns: &Columns,
        pick: impl Fn(usize) -> Vec<usize>,
    ) -> Result<bool> {
        let all = |shapes: Shapes, verify: &dyn Fn(Shape) -> Result<bool>| {
            let shapes = fitting(&columns.gpus, shapes);
            if shapes.is_empty() {
                return Err(Error::Device(format!("its workgroups are too small for {columns}")));
            }
            let mut picked = pick(shapes.len()).into_iter();
            picked.try_fold(true, |are_right, index| Ok(are_right & verify(shapes[index])?))
        };
        match self {
            Self::Coefficients => {
                let kernel = Coefficients::new(columns, ConstantEpssm(0.1))?;
                all(kernel.shapes(), &|shape| kernel.verify(&columns.gpus, shape))
            }
            Self::Acoustic { is_masked } => {
                let kernel = Acoustic::<ConstantEpssm>::new(columns)?;
                all(kernel.shapes(), &|shape| kernel.verify(&columns.gpus, shape, is_masked))
            }
            Self::Tridiagonal { order, keeps_factors } => {
                let mode = if keeps_factors { Mode::Solve } else { Mode::Both };
                let systems = Tridiagonal::new(columns, order)?;
                all(systems.kernel(mode).1, &|shape| systems.verify(&columns.gpus, mode, shape))
            }
        }
    }

    #[cfg(test)]
    pub fn all() -> impl Iterator<Item = Self> {
        let orders = [Order::LevelFastest, Order::ColumnFastest].into_iter();
        let systems = orders.flat_map(|order| {
            [true, false].map(|keeps_factors| Self::Tridiagonal { order, keeps_factors })
        });
        let steps = [true, false].map(|is_masked| Self::Acoustic { is_masked });
        [Self::Coefficients].into_iter().chain(steps).chain(systems)
    }
}
