//! Processes with limits of their own.

use std::process::Command;

use crate::command::Sandbox;

/// `program`, started by a shell after `setup`, which can set limits.
pub fn after_shell(setup: &str, program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", &format!("{setup}\nexec \"$@\""), "sh"]).arg(program);
    command
}

/// Runs the calling test again in a process and a folder of its own, which then calls `test`.
pub fn in_own_process(setup: &str, test: impl FnOnce()) {
    if std::env::var_os("HALOCLINE_TEST_IS_ALONE").is_some() {
        return test();
    }
    let (sandbox, name) = (Sandbox::new(), std::thread::current().name().unwrap().to_owned());
    let mut command = after_shell(setup, std::env::current_exe().unwrap());
    // The validation layer keeps records that grow.
    command.env("HALOCLINE_TEST_IS_ALONE", "1").env_remove("VK_INSTANCE_LAYERS");
    let output = sandbox.enter(command.args([&name, "--exact", "--nocapture"])).output().unwrap();
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(output.status.success() && stdout.contains(" 1 passed"), "{stdout}{stderr}");
}
