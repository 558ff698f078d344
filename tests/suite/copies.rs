//! Views and the copy between them.

use halocline::column::{Array, Coefficients, ConstantEpssm, Constants};
use halocline::transpose::{PencilArray, Pencils};
use halocline::{Axis, Field, Gpus, Grid, HaloArray, Precision, View, ViewMut, copy};
use proptest::prelude::*;

use crate::column_twin::Atmosphere;
use crate::columns::{columns, cramped};
use crate::fields::assert_invalid;
use crate::needs::usual_or_thorough;
use crate::{GPUS, TWO_GPUS, devices, noise, seeded};

enum AnyArray {
    Field(Field, Precision),
    Halo(HaloArray<f64>),
    Pencils(PencilArray<f32>),
}

impl AnyArray {
    fn new(
        gpus: &Gpus,
        (kind, split): (usize, [usize; 3]),
        extent: [usize; 3],
        values: &[f64],
    ) -> Self {
        let split = [0, 1, 2].map(|axis| split[axis].min(extent[axis].div_ceil(3)));
        let grid = Grid::new(gpus, extent).unwrap().subdomains(split).unwrap();
        match kind {
            0 | 1 => {
                let precision = [Precision::Double, Precision::Single][kind];
                Self::Field(grid.precision(precision).upload(values).unwrap(), precision)
            }
            2 => {
                let mut array = HaloArray::new(&grid, [2, 0, 1]).unwrap();
                array.scatter(values).map(|()| Self::Halo(array)).unwrap()
            }
            _ => {
                let pencils =
                    Pencils::new(gpus, extent).split([split[0], split[1]]).build().unwrap();
                let mut array = pencils.zeros(Axis::ALL[kind - 3]).unwrap();
                array
                    .scatter(&values.iter().map(|&value| value as f32).collect::<Vec<_>>())
                    .unwrap();
                Self::Pencils(array)
            }
        }
    }

    fn stored(&self, value: f64) -> f64 {
        match self {
            Self::Field(_, Precision::Single) | Self::Pencils(_) => (value as f32).into(),
            _ => value,
        }
    }

    fn view(&self) -> View<'_> {
        match self {
            Self::Field(field, _) => field.view(),
            Self::Halo(array) => array.view(),
            Self::Pencils(array) => array.view(),
        }
    }

    fn view_mut(&mut self) -> ViewMut<'_> {
        match self {
            Self::Field(field, _) => field.view_mut(),
            Self::Halo(array) => array.view_mut(),
            Self::Pencils(array) => array.view_mut(),
        }
    }

    fn gather(&self) -> Option<Vec<f64>> {
        match self {
            Self::Field(field, _) => field.gather().unwrap(),
            Self::Halo(array) => array.gather().unwrap(),
            Self::Pencils(array) => {
                Some(array.gather().unwrap()?.into_iter().map(f64::from).collect())
            }
        }
    }
}

pub fn cells_of([nx, ny, nz]: [usize; 3]) -> impl Iterator<Item = [usize; 3]> {
    (0..nx * ny * nz).map(move |i| [i % nx, i / nx % ny, i / nx / ny])
}

pub fn index_in([nx, ny, _]: [usize; 3], [x, y, z]: [usize; 3]) -> usize {
    x + nx * (y + ny * z)
}

/// A permutation of one array goes into a slice of another.
pub fn assert_random_copies(gpus: &Gpus, cases: u32) {
    let array = || (0..6_usize, [1..4_usize, 1..4, 1..3]);
    let (extent, axes) = ([1..40_usize, 1..24, 1..7], Just([0, 1, 2]).prop_shuffle());
    proptest!(seeded(cases), |(from in array(), to in array(), extent in extent, axes in axes, (along, margins) in (0..3_usize, [0..3_usize, 0..3]))| {
        let mut padded: [usize; 3] = axes.map(|axis| extent[axis]);
        let range = margins[0]..margins[0] + padded[along];
        padded[along] += margins[0] + margins[1];
        let (values, before) = (noise(1, extent.iter().product()), noise(2, padded.iter().product()));
        let (source, mut destination) = (AnyArray::new(gpus, from, extent, &values), AnyArray::new(gpus, to, padded, &before));

        let mut expected: Vec<_> = before.iter().map(|&value| destination.stored(value)).collect();
        for (cell, &value) in cells_of(extent).zip(&values) {
            let mut cell = axes.map(|axis| cell[axis]);
            cell[along] += range.start;
            expected[index_in(padded, cell)] = destination.stored(source.stored(value));
        }
        let permuted = source.view().permuted(axes.map(|axis| Axis::ALL[axis])).unwrap();
        copy(permuted, destination.view_mut().slice(Axis::ALL[along], range).unwrap()).unwrap();
        assert!(destination.gather().is_none_or(|got| got == expected));
    });
}

#[test]
fn any_array_can_be_copied_to_any_other() {
    assert_random_copies(&TWO_GPUS, usual_or_thorough(24, 300));
    assert_random_copies(&GPUS, usual_or_thorough(8, 100));
}

