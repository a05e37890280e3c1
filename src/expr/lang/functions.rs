//! The language's functions and operators. Each row of the table has the names, the parameters, the summary in
//! the manual and the definition in terms of primitive operations.

use std::collections::HashMap;
use std::f64::consts::TAU;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use ahash::RandomState;

use super::build::Builder;
use super::parser::NodeId;
use super::random::WordPair;
use super::{Term, loops, random, slots, vectors};
use crate::Result;
use crate::expr::{Bounds, Input, Op, Type, Value};

type SignCorrection = fn(Value) -> Value;

#[derive(Clone, Copy)]
pub(super) enum Body {
    /// A function of numbers, applied to each component of vectors.
    Componentwise(for<'d> fn(&[Value<'d>]) -> Value<'d>),
    /// As `Componentwise`, with a function to apply to each rounded value, which corrects the
    /// [sign of a zero](super::zero_sign).
    Rounding(for<'d> fn(&[Value<'d>], SignCorrection) -> Value<'d>),
    /// A function of entire vectors.
    Vector(for<'d> fn(&[Term<'d>]) -> Result<Term<'d>>),
    /// Builds its own arguments, since it may evaluate them conditionally or repeatedly, or access the slots.
    SpecialForm(for<'d> fn(&mut Builder<'_, 'd>, NodeId) -> Result<Term<'d>>),
}
use Body::{Componentwise, Rounding, SpecialForm, Vector};

pub(in crate::expr) struct Function {
    pub names: &'static [&'static str],
    /// As the manual shows them; optional ones are in brackets.
    pub parameters: &'static str,
    #[cfg_attr(not(test), expect(dead_code, reason = "a test compares the manual with it"))]
    pub summary: &'static str,
    pub(super) body: Body,
}

impl Function {
    pub fn arity(&self) -> RangeInclusive<usize> {
        let count = |list: &str| list.bytes().filter(|&byte| byte == b',').count() + 1;
        count(self.parameters.split('[').next().unwrap_or_default())..=count(self.parameters)
    }
}

macro_rules! table {
    ($($($name:literal)+ ($parameters:literal) $summary:literal $body:expr;)*) => {
        &[$(Function { names: &[$($name),+], parameters: $parameters, summary: $summary, body: $body }),*]
    };
}

