//! Writes a user's functions anew, from naga's typed form of them.
//!
//! In emulated doubles, operators and built-in functions on f64 become calls of shaders/kernel/emulated.wgsl, and
//! vectors and matrices of f64 become arrays. In every precision, six functions of `Real` become calls of
//! shaders/kernel/math.wgsl. No name of the user's is kept but the entries', so none can hide what those files need.

mod emulation;
mod expressions;
mod statements;
mod types;

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use naga::valid::{Capabilities, ModuleInfo};
use naga::{
    Constant, Expression, Function, GlobalVariable, Handle, MathFunction, Module, Scalar, Span,
    Type,
};

use super::text::Text;
use crate::gpu::{HIDDEN, Kernel, Precision, UserCode};
use crate::grid::Sweep;
use statements::Body;

const MATH: Kernel = Kernel("kernel/math");

pub(super) fn is_supplied(function: MathFunction) -> bool {
    use MathFunction::*;
    [Exp, Log, Pow, Sin, Cos, Tanh].contains(&function)
}

/// A valid module whose first `bytes` of WGSL are to be rewritten. The rest is ours.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub module: &'a Module,
    pub info: &'a ModuleInfo,
    pub bytes: usize,
    /// The functions that keep their names, besides those with hidden ones.
    pub entries: &'a [&'a str],
}

impl Source<'_> {
    /// Whether it calls any of the six functions on the `Real` of `precision`.
    pub fn needs_functions(self, precision: Precision) -> bool {
        self.module.functions.iter().any(|(handle, function)| {
            function.expressions.iter().any(|(at, expression)| {
                matches!(*expression, Expression::Math { fun, .. } if is_supplied(fun))
                    && self.info[handle][at].ty.inner_with(&self.module.types).scalar()
                        == Some(scalar_of(precision))
            })
        })
    }

    fn holds(self, span: Span) -> bool {
        span.to_range().is_some_and(|range| range.start < self.bytes)
    }
}

fn scalar_of(precision: Precision) -> Scalar {
    if precision == Precision::Single { Scalar::F32 } else { Scalar::F64 }
}

/// The text for `precision`, with the six functions if it needs them. It sees only hidden names of ours.
pub(super) fn for_precision(source: Source<'_>, precision: Precision) -> String {
    let functions =
        if source.needs_functions(precision) { supplied_functions(precision) } else { "" };
    Writer::new(source, precision, "user").write() + functions
}

fn supplied_functions(precision: Precision) -> &'static str {
    static TEXTS: [OnceLock<String>; 3] = [const { OnceLock::new() }; 3];
    TEXTS[precision as usize].get_or_init(|| {
        let names = ["EXP_STEPS", "LOG_STEPS", "SINE_STEPS", "SCALINGS", "X_DIGITS", "WORDS"];
        let (native, trips) = match precision {
            Precision::Single => (precision, [5, 2, 4, 1, 3, 9]),
            _ => (Precision::Double, [11, 5, 7, 4, 6, 49]),
        };
        // Copies of emulated arithmetic gain nothing, and take long to compile.
        let math = MATH.shader(native).unrolling(precision != Precision::Emulated);
        let text = names
            .into_iter()
            .zip(trips)
            .fold(math, |math, (name, trips)| math.constant(name, trips))
            .body();
        let (bytes, shown) = (text.len(), vec!["Real", "EPSILON", "is_finite", "settled"]);
        let code =
            Arc::new(UserCode { native: text, shown, emulated: None, support: String::new() });
        let shader = Sweep::completed(Kernel("common/sweep").shader(native), [1, 1], None)
            .with_user_code(&code);
        let (module, info) = Text(&code.native)
            .compile(&shader.source(), Capabilities::FLOAT64)
            .expect("it is our own text");
        let source = Source { module: &module, info: &info, bytes, entries: &[] };
        let opening = code.native.lines().next().unwrap_or_default();
        format!("{opening}\n{}", Writer::new(source, precision, "math").write())
    })
}

/// Declares only what the entries use.
struct Writer<'a> {
    source: Source<'a>,
    real: Scalar,
    emulates: bool,
    /// What its own names start with.
    prefix: String,
    text: String,
    structs: BTreeSet<Handle<Type>>,
    constants: BTreeSet<Handle<Constant>>,
    called: BTreeSet<Handle<Function>>,
}

impl<'a> Writer<'a> {
    fn new(source: Source<'a>, precision: Precision, prefix: &str) -> Self {
        Self {
            source,
            real: scalar_of(precision),
            emulates: precision == Precision::Emulated,
            prefix: format!("{HIDDEN}{prefix}_"),
            text: String::new(),
            structs: BTreeSet::new(),
            constants: BTreeSet::new(),
            called: BTreeSet::new(),
        }
    }

    fn write(mut self) -> String {
        let source @ Source { module, .. } = self.source;
        for (handle, global) in module.global_variables.iter() {
            if source.holds(module.global_variables.get_span(handle)) {
                let (name, ty) = (self.global(handle), self.type_of(global.ty));
                self.text += &format!("var<private> {name}: {ty};\n");
            }
        }
        // A function comes after those that it calls.
        for (handle, function) in module.functions.iter().rev() {
            let is_wanted = self.is_entry(function) || self.called.contains(&handle);
            if is_wanted && source.holds(module.functions.get_span(handle)) {
                let text = Body::write(&mut self, handle);
                self.text += &text;
            }
        }
        self.text
    }

    fn is_entry(&self, function: &Function) -> bool {
        function
            .name
            .as_deref()
            .is_some_and(|name| name.starts_with(HIDDEN) || self.source.entries.contains(&name))
    }

    fn function(&mut self, handle: Handle<Function>) -> String {
        let functions = &self.source.module.functions;
        self.called.insert(handle);
        match &functions[handle] {
            function if self.is_entry(function) => function.name.clone().unwrap_or_default(),
            _ if self.source.holds(functions.get_span(handle)) => {
                format!("{}f{}", self.prefix, handle.index())
            }
            function => hidden(function.name.as_deref()),
        }
    }

    fn global(&self, handle: Handle<GlobalVariable>) -> String {
        let globals = &self.source.module.global_variables;
        if self.source.holds(globals.get_span(handle)) {
            return format!("{}g{}", self.prefix, handle.index());
        }
        hidden(globals[handle].name.as_deref())
    }
}

/// A name of ours, whether or not the user's text was shown it.
fn hidden(name: Option<&str>) -> String {
    [HIDDEN, name.unwrap_or_default().trim_start_matches(HIDDEN)].concat()
}

/// A call of one of our functions.
fn call(name: &str, arguments: &[impl std::borrow::Borrow<str>]) -> String {
    format!("{HIDDEN}{name}({})", arguments.join(", "))
}
