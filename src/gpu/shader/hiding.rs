//! Renames what our WGSL declares, so that a user's text can neither clash with it nor reach it.

use std::collections::HashSet;

/// What the hidden names start with.
pub(crate) const HIDDEN: &str = "halocline_";

/// Our text puts this before a function of the user's that has a name of ours.
const USER_PREFIX: &str = "users_";

const DECLARING: [&str; 5] = ["fn", "const", "struct", "alias", "var"];
const QUALIFYING: [&str; 6] = ["private", "workgroup", "uniform", "storage", "read", "read_write"];

/// `source` with every module-scope name hidden, but for those in `shown`. Declarations must start
/// their lines.
pub(in crate::gpu) fn hide(source: &str, shown: &[&str]) -> String {
    let declared: HashSet<_> = declared_in(source).filter(|name| !shown.contains(name)).collect();
    let renamed = source.split_inclusive(is_separator).flat_map(|piece| {
        let is_ours = declared.contains(piece.trim_end_matches(is_separator));
        if is_ours { [HIDDEN, piece] } else { ["", piece.trim_start_matches(USER_PREFIX)] }
    });
    renamed.collect()
}

/// The module-scope names.
pub(super) fn declared_in(source: &str) -> impl Iterator<Item = &str> {
    let outermost = source.lines().filter(|line| !line.starts_with([' ', '/', '{', '#']));
    outermost.filter_map(|line| {
        let words = line.split(is_separator).filter(|word| !word.is_empty());
        words
            .skip_while(|word| !DECLARING.contains(word))
            .skip(1)
            .find(|word| !QUALIFYING.contains(word))
    })
}

pub(super) fn is_separator(letter: char) -> bool {
    !letter.is_alphanumeric() && letter != '_'
}