pub(in crate::expr) static TABLE: &[Function] = table! {
    "+" ("a, b") "Sum" Componentwise(|v| v[0] + v[1]);
    "-" ("a, b") "Difference" Componentwise(|v| v[0] - v[1]);
    "*" ("a, b") "Product" Componentwise(|v| v[0] * v[1]);
    "/" ("a, b") "Quotient; a divisor of -0 counts as 0" Componentwise(|v| divide(v[0], v[1]));
    "mod" "%" ("a, b") "`a - floor(a/b)*b`" Rounding(|v, correct| v[0] - correct(divide(v[0], v[1]).floor()) * v[1]);
    "pow" "^" ("a, b") "`a` to the power `b`" Componentwise(|v| v[0].pow(v[1]));
    "eq" "==" ("a, b") "1 if equal, else 0" Componentwise(|v| v[0].equals(v[1]));
    "!=" ("a, b") "0 if equal, else 1" Componentwise(|v| !v[0].equals(v[1]));
    "lt" "<" ("a, b") "1 if `a` is less" Componentwise(|v| v[0].lt(v[1]));
    "lte" "<=" ("a, b") "1 if `a` is less or equal" Componentwise(|v| v[0].le(v[1]));
    "gt" ">" ("a, b") "1 if `a` is greater" Componentwise(|v| v[0].gt(v[1]));
    "gte" ">=" ("a, b") "1 if `a` is greater or equal" Componentwise(|v| v[0].ge(v[1]));
    "not" "!" ("x") "1 if `x` is 0, else 0" Componentwise(|v| v[0].equals(0));
    "between" ("x, low, high") "1 if `low <= x <= high`" SpecialForm(build_between);
    "isnan" ("x") "1 if `x` is not a number" Componentwise(|v| v[0].is_nan());
    "isinf" ("x") "1 if `x` is infinite" Componentwise(|v| v[0].is_infinite());
    "if" ("c, a[, b]") "`a` if `c` is not 0, else `b` or 0; the other is not evaluated" SpecialForm(|b, id| build_if(b, id, true));
    "ifnot" ("c, a[, b]") "`a` if `c` is 0, else `b` or 0" SpecialForm(|b, id| build_if(b, id, false));
    "min" ("a, b") "Minimum; `b` if either is NaN" Componentwise(|v| v[0].min(v[1]));
    "max" ("a, b") "Maximum; `b` if either is NaN" Componentwise(|v| v[0].max(v[1]));
    "clip" "clamp" ("x, low, high") "`x` clamped to the range; NaN if `low > high`" Componentwise(|v| clip(v[0], v[1], v[2]));
    "saturate" ("x") "`x` clamped to the range 0 to 1; 0 for NaN" Componentwise(|v| v[0].clamp(0, 1));
    "abs" ("x") "Absolute value" Componentwise(|v| v[0].abs());
    "sgn" "sign" ("x") "-1, 0 or 1" Componentwise(|v| v[0].gt(0) - v[0].lt(0));
    "floor" ("x") "Rounds down" Rounding(|v, correct| correct(v[0].floor()));
    "ceil" ("x") "Rounds up" Rounding(|v, correct| correct(v[0].ceil()));
    "trunc" ("x") "Rounds toward zero" Rounding(|v, correct| correct(v[0].trunc()));
    "round" ("x") "Rounds to nearest, halves away from zero" Componentwise(|v| v[0].round());
    "fract" ("x") "`x - floor(x)`" Componentwise(|v| v[0] - v[0].floor());
    "lerp" "mix" ("a, b, t") "`a + (b-a)*t`" Componentwise(|v| v[0] + (v[1] - v[0]) * v[2]);
    "step" ("edge, x") "0 if `x < edge`, else 1" Componentwise(|v| !v[1].lt(v[0]));
    "smoothstep" ("low, high, x") "Cubic interpolation from 0 at `low` to 1 at `high`" Componentwise(|v| smoothstep(v[0], v[1], v[2]));
    "sqrt" ("x") "Square root" Componentwise(|v| v[0].sqrt());
    "hypot" ("x, y") "`sqrt(x*x + y*y)`, without overflow" Componentwise(|v| v[0].hypot(v[1]));
    "exp" ("x") "e to the power `x`" Componentwise(|v| v[0].exp());
    "exp2" ("x") "2 to the power `x`" Componentwise(|v| v[0].dag.float64(2.0).pow_of_positive(v[0]));
    "log" ("x") "Natural logarithm" Componentwise(|v| v[0].ln());
    "log2" ("x") "Logarithm to base 2" Componentwise(|v| v[0].log2());
    "log10" ("x") "Logarithm to base 10" Componentwise(|v| v[0].log10());
    "sin" ("x") "Sine of `x` radians" Componentwise(|v| v[0].sin());
    "cos" ("x") "Cosine" Componentwise(|v| v[0].cos());
    "tan" ("x") "Tangent" Componentwise(|v| v[0].sin() / v[0].cos());
    "asin" ("x") "Inverse sine" Componentwise(|v| v[0].atan2(sqrt_one_minus_square(v[0])));
    "acos" ("x") "Inverse cosine" Componentwise(|v| sqrt_one_minus_square(v[0]).atan2(v[0]));
    "atan" ("x") "Inverse tangent" Componentwise(|v| v[0].atan2(1));
    "atan2" ("y, x") "The angle of the point (`x`, `y`)" Componentwise(|v| v[0].atan2(v[1]));
    "sinh" ("x") "Hyperbolic sine" Componentwise(|v| v[0].sinh());
    "cosh" ("x") "Hyperbolic cosine" Componentwise(|v| v[0].sinh().hypot(1));
    "tanh" ("x") "Hyperbolic tangent" Componentwise(|v| tanh(v[0]));
    "radians" ("degrees") "Degrees to radians" Componentwise(|v| v[0] * (TAU / 360.0));
    "degrees" ("radians") "Radians to degrees" Componentwise(|v| v[0] * (360.0 / TAU));
    "sinc" ("x") "`sin(PI*x)/(PI*x)`, and 1 at 0" Componentwise(|v| sinc(v[0] * (TAU / 2.0)));
    "squish" ("x") "`1/(1 + exp(4*x))`" Componentwise(|v| 1 / (1 + (v[0] * 4).exp()));
    "gauss" ("x") "`exp(-x*x/2)/sqrt(2*PI)`" Componentwise(|v| (-v[0] * v[0] * 0.5).exp() / TAU.sqrt());
    "bitand" ("a, b") "Bitwise AND of 64-bit integers" Componentwise(|v| bitwise(Op::And, v[0], v[1]));
    "bitor" ("a, b") "Bitwise OR of 64-bit integers" Componentwise(|v| bitwise(Op::Or, v[0], v[1]));
    "bitxor" ("a, b") "Bitwise XOR of 64-bit integers" Componentwise(|v| bitwise(Op::Xor, v[0], v[1]));
    "gcd" ("a, b") "Greatest common divisor" Rounding(|v, correct| correct(gcd(v[0].trunc(), v[1].trunc())));
    "st" ("slot, x") "Stores `x` in one of ten slots, and returns it" SpecialForm(slots::build_store);
    "ld" ("slot") "The value in the slot, initially 0" SpecialForm(slots::build_load);
    "while" ("c, x") "Evaluates `x` while `c` is not 0; its last value, or NaN if none" SpecialForm(loops::build_while);
    "taylor" ("d, x[, slot]") "Taylor series at `x`; `d` is the derivative of order `ld(slot)` at 0" SpecialForm(loops::build_taylor);
    "root" ("f, max") "A value of `ld(0)` in 0 to `max` where `f` is 0" SpecialForm(loops::build_root);
    "random" ("slot") "Uniform random number from 0 to 1; `st` on the slot seeds it" SpecialForm(random::build_random);
    "randomi" ("slot, low, high") "Uniform random number from `low` to `high`" SpecialForm(random::build_random_in_range);
    "print" ("x[, level]") "`x`; nothing is printed" Vector(|v| Ok(v[0].clone()));
    "time" ("x") "Unix time in seconds, read once per frame" Componentwise(|v| v[0].dag.input(Input::WallClock, Bounds::reals(0.0, 1e12)));
    "vec2" ("x[, y]") "A vector, from one repeated number or from its components" Vector(vectors::construct::<2>);
    "vec3" ("x[, y, z]") "As `vec2`; arguments may be shorter vectors" Vector(vectors::construct::<3>);
    "vec4" ("x[, y, z, w]") "As `vec2`; arguments may be shorter vectors" Vector(vectors::construct::<4>);
    "dot" ("a, b") "Dot product" Vector(vectors::dot);
    "cross" ("a, b") "Cross product of two `vec3`" Vector(vectors::cross);
    "length" ("v") "Length" Vector(vectors::length);
    "distance" ("a, b") "`length(a - b)`" Vector(vectors::distance);
    "normalize" ("v") "`v / length(v)`" Vector(vectors::normalize);
};

