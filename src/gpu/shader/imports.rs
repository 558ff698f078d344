//! The files under `shaders/`, and the directives that they open with.
//!
//! ```text
//! #import common/sweep          that file is joined to this one
//! #import solve/a | solve/b     the host joins one of these
//! #expects THREADS, operand     the host or an importing file declares these
//! ```

/// Each file's path, without `shaders/` and `.wgsl`, and its text.
const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/shaders.rs"));

fn text_of(path: &str) -> &'static str {
    let (_, text) = FILES.iter().find(|(known, _)| *known == path).expect("shader paths are ours");
    text
}

/// The alternatives of each import.
fn imports_of(path: &str) -> impl Iterator<Item = Vec<&'static str>> {
    let imports = text_of(path).lines().map_while(|line| line.strip_prefix("#import "));
    imports.map(|paths| paths.split(" | ").collect())
}

/// `roots`, followed by all that they import. Each file comes once.
fn with_imports(roots: &[&'static str]) -> Vec<&'static str> {
    let (mut files, mut waiting) = (Vec::new(), std::collections::VecDeque::from(roots.to_vec()));
    while let Some(path) = waiting.pop_front() {
        if !files.contains(&path) {
            files.push(path);
            waiting.extend(imports_of(path).filter(|paths| paths.len() == 1).flatten());
        }
    }
    files
}

/// The WGSL of `roots` and their imports.
pub(super) fn joined(roots: &[&'static str]) -> String {
    with_imports(roots).into_iter().map(text_alone).collect()
}

/// One file's WGSL. A directive that is not understood is left in, for the parser to refuse.
pub(super) fn text_alone(path: &str) -> String {
    let is_directive = |line: &&str| line.starts_with("#import ") || line.starts_with("#expects ");
    text_of(path).lines().skip_while(is_directive).flat_map(|line| [line, "\n"]).collect()
}

/// An import of one of several files, none of which is among `roots` or their imports.
#[cfg(test)]
pub(super) fn open_choice(roots: &[&'static str]) -> Option<Vec<&'static str>> {
    let files = with_imports(roots);
    let mut imports = files.iter().flat_map(|path| imports_of(path));
    imports.find(|paths| !paths.iter().any(|path| files.contains(path)))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::gpu::shader::hiding::{declared_in, is_separator};
    use crate::gpu::{Kernel, Precision, portable_module};

    /// The preludes are part of every shader, or of every one with a user's text. The rest is such text.
    fn is_exempt(path: &str) -> bool {
        let exempt = "common/native common/emulated kernel/native kernel/emulated kernel/math \
                      stencil/shallow_water stencil/kp07 stencil/hll";
        exempt.split(' ').any(|exempt| exempt == path)
    }

    /// The words of a file's code that it does not declare, in any scope.
    fn free_names(text: &'static str) -> BTreeSet<&'static str> {
        let code = text.lines().filter(|line| !line.starts_with('#'));
        let code = code.filter_map(|line| line.split("//").next());
        let (mut used, mut local, mut before) = (BTreeSet::new(), BTreeSet::new(), "");
        for piece in code.flat_map(|line| line.split_inclusive(is_separator)) {
            let word = piece.trim_end_matches(is_separator);
            if ["let ", "var ", "const "].contains(&before) || piece.ends_with(':') {
                local.insert(word);
            } else if !before.ends_with('.') && word.starts_with(char::is_alphabetic) {
                used.insert(word);
            }
            before = piece;
        }
        &used - &local
    }

    #[test]
    fn every_file_states_where_its_names_come_from() {
        let files = || FILES.iter().filter(|(path, _)| !is_exempt(path));
        let ours: BTreeSet<_> = files().flat_map(|(_, text)| declared_in(text)).collect();
        for &(path, text) in files() {
            let expected = text.lines().filter_map(|line| line.strip_prefix("#expects "));
            let mut known: BTreeSet<_> = expected.flat_map(|names| names.split(", ")).collect();
            let used = free_names(text);
            assert!(known.is_subset(&used), "{path} does not use {:?}", &known - &used);
            known.extend(declared_in(Precision::Single.prelude()));
            let mut waiting = vec![path];
            while let Some(path) = waiting.pop() {
                known.extend(declared_in(text_of(path)));
                waiting.extend(imports_of(path).flatten());
            }
            let is_ours = |name: &&str| ours.contains(name) || *name == name.to_uppercase();
            let unknown: Vec<_> = (&used - &known).into_iter().filter(is_ours).collect();
            assert!(unknown.is_empty(), "{path} neither imports nor expects {unknown:?}");
        }
    }

    #[test]
    fn every_directive_is_understood() {
        for (path, _) in FILES {
            let shader = Kernel(path).shader(Precision::Single);
            assert!(!shader.source().lines().any(|line| line.starts_with('#')), "{path}");
        }
        let misspelt = Kernel("gpu/stamp").shader(Precision::Single).include("#improt gpu/copy\n");
        assert!(portable_module(&misspelt.source()).is_err());
    }
}