#[test]
fn doubles_become_singles_as_on_the_host() {
    let mut values =
        vec![0.0, -0.0, 1e39, -1e300, 1e-39, 1.5e-45, 7e-46, 7.1e-46, 1e-320, f64::INFINITY];
    // Ties, and the edge of overflow.
    values.extend([1.0, 3.0].map(|halves| 1.0 + halves * 2_f64.powi(-24)));
    values.extend([0.99, 1.0].map(|share| f64::from(f32::MAX) + share * 2_f64.powi(103)));
    values.extend(noise(1, 300).iter().map(|x| (230.0 * x - 120.0).exp()).chain([f64::NAN]));
    let grid = Grid::new(&GPUS, [values.len()]).unwrap();
    let mut doubles = grid.upload(&values).unwrap();
    let mut singles = grid.precision(Precision::Single).zeros().unwrap();
    copy(&doubles, &mut singles).and_then(|()| copy(&singles, &mut doubles)).unwrap();
    for (got, value) in doubles.download().unwrap().into_iter().zip(values) {
        let expected = f64::from(value as f32);
        assert!(
            got.to_bits() == expected.to_bits() || got.is_nan() && value.is_nan(),
            "{value:e}: {got:e}"
        );
    }
}

#[test]
fn a_copy_crosses_the_host_only_between_devices_and_allocates_once() {
    let (here, there) = (devices::open(), devices::open());
    let (grid, values) = (Grid::new(&here, [70, 30]).unwrap(), noise(1, 2100));
    let source = grid.upload(&values).unwrap();
    let mut near = grid.subdomains([2, 3]).unwrap().zeros().unwrap();
    let mut far = Grid::new(&there, [70, 30]).unwrap().zeros().unwrap();
    let mut copy_both = || copy(&source, &mut near).and_then(|()| copy(&near, &mut far)).unwrap();
    copy_both();
    let before = [here.usage(), there.usage()];
    copy_both();
    let after = [here.usage(), there.usage()];
    assert_eq!(after, before);
    let crossed = [0, 1].map(|n| {
        [
            after[n].uploaded_bytes - before[n].uploaded_bytes,
            after[n].downloaded_bytes - before[n].downloaded_bytes,
        ]
    });
    assert_eq!(crossed, [[0, 8 * 2100], [8 * 2100, 0]]);
    assert_eq!(far.download().unwrap(), values);
}

#[test]
fn a_grid_fills_the_arrays_of_mpas_in_several_chunks() {
    let (gpus, [nx, ny, levels]) = (cramped(), [27, 26, 55]);
    let (columns, sample) =
        (columns(&gpus, levels, nx * ny, Precision::Single), Atmosphere::new(levels, nx * ny));
    let grid = Grid::new(&gpus, [nx, ny, levels]).unwrap().subdomains([2, 1, 2]).unwrap();
    let mut coefficients = Coefficients::new(&columns, ConstantEpssm(0.1)).unwrap();
    let by_columns = |[x, y, level]: [usize; 3]| level + levels * (x + nx * y);
    for &array in Array::THERMODYNAMICS {
        let values: Vec<_> =
            cells_of(grid.extent()).map(|cell| sample[array][by_columns(cell)]).collect();
        let view = coefficients.view_mut(array).unwrap().along(&grid, Axis::Z).unwrap();
        copy(&grid.upload(&values).unwrap(), view).unwrap();
    }
    coefficients.compute(&sample.mesh(&columns).unwrap(), sample.dts).unwrap();

    let expected = sample.expected_coefficients(&ConstantEpssm(0.1), Constants::default());
    for &array in expected.values.keys().filter(|&&array| array != Array::Cofrz) {
        let view = coefficients.view(array).unwrap();
        let mut field = Grid::new(&GPUS, view.extent()).unwrap().zeros().unwrap();
        copy(view, &mut field).unwrap();
        let error = expected.error(array, &field.download().unwrap());
        assert!(
            error <= expected.tolerance(array, Precision::Single),
            "{array} is off by {error:e}"
        );
    }
}

#[test]
fn a_view_tells_a_shader_where_its_cells_are() {
    let (extent, values) = ([9, 6, 4], noise(1, 216));
    let grid = Grid::new(&GPUS, extent).unwrap().subdomains([2, 1, 2]).unwrap();
    let field = grid.upload(&values).unwrap();
    let view =
        field.view().slice(Axis::X, 2..8).unwrap().permuted([Axis::Z, Axis::X, Axis::Y]).unwrap();
    let mut seen = 0;
    for block in view.buffers() {
        let elements = devices::download::<f64>(&GPUS, block.buffer);
        for cell in cells_of(block.extent) {
            let [z, x, y] = [0, 1, 2].map(|axis| block.offset[axis] + cell[axis]);
            let element =
                (0..3).fold(block.origin, |at, axis| at + cell[axis] * block.strides[axis]);
            assert_eq!(elements[element], values[index_in(extent, [x + 2, y, z])]);
            seen += 1;
        }
    }
    assert_eq!(seen, 6 * 6 * 4);
}

#[test]
fn arrays_that_do_not_match_are_refused() {
    let grid = Grid::new(&GPUS, [4, 3]).unwrap();
    let (field, mut turned) =
        (grid.zeros().unwrap(), Grid::new(&GPUS, [3, 4]).unwrap().zeros().unwrap());
    assert_invalid(copy(&field, &mut turned), "[4, 3, 1] cannot be copied to one of [3, 4, 1]");
    assert_invalid(
        copy(&field, &mut HaloArray::<u64>::new(&grid, [1, 1]).unwrap()),
        "f64 cannot be copied to u64",
    );
    assert_invalid(field.view().slice(Axis::Y, 1..4), "not within the 3 cells along y");
    assert_invalid(field.view().permuted([Axis::X; 3]), "named once");
    assert_invalid(field.view().along(&grid, Axis::Y), "4 columns of 3 levels");
    copy(
        field.view().slice(Axis::X, 4..4).unwrap().slice(Axis::Y, 0..0).unwrap(),
        turned.view_mut().slice(Axis::X, 0..0).unwrap().slice(Axis::Y, 1..1).unwrap(),
    )
    .unwrap();
}
