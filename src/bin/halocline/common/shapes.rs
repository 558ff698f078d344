//! The grid that a problem's arrays imply, and whether each of them fits it.

use halocline::{Axis, Gpus, Grid};
use serde::{Deserialize, Serialize};

use super::keys::Key;

pub const WIDTHS: [&str; 3] = ["dx", "dy", "dz"];

/// A problem's arrays by their names, wherever they are held.
pub trait NamedArrays {
    type Error;

    /// As numpy gives it, or `None` if there is no such array.
    fn shape(&mut self, name: &str) -> Result<Option<Vec<usize>>, Self::Error>;

    /// The values of an array that is there, x fastest.
    fn values(&mut self, name: &str) -> Result<Vec<f64>, Self::Error>;

    /// An error that names the array, followed by `what`.
    fn fault(&self, name: &str, what: &str) -> Self::Error;
}

/// A problem's cells, x first.
#[derive(Clone, Serialize, Deserialize)]
pub struct Mesh {
    pub cells: Vec<usize>,
    pub spacing: Vec<f64>,
    /// In place of the spacing.
    pub widths: [Option<Vec<f64>>; 3],
}

impl Mesh {
    pub fn grid(&self, gpus: &Gpus) -> halocline::Result<Grid> {
        self.sized(Grid::with_extent(gpus, &self.cells)?)
    }

    /// `grid`, with this spacing and these widths.
    pub fn sized(&self, grid: Grid) -> halocline::Result<Grid> {
        let mut given = Axis::ALL
            .into_iter()
            .zip(&self.widths)
            .filter_map(|(axis, it)| Some((axis, it.as_ref()?)));
        given
            .try_fold(grid.spacing(&self.spacing), |grid, (axis, widths)| grid.widths(axis, widths))
    }

    pub fn width(&self, axis: usize, cell: usize) -> f64 {
        self.widths[axis].as_ref().map_or(self.spacing[axis], |widths| widths[cell])
    }
}

/// The shape of an array of cells, as numpy gives it.
pub struct CellShape {
    pub shape: Vec<usize>,
    /// What it was taken from, as messages name that.
    pub model: String,
}

impl CellShape {
    /// From the first of `keys` that is not one number, or else from the widths.
    pub fn of<A: NamedArrays>(arrays: &mut A, keys: &[Key]) -> Result<Option<Self>, A::Error> {
        let Some((name, shape)) = implied_shape(arrays, keys)? else { return Ok(None) };
        if !(1..=3).contains(&shape.len()) || shape.contains(&0) {
            let shape = shape_text(&arrays.shape(&name)?.unwrap_or_default());
            let what =
                format!("has shape {shape}; expected (nx,), (ny, nx) or (nz, ny, nx), with cells");
            return Err(arrays.fault(&name, &what));
        }
        Ok(Some(Self { shape, model: format!("`{name}`") }))
    }

    /// The `keys` that are given, each with whether it is just one number.
    pub fn given<A: NamedArrays>(
        &self,
        arrays: &mut A,
        keys: &[Key],
    ) -> Result<Vec<(Key, bool)>, A::Error> {
        let mut given: Vec<(Key, bool)> = Vec::new();
        for &key in keys {
            let name = key.name();
            let Some(shape) = arrays.shape(&name)? else { continue };
            if let Key::FaceK(axis) = key
                && given.iter().any(|(earlier, _)| *earlier == Key::KAlong(axis))
            {
                let what =
                    format!("is given with `{}`; keep one of them", Key::KAlong(axis).name());
                return Err(arrays.fault(&name, &what));
            }
            key.axis().map_or(Ok(()), |axis| self.check_axis(arrays, &name, axis))?;
            given.push((key, self.is_number(key, &shape).map_err(|it| arrays.fault(&name, &it))?));
        }
        Ok(given)
    }

    fn check_axis<A: NamedArrays>(
        &self,
        arrays: &A,
        name: &str,
        axis: usize,
    ) -> Result<(), A::Error> {
        let (model, axes) = (&self.model, self.shape.len());
        if axis < axes {
            return Ok(());
        }
        let what = format!("is along {}, but {model} has only {axes} axes", Axis::ALL[axis]);
        Err(arrays.fault(name, &what))
    }

    fn is_number(&self, key: Key, given: &[usize]) -> Result<bool, String> {
        let mut shape = self.shape.clone();
        key.faces().into_iter().for_each(|axis| shape[self.shape.len() - 1 - axis] += 1);
        if given == shape || is_one(given) {
            return Ok(given != shape);
        }
        let (given, expected, model) = (shape_text(given), shape_text(&shape), &self.model);
        let expected = match key.faces() {
            Some(axis) => format!(
                "{expected}, which is one more than the cells along {}, or one number",
                Axis::ALL[axis]
            ),
            None => format!("one number, or {expected} to match {model}"),
        };
        Err(format!("has shape {given}; expected {expected}"))
    }