pub(super) fn find_function(name: &str) -> Option<&'static Function> {
    static BY_NAME: LazyLock<HashMap<&str, &Function, RandomState>> = LazyLock::new(|| {
        TABLE.iter().flat_map(|function| function.names.iter().map(move |&name| (name, function))).collect()
    });
    BY_NAME.get(name).copied()
}

fn divide<'d>(dividend: Value<'d>, divisor: Value<'d>) -> Value<'d> {
    let Bounds { min, max, .. } = divisor.bounds();
    let is_never_negative_zero =
        min > 0.0 || max < 0.0 || divisor.operand_if(Op::ToF64).is_some_and(|from| !from.ty().is_float());
    dividend / if is_never_negative_zero { divisor } else { divisor.equals(0).select(0, divisor) }
}

fn clip<'d>(x: Value<'d>, low: Value<'d>, high: Value<'d>) -> Value<'d> {
    let raised = x.le(low).select(low, x);
    low.le(high).select(raised.gt(high).select(high, raised), f64::NAN)
}

fn smoothstep<'d>(low: Value<'d>, high: Value<'d>, x: Value<'d>) -> Value<'d> {
    let t = ((x - low) / (high - low)).clamp(0, 1);
    t * t * (3 - t * 2)
}

fn sinc(angle: Value) -> Value {
    angle.equals(0).select(1, angle.sin() / angle)
}

