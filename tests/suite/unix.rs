//! Signals and permissions.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use crate::command::{Sandbox, read_npy};
use crate::needs::needs;
use crate::solve_cli::words;

fn send(signal: &str, process: u32) {
    let kill = format!("kill -{signal} {process}");
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
}

fn unfinished(sandbox: &Sandbox) -> Vec<String> {
    sandbox.files().into_iter().filter(|name| name.starts_with(".halocline-")).collect()
}

#[test]
fn ctrl_c_leaves_only_whole_files() {
    let sandbox =
        Sandbox::with_keywords("tl_use_cg end_step=100000 end_time=1e9 visit_frequency=1");
    fs::write(sandbox.path("tea.out"), "earlier").unwrap();
    let arguments = ["run", "--save", "u.npy", "--tune", "off"];
    let mut child = sandbox.command(&arguments).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    lines.find(|line| line.starts_with(" Step       3")).unwrap();
    // Another command in the same folder leaves this one's unfinished files alone.
    crate::npz::write(
        &sandbox.path("in.npz"),
        &[("rhs".into(), (vec![1], vec![0.0]))].into(),
        Default::default(),
    );
    sandbox.assert_fails(&words("solve in.npz --save u.npy --boundary z=periodic"), 2, "axes");
    assert!(unfinished(&sandbox).len() >= 2);
    fs::remove_file(sandbox.path("in.npz")).unwrap();
    send("INT", child.id());
    assert_eq!(lines.last().unwrap(), "error: interrupted");
    assert_eq!(child.wait().unwrap().code(), Some(130));

    assert_eq!(sandbox.text("tea.out"), "earlier");
    let list = sandbox.text("tea.visit");
    let dumps: Vec<_> = list.lines().skip(1).collect();
    assert_eq!(sandbox.files(), [&dumps[..], &["tea.in", "tea.out", "tea.visit"]].concat());
    assert!(dumps.iter().all(|dump| sandbox.text(dump).lines().count() == 3686));
}

#[test]
fn a_run_that_is_interrupted_and_killed_ends_with_the_bits_of_one_that_is_not() {
    needs!(ShaderCache);
    let sandbox = Sandbox::with_keywords(
        "tl_use_ppcg tl_ch_cg_presteps=5 end_step=300 end_time=1e9 visit_frequency=100",
    );
    sandbox.json(&words("run --out unbroken --save unbroken.npy"), 0);
    let break_off = |arguments: &str, after: &str, signal: &str| {
        let mut child = sandbox.command(&words(arguments)).stderr(Stdio::piped()).spawn().unwrap();
        // The run cannot get far ahead, as it blocks once the pipe is full.
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        lines.find(|line| line.starts_with(after)).unwrap();
        send(signal, child.id());
        (lines.filter(|line| line.starts_with("saved step")).count(), child.wait().unwrap().code())
    };
    assert_eq!(
        break_off("run --checkpoint saved --checkpoint-every 1000", " Step       3", "INT"),
        (1, Some(130))
    );
    assert_eq!(
        break_off(
            "run --resume saved --checkpoint saved --checkpoint-every 2",
            "saved step",
            "KILL"
        )
        .1,
        None
    );
    assert!(!unfinished(&sandbox).is_empty());
    // A finished file that could not be renamed has no claim beside it.
    fs::write(sandbox.path(".halocline-kept"), "finished").unwrap();
    let json = sandbox.json(&words("run --resume saved --save resumed.npy"), 0);
    assert_eq!(unfinished(&sandbox), [".halocline-kept"]);
    assert!(json["first_step"].as_u64() > Some(3) && json["steps"] == 300, "{json}");
    assert!(read_npy(&sandbox.path("resumed.npy")) == read_npy(&sandbox.path("unbroken.npy")));
    assert!(sandbox.text("tea.out").contains("Resumed after step"));
    assert_eq!(sandbox.text("tea.visit"), sandbox.text("unbroken/tea.visit"));
}

