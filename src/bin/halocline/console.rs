//! Everything that goes to stdout and stderr.

use std::io::{self, Write};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use serde_json::{Map, Value};

use crate::failure::Failure;

const BAR_TICKS: u64 = 10_000;

/// Collects a command's results, and prints them at its end as text or as one JSON object.
pub struct Console {
    wants_json: bool,
    /// Ranks other than the lead say nothing.
    speaks: bool,
    text: String,
    object: Map<String, Value>,
    warnings: Vec<String>,
    /// The bar draws only on a terminal.
    bar: ProgressBar,
}

impl Console {
    pub fn new(wants_json: bool, speaks: bool) -> Self {
        let (text, object, warnings) = Default::default();
        Self { wants_json, speaks, text, object, warnings, bar: ProgressBar::hidden() }
    }

    /// Adds a line to the text for stdout.
    pub fn line(&mut self, line: impl std::fmt::Display) {
        self.text += &format!("{line}\n");
    }

    /// Adds the keys of an object to the JSON for stdout.
    pub fn keys(&mut self, object: Value) {
        if let Value::Object(object) = object {
            self.object.extend(object);
        }
    }

    /// Writes to stderr at once. A closed stderr is no reason to lose a run.
    pub fn remark(&self, text: &str) {
        if self.speaks {
            self.bar.suspend(|| io::stderr().write_all(text.as_bytes()).ok());
        }
    }

    pub fn warn(&mut self, warning: &str) {
        self.remark(&format!("warning: {warning}\n"));
        self.warnings.push(warning.to_owned());
    }

    /// Says once that the algebraic levels did not fit.
    pub fn warn_of_fallback(&mut self, reason: &str) {
        let warning =
            format!("multigrid goes on with the geometric cycle, which may be slow: {reason}");
        if !self.warnings.contains(&warning) {
            self.warn(&warning);
        }
    }

    pub fn start_progress(&mut self) {
        if !self.speaks {
            return;
        }
        let style = ProgressStyle::with_template("{wide_bar} {percent:>3}%  {msg}  {eta} left");
        self.bar = ProgressBar::with_draw_target(Some(BAR_TICKS), ProgressDrawTarget::stderr())
            .with_style(style.expect("the template is valid"));
    }

    pub fn progress(&self, fraction: f64, message: impl FnOnce() -> String) {
        if !self.bar.is_hidden() {
            // The residual wavers, but the bar should not.
            self.bar.set_position(self.bar.position().max((fraction * BAR_TICKS as f64) as u64));
            self.bar.set_message(message());
        }
    }

    /// Gives the exit status.
    pub fn finish(mut self, outcome: Result<(), Failure>) -> u8 {
        self.bar.finish_and_clear();
        let mut stdout = io::stdout().lock();
        let printed = if !self.speaks {
            Ok(())
        } else if self.wants_json {
            self.object.insert("warnings".to_owned(), self.warnings.clone().into());
            if let Err(failure) = &outcome {
                self.object.insert("error".to_owned(), failure.message.clone().into());
            }
            writeln!(stdout, "{}", Value::Object(std::mem::take(&mut self.object)))
        } else {
            stdout.write_all(self.text.as_bytes())
        };
        let printed = printed.map_err(|error| Failure::writing("stdout".as_ref(), error));
        let Err(failure) = outcome.and(printed) else { return 0 };
        self.remark(&format!("error: {}\n", failure.message));
        failure.status
    }
}
