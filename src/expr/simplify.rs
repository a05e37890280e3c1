//! Constant folding and algebraic rewrites that preserve every result exactly.
//!
//! Only constants take part in identities such as `x * 1`. A user's literal is folded with other
//! numbers and otherwise left alone, so that its value does not affect the kernel's code.

use super::{Bounds, Dag, Dependencies, Immediate, Instruction, Op, Type, Value, narrow};

impl Dag {
    /// Applies the pure operation `op` to `operands`, which must have its operand types, and simplifies the result.
    pub fn apply<'d>(&'d self, op: Op, operands: &[Value<'d>]) -> Value<'d> {
        let last = operands[operands.len() - 1];
        let signature = op.signature().expect("a pure operation");
        debug_assert!(signature.operand_types.contains(&last.ty()), "{op:?} on {:?}", last.ty());
        // Unused operand positions repeat the last operand.
        let padded: [Value; 3] = std::array::from_fn(|index| operands.get(index).copied().unwrap_or(last));
        let ty = signature.result_type.unwrap_or(last.ty());
        let instruction = Instruction::new(op, ty, &padded.map(|value| value.id)[..operands.len()], Immediate::None);
        if let Some(existing) = self.find(&instruction) {
            return narrow::prefer_integer_form(existing);
        }
        let has_literal = padded.iter().any(|value| value.dependencies.intersects(Dependencies::LITERAL));
        if op != Op::Select && padded.iter().all(|value| value.as_number().is_some()) {
            let numbers = padded.map(|value| value.instruction.number());
            return self.number(if has_literal { Op::Literal } else { Op::Const }, ty, op.evaluate(numbers));
        }
        if let Some(simpler) = simplify_logic(op, padded)
            .or_else(|| simplify_integers(op, padded))
            .or_else(|| simplify_by_bounds(op, padded))
            .or_else(|| narrow::replace(op, padded))
        {
            return simpler;
        }
        let bounds = match as_extremum(op, padded) {
            Some((extremum, a, b)) => Bounds::of_extremum(extremum, a.bounds(), b.bounds()),
            None => {
                let mut bounds = padded.map(Value::bounds);
                // A square is that of the magnitude.
                if matches!(op, Op::Mul | Op::Fma) && padded[0] == padded[1] {
                    bounds[..2].fill(Bounds::of_result(Op::Abs, Type::F64, [padded[0].bounds(); 3]));
                }
                narrow::bounds(op, padded, Bounds::of_result(op, ty, bounds))
            }
        };
        if ty == Type::I32 && bounds.min == bounds.max && !has_literal {
            return self.constant(ty, bounds.min);
        }
        let value = self.add_node(instruction, bounds);
        value.integer.set(narrow::integer_form(op, padded, value).map(|integer| integer.id));
        narrow::prefer_integer_form(value)
    }
}

/// Rules for booleans, selects and conversions.
fn simplify_logic<'d>(op: Op, [a, b, c]: [Value<'d>; 3]) -> Option<Value<'d>> {
    let as_boolean = |value: Value| value.as_number().filter(|_| value.ty() == Type::Bool).map(|number| number != 0.0);
    let conversion_operand =
        |value: Value<'d>| [Op::ToI32, Op::ToF32, Op::ToF64].into_iter().find_map(|op| value.operand_if(op));
    let as_condition = |value: Value<'d>| conversion_operand(value).filter(|inner| inner.ty() == Type::Bool);
    // The product may be NaN or -0, so it cannot be replaced by 0.
    let times_zero = |value: Value<'d>| value * value.dag.constant(value.ty(), 0.0);
    match op {
        Op::Not => a.operand_if(Op::Not),
        Op::And | Op::Or if a == b => Some(a),
        Op::And | Op::Or => {
            let (known, other) = as_boolean(a).map(|known| (known, b)).or(as_boolean(b).map(|known| (known, a)))?;
            Some(if known == (op == Op::And) { other } else { a.dag.boolean(known) })
        }
        Op::Select => match (as_boolean(a), as_boolean(b), as_boolean(c)) {
            (Some(chosen), ..) => Some(if chosen { b } else { c }),
            _ if b == c && !(b.is_uniform() && b.dependencies().intersects(Dependencies::LITERAL)) => Some(b),
            (_, Some(true), _) => Some(a | c),
            (_, _, Some(false)) => Some(a & b),
            _ => Some(a.operand_if(Op::Not)?.select(c, b)),
        },
        Op::Mul | Op::IntMul => match (as_condition(a), as_condition(b)) {
            (Some(left), Some(right)) => Some((left & right).cast(a.ty())),
            (Some(condition), None) if b.is_uniform() && !a.is_uniform() => Some(condition.select(b, times_zero(b))),
            (None, Some(condition)) if a.is_uniform() && !b.is_uniform() => Some(condition.select(a, times_zero(a))),
            _ => None,
        },
        // Drivers fold `a - a` to 0 even where the result should be NaN.
        Op::Sub if a == b && a.ty().is_float() && !a.is_uniform() => {
            Some((a.is_nan() | a.is_infinite()).select(a.dag.constant(a.ty(), f64::NAN), 0))
        }
        Op::Eq if b.as_constant() == Some(0.0) => Some(!as_condition(a)?),
        Op::ToI32 => as_condition(a).map(|inner| inner.cast(Type::I32)),
        Op::ToF32 if a.instruction().op == Op::Select && a.operand(1).is_uniform() && a.operand(2).is_uniform() => {
            (!a.is_uniform()).then(|| a.operand(0).select(a.operand(1).cast(Type::F32), a.operand(2).cast(Type::F32)))
        }
        Op::ToF32 => a.operand_if(Op::ToF64).map(|inner| inner.cast(Type::F32)),
        Op::Bits => a.operand_if(Op::FromBits),
        _ => None,
    }
}

