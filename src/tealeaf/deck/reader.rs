//! The grammar: from words to settings and states.

use std::collections::{BTreeMap, HashMap};
use std::iter::Peekable;

use super::keywords::{self, Action, GEOMETRIES, PRECONDITIONERS, STATE_KEYWORDS, Sign};
use super::numbers;
use super::settings::{Dialect, Settings};
use super::words::{Word, Words};
use crate::tealeaf::mesh::{Geometry, Region, State};
use crate::{Error, Method, Result};

const MOST_STATES: usize = 10_000;
/// More warnings than this are only counted.
const MOST_WARNINGS: usize = 100;

pub(super) fn read(text: &str) -> Result<(Settings, Vec<State>, Vec<String>)> {
    let words = Words::of(text);
    let dialect = dialect_of(&words);
    if dialect == Dialect::Reference && !words.has_block {
        return Err(deck_error(None, "there is no line `*tea`, which opens a deck"));
    }
    if let Some(opener) = words.unclosed.filter(|_| dialect == Dialect::Reference) {
        let message =
            format!("{opener} opens a block that is never closed; `*endtea` ends the deck");
        return Err(deck_error(opener.line, message));
    }
    let state_count = words.all.iter().filter(|word| word.is("state") && word.in_block).count();
    let has_block = words.has_block;
    let read = words
        .all
        .into_iter()
        .filter(|word| word.in_block && !word.is_nested || dialect == Dialect::Cpp);
    let mut reader = Reader {
        words: read.peekable(),
        has_block,
        state_count,
        settings: Settings::defaults(dialect),
        names_library: false,
        set_on_line: HashMap::new(),
        states: BTreeMap::new(),
        warnings: Vec::new(),
        warning_count: 0,
    };
    if let Some(word) = words.dropped {
        reader
            .warn(word.line, || format!("{word} and all else after `*tea` on its line is ignored"));
    }
    while let Some(word) = reader.words.next() {
        reader.statement(word)?;
    }
    reader.finish()
}

/// The C++ port reads keywords at the start of any line, inside a block or not.
fn dialect_of(words: &Words<'_>) -> Dialect {
    let has_mark = |dialect, is_read: &dyn Fn(&Word<'_>) -> bool| {
        let marks: Vec<_> = keywords::marks_of(dialect).collect();
        words.all.iter().any(|word| is_read(word) && marks.iter().any(|mark| word.is(mark)))
    };
    let is_cpp = has_mark(Dialect::Cpp, &|word| word.in_block || word.starts_line)
        && !has_mark(Dialect::Reference, &|word| word.in_block || !words.has_block);
    if is_cpp { Dialect::Cpp } else { Dialect::Reference }
}

struct Reader<'a, I: Iterator<Item = Word<'a>>> {
    words: Peekable<I>,
    has_block: bool,
    /// How many states the deck has, for the message that refuses too many.
    state_count: usize,
    settings: Settings,
    /// Whether the deck names a library. Multigrid then runs wherever another solver is named.
    names_library: bool,
    set_on_line: HashMap<&'static str, usize>,
    states: BTreeMap<u64, State>,
    warnings: Vec<String>,
    warning_count: usize,
}

