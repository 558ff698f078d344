//! The kernels of transposes on a caller's buffers, against their formulas.

use halocline::transpose::{Block, Permutation, PermutationBuilder, PermutationKind};
use halocline::{Element, wgpu};
use proptest::prelude::*;

use crate::fields::assert_invalid;
use crate::needs::usual_or_thorough;
use crate::transposes::{bits, bytes};
use crate::{GPUS, devices, seeded};

const WHOLE: [PermutationKind; 4] = [
    PermutationKind::Copy,
    PermutationKind::Forward,
    PermutationKind::Backward,
    PermutationKind::BackwardStart,
];
const BY_BLOCKS: [PermutationKind; 8] = [
    PermutationKind::BackwardEnd,
    PermutationKind::CopyBlocks,
    PermutationKind::Pack,
    PermutationKind::PackForward,
    PermutationKind::PackBackward,
    PermutationKind::Unpack,
    PermutationKind::UnpackForward,
    PermutationKind::UnpackBackward,
];

/// Runs it whole, or these blocks of it, into zeros.
fn permuted<T: Element>(
    builder: PermutationBuilder,
    values: &[T],
    blocks: Option<&[usize]>,
) -> Vec<T> {
    let [source, destination] =
        [values, &vec![T::zeroed(); values.len()]].map(|it| devices::upload(&GPUS, it));
    let mut permutation = builder.build::<T>(&source, &destination).unwrap();
    match blocks {
        Some(blocks) => blocks.iter().for_each(|&block| permutation.run_block(block).unwrap()),
        None => permutation.run().unwrap(),
    }
    devices::download(&GPUS, &destination)
}

/// Where element (a, b, c) of a block of extent m is read and written, in an array of extent n.
fn formula(
    kind: PermutationKind,
    is_flat: bool,
    [n, m]: [[usize; 3]; 2],
    [a, b, c]: [usize; 3],
) -> [usize; 2] {
    let abc = |e: [usize; 3]| a + e[0] * (b + e[1] * c);
    let bca = |e: [usize; 3]| b + e[1] * (c + e[2] * a);
    let cab = |e: [usize; 3]| if is_flat { bca(e) } else { c + e[2] * (a + e[0] * b) };
    match kind {
        PermutationKind::Copy => [abc(n), abc(n)],
        PermutationKind::Forward => [abc(n), bca(n)],
        PermutationKind::Backward => [abc(n), cab(n)],
        PermutationKind::BackwardStart => [abc(n), c + n[2] * (b + n[1] * a)],
        PermutationKind::BackwardEnd => [a + m[0] * (c + m[2] * b), abc(n)],
        PermutationKind::CopyBlocks => [abc(m), abc(m)],
        PermutationKind::Pack => [abc(n), abc(m)],
        PermutationKind::PackForward => [abc(n), bca(m)],
        PermutationKind::PackBackward => [abc(n), cab(m)],
        PermutationKind::Unpack => [abc(m), abc(n)],
        PermutationKind::UnpackForward => [cab(m), abc(n)],
        _ => [bca(m), abc(n)],
    }
}

/// The array is cut along `axis` into three blocks, which may be empty.
fn assert_every_kind<T: Element>(extent: &[usize], axis: usize, cuts: [usize; 2]) {
    let n = [extent[0], extent[1], extent.get(2).copied().unwrap_or(1)];
    let values = bits::<T>(3, n.iter().product());
    let mut cuts = [0, cuts[0] % (n[axis] + 1), cuts[1] % (n[axis] + 1), n[axis]];
    cuts.sort_unstable();
    for kind in WHOLE.into_iter().chain(BY_BLOCKS) {
        let block = |cut: &[usize]| {
            let mut extent = n;
            extent[axis] = cut[1] - cut[0];
            let in_array = cut[0] * n[..axis].iter().product::<usize>();
            let in_message = cut[0] * values.len() / n[axis];
            let (source, destination) = match kind {
                PermutationKind::CopyBlocks => (in_message, in_message),
                PermutationKind::Pack
                | PermutationKind::PackForward
                | PermutationKind::PackBackward => (in_array, in_message),
                _ => (in_message, in_array),
            };
            Block { extent, source, destination }
        };
        let expected = |blocks: &[Block]| {
            let mut expected = vec![T::zeroed(); values.len()];
            for &Block { extent: m, source, destination } in blocks {
                for at in 0..m.iter().product() {
                    let place = [at % m[0], at / m[0] % m[1], at / m[0] / m[1]];
                    let [read, written] = formula(kind, extent.len() == 2, [n, m], place);
                    expected[destination + written] = values[source + read];
                }
            }
            expected
        };
        let (builder, blocks) = (Permutation::new(&GPUS, kind, extent), cuts.windows(2).map(block));
        let blocks: Vec<_> = blocks.collect();
        let agree = |got: Vec<T>, blocks: &[Block]| {
            assert!(bytes(&got) == bytes(&expected(blocks)), "{kind:?}")
        };
        if WHOLE.contains(&kind) {
            agree(
                permuted(builder, &values, None),
                &[Block { extent: n, source: 0, destination: 0 }],
            );
        } else {
            agree(permuted(builder.clone().blocks(&blocks), &values, None), &blocks);
            agree(permuted(builder.blocks(&blocks), &values, Some(&[2, 1])), &blocks[1..]);
        }
    }
}

