//! Keeps compilers, which recurse, from overflowing the stack on a user's WGSL.

use std::collections::HashSet;
use std::thread;

use crate::{Error, Result};

/// The most operators in one expression, and the most declarations at module scope.
pub(crate) const MOST_DEPTH: usize = 10_000;
/// An `else` counts as this many operators. Its nested blocks are dropped on the caller's own stack.
pub(crate) const ELSE_DEPTH: usize = 20;
/// A compiler's stack: for any text, and for each level of its depth.
const STACK_BYTES: (usize, usize) = (16 << 20, 48 << 10);

/// How deeply a compiler may recurse on a text.
pub(crate) struct Depth {
    pub levels: usize,
    /// The byte at which it gets that deep.
    pub at: usize,
}

impl Depth {
    /// Scans `text` without the parser, which recurses too. The scan stops once it is past the limit.
    pub fn of(text: &str) -> Self {
        // For each open bracket and for the module: its chain of operators so far, and its deepest part.
        let mut open = vec![Chain::default()];
        let (mut deepest, mut declarations) = (Self { levels: 0, at: 0 }, 0);
        let (mut enclosing, mut lexer) = (0, Lexer { text, at: 0 });
        while let Some((at, token)) = lexer.next_token().filter(|_| deepest.levels <= MOST_DEPTH) {
            let is_outermost = open.len() == 1;
            let chain = open.last_mut().expect("the module stays");
            match token {
                "(" | "[" | "{" => {
                    chain.operators += usize::from(token == "[");
                    enclosing += chain.operators + 1;
                    open.push(Chain::default());
                }
                ")" | "]" | "}" if !is_outermost => {
                    let inner = open.pop().expect("a bracket is open").depth();
                    let chain = open.last_mut().expect("the module stays");
                    enclosing -= chain.operators + 1;
                    chain.inner = chain.inner.max(inner + 1);
                    if token == "}" && lexer.peek() != Some("else") {
                        chain.end();
                    }
                }
                // A comma between a type's `<` and `>` does not end the expression.
                "," if chain.angles > 0 => {}
                "," | ";" => chain.end(),
                "else" => chain.operators += ELSE_DEPTH,
                "fn" | "const" | "alias" | "struct" | "var" | "override" if is_outermost => {
                    declarations += 1
                }
                "+" | "-" | "*" | "/" | "%" | "&" | "|" | "^" | "!" | "~" | "." | "<" | ">"
                | "=" => {
                    chain.operators += 1;
                    chain.angles = (chain.angles + usize::from(token == "<"))
                        .saturating_sub((token == ">").into());
                }
                _ => {}
            }
            let levels = (enclosing + open.last().map_or(0, Chain::depth)).max(declarations);
            if levels > deepest.levels {
                deepest = Self { levels, at };
            }
        }
        deepest
    }

    /// Runs `compile` on a stack that is large enough, whatever the caller's is.
    pub fn with_stack<T: Send>(&self, compile: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        let builder =
            thread::Builder::new().stack_size(STACK_BYTES.0 + STACK_BYTES.1 * self.levels);
        thread::scope(|scope| {
            let no_thread = |error| Error::Device(format!("no thread to compile on: {error}"));
            let outcome = builder.spawn_scoped(scope, compile).map_err(no_thread)?.join();
            outcome.unwrap_or_else(|_| {
                Err(Error::Wgsl {
                    line: None,
                    message: "the compiler has failed on this text".to_owned(),
                })
            })
        })
    }
}

#[derive(Default)]
struct Chain {
    operators: usize,
    /// The depth of its deepest bracket.
    inner: usize,
    /// Those `<` that no `>` has followed.
    angles: usize,
    /// The depth of the chains before it in the same bracket.
    earlier: usize,
}

impl Chain {
    fn depth(&self) -> usize {
        self.earlier.max(self.operators + self.inner)
    }

    fn end(&mut self) {
        *self = Self { earlier: self.depth(), ..Self::default() };
    }
}

/// Words, numbers and single marks, without comments.
#[derive(Clone, Copy)]
struct Lexer<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Lexer<'a> {
    fn peek(mut self) -> Option<&'a str> {
        self.next_token().map(|(_, token)| token)
    }

    fn next_token(&mut self) -> Option<(usize, &'a str)> {
        let mut comments = 0;
        loop {
            let (start, rest) = (self.at, &self.text[self.at..]);
            let first = rest.chars().next()?;
            let length = |is_end: &dyn Fn(char) -> bool| rest.find(is_end).unwrap_or(rest.len());
            let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
            if rest.starts_with("/*") {
                (self.at, comments) = (start + 2, comments + 1);
            } else if comments > 0 && rest.starts_with("*/") {
                (self.at, comments) = (start + 2, comments - 1);
            } else if comments > 0
                || first.is_whitespace()
                || ('\u{200e}'..='\u{200f}').contains(&first)
            {
                self.at += first.len_utf8();
            } else if rest.starts_with("//") {
                self.at += length(&|letter| {
                    matches!(letter, '\n'..='\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
                });
            } else {
                self.at += match first {
                    '0'..='9' => length(&|letter| !is_word(letter) && letter != '.'),
                    _ => length(&|letter| !is_word(letter)).max(first.len_utf8()),
                };
                return Some((start, &self.text[start..self.at]));
            }
        }
    }
}

/// The names that a user's text declares at module scope.
pub(crate) fn declared_by(text: &str) -> HashSet<&str> {
    let (mut lexer, mut depth, mut names) = (Lexer { text, at: 0 }, 0_usize, HashSet::new());
    while let Some((_, token)) = lexer.next_token() {
        match token {
            "{" => depth += 1,
            "}" => depth = depth.saturating_sub(1),
            "fn" | "const" | "alias" | "struct" if depth == 0 => names.extend(lexer.peek()),
            _ => {}
        }
    }
    names
}
