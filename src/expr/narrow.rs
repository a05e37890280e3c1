//! Narrowing: integer arithmetic wherever it provably gives the same result as floating point.
//!
//! A float that is provably a small integer gets an equivalent `I32` value, its integer form. Comparisons, coordinates
//! and stores use that form, and the float is then never scheduled.

use super::simplify::as_extremum;
use super::{Bounds, Dependencies, Op, Type, Value};

/// Whether all values in `bounds` are integers that both `ty` and `I32` represent exactly, even after adding 1.
fn is_exact_integer(ty: Type, bounds: Bounds) -> bool {
    let max = if ty == Type::F32 { 16_777_215.0 } else { 2_147_483_646.0 };
    bounds.is_integer && bounds.is_within(-max, max)
}

impl<'d> Value<'d> {
    /// The same number as an `I32`, if that needs no floating point on the device.
    pub fn as_integer(self) -> Option<Self> {
        match self.ty() {
            Type::I32 => Some(self),
            ty if self.is_uniform() => is_exact_integer(ty, self.bounds()).then(|| self.cast(Type::I32)),
            _ => self.integer.get().map(|id| self.dag.value(id)),
        }
    }

    /// FFmpeg's conversion: truncates, and returns -2^31 for NaN or a value out of range.
    pub fn to_int(self) -> Self {
        self.to_int_through_selects(4)
    }

    /// Converts to `I32`, distributing the conversion over at most `select_depth` nested selects.
    fn to_int_through_selects(self, select_depth: u32) -> Self {
        if !self.ty().is_float() || (!self.is_uniform() && self.as_integer().is_some()) {
            return self.cast(Type::I32);
        }
        let limit = 2_147_483_648.0;
        let [a, b, c] = self.instruction().args.map(|id| self.dag.value(id));
        let converts_cheaply = |arm: Self| arm.is_uniform() || arm.as_integer().is_some();
        if select_depth > 0
            && self.instruction().op == Op::Select
            && (self.depends_on(Dependencies::LITERAL) || as_extremum(Op::Select, [a, b, c]).is_none())
            && (converts_cheaply(b) || converts_cheaply(c))
        {
            let [if_true, if_false] = [b, c].map(|arm| arm.to_int_through_selects(select_depth - 1));
            return a.select(if_true, if_false);
        }
        if self.bounds().is_within(-limit, limit - 1.0) {
            return self.cast(Type::I32);
        }
        let in_range = match self.ty() {
            Type::F64 => (self.high_word() & i32::MAX).lt(0x41E0_0000),
            _ => self.abs().lt(limit),
        };
        in_range.select(self.cast(Type::I32), i32::MIN)
    }
}

/// The product of a sample and a user's literal is never treated as an integer, so that a gain can pass through 1 or 2
/// without changing the kernel.
pub(super) fn bounds(op: Op, [a, b, _]: [Value; 3], bounds: Bounds) -> Bounds {
    let is_gain = |a: Value, b: Value| {
        a.is_uniform()
            && a.dependencies().intersects(Dependencies::LITERAL)
            && b.dependencies().intersects(Dependencies::MEMORY | Dependencies::DEVICE)
    };
    Bounds { is_integer: bounds.is_integer && !(op == Op::Mul && (is_gain(a, b) || is_gain(b, a))), ..bounds }
}

/// The integer form of `result`, which is `op` on these operands.
pub(super) fn integer_form<'d>(op: Op, [a, b, c]: [Value<'d>; 3], result: Value<'d>) -> Option<Value<'d>> {
    if !result.ty().is_float() || result.is_uniform() || !is_exact_integer(result.ty(), result.bounds()) {
        return None;
    }
    Some(match op {
        Op::ToF32 | Op::ToF64 if a.ty() == Type::Bool => a.cast(Type::I32),
        Op::ToF32 | Op::ToF64 => a.as_integer()?,
        Op::Add => a.as_integer()? + b.as_integer()?,
        Op::Sub => a.as_integer()? - b.as_integer()?,
        Op::Mul => a.as_integer()? * b.as_integer()?,
        Op::Neg => -a.as_integer()?,
        Op::Abs => a.as_integer()?.abs(),
        Op::Min | Op::Max => a.dag.apply(op, &[a.as_integer()?, b.as_integer()?]),
        Op::Select => a.select(b.as_integer()?, c.as_integer()?),
        Op::Floor | Op::Trunc => divide_as_integers(a, op == Op::Floor)?,
        _ => return None,
    })
}

