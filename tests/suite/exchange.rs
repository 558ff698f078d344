//! Halo exchanges against the padded global array, bit for bit.

use std::fmt::Debug;

use halocline::{
    Axis, Boundary, Corners, Element, Error, Gpus, Grid, HaloArray, HaloExchange, Sides, Subdomain,
    wgpu,
};
use proptest::prelude::*;
use proptest::test_runner::TestRunner;

use crate::devices::borrowed;
use crate::fields::assert_invalid;
use crate::needs::usual_or_thorough;
use crate::{GPUS, TWO_GPUS, noise, seeded};

const AXES: [Axis; 3] = [Axis::X, Axis::Y, Axis::Z];

/// One axis of a problem. Each array has two kinds of side, by their numbers.
#[derive(Debug, Clone)]
struct Along {
    cells: usize,
    parts: usize,
    depth: usize,
    kinds: [[u8; 2]; 3],
}

fn along() -> impl Strategy<Value = Along> {
    let kinds = prop::array::uniform3(prop::array::uniform2(0..6_u8));
    (1..4_usize, 0..4_usize, 0..9_usize, kinds)
        .prop_map(|(parts, depth, more, kinds)| Along {
            cells: parts * depth.max(1) + more,
            parts,
            depth,
            kinds: kinds
                .map(|ends| if ends[0] == 0 { [0; 2] } else { ends.map(|kind| kind.max(1)) }),
        })
        .prop_map(|along| match along {
            // An axis that is thinner than its halo, and has no untouched side.
            Along { parts: 1, cells, kinds, .. } if cells % 2 == 0 => Along {
                cells: 1 + cells % 3,
                depth: 5,
                kinds: kinds.map(|ends| ends.map(|kind| kind.min(4))),
                ..along
            },
            _ => along,
        })
}

trait Sample: Element + bytemuck::Pod + Debug {
    /// Any bits at all, so that NaNs and subnormals travel too.
    fn scattered(seed: u64, count: usize) -> Vec<Self> {
        let words = noise(seed, count * size_of::<Self>() / 4).into_iter();
        bytemuck::pod_collect_to_vec(
            &words.map(|x| (x * 4_294_967_296.0) as u32).collect::<Vec<_>>(),
        )
    }

    fn negated(self) -> Self;
}

impl Sample for f32 {
    fn negated(self) -> Self {
        -self
    }
}

impl Sample for f64 {
    fn negated(self) -> Self {
        -self
    }
}

impl Sample for [f32; 4] {
    fn negated(self) -> Self {
        self.map(|value| -value)
    }
}

/// The array padded along x, then y, then z, as far as `axes`. `None` where it is left untouched.
fn padded<T: Sample>(
    (values, extent, sides): (&[T], [usize; 3], Sides<Boundary<T>>),
    mut cell: [isize; 3],
    axes: usize,
) -> Option<T> {
    let Some(axis) = axes.checked_sub(1) else {
        let [x, y, z] = cell.map(|at| at as usize);
        return Some(values[x + extent[0] * (y + extent[1] * z)]);
    };
    let (i, n) = (cell[axis], extent[axis] as isize);
    let mut from = |index| {
        cell[axis] = index;
        padded((values, extent, sides), cell, axis + usize::from(!(0..n).contains(&index)))
    };
    let mirrored = if i < 0 { -1 - i } else { 2 * n - 1 - i };
    match sides.of(AXES[axis])[usize::from(i >= 0)] {
        _ if (0..n).contains(&i) => from(i),
        Boundary::Periodic => from(i.rem_euclid(n)),
        Boundary::Reflective => from(mirrored),
        Boundary::NegatedReflective => from(mirrored).map(T::negated),
        Boundary::Dirichlet(value) => Some(value),
        Boundary::Neumann => from(i.clamp(0, n - 1)),
        _ => None,
    }
}

fn grid_of(gpus: &Gpus, cells: &[usize]) -> Grid {
    match *cells {
        [nx] => Grid::new(gpus, [nx]),
        [nx, ny] => Grid::new(gpus, [nx, ny]),
        _ => Grid::new(gpus, [cells[0], cells[1], cells[2]]),
    }
    .unwrap()
}

