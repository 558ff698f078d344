//! The `halocline` command.

mod adapters;
mod arguments;
mod bench;
mod columns;
mod console;
mod failure;
mod formats;
mod host;
mod interrupt;
mod output;
mod run;

use std::process::ExitCode;

use clap::Parser;

use arguments::{Arguments, Command};
use console::Console;
use failure::Failure;

fn main() -> ExitCode {
    env_logger::Builder::from_env(env_logger::Env::new().default_filter_or("halocline=warn"))
        .init();
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(error)
            if error.use_stderr() && std::env::args_os().any(|argument| argument == "--json") =>
        {
            let message = error.to_string();
            let message = message.trim_start_matches("error: ").trim_end();
            return Console::new(true).finish(Err(Failure::input(message)));
        }
        Err(error) => error.exit(),
    };
    let mut console = Console::new(arguments.json);
    let outcome = match &arguments.command {
        Command::Run(run) => run::run(run, &mut console),
        Command::Columns(columns) => columns::run(columns, &mut console),
        Command::Adapters => adapters::list(&mut console),
        Command::Bench(bench) => bench::run(bench, &mut console),
    };
    console.finish(outcome)
}
