use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::tealeaf::mesh::{Geometry, Mesh};
use crate::{Error, Method, Preconditioner};

const CLEAN: &str = "*tea
! Température
state 1 density=2.0 energy=0.5
state 2 density=0.25 energy=30.0 geometry=circle xmin=60.0 ymin=45.0 radius=17.5
x_cells=45
xmin=-5.0
tl_use_cg
tl_preconditioner_type=jac_diag
tl_eps=1.0e-15
*endtea
";

fn parse(text: &str) -> Deck {
    Deck::parse(text.as_bytes()).unwrap()
}

/// `lines` start at line 3.
fn with(lines: &str) -> Result<Deck> {
    Deck::parse(format!("*tea\nstate 1 density=1\n{lines}\n*endtea").as_bytes())
}

#[track_caller]
fn assert_means_clean(bytes: &[u8]) {
    let meaning = |deck: Deck| {
        let states: Vec<_> =
            deck.states.into_iter().map(|state| State { line: 0, ..state }).collect();
        (deck.settings, states, deck.warnings)
    };
    assert_eq!(meaning(Deck::parse(bytes).unwrap()), meaning(parse(CLEAN)));
}

#[test]
fn a_clean_deck_gives_its_values() {
    let Deck { settings, states, warnings, .. } = parse(CLEAN);
    let expected = Settings {
        mesh: Mesh {
            axes: 2,
            cells: [45, 10, 1],
            low: [-5.0, 0.0, 0.0],
            high: [100.0, 100.0, 1.0],
        },
        method: Method::Cg,
        preconditioner: Preconditioner::Diagonal,
        eps: 1e-15,
        timestep: 0.100_000_001_490_116_12,
        ..Settings::defaults(Dialect::Reference)
    };
    let (density, energy, geometry) = (0.25, 30.0, Some(Geometry::Circle));
    let circle = State {
        number: 2,
        line: 4,
        density,
        energy,
        geometry,
        low: [60.0, 45.0, 0.0],
        high: [0.0; 3],
        radius: 17.5,
    };
    assert_eq!((settings, &states[1], warnings.len()), (expected, &circle, 0));
}

