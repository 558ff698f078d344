//! Users' kernels over fields, against the host.

use halocline::Axis::{X, Y, Z};
use halocline::{Axis, Boundary, CellKernel, Error, Field, Gpus, Grid, Precision, Sides, wgpu};
use proptest::prelude::*;

use crate::command::assert_close;
use crate::copies::{cells_of, index_in};
use crate::fields::assert_invalid;
use crate::needs::{first_or_all, usual_or_thorough};
use crate::{GPUS, TWO_GPUS, devices, noise, seeded};

/// An array on the host, as a kernel should see it.
pub struct Padded {
    pub extent: [usize; 3],
    pub values: Vec<f64>,
    /// The axis across which its entries are faces.
    pub across: Option<usize>,
    pub sides: Sides<Boundary<f64>>,
}

impl Padded {
    pub fn noise(
        extent: [usize; 3],
        across: Option<usize>,
        sides: Sides<Boundary<f64>>,
        seed: u64,
    ) -> Self {
        let mut values = noise(seed, extent.iter().product());
        if let Some(axis) =
            across.filter(|&axis| sides.of(Axis::ALL[axis])[0] == Boundary::Periodic)
        {
            for mut cell in cells_of(extent) {
                let index = index_in(extent, cell);
                cell[axis] %= extent[axis] - 1;
                values[index] = values[index_in(extent, cell)];
            }
        }
        Self { extent, values, across, sides }
    }

    pub fn at(&self, cell: [usize; 3], offset: [isize; 3]) -> f64 {
        self.entry([0, 1, 2].map(|axis| cell[axis] as isize + offset[axis]))
    }

    fn entry(&self, at: [isize; 3]) -> f64 {
        let Some(axis) = (0..3).rfind(|&axis| !(0..self.extent[axis] as isize).contains(&at[axis]))
        else {
            return self.values[index_in(self.extent, at.map(|index| index as usize))];
        };
        let (index, count, shared) =
            (at[axis], self.extent[axis] as isize, isize::from(self.across == Some(axis)));
        let moved = |index| {
            self.entry([0, 1, 2].map(|other| if other == axis { index } else { at[other] }))
        };
        let mirrored =
            || moved(if index < 0 { shared - 1 - index } else { 2 * count - 1 - shared - index });
        match self.sides.of(Axis::ALL[axis])[usize::from(index > 0)] {
            Boundary::Periodic => moved(index.rem_euclid(count - shared)),
            Boundary::Reflective => mirrored(),
            Boundary::NegatedReflective => -mirrored(),
            Boundary::FaceValue(value) => 2.0 * value - mirrored(),
            Boundary::Dirichlet(value) => value,
            Boundary::Neumann => moved(index.clamp(0, count - 1)),
            _ => 0.0,
        }
    }
}

fn any_sides() -> impl Strategy<Value = Sides<Boundary<f64>>> {
    use Boundary::*;
    let side = || {
        prop::sample::select(
            &[
                Reflective,
                NegatedReflective,
                FaceValue(3.0),
                FaceValue(-1.5),
                Dirichlet(5.0),
                Neumann,
                Untouched,
            ][..],
        )
    };
    let ends = || prop_oneof![1 => Just([Periodic; 2]), 3 => [side(), side()]];
    [ends(), ends(), ends()].prop_map(|ends| {
        Axis::ALL.into_iter().zip(ends).fold(Sides::all(Neumann), |sides, (axis, [low, high])| {
            sides.low(axis, low).high(axis, high)
        })
    })
}

