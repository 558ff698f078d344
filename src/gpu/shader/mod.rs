//! Kernels' WGSL: joined from files, specialised by constants, and unrolled where it asks.

pub(super) mod hiding;
pub(super) mod imports;
mod indexed_stores;
pub(crate) mod nesting;
pub(super) mod pipeline;
pub(super) mod precision;
pub(super) mod underflow;
pub(super) mod workarounds;

use std::borrow::Cow;
use std::fmt::{Display, Write};
use std::sync::Arc;

use crate::gpu::Precision;
use crate::gpu::shader::hiding::{HIDDEN, hide};

/// Adds a test that a struct has the size of its twin in that file, and the offset of each of its
/// members, in every precision. `member = field + bytes` is for one that has no field of its own.
macro_rules! mirrors {
    ($host:ident, $name:literal in $path:literal: $($member:ident $(= $field:ident + $bytes:literal)?),+) => {
        #[test]
        #[allow(non_snake_case)]
        fn $host() {
            let offsets = [$((stringify!($member), $crate::gpu::mirrors!(@ $host, $member $($field $bytes)?))),+];
            $crate::gpu::testing::assert_layout($path, $name, size_of::<$host>(), &offsets);
        }
    };
    (@ $host:ident, $member:ident) => { std::mem::offset_of!($host, $member) };
    (@ $host:ident, $member:ident $field:ident $bytes:literal) => { std::mem::offset_of!($host, $field) + $bytes };
}
pub(crate) use mirrors;

/// A kernel before it is specialised: the path of its file under `shaders/`, without `.wgsl`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Kernel(pub &'static str);

/// One variant of a kernel.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Shader {
    entry: &'static str,
    precision: Precision,
    /// The kernel's own file, and those that the host has chosen for it.
    files: Vec<&'static str>,
    /// The declarations that the files expect of the host.
    generated: String,
    unrolls: bool,
    user_code: Option<Arc<UserCode>>,
}

/// A user's WGSL as it is compiled, with what is declared for it.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct UserCode {
    /// For the hardware's own floats.
    pub native: String,
    /// The names of ours that that text sees.
    pub shown: Vec<&'static str>,
    /// For emulated doubles, if some device needs them. It sees only hidden names.
    pub emulated: Option<String>,
    /// The declarations of ours that the text needs.
    pub support: String,
}

impl Kernel {
    /// Its WGSL with that of its imports, before it is specialised.
    pub fn text(self) -> String {
        imports::joined(&[self.0])
    }

    pub fn shader(self, precision: Precision) -> Shader {
        Shader {
            entry: "main",
            precision,
            files: vec![self.0],
            generated: String::new(),
            unrolls: true,
            user_code: None,
        }
    }
}

impl Shader {
    /// Declares a `const`, since an `override` cannot size a thread's own arrays.
    pub fn constant(mut self, name: &str, value: impl Display) -> Self {
        writeln!(self.generated, "const {name} = {value};").expect("a String takes any text");
        self
    }

    /// Joins a file that the kernel leaves the host to choose.
    pub fn import(mut self, path: &'static str) -> Self {
        self.files.push(path);
        self
    }

    pub fn include(mut self, source: &str) -> Self {
        self.generated.push_str(source);
        self
    }

    pub fn entry(mut self, entry: &'static str) -> Self {
        self.entry = entry;
        self
    }

    /// Whether the loops that ask to be unrolled are. By default they are.
    pub fn unrolling(self, unrolls: bool) -> Self {
        Self { unrolls, ..self }
    }

    /// Puts a user's text first, where its lines keep their numbers.
    pub fn with_user_code(self, code: &Arc<UserCode>) -> Self {
        Self { user_code: Some(code.clone()), ..self }
    }

    pub fn in_precision(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }

    /// The user's text for this precision, and the names of ours that it sees.
    fn user_text(&self) -> Option<(&str, &[&'static str])> {
        self.user_code.as_ref().map(|code| match self.precision {
            Precision::Emulated => {
                (code.emulated.as_deref().expect("it is for these devices"), &[][..])
            }
            _ => (&code.native[..], &code.shown[..]),
        })
    }

    pub fn name(&self) -> &'static str {
        self.files[0]
    }

