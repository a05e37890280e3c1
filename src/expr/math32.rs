//! The binary32 functions, defined over primitive operations, for a device that lacks them and for results that must be
//! the same on every device.
//!
//! The binary32 functions are within 4 units in the last place, and `Pow` within 4 + 2 |log2(result)|. For an angle
//! beyond 10^5, `Sin` and `Cos` are within |angle| / 2^22 of the exact value.

use std::f64::consts::{FRAC_1_PI, LN_2, LOG2_E, PI};

use super::math::evaluate_polynomial;
use super::{Op, Type, Value};

/// Chebyshev approximations, from the constant term: (sin(r)/r - 1) / r^2 in r^2, for |r| <= pi/2.
const SIN: [f64; 4] = [-0.166666657, 0.00833324157, -0.000198226669, 2.63451943e-6];
/// (2^f - 1) / f, for |f| <= 1/2.
const EXP2: [f64; 6] = [LN_2, 0.240226507, 0.0555035695, 0.00961808302, 0.00133908633, 0.000154531634];
/// log2(1 + f) / f, for 1 + f between sqrt(1/2) and sqrt(2).
const LOG2: [f64; 9] = [
    LOG2_E,
    -0.721347451,
    0.480910748,
    -0.360693276,
    0.287903249,
    -0.239169881,
    0.216078222,
    -0.205861881,
    0.123109683,
];
/// pi as a sum of binary32 numbers.
const PI_TERMS: [f64; 3] = [PI, -8.742277657347586e-8, -3.4302490200117637e-15];
/// 1.5 * 2^23. Adding it rounds a binary32 number to an integer, which is then in the low bits of the sum.
const ROUNDING_BIAS: f64 = 12_582_912.0;
/// The rounding error of `LOG2_E` in binary32.
const LOG2_E_TAIL: f64 = LOG2_E - LOG2_E as f32 as f64;

/// The definition of `op` on these operands, if they are `F32` and this module has one.
pub(crate) fn expand<'d>(op: Op, operands: &[Value<'d>]) -> Option<Value<'d>> {
    let x = operands.first().copied().filter(|x| x.ty() == Type::F32)?;
    Some(match op {
        Op::Sin => evaluate_sine(x, false),
        Op::Cos => evaluate_sine(x, true),
        Op::Exp => exp2(x, x.dag.constant(Type::F32, LOG2_E), Some(LOG2_E_TAIL)),
        Op::Log => handle_log_special_cases(x, log2(x) * LN_2),
        Op::Log2 => handle_log_special_cases(x, log2(x)),
        Op::Pow => exp2(log2(x), operands[1], None),
        _ => return None,
    })
}

/// A quotient that is the same on every device, in all but about one case in 2^22. A GPU's own binary32 division is inexact,
/// so it is corrected by its residual. Dekker's splitting makes that exact, whether or not multiply-add is fused.
pub(crate) fn divide<'d>(dividend: Value<'d>, divisor: Value<'d>) -> Value<'d> {
    let quotient = dividend / divisor;
    if quotient.ty() != Type::F32 || quotient.is_uniform() {
        return quotient;
    }
    let [dividend, divisor] = [dividend, divisor].map(|operand| operand.cast(Type::F32));
    let split = |x: Value<'d>| {
        let head = ((x.to_bits() + 0x800) & -0x1000).bits_as_f32();
        [head, x - head]
    };
    let products = split(quotient).map(|q| split(divisor).map(|b| q * b));
    let residual = products.as_flattened().iter().fold(dividend, |residual, &product| residual - product);
    // Zero would lose the quotient's sign, a tiny residual may have underflowed, and infinities leave none.
    let magnitude = residual.to_bits() & i32::MAX;
    (magnitude.gt(0x0D00_0000) & magnitude.lt(0x7F80_0000)).select(quotient + residual / divisor, quotient)
}

/// Limits the magnitude of `x`, and preserves NaN.
fn limit_magnitude(x: Value, max: f64) -> Value {
    let dag = x.dag;
    dag.apply(Op::Max, &[dag.constant(Type::F32, -max), dag.apply(Op::Min, &[dag.constant(Type::F32, max), x])])
}

/// Subtracts the nearest zero of the function from the angle. The sign alternates between zeros.
fn evaluate_sine(x: Value, is_cosine: bool) -> Value {
    // Unlike a conversion to an integer, the bias has a specified result for any angle.
    let biased =
        if is_cosine { x.mul_add(FRAC_1_PI, 0.5) + ROUNDING_BIAS } else { x.mul_add(FRAC_1_PI, ROUNDING_BIAS) };
    let index = biased - ROUNDING_BIAS;
    let multiple = if is_cosine { index - 0.5 } else { index };
    let remainder = PI_TERMS.iter().fold(x, |remainder, term| multiple.mul_add(-term, remainder));
    let r = (remainder.to_bits() ^ (biased.to_bits() << 31)).bits_as_f32();
    // Rounding can exceed 1, and so can the inexact reduction of a huge angle.
    limit_magnitude((evaluate_polynomial(r * r, &SIN) * (r * r)).mul_add(r, r), 1.0)
}

/// 2^(`x` * (`factor` + `factor_tail`)). The scaling takes two steps, so that each factor is a normal number.
fn exp2<'d>(x: Value<'d>, factor: Value<'d>, factor_tail: Option<f64>) -> Value<'d> {
    let (exponent, fraction) = match factor_tail {
        Some(tail) => {
            let x = limit_magnitude(x, 110.0);
            let exponent = (x * factor).rint();
            (exponent, x.mul_add(tail, x.mul_add(factor, -exponent)))
        }
        None => {
            let product = limit_magnitude(x * factor, 160.0);
            (product.rint(), product - product.rint())
        }
    };
    let exponent = exponent.cast(Type::I32);
    let power_of_two = |exponent: Value<'d>| ((exponent + 127) << 23).bits_as_f32();
    let unscaled = evaluate_polynomial(fraction, &EXP2).mul_add(fraction, 1);
    unscaled * power_of_two(exponent >> 1) * power_of_two(exponent - (exponent >> 1))
}

/// The base-2 logarithm of a positive number, of infinity or of NaN.
fn log2(x: Value) -> Value {
    let is_subnormal = x.lt(f64::from(f32::MIN_POSITIVE));
    let bits = is_subnormal.select(x * 8_388_608.0, x).to_bits();
    // The exponent that brings the number between sqrt(1/2) and sqrt(2).
    let exponent = (bits - 0x3F35_04F3) >> 23;
    let f = (bits - (exponent << 23)).bits_as_f32() - 1;
    let exponent = (exponent - is_subnormal.select(23, 0)).cast(Type::F32);
    x.lt(f64::INFINITY).select(evaluate_polynomial(f, &LOG2).mul_add(f, exponent), x)
}

fn handle_log_special_cases<'d>(x: Value<'d>, logarithm: Value<'d>) -> Value<'d> {
    let constant = |number| x.dag.constant(Type::F32, number);
    x.gt(0).select(logarithm, x.equals(0).select(constant(f64::NEG_INFINITY), constant(f64::NAN)))
}