/// Where kernels are specific to numbers, a float operation on converted integers is the conversion of its integer form.
/// A sum of samples is then converted once. The float must never be -0.
pub(super) fn prefer_integer_form(value: Value) -> Value {
    let Some(integer) = value.integer.get().filter(|_| value.dag.inlines_literals.get()) else { return value };
    let is_converted = |index| {
        let operand = value.operand(index);
        let is_integer = matches!(operand.op(), Op::ToF32 | Op::ToF64) && !operand.operand(0).ty().is_float();
        is_integer || operand.as_constant().is_some_and(|number| number.is_sign_positive() || number != 0.0)
    };
    let is_positive = |index| value.operand(index).bounds().min > 0.0;
    let is_preferred = match value.op() {
        Op::Abs => is_converted(0),
        Op::Add | Op::Sub | Op::Min | Op::Max => is_converted(0) && is_converted(1),
        Op::Mul => is_converted(0) && is_converted(1) && (is_positive(0) || is_positive(1)),
        _ => false,
    };
    if is_preferred { value.dag.value(integer).cast(value.ty()) } else { value }
}

/// A ratio of integers, rounded down or toward zero. A binary64 quotient of 32-bit integers never
/// rounds across an integer, so the two agree.
fn divide_as_integers(ratio: Value, round_down: bool) -> Option<Value> {
    let dividend = ratio.operand_if(Op::Div).filter(|dividend| dividend.ty() == Type::F64)?.as_integer()?;
    let divisor = ratio.operand(1).as_integer().filter(|divisor| divisor.bounds().min >= 1.0)?;
    if dividend.bounds().min >= 0.0 {
        return Some(dividend / divisor);
    }
    let sign = dividend >> 31;
    Some(if round_down { ((dividend ^ sign) / divisor) ^ sign } else { ((dividend.abs() / divisor) ^ sign) - sign })
}

/// Truncates a value by truncating its operands, where that leaves integer arithmetic: in rounding and in clamping.
fn truncate_operands(value: Value) -> Option<Value> {
    let [a, b, c] = value.instruction().args.map(|id| value.dag.value(id));
    let fits = |part: Value| part.is_always_within(i32::MIN.into(), i32::MAX.into());
    if value.op() == Op::Add {
        let (integer, addend) = (a.as_integer()?, b.as_constant()?);
        let max = integer.bounds().max;
        let is_carry_free = value.ty().round_to(max + addend).floor() == max + addend.floor();
        return (fits(value) && integer.bounds().min >= 0.0 && addend >= 0.0 && is_carry_free)
            .then(|| integer + addend as i32);
    }
    // Truncation is monotonic.
    let (op, a, b) = as_extremum(value.op(), [a, b, c])?;
    let is_clamp = (a.as_constant().is_some() || b.as_constant().is_some()) && fits(a) && fits(b);
    is_clamp.then(|| value.dag.apply(op, &[a.cast(Type::I32), b.cast(Type::I32)]))
}

/// An equivalent operation that needs less floating point.
pub(super) fn replace<'d>(op: Op, [a, b, _]: [Value<'d>; 3]) -> Option<Value<'d>> {
    if !a.ty().is_float() || (a.is_uniform() && b.is_uniform()) {
        return None;
    }
    match op {
        Op::Floor | Op::Trunc | Op::Rint if a.as_integer().is_some() => Some(a),
        Op::ToI32 => a.as_integer().or_else(|| divide_as_integers(a, false)).or_else(|| truncate_operands(a)),
        Op::Eq | Op::Lt | Op::Le if b.is_uniform() => Some(compare_with_uniform(op, a.as_integer()?, b)),
        Op::Eq if a.is_uniform() => Some(compare_with_uniform(op, b.as_integer()?, a)),
        Op::Lt | Op::Le if a.is_uniform() => {
            let integer = b.as_integer()?;
            // `a < n` is `floor(a) < n`, and NaN is above every integer.
            let threshold = nearest_integer(if op == Op::Lt { a.floor() } else { a.ceil() }, i32::MAX);
            Some(a.dag.apply(op, &[threshold, integer]))
        }
        Op::Eq | Op::Lt | Op::Le => Some(a.dag.apply(op, &[a.as_integer()?, b.as_integer()?])),
        _ => None,
    }
}

/// Compares an integer with a uniform float, which the host rounds to an equivalent integer threshold.
fn compare_with_uniform<'d>(op: Op, integer: Value<'d>, number: Value<'d>) -> Value<'d> {
    let threshold = match op {
        Op::Lt => number.ceil(),
        Op::Le => number.floor(),
        _ => number.floor().equals(number).select(number, f64::NAN),
    };
    integer.dag.apply(op, &[integer, nearest_integer(threshold, i32::MIN)])
}

/// The `I32` nearest to the integer-valued float `value`, or `for_nan` if it is NaN.
fn nearest_integer(value: Value, for_nan: i32) -> Value {
    // An `F32` is only ever compared with integers that it holds exactly.
    let max = if value.ty() == Type::F32 { 1 << 30 } else { i32::MAX };
    let clamped = value.clamp(f64::from(!max), f64::from(max));
    value.is_nan().select(for_nan, clamped.cast(Type::I32))
}
