//! Checks a user's WGSL before any device sees it, and says which of their lines is at fault.

use naga::front::wgsl::{Frontend, Options};
use naga::valid::{Capabilities, ModuleInfo, ShaderStages, ValidationFlags, Validator};
use naga::{Function, Handle, MathFunction, Module, Span};

use super::depth::{self, Depth, ELSE_DEPTH, MOST_CALL_DEPTH, MOST_DEPTH, MOST_INLINED};
use crate::gpu::shader::workarounds::merge_aliases;
use crate::gpu::{Gpus, HIDDEN, Precision, Shader};
use crate::{Error, Result};

/// The kernels use these, and would get whatever the user declared under the same name.
pub(crate) const BUILT_INS: &str = "abs all any array bitcast bool clamp dot f32 f64 firstLeadingBit fma \
                                    i32 max min select u32 vec2 vec3 vec4 workgroupBarrier";
/// naga's messages can quote all the rest of the shader.
const MOST_MESSAGE_CHARS: usize = 400;

pub(crate) const MOST_WGSL_BYTES: usize = 1 << 20;
pub(crate) const MOST_PARAMETERS: usize = 256;

/// A name that is written into the shader may be nothing but a name.
pub(crate) fn check_identifier(kind: &str, name: &str) -> Result<()> {
    let is_word = name.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
    if is_word && naga::front::wgsl::parse_str(&format!("struct S {{ {name}: f32 }}")).is_ok() {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "a {kind}'s name must be a WGSL identifier and no reserved word, which {name:?} is not"
    )))
}

/// The members of a struct that holds a `Number` for each parameter. The names have been checked.
fn members(parameters: &[(String, f64)], kind: &str, precision: Precision) -> String {
    let member = |(name, _): &(String, f64)| match precision {
        Precision::Single => format!("{name}: {kind}, {HIDDEN}after_{name}: u32,"),
        _ => format!("{name}: {kind},"),
    };
    parameters.iter().map(member).collect()
}

/// Declares the uniform `name`, with a member of type `kind` for each parameter, if there are any.
pub(crate) fn parameters_wgsl(
    parameters: &[(String, f64)],
    [name, kind]: [&str; 2],
    precision: Precision,
) -> String {
    match members(parameters, kind, precision) {
        members if members.is_empty() => members,
        members => format!(
            "struct {HIDDEN}Params {{ {members} }}\n\
             @group(0) @binding(14) var<uniform> {name}: {HIDDEN}Params;\n"
        ),
    }
}

/// The user's text, which comes first in the shader.
#[derive(Clone, Copy)]
pub(crate) struct Text<'a>(pub &'a str);

impl<'a> Text<'a> {
    /// Checks the text within `shader`, which holds it and all that it can use. `expected` is the
    /// function that it should define.
    pub fn check(self, shader: &Shader, gpus: &Gpus, expected: &str) -> Result<Checked<'a>> {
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
        let has_doubles = gpus.arithmetic(Precision::Double) == Precision::Double;
        let capabilities = if has_doubles { Capabilities::FLOAT64 } else { Capabilities::empty() };
        let (module, info) = depth.with_room(|| {
            self.check_built_ins()?;
            self.compile(&shader.source(), capabilities)
        })?;
        if let Some(function) = depth::too_large_inlined(&module) {
            let message = format!(
                "this function is too large once its calls are written out. It can have {MOST_INLINED} operations \
                 and words of variables, and calls {MOST_CALL_DEPTH} deep; use a loop"
            );
            return Err(self.error([module.functions.get_span(function)], &message));
        }
        let checked = Checked { text: self, module, info };
        checked.declarations(expected)?;
        checked.module.functions.iter().try_for_each(|(handle, _)| checked.body(handle))?;
        Ok(checked)
    }

    fn holds(self, span: Span) -> bool {
        span.to_range().is_some_and(|range| range.start < self.0.len())
    }

    /// At the first of `spans` that is the user's.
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
        Error::Wgsl { line: line.map(|line| line + 1), message: message.replace(HIDDEN, "") }
    }

    /// Declares them all again, for naga to find the clash. Other faults are left to `compile`.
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

    fn compile(self, joined: &str, capabilities: Capabilities) -> Result<(Module, ModuleInfo)> {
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
    fn declarations(&self, expected: &str) -> Result<()> {
        let Self { text, module, .. } = self;
        let variables = module.global_variables.iter();
        let variables = variables.map(|(handle, _)| module.global_variables.get_span(handle));
        let overrides =
            module.overrides.iter().map(|(handle, _)| module.overrides.get_span(handle));
        if let Some(span) = variables.chain(overrides).find(|&span| text.holds(span)) {
            let message = "a stencil can declare no module-scope variable or override; use a \
                           `const`, a parameter or one more field";
            return Err(text.error([span], message));
        }
        match module.entry_points.first() {
            Some(entry) => {
                let at =
                    text.0.find(&format!("fn {}", entry.name)).map(|at| Span::from(at..at + 1));
                Err(text.error(at, &format!("a stencil has no entry point; define `{expected}`")))
            }
            None => Ok(()),
        }
    }

    fn body(&self, handle: Handle<Function>) -> Result<()> {
        let Self { text, module, info } = self;
        let (function, span) = (&module.functions[handle], module.functions.get_span(handle));
        if !info[handle].available_stages.contains(ShaderStages::COMPUTE) {
            return Err(text.error([span], "this function uses what only fragment shaders have"));
        }
        if !info[handle].uniformity.requirements.is_empty() {
            return Err(text.error([span], "a stencil works on one cell, and can have no barrier"));
        }
        for (expression, kind) in function.expressions.iter() {
            let &naga::Expression::Math { fun, arg, .. } = kind else { continue };
            let scalar = info[handle][arg].ty.inner_with(&module.types).scalar();
            // naga lets these pass, and drivers return garbage.
            if is_transcendental(fun) && scalar == Some(naga::Scalar::F64) {
                let name = format!("{fun:?}").to_lowercase();
                let message = format!(
                    "GPUs have no `{name}` in f64; give it `f32(x)`, and take `Real()` of its result"
                );
                return Err(text.error([function.expressions.get_span(expression)], &message));
            }
        }
        Ok(())
    }

    pub fn function(&self, name: &str) -> Option<(Handle<Function>, &Function)> {
        self.module.functions.iter().find(|(_, function)| function.name.as_deref() == Some(name))
    }
}

fn is_transcendental(function: MathFunction) -> bool {
    use MathFunction::*;
    [Sin, Cos, Tan, Asin, Acos, Atan, Atan2, Sinh, Cosh, Tanh, Asinh, Acosh, Atanh]
        .contains(&function)
        || [Exp, Exp2, Log, Log2, Pow, Radians, Degrees].contains(&function)
}