proptest! {
    #![proptest_config(seeded(usual_or_thorough(3, 12)))]

    #[test]
    fn every_kind_follows_its_formula(
        extent in prop::collection::vec(prop_oneof![1..4_usize, 4..45_usize, Just(36)], 2..=3),
        axis in 0..6_usize,
        cuts in [0..99_usize, 0..99],
        element in 0..3,
    ) {
        let assert = [assert_every_kind::<u32>, assert_every_kind::<f64>, assert_every_kind::<[f32; 4]>];
        assert[element as usize](&extent, axis % extent.len(), cuts);
    }
}

#[test]
fn small_cases_are_those_worked_by_hand() {
    let numbers: Vec<u32> = (0..12).collect();
    let of = |kind| permuted(Permutation::new(&GPUS, kind, [2, 3, 2]), &numbers, None);
    assert_eq!(of(PermutationKind::Forward), [0, 2, 4, 6, 8, 10, 1, 3, 5, 7, 9, 11]);
    assert_eq!(of(PermutationKind::Backward), [0, 6, 1, 7, 2, 8, 3, 9, 4, 10, 5, 11]);
    assert_eq!(of(PermutationKind::BackwardStart), [0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11]);
    let unpack = Permutation::new(&GPUS, PermutationKind::Unpack, [3, 1, 2]).blocks(&[
        Block { extent: [1, 1, 2], source: 0, destination: 0 },
        Block { extent: [2, 1, 2], source: 2, destination: 1 },
    ]);
    assert_eq!(permuted(unpack, &[1_u32, 2, 11, 21, 12, 22], None), [1, 11, 21, 2, 12, 22]);
    assert_eq!(
        permuted(Permutation::new(&GPUS, PermutationKind::Forward, [0, 3]), &numbers, None),
        [0; 12]
    );
}

#[test]
fn what_would_pass_a_buffer_is_refused() {
    let [source, destination] = [(); 2].map(|()| devices::upload(&GPUS, &[0_u32; 12]));
    let build = |builder: PermutationBuilder| builder.build::<u32>(&source, &destination);
    let of = |kind, extent: [usize; 2]| Permutation::new(&GPUS, kind, extent);
    let pack = |extent, source, destination| {
        of(PermutationKind::Pack, [4, 3]).blocks(&[Block { extent, source, destination }])
    };
    assert_invalid(
        build(of(PermutationKind::Forward, [13, 1])),
        "needs 13 elements of a source that has 12",
    );
    assert_invalid(build(of(PermutationKind::Forward, [usize::MAX; 2])), "of a source that has 12");
    assert_invalid(build(pack([2, 3, 1], 3, 0)), "needs 13 elements of a source");
    assert_invalid(build(pack([2, 3, 1], 0, usize::MAX)), "of a destination");
    assert_invalid(build(pack([5, 1, 1], 0, 0)), "larger than the array");
    assert_invalid(build(of(PermutationKind::Pack, [4, 3])), "needs blocks");
    assert_invalid(build(of(PermutationKind::Copy, [4, 3]).blocks(&[])), "takes no blocks");
    assert_invalid(build(pack([2, 3, 1], 2, 6)).unwrap().run_block(1), "no block 1");
    assert_invalid(of(PermutationKind::Copy, [4, 3]).build::<u32>(&source, &source), "different");
    let usage = wgpu::BufferUsages::COPY_DST;
    let descriptor =
        wgpu::BufferDescriptor { label: None, size: 48, usage, mapped_at_creation: false };
    let plain = GPUS.devices()[0].0.create_buffer(&descriptor);
    assert_invalid(of(PermutationKind::Copy, [4, 3]).build::<u32>(&source, &plain), "STORAGE");
}