#[test]
fn checkpoints_and_resumed_runs_replace_no_other_file() {
    let sandbox = Sandbox::with_keywords("tl_use_cg");
    for clash in ["--checkpoint ./tea.in", "--checkpoint tea.out", "--resume u.npy --save u.npy"] {
        sandbox.assert_fails(&words(&format!("run {clash}")), 2, "and a checkpoint");
    }
    sandbox.json(&words("run --checkpoint saved"), 0);
    fs::set_permissions(sandbox.path("saved"), fs::Permissions::from_mode(0o600)).unwrap();
    let log = sandbox.text("tea.out");
    let json = sandbox.json(&words("run --resume saved --checkpoint saved"), 0);
    assert!(json["warnings"].to_string().contains("asks for no more"), "{json}");
    assert!(sandbox.text("tea.out").strip_prefix(&log).unwrap().contains("Resumed after step 3"));
    assert_eq!(sandbox.path("saved").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[cfg(feature = "mpi")]
mod ranks {
    use std::process::Child;

    use super::*;
    use crate::command::{PROGRAM, assert_close, mpirun};
    use crate::decks::direct_answer;

    const KEYWORDS: &str = "tl_use_cg tl_eps=1e-15 end_time=1e9";

    /// Starts a run that would not end by itself, and calls `interrupt` with the launcher and the ranks once it is under
    /// way. Then takes two more steps from its checkpoint. Returns the launcher's status.
    fn break_off(
        keywords: &str,
        interrupt: impl FnOnce(&Sandbox, &Child, [u32; 3]),
    ) -> Option<i32> {
        let sandbox = Sandbox::with_keywords(&format!("{KEYWORDS} end_step=100000 {keywords}"));
        let script = r#"echo $$ > "rank.${OMPI_COMM_WORLD_RANK:-$PMI_RANK}"; exec "$@""#;
        let mut command = mpirun(3);
        command.args(["sh", "-c", script, "sh", PROGRAM]);
        command.args(words("run --tune off --checkpoint saved --checkpoint-every 100000"));
        // Open MPI kills the ranks a second after it has passed a signal on.
        command.env("OMPI_MCA_odls_base_sigkill_timeout", "5");
        command.stdout(Stdio::null()).stderr(Stdio::piped());
        let mut child = sandbox.enter(&mut command).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        lines.find(|line| line.starts_with(" Step       2")).unwrap();
        let process = |rank| sandbox.text(&format!("rank.{rank}")).trim().parse().unwrap();
        interrupt(&sandbox, &child, [0, 1, 2].map(process));
        let (rest, status) = (lines.collect::<Vec<_>>(), child.wait().unwrap().code());
        assert!(unfinished(&sandbox).is_empty(), "{rest:?}");
        assert!(sandbox.text("tea.out").trim_end().ends_with("Error: interrupted"), "{rest:?}");

        let saved = fs::read(sandbox.path("saved")).unwrap();
        let header = saved.split(|&byte| byte == b'\n').nth(1).unwrap();
        let header: serde_json::Value = serde_json::from_slice(header).unwrap();
        let end = header["state"]["steps"].as_u64().unwrap() as usize + 2;
        let deck = sandbox.text("tea.in").replace("100000", &end.to_string());
        fs::write(sandbox.path("tea.in"), deck).unwrap();
        let json = sandbox.json_on_ranks(2, &words("run --resume saved --save u.npy"), 0);
        assert!(json["first_step"] == end - 1 && json["steps"] == end, "{json}");
        assert_close(&read_npy(&sandbox.path("u.npy")).1, &direct_answer(end, false).1, 1e-9);
        if keywords.contains("visit_frequency") {
            assert_eq!(sandbox.text("tea.visit").lines().skip(1).count(), end + 1);
        }
        status
    }

    #[test]
    fn a_signal_to_one_rank_saves_a_checkpoint() {
        assert_eq!(break_off("", |_, _, ranks| send("INT", ranks[2])), Some(130));
    }

    #[test]
    fn signals_to_all_ranks_save_one_and_a_second_does_no_harm() {
        let status = break_off("", |_, _, ranks| {
            // The others cannot end before the lead goes on.
            send("STOP", ranks[0]);
            [1, 2, 1, 0].into_iter().for_each(|rank| send("TERM", ranks[rank]));
            send("CONT", ranks[0]);
        });
        assert_eq!(status, Some(130));
    }

    #[test]
    fn a_signal_during_a_dump_saves_one_and_loses_no_dump() {
        let status = break_off("visit_frequency=1", |sandbox, _, [lead, ..]| {
            // The log has two unfinished files.
            let is_dumping = || unfinished(sandbox).len() > 2;
            loop {
                send("STOP", lead);
                if is_dumping() {
                    break;
                }
                send("CONT", lead);
            }
            ["INT", "CONT"].into_iter().for_each(|signal| send(signal, lead));
        });
        assert_eq!(status, Some(130));
    }

    /// Its status is then its own affair.
    #[test]
    fn a_signal_to_the_launcher_saves_one() {
        break_off("", |_, launcher, _| send("TERM", launcher.id()));
    }
}
