use super::shape::{Shape, Split};
use super::{Schedule, Transpose, agrees_with_host};
use crate::array::{Host, Store};
use crate::exchange::array::{decode, encode};
use crate::exchange::boxes::BoxMove;
use crate::exchange::tiles::TileTrial;
use crate::gpu::testing::test_gpus;
use crate::grid::Placement;
use crate::needs::usual_or_thorough;
use crate::tune::{Trial, fitting};
use crate::{Effort, Gpus, Tuner};

#[test]
fn tiles_turn_arrays_as_the_host_does() {
    // A software adapter compiles too slowly for all of them.
    let step =
        if test_gpus().first().adapter.is_software() { usual_or_thorough(37, 13) } else { 1 };
    assert!(agrees_with_host(test_gpus(), |count| (0..count).step_by(step).collect()).unwrap());
}

#[test]
fn a_tile_is_reported_for_the_whole_array_and_not_for_its_sample() {
    let mut trial = TileTrial::new(test_gpus(), [16_384, 16_384, 1], 8);
    let workload = trial.workload(fitting(test_gpus(), trial.candidates())[0]).unwrap();
    assert_eq!(workload.bytes, 2.0 * 8.0 * 16_384.0 * 16_384.0);
    assert!(workload.calls < 1.0, "{workload:?}");
}

fn pairs(moves: &[BoxMove]) -> Vec<[usize; 2]> {
    let each = |moved: &BoxMove| {
        let (moved, [a, b, _]) = (*moved, moved.extent);
        let places = (0..moved.len()).map(move |at| [at % a, at / a % b, at / a / b]);
        places.map(move |place| [moved.source.index(place), moved.destination.index(place)])
    };
    let mut pairs: Vec<_> = moves.iter().flat_map(each).collect();
    pairs.sort_unstable();
    pairs
}

#[test]
fn simplifying_and_cutting_move_the_same_elements() {
    let orders = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];
    for case in 0..6 * 27 * 4 {
        let extent = [case / 6, case / 18, case / 54].map(|at| [1, 4, 7][at % 3]);
        let padded = |gap: usize| extent.map(|cells| cells + gap % 2);
        let source = Placement::dense(3, padded(case / 162), [0, 1, 2]);
        let destination = Placement::dense(5, padded(case / 324), orders[case % 6]);
        let moved = BoxMove { extent, source, destination };
        for most in [1, 5, 30, 1000] {
            let pieces = moved.pieces(most);
            assert!(pieces.iter().all(|piece| piece.len() <= most));
            assert_eq!(pairs(&pieces), pairs(&[moved]), "{moved:?} in pieces of {most}");
        }
    }
}

#[test]
fn many_short_messages_share_two_mailboxes() {
    let gpus =
        test_gpus().and(&Gpus::best().unwrap()).unwrap().and(&Gpus::best().unwrap()).unwrap();
    let split = Split { parts: [2, 2], schedule: Schedule::Pipelined };
    let shape = Shape::new(&gpus, [9, 7, 5], 3, [0; 3], 4, split).unwrap();
    let shape = Shape { message_bytes: 40, ..shape };
    let [from, to] = [0, 2].map(|axis| &shape.orientations[axis]);
    let [source, destination] = [from, to].map(|along| Store::new(&along.grid, 4, 1).unwrap());
    let untuned = Tuner::new(Effort::Off);
    let mut transpose =
        Transpose::new(&shape, &untuned, [from, to], [&source, &destination]).unwrap();
    assert!(transpose.program.iter().filter(|command| command.is_transfer()).count() > 20);
    for first in [1, 1000] {
        let values: Vec<u32> = (first..first + 9 * 7 * 5).collect();
        source.write(0, Host::Owner, &values, encode).unwrap();
        transpose.run().unwrap();
        let expected = (0..values.len()).map(|at| values[at / 5 + 63 * (at % 5)]);
        assert_eq!(destination.read(0, Host::Lead, decode).unwrap(), Some(expected.collect()));
    }
}
