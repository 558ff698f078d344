//! The `halocline` command.

mod adapters;
mod arguments;
mod bench;
mod check;
#[path = "../../column/twin/mod.rs"]
mod column_twin;
mod columns;
mod common;
mod console;
mod devices;
mod failure;
mod formats;
mod host;
mod interrupt;
mod launcher;
mod output;
mod ranks;
mod run;
mod solve;
mod tune;
#[path = "../../whole_file.rs"]
mod whole_file;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::Parser;

use arguments::{Arguments, Command};
use console::Console;
use failure::Failure;
use ranks::Ranks;

pub fn main() -> ExitCode {
    execute(&std::env::args_os().collect::<Vec<_>>()).into()
}

/// Gives the exit status. The first of `words` is the command's name. The Python package's command starts here.
pub fn execute(words: &[OsString]) -> u8 {
    env_logger::Builder::from_env(env_logger::Env::new().default_filter_or("halocline=warn"))
        .init();
    let wants_json = words.iter().any(|argument| argument == "--json");
    let ranks = match Ranks::join() {
        Ok(ranks) => ranks,
        Err(failure) => return Console::new(wants_json, true).finish(Err(failure)),
    };
    if let Err(failure) = ranks.compare_arguments(words) {
        return Console::new(wants_json, ranks.is_lead()).finish(Err(failure));
    }
    let arguments = match Arguments::try_parse_from(words) {
        Ok(arguments) => arguments,
        Err(error) if error.use_stderr() && wants_json => {
            let message = error.to_string();
            let message = message.trim_start_matches("error: ").trim_end();
            return Console::new(true, ranks.is_lead()).finish(Err(Failure::input(message)));
        }
        Err(error) => {
            // A closed stream leaves nobody to tell.
            ranks.is_lead().then(|| error.print().ok());
            return error.exit_code() as u8;
        }
    };
    let mut console = Console::new(arguments.json, ranks.is_lead());
    let outcome = match &arguments.command {
        Command::Run(run) => run::run(run, &ranks, &mut console),
        Command::Solve(solve) => solve::run(solve, &ranks, &mut console),
        Command::Bench(bench) => bench::run(bench, &ranks, &mut console),
        Command::Tune(tune) => tune::run(tune, &ranks, &mut console),
        _ if !ranks.is_lead() => Ok(()),
        Command::Columns(columns) => columns::run(columns, &mut console),
        Command::Adapters(adapters) if adapters.check => check::run(adapters, &mut console),
        Command::Adapters(_) => adapters::list(&mut console),
    };
    console.finish(ranks.agree(outcome))
}
