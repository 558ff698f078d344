//! Cuts a deck into words, and finds which of them are inside its `*tea` block.

/// Longer words are cut short in messages.
const SHOWN_CHARACTERS: usize = 40;

#[derive(Debug, Clone, Copy)]
pub(super) struct Word<'a> {
    pub text: &'a str,
    pub line: usize,
    /// Nothing stands before it on its line, and the line before does not end in `\`.
    pub starts_line: bool,
    /// An `=` follows, so the next word is its value.
    pub is_assigned: bool,
    pub in_block: bool,
    /// Within `*name` ... `*endname`, which only the reference skips.
    pub is_nested: bool,
}

/// Shows the word as it was typed, in quotes.
impl std::fmt::Display for Word<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let shown: String = self.text.chars().take(SHOWN_CHARACTERS).collect();
        write!(f, "`{shown}{}`", if shown.len() < self.text.len() { "..." } else { "" })
    }
}

impl Word<'_> {
    pub fn is(&self, keyword: &str) -> bool {
        self.text.eq_ignore_ascii_case(keyword)
    }

    pub fn after_prefix(&self, prefix: &str) -> Option<&str> {
        let (head, rest) = self.text.split_at_checked(prefix.len())?;
        head.eq_ignore_ascii_case(prefix).then_some(rest)
    }

    pub fn is_close_to(&self, keyword: &str) -> bool {
        self.text.len() <= 2 * keyword.len()
            && strsim::osa_distance(&self.text.to_ascii_lowercase(), keyword) <= 2
    }

    /// The keyword that takes the fewest edits to reach.
    pub fn nearest<'k>(&self, keywords: impl IntoIterator<Item = &'k str>) -> &'k str {
        let text: String = self.text.chars().take(SHOWN_CHARACTERS).collect();
        let text = text.to_ascii_lowercase();
        keywords
            .into_iter()
            .min_by_key(|keyword| strsim::osa_distance(&text, keyword))
            .unwrap_or("")
    }
}

/// Lines end in LF, CR LF or CR.
pub(super) fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().flat_map(|line| line.trim_end_matches('\r').split('\r'))
}

fn is_separator(character: char) -> bool {
    // Joined files have byte-order marks inside, and text from the web has zero-width spaces.
    matches!(character, '=' | ',' | '\u{feff}' | '\u{200b}')
        || character.is_whitespace()
        || character.is_control()
}

/// The words of one line, each with whether an `=` follows it.
fn split(line: &str) -> impl Iterator<Item = (&str, bool)> {
    let mut rest = line.split(['!', ';', '#']).next().unwrap_or_default();
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(is_separator);
        let word;
        (word, rest) = rest.split_at(rest.find(is_separator).unwrap_or(rest.len()));
        (!word.is_empty()).then(|| (word, rest.trim_start().starts_with('=')))
    })
}

#[derive(Clone, Copy)]
enum Section<'a> {
    Before,
    Inside,
    /// In a block within the block, opened by this word.
    Nested(Word<'a>),
    After,
}

/// The deck's words, without comments and the markers of its block.
pub(super) struct Words<'a> {
    pub all: Vec<Word<'a>>,
    pub has_block: bool,
    /// The first word after `*tea` on its line, which the reference drops with the rest.
    pub dropped: Option<Word<'a>>,
    /// What opened a nested block that is never closed.
    pub unclosed: Option<Word<'a>>,
}

impl<'a> Words<'a> {
    pub fn of(text: &'a str) -> Self {
        let mut words = Self { all: Vec::new(), has_block: false, dropped: None, unclosed: None };
        let (mut section, mut continued) = (Section::Before, false);
        for (line, content) in (1..).zip(lines(text)) {
            let mut starts_line = !std::mem::take(&mut continued);
            let mut opens_block = false;
            for (text, is_assigned) in split(content) {
                let is_nested = matches!(section, Section::Nested(_));
                let in_block = is_nested || matches!(section, Section::Inside);
                let word = Word { text, line, starts_line, is_assigned, in_block, is_nested };
                starts_line = false;
                continued = text == "\\";
                match (section, word.after_prefix("*")) {
                    _ if continued => {}
                    _ if opens_block => words.dropped = words.dropped.or(Some(word)),
                    (Section::Before, _) if word.is("*tea") && word.starts_line => {
                        (section, opens_block, words.has_block) = (Section::Inside, true, true);
                    }
                    (Section::Inside, _) if word.is("*tea") || word.is("*endtea") => {
                        section = Section::After
                    }
                    (Section::Inside, Some(name)) if name.starts_with(char::is_alphabetic) => {
                        section = Section::Nested(word);
                        words.all.push(Word { is_nested: true, ..word });
                    }
                    (Section::Nested(opener), _) => {
                        let closes = |name: &str| name.eq_ignore_ascii_case(&opener.text[1..]);
                        if word.after_prefix("*end").is_some_and(closes) {
                            section = Section::Inside;
                        }
                        if !word.is("*endtea") {
                            words.all.push(word);
                        }
                    }
                    _ => words.all.push(word),
                }
            }
        }
        if let Section::Nested(opener) = section {
            words.unclosed = Some(opener);
        }
        words
    }
}
