//! A function's statements. Each value gets a `let` of its own, where naga evaluates it.

use naga::valid::FunctionInfo;
use naga::{Block, Expression, Function, Handle, Statement, SwitchCase, SwitchValue, TypeInner};

use super::writer::Writer;

/// A longer chain of `else if` is written without nesting, which WGSL limits.
const MOST_NESTED_LINKS: usize = 16;

pub(super) struct Body<'a, 'b> {
    pub writer: &'b mut Writer<'a>,
    pub function: &'a Function,
    pub info: &'a FunctionInfo,
    text: String,
    temporaries: usize,
}

impl<'a, 'b> Body<'a, 'b> {
    /// The whole declaration of a function.
    pub fn write(writer: &'b mut Writer<'a>, handle: Handle<Function>) -> String {
        let (function, info) =
            (&writer.source.module.functions[handle], &writer.source.info[handle]);
        let arguments = function.arguments.iter().enumerate();
        let arguments: Vec<_> =
            arguments.map(|(n, it)| format!("a{n}: {}", writer.type_name(it.ty))).collect();
        let result = function.result.as_ref().map(|result| writer.type_name(result.ty));
        let arrow = result.as_ref().map(|ty| format!(" -> {ty}")).unwrap_or_default();
        let text = format!("fn {}({}){arrow} {{\n", writer.function(handle), arguments.join(", "));
        let mut body = Self { writer, function, info, text, temporaries: 0 };
        body.declarations();
        body.block(&function.body);
        // A chain without nesting hides that all its branches return.
        if let Some(ty) =
            result.filter(|_| !matches!(function.body.last(), Some(Statement::Return { .. })))
        {
            body.line(&format!("return {ty}();"));
        }
        body.text + "}\n"
    }

    fn line(&mut self, line: &str) {
        self.text.extend([" ", line, "\n"]);
    }

    /// A name for `value`, so that it is worked out once.
    pub fn temporary(&mut self, value: &str) -> String {
        let name = self.new_name();
        self.line(&format!("let {name} = {value};"));
        name
    }

    fn new_name(&mut self) -> String {
        self.temporaries += 1;
        format!("t{}", self.temporaries)
    }

    fn declarations(&mut self) {
        let Function { local_variables, expressions, .. } = self.function;
        for (handle, local) in local_variables.iter() {
            let ty = self.writer.type_name(local.ty);
            let value = local
                .init
                .map(|init| format!(" = {}", self.writer.constant_value(expressions, init)));
            self.line(&format!("var v{}: {ty}{};", handle.index(), value.unwrap_or_default()));
        }
        // As constants these would be evaluated when the text is compiled, where overflow is an error.
        for (handle, expression) in expressions.iter() {
            let is_constant = matches!(
                expression,
                Expression::Literal(_) | Expression::ZeroValue(_) | Expression::Constant(_)
            );
            if is_constant && !self.is_table(handle) {
                let value = self.writer.constant_value(expressions, handle);
                self.line(&format!("let e{} = {value};", handle.index()));
            }
        }
    }

    /// Whether the expression is a constant array, which is not worth copying.
    pub fn is_table(&self, handle: Handle<Expression>) -> bool {
        matches!(self.function.expressions[handle], Expression::Constant(_))
            && matches!(self.type_of(handle), TypeInner::Array { .. })
    }

    fn block(&mut self, block: &[Statement]) {
        block.iter().for_each(|statement| self.statement(statement));
    }

    fn braced(&mut self, opening: &str, block: &[Statement]) {
        self.line(&format!("{opening} {{"));
        self.block(block);
        self.line("}");
    }

