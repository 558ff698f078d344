//! Chooses on which geometric levels the subdomains exchange, and from which on every device holds all.
//!
//! An exchange between devices is a round trip through the host. Deeper halos and an earlier gather spare some, and
//! cost repeated cells and longer messages. No choice changes the cycle's result.

use std::ops::Range;

use super::levels::Level;
use super::patches::{Geometry, Schedule, Spans};
use crate::gpu::Gpus;

/// The exchanges of a cycle. With the two reductions of the method round it, an iteration then makes five round trips.
const MOST_EXCHANGES: usize = 3;
/// Each exchange beyond [`MOST_EXCHANGES`] must save this many times its cost.
const EXTRA_EXCHANGE_PENALTY: f64 = 20.0;

/// The costs of communication, in cells that a device could smooth meanwhile.
struct Costs {
    round_trip: f64,
    received_cell: f64,
}

impl Costs {
    fn on(gpus: &Gpus) -> Self {
        match (gpus.lead().is_software(), gpus.share_a_card()) {
            (true, _) => Self { round_trip: 2e4, received_cell: 1.0 },
            (false, false) => Self { round_trip: 3e6, received_cell: 12.0 },
            // The card switches between its contexts.
            (false, true) => Self { round_trip: 1e7, received_cell: 12.0 },
        }
    }
}

/// No level of more than `most_gathered` cells is gathered, but for the last. The finest level keeps the least
/// halo unless it `may_be_deep`.
pub(super) fn choose(
    geometry: Geometry<'_>,
    levels: &[Level],
    most_gathered: f64,
    may_be_deep: bool,
) -> Schedule {
    let (gpus, last) = (geometry.grid.gpus(), levels.len() - 1);
    let first = (1..last).find(|&level| levels[level].count() <= most_gathered).unwrap_or(last);
    let fills_halo = gpus.sites().len() > 1 && may_be_deep;
    let plain = Schedule { gathered: first, between: 1..first, fills_halo };
    if gpus.sites().len() == 1 {
        return plain;
    }
    let candidates = (first..=last).flat_map(|gathered| {
        let one_between = (1..gathered).map(|level| level..level + 1);
        let schedule = move |between| Schedule { gathered, between, fills_halo };
        [1..gathered, 0..0].into_iter().chain(one_between).map(schedule)
    });
    let is_possible = |it: &Schedule| {
        (1..it.gathered)
            .all(|level| it.exchanges(level) || geometry.can_deepen() && (level > 1 || may_be_deep))
    };
    let costs = Costs::on(gpus);
    // Whole numbers, so that every rank breaks ties alike.
    candidates
        .filter(is_possible)
        .min_by_key(|it| cost(it, geometry, levels, &costs) as u64)
        .unwrap_or(plain)
}

/// The cost of a cycle, for the device with the largest patches.
fn cost(schedule: &Schedule, geometry: Geometry<'_>, levels: &[Level], costs: &Costs) -> f64 {
    let parts = geometry.grid.partition().most_parts_per_site() as f64;
    let cells = |spans: &Spans| {
        let longest =
            |along: &Vec<Range<i32>>| along.iter().map(Range::len).max().unwrap_or(1) as f64;
        parts * spans.iter().map(longest).product::<f64>()
    };
    let held = geometry.held(levels, schedule);
    let of_level = |(index, level): (usize, &Level)| {
        let held = held.get(index).map_or(level.count(), cells);
        let received =
            if schedule.exchanges(index) { held - cells(&geometry.shares(level)) } else { 0.0 };
        held * level.steps as f64 / 4.0 + costs.received_cell * received.max(0.0)
    };
    let exchanges = 2 + schedule.between.len();
    let trips =
        exchanges as f64 + EXTRA_EXCHANGE_PENALTY * exchanges.saturating_sub(MOST_EXCHANGES) as f64;
    levels.iter().enumerate().map(of_level).sum::<f64>() + trips * costs.round_trip
}
