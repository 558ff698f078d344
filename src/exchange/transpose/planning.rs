//! Chooses the grid of pencils and the schedule: by a model, or at full effort by timing them.

use super::Schedule;
use super::plan::Transpose;
use super::shape::{MOST_PENCILS_A_DEVICE, Orientation, Shape, Split};
use crate::array::{Host, Store};
use crate::exchange::mover::TILED;
use crate::exchange::tiles::precision_of;
use crate::gpu::Gpus;
use crate::grid::{Placement, is_weighted};
use crate::tune::{JointTrial, Subject, Workload};
use crate::{Effort, Error, Result, Tuner};

/// A cell that changes device costs about as much as this many that stay.
const TRAVEL_COST: f64 = 50.0;

/// What the caller has stated.
#[derive(Debug, Clone)]
pub(super) struct Request<'a> {
    pub gpus: &'a Gpus,
    pub extent: [usize; 3],
    pub axes: usize,
    pub halo: [usize; 3],
    pub element_bytes: usize,
    pub parts: Option<[usize; 2]>,
    pub schedule: Option<Schedule>,
}

impl Request<'_> {
    pub fn choose(&self, tuner: &Tuner) -> Result<Shape> {
        let trial = PlanTrial { request: self, splits: self.splits()? };
        self.shape(tuner.choose_jointly(self.gpus, &trial)?)
    }

    fn shape(&self, split: Split) -> Result<Shape> {
        Shape::new(self.gpus, self.extent, self.axes, self.halo, self.element_bytes, split)
    }

    /// The splits that can run, the likeliest first. A device gets several pencils only if one would be too large.
    fn splits(&self) -> Result<Vec<Split>> {
        if let Some(parts) = self.parts {
            return self.runnable(vec![self.checked(parts)?]);
        }
        let with = |each: usize| {
            let count = each * self.gpus.sites().len();
            let grids = (1..=count).filter(|p| count.is_multiple_of(*p)).map(|p| [p, count / p]);
            let mut grids: Vec<_> = grids.filter(|&[_, q]| self.axes == 3 || q == 1).collect();
            if is_weighted(self.gpus) && grids.iter().any(|&grid| self.follows_weights(grid)) {
                grids.retain(|&grid| self.follows_weights(grid));
            }
            grids.sort_by(|a, b| self.modelled_cost(*a).total_cmp(&self.modelled_cost(*b)));
            self.runnable(grids)
        };
        let mut outcome = with(1);
        for each in 2..=MOST_PENCILS_A_DEVICE {
            if !matches!(outcome, Err(Error::TooLarge { .. })) {
                break;
            }
            outcome = with(each);
        }
        outcome
    }

    /// Only slabs can give each device any share, and only if they have cells to spare.
    fn follows_weights(&self, [p, q]: [usize; 2]) -> bool {
        let has_surplus =
            |axis: usize, count: usize| self.extent[axis] / self.halo[axis].max(1) > count;
        q == 1 && has_surplus(0, p) && has_surplus(1, p)
            || p == 1 && has_surplus(1, q) && has_surplus(2, q)
    }

    fn checked(&self, [p, q]: [usize; 2]) -> Result<[usize; 2]> {
        let most = MOST_PENCILS_A_DEVICE * self.gpus.sites().len();
        if !(1..=most).contains(&p.saturating_mul(q)) {
            let message = format!("these devices take 1 to {most} pencils, not {p} x {q}");
            return Err(Error::Invalid(message));
        }
        if self.axes == 2 && q > 1 {
            return Err(Error::Invalid(format!(
                "two axes are cut into P x 1 pencils, not {p} x {q}"
            )));
        }
        Ok([p, q])
    }

    /// If none of `grids` can run, the reason is the first one's.
    fn runnable(&self, grids: Vec<[usize; 2]>) -> Result<Vec<Split>> {
        let (mut splits, mut refusal) = (Vec::new(), None);
        for parts in grids {
            let schedule = self.schedule.unwrap_or_default();
            match self.shape(Split { parts, schedule }) {
                Ok(shape) if self.schedule.is_none() && shape.spans_devices() => {
                    splits.extend(
                        [schedule, Schedule::Plain].map(|schedule| Split { parts, schedule }),
                    );
                }
                Ok(shape) => splits.push(shape.split),
                Err(error) => refusal = refusal.or(Some(error)),
            }
        }
        refusal.filter(|_| splits.is_empty()).map_or(Ok(splits), Err)
    }

    /// The cost of X to Y and Y to Z, for the largest pencil.
    fn modelled_cost(&self, [p, q]: [usize; 2]) -> f64 {
        let [nx, ny, nz] = self.extent;
        let cells = |whole: usize, (a, p): (usize, usize), (b, q): (usize, usize)| {
            whole as f64 * a.div_ceil(p) as f64 * b.div_ceil(q) as f64
        };
        let [x, y, z] =
            [cells(nx, (ny, p), (nz, q)), cells(ny, (nz, q), (nx, p)), cells(nz, (nx, p), (ny, q))];
        let each = |peers: usize| 1.0 + TRAVEL_COST * (1.0 - 1.0 / peers as f64);
        x.max(y) * each(p) + y.max(z) * each(q)
    }
}

