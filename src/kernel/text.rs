//! Checks a user's WGSL before any device sees it, and says which of their lines is at fault.

use naga::front::wgsl::{Frontend, Options};
use naga::valid::{Capabilities, ModuleInfo, ShaderStages, ValidationFlags, Validator};
use naga::{Function, Handle, MathFunction, Module, PredeclaredType, Scalar, Span, TypeInner};

use super::inlining::{self, MOST_CALL_DEPTH, MOST_INLINED};
use super::names::BUILT_INS;
use crate::gpu::nesting::{Depth, ELSE_DEPTH, MOST_DEPTH};
use crate::gpu::{HIDDEN, Shader, merge_aliases};
use crate::{Error, Result};

/// naga's messages can quote all the rest of the shader.
const MOST_MESSAGE_CHARS: usize = 400;

/// The user's text, which comes first in the shader.
#[derive(Clone, Copy)]
pub(crate) struct Text<'a>(pub &'a str);

impl<'a> Text<'a> {
    /// Checks the text within `shader`, which holds it and all that it can use.
    pub(super) fn check(self, shader: &Shader, has_doubles: bool) -> Result<Checked<'a>> {
        if let Some(at) = self.0.find(HIDDEN) {
            let message = format!("names that start with `{HIDDEN}` are taken");
            return Err(self.error([Span::from(at..at + 1)], &message));
        }
        let depth = Depth::of(self.0);
        if depth.levels > MOST_DEPTH {
            let message = format!(
                "the text is too long or too deeply nested here. An expression can have {MOST_DEPTH} operators, a chain \
                 of `else` {} links, and the text {MOST_DEPTH} declarations; use a loop, or several statements",
                MOST_DEPTH / ELSE_DEPTH
            );
            return Err(self.error([Span::from(depth.at..depth.at + 1)], &message));
        }
        let capabilities = if has_doubles { Capabilities::FLOAT64 } else { Capabilities::empty() };
        let (module, info) = depth.with_stack(|| {
            self.check_built_ins()?;
            self.validate(&shader.source(), capabilities)
        })?;
        if let Some(function) = inlining::too_large_inlined(&module, MOST_INLINED, MOST_CALL_DEPTH)
        {
            let message = format!(
                "this function is too large once its calls are written out. It can have {MOST_INLINED} operations \
                 and words of variables, and calls {MOST_CALL_DEPTH} deep; use a loop"
            );
            return Err(self.error([module.functions.get_span(function)], &message));
        }
        let checked = Checked { text: self, module, info };
        checked.check_declarations()?;
        let real = checked.real().and_then(TypeInner::scalar);
        checked
            .module
            .functions
            .iter()
            .try_for_each(|(handle, _)| checked.check_body(handle, real))?;
        Ok(checked)
    }

    fn holds(self, span: Span) -> bool {
        span.to_range().is_some_and(|range| range.start < self.0.len())
    }

    /// An error at the first of `spans` that is the user's.
    pub fn error(self, spans: impl IntoIterator<Item = Span>, message: &str) -> Error {
        let start =
            spans.into_iter().find(|&span| self.holds(span)).and_then(|span| span.to_range());
        let line = start.map(|range| self.0[..range.start].matches('\n').count());
        let quoted = line.and_then(|line| self.0.lines().nth(line)).map(str::trim);
        let mut message = match quoted.filter(|quoted| quoted.len() <= 200) {
            Some(quoted) => format!("{message}\n    {quoted}"),
            None => message.to_owned(),
        };
        let names = |words: [&str; 2]| words.iter().any(|word| message.contains(word));
        if names(["Float, width: 4", "`f32`"]) && names(["Float, width: 8", "`f64`"]) {
            message.push_str(
                "\nA number that is bound by `let` or `var` is an f32; write `Real(0.1)`.",
            );
        }
        if message.starts_with("Cannot apply") || message.starts_with("Cannot cast") {
            message.push_str(
                "\nA constant of type `Real` cannot be worked on while the text is compiled. Leave its type out, as in \
                 `const G = 9.81` or `log(10.0)`, or bind it by `let` first.",
            );
        }
        Error::Wgsl { line: line.map(|line| line + 1), message: message.replace(HIDDEN, "") }
    }

    /// Declares all the built-ins again, for naga to find the clash. Other faults are left to `validate`.
    fn check_built_ins(self) -> Result<()> {
        let again: String =
            BUILT_INS.split(' ').map(|name| format!("\nconst {name} = 0;")).collect();
        let Err(error) = naga::front::wgsl::parse_str(&format!("{}{again}", self.0)) else {
            return Ok(());
        };
        let name = error
            .message()
            .strip_prefix("redefinition of `")
            .and_then(|rest| rest.strip_suffix('`'));
        match name.filter(|&name| BUILT_INS.split(' ').any(|built_in| built_in == name)) {
            Some(name) => {
                let message = format!("`{name}` is built in; choose another name");
                Err(self.error(error.labels().map(|(span, _)| span), &message))
            }
            None => Ok(()),
        }
    }

    /// naga gives `frexp` of an f64 an exponent of 64 bits, and then refuses that type without saying where.
    fn check_frexp(self, module: &Module) -> Result<()> {
        let is_f64_frexp = |ty: &PredeclaredType| {
            matches!(ty, PredeclaredType::FrexpResult { scalar: Scalar::F64, .. })
        };
        if !module.special_types.predeclared_types.keys().any(is_f64_frexp) {
            return Ok(());
        }
        let at = self.0.find("frexp").map(|at| Span::from(at..at + 1));
        Err(self.error(at, "there is no `frexp` in f64; give it `f32(x)`"))
    }

    pub(super) fn validate(
        self,
        joined: &str,
        capabilities: Capabilities,
    ) -> Result<(Module, ModuleInfo)> {
        let mut frontend = Frontend::new_with_options(Options { capabilities, ..Options::new() });
        let mut module = frontend.parse(joined).map_err(|error| {
            let spans: Vec<_> = error.labels().map(|(span, _)| span).collect();
            let cause = error.message().lines().next().unwrap_or_default();
            let cause: String = cause.chars().take(MOST_MESSAGE_CHARS).collect();
            if spans.iter().any(|&span| self.holds(span)) {
                return self.error(spans, &cause);
            }
            let end = self.0.trim_end().char_indices().last().map_or(0, |(last, _)| last);
            let message = format!("the text ends with something left open ({cause})");
            self.error([Span::from(end..end + 1)], &message)
        })?;
        merge_aliases(&mut module);
        self.check_frexp(&module)?;
        let mut validator = Validator::new(ValidationFlags::all(), capabilities);
        let info = validator.validate(&module).map_err(|error| {
            let outermost: &dyn std::error::Error = error.as_inner();
            let causes = std::iter::successors(Some(outermost), |cause| cause.source());
            let causes: Vec<_> = causes.map(ToString::to_string).collect();
            let spans: Vec<_> = error.spans().map(|(span, _)| *span).collect();
            // The innermost span comes last.
            self.error(spans.into_iter().rev(), &causes.join(": "))
        })?;
        Ok((module, info))
    }
}

