//! Shallow water in plain f64, face by face, with the model's default constants. The tests include
//! this file.

use std::array::from_fn;

use halocline::stencil::{Edge, Scheme};
use halocline::{Axis, Sides};

const GRAVITY: f64 = 9.81;
const THETA: f64 = 1.3;
const DRY: f64 = 1e-6;

/// h, hu and hv. Along a line of cells the second is the discharge along it.
type State = [f64; 3];

pub struct Twin {
    pub scheme: Scheme,
    pub cells: [usize; 2],
    pub spacing: [f64; 2],
    pub edges: Sides<Edge>,
}

impl Twin {
    pub fn dt(&self, state: &[State]) -> f64 {
        let limit = |&q: &State| {
            let Side { u, v, c, .. } = Side::of(q);
            (self.spacing[0] / (u.abs() + c)).min(self.spacing[1] / (v.abs() + c))
        };
        let edges = [Axis::X, Axis::Y].into_iter().flat_map(|axis| self.edges.of(axis));
        let fixed =
            edges.filter_map(|edge| if let Edge::Fixed(q) = edge { Some(limit(&q)) } else { None });
        0.9 * 0.5 * state.iter().map(limit).chain(fixed).fold(f64::INFINITY, f64::min)
    }

    pub fn step(&self, state: &[State], dt: f64) -> Vec<State> {
        let euler = |from: &[State], axes: &[usize]| {
            let mut to = from.to_vec();
            axes.iter().for_each(|&axis| self.sweep(from, &mut to, axis, dt));
            to
        };
        let stepped = if self.scheme == Scheme::Hll {
            euler(&euler(state, &[0]), &[1])
        } else {
            let stage = |from: &[State]| self.restrained(from, euler(from, &[0, 1]), dt);
            let twice = stage(&stage(state));
            state.iter().zip(twice).map(|(a, b)| from_fn(|v| a[v].midpoint(b[v]))).collect()
        };
        let settled = |q: State| [q[0], Side::of(q).q[1], Side::of(q).q[2]];
        stepped.into_iter().map(settled).collect()
    }

    /// Slows each cell of `to` that has become fast to the fronts that run from its neighbours in `from`.
    fn restrained(&self, from: &[State], mut to: Vec<State>, dt: f64) -> Vec<State> {
        let is_slow =
            |q: &State| (0..2).all(|a| dt * q[1 + a].abs() <= 0.4 * q[0] * self.spacing[a]);
        for (i, q) in to.iter_mut().enumerate().filter(|(_, q)| !is_slow(q)) {
            let (cell, mut fastest) = ([i % self.cells[0], i / self.cells[0]], [0.0; 2]);
            for (axis, offset) in [(0, -1), (0, 0), (0, 1), (1, -1), (1, 1)] {
                let beside = self.line(from, axis, cell[1 - axis]).at(cell[axis] as isize + offset);
                let Side { u, v, c, .. } = Side::of(turned(beside, axis));
                fastest = [
                    f64::max(fastest[0], u.abs() + 2.0 * c),
                    f64::max(fastest[1], v.abs() + 2.0 * c),
                ];
            }
            (0..2).for_each(|a| q[1 + a] = q[1 + a].max(-q[0] * fastest[a]).min(q[0] * fastest[a]));
        }
        to
    }

    fn line<'a>(&self, state: &'a [State], axis: usize, index: usize) -> Line<'a> {
        let strides = [1, self.cells[0]];
        Line {
            from_first: &state[index * strides[1 - axis]..],
            stride: strides[axis],
            length: self.cells[axis] as isize,
            axis,
            edges: self.edges.of([Axis::X, Axis::Y][axis]),
        }
    }

    /// Takes from `to` what flows out of each cell of `from` along `axis`.
    fn sweep(&self, from: &[State], to: &mut [State], axis: usize, dt: f64) {
        let (strides, per_width) = ([1, self.cells[0]], dt / self.spacing[axis]);
        for index in 0..self.cells[1 - axis] {
            let line = self.line(from, axis, index);
            let padded: Vec<_> = (-2..line.length + 2).map(|k| line.at(k)).collect();
            let fluxes: Vec<_> =
                padded.windows(4).map(|four| turned(self.flux(four, per_width), axis)).collect();
            for (k, faces) in fluxes.windows(2).enumerate() {
                let q = &mut to[index * strides[1 - axis] + k * strides[axis]];
                *q = from_fn(|v| q[v] - per_width * (faces[1][v] - faces[0][v]));
            }
        }
    }

    /// Through the face in the middle of four cells. `per_width` is dt over the spacing.
    fn flux(&self, four: &[State], per_width: f64) -> State {
        if self.scheme == Scheme::Hll {
            return hll(four[1], four[2]);
        }
        let face = |three: &[State], side: f64| from_fn(|v| three[1][v] + side * slope(three, v));
        let flux = central_upwind(face(&four[..3], 0.5), face(&four[1..], -0.5));
        let [h, m, _] = four[if flux[0] > 0.0 { 1 } else { 2 }];
        let quarter = 0.2499 * (h - 1e-30) / per_width;
        let spare = (quarter + (m * flux[0].signum() / 2.0).min(quarter)).max(0.0);
        flux.map(|value| if flux[0].abs() > spare { value * spare / flux[0].abs() } else { value })
    }
}