    /// The files of an import among which the host has failed to choose.
    #[cfg(test)]
    pub fn open_choice(&self) -> Option<Vec<&'static str>> {
        imports::open_choice(&self.files)
    }

    pub fn precision(&self) -> Precision {
        self.precision
    }

    pub fn has_user_text(&self) -> bool {
        self.user_code.is_some()
    }

    pub fn entry_point(&self) -> String {
        [if self.has_user_text() { HIDDEN } else { "" }, self.entry].concat()
    }

    /// The WGSL to compile.
    pub fn source(&self) -> String {
        let source = [self.precision.prelude(), &self.body()].concat();
        match self.user_text() {
            Some((text, shown)) => format!("{text}\n{}", hide(&source, shown)),
            None => source,
        }
    }

    /// Our WGSL without the prelude.
    ///
    /// A loop headed `for (var k = 0; k < BOUND; k++) { // unrolled` is written out, BOUND being a
    /// number or a constant. WGSL cannot ask for that, and a driver that declines to unroll a long
    /// loop moves the arrays that it indexes from registers to memory.
    pub fn body(&self) -> String {
        let (mut joined, mut body) =
            (imports::joined(&self.files) + &self.generated, String::new());
        if let Some(code) = &self.user_code {
            let reals = if self.precision == Precision::Emulated {
                "kernel/emulated"
            } else {
                "kernel/native"
            };
            joined.extend([imports::text_alone(reals), code.support.clone()]);
        }
        self.write_unrolled(&joined, &joined.lines().collect::<Vec<_>>(), &mut body);
        body
    }

    fn write_unrolled(&self, joined: &str, mut lines: &[&str], source: &mut String) {
        while let [line, rest @ ..] = lines {
            lines = rest;
            let Some((counter, trips)) =
                Self::unrolled_header(joined, line).filter(|_| self.unrolls)
            else {
                source.extend([&self.padded(line), "\n"]);
                continue;
            };
            let indent = &line[..line.len() - line.trim_start().len()];
            let closes = |line: &&str| line.strip_prefix(indent) == Some("}");
            let body = rest.iter().position(closes).expect("a loop closes at its own indentation");
            for trip in 0..trips {
                source.push_str(&format!("{indent}{{ const {counter} = {trip}i;\n"));
                self.write_unrolled(joined, &rest[..=body], source);
            }
            lines = &rest[body + 1..];
        }
    }

    /// naga's GLSL ignores `@size`, so an f32 in a `Number`'s place is followed by a member that fills it.
    fn padded<'a>(&self, line: &'a str) -> Cow<'a, str> {
        let member =
            line.strip_prefix("    @size(8) ").filter(|_| self.precision == Precision::Single);
        match member.and_then(|member| member.split_once(':')) {
            Some((name, rest)) => format!("    {name}:{rest} unused_by_{name}: u32,").into(),
            None => line.into(),
        }
    }

    fn unrolled_header<'a>(joined: &str, line: &'a str) -> Option<(&'a str, u32)> {
        let header = line.trim().strip_suffix("++) { // unrolled")?.strip_prefix("for (var ")?;
        let (counter, rest) = header.split_once(" = 0; ")?;
        let (bound, _) = rest.split_once(" < ")?.1.split_once(';')?;
        let declaration = format!("const {bound} = ");
        let value =
            joined.lines().find_map(|line| line.strip_prefix(&declaration)?.strip_suffix(';'));
        Some((counter, value.unwrap_or(bound).parse().ok()?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marked_loops_are_written_out() {
        let joined = "for (var a = 0; a < N; a++) { // unrolled\n  \
                      for (var b = 0; b < 1; b++) { // unrolled\n    f(a, b);\n  }\n}\n\
                      for (var c = 0; c < N; c++) {\n}\n";
        let shader = Kernel("").shader(Precision::Single).include(joined).constant("N", 2);
        let shader = Shader { files: Vec::new(), ..shader };
        let trip = |a| format!("{{ const a = {a}i;\n  {{ const b = 0i;\n    f(a, b);\n  }}\n}}\n");
        assert_eq!(
            shader.source().strip_prefix(Precision::Single.prelude()).unwrap(),
            trip(0) + &trip(1) + "for (var c = 0; c < N; c++) {\n}\nconst N = 2;\n"
        );
    }
}
