//! The mesh, and which state each of its cells takes.
//!
//! Every comparison is made as the reference makes it, in f64, since one cell's difference is a
//! different problem.

use std::ops::Range;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Mesh {
    /// With two axes, z has one cell of length 1.
    pub axes: usize,
    pub cells: [usize; 3],
    pub low: [f64; 3],
    pub high: [f64; 3],
}

impl Mesh {
    pub fn count(&self) -> usize {
        self.cells.into_iter().fold(1, usize::saturating_mul)
    }

    pub fn spacing(&self, axis: usize) -> f64 {
        (self.high[axis] - self.low[axis]) / self.cells[axis] as f64
    }

    fn vertex(&self, axis: usize, index: usize) -> f64 {
        self.low[axis] + self.spacing(axis) * index as f64
    }

    fn centre(&self, axis: usize, index: usize) -> f64 {
        0.5 * (self.vertex(axis, index) + self.vertex(axis, index + 1))
    }

    /// The first cell along `axis` that `holds`, which once true stays true.
    fn first(&self, axis: usize, holds: impl Fn(usize) -> bool) -> usize {
        let (mut low, mut high) = (0, self.cells[axis]);
        while low < high {
            let middle = low + (high - low) / 2;
            if holds(middle) {
                high = middle;
            } else {
                low = middle + 1;
            }
        }
        low
    }

    /// The cells along `axis` that are within a ball, where the other axes are `offsets` from its centre.
    fn chord(&self, axis: usize, Ball { centre, radius }: Ball, offsets: [f64; 3]) -> Range<usize> {
        let along = |index| self.centre(axis, index) - centre[axis];
        let inside = |index| {
            let mut offsets = offsets;
            offsets[axis] = along(index);
            let [dx, dy, dz] = offsets;
            (dx * dx + dy * dy + dz * dz).sqrt() <= radius
        };
        self.first(axis, |index| along(index) >= 0.0 || inside(index))
            ..self.first(axis, |index| along(index) >= 0.0 && !inside(index))
    }

    /// How far the nearest centre along `axis` is from `at`.
    fn nearest(&self, axis: usize, at: f64) -> f64 {
        let past = self.first(axis, |index| self.centre(axis, index) >= at);
        let distance =
            |index: usize| (self.centre(axis, index.min(self.cells[axis] - 1)) - at).abs();
        distance(past).min(distance(past.saturating_sub(1)))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Geometry {
    Rectangle,
    Cuboid,
    Circle,
    Point,
}

/// A deck's `state`: a material, and the shape that it fills.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct State {
    pub number: u64,
    pub line: usize,
    pub density: f64,
    pub energy: f64,
    /// `None` for state 1, which fills the mesh.
    pub geometry: Option<Geometry>,
    pub low: [f64; 3],
    pub high: [f64; 3],
    pub radius: f64,
}

/// The cells that a state paints.
#[derive(Debug, Clone)]
pub(super) struct Region {
    /// Empty if the state paints no cell.
    pub slices: Range<usize>,
    shape: Shape,
}

#[derive(Debug, Clone)]
enum Shape {
    Box { columns: Range<usize>, rows: Range<usize> },
    Ball(Ball),
}

#[derive(Debug, Clone, Copy)]
struct Ball {
    centre: [f64; 3],
    radius: f64,
}

impl Region {
    pub fn of(state: &State, mesh: &Mesh) -> Self {
        let nudge = |axis: usize| mesh.spacing(axis) / 100.0;
        let low = [0, 1, 2].map(|axis| match axis < mesh.axes {
            true => state.low[axis] + nudge(axis),
            false => mesh.centre(axis, 0),
        });
        let span = |axis: usize| {
            let from = |limit: f64| mesh.first(axis, |index| mesh.vertex(axis, index) >= limit);
            match state.geometry.filter(|_| axis < mesh.axes) {
                None => 0..mesh.cells[axis],
                Some(Geometry::Point) => from(low[axis])..from(low[axis].next_up()),
                Some(_) => {
                    mesh.first(axis, |index| mesh.vertex(axis, index + 1) >= low[axis])
                        ..from(state.high[axis] - nudge(axis))
                }
            }
        };
        if state.geometry != Some(Geometry::Circle) {
            let (columns, rows) = (span(0), span(1));
            let slices = if columns.is_empty() || rows.is_empty() { 0..0 } else { span(2) };
            return Self { slices, shape: Shape::Box { columns, rows } };
        }
        // A ball is longest through the cells nearest its centre.
        let ball = Ball { centre: low, radius: state.radius };
        let offsets = [mesh.nearest(0, low[0]), mesh.nearest(1, low[1]), 0.0];
        Self { slices: mesh.chord(2, ball, offsets), shape: Shape::Ball(ball) }
    }

