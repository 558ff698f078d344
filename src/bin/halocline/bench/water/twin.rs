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
        0.9 * 0.5 * state.iter().map(limit).fold(f64::INFINITY, f64::min)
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
            let twice = euler(&euler(state, &[0, 1]), &[0, 1]);
            state.iter().zip(twice).map(|(a, b)| from_fn(|v| a[v].midpoint(b[v]))).collect()
        };
        let settled = |q: State| [q[0], Side::of(q).q[1], Side::of(q).q[2]];
        stepped.into_iter().map(settled).collect()
    }

    /// Takes from `to` what flows out of each cell of `from` along `axis`.
    fn sweep(&self, from: &[State], to: &mut [State], axis: usize, dt: f64) {
        let (length, strides) = (self.cells[axis], [1, self.cells[0]]);
        let turned = |[h, m, n]: State| if axis == 0 { [h, m, n] } else { [h, n, m] };
        let edges = self.edges.of([Axis::X, Axis::Y][axis]);
        for line in 0..self.cells[1 - axis] {
            let index = |k: isize| line * strides[1 - axis] + k as usize * strides[axis];
            let (cell, n) = (|k: isize| turned(from[index(k)]), length as isize);
            let padded = (-2..n + 2).map(|k| match edges[usize::from(k >= 0)] {
                _ if (0..n).contains(&k) => cell(k),
                Edge::Periodic => cell(k.rem_euclid(n)),
                Edge::Fixed(q) => turned(q),
                Edge::Open => cell(k.clamp(0, n - 1)),
                _ => {
                    let [h, along, across] =
                        cell(if k < 0 { -1 - k } else { 2 * n - 1 - k }.clamp(0, n - 1));
                    [h, -along, across]
                }
            });
            let padded: Vec<_> = padded.collect();
            let fluxes: Vec<_> = padded.windows(4).map(|four| turned(self.flux(four))).collect();
            for (k, faces) in (0..).zip(fluxes.windows(2)) {
                let q = &mut to[index(k)];
                *q = from_fn(|v| q[v] - dt / self.spacing[axis] * (faces[1][v] - faces[0][v]));
            }
        }
    }

    /// Through the face in the middle of four cells.
    fn flux(&self, four: &[State]) -> State {
        if self.scheme == Scheme::Hll {
            return hll(four[1], four[2]);
        }
        let face = |three: &[State], side: f64| from_fn(|v| three[1][v] + side * slope(three, v));
        central_upwind(face(&four[..3], 0.5), face(&four[1..], -0.5))
    }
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