fn sides_of<T: Sample>(axes: &[Along], array: usize) -> Sides<Boundary<T>> {
    let mut sides = Sides::all(Boundary::Untouched);
    for (index, (along, axis)) in axes.iter().zip(AXES).enumerate() {
        let fixed = T::scattered((100 + 3 * array + index) as u64, 2);
        let [low, high] = [0, 1].map(|end| match along.kinds[array][end] {
            0 => Boundary::Periodic,
            1 => Boundary::Reflective,
            2 => Boundary::NegatedReflective,
            3 => Boundary::Dirichlet(fixed[end]),
            4 => Boundary::Neumann,
            _ => Boundary::Untouched,
        });
        sides = sides.low(axis, low).high(axis, high);
    }
    sides
}

/// Each cell and ghost of `part`, x fastest, with the number of axes along which it is a ghost.
fn window(part: Subdomain, depth: [usize; 3]) -> Vec<([isize; 3], usize)> {
    let [xs, ys, zs] = [0, 1, 2].map(|axis| {
        let (cells, depth) = (part.extent[axis] as isize, depth[axis] as isize);
        let placed = |at| (part.offset[axis] as isize + at, usize::from(at < 0 || at >= cells));
        (-depth..cells + depth).map(placed).collect::<Vec<_>>()
    });
    let rows = zs.iter().flat_map(|z| ys.iter().map(move |y| (y, z)));
    rows.flat_map(|(y, z)| xs.iter().map(move |x| ([x.0, y.0, z.0], x.1 + y.1 + z.1))).collect()
}

fn assert_exchanges<T: Sample>(gpus: &Gpus, axes: &[Along], count: usize, corners: Corners) {
    let each = |pick: fn(&Along) -> usize| axes.iter().map(pick).collect::<Vec<_>>();
    let grid = grid_of(gpus, &each(|axis| axis.cells)).subdomains(each(|axis| axis.parts)).unwrap();
    let new = |_| HaloArray::<T>::new(&grid, each(|axis| axis.depth)).unwrap();
    let mut arrays: Vec<_> = (0..count).map(new).collect();
    let sides: Vec<_> = (0..count).map(|array| sides_of::<T>(axes, array)).collect();
    let together: Vec<_> = arrays.iter().zip(sides.clone()).collect();
    let mut exchange = HaloExchange::new(&together, corners).unwrap();

    // Twice, since the second round finds the first one's messages in every buffer.
    for round in 0..2 {
        let values: Vec<_> =
            (0..count).map(|n| T::scattered(2 * n as u64 + round, grid.cells())).collect();
        let mut before = Vec::new();
        for (array, values) in arrays.iter_mut().zip(&values) {
            array.scatter(if gpus.rank() == 0 { values } else { &[] }).unwrap();
            let parts = array.buffers().into_iter().map(|buffer| buffer.subdomain);
            before.push(
                parts.map(|part| (part, array.padded(part.index).unwrap())).collect::<Vec<_>>(),
            );
        }

        exchange.run().unwrap();

        for (index, (array, before)) in arrays.iter().zip(before).enumerate() {
            for (part, before) in before {
                let (got, window) =
                    (array.padded(part.index).unwrap(), window(part, array.halo_depth()));
                assert_eq!(got.len(), window.len());
                for (((cell, beyond), got), before) in window.into_iter().zip(got).zip(before) {
                    let expected = padded((&values[index], grid.extent(), sides[index]), cell, 3);
                    let is_filled = beyond < 2 || corners == Corners::Filled;
                    let expected = expected.filter(|_| is_filled).unwrap_or(before);
                    assert_eq!(
                        bytemuck::bytes_of(&got),
                        bytemuck::bytes_of(&expected),
                        "{cell:?} of {part:?}"
                    );
                }
            }
            let gathered = array.gather().unwrap();
            assert_eq!(gathered.is_some(), gpus.rank() == 0);
            let bits = bytemuck::cast_slice::<T, u8>;
            assert!(gathered.is_none_or(|gathered| bits(&gathered) == bits(&values[index])));
        }
    }
}

pub fn assert_random_exchanges(gpus: &Gpus, cases: u32) {
    let problems =
        (prop::collection::vec(along(), 1..=3), 1..=3_usize, 0..3, prop::bool::weighted(0.7));
    let outcome =
        TestRunner::new(seeded(cases)).run(&problems, |(axes, count, element, is_filled)| {
            let corners = if is_filled { Corners::Filled } else { Corners::Untouched };
            let assert =
                [assert_exchanges::<f32>, assert_exchanges::<f64>, assert_exchanges::<[f32; 4]>];
            assert[element as usize](gpus, &axes, count, corners);
            Ok(())
        });
    outcome.unwrap();
}