/// WGSL that naga accepts.
pub(crate) struct Checked<'a> {
    pub text: Text<'a>,
    pub module: Module,
    pub info: ModuleInfo,
}

impl Checked<'_> {
    fn check_declarations(&self) -> Result<()> {
        let Self { text, module, .. } = self;
        let variables = module.global_variables.iter();
        let variables = variables.map(|(handle, _)| module.global_variables.get_span(handle));
        let overrides =
            module.overrides.iter().map(|(handle, _)| module.overrides.get_span(handle));
        if let Some(span) = variables.chain(overrides).find(|&span| text.holds(span)) {
            let message = "the text can declare no module-scope variable or override; use a \
                           `const`, a parameter or one more field";
            return Err(text.error([span], message));
        }
        match module.entry_points.first() {
            Some(entry) => {
                let at =
                    text.0.find(&format!("fn {}", entry.name)).map(|at| Span::from(at..at + 1));
                Err(text.error(at, "the text works on one cell, and has no entry point"))
            }
            None => Ok(()),
        }
    }

    fn check_body(&self, handle: Handle<Function>, real: Option<Scalar>) -> Result<()> {
        let Self { text, module, info } = self;
        let (function, span) = (&module.functions[handle], module.functions.get_span(handle));
        if !info[handle].available_stages.contains(ShaderStages::COMPUTE) {
            return Err(text.error([span], "this function uses what only fragment shaders have"));
        }
        if !info[handle].uniformity.requirements.is_empty() {
            return Err(text.error([span], "the text works on one cell, and can have no barrier"));
        }
        for (expression, kind) in function.expressions.iter() {
            let &naga::Expression::Math { fun, arg, .. } = kind else { continue };
            let scalar = info[handle][arg].ty.inner_with(&module.types).scalar();
            // naga lets these pass, and drivers return garbage.
            if is_transcendental(fun)
                && scalar == Some(Scalar::F64)
                && !(is_supplied(fun) && scalar == real)
            {
                let name = format!("{fun:?}").to_lowercase();
                let message = format!(
                    "GPUs have no `{name}` in f64; give it `f32(x)`, and take `Real()` of its result"
                );
                return Err(text.error([function.expressions.get_span(expression)], &message));
            }
        }
        Ok(())
    }

    /// The type that one of the shader's functions returns.
    pub fn result_of(&self, name: &str) -> Option<&TypeInner> {
        Some(&self.module.types[self.function(name)?.1.result.as_ref()?.ty].inner)
    }

    /// Which of `signatures` the user's function `name` has, if there is such a function. Each is the text of a
    /// signature, with the types of its arguments and its result.
    pub fn signature(
        &self,
        name: &str,
        signatures: &[(&str, Vec<Option<&TypeInner>>)],
    ) -> Result<Option<usize>> {
        let Some((handle, function)) = self.function(name) else { return Ok(None) };
        let arguments =
            function.arguments.iter().map(|argument| Some(&self.module.types[argument.ty].inner));
        let types: Vec<_> = arguments.chain([self.result_of(name)]).collect();
        let found = signatures.iter().position(|(_, wanted)| *wanted == types);
        let is_look_alike = |(own, ours): (&Option<&TypeInner>, &Option<&TypeInner>)| matches!((own, ours), (Some(own @ TypeInner::Struct { .. }), Some(ours)) if !std::ptr::eq(*own, *ours));
        if found.is_some_and(|found| types.iter().zip(&signatures[found].1).any(is_look_alike)) {
            let message = "this must use the struct that is declared for it; remove your own";
            return Err(self.text.error([self.module.functions.get_span(handle)], message));
        }
        let texts: Vec<_> = signatures.iter().map(|(text, _)| format!("`{text}`")).collect();
        let message = format!("this must be {}", texts.join(" or "));
        found
            .map(Some)
            .ok_or_else(|| self.text.error([self.module.functions.get_span(handle)], &message))
    }

    /// As [`Checked::signature`], for a function that must be there.
    pub fn required(
        &self,
        name: &str,
        signatures: &[(&str, Vec<Option<&TypeInner>>)],
    ) -> Result<usize> {
        let missing =
            || self.text.error([], &format!("the WGSL must define `{}`", signatures[0].0));
        self.signature(name, signatures)?.ok_or_else(missing)
    }

    pub fn real(&self) -> Option<&TypeInner> {
        self.result_of(&format!("{HIDDEN}fenced"))
    }

    pub fn function(&self, name: &str) -> Option<(Handle<Function>, &Function)> {
        self.module.functions.iter().find(|(_, function)| function.name.as_deref() == Some(name))
    }
}

/// Whether shaders/kernel/math.wgsl has `function` for `Real`.
pub(super) fn is_supplied(function: MathFunction) -> bool {
    use MathFunction::*;
    [Exp, Log, Pow, Sin, Cos, Tanh].contains(&function)
}

fn is_transcendental(function: MathFunction) -> bool {
    use MathFunction::*;
    [Sin, Cos, Tan, Asin, Acos, Atan, Atan2, Sinh, Cosh, Tanh, Asinh, Acosh, Atanh]
        .contains(&function)
        || [Exp, Exp2, Log, Log2, Pow, Radians, Degrees].contains(&function)
}
