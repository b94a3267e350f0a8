//! The operands of `call`: `(results), callee, (arguments), targets`.

use super::{Binding, Checker, Global};
use crate::syntax::constant::Constant;
use crate::syntax::{self, OperandKind};
use crate::tree::*;
use crate::{Span, Type};

/// A list in parentheses. The grammar reads `(5)` as a constant.
fn list(operand: &syntax::Operand) -> Option<&[syntax::Operand]> {
    match &operand.kind {
        OperandKind::List(elements) => Some(elements),
        OperandKind::Constant(_) => Some(std::slice::from_ref(operand)),
        _ => None,
    }
}

/// Takes the list at the front of `operands`, if there is one.
fn take_list<'o>(operands: &mut &'o [syntax::Operand]) -> &'o [syntax::Operand] {
    operands.first().and_then(list).inspect(|_| *operands = &operands[1..]).unwrap_or_default()
}

impl Checker<'_, '_> {
    pub(super) fn callee(&self, name: Span) -> Option<FunctionId> {
        match self.lookup(self.slice(name))? {
            (Binding::Global(Global::Function(function)), _) => Some(function),
            _ => None,
        }
    }

    fn passed(
        &mut self,
        written: &[syntax::Operand],
        sizes: Option<&[u32]>,
        is_written: bool,
    ) -> Result<Vec<Operand>, Problem> {
        let passed = written.iter().enumerate().map(|(position, operand)| {
            if let OperandKind::Name = operand.kind {
                return self.whole(operand.span, is_written);
            }
            let size = sizes.and_then(|sizes| sizes.get(position));
            let is_wide = size.map_or(
                matches!(operand.kind, OperandKind::Constant(Constant::Double(_))),
                |size| *size == 8,
            );
            let ty = if is_wide { Type::B64 } else { Type::B32 };
            Ok(Operand { ty, is_written, value: self.scalar(operand, ty, is_written, false)? })
        });
        passed.collect()
    }

    fn sizes(&self, operands: &[Operand]) -> Vec<u32> {
        let size = |operand: &Operand| match &operand.value {
            Value::Aggregate(id) => self.code.variables[id.index()].size as u32,
            value => operand.ty.bytes() * value.elements().len() as u32,
        };
        operands.iter().map(|operand| size(operand).next_multiple_of(4)).collect()
    }

    pub(super) fn call(
        &mut self,
        span: Span,
        mut written: &[syntax::Operand],
    ) -> Result<Vec<Operand>, Problem> {
        let malformed =
            || Problem::invalid(span, "a call is written `call (results), function, (arguments);`");
        let results = take_list(&mut written);
        let name = written
            .split_off_first()
            .filter(|name| matches!(name.kind, OperandKind::Name))
            .ok_or_else(malformed)?
            .span;
        let arguments = take_list(&mut written);

        let function = self.callee(name);
        let expected = match (function, written) {
            (Some(function), []) => self.outside.prototypes[function.index()].clone(),
            (None, []) => {
                return Err(Problem::invalid(
                    name,
                    format!("undeclared function `{}`", self.slice(name)),
                ));
            }
            (None, [targets]) => match self.lookup(self.slice(targets.span)) {
                Some((Binding::CallTargets(prototype), _)) => {
                    prototype.map(|at| self.prototypes[at].clone())
                }
                Some((Binding::Global(Global::Variable(_)), _)) => None,
                _ => {
                    return Err(Problem::invalid(
                        targets.span,
                        "expected a prototype or a list of call targets",
                    ));
                }
            },
            _ => return Err(malformed()),
        };
        let results =
            self.passed(results, expected.as_ref().map(|prototype| &*prototype.results), true)?;
        let arguments = self.passed(
            arguments,
            expected.as_ref().map(|prototype| &*prototype.parameters),
            false,
        )?;
        let given = Prototype { results: self.sizes(&results), parameters: self.sizes(&arguments) };
        if expected.as_ref().is_some_and(|expected| expected.parameters.contains(&0)) {
            return Err(Problem::unsupported(
                name,
                "a parameter of unstated length is not supported",
            ));
        }
        if expected.is_some_and(|expected| expected != given) {
            let message = format!(
                "the results and arguments of this call do not match those of `{}`",
                self.slice(name)
            );
            return Err(Problem::invalid(name, message));
        }
        let value = match function {
            Some(function) => Value::Function(function),
            None => Value::Indirect(self.any_register(name)?, Box::new(given)),
        };
        Ok(results
            .into_iter()
            .chain([Operand { ty: Type::B64, is_written: false, value }])
            .chain(arguments)
            .collect())
    }
}