/// A row or a column of cells.
struct Line<'a> {
    from_first: &'a [State],
    stride: usize,
    length: isize,
    axis: usize,
    edges: [Edge; 2],
}

impl Line<'_> {
    /// Cell k, which may lie beyond the edges, turned to the line's axis.
    fn at(&self, k: isize) -> State {
        let n = self.length;
        match self.edges[usize::from(k >= 0)] {
            _ if (0..n).contains(&k) => {
                turned(self.from_first[k as usize * self.stride], self.axis)
            }
            Edge::Periodic => self.at(k.rem_euclid(n)),
            Edge::Fixed(q) => turned(q, self.axis),
            Edge::Open => self.at(k.clamp(0, n - 1)),
            _ => {
                let [h, along, across] = self.at(if k < 0 { -1 - k } else { 2 * n - 1 - k });
                [h, -along, across]
            }
        }
    }
}

fn turned([h, m, n]: State, axis: usize) -> State {
    if axis == 0 { [h, m, n] } else { [h, n, m] }
}

fn slope(three: &[State], v: usize) -> f64 {
    let [a, b, c] = from_fn(|cell| three[cell][v]);
    let slopes = [THETA * (b - a), (c - a) / 2.0, THETA * (c - b)];
    let share_a_sign = slopes.iter().all(|&s| s > 0.0) || slopes.iter().all(|&s| s < 0.0);
    if !share_a_sign || three.iter().any(|q| q[0] < DRY) {
        return 0.0;
    }
    slopes.into_iter().map(f64::abs).fold(f64::INFINITY, f64::min).copysign(slopes[0])
}

/// The water on one side of a face.
#[derive(Clone, Copy)]
struct Side {
    q: State,
    u: f64,
    v: f64,
    c: f64,
}

impl Side {
    fn of([h, m, n]: State) -> Self {
        let h = h.max(0.0);
        let divisor = h.max((h * h / (2.0 * DRY) + DRY / 2.0).min(DRY));
        let (u, v) = (m / divisor, n / divisor);
        Self {
            q: if h < DRY { [h, h * u, h * v] } else { [h, m, n] },
            u,
            v,
            c: (GRAVITY * h).sqrt(),
        }
    }

    fn flux(self) -> State {
        let [h, m, n] = self.q;
        [m, m * self.u + GRAVITY * h * h / 2.0, n * self.u]
    }
}

fn one_sided_speeds(l: Side, r: Side) -> (f64, f64) {
    ((l.u - l.c).min(r.u - r.c).min(0.0), (l.u + l.c).max(r.u + r.c).max(0.0))
}

fn blend(l: Side, r: Side, (low, high): (f64, f64)) -> State {
    if high == low {
        return [0.0; 3];
    }
    let (fl, fr) = (l.flux(), r.flux());
    from_fn(|v| (high * fl[v] - low * fr[v] + high * low * (r.q[v] - l.q[v])) / (high - low))
}

pub fn central_upwind(left: State, right: State) -> State {
    let (l, r) = (Side::of(left), Side::of(right));
    blend(l, r, one_sided_speeds(l, r))
}

pub fn hll(left: State, right: State) -> State {
    let (l, r) = (Side::of(left), Side::of(right));
    let (hl, hr) = (l.q[0], r.q[0]);
    let middle = (hl + hr) / 2.0 - (r.u - l.u) * (hl + hr) / (l.c + r.c) / 4.0;
    let factor = |h: f64| if middle > h { ((middle + h) * middle / 2.0).sqrt() / h } else { 1.0 };
    let (low, high) = match (hl >= DRY, hr >= DRY) {
        (true, true) => (l.u - l.c * factor(hl), r.u + r.c * factor(hr)),
        (true, false) => (l.u - l.c, l.u + 2.0 * l.c),
        (false, true) => (r.u - 2.0 * r.c, r.u + r.c),
        (false, false) => one_sided_speeds(l, r),
    };
    match if low < high { (low, high) } else { one_sided_speeds(l, r) } {
        (low, high) if low == high => [0.0; 3],
        (0.0.., _) => l.flux(),
        (_, ..=0.0) => r.flux(),
        speeds => blend(l, r, speeds),
    }
}