#[test]
fn exchanges_within_a_device_give_the_padded_array() {
    assert_random_exchanges(&GPUS, usual_or_thorough(30, 150));
}

#[test]
fn exchanges_between_devices_give_the_padded_array() {
    // The third has WebGPU's default limits, and no f64.
    let three = TWO_GPUS.and(&borrowed(wgpu::Features::empty(), wgpu::Limits::default())).unwrap();
    assert_random_exchanges(&TWO_GPUS, usual_or_thorough(12, 60));
    assert_random_exchanges(&three, usual_or_thorough(12, 60));
}

#[test]
fn one_part_wraps_round_as_often_as_its_halo_is_deep() {
    let along = |cells, depth, kind| Along { cells, parts: 1, depth, kinds: [[kind; 2]; 3] };
    for kind in [0, 3, 4] {
        assert_exchanges::<f64>(&GPUS, &[along(3, 11, 0), along(1, 4, kind)], 1, Corners::Filled);
    }
}

#[test]
fn long_rows_and_large_messages_arrive_whole() {
    let along =
        |cells, parts, depth| Along { cells, parts, depth, kinds: [[0; 2], [2, 3], [4, 1]] };
    assert_exchanges::<f32>(&TWO_GPUS, &[along(701, 2, 40), along(333, 3, 17)], 3, Corners::Filled);
}

#[test]
fn ghosts_hold_the_values_at_the_start_whatever_is_written_meanwhile() {
    let gpus = Gpus::best().unwrap().and(&Gpus::best().unwrap()).unwrap();
    let grid = Grid::new(&gpus, [8]).unwrap().subdomains([4]).unwrap();
    let mut array = HaloArray::<u32>::new(&grid, [1]).unwrap();
    array.scatter(&[1, 2, 3, 4, 5, 6, 7, 8]).unwrap();
    let mut exchange =
        HaloExchange::new(&[(&array, Sides::all(Boundary::Periodic))], Corners::Filled).unwrap();
    let usage = gpus.usage();
    assert_invalid(exchange.finish(), "call `start`");
    exchange.start().unwrap();
    assert_invalid(exchange.start(), "call `finish`");
    for own in array.buffers() {
        own.queue.write_buffer(own.buffer, 4 * own.origin as u64, bytemuck::bytes_of(&[0_u32; 2]));
    }
    exchange.finish().unwrap();
    assert_eq!(gpus.usage(), usage, "an exchange allocates and compiles nothing");
    let parts: Vec<_> = (0..4).map(|part| array.padded(part).unwrap()).collect();
    assert_eq!(parts, [[8, 0, 0, 3], [2, 0, 0, 5], [4, 0, 0, 7], [6, 0, 0, 1]]);
    assert_eq!(exchange.bytes(), 32);
}

#[test]
fn impossible_exchanges_are_refused() {
    let grid = Grid::new(&GPUS, [7, 2]).unwrap().subdomains([3, 1]).unwrap();
    let new = |depth: [usize; 2]| HaloArray::<i32>::new(&grid, depth).unwrap();
    let plan = |arrays: &[&HaloArray<i32>], sides| {
        let arrays: Vec<_> = arrays.iter().map(|&array| (array, sides)).collect();
        HaloExchange::new(&arrays, Corners::Filled)
    };
    let (array, open) = (new([1, 1]), Sides::all(Boundary::Neumann));
    assert_invalid(plan(&[], open), "needs an array");
    assert_invalid(plan(&[&array, &array], open), "only once");
    assert_invalid(plan(&[&array, &new([2, 1])], open), "the same devices, subdomains and depth");
    assert_invalid(plan(&[&array], open.low(Axis::Y, Boundary::Periodic)), "both ends of y");
    assert_invalid(plan(&[&array], Sides::all(Boundary::NegatedReflective)), "floating-point");
    assert_invalid(plan(&[&new([3, 0])], open), "deeper than the thinnest");
    let half_mirrored = Sides::all(Boundary::Untouched).low(Axis::Y, Boundary::Reflective);
    assert_invalid(plan(&[&new([0, 3])], half_mirrored), "cannot mirror");
    assert_invalid(HaloArray::<i32>::new(&grid, [1]), "one number for each axis");
    assert_invalid(new([1, 1]).scatter(&[0; 3]), "needs 14 values");
    assert_invalid(array.padded(3), "has subdomains 0..3");
    assert!(matches!(HaloArray::<i32>::new(&grid, [usize::MAX; 2]), Err(Error::TooLarge { .. })));
}