/// Each reads the whole box of its reach from cells and from the faces across each axis, with four sets of sides.
pub fn assert_random_kernels(gpus: &Gpus, cases: u32) {
    let wgsl = "fn update() -> Real {
        var total = params.start + dot(position, vec3(1.0, 10.0, 100.0)) + Real(cell.y * cells.z) * spacing.z;
        for (var n = 0; n < 125; n++) {
            let at = vec3(n, n / 5, n / 25) % 5 - 2;
            total += Real(n + 1) * (c(at.x, at.y, at.z) + u(at.x, at.y, at.z) - v(at.x, at.y, at.z) + 2.0 * w(at.x, at.y, at.z));
        }
        return total;
    }";
    let sets = prop::collection::vec([any_sides(), any_sides(), any_sides(), any_sides()], 4);
    proptest!(seeded(cases), |(extent in [prop_oneof![1..40_usize, 70..110_usize].boxed(), (1..9_usize).boxed(), (1..7_usize).boxed()], split in [1..4_usize, 1..4, 1..3], sets in sets)| {
        let split = [0, 1, 2].map(|axis| split[axis].min(extent[axis] / 2).max(1));
        let grid = Grid::new(gpus, extent).unwrap().spacing([0.5, 0.25, 2.0]).subdomains(split).unwrap().reach(2).unwrap();
        let grids = [Ok(grid.clone()), grid.faces(X), grid.faces(Y), grid.faces(Z)].map(Result::unwrap);
        for sides in sets {
            let arrays = [0, 1, 2, 3].map(|n| Padded::noise(grids[n].extent(), n.checked_sub(1), sides[n], n as u64));
            let kernel = (0..4).fold(CellKernel::new(wgsl), |kernel, n| kernel.input_on(["c", "u", "v", "w"][n], &grids[n], sides[n]));
            let mut kernel = kernel.parameter("start", 0.0).build(&grid).unwrap();
            let (fields, mut output) = ([0, 1, 2, 3].map(|n| grids[n].upload(&arrays[n].values).unwrap()), grid.zeros().unwrap());
            kernel.set_parameter("start", 7.0).unwrap();
            kernel.run(&fields.each_ref(), &mut [&mut output]).unwrap();

            let expected = cells_of(extent).map(|cell| {
                let [x, y, z] = cell.map(|index| index as f64 + 0.5);
                let terms = cells_of([5; 3]).zip(1..).map(|(offset, weight)| {
                    let [c, u, v, w] = arrays.each_ref().map(|array| array.at(cell, offset.map(|it| it as isize - 2)));
                    f64::from(weight) * (c + u - v + 2.0 * w)
                });
                7.0 + 0.5 * x + 2.5 * y + 200.0 * z + 2.0 * (cell[1] * extent[2]) as f64 + terms.sum::<f64>()
            });
            assert_close(&output.download().unwrap(), &expected.collect::<Vec<_>>(), 1e-13);
        }
    });
}

#[test]
fn kernels_see_every_kind_of_side_on_any_split() {
    assert_random_kernels(&TWO_GPUS, usual_or_thorough(3, 40));
}

/// The outputs lie on both kinds of faces and on cells, and are changed in place.
pub fn assert_faces_are_written(gpus: &Gpus, is_periodic: bool) {
    let wgsl = "fn update() -> Outputs {
        let old = previous();
        return Outputs(old.u + p(0, 0) - p(-1, 0), old.v + p(0, 0) - p(0, -1), old.c + p(1, 1));
    }";
    let grid = Grid::new(gpus, [160, 11]).unwrap().subdomains([2, 3]).unwrap();
    let grids = [grid.faces(X).unwrap(), grid.faces(Y).unwrap(), grid.clone()];
    let walls = Sides::all(Boundary::FaceValue(2.0));
    let p = Padded::noise(
        grid.extent(),
        None,
        if is_periodic { walls.both(Y, Boundary::Periodic) } else { walls },
        1,
    );
    let kernel = CellKernel::new(wgsl)
        .input("p", p.sides)
        .output_on("u", &grids[0])
        .output_on("v", &grids[1]);
    let mut kernel = kernel.output("c").build(&grid).unwrap();
    let (input, mut outputs) =
        (grid.upload(&p.values).unwrap(), grids.each_ref().map(|grid| grid.zeros().unwrap()));
    (0..2).for_each(|_| kernel.run(&[&input], &mut outputs.each_mut()).unwrap());
    for (n, output) in outputs.iter().enumerate() {
        let value = |cell| {
            [
                p.at(cell, [0; 3]) - p.at(cell, [-1, 0, 0]),
                p.at(cell, [0; 3]) - p.at(cell, [0, -1, 0]),
                p.at(cell, [1, 1, 0]),
            ][n]
        };
        let expected: Vec<_> = cells_of(grids[n].extent()).map(|cell| 2.0 * value(cell)).collect();
        assert_close(&output.download().unwrap(), &expected, 1e-15);
        assert_close(
            &[output.norm_1().unwrap()],
            &[expected.iter().map(|it| it.abs()).sum()],
            1e-13,
        );
    }
}

