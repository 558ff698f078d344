//! Takes a user's text from what they wrote to what each device compiles.

use std::collections::HashSet;
use std::sync::Arc;

use naga::valid::Capabilities;

use super::Parameters;
use super::inlining::{self, MOST_REWRITTEN};
use super::names::{self, ARITHMETIC, BUILT_INS};
use super::rewrite::{self, TypedModule};
use super::text::{Checked, Text};
use crate::Result;
use crate::gpu::nesting::{Depth, declared_by};
use crate::gpu::{HIDDEN, Precision, Shader, UserCode};
use crate::grid::{Grid, Sweep};

const MOST_WGSL_BYTES: usize = 1 << 20;

/// A user's text, and the names that are gathered for it.
///
/// Functions that are declared here with a [`HIDDEN`] name can be called by our kernels.
#[derive(Clone)]
pub(crate) struct FrontEnd<'a> {
    text: &'a str,
    grid: &'a Grid,
    /// The functions of the user's that our kernels call.
    entries: &'static [&'static str],
    /// What the text declares at module scope.
    own_names: HashSet<&'a str>,
    /// The names that we have given a meaning in the text.
    given_names: HashSet<&'a str>,
    shown: Vec<&'static str>,
    declarations: String,
    support: String,
}

/// Declares `name(x, y)`, with an argument for each axis, as a call of a function of ours. `call` is that call
/// up to its last argument, which is the offset.
pub(crate) fn reader(name: &str, axes: usize, result: &str, call: &str) -> String {
    let arguments = ["x: i32", "y: i32", "z: i32"][..axes].join(", ");
    let offset = ["x, 0, 0", "x, y, 0", "x, y, z"][axes - 1];
    format!("fn {name}({arguments}) -> {result} {{ return {HIDDEN}{call}vec3({offset})); }}\n")
}

impl<'a> FrontEnd<'a> {
    /// `owner` is such as "a stencil".
    pub fn new(
        owner: &str,
        text: &'a str,
        entries: &'static [&'static str],
        parameters: &Parameters,
        grid: &'a Grid,
    ) -> Result<Self> {
        names::check_count(owner, "bytes of WGSL", text.len(), 0..=MOST_WGSL_BYTES)?;
        parameters.check(owner, grid)?;
        let given_names =
            BUILT_INS.split(' ').chain(entries.iter().copied()).chain(["Real", "params"]);
        Ok(Self {
            text,
            grid,
            entries,
            own_names: declared_by(text),
            given_names: given_names.collect(),
            shown: vec!["Real"],
            declarations: parameters.declarations(),
            support: parameters.support(),
        })
    }

    /// Shows names of ours, which the text cannot declare.
    pub fn show(&mut self, names: &[&'static str]) {
        self.given_names.extend(names);
        self.shown.extend(names);
    }

    /// Shows those of these names of ours that have no other meaning.
    pub fn offer_shown(&mut self, names: &[&'static str]) {
        for name in names {
            if self.is_free(name) {
                self.show(&[name]);
            }
        }
    }

    /// Adds declarations that have hidden names.
    pub fn declare_hidden(&mut self, declarations: &str) {
        self.declarations.push_str(declarations);
    }

    /// Declares `name`, which the text cannot. `kind` says what it names, such as "input".
    pub fn declare(&mut self, kind: &str, name: &'a str, declaration: &str) -> Result<()> {
        names::check_identifier(kind, name)?;
        if names::ADDRESS_WORDS.contains(&name) || !self.given_names.insert(name) {
            return Err(names::taken(name));
        }
        self.declare_hidden(declaration);
        Ok(())
    }

    /// Declares `name` if it is an identifier that has no other meaning.
    pub fn offer(&mut self, name: &'a str, declaration: &str) {
        if names::check_identifier("", name).is_ok()
            && self.is_free(name)
            && !names::is_predeclared(name)
        {
            self.given_names.insert(name);
            self.declare_hidden(declaration);
        }
    }

    fn is_free(&self, name: &str) -> bool {
        !self.own_names.contains(name) && !self.given_names.contains(name)
    }

    /// Checks the text against `interface`, which has all of ours that it can use, and has `inspect` look at its
    /// functions. Then makes it ready for the grid's devices.
    pub fn compile<T>(
        mut self,
        interface: Shader,
        inspect: impl FnOnce(&Checked<'_>) -> Result<T>,
    ) -> Result<(Arc<UserCode>, T)> {
        self.offer_shown(ARITHMETIC);
        let Self { text, grid, entries, shown, declarations, support, .. } = self;
        let (text, precision) = (Text(text), grid.number_type());
        let native = if precision == Precision::Single { precision } else { Precision::Double };
        let interface = Sweep::completed(interface, [1, 1], None);
        let as_written = Arc::new(UserCode {
            native: format!("{}\n{declarations}", text.0),
            shown,
            emulated: None,
            support,
        });
        let has_doubles =
            [native, grid.gpus().arithmetic(Precision::Double)].contains(&Precision::Double);
        let checked = text.check(
            &interface.clone().in_precision(native).with_user_code(&as_written),
            has_doubles,
        )?;
        let found = inspect(&checked)?;

        let source = TypedModule {
            module: &checked.module,
            info: &checked.info,
            bytes: as_written.native.len(),
            entries,
        };
        let code = Depth::of(text.0).with_stack(|| {
            let emulated =
                grid.is_emulated().then(|| rewrite::for_precision(source, Precision::Emulated));
            let rewritten =
                source.needs_functions(native).then(|| rewrite::for_precision(source, native));
            let largest = emulated
                .as_ref()
                .map(|_| Precision::Emulated)
                .or(rewritten.as_ref().map(|_| native));
            let Some(largest) = largest else { return Ok(as_written.clone()) };
            let (native, shown) = match rewritten {
                Some(rewritten) => (rewritten, Vec::new()),
                None => (as_written.native.clone(), as_written.shown.clone()),
            };
            let code =
                Arc::new(UserCode { native, shown, emulated, support: as_written.support.clone() });
            let has_fxc = grid.gpus().adapters().iter().any(|adapter| adapter.fxc);
            check_size(&interface.in_precision(largest).with_user_code(&code), has_fxc)
                .map(|()| code)
        })?;
        Ok((code, found))
    }
}

fn check_size(rewritten: &Shader, has_fxc: bool) -> Result<()> {
    let source = rewritten.source();
    let (module, _) = Text(&source).validate(&source, Capabilities::FLOAT64).map_err(|error| {
        Text("").error([], &format!("the text cannot be rewritten for this precision ({error})"))
    })?;
    if inlining::fits_inlined(&module, MOST_REWRITTEN) {
        if has_fxc && inlining::is_slow_in_fxc(&module) {
            log::warn!(
                "FXC will take minutes over this WGSL in {} precision; put DXC's dxcompiler.dll beside the program",
                rewritten.precision()
            );
        }
        return Ok(());
    }
    let message = format!(
        "the text is too large in {} precision, where it can have {MOST_REWRITTEN} operations once its calls and its \
         arithmetic are written out; use a loop",
        rewritten.precision()
    );
    Err(Text("").error([], &message))
}
