//! The module that is rewritten, the text so far, and the names in that text.

use std::collections::BTreeSet;

use naga::valid::ModuleInfo;
use naga::{Constant, Expression, Function, GlobalVariable, Handle, Module, Scalar, Span, Type};

use crate::gpu::{HIDDEN, Precision};
use crate::kernel::text::is_supplied;

/// A valid module whose first `bytes` of WGSL are to be rewritten. The rest is ours.
#[derive(Clone, Copy)]
pub(in crate::kernel) struct TypedModule<'a> {
    pub module: &'a Module,
    pub info: &'a ModuleInfo,
    pub bytes: usize,
    /// The functions that keep their names, besides those with hidden ones.
    pub entries: &'a [&'a str],
}

impl TypedModule<'_> {
    /// Whether the module calls any supplied function on the `Real` of `precision`.
    pub fn needs_functions(self, precision: Precision) -> bool {
        self.module.functions.iter().any(|(handle, function)| {
            function.expressions.iter().any(|(at, expression)| {
                matches!(*expression, Expression::Math { fun, .. } if is_supplied(fun))
                    && self.info[handle][at].ty.inner_with(&self.module.types).scalar()
                        == Some(scalar_of(precision))
            })
        })
    }

    pub(super) fn holds(self, span: Span) -> bool {
        span.to_range().is_some_and(|range| range.start < self.bytes)
    }
}

fn scalar_of(precision: Precision) -> Scalar {
    if precision == Precision::Single { Scalar::F32 } else { Scalar::F64 }
}

/// The rewritten text, which declares only what the entries use.
pub(super) struct Writer<'a> {
    pub source: TypedModule<'a>,
    pub real: Scalar,
    pub emulates: bool,
    /// What the names that the writer makes start with.
    pub prefix: String,
    pub text: String,
    pub structs: BTreeSet<Handle<Type>>,
    pub constants: BTreeSet<Handle<Constant>>,
    pub called: BTreeSet<Handle<Function>>,
}

impl<'a> Writer<'a> {
    pub fn new(source: TypedModule<'a>, precision: Precision, prefix: &str) -> Self {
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

    pub fn is_entry(&self, function: &Function) -> bool {
        function
            .name
            .as_deref()
            .is_some_and(|name| name.starts_with(HIDDEN) || self.source.entries.contains(&name))
    }

    pub fn function(&mut self, handle: Handle<Function>) -> String {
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

    pub fn global(&self, handle: Handle<GlobalVariable>) -> String {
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
pub(super) fn call(name: &str, arguments: &[impl std::borrow::Borrow<str>]) -> String {
    format!("{HIDDEN}{name}({})", arguments.join(", "))
}
