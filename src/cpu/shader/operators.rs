//! Binary operators and conversions, in terms of the primitive operations.

use naga::{BinaryOperator, Scalar, TypeInner};

use super::memory::{is_unsigned, to_node_type};
use crate::expr::{Type, Value};

/// 2^31.
const SIGN_BIT_VALUE: f64 = 2_147_483_648.0;

/// Applies an operator to scalars, vectors or matrices of these types.
pub(super) fn apply_binary<'d>(
    operator: BinaryOperator,
    types: [&TypeInner; 2],
    left: &[Value<'d>],
    right: &[Value<'d>],
) -> Vec<Value<'d>> {
    // The length of each dot product, if this is a matrix product.
    let inner_length = match types {
        [&TypeInner::Matrix { columns, .. }, TypeInner::Matrix { .. } | TypeInner::Vector { .. }] => Some(columns),
        [&TypeInner::Vector { size, .. }, TypeInner::Matrix { .. }] => Some(size),
        _ => None,
    };
    if let (BinaryOperator::Multiply, Some(length)) = (operator, inner_length.map(|length| length as usize)) {
        let rows = transpose(left, length);
        return right.chunks(length).flat_map(|column| rows.chunks(length).map(|row| dot(row, column))).collect();
    }
    let apply =
        |index| apply_to_scalars(operator, is_unsigned(types[0]), left[index % left.len()], right[index % right.len()]);
    (0..left.len().max(right.len())).map(apply).collect()
}

pub(super) fn dot<'d>(left: &[Value<'d>], right: &[Value<'d>]) -> Value<'d> {
    left.iter().zip(right).map(|(&a, &b)| a * b).reduce(|sum, term| sum + term).expect("a vector has components")
}

/// Transposes a matrix that is stored by columns.
pub(super) fn transpose<'d>(matrix: &[Value<'d>], column_count: usize) -> Vec<Value<'d>> {
    let row_count = matrix.len() / column_count;
    (0..row_count).flat_map(|row| matrix.iter().copied().skip(row).step_by(row_count)).collect()
}

/// Maps an unsigned integer to a signed one that compares in the same way, and back.
pub(super) fn to_signed_order(value: Value, is_unsigned: bool) -> Value {
    if is_unsigned { value ^ i32::MIN } else { value }
}

fn apply_to_scalars<'d>(operator: BinaryOperator, is_unsigned: bool, a: Value<'d>, b: Value<'d>) -> Value<'d> {
    let order = |value| to_signed_order(value, is_unsigned);
    let is_float = a.ty().is_float();
    // An integer divisor of zero is replaced by one.
    let divisor = || if is_float { b } else { b.equals(0).select(1, b) };
    let divide = || {
        if is_float || is_unsigned {
            return a / divisor();
        }
        let magnitude = a.abs() / divisor().abs();
        (a ^ b).lt(0).select(-magnitude, magnitude)
    };
    match operator {
        BinaryOperator::Add => a + b,
        BinaryOperator::Subtract => a - b,
        BinaryOperator::Multiply => a * b,
        BinaryOperator::Divide => divide(),
        BinaryOperator::Modulo => a - divisor() * divide().trunc(),
        BinaryOperator::Equal => a.equals(b),
        BinaryOperator::NotEqual if is_float => a.lt(b) | a.gt(b),
        BinaryOperator::NotEqual => !a.equals(b),
        BinaryOperator::Less => order(a).lt(order(b)),
        BinaryOperator::LessEqual => order(a).le(order(b)),
        BinaryOperator::Greater => order(a).gt(order(b)),
        BinaryOperator::GreaterEqual => order(a).ge(order(b)),
        BinaryOperator::And | BinaryOperator::LogicalAnd => a & b,
        BinaryOperator::InclusiveOr | BinaryOperator::LogicalOr => a | b,
        BinaryOperator::ExclusiveOr => (a ^ b).cast(a.ty()),
        BinaryOperator::ShiftLeft => a << (b & 31),
        BinaryOperator::ShiftRight if is_unsigned => a.logical_shift_right(b & 31),
        BinaryOperator::ShiftRight => a >> (b & 31),
    }
}

/// Converts a scalar. A conversion to an integer saturates.
pub(super) fn convert_scalar(value: Value, is_unsigned: bool, target: Scalar) -> Value {
    let ty = to_node_type(target);
    if is_unsigned && ty.is_float() {
        // Both terms are exact, so the sum is rounded once.
        return value.logical_shift_right(16).cast(ty) * 65536.0 + (value & 0xFFFF).cast(ty);
    }
    if !value.ty().is_float() || ty != Type::I32 {
        return value.cast(ty);
    }
    let last_below = |limit: f64| if value.ty() == Type::F32 { (limit as f32).next_down().into() } else { limit - 1.0 };
    if target == Scalar::I32 {
        return value.clamp(-SIGN_BIT_VALUE, last_below(SIGN_BIT_VALUE)).cast(ty);
    }
    let clamped = value.clamp(0.0, last_below(2.0 * SIGN_BIT_VALUE));
    clamped.lt(SIGN_BIT_VALUE).select(clamped.cast(ty), (clamped - SIGN_BIT_VALUE).cast(ty) ^ i32::MIN)
}