    fn is_round(&self) -> bool {
        matches!(self.shape, Shape::Ball(_))
    }

    fn rows(&self, mesh: &Mesh, slice: usize) -> Range<usize> {
        match self.shape {
            Shape::Box { ref rows, .. } => rows.clone(),
            Shape::Ball(ball @ Ball { centre: [x, _, z], .. }) => {
                mesh.chord(1, ball, [mesh.nearest(0, x), 0.0, mesh.centre(2, slice) - z])
            }
        }
    }

    fn columns(&self, mesh: &Mesh, [row, slice]: [usize; 2]) -> Range<usize> {
        match self.shape {
            Shape::Box { ref columns, .. } => columns.clone(),
            Shape::Ball(ball @ Ball { centre: [_, y, z], .. }) => {
                mesh.chord(0, ball, [0.0, mesh.centre(1, row) - y, mesh.centre(2, slice) - z])
            }
        }
    }
}

/// The indices from `at` on that no end of `spans` divides.
fn undivided<'a>(at: usize, spans: impl Iterator<Item = &'a Range<usize>>) -> Range<usize> {
    let edges = spans.flat_map(|span| [span.start, span.end]);
    at..edges.filter(|&edge| edge > at).min().unwrap_or(usize::MAX)
}

/// Gives each row's states. It visits a cell once, however many states cover it.
#[derive(Clone)]
pub(super) struct Painter {
    mesh: Mesh,
    regions: Vec<Region>,
    /// The regions that cross all of `crossed_slices`, each with its rows there.
    crossing: Vec<(usize, Range<usize>)>,
    crossed_slices: Range<usize>,
    /// The regions in `crossing` that cross all of `active_rows`, the last first. No other touches those rows.
    active: Vec<usize>,
    active_rows: Range<usize>,
    /// Indices into the states, valid for `painted_rows`.
    painted: Vec<usize>,
    painted_rows: Range<usize>,
}

impl Painter {
    pub fn new(mesh: &Mesh, states: &[State]) -> Self {
        Self {
            mesh: *mesh,
            regions: states.iter().map(|state| Region::of(state, mesh)).collect(),
            crossing: Vec::new(),
            crossed_slices: 0..0,
            active: Vec::new(),
            active_rows: 0..0,
            painted: vec![0; mesh.cells[0]],
            painted_rows: 0..0,
        }
    }

    /// For each cell of a row, the index of its state.
    pub fn row(&mut self, [row, slice]: [usize; 2]) -> &[usize] {
        if !self.crossed_slices.contains(&slice) {
            self.enter(slice);
        }
        if !self.active_rows.contains(&row) {
            self.active_rows = undivided(row, self.crossing.iter().map(|(_, rows)| rows));
            let active = self.crossing.iter().rev().filter(|(_, rows)| rows.contains(&row));
            self.active = active.map(|&(index, _)| index).collect();
        }
        if !self.painted_rows.contains(&row) {
            self.paint([row, slice]);
        }
        &self.painted
    }

    fn enter(&mut self, slice: usize) {
        let crossing =
            self.regions.iter().enumerate().filter(|(_, region)| region.slices.contains(&slice));
        self.crossed_slices = match crossing.clone().any(|(_, region)| region.is_round()) {
            true => slice..slice + 1,
            false => undivided(slice, self.regions.iter().map(|region| &region.slices)),
        };
        self.crossing =
            crossing.map(|(index, region)| (index, region.rows(&self.mesh, slice))).collect();
        (self.active_rows, self.painted_rows) = (0..0, 0..0);
    }