/// `sqrt(1 - x^2)`, factored to avoid cancellation.
fn sqrt_one_minus_square(x: Value) -> Value {
    ((1 - x) * (1 + x)).sqrt()
}

fn tanh(x: Value) -> Value {
    x.abs().gt(20).select(x.gt(0).select(1.0, -1.0), x.sinh() / x.sinh().hypot(1))
}

fn bitwise<'d>(op: Op, a: Value<'d>, b: Value<'d>) -> Value<'d> {
    let dag = a.dag;
    let fits_i32 = |x: Value| x.bounds().is_within(-2e9, 2e9);
    if a.ty() == Type::F32 || b.ty() == Type::F32 || (fits_i32(a) && fits_i32(b)) {
        return dag.apply(op, &[a.to_int(), b.to_int()]);
    }
    let [x, y] = [a, b].map(WordPair::from_signed);
    let result = WordPair { low: dag.apply(op, &[x.low, y.low]), high: dag.apply(op, &[x.high, y.high]) };
    (a.is_nan() | b.is_nan()).select(f64::NAN, result.to_signed())
}

/// The binary GCD algorithm in floating point. Odd values are below 2^53, so their differences are exact.
fn gcd<'d>(a: Value<'d>, b: Value<'d>) -> Value<'d> {
    let min_i64 = -(2f64.powi(63));
    let [a, b] = [a, b].map(|x| x.abs().lt(-min_i64).select(x, min_i64));
    let [x, y] = [a, b].map(|x| x.abs().max(1).cast(if a.ty() == b.ty() { a.ty() } else { Type::F32 }));
    let one = a.dag.constant(x.ty(), 1.0);
    let Ok(results) = a.dag.build_loop::<std::convert::Infallible>(&[x, y, one], |carried| {
        let &[x, y, common_power_of_two] = carried else { unreachable!() };
        let [x_even, y_even] = [x, y].map(|n| (n * 0.5).floor().equals(n * 0.5));
        let next_x = x_even.select(x * 0.5, (!y_even & x.gt(y)).select(x - y, x));
        let next_y = y_even.select(y * 0.5, (!x_even & y.gt(x)).select(y - x, y));
        Ok((
            vec![next_x, next_y, (x_even & y_even).select(common_power_of_two * 2, common_power_of_two)],
            !next_x.equals(next_y),
        ))
    });
    a.equals(0).select(b, b.equals(0).select(a, results[0] * results[2]))
}

fn build_if<'d>(builder: &mut Builder<'_, 'd>, id: NodeId, selects_on: bool) -> Result<Term<'d>> {
    let arguments = &builder.node(id).children;
    let is_nonzero = builder.build_number(arguments[0])?.cast(Type::Bool);
    let condition = if selects_on { is_nonzero } else { !is_nonzero };
    let build_else = |this: &mut Builder<'_, 'd>| {
        arguments.get(2).map_or(Ok(Term::from([this.dag.float64(0.0)])), |&argument| this.build_term(argument))
    };
    let (then_term, else_term) = builder.build_branches(condition, |this| this.build_term(arguments[1]), build_else)?;
    let selected =
        vectors::map_components(&[then_term, else_term], |arms| builder.to_float(condition.select(arms[0], arms[1])));
    selected.map_err(|error| error.or_span(builder.tree.span(id)))
}

fn build_between<'d>(builder: &mut Builder<'_, 'd>, id: NodeId) -> Result<Term<'d>> {
    let arguments = &builder.node(id).children;
    let x = builder.build_number(arguments[0])?;
    let above = x.ge(builder.build_number(arguments[1])?);
    let high = builder.build_conditionally(above, |this| this.build_number(arguments[2]))?;
    Ok(Term::from([builder.to_float(above & x.le(high))]))
}
