use std::cell::Cell;
use std::fs;
use std::path::Path;

use super::choices::{Choice, Key};
use super::store::Store;
use super::*;
use crate::gpu::Command;
use crate::gpu::testing::test_gpus;
use crate::{Precision, Result};

const LARGE_JOB: f64 = 1e18;

/// A variant is a number of copies, so the smallest is the fastest by far.
struct Copies<'a> {
    candidates: &'a [u32],
    wrong: &'a [u32],
    verified: &'a Cell<u32>,
}

impl Trial for Copies<'_> {
    type Variant = u32;

    fn subject(&self) -> Subject {
        subject("copies")
    }

    fn candidates(&self) -> Vec<(u32, Workgroup)> {
        self.candidates.iter().map(|&copies| (copies, Workgroup::default())).collect()
    }

    fn verify(&mut self, variant: u32) -> Result<bool> {
        self.verified.set(self.verified.get() + 1);
        Ok(!self.wrong.contains(&variant))
    }

    fn workload(&mut self, variant: u32) -> Result<Workload> {
        let gpu = test_gpus().first();
        let copy = Command::new(vec![gpu.copy(&gpu.buffer(4096)?, &gpu.buffer(4096)?)?], 0);
        Ok(Workload::repeating(vec![copy; variant as usize], 1, 8192.0))
    }
}

fn subject(kernel: &str) -> Subject {
    let (kernel, source) = (kernel.to_owned(), String::new());
    Subject { kernel, source, precision: Precision::Single, extent: [100, 100, 1] }
}

/// The choice, and how many candidates were looked at.
fn choose(effort: Effort, cache: &Path, candidates: &[u32], wrong: &[u32], job: f64) -> (u32, u32) {
    choose_with(&Tuner::new(effort).cache_dir(Some(cache.to_owned())), candidates, wrong, job)
}

fn choose_with(tuner: &Tuner, candidates: &[u32], wrong: &[u32], job: f64) -> (u32, u32) {
    let verified = Cell::new(0);
    (
        *tuner
            .choose_for(test_gpus(), |_, _| Copies { candidates, wrong, verified: &verified }, job)
            .unwrap(),
        verified.get(),
    )
}

#[test]
fn a_wrong_variant_loses_however_fast() {
    let cache = tempfile::tempdir().unwrap();
    assert_eq!(choose(Effort::Full, cache.path(), &[2, 1, 100], &[2, 1], LARGE_JOB), (100, 3));
}

#[test]
fn choices_are_stored_and_checked_when_loaded() {
    let cache = tempfile::tempdir().unwrap();
    let cache = cache.path();
    assert_eq!(choose(Effort::Quick, cache, &[9, 5], &[9], 1e6), (9, 0), "the job is too small");
    assert_eq!(fs::read_dir(cache).unwrap().count(), 0);
    assert_eq!(choose(Effort::Quick, cache, &[5], &[], LARGE_JOB), (5, 1));
    assert_eq!(choose(Effort::Quick, cache, &[9, 5], &[], 1e6), (5, 0), "it is stored");
    assert_eq!(choose(Effort::Off, cache, &[9, 5], &[], LARGE_JOB), (9, 0), "it is ignored");
    assert_eq!(choose(Effort::Full, cache, &[9, 5], &[5], 1e6), (9, 2), "it was only quick");
    assert_eq!(choose(Effort::Full, cache, &[5, 9], &[], 1e6), (9, 0), "it is stored");
    assert_eq!(choose(Effort::Quick, cache, &[7], &[], LARGE_JOB), (7, 1), "it is no candidate");
}

#[test]
fn a_damaged_or_unwritable_cache_costs_only_time() {
    let cache = tempfile::tempdir().unwrap();
    let file = cache.path().join("tuning.json");
    for damage in [
        "",
        "\u{0}\u{1}",
        "{\"version\":1,\"choices\":[{\"key\":",
        "{\"version\":1,\"choices\":[3]}",
        "[]",
    ] {
        fs::write(&file, damage).unwrap();
        assert_eq!(choose(Effort::Full, cache.path(), &[9, 5], &[9], LARGE_JOB), (5, 2));
        assert_eq!(choose(Effort::Full, cache.path(), &[9, 5], &[9], LARGE_JOB), (5, 0));
    }
    // Nobody can make a folder inside a file.
    assert_eq!(choose(Effort::Full, &file.join("below"), &[9, 5], &[9], LARGE_JOB), (5, 2));
}