#[test]
fn outputs_on_faces_reach_the_last_one() {
    assert_faces_are_written(&TWO_GPUS, false);
    assert_faces_are_written(&GPUS, true);
}

#[test]
fn a_surface_and_the_grid_under_it_read_each_other() {
    let grid = Grid::new(&TWO_GPUS, [19, 6, 9]).unwrap().subdomains([2, 2, 1]).unwrap();
    let (surface, sides) = (grid.surface().unwrap(), Sides::all(Boundary::Periodic));
    let deep = Padded::noise(grid.extent(), None, sides, 1);
    let (mut field, mut sums) = (grid.upload(&deep.values).unwrap(), surface.zeros().unwrap());
    let total = "fn update() -> Real { var sum: Real; for (var z = 0; z < cells.z; z++) { sum += q(1, 0, z); } return sum; }";
    let mut total = CellKernel::new(total).input_on("q", &grid, sides).build(&surface).unwrap();
    total.run(&[&field], &mut [&mut sums]).unwrap();
    let spread = CellKernel::new("fn update() -> Real { return previous() - sums(0, -1); }");
    spread
        .input_on("sums", &surface, sides)
        .build(&grid)
        .unwrap()
        .run(&[&sums], &mut [&mut field])
        .unwrap();
    let expected = cells_of(grid.extent())
        .map(|cell| deep.at(cell, [0; 3]) - (0..9).map(|z| deep.at(cell, [1, -1, z])).sum::<f64>());
    assert_close(&field.download().unwrap(), &expected.collect::<Vec<_>>(), 1e-15);
}

pub fn assert_many_fields_fit(gpus: &Gpus, [inputs, outputs]: [usize; 2], precision: Precision) {
    let grid = Grid::new(gpus, [131, 9]).unwrap().precision(precision).subdomains([1, 2]).unwrap();
    let (sides, pair) = (Sides::all(Boundary::Reflective), |n: usize| [2 * n, 2 * n + 1]);
    let values = (0..outputs)
        .map(|n| format!("previous().b{n} + a{}(1, 1) * a{}(0, -1),", pair(n)[0], pair(n)[1]));
    let kernel = CellKernel::new(&format!(
        "fn update() -> Outputs {{ return Outputs({}); }}",
        values.collect::<String>()
    ));
    let kernel = (0..inputs).fold(kernel, |kernel, n| kernel.input(&format!("a{n}"), sides));
    let mut kernel = (0..outputs)
        .fold(kernel, |kernel, n| kernel.output(&format!("b{n}")))
        .build(&grid)
        .unwrap();
    let arrays: Vec<_> =
        (0..inputs).map(|n| Padded::noise(grid.extent(), None, sides, n as u64)).collect();
    let upload = |array: &Padded| grid.upload(&array.values).unwrap();
    let (read, mut written): (Vec<_>, Vec<_>) =
        (arrays.iter().map(upload).collect(), arrays[..outputs].iter().map(upload).collect());
    kernel.run(&Vec::from_iter(&read), &mut Vec::from_iter(&mut written)).unwrap();
    for (n, field) in written.iter().enumerate() {
        let [a, b] = pair(n).map(|n| &arrays[n]);
        let expected = cells_of(grid.extent()).map(|cell| {
            arrays[n].at(cell, [0; 3]) + a.at(cell, [1, 1, 0]) * b.at(cell, [0, -1, 0])
        });
        assert_close(
            &field.download().unwrap(),
            &expected.collect::<Vec<_>>(),
            4.0 * precision.epsilon(),
        );
    }
}

#[test]
fn many_fields_fit_default_limits() {
    let gpus = devices::borrowed(wgpu::Features::empty(), wgpu::Limits::default());
    assert_many_fields_fit(&gpus, [8, 4], Precision::Double);
    assert_many_fields_fit(&gpus, [16, 8], Precision::Single);
    // Three fields to a buffer.
    let limits = wgpu::Limits { max_storage_buffer_binding_size: 1 << 15, ..Default::default() };
    for gpus in
        first_or_all(1, [devices::borrowed(wgpu::Features::empty(), limits), TWO_GPUS.clone()])
    {
        assert_many_fields_fit(&gpus, [8, 4], Precision::Single);
    }
}

fn returning(value: &str) -> halocline::CellKernelBuilder {
    CellKernel::new(&format!("fn update() -> Real {{\nreturn {value};\n}}"))
        .input("u", Boundary::Neumann)
}