/// If the operation is the minimum or maximum of `a` and `b`, and yields `b` for NaN: that [`Op`], `a` and `b`.
pub(super) fn as_extremum<'d>(op: Op, [first, second, third]: [Value<'d>; 3]) -> Option<(Op, Value<'d>, Value<'d>)> {
    match op {
        Op::Min | Op::Max if first.ty().is_float() => Some((op, first, second)),
        Op::Select => match [first.operand_if(Op::Lt).or(first.operand_if(Op::Le))?, first.operand(1)] {
            pair if pair == [second, third] => Some((Op::Min, second, third)),
            pair if pair == [third, second] => Some((Op::Max, second, third)),
            _ => None,
        },
        _ => None,
    }
}

/// Rules that follow from bounds that no literal affects.
fn simplify_by_bounds<'d>(op: Op, [a, b, _]: [Value<'d>; 3]) -> Option<Value<'d>> {
    if op.arity() != 2 || (a.dependencies() | b.dependencies()).intersects(Dependencies::LITERAL | Dependencies::REPORT)
    {
        return None;
    }
    let is_ordered = !a.bounds().may_be_nan && !b.bounds().may_be_nan;
    let is_less = is_ordered && a.bounds().max < b.bounds().min;
    match op {
        Op::Lt | Op::Le if is_less => Some(a.dag.boolean(true)),
        Op::Lt if a.bounds().min >= b.bounds().max => Some(a.dag.boolean(false)),
        Op::Le if a.bounds().min > b.bounds().max => Some(a.dag.boolean(false)),
        Op::Min | Op::Max if is_less => Some(if op == Op::Min { a } else { b }),
        Op::Min | Op::Max if is_ordered && b.bounds().max < a.bounds().min => Some(if op == Op::Min { b } else { a }),
        _ => None,
    }
}

/// `base * scale + offset`: the form of a column index within a pixel group, and so of every address.
#[derive(Clone, Copy)]
struct Affine<'d> {
    base: Value<'d>,
    scale: i32,
    offset: Value<'d>,
}

impl<'d> Affine<'d> {
    fn from_value(value: Value<'d>) -> Option<Self> {
        let product = value.operand_if(Op::Add).unwrap_or(value);
        let base = product.operand_if(Op::IntMul)?;
        let scale = product.operand(1).as_constant()? as i32;
        let offset = if product == value { value.dag.int(0) } else { value.operand(1) };
        // The rules below hold only where nothing overflows.
        let is_small = |part: Value| part.is_always_within(-1e9, 1e9);
        (scale > 0 && is_small(product) && is_small(offset)).then_some(Self { base, scale, offset })
    }
}

/// Integer identities, and those that let all samples of a word share one load.
fn simplify_integers<'d>(op: Op, [a, b, _]: [Value<'d>; 3]) -> Option<Value<'d>> {
    if a.ty() != Type::I32 || op.arity() != 2 {
        return None;
    }
    let is_at_most = |a: Value, b: Value| {
        !(a.dependencies() | b.dependencies()).intersects(Dependencies::LITERAL) && a.bounds().max <= b.bounds().min
    };
    match op {
        Op::Add | Op::IntMul | Op::And | Op::Or | Op::Xor if a.as_constant().is_some() => {
            return Some(a.dag.apply(op, &[b, a]));
        }
        Op::Min | Op::Max if is_at_most(a, b) => return Some(if op == Op::Min { a } else { b }),
        Op::Min | Op::Max if is_at_most(b, a) => return Some(if op == Op::Min { b } else { a }),
        _ => {}
    }
    let number = b.as_constant()? as i32;
    let is_mask = number > 0 && number & number.wrapping_add(1) == 0;
    match (op, number) {
        (Op::Add | Op::Sub | Op::Or | Op::Xor | Op::Shl | Op::Sar | Op::Shr, 0) => return Some(a),
        (Op::IntMul | Op::UintDiv, 1) => return Some(a),
        (Op::And, _) if a.instruction().op == Op::And && a.operand(1) == b => return Some(a),
        (Op::And, _) if is_mask && a.is_always_within(0.0, number.into()) => return Some(a),
        _ => {}
    }
    let Affine { base, scale, offset } = Affine::from_value(a)?;
    let scale_trailing_zeros = scale.trailing_zeros() as i32;
    match op {
        Op::Add if a.instruction().op == Op::Add => Some(base * scale + (offset + number)),
        Op::IntMul => Some(base * scale.checked_mul(number)? + offset * number),
        Op::Sar if (0..=scale_trailing_zeros).contains(&number) => Some(base * (scale >> number) + (offset >> number)),
        Op::Sar
            if scale == 1 << scale_trailing_zeros
                && number < 32
                && offset.is_always_within(0.0, (scale - 1).into()) =>
        {
            Some(base >> (number - scale_trailing_zeros))
        }
        Op::And if is_mask && number < 1 << scale_trailing_zeros => Some(offset & number),
        _ => None,
    }
}
