//! The operations that a GPU has and a CPU's vector unit lacks, defined over those that it has.

use std::sync::OnceLock;

use crate::expr::{Dag, Function, Op, Type, Value, math, math32, schedule};

/// The definition of an operation with a result of type `ty`, unless it is one of the CPU's own.
pub(super) fn find_definition(op: Op, ty: Type) -> Option<&'static Function> {
    static DEFINITIONS: [OnceLock<Option<Function>>; 128] = [const { OnceLock::new() }; 128];
    match (op, ty) {
        (Op::Trunc | Op::Rint, _) => None,
        (_, Type::F64) => math::find_function(op),
        _ => DEFINITIONS[op as usize].get_or_init(|| build_definition(op)).as_ref(),
    }
}

fn build_definition(op: Op) -> Option<Function> {
    let dag = Dag::default();
    let ty = if op == Op::UintDiv { Type::I32 } else { Type::F32 };
    let operands: Vec<_> = (0..op.arity()).map(|index| dag.argument(index, ty)).collect();
    let result = match op {
        Op::UintDiv => divide_unsigned(operands[0], operands[1]),
        Op::Atan2 | Op::Sinh => {
            dag.apply(op, &Vec::from_iter(operands.iter().map(|x| x.cast(Type::F64)))).cast(Type::F32)
        }
        _ => math32::expand(op, &operands)?,
    };
    Some(schedule(&dag, &[result], &[], &mut ()))
}

/// A binary64 quotient of 32-bit integers never rounds across an integer.
fn divide_unsigned<'d>(dividend: Value<'d>, divisor: Value<'d>) -> Value<'d> {
    let to_float = |value: Value<'d>| (value ^ i32::MIN).cast(Type::F64) + 2_147_483_648.0;
    ((to_float(dividend) / to_float(divisor)).floor() + math::ROUNDING_BIAS).low_word()
}