    fn statement(&mut self, statement: &Statement) {
        match *statement {
            Statement::Emit(ref range) => {
                for handle in range.clone() {
                    if !self.is_pointer(handle) {
                        let value = self.evaluated(handle);
                        self.line(&format!("let e{} = {value};", handle.index()));
                    }
                }
            }
            Statement::Block(ref block) => self.block(block),
            Statement::If { condition, ref accept, ref reject } => {
                self.branch(condition, accept, reject)
            }
            Statement::Switch { selector, ref cases } => self.switch(selector, cases),
            Statement::Loop { ref body, ref continuing, break_if } => {
                self.line("loop {");
                self.block(body);
                self.line("continuing {");
                self.block(continuing);
                if let Some(condition) = break_if {
                    let condition = self.operand(condition);
                    self.line(&format!("break if {condition};"));
                }
                self.line("} }");
            }
            Statement::Break => self.line("break;"),
            Statement::Continue => self.line("continue;"),
            Statement::Return { value } => {
                let value = match (value, &self.function.result) {
                    (Some(value), _) => self.operand(value),
                    (None, Some(result)) => format!("{}()", self.writer.type_name(result.ty)),
                    (None, None) => String::new(),
                };
                self.line(&format!("return {value};"));
            }
            Statement::Store { pointer, value } => {
                let [place, value] = [pointer, value].map(|it| self.operand(it));
                self.line(&format!("{place} = {value};"));
            }
            Statement::Call { function, ref arguments, result } => {
                let arguments: Vec<_> = arguments.iter().map(|&it| self.argument(it)).collect();
                let binding =
                    result.map(|it| format!("let e{} = ", it.index())).unwrap_or_default();
                let name = self.writer.function(function);
                self.line(&format!("{binding}{name}({});", arguments.join(", ")));
            }
            ref other => unreachable!("the text was checked without {other:?}"),
        }
    }

    fn argument(&mut self, handle: Handle<Expression>) -> String {
        [if self.is_pointer(handle) { "&" } else { "" }, &self.operand(handle)].concat()
    }

    fn branch(&mut self, condition: Handle<Expression>, accept: &Block, reject: &Block) {
        let (mut links, mut rest) = (vec![(&[][..], condition, accept)], reject);
        while let [before @ .., Statement::If { condition, accept, reject }] = &rest[..]
            && !before.iter().any(|statement| self.declares(statement))
        {
            links.push((before, *condition, accept));
            rest = reject;
        }
        if links.len() <= MOST_NESTED_LINKS {
            let condition = self.operand(condition);
            self.braced(&format!("if {condition}"), accept);
            return self.braced("else", reject);
        }
        let is_open = self.new_name();
        self.line(&format!("var {is_open} = true;"));
        for (before, condition, accept) in links {
            self.line(&format!("if {is_open} {{"));
            self.block(before);
            let condition = self.operand(condition);
            self.line(&format!("{is_open} = !{condition};"));
            self.braced(&format!("if {condition}"), accept);
            self.line("}");
        }
        self.braced(&format!("if {is_open}"), rest);
    }

    /// Whether the user has named a value of `statement`, which later links of a chain might use.
    fn declares(&self, statement: &Statement) -> bool {
        let is_named = |handle| self.function.named_expressions.contains_key(&handle);
        match *statement {
            Statement::Emit(ref range) => range.clone().any(is_named),
            Statement::Call { result, .. } => result.is_some_and(is_named),
            _ => false,
        }
    }

    fn switch(&mut self, selector: Handle<Expression>, cases: &[SwitchCase]) {
        let selector = self.operand(selector);
        self.line(&format!("switch {selector} {{"));
        // In WGSL only the empty cases that share a body fall through.
        for shared in cases.split_inclusive(|case| !case.fall_through) {
            let values = shared.iter().map(|case| match case.value {
                SwitchValue::I32(value) => format!("i32({value})"),
                SwitchValue::U32(value) => format!("{value}u"),
                SwitchValue::Default => "default".to_owned(),
            });
            self.braced(
                &format!("case {}:", values.collect::<Vec<_>>().join(", ")),
                &shared[shared.len() - 1].body,
            );
        }
        self.line("}");
    }
}