#[test]
fn a_later_format_is_left_alone() {
    let cache = tempfile::tempdir().unwrap();
    let (file, later) = (cache.path().join("tuning.json"), r#"{"version": 2, "plans": []}"#);
    fs::write(&file, later).unwrap();
    assert_eq!(choose(Effort::Full, cache.path(), &[9, 5], &[9], LARGE_JOB), (5, 2));
    assert_eq!(fs::read_to_string(file).unwrap(), later);
}

#[test]
fn format_1_is_read() {
    let cache = tempfile::tempdir().unwrap();
    let adapter = &test_gpus().first().adapter;
    let key = serde_json::json!({
        "adapter": adapter.name, "backend": adapter.backend, "driver": adapter.driver, "kernel": "copies",
        "shader_hash": "cbf29ce484222325", "precision": "single", "size": [128, 128, 1],
    });
    let file = serde_json::json!({ "version": 1, "choices": [{ "key": key, "effort": "full", "variant": "5" }] });
    fs::write(cache.path().join("tuning.json"), file.to_string()).unwrap();
    assert_eq!(choose(Effort::Full, cache.path(), &[9, 5], &[], LARGE_JOB), (5, 0));
}

#[test]
fn writers_at_once_lose_no_choice() {
    let cache = tempfile::tempdir().unwrap();
    let store = Store::in_directory(cache.path());
    let key = |n: u32| Key::new(&test_gpus().first().adapter, &subject(&n.to_string()));
    // Each opens the lock file for itself, as another process would.
    std::thread::scope(|scope| {
        for first in [0, 10, 20] {
            let choice =
                move |n: u32| Choice { key: key(n), effort: Effort::Quick, variant: n.to_string() };
            let store = &store;
            scope.spawn(move || (first..first + 10).for_each(|n| store.keep(choice(n)).unwrap()));
        }
    });
    assert!((0..30).all(|n| store.find(&key(n)).unwrap().variant == n.to_string()));
}

#[test]
fn exported_choices_are_taken_untimed_and_verified_for_another_driver() {
    let in_memory = |effort| Tuner::new(effort).cache_dir(None);
    let maker = in_memory(Effort::Full);
    assert_eq!(choose_with(&maker, &[9, 5], &[9], LARGE_JOB), (5, 2));
    assert_eq!(choose_with(&maker.clone(), &[9, 5], &[], LARGE_JOB), (5, 0), "clones share it");

    let shipping = |text: &str| in_memory(Effort::Off).with_choices(text).unwrap();
    let saved_on_windows = format!("\u{feff}{}", maker.export().replace('\n', "\r\n"));
    assert_eq!(choose_with(&shipping(&saved_on_windows), &[9, 5], &[], 1.0), (5, 0));

    let older = maker.export().replace("\"driver\": \"", "\"driver\": \"older ");
    assert_eq!(choose_with(&shipping(&older), &[9, 5], &[], 1.0), (5, 1));
    assert_eq!(choose_with(&shipping(&older), &[9, 5], &[5], 1.0), (9, 1));

    for (text, cause) in [("{", "damaged"), (r#"{"version": 2}"#, "format 2")] {
        let error = in_memory(Effort::Off).with_choices(text).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn no_variant_is_chosen_if_all_are_wrong() {
    let trial = Copies { candidates: &[1, 2], wrong: &[1, 2], verified: &Cell::new(0) };
    let error = Tuner::new(Effort::Full).cache_dir(None).choose(test_gpus(), trial).unwrap_err();
    assert!(error.to_string().contains("no variant of copies gives the right answer"), "{error}");
}
