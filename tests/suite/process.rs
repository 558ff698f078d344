//! Tests that need a process to themselves.

use std::process::Command;

use crate::command::Sandbox;

/// Runs the calling test again in a process and a folder of its own, which then calls `test`.
pub fn in_own_process(test: impl FnOnce()) {
    in_process_of(Command::new(std::env::current_exe().unwrap()), test)
}

/// The same, where `command` starts this binary.
pub fn in_process_of(mut command: Command, test: impl FnOnce()) {
    if std::env::var_os("HALOCLINE_TEST_IS_ALONE").is_some() {
        return test();
    }
    let (sandbox, name) = (Sandbox::new(), std::thread::current().name().unwrap().to_owned());
    // The validation layer keeps records that grow.
    command.env("HALOCLINE_TEST_IS_ALONE", "1").env_remove("VK_INSTANCE_LAYERS");
    let output = sandbox.enter(command.args([&name, "--exact", "--nocapture"])).output().unwrap();
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(output.status.success() && stdout.contains(" 1 passed"), "{stdout}{stderr}");
}
