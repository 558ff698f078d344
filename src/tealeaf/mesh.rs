//! The mesh, and which state each of its cells takes.
//!
//! Every comparison is made as the reference makes it, in f64, since one cell's difference is a
//! different problem.

use std::ops::Range;

use super::deck::{Geometry, State};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Mesh {
    pub cells: [usize; 2],
    pub low: [f64; 2],
    pub high: [f64; 2],
}

impl Mesh {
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

    /// The cells along `axis` whose centres are within `radius` of a point that lies at `at` on that
    /// axis and `across` away from it.
    fn chord(&self, axis: usize, at: f64, across: f64, radius: f64) -> Range<usize> {
        let along = |index| self.centre(axis, index) - at;
        let inside = |index| (along(index) * along(index) + across * across).sqrt() <= radius;
        self.first(axis, |index| along(index) >= 0.0 || inside(index))
            ..self.first(axis, |index| along(index) >= 0.0 && !inside(index))
    }
}

/// The cells that a state paints.
#[derive(Debug, Clone)]
pub(super) struct Region {
    /// Empty if it paints none.
    pub rows: Range<usize>,
    shape: Shape,
}

#[derive(Debug, Clone)]
enum Shape {
    Columns(Range<usize>),
    Circle { centre: [f64; 2], radius: f64 },
}

impl Region {
    pub fn of(state: &State, mesh: &Mesh) -> Self {
        let nudge = |axis: usize| mesh.spacing(axis) / 100.0;
        let low = [0, 1].map(|axis| state.low[axis] + nudge(axis));
        let span = |axis: usize| {
            let from = |limit: f64| mesh.first(axis, |index| mesh.vertex(axis, index) >= limit);
            match state.geometry {
                None => 0..mesh.cells[axis],
                Some(Geometry::Point) => from(low[axis])..from(low[axis].next_up()),
                Some(_) => {
                    mesh.first(axis, |index| mesh.vertex(axis, index + 1) >= low[axis])
                        ..from(state.high[axis] - nudge(axis))
                }
            }
        };
        if state.geometry != Some(Geometry::Circle) {
            let rows = if span(0).is_empty() { 0..0 } else { span(1) };
            return Self { rows, shape: Shape::Columns(span(0)) };
        }
        // The circle is tallest in the column nearest its centre.
        let past = mesh.first(0, |index| mesh.centre(0, index) >= low[0]);
        let distance = |index: usize| (mesh.centre(0, index.min(mesh.cells[0] - 1)) - low[0]).abs();
        let nearest = distance(past).min(distance(past.saturating_sub(1)));
        let shape = Shape::Circle { centre: low, radius: state.radius };
        Self { rows: mesh.chord(1, low[1], nearest, state.radius), shape }
    }

    fn columns(&self, mesh: &Mesh, row: usize) -> Range<usize> {
        match self.shape {
            Shape::Columns(ref columns) => columns.clone(),
            Shape::Circle { centre, radius } => {
                mesh.chord(0, centre[0], mesh.centre(1, row) - centre[1], radius)
            }
        }
    }
}

/// Gives each row's states. It visits a cell once, however many states cover it.
pub(super) struct Painter {
    mesh: Mesh,
    regions: Vec<Region>,
    /// The regions that cross all of `active_rows`, the last first. No other touches those rows.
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
            active: Vec::new(),
            active_rows: 0..0,
            painted: vec![0; mesh.cells[0]],
            painted_rows: 0..0,
        }
    }

    /// For each cell of `row`, the index of its state.
    pub fn row(&mut self, row: usize) -> &[usize] {
        if !self.active_rows.contains(&row) {
            let edges = self.regions.iter().flat_map(|region| [region.rows.start, region.rows.end]);
            self.active_rows = row..edges.filter(|&edge| edge > row).min().unwrap_or(usize::MAX);
            let crosses = |&index: &usize| self.regions[index].rows.contains(&row);
            self.active = (0..self.regions.len()).rev().filter(crosses).collect();
        }
        if !self.painted_rows.contains(&row) {
            self.paint(row);
        }
        &self.painted
    }

    /// Paints from the last state down, skipping what is painted already.
    fn paint(&mut self, row: usize) {
        // Each entry leads towards the next bare cell.
        let mut onward: Vec<usize> = (0..=self.painted.len()).collect();
        let mut bare_cells = self.painted.len();
        self.painted_rows = row..self.active_rows.end;
        for &index in &self.active {
            let region = &self.regions[index];
            if matches!(region.shape, Shape::Circle { .. }) {
                self.painted_rows.end = row + 1;
            }
            let Range { start: mut cell, end } = region.columns(&self.mesh, row);
            while cell < end {
                if onward[cell] == cell {
                    self.painted[cell] = index;
                    bare_cells -= 1;
                    onward[cell] = cell + 1;
                }
                let next = onward[cell];
                onward[cell] = end.max(next);
                cell = next;
            }
            if bare_cells == 0 {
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
    fn covers(state: &State, mesh: &Mesh, cell: [usize; 2]) -> bool {
        let low = [0, 1].map(|a| state.low[a] + mesh.spacing(a) / 100.0);
        let high = [0, 1].map(|a| state.high[a] - mesh.spacing(a) / 100.0);
        let [dx, dy] = [0, 1].map(|a| mesh.centre(a, cell[a]) - low[a]);
        match state.geometry {
            None => true,
            Some(Geometry::Rectangle) => (0..2).all(|a| {
                mesh.vertex(a, cell[a] + 1) >= low[a] && mesh.vertex(a, cell[a]) < high[a]
            }),
            Some(Geometry::Circle) => (dx * dx + dy * dy).sqrt() <= state.radius,
            Some(Geometry::Point) => (0..2).all(|a| mesh.vertex(a, cell[a]) == low[a]),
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
        (geometry, [place(), place()], [place(), place()], -0.5..5.0).prop_map(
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
            cells in prop::array::uniform2(prop::sample::select(vec![1, 3, 16, 32])),
            painted in prop::collection::vec(any_state(), 0..12),
        ) {
            let mesh = Mesh { cells, low: [0.0, -1.0], high: [8.0, 7.0] };
            let states = [vec![State::default()], painted].concat();
            let mut painter = Painter::new(&mesh, &states);
            for y in 0..cells[1] {
                let last_over = |x| states.iter().rposition(|s| covers(s, &mesh, [x, y])).unwrap();
                prop_assert_eq!(painter.row(y), (0..cells[0]).map(last_over).collect::<Vec<_>>());
            }
            for state in &states {
                let paints = (0..cells[0] * cells[1]).any(|i| covers(state, &mesh, [i % cells[0], i / cells[0]]));
                prop_assert_eq!(paints, !Region::of(state, &mesh).rows.is_empty());
            }
        }
    }
}
