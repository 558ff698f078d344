//! Readers meet damaged files. Each gives the clean file's result, or an error. Decks are in the unit tests.

use std::fs;
use std::io::{Read, Write};

use halocline::tealeaf::{RunOptions, Simulation};
use halocline::transpose::Pencils;
use halocline::{Axis, Effort, Error, Tuner};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::TestRunner;

use crate::checkpoints::deck;
use crate::command::{Sandbox, read_npy};
use crate::needs::{needs, usual_or_thorough};
use crate::npz::Style;
use crate::solve_cli::{ARGUMENTS, problem_in, words};
use crate::{GPUS, seeded};

/// Calls `check` with copies of `clean` in which a few stretches, within its first `reach` bytes, are replaced.
fn for_mangled(cases: u32, (clean, reach): (&[u8], usize), check: impl Fn(&[u8])) {
    let tokens = [
        "",
        "0",
        "9",
        "-1",
        "99999999999999999999",
        "1e999",
        "null",
        "\"",
        "{",
        "]",
        ",",
        "(",
        "\n",
        "\0",
    ];
    let insert = prop_oneof![
        prop::sample::select(tokens.to_vec()).prop_map(|token| token.as_bytes().to_vec()),
        prop::collection::vec(any::<u8>(), 1..4),
    ];
    let removed =
        prop_oneof![6 => Just(None), 3 => (0..9_usize).prop_map(Some), 1 => Just(Some(usize::MAX))];
    let edits = prop::collection::vec((any::<Index>(), removed, insert), 1..3);
    let outcome = TestRunner::new(seeded(cases)).run(&edits, |edits| {
        let mut bytes = clean.to_vec();
        for (place, removed, insert) in edits {
            let start = place.index(bytes.len().min(reach) + 1);
            let end = start.saturating_add(removed.unwrap_or(insert.len())).min(bytes.len());
            bytes.splice(start..end, insert);
        }
        check(&bytes);
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn mangled_npz_files_are_refused_or_solved() {
    needs!(ShaderCache);
    let sandbox = Sandbox::new();
    let run = |bytes: &[u8]| {
        fs::write(sandbox.path("in.npz"), bytes).unwrap();
        let output = sandbox
            .command(&words(&format!("{ARGUMENTS} --solver cg --tune off")))
            .output()
            .unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.success()
                || output.status.code() == Some(2) && stderr.contains("error: "),
            "{stderr}"
        );
        // No checksum covers an array's name.
        (output.status.success() && !stderr.contains("are ignored"))
            .then(|| read_npy(&sandbox.path("u.npy")))
    };
    for compressed in [true, false] {
        problem_in(&sandbox, &[4, 3], Style { compressed, ..Style::default() });
        let clean = fs::read(sandbox.path("in.npz")).unwrap();
        let expected = run(&clean).unwrap();
        for_mangled(usual_or_thorough(10, 40), (&clean, usize::MAX), |bytes| {
            assert!(run(bytes).is_none_or(|u| u == expected))
        });
        // With the archive's checksums made good, the damage reaches the reader of an array's header.
        let (mut member, mut archive) =
            (Vec::new(), zip::ZipArchive::new(std::io::Cursor::new(&clean)).unwrap());
        archive.by_name("rhs.npy").unwrap().read_to_end(&mut member).unwrap();
        for_mangled(usual_or_thorough(8, 30), (&member, 72), |member| {
            let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
            archive.start_file("rhs.npy", zip::write::SimpleFileOptions::default()).unwrap();
            archive.write_all(member).unwrap();
            assert!(
                run(archive.finish().unwrap().get_ref())
                    .is_none_or(|(_, u)| u.iter().all(|u| u.is_finite()))
            );
        });
    }
}

#[test]
fn mangled_tuning_files_change_no_answer() {
    let (sandbox, values): (_, Vec<u32>) = (Sandbox::new(), (0..48).collect());
    let transposes = |tuner: Tuner| {
        let pencils = Pencils::new(&GPUS, [8, 6]).tuner(tuner).build().unwrap();
        let (mut x, y) = (pencils.zeros(Axis::X).unwrap(), pencils.zeros(Axis::Y).unwrap());
        x.scatter(&values).unwrap();
        pencils.transpose(&x, &y).unwrap().run().unwrap();
        assert_eq!(y.gather().unwrap().unwrap(), values);
    };
    let cached = || Tuner::new(Effort::Quick).cache_dir(Some(sandbox.path("")));
    transposes(cached().afresh());
    let clean = fs::read(sandbox.path("tuning.json")).unwrap();
    for_mangled(200, (&clean, usize::MAX), |bytes| {
        fs::write(sandbox.path("tuning.json"), bytes).unwrap();
        transposes(cached());
        match Tuner::new(Effort::Off).with_choices(&String::from_utf8_lossy(bytes)) {
            Ok(tuner) => transposes(tuner),
            Err(error) => assert!(matches!(error, Error::Invalid(_)), "{error}"),
        }
    });
}

#[test]
fn mangled_checkpoints_are_refused() {
    let (sandbox, deck) = (Sandbox::new(), deck("tl_use_cg"));
    let clean = include_bytes!("../stored/tealeaf-1.checkpoint");
    for reach in [900, usize::MAX] {
        for_mangled(300, (clean, reach), |bytes| {
            fs::write(sandbox.path("saved"), bytes).unwrap();
            match Simulation::resume(&GPUS, &deck, &RunOptions::default(), sandbox.path("saved")) {
                Ok(_) => assert!(bytes == clean),
                Err(error) => assert!(matches!(error, Error::Invalid(_)), "{error}"),
            }
        });
    }
}