struct PlanTrial<'a> {
    request: &'a Request<'a>,
    splits: Vec<Split>,
}

/// An array along each axis, and the transposes that go through them all and back.
struct TransposeCycle {
    shape: Shape,
    arrays: Vec<Store>,
    transposes: Vec<Transpose>,
}

impl PlanTrial<'_> {
    fn cycle(&self, split: Split) -> Result<TransposeCycle> {
        let (shape, untuned) = (self.request.shape(split)?, Tuner::new(Effort::Off));
        let (axes, along) = (self.request.axes, &shape.orientations);
        let arrays = along.iter().map(|along| u128::from(shape.array_bytes(along))).sum::<u128>();
        let needed = arrays + 2 * (axes as u128 - 1) * u128::from(shape.transpose_bytes());
        for site in shape.gpus.sites() {
            site.adapter.check_memory(needed, || format!("a trial of {shape}"))?;
        }
        let arrays = along.iter().map(|along| Store::new(&along.grid, shape.element_bytes, 1));
        let arrays: Vec<_> = arrays.collect::<Result<_>>()?;
        let steps =
            (1..axes).map(|to| [to - 1, to]).chain((1..axes).rev().map(|from| [from, from - 1]));
        let transpose = |step: [usize; 2]| {
            Transpose::new(&shape, &untuned, step.map(|at| &along[at]), step.map(|at| &arrays[at]))
        };
        let transposes = steps.map(transpose).collect::<Result<_>>()?;
        Ok(TransposeCycle { shape, arrays, transposes })
    }

    /// The elements of a row that starts at `first`, each made of its cell's number.
    fn numbered(&self, along: &Orientation, first: [usize; 3], bytes: usize) -> Vec<u8> {
        let (Request { extent, element_bytes, .. }, words) = (self.request, bytes / 4);
        let whole = Placement::dense(1, *extent, [0, 1, 2]);
        let (start, step) = (whole.index(along.unpermuted(first)), whole.strides[along.order[0]]);
        let number = |word: usize| (start + word * 4 / element_bytes * step) as u32;
        (0..words).flat_map(|word| number(word).to_ne_bytes()).collect()
    }
}

impl JointTrial for PlanTrial<'_> {
    type Variant = Split;

    fn subject(&self) -> Subject {
        let Request { gpus, extent, element_bytes, parts, schedule, .. } = *self.request;
        let (devices, ranks) = (gpus.sites().len(), gpus.ranks().map_or(1, |ranks| ranks.count()));
        let kernel = format!("pencils/{element_bytes}-byte/{devices}-devices/{ranks}-ranks");
        // A choice among a few says nothing of the others.
        let mut source = format!("{}{parts:?}{schedule:?}", TILED.text());
        if is_weighted(gpus) {
            source += "weighted";
        }
        Subject::new(&kernel, &source, precision_of(element_bytes), extent)
    }

    fn candidates(&self) -> Vec<Split> {
        self.splits.clone()
    }

    fn verify(&self, split: Split) -> Result<bool> {
        let TransposeCycle { shape, arrays, mut transposes } = self.cycle(split)?;
        let (along, last) = (&shape.orientations, arrays.len() - 1);
        arrays[0].write_runs(0, Host::Owner, |first, mut run| {
            run.copy_from_slice(&self.numbered(&along[0], first, run.len()));
        })?;
        let mut is_right = true;
        for (transposes, end) in transposes.chunks_mut(last).zip([last, 0]) {
            transposes.iter_mut().try_for_each(Transpose::run)?;
            arrays[end].read_rows(0, Host::Owner, |first, row| {
                is_right &= *row == self.numbered(&along[end], first, row.len());
            })?;
            // Otherwise the way back would find its answers in place.
            arrays[..last].iter().try_for_each(|array| shape.gpus.submit([&array.clear()?]))?;
        }
        Ok(is_right)
    }

    fn workload(&self, split: Split) -> Result<Workload> {
        let TransposeCycle { shape, transposes, .. } = self.cycle(split)?;
        let cells = shape.orientations[0].grid.cells() as f64;
        let bytes = 2.0 * cells * (shape.element_bytes * transposes.len()) as f64;
        Ok(Workload::repeating(
            transposes.into_iter().flat_map(|it| it.program).collect(),
            1,
            bytes,
        ))
    }
}