#[test]
fn a_read_beyond_the_reach_is_an_error_and_leaves_nan() {
    let gpus = devices::open();
    let grid = Grid::new(&gpus, [9, 6]).unwrap().subdomains([1, 2]).unwrap();
    let (input, mut output) = (grid.zeros().unwrap(), grid.zeros().unwrap());
    let mut kernel =
        returning("u(i32(params.offset), 0)").parameter("offset", 2.0).build(&grid).unwrap();
    let is_told = |result| matches!(result, Err(Error::Wgsl { message, .. }) if message.contains("reach of [1, 1]"));
    assert!(is_told(kernel.run(&[&input], &mut [&mut output])));
    let mut run = |offset, output: &mut Field| {
        kernel
            .set_parameter("offset", offset)
            .and_then(|()| kernel.run(&[&input], &mut [output]))
            .unwrap();
        kernel.check()
    };
    run(1.0, &mut output).unwrap();
    assert_eq!(output.download().unwrap(), [0.0; 54]);
    let created = gpus.usage().buffers_created;
    assert!(is_told(run(-2e9, &mut output)));
    assert_eq!(gpus.usage().buffers_created, created);
    assert!(output.download().unwrap().iter().all(|value| value.is_nan()));
}

#[test]
fn mistakes_are_named() {
    let grid = Grid::new(&GPUS, [9, 6]).unwrap().subdomains([1, 2]).unwrap();
    let (good, open) = (|| returning("u(0, 0)"), Boundary::Neumann);
    for name in ["", "a b", "loop", "a() {} fn b"] {
        assert_invalid(good().input(name, open).build(&grid), "must be a WGSL identifier");
        assert_invalid(good().output(name).build(&grid), "must be a WGSL identifier");
    }
    for name in ["u", "update", "max", "Real", "halocline_0", "uniform", "read_write"] {
        assert_invalid(good().input(name, open).build(&grid), "is taken");
    }
    assert_invalid(good().output("a").output("a").build(&grid), "two outputs");
    assert_invalid(
        good().input("v", Boundary::FaceValue(f64::NAN)).build(&grid),
        "fixed value of `v`",
    );
    assert_invalid(
        good().input("v", Sides::all(open).low(X, Boundary::Periodic)).build(&grid),
        "both ends of x",
    );
    assert_invalid(good().reach([1, 2]).build(&grid), "`Grid::reach`");
    assert_invalid(good().reach([usize::MAX, 1]).build(&grid), "0 to 9 cells of reach");
    assert_invalid(
        good().input_on("v", &Grid::new(&GPUS, [10, 6]).unwrap(), open).build(&grid),
        "`faces` or `surface`",
    );
    assert_invalid(
        good().input_on("v", &grid.clone().spacing([2.0; 2]), open).build(&grid),
        "spacing",
    );
    assert_invalid(grid.surface(), "subdomains([0, 1])");
    assert_invalid(grid.faces(X).unwrap().faces(X), "already");
    for (kernel, line, words) in [
        (returning("u(0)"), Some(2), "u(0)"),
        (returning("v(0, 0)"), Some(2), "`v`"),
        (good().output("a").output("b"), Some(1), "`fn update() -> Outputs`"),
        (returning("sqrt(Real(2.0))"), Some(2), "Leave its type out"),
        (returning("Real(f32(Real(2.0)))"), Some(2), "Leave its type out"),
        (
            CellKernel::new(
                "struct Outputs { a: Real }\nfn update() -> Outputs { return Outputs(); }",
            )
            .output("a"),
            Some(2),
            "remove your own",
        ),
        (CellKernel::new(""), None, "must define"),
    ] {
        let result = kernel.build(&grid);
        assert!(
            matches!(&result, Err(Error::Wgsl { line: at, message, .. }) if *at == line && message.contains(words)),
            "{result:?}"
        );
    }

    let (mut kernel, input) = (good().build(&grid).unwrap(), grid.zeros().unwrap());
    assert_invalid(kernel.run(&[&input], &mut []), "was given 1 and 0");
    assert_invalid(
        kernel.run(&[&input], &mut [&mut grid.faces(X).unwrap().zeros().unwrap()]),
        "another grid",
    );
    assert_invalid(kernel.set_parameter("dt", 1.0), "no parameter `dt`");
}
