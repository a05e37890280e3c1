//! Evaluates Naga's expressions to their scalars.

use naga::{Expression, Handle, Literal, RelationalFunction, TypeInner, UnaryOperator};

use super::builtins::apply_builtin;
use super::memory::{Pointer, is_unsigned};
use super::operators::{apply_binary, convert_scalar};
use super::statements::StackFrame;
use super::{Operand, Translator, unsupported_error};
use crate::Result;
use crate::expr::{Type, Value};

impl<'a, 'd> Translator<'a, 'd> {
    pub(super) fn get_type(&self, frame: &StackFrame<'a, 'd>, expression: Handle<Expression>) -> &'a TypeInner {
        frame.info[expression].ty.inner_with(&self.module.types)
    }

    /// The value that a statement gave an expression. A constant, an argument or a variable needs no statement.
    pub(super) fn get_operand(
        &mut self,
        frame: &mut StackFrame<'a, 'd>,
        expression: Handle<Expression>,
    ) -> Result<Operand<'d>> {
        if let Some(value) = &frame.values[expression.index()] {
            return Ok(value.clone());
        }
        let value = stacker::maybe_grow(1 << 20, 16 << 20, || self.evaluate(frame, expression))?;
        Ok(frame.values[expression.index()].insert(value).clone())
    }

    pub(super) fn get_scalars(
        &mut self,
        frame: &mut StackFrame<'a, 'd>,
        expression: Handle<Expression>,
    ) -> Result<Vec<Value<'d>>> {
        match self.get_operand(frame, expression)? {
            Operand::Scalars(scalars) => Ok(scalars),
            Operand::Pointer(_) => Err(unsupported_error(&frame.function.expressions[expression])),
        }
    }

    pub(super) fn get_pointer(
        &mut self,
        frame: &mut StackFrame<'a, 'd>,
        expression: Handle<Expression>,
    ) -> Result<Pointer<'d>> {
        match self.get_operand(frame, expression)? {
            Operand::Pointer(pointer) => Ok(pointer),
            Operand::Scalars(_) => Err(unsupported_error(&frame.function.expressions[expression])),
        }
    }

    /// Evaluates one of the module's global expressions.
    pub(super) fn evaluate_constant(&self, expression: Handle<Expression>) -> Vec<Value<'d>> {
        match self.module.global_expressions[expression] {
            Expression::Literal(literal) => vec![self.build_literal(literal)],
            Expression::Constant(constant) => self.evaluate_constant(self.module.constants[constant].init),
            Expression::ZeroValue(ty) => self.build_zero(ty),
            Expression::Splat { size, value } => self.evaluate_constant(value).repeat(size as usize),
            Expression::Compose { ref components, .. } => {
                components.iter().flat_map(|&component| self.evaluate_constant(component)).collect()
            }
            ref other => unreachable!("a validated module has no global expression {other:?}"),
        }
    }

    fn build_literal(&self, literal: Literal) -> Value<'d> {
        match literal {
            Literal::Bool(value) => self.dag.boolean(value),
            Literal::I32(value) => self.dag.int(value),
            Literal::U32(value) => self.dag.int(value as i32),
            Literal::F32(value) => self.dag.constant(Type::F32, value.into()),
            Literal::F64(value) => self.dag.float64(value),
            _ => unreachable!("a validated module has no literal {literal:?}"),
        }
    }

    pub(super) fn evaluate(
        &mut self,
        frame: &mut StackFrame<'a, 'd>,
        handle: Handle<Expression>,
    ) -> Result<Operand<'d>> {
        self.check_size()?;
        Ok(match frame.function.expressions[handle] {
            Expression::FunctionArgument(index) => frame.arguments[index as usize].clone(),
            Expression::GlobalVariable(variable) => Operand::Pointer(self.globals[variable.index()].clone()),
            Expression::LocalVariable(variable) => Operand::Pointer(frame.locals[variable.index()].clone()),
            Expression::Access { base, index } => {
                let index = self.get_scalars(frame, index)?[0];
                self.access_part(frame, handle, base, index)?
            }
            Expression::AccessIndex { base, index } => {
                self.access_part(frame, handle, base, self.dag.int(index as i32))?
            }
            _ => Operand::Scalars(self.evaluate_scalars(frame, handle)?),
        })
    }

    /// Evaluates `part`, which is the element or member of `base` with this index.
    fn access_part(
        &mut self,
        frame: &mut StackFrame<'a, 'd>,
        part: Handle<Expression>,
        base: Handle<Expression>,
        index: Value<'d>,
    ) -> Result<Operand<'d>> {
        let types = &self.module.types;
        let base_type = match self.get_type(frame, base) {
            &TypeInner::Pointer { base, .. } => &types[base].inner,
            other => other,
        };
        let operand = self.get_operand(frame, base)?;
        let count_cells = |ty| self.list_scalar_types(ty).len();
        let cell_count = count_cells(self.get_type(frame, part));
        let locate = |pointer: Pointer<'d>| match (base_type, index.as_constant()) {
            (TypeInner::Struct { members, .. }, Some(index)) => pointer
                .offset(members[..index as usize].iter().map(|member| count_cells(&types[member.ty].inner)).sum()),
            _ => pointer.element(index, count_cells(base_type) / cell_count, cell_count),
        };
        Ok(match operand {
            Operand::Pointer(pointer) => Operand::Pointer(locate(pointer)),
            Operand::Scalars(scalars) => Operand::Scalars(locate(Pointer::new(self.dag, 0)).read(&scalars, cell_count)),
        })
    }

    fn evaluate_scalars(
        &mut self,
        frame: &mut StackFrame<'a, 'd>,
        handle: Handle<Expression>,
    ) -> Result<Vec<Value<'d>>> {
        let result_type = self.get_type(frame, handle);
        let expression = &frame.function.expressions[handle];
        Ok(match *expression {
            Expression::Literal(literal) => vec![self.build_literal(literal)],
            Expression::Constant(constant) => self.evaluate_constant(self.module.constants[constant].init),
            Expression::Override(id) => vec![self.dag.int(self.overrides[id.index()])],
            Expression::ZeroValue(ty) => self.build_zero(ty),
            Expression::Compose { ref components, .. } => {
                components.iter().map(|&part| self.get_scalars(frame, part)).collect::<Result<Vec<_>>>()?.concat()
            }
            Expression::Splat { size, value } => self.get_scalars(frame, value)?.repeat(size as usize),
            Expression::Swizzle { size, vector, pattern } => {
                let vector = self.get_scalars(frame, vector)?;
                pattern[..size as usize].iter().map(|&component| vector[component as usize]).collect()
            }
            Expression::Load { pointer } => {
                let pointer = self.get_pointer(frame, pointer)?;
                self.load(&pointer, result_type)
            }
            Expression::Unary { op, expr } => {
                let apply = |value: Value<'d>| match op {
                    UnaryOperator::Negate => -value,
                    UnaryOperator::LogicalNot => !value,
                    UnaryOperator::BitwiseNot => value ^ -1,
                };
                self.get_scalars(frame, expr)?.into_iter().map(apply).collect()
            }
            Expression::Binary { op, left, right } => {
                let types = [left, right].map(|operand| self.get_type(frame, operand));
                apply_binary(op, types, &self.get_scalars(frame, left)?, &self.get_scalars(frame, right)?)
            }
            Expression::Select { condition, accept, reject } => {
                let conditions = self.get_scalars(frame, condition)?.into_iter().cycle();
                let arms = self.get_scalars(frame, accept)?.into_iter().zip(self.get_scalars(frame, reject)?);
                conditions.zip(arms).map(|(condition, (accept, reject))| condition.select(accept, reject)).collect()
            }
            Expression::Relational { fun, argument } => {
                let scalars = self.get_scalars(frame, argument)?.into_iter();
                match fun {
                    RelationalFunction::All => Vec::from_iter(scalars.reduce(|all, value| all & value)),
                    RelationalFunction::Any => Vec::from_iter(scalars.reduce(|any, value| any | value)),
                    RelationalFunction::IsNan => scalars.map(Value::is_nan).collect(),
                    RelationalFunction::IsInf => scalars.map(Value::is_infinite).collect(),
                }
            }
            Expression::Math { fun, arg, arg1, arg2, arg3 } => {
                let arguments = [Some(arg), arg1, arg2, arg3].into_iter().flatten();
                let arguments =
                    arguments.map(|argument| self.get_scalars(frame, argument)).collect::<Result<Vec<_>>>()?;
                apply_builtin(fun, self.get_type(frame, arg), &arguments).ok_or_else(|| unsupported_error(fun))?
            }
            Expression::As { expr, target } => {
                let is_unsigned = is_unsigned(self.get_type(frame, expr));
                self.get_scalars(frame, expr)?
                    .into_iter()
                    .map(|value| convert_scalar(value, is_unsigned, target))
                    .collect()
            }
            Expression::Bitcast { expr, .. } => {
                let mut words = self.get_scalars(frame, expr)?.into_iter().flat_map(Value::to_words);
                self.list_scalar_types(result_type).into_iter().map(|ty| Value::from_words(ty, &mut words)).collect()
            }
            _ => return Err(unsupported_error(expression)),
        })
    }
}
