//! Writes a user's functions anew, from naga's typed form of them.
//!
//! In emulated doubles, operators and built-in functions on f64 become calls of shaders/kernel/emulated.wgsl, and
//! vectors and matrices of f64 become arrays. In every precision, six functions of `Real` become calls of
//! shaders/kernel/math.wgsl. No name of the user's is kept but the entries', so none can hide what those files need.

mod emulation;
mod expressions;
mod statements;
mod types;
mod writer;

use std::sync::{Arc, OnceLock};

use naga::valid::Capabilities;

use super::text::Text;
use crate::gpu::{Kernel, Precision, UserCode};
use crate::grid::Sweep;
use statements::Body;
pub(super) use writer::TypedModule;
use writer::Writer;

const MATH: Kernel = Kernel("kernel/math");

/// The text for `precision`, with the supplied functions if it needs them. It sees only hidden names of ours.
pub(super) fn for_precision(source: TypedModule<'_>, precision: Precision) -> String {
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
        let (bytes, shown) = (text.len(), vec!["Real", "EPSILON", "is_finite", "fenced"]);
        let code =
            Arc::new(UserCode { native: text, shown, emulated: None, support: String::new() });
        let shader = Sweep::completed(Kernel("common/sweep").shader(native), [1, 1], None)
            .with_user_code(&code);
        let (module, info) = Text(&code.native)
            .validate(&shader.source(), Capabilities::FLOAT64)
            .expect("it is our own text");
        let source = TypedModule { module: &module, info: &info, bytes, entries: &[] };
        let opening = code.native.lines().next().unwrap_or_default();
        format!("{opening}\n{}", Writer::new(source, precision, "math").write())
    })
}

impl Writer<'_> {
    /// The private variables, the entries, and all that the entries use.
    fn write(mut self) -> String {
        let source @ TypedModule { module, .. } = self.source;
        for (handle, global) in module.global_variables.iter() {
            if source.holds(module.global_variables.get_span(handle)) {
                let (name, ty) = (self.global(handle), self.type_name(global.ty));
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
}