    /// Paints from the last state down, skipping what is painted already.
    fn paint(&mut self, [row, slice]: [usize; 2]) {
        // Each entry leads towards the next unpainted cell.
        let mut next_unpainted: Vec<usize> = (0..=self.painted.len()).collect();
        let mut unpainted_cells = self.painted.len();
        self.painted_rows = row..self.active_rows.end;
        for &index in &self.active {
            let region = &self.regions[index];
            if region.is_round() {
                self.painted_rows.end = row + 1;
            }
            let Range { start: mut cell, end } = region.columns(&self.mesh, [row, slice]);
            while cell < end {
                if next_unpainted[cell] == cell {
                    self.painted[cell] = index;
                    unpainted_cells -= 1;
                    next_unpainted[cell] = cell + 1;
                }
                let next = next_unpainted[cell];
                next_unpainted[cell] = end.max(next);
                cell = next;
            }
            if unpainted_cells == 0 {
                break;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    /// The rule, cell by cell.
    fn covers(state: &State, mesh: &Mesh, cell: [usize; 3]) -> bool {
        let low = [0, 1, 2].map(|a| state.low[a] + mesh.spacing(a) / 100.0);
        let high = [0, 1, 2].map(|a| state.high[a] - mesh.spacing(a) / 100.0);
        let squares = (0..mesh.axes).map(|a| (mesh.centre(a, cell[a]) - low[a]).powi(2));
        match state.geometry {
            None => true,
            Some(Geometry::Rectangle | Geometry::Cuboid) => (0..mesh.axes).all(|a| {
                mesh.vertex(a, cell[a] + 1) >= low[a] && mesh.vertex(a, cell[a]) < high[a]
            }),
            Some(Geometry::Circle) => squares.sum::<f64>().sqrt() <= state.radius,
            Some(Geometry::Point) => (0..mesh.axes).all(|a| mesh.vertex(a, cell[a]) == low[a]),
        }
    }

    fn any_state() -> impl Strategy<Value = State> {
        // Some fall on vertices, and some 1/100 cell short of one.
        let place = || {
            (-12..44, prop::sample::select(vec![0.0, -0.0025, -0.005, 0.1]))
                .prop_map(|(quarters, offset)| f64::from(quarters) / 4.0 + offset)
        };
        let geometry =
            prop::sample::select(vec![Geometry::Rectangle, Geometry::Circle, Geometry::Point]);
        (geometry, [place(), place(), place()], [place(), place(), place()], -0.5..5.0).prop_map(
            |(geometry, low, high, radius)| State {
                geometry: Some(geometry),
                low,
                high,
                radius,
                ..State::default()
            },
        )
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn rows_follow_the_rule_for_cells(
            mut cells in prop::array::uniform3(prop::sample::select(vec![1, 3, 16, 32])),
            axes in 2..4_usize,
            painted in prop::collection::vec(any_state(), 0..12),
        ) {
            cells[2] = if axes == 3 { cells[2].min(16) } else { 1 };
            let mesh = Mesh { axes, cells, low: [0.0, -1.0, 0.0], high: [8.0, 7.0, 8.0] };
            let rows = || (0..cells[1] * cells[2]).map(|row| [row % cells[1], row / cells[1]]);
            let states = [vec![State::default()], painted].concat();
            let mut painter = Painter::new(&mesh, &states);
            for [y, z] in rows() {
                let last_over = |x| states.iter().rposition(|s| covers(s, &mesh, [x, y, z])).unwrap();
                prop_assert_eq!(painter.row([y, z]), (0..cells[0]).map(last_over).collect::<Vec<_>>());
            }
            for state in &states {
                let paints = rows().any(|[y, z]| (0..cells[0]).any(|x| covers(state, &mesh, [x, y, z])));
                prop_assert_eq!(paints, !Region::of(state, &mesh).slices.is_empty());
            }
        }
    }
}
