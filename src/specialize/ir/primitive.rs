//! Lowers each primitive operation to Naga IR, as the last column of its table specifies.

use naga::{BinaryOperator, Expression, MathFunction, Scalar, UnaryOperator};

use super::function::{Expr, FunctionBuilder};
use crate::expr::math::ROUNDING_BIAS;
use crate::expr::{Op, Shape, Type, primitives};
use crate::templates::naga_scalar;

/// A primitive operation and its operands.
struct Application<'a, 'm> {
    builder: &'a mut FunctionBuilder<'m>,
    op: Op,
    /// The type of the last operand.
    operand_type: Type,
    result_type: Type,
    operands: &'a [Expr],
}

macro_rules! define {
    ($($(#[$doc:meta])* $name:ident $operands:tt [$($operand_type:ident)+] $(-> $result_type:ident)? $cost:literal $value:block
        $method:ident $arguments:tt;)*) => {
        impl FunctionBuilder<'_> {
            /// A primitive operation whose last operand has type `operand_type`.
            pub fn primitive(&mut self, op: Op, operand_type: Type, operands: &[Expr]) -> Expr {
                use BinaryOperator::*;
                use MathFunction::*;
                use UnaryOperator::*;
                let result_type = op.signature().and_then(|signature| signature.result_type).unwrap_or(operand_type);
                let mut application = Application { builder: self, op, operand_type, result_type, operands };
                match op {
                    $(Op::$name => application.$method $arguments,)*
                    _ => unreachable!("{op:?} is not primitive"),
                }
            }
        }
    };
}
primitives!(define);

impl Application<'_, '_> {
    fn unary(&mut self, op: UnaryOperator) -> Expr {
        self.builder.add_expression(Expression::Unary { op, expr: self.operands[0] })
    }

    fn binary(&mut self, op: BinaryOperator) -> Expr {
        self.builder.binary(op, self.operands[0], self.operands[1])
    }

    fn logic(&mut self, boolean: BinaryOperator, bitwise: BinaryOperator) -> Expr {
        self.binary(if self.operand_type == Type::Bool { boolean } else { bitwise })
    }

    fn cast(&mut self, expr: Expr, target: Scalar) -> Expr {
        self.builder.add_expression(Expression::As { expr, target })
    }

    fn shift(&mut self, op: BinaryOperator) -> Expr {
        let bits = self.builder.as_unsigned(self.operands[1]);
        self.builder.binary(op, self.operands[0], bits)
    }

    fn unsigned(&mut self, op: BinaryOperator) -> Expr {
        let [left, right] = [0, 1].map(|index| self.builder.as_unsigned(self.operands[index]));
        let result = self.builder.binary(op, left, right);
        self.cast(result, Scalar::I32)
    }

    fn math(&mut self, function: MathFunction) -> Expr {
        self.builder.math(function, self.operands)
    }

    fn library(&mut self, hardware: MathFunction) -> Expr {
        if self.operand_type == Type::F32 {
            return self.math(hardware);
        }
        let function = self.builder.module.math_function(self.op);
        self.builder.call(function, self.operands)
    }

    fn select(&mut self) -> Expr {
        let [condition, accept, reject] = [0, 1, 2].map(|index| self.operands[index]);
        self.builder.add_expression(Expression::Select { condition, accept, reject })
    }

    fn convert(&mut self) -> Expr {
        if (self.operand_type, self.result_type) != (Type::F64, Type::I32) {
            return self.cast(self.operands[0], naga_scalar(self.result_type));
        }
        // Naga's own conversion clamps first, which takes two more binary64 operations.
        let magnitude = self.math(MathFunction::Abs);
        let builder = &mut *self.builder;
        let truncated = builder.math(MathFunction::Floor, &[magnitude]);
        let bias = builder.number(Type::F64, ROUNDING_BIAS);
        let biased = builder.binary(BinaryOperator::Add, truncated, bias);
        let magnitude = builder.word(biased, 0);
        let high_word = builder.word(self.operands[0], 1);
        let zero = builder.int(0);
        let is_negative = builder.binary(BinaryOperator::Less, high_word, zero);
        let negated = builder.binary(BinaryOperator::Subtract, zero, magnitude);
        builder.add_expression(Expression::Select { condition: is_negative, accept: negated, reject: magnitude })
    }

    fn bitcast(&mut self) -> Expr {
        self.builder.bitcast(self.operands[0], Shape::scalar(self.result_type))
    }

    fn word(&mut self, index: u32) -> Expr {
        self.builder.word(self.operands[0], index)
    }

    fn join(&mut self) -> Expr {
        self.builder.join(self.operands)
    }

    fn two_over_pi(&mut self) -> Expr {
        let digits = self.builder.module.two_over_pi();
        let digits = self.builder.add_expression(Expression::Constant(digits));
        self.builder.element(digits, self.operands[0])
    }
}
