//! The copy between any two arrays.

use std::collections::VecDeque;

use super::boxes::BoxMove;
use super::copy_plan::{CopyPlan, Planner, Schedule};
use super::mover::Mover;
use super::tiles;
use crate::array::{Arrangement, ElementType, View, ViewMut};
use crate::gpu::{Gpus, Precision, TRANSFER_BYTES};
use crate::{Effort, Error, Result, Tuner};

/// A destination keeps the plans of this many different copies.
const KEPT_PLANS: usize = 16;

/// Queues a copy between two arrays of the same extent, whatever their halos, order, split and devices.
///
/// The copy converts between `f32` and `f64` as `as` does. Cells go through the host only if they change device, and it
/// then blocks while they travel. All ranks call it. Repeating a copy allocates nothing.
///
/// ```
/// use halocline::transpose::Pencils;
/// use halocline::{Axis, Gpus, Grid, copy};
///
/// let gpus = Gpus::all()?;
/// let field = Grid::new(&gpus, [3, 2])?.upload(&[1., 2., 3., 4., 5., 6.])?;
/// let mut pencils = Pencils::<f32>::new(&gpus, [3, 2]).build()?.zeros(Axis::Y)?;
/// copy(&field, &mut pencils)?;
///
/// let mut row = Grid::new(&gpus, [3])?.zeros()?;
/// copy(pencils.view().slice(Axis::Y, 1..2)?, &mut row)?;
/// assert_eq!(row.download()?, [4., 5., 6.]);
/// # Ok::<(), halocline::Error>(())
/// ```
///
/// # Errors
/// [`Error::Invalid`] if the two differ in extent or in their elements, share a buffer, or do not span the same MPI
/// ranks. Or a failure of a device or a rank.
pub fn copy<'a, 'b>(
    source: impl Into<View<'a>>,
    destination: impl Into<ViewMut<'b>>,
) -> Result<()> {
    copy_views(source.into(), destination.into())
}

fn copy_views(source: View<'_>, mut destination: ViewMut<'_>) -> Result<()> {
    check(&source, &destination)?;
    let gpus = joined(source.gpus, &mut destination)?;
    let blocks = source.arrangement.blocks.iter().filter(|it| gpus.local_index(it.site).is_some());
    let mut read: Vec<_> = blocks.map(|it| (it.site, source.buffers[it.buffer].raw())).collect();
    read.sort_unstable();
    let mut blocks =
        destination.arrangement.blocks.iter().filter(|it| gpus.local_index(it.site).is_some());
    if blocks.any(|it| read.binary_search(&(it.site, destination.buffers[it.buffer].raw())).is_ok())
    {
        return Err(Error::Invalid("the source and the destination share a buffer".to_owned()));
    }

    let wanted = PlanKey {
        gpus,
        elements: [source.element, destination.element],
        arrangements: [source.arrangement, destination.arrangement],
    };
    let run = |plans: &mut VecDeque<(PlanKey, CopyPlan)>| {
        let known = plans.iter().position(|(key, _)| key.is(&wanted));
        let (key, plan) = match known.and_then(|index| plans.remove(index)) {
            Some(known) => known,
            None => wanted.plan().map(|plan| (wanted, plan))?,
        };
        key.gpus.enqueue(&plan.bind([source.buffers, destination.buffers])?)?;
        plans.push_front((key, plan));
        plans.truncate(KEPT_PLANS);
        Ok(())
    };
    destination.kept.with(("copy", 0), Precision::default(), || Ok(VecDeque::new()), run)
}

fn check(source: &View<'_>, destination: &ViewMut<'_>) -> Result<()> {
    let (from, to) = (source.element, destination.element);
    if source.extent() != destination.extent() {
        let (from, to) = (source.extent(), destination.extent());
        return Err(Error::Invalid(format!(
            "an extent of {from:?} cannot be copied to one of {to:?}"
        )));
    }
    if from != to && !(from.is_real() && to.is_real()) {
        return Err(Error::Invalid(format!("{} cannot be copied to {}", from.name, to.name)));
    }
    Ok(())
}

/// The source's devices, followed by any others of the destination, whose blocks are renumbered to suit.
fn joined(source: &Gpus, destination: &mut ViewMut<'_>) -> Result<Gpus> {
    let theirs = destination.gpus;
    if source.are(theirs) {
        return Ok(source.clone());
    }
    let both = source.and(theirs).map_err(|_| {
        Error::Invalid(
            "an array that spans MPI ranks can be copied only to and from one on the same devices"
                .to_owned(),
        )
    })?;
    for block in &mut destination.arrangement.blocks {
        let is_its = |gpu| std::sync::Arc::ptr_eq(gpu, &theirs.local()[block.site]);
        block.site = both.local().iter().position(is_its).expect("it has been joined");
    }
    Ok(both)
}

/// All that a plan depends on. The source comes first.
struct PlanKey {
    gpus: Gpus,
    elements: [ElementType; 2],
    arrangements: [Arrangement; 2],
}

impl PlanKey {
    fn is(&self, other: &Self) -> bool {
        self.gpus.are(&other.gpus)
            && (self.elements, &self.arrangements) == (other.elements, &other.arrangements)
    }

    fn plan(&self) -> Result<CopyPlan> {
        let Self { gpus, elements: [from, to], arrangements: [source, destination] } = self;
        let mut firsts = source.blocks.iter().flat_map(|from| {
            destination.blocks.iter().filter_map(move |to| BoxMove::between(from, to))
        });
        let (typical, untuned) =
            (firsts.next().unwrap_or(BoxMove::transposing([1; 3])), Tuner::new(Effort::Off));
        let mover = |bytes| tiles::choose(gpus, &untuned, &typical, bytes);
        let movers = [mover(from.bytes)?, Mover { converts: from != to, ..mover(to.bytes)? }];
        let cells = source.extent.into_iter().fold(1, usize::saturating_mul);
        let mailbox_len = cells.min(TRANSFER_BYTES.min(gpus.binding_bytes() as usize) / from.bytes);
        Planner { gpus, movers, schedule: Schedule::Pipelined, mailbox_len }
            .plan(source, destination)
    }
}