#[test]
fn ways_of_saving_change_nothing() {
    let marked = format!("\u{feff}{}", CLEAN.replace('\n', "\r\n"));
    assert_means_clean(marked.as_bytes());
    assert_means_clean(&marked.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert_means_clean(&marked.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>());
    assert_means_clean(&encoding_rs::WINDOWS_1252.encode(CLEAN).0);
    assert_means_clean(CLEAN.to_uppercase().as_bytes());
    for (old, new) in [
        ("\n", "\r"),
        ("\n", "\r\r\n"),
        (" ", "\t"),
        (" ", "\u{a0}"),
        ("=", " = "),
        ("*endtea\n", "\x1a"),
    ] {
        assert_means_clean(CLEAN.replace(old, new).as_bytes());
    }
}

#[test]
fn ways_of_writing_change_nothing() {
    let long = format!("{}x_cells=45", " ".repeat(200));
    for (old, new) in [
        ("*tea", "x_cells=3 is not read\n*tea"),
        ("*endtea", "*endtea\nx_cells=3"),
        ("*endtea", "*tea\nx_cells=3"),
        ("*endtea", "*other\nx_cells=3\n*endother"),
        ("*endtea", "# tl_use_ppcg\n;x_cells=3"),
        ("x_cells=45\n", "x_cells=3 x_cells\n\n 45,"),
        ("x_cells=45", &long),
        (" geometry", " \\ ! more\n geometry"),
        ("radius=17.5", "radius\n1.75d1"),
        ("30.0", "3.0+1"),
        ("0.25", ".25"),
        ("0.25", "2.5-1"),
        ("1.0e-15", "1e-15"),
        ("1.0e-15", "+1.Q-15"),
        ("tl_use_cg", "tl_use_ppcg tl_use_cg use_cuda_kernels cuda_device 0 tiles_per_task=2"),
    ] {
        assert_means_clean(CLEAN.replace(old, new).as_bytes());
    }
    assert_eq!(with("end_step=12345678").unwrap().settings.end_step, 12_345_678);
}

#[test]
fn halo_depth_sets_the_halo_and_nothing_else() {
    let deck = parse(&CLEAN.replace("tl_use_cg", "tl_use_cg halo_depth=4"));
    assert_eq!(deck.settings, Settings { halo_depth: Some(4), ..parse(CLEAN).settings });
    assert_eq!(deck.warnings, parse(CLEAN).warnings);
}

#[test]
fn states_paint_in_order_of_their_numbers() {
    let deck = with(
        "state 9 density=3 geometry=circle radius=50\nstate 4 density=2 geometry=circle radius=50",
    )
    .unwrap();
    assert_eq!(deck.states.iter().map(|state| state.number).collect::<Vec<_>>(), [1, 4, 9]);
}

#[test]
fn bare_solver_keywords_mean_the_cpp_dialect() {
    let text = "Title: problem 2\nstate 1 density=1\n*tea\n#use_cg\n// use_jacobi\nuse_ppcg\neps .5d-3\n*endtea\nend_step=7";
    let deck = parse(text);
    let defaults =
        Settings { mesh: with("").unwrap().settings.mesh, ..Settings::defaults(Dialect::Cpp) };
    assert_eq!(
        deck.settings,
        Settings { method: Method::Ppcg, eps: 5e-4, end_step: 7, ..defaults }
    );
    assert!(
        deck.warnings.len() == 1 && deck.warnings[0].starts_with("line 5: "),
        "{:?}",
        deck.warnings
    );
    assert!(parse("state 1 density=1\nuse_cg").warnings[0].contains("no `end_step`"));

    let mixed = with("use_cg\ntl_eps=1e-5").unwrap();
    assert_eq!(
        (mixed.settings.dialect, mixed.settings.method),
        (Dialect::Reference, Method::Jacobi)
    );
    assert!(mixed.warnings[0].ends_with("the nearest is `tl_use_cg`"));
}

#[test]
fn warnings_name_the_line_and_the_nearest_keyword() {
    for (lines, warning) in [
        ("\ntl_epss=1e-5", "line 4: unknown word `tl_epss` is ignored; the nearest is `tl_eps`"),
        ("tl_preconditoner_type = jac_diag", "the nearest is `tl_preconditioner_type`"),
        ("xmax=9\nxmax=5", "line 4: the mesh's `xmax` was already set on line 3"),
        ("tl_use_ppcg=false", "takes no value"),
        ("use_cg // or use_jacobi\nend_step=1", "unknown word `//`"),
        ("use_cg\n*use_ppcg\nend_step=1", "unknown word `*use_ppcg`"),
        (
            "use_cg\nend_step=1\n*endtea\nState of the art\nend_stpe=3",
            "line 7: unknown word `end_stpe`",
        ),
        ("tl_coefficient_inverrse_density", "the nearest is `tl_coefficient_inverse_density`"),
        ("state 2 density=1 enrgy=2 geometry=circle radius=50", "the nearest is `energy`"),
        ("state 2 density=1 geometry=point xmin=20 ymin=30", "line 3: state 2 paints no cell"),
        ("state 2 density=1 geometry=rectangle xmin=200 xmax=300 ymax=50", "paints no cell"),
    ] {
        let warnings = with(lines).unwrap().warnings;
        assert!(warnings.len() == 1 && warnings[0].contains(warning), "{warnings:?}");
    }
    let mistyped = with("stat 2 density=1 geometry=rectangle xmin=1 xmax=5").unwrap();
    assert_eq!((mistyped.settings.mesh.high, mistyped.warnings.len()), ([100.0, 100.0, 1.0], 1));
    let warnings = with(&"what ".repeat(1000)).unwrap().warnings;
    assert_eq!((warnings.len(), warnings[100].as_str()), (101, "900 more warnings are not shown"));
}

#[test]
fn errors_name_their_line() {
    for (lines, line, words) in [
        ("xmax=10,5", 3, "stray number `5`"),
        ("state 2 density=0,5 geometry=point", 3, "stray number `5`"),
        ("\n12", 4, "stray number"),
        ("x_cells=\ny_cells=4", 3, "`x_cells` is missing"),
        ("tl_eps", 3, "`tl_eps` is missing"),
        ("tl_eps=nan", 3, "`nan` is not a number"),
        ("xmin=\u{2212}5", 3, "is not a number"),
        ("tl_eps=1.0.0", 3, "must be a number"),
        ("xmax=1e999", 3, "range"),
        ("x_cells=0", 3, "at least 1"),
        ("y_cells=-4", 3, "at least 1"),
        ("x_cells=10.0", 3, "whole number"),
        ("halo_depth=0", 3, "at least 1"),
        ("tl_ppcg_inner_steps=10001", 3, "at most 10000"),
        ("initial_timestep=0", 3, "positive"),
        ("xmax=5\nxmin=5", 4, "must be above `xmin`"),
        ("state 2 density=-1 geometry=point", 3, "`density` must be positive"),
        ("state 2 energy=1 geometry=point", 3, "no density"),
        ("state 2 density=1", 3, "no geometry"),
        ("state 2 density=1 geometry=square", 3, "not `square`"),
        ("state 1 density=2", 3, "already given on line 2"),
        ("use_cg\nstate 2 density=1 geometry=rectangle xmax=1", 4, "needs all of"),
        ("tl_preconditioner_type=jac_diag tl_use_cg", 3, "not `tl_use_cg`"),
        ("tl_preconditioner_type\ntl_use_cg", 3, "is missing"),
        ("z_cells=4\nstate 2 density=1 geometry=rectangle", 4, "use `cuboid`"),
        ("zmin=200", 3, "must be above `zmin`"),
        ("tl_use_ppcg=0", 3, "takes no value"),
        ("*notes\nx_cells=4", 3, "never closed"),
    ] {
        match with(lines) {
            Err(Error::Deck { line: at, message }) => {
                assert!(at == Some(line) && message.contains(words), "{lines}: {at:?} {message}");
            }
            other => panic!("{lines}: {other:?}"),
        }
    }
    for (bytes, words) in
        [(&b""[..], "`*tea`"), (b"*tea\n*endtea", "no `state 1`"), (b"*\0t\0e\0a\0", "UTF-16")]
    {
        assert!(Deck::parse(bytes).unwrap_err().to_string().contains(words));
    }
}

#[test]
fn limits_hold_at_their_edges() {
    let states = |count: usize| -> String {
        (2..=count).map(|n| format!("state {n} density=1 geometry=circle radius=50\n")).collect()
    };
    assert_eq!(with(&states(10_000)).unwrap().states.len(), 10_000);
    assert!(
        with(&states(10_007))
            .unwrap_err()
            .to_string()
            .contains("10007 states, but the limit is 10000")
    );

    let mut bytes = CLEAN.as_bytes().to_vec();
    bytes.resize(Deck::MAX_BYTES, b' ');
    assert_means_clean(&bytes);
    bytes.push(b' ');
    assert!(Deck::parse(&bytes).unwrap_err().to_string().contains("16777217 bytes"));
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Config::default() })]

    #[test]
    fn mangled_decks_are_refused_or_usable(
        edits in prop::collection::vec((0..CLEAN.len(), prop::sample::select(&b"0-.e,=*\\\n\r !\xc3\xff9"[..])), 1..6),
    ) {
        let mut bytes = CLEAN.as_bytes().to_vec();
        edits.into_iter().for_each(|(at, byte)| bytes[at] = byte);
        match Deck::parse(&bytes) {
            Ok(deck) => {
                prop_assert!(deck.spacing().iter().all(|h| h.is_finite() && *h > 0.0));
                prop_assert!(deck.states[0].number == 1 && deck.states.iter().all(|state| state.density > 0.0));
            }
            Err(error) => prop_assert!(matches!(error, Error::Deck { .. }), "{error}"),
        }
    }

    #[test]
    fn reals_read_back_exactly(value in prop::num::f64::NORMAL, letter in "[eEdDqQ]") {
        prop_assert_eq!(numbers::real(&format!("{value:e}").replace('e', &letter)), Some(value));
    }
}