impl<'a, I: Iterator<Item = Word<'a>>> Reader<'a, I> {
    fn warn(&mut self, line: usize, message: impl FnOnce() -> String) {
        self.warning_count += 1;
        if self.warning_count <= MOST_WARNINGS {
            self.warnings.push(format!("line {line}: {}", message()));
        }
    }

    fn next_on_line(&mut self) -> Option<Word<'a>> {
        self.words.next_if(|word| !word.starts_line)
    }

    fn statement(&mut self, word: Word<'a>) -> Result<()> {
        let dialect = self.settings.dialect;
        let is_outside = self.has_block && !word.in_block;
        let number_follows =
            self.words.peek().is_some_and(|next| numbers::looks_numeric(next.text));
        let keyword = keywords::of(dialect).find(|(name, _)| word.is(name));
        // Outside the block, a word that neither is a flag nor has a value is prose.
        let is_prose = is_outside && !number_follows && !word.is_assigned;
        let Some((name, action)) = keyword
            .filter(|(_, action)| !is_prose || matches!(action, Action::Flag(_) | Action::Library))
        else {
            let nearest = || word.nearest(keywords::of(dialect).map(|(name, _)| name));
            // A mistyped state's bounds would otherwise pass for the mesh's.
            let is_mistyped_state = word.starts_line && number_follows && word.is_close_to("state");
            if !is_outside || word.is_assigned {
                self.unknown(word, "word", nearest)?;
            }
            // The C++ port skips such text, so its users put anything before a keyword to disable it.
            while (dialect == Dialect::Cpp || is_mistyped_state) && self.next_on_line().is_some() {}
            return Ok(());
        };
        let earlier = self.set_on_line.insert(name, word.line);
        if let Some(earlier) = earlier.filter(|_| STATE_KEYWORDS.contains(&name)) {
            let hint = "if one belongs to a state, end the line before it with `\\`";
            self.warn(word.line, || {
                format!("the mesh's {word} was already set on line {earlier}; {hint}")
            });
        }
        match action {
            Action::Flag(set) => {
                set(&mut self.settings);
                self.no_value(word)?;
            }
            Action::Library => {
                self.names_library = true;
                self.warn(word.line, || {
                    format!("{word} selects our own multigrid, in place of that library")
                });
                self.no_value(word)?;
            }
            Action::Real(sign, set) => {
                let value = self.real(word, sign)?;
                set(&mut self.settings, value);
            }
            Action::Whole(least, most, set) => {
                let value = self.whole(word, least, most)?;
                set(&mut self.settings, value);
            }
            Action::State => self.state(word)?,
            Action::Preconditioner => {
                let mut value = self.words.next();
                loop {
                    self.settings.preconditioner = one_of(word, value, &PRECONDITIONERS)?;
                    value = self.next_on_line();
                    if value.is_none() {
                        break;
                    }
                }
            }
        }
        Ok(())
    }

    fn no_value(&mut self, flag: Word<'a>) -> Result<()> {
        if let Some(value) = self.words.next_if(|next| flag.is_assigned && !next.starts_line) {
            let message = format!("{flag} takes no value: it is on whatever {value} says");
            if numbers::looks_numeric(value.text) {
                return Err(deck_error(flag.line, message));
            }
            self.warn(flag.line, || message);
        }
        Ok(())
    }

    /// Warns, and passes over the word's value. A number on its own is an error.
    fn unknown(
        &mut self,
        word: Word<'a>,
        kind: &str,
        nearest: impl FnOnce() -> &'static str,
    ) -> Result<()> {
        if numbers::looks_numeric(word.text) {
            return Err(stray(word));
        }
        self.warn(word.line, || {
            format!("unknown {kind} {word} is ignored; the nearest is `{}`", nearest())
        });
        self.words.next_if(|next| {
            numbers::looks_numeric(next.text) || word.is_assigned && !next.starts_line
        });
        Ok(())
    }

    /// The number after `keyword`, which may stand on a later line.
    fn number(&mut self, keyword: Word<'a>) -> Result<Word<'a>> {
        let value = match self.words.next() {
            Some(value) if numbers::looks_numeric(value.text) => value,
            Some(other) if !other.starts_line => {
                let message = format!("the value of {keyword} is missing: {other} is not a number");
                return Err(deck_error(keyword.line, message));
            }
            _ => {
                return Err(deck_error(keyword.line, format!("the value of {keyword} is missing")));
            }
        };
        // Before the value is judged: `0,5` is a decimal comma, and not a zero.
        match self.words.next_if(|next| !next.starts_line && numbers::looks_numeric(next.text)) {
            Some(next) => Err(stray(next)),
            None => Ok(value),
        }
    }

    fn real(&mut self, keyword: Word<'a>, sign: Sign) -> Result<f64> {
        let word = self.number(keyword)?;
        let must_be = match (numbers::real(word.text), sign) {
            (None, _) => "a number",
            (Some(value), _) if !value.is_finite() => "within the range of double precision",
            (Some(value), Sign::Positive) if value <= 0.0 => "positive",
            (Some(value), Sign::NotNegative) if value < 0.0 => "zero or more",
            (Some(value), _) => return Ok(value),
        };
        Err(deck_error(word.line, format!("{keyword} must be {must_be}, not {word}")))
    }

    fn whole(&mut self, keyword: Word<'a>, least: u64, most: u64) -> Result<u64> {
        let word = self.number(keyword)?;
        let must_be = match word.text.parse::<i128>() {
            Err(_) => "a whole number, with no point or exponent".to_owned(),
            Ok(value) if value < least.into() => format!("at least {least}"),
            Ok(value) if value > most.into() => format!("at most {most}"),
            Ok(value) => return Ok(value as u64),
        };
        Err(deck_error(word.line, format!("{keyword} must be {must_be}, not {word}")))
    }

    /// `state N` owns the rest of its line.
    fn state(&mut self, opener: Word<'a>) -> Result<()> {
        let (number, line) = (self.whole(opener, 1, u64::MAX)?, opener.line);
        if self.states.len() == MOST_STATES {
            let (count, most) = (self.state_count.max(MOST_STATES + 1), MOST_STATES);
            return Err(deck_error(
                line,
                format!("the deck has {count} states, but the limit is {most}"),
            ));
        }
        let mut state = State { number, line, ..State::default() };
        let mut bounds = [None; 6];
        while let Some(word) = self.next_on_line() {
            match word.text.to_ascii_lowercase().as_str() {
                "density" => state.density = self.real(word, Sign::Positive)?,
                "energy" => state.energy = self.real(word, Sign::Any)?,
                "radius" => state.radius = self.real(word, Sign::Any)?,
                "xmin" => bounds[0] = Some(self.real(word, Sign::Any)?),
                "ymin" => bounds[1] = Some(self.real(word, Sign::Any)?),
                "xmax" => bounds[2] = Some(self.real(word, Sign::Any)?),
                "ymax" => bounds[3] = Some(self.real(word, Sign::Any)?),
                "zmin" => bounds[4] = Some(self.real(word, Sign::Any)?),
                "zmax" => bounds[5] = Some(self.real(word, Sign::Any)?),
                "geometry" => state.geometry = Some(one_of(word, self.words.next(), &GEOMETRIES)?),
                _ => self.unknown(word, "word of a state", || word.nearest(STATE_KEYWORDS))?,
            }
        }
        let [x0, y0, x1, y1, z0, z1] = bounds.map(Option::unwrap_or_default);
        (state.low, state.high) = ([x0, y0, z0], [x1, y1, z1]);
        if state.geometry == Some(Geometry::Cuboid) || bounds[4..] != [None; 2] {
            self.settings.mesh.axes = 3;
        }
        state.geometry = state.geometry.filter(|_| number > 1);

        let needs_bounds =
            self.settings.dialect == Dialect::Cpp && state.geometry == Some(Geometry::Rectangle);
        let lacks = if state.density == 0.0 {
            "has no density; it needs a positive one".to_owned()
        } else if number > 1 && state.geometry.is_none() {
            "has no geometry; it needs `rectangle`, `cuboid`, `circle` or `point`".to_owned()
        } else if needs_bounds && bounds[..4].contains(&None) {
            "needs all of `xmin`, `xmax`, `ymin` and `ymax`".to_owned()
        } else if let Some(earlier) = self.states.insert(number, state) {
            format!("was already given on line {}", earlier.line)
        } else {
            return Ok(());
        };
        Err(deck_error(line, format!("state {number} {lacks}")))
    }

    fn finish(mut self) -> Result<(Settings, Vec<State>, Vec<String>)> {
        if !self.states.contains_key(&1) {
            let line = self.states.values().next().map(|state| state.line);
            return Err(deck_error(line, "there is no `state 1`, which fills the mesh"));
        }
        if self.names_library {
            self.settings.method = Method::Multigrid;
        }
        let mesh = &mut self.settings.mesh;
        let is_flat = |state: &&State| state.geometry == Some(Geometry::Rectangle);
        if mesh.axes == 2 {
            (mesh.cells[2], mesh.high[2]) = (1, 1.0);
        } else if let Some(State { number, line, .. }) = self.states.values().find(is_flat) {
            let message = format!(
                "state {number} is a `rectangle`, but `z_cells`, `zmin`, `zmax` or a `cuboid` makes \
                 this a 3-D deck; use `cuboid`"
            );
            return Err(deck_error(*line, message));
        }
        let (mesh, bounds) = (*mesh, [["xmin", "xmax"], ["ymin", "ymax"], ["zmin", "zmax"]]);
        for (axis, [low, high]) in bounds.into_iter().enumerate() {
            let spacing = mesh.spacing(axis);
            if !spacing.is_finite() || spacing <= 0.0 {
                let line = [low, high].iter().filter_map(|name| self.set_on_line.get(name)).max();
                let (from, to) = (mesh.low[axis], mesh.high[axis]);
                let message = format!(
                    "`{high}` ({to:?}) must be above `{low}` ({from:?}), by a finite length"
                );
                return Err(deck_error(line.copied(), message));
            }
        }
        let states: Vec<State> = std::mem::take(&mut self.states).into_values().collect();
        for state in states.iter().filter(|state| Region::of(state, &mesh).slices.is_empty()) {
            let hint = match state.geometry {
                Some(Geometry::Point) => "; a point must lie exactly 1/100 cell short of a vertex",
                _ => "",
            };
            self.warn(state.line, || format!("state {} paints no cell{hint}", state.number));
        }
        if let Some(more @ 1..) = self.warning_count.checked_sub(MOST_WARNINGS) {
            self.warnings.push(format!("{more} more warnings are not shown"));
        }
        if self.settings.dialect == Dialect::Cpp && !self.set_on_line.contains_key("end_step") {
            let steps = self.settings.end_step;
            self.warnings.push(format!(
                "there is no `end_step`, and the C++ dialect ignores `end_time`: the run takes {steps} steps"
            ));
        }
        Ok((self.settings, states, self.warnings))
    }
}

fn one_of<T: Copy>(keyword: Word<'_>, value: Option<Word<'_>>, choices: &[(&str, T)]) -> Result<T> {
    let found = choices.iter().find(|(name, _)| value.is_some_and(|value| value.is(name)));
    found.map(|&(_, choice)| choice).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|(name, _)| format!("`{name}`")).collect();
        let names = names.join(", ");
        match value.filter(|value| !value.starts_line) {
            Some(value) => {
                deck_error(value.line, format!("{keyword} takes one of {names}, not {value}"))
            }
            None => deck_error(
                keyword.line,
                format!("the value of {keyword} is missing: one of {names}"),
            ),
        }
    })
}

pub(super) fn deck_error(line: impl Into<Option<usize>>, message: impl Into<String>) -> Error {
    Error::Deck { line: line.into(), message: message.into() }
}

fn stray(number: Word<'_>) -> Error {
    let hint =
        "a comma separates words, so write decimals with a point and leave thousands unmarked";
    deck_error(number.line, format!("stray number {number}: {hint}"))
}