    pub fn mesh<A: NamedArrays>(&self, arrays: &mut A) -> Result<Mesh, A::Error> {
        let cells: Vec<_> = self.shape.iter().rev().copied().collect();
        let (mut spacing, mut widths) = (self.spacing(arrays)?, [None, None, None]);
        for (axis, name) in WIDTHS.into_iter().enumerate() {
            let Some(shape) = arrays.shape(name)? else { continue };
            self.check_axis(arrays, name, axis)?;
            if !is_one(&shape) && shape != [cells[axis]] {
                let (shape, count) = (shape_text(&shape), cells[axis]);
                let what = format!("has shape {shape}; expected one number, or ({count},)");
                return Err(arrays.fault(name, &what));
            }
            let given = arrays.values(name)?;
            if let Some(cell) = given.iter().position(|h| !(h.is_finite() && *h > 0.0)) {
                let place = if given.len() > 1 {
                    format!(" in cell {cell}, which is {name}[{cell}]")
                } else {
                    String::new()
                };
                let what =
                    format!("is {:?}{place}; a width must be finite and positive", given[cell]);
                return Err(arrays.fault(name, &what));
            }
            spacing[axis] = given[0];
            widths[axis] = given.iter().any(|&width| width != given[0]).then_some(given);
        }
        Ok(Mesh { cells, spacing, widths })
    }

    /// One number serves for every axis.
    fn spacing<A: NamedArrays>(&self, arrays: &mut A) -> Result<Vec<f64>, A::Error> {
        let axes = self.shape.len();
        let Some(shape) = arrays.shape("spacing")? else { return Ok(vec![1.0; axes]) };
        if ![1, axes].contains(&shape.iter().product()) {
            let shape = shape_text(&shape);
            let what = format!("has shape {shape}; expected ({axes},), one for each axis, x first");
            return Err(arrays.fault("spacing", &what));
        }
        let spacing = arrays.values("spacing")?;
        if !spacing.iter().all(|h| h.is_finite() && *h > 0.0) {
            let what = format!("is {spacing:?}; expected positive numbers");
            return Err(arrays.fault("spacing", &what));
        }
        Ok(spacing.into_iter().cycle().take(axes).collect())
    }
}

fn is_one(shape: &[usize]) -> bool {
    shape.iter().all(|&length| length == 1)
}

/// The array that gives the shape of the cells, and that shape.
fn implied_shape<A: NamedArrays>(
    arrays: &mut A,
    keys: &[Key],
) -> Result<Option<(String, Vec<usize>)>, A::Error> {
    for key in keys {
        let Some(mut shape) = arrays.shape(&key.name())?.filter(|shape| !is_one(shape)) else {
            continue;
        };
        if let Some(cells) = key.faces().and_then(|axis| shape.iter_mut().rev().nth(axis)) {
            *cells = cells.saturating_sub(1);
        }
        return Ok(Some((key.name(), shape)));
    }
    let widths: Vec<_> =
        WIDTHS.into_iter().map(|name| arrays.shape(name)).collect::<Result<_, _>>()?;
    let lengths: Vec<_> = widths
        .iter()
        .map_while(|it| it.as_ref().filter(|it| it.len() == 1).map(|it| it[0]))
        .collect();
    if lengths.len() == widths.iter().flatten().count() && !is_one(&lengths) {
        return Ok(Some((WIDTHS[0].to_owned(), lengths.into_iter().rev().collect())));
    }
    // The grid may have one cell.
    Ok(arrays.shape("rhs")?.map(|shape| ("rhs".to_owned(), shape)))
}

/// Where `index` lies in an array of `shape`, such as `(x, y) = (3, 1), which is k[1, 3]`.
pub fn place_text(name: &str, shape: &[usize], mut index: usize) -> String {
    let along = |&length: &usize| {
        let at = index % length;
        index /= length;
        at.to_string()
    };
    let mut cell: Vec<_> = shape.iter().rev().map(along).collect();
    let (axes, indices) = (["x", "y", "z"][..cell.len()].join(", "), cell.join(", "));
    cell.reverse();
    format!("({axes}) = ({indices}), which is {name}[{}]", cell.join(", "))
}

/// As numpy shows a shape.
pub fn shape_text(shape: &[impl ToString]) -> String {
    let axes: Vec<_> = shape.iter().map(ToString::to_string).collect();
    format!("({}{})", axes.join(", "), if shape.len() == 1 { "," } else { "" })
}
