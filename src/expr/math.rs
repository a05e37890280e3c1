//! The binary64 functions that Vulkan lacks, defined once over unfused primitive operations, so that
//! the host and every device produce the same bits.
//!
//! Each function reduces its argument, evaluates a Chebyshev approximation by Horner's method, and handles special
//! values with selects. Double-double arithmetic is used where an extra rounding would break an exact case such as
//! `pow(10, 3)`.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, FRAC_PI_4, LOG2_E, LOG10_E};
use std::sync::OnceLock;

use super::{Dag, Function, Number, Op, ScalarInterpreter, Type, Value, schedule};

/// The largest angle for which the three-term Cody-Waite reduction is accurate.
pub(crate) const MAX_NEAR_ANGLE: f64 = 1.6e6;

/// The fractional digits of 2/pi in base 2^24, for the Payne-Hanek reduction.
pub(crate) const TWO_OVER_PI: [i32; 48] = [
    0xa2f983, 0x6e4e44, 0x1529fc, 0x2757d1, 0xf534dd, 0xc0db62, 0x95993c, 0x439041, 0xfe5163, 0xabdebb, 0xc561b7,
    0x246e3a, 0x424dd2, 0xe00649, 0x2eea09, 0xd1921c, 0xfe1deb, 0x1cb129, 0xa73ee8, 0x8235f5, 0x2ebb44, 0x84e99c,
    0x7026b4, 0x5f7e41, 0x3991d6, 0x398353, 0x39f49c, 0x845f8b, 0xbdf928, 0x3b1ff8, 0x97ffde, 0x05980f, 0xef2f11,
    0x8b5a0a, 0x6d1f6d, 0x367ecf, 0x27cb09, 0xb74f46, 0x3f669e, 0x5fea2d, 0x7527ba, 0xc7ebe5, 0xf17b3d, 0x0739f7,
    0x8a5292, 0xea6bfb, 0x5fb11f, 0x8d5d08,
];

/// (sin(r)/r - 1) / r^2 and (cos(r) - 1 + r^2/2) / r^4 in r^2, for |r| <= pi/4.
const SIN: [f64; 7] = [
    -0.16666666666666666,
    0.008333333333333331,
    -0.00019841269841265017,
    2.755731921930192e-06,
    -2.5052106219521895e-08,
    1.6058529572267877e-10,
    -7.586576588171073e-13,
];
const COS: [f64; 7] = [
    0.041666666666666664,
    -0.0013888888888888887,
    2.4801587301584618e-05,
    -2.7557319221382114e-07,
    2.087675578389404e-09,
    -1.1470459749675607e-11,
    4.745804889760674e-14,
];
/// (exp(r) - 1 - r) / r^2 in r, for |r| <= ln(2)/2.
const EXP: [f64; 11] = [
    0.5,
    0.1666666666666667,
    0.04166666666666667,
    0.008333333333326084,
    0.0013888888888883711,
    0.0001984126987500228,
    2.480158732567746e-05,
    2.755725517000089e-06,
    2.755727347871858e-07,
    2.5105312729622103e-08,
    2.09147553258932e-09,
];
/// (2 atanh(s)/s - 2 - 2 s^2/3) / s^4 in s^2, for |s| <= 0.1716.
const ATANH: [f64; 8] = [
    0.4,
    0.2857142857142937,
    0.22222222221655138,
    0.18181818335562422,
    0.1538459494439715,
    0.13334805679298412,
    0.11706209953550312,
    0.11723454509771844,
];
/// (atan(t)/t - 1) / t^2 in t^2, for |t| <= tan(pi/8).
const ATAN: [f64; 11] = [
    -0.3333333333333333,
    0.19999999999995505,
    -0.1428571428466294,
    0.1111111101496664,
    -0.09090904566354399,
    0.07692182917461161,
    -0.06664507597561675,
    0.05858115476299884,
    -0.050852748016420944,
    0.03922660551087136,
    -0.01917070039374299,
];
/// (sinh(x)/x - 1) / x^2 in x^2, for |x| <= 1.
const SINH: [f64; 7] = [
    0.16666666666666666,
    0.008333333333333299,
    0.00019841269841324198,
    2.7557319191381816e-06,
    2.5052117695907823e-08,
    1.6057679623801638e-10,
    7.746178593018827e-13,
];

/// pi/2 as two 33-bit Cody-Waite terms and the remainder.
const HALF_PI_TERMS: [f64; 3] = [1.5707963267341256, 6.077100506303966e-11, 2.0222662487959506e-21];
/// The rounding error of `FRAC_PI_2`.
const HALF_PI_TAIL: f64 = 6.123233995736766e-17;
/// ln(2) as a 40-bit Cody-Waite term and the remainder.
const LN_2_TERMS: [f64; 2] = [0.6931471805592082, 7.371002565167799e-13];
/// Adding 1.5 * 2^52 rounds a number below 2^51 to an integer, and leaves that integer in the low word.
pub(crate) const ROUNDING_BIAS: f64 = 6_755_399_441_055_744.0;
/// Every binary64 value of at least this magnitude is an integer.
const TWO_POW_52: f64 = 4_503_599_627_370_496.0;

/// The scheduled implementation of `op` in binary64, if this module defines one.
pub(crate) fn find_function(op: Op) -> Option<&'static Function> {
    static FUNCTIONS: [OnceLock<Option<Function>>; 128] = [const { OnceLock::new() }; 128];
    let code = FUNCTIONS[op as usize].get_or_init(|| {
        let dag = Dag::default();
        let [a, b] = [0, 1].map(|index| dag.argument(index, Type::F64));
        let result = match op {
            Op::Sin => evaluate_sine(a, reduce_angle(a), 0),
            Op::Cos => evaluate_sine(a, reduce_angle(a), 1),
            Op::NearSin => evaluate_sine(a, reduce_cody_waite(a), 0),
            Op::NearCos => evaluate_sine(a, reduce_cody_waite(a), 1),
            Op::Atan2 => atan2(a, b),
            Op::Exp => a.abs().lt(1100).select(exp((a, dag.float64(0.0))), a.lt(0).select(0.0, a * f64::INFINITY)),
            Op::Log => handle_log_special_cases(a, log(a)),
            Op::Log2 => handle_log_special_cases(
                a,
                multiply_double_double(log(a), (dag.float64(LOG2_E), dag.float64(2.0355273740931033e-17))),
            ),
            Op::Log10 => handle_log_special_cases(
                a,
                multiply_double_double(log(a), (dag.float64(LOG10_E), dag.float64(1.098319650216765e-17))),
            ),
            Op::Pow => pow(a, b),
            Op::Hypot => hypot(a, b),
            Op::Sinh => sinh(a),
            // Vulkan has these two, but without AVX-512 lavapipe returns numbers above 2^24 unchanged.
            Op::Trunc => xor_sign(a.abs().floor(), a.high_word()),
            Op::Rint => a.abs().lt(TWO_POW_52).select(xor_sign((a.abs() + TWO_POW_52) - TWO_POW_52, a.high_word()), a),
            _ => return None,
        };
        Some(schedule(&dag, &[result], &[], &mut ()))
    });
    code.as_ref()
}

/// The number of primitive operations that `op` expands to in binary64.
pub(super) fn count_operations(op: Op) -> usize {
    static COUNTS: [OnceLock<usize>; 128] = [const { OnceLock::new() }; 128];
    *COUNTS[op as usize].get_or_init(|| find_function(op).map_or(1, Function::count_operations))
}

/// Evaluates the binary64 function `op` on the host.
pub(crate) fn evaluate<const N: usize>(op: Op, arguments: [impl Number; N]) -> f64 {
    let function = find_function(op).expect("a library function");
    let mut interpreter = ScalarInterpreter::default();
    interpreter.run(function, |index| arguments[index].to_f64(), &mut []);
    interpreter.result(function, 0)
}

/// The unevaluated sum of a value and a much smaller correction, in that order.
type DoubleDouble<'d> = (Value<'d>, Value<'d>);

/// Evaluates a polynomial in `x` by Horner's method. `coefficients` start with the constant term. Only binary32 is fused.
fn evaluate_horner<'d>(x: Value<'d>, coefficients: impl DoubleEndedIterator<Item = Value<'d>>) -> Value<'d> {
    coefficients.rev().reduce(|sum, coefficient| sum.mul_add(x, coefficient)).expect("a coefficient")
}

pub(super) fn evaluate_polynomial<'d>(x: Value<'d>, coefficients: &[f64]) -> Value<'d> {
    evaluate_horner(x, coefficients.iter().map(|&coefficient| x.dag.constant(x.ty(), coefficient)))
}

/// Dekker's Fast2Sum: the rounded sum and its rounding error. Requires |`a`| >= |`b`|.
fn fast_two_sum<'d>(a: Value<'d>, b: Value<'d>) -> DoubleDouble<'d> {
    let sum = a + b;
    (sum, (a - sum) + b)
}

/// Knuth's 2Sum: the rounded sum and its rounding error, for operands of any magnitude.
fn two_sum<'d>(a: Value<'d>, b: Value<'d>) -> DoubleDouble<'d> {
    let sum = a + b;
    let rounded_b = sum - a;
    (sum, (a - (sum - rounded_b)) + (b - rounded_b))
}

/// Truncates `x` to `bits` significant bits, so that products of truncated values are exact.
fn truncate_significand(x: Value, bits: i32) -> Value {
    match 53 - bits {
        dropped @ 32.. => x.dag.int(0).join_words(x.high_word() & (-1 << (dropped - 32))),
        dropped => (x.low_word() & (-1 << dropped)).join_words(x.high_word()),
    }
}

/// Dekker's double-double product, accurate to about 75 bits.
fn multiply_double_double<'d>((a, a_tail): DoubleDouble<'d>, (b, b_tail): DoubleDouble<'d>) -> DoubleDouble<'d> {
    let a_head = truncate_significand(a, 26);
    let b_head = truncate_significand(b, 26);
    fast_two_sum(a_head * b_head, a_head * ((b - b_head) + b_tail) + ((a - a_head) + a_tail) * b)
}

/// 2^`exponent`, for an exponent in the normal range.
fn power_of_two(exponent: Value) -> Value {
    exponent.dag.int(0).join_words((exponent + 1023) << 20)
}

/// The high word without the sign bit, which is monotonic in |`x`|.
fn magnitude_word(x: Value) -> Value {
    x.high_word() & i32::MAX
}

fn is_finite(x: Value) -> Value {
    magnitude_word(x).lt(0x7FF0_0000)
}

/// `x`, negated if the top bit of `word` is set.
fn xor_sign<'d>(x: Value<'d>, word: Value<'d>) -> Value<'d> {
    x.low_word().join_words(x.high_word() ^ (word & i32::MIN))
}

/// An angle as `quadrant * pi/2 + remainder`, with |`remainder`| <= pi/4.
struct ReducedAngle<'d> {
    quadrant: Value<'d>,
    remainder: DoubleDouble<'d>,
}

/// Cody-Waite range reduction, for |`x`| <= [`NEAR`].
fn reduce_cody_waite(x: Value) -> ReducedAngle {
    let rounded = x * FRAC_2_PI + ROUNDING_BIAS;
    let multiple = rounded - ROUNDING_BIAS;
    let [first, second, third] = HALF_PI_TERMS;
    let (remainder, rounding_error) = fast_two_sum(x - multiple * first, multiple * -second);
    ReducedAngle { quadrant: rounded.low_word(), remainder: fast_two_sum(remainder, rounding_error - multiple * third) }
}

/// Payne-Hanek range reduction: multiplies `x` by only those digits of 2/pi that affect the product modulo 4.
fn reduce_payne_hanek(x: Value) -> ReducedAngle {
    let dag = x.dag;
    let skipped_digits = ((magnitude_word(x) >> 20) - (1023 + 54)).max(0) / 24;
    let scaled = x.low_word().join_words(x.high_word() - ((skipped_digits * 24) << 20));
    let zero = dag.float64(0.0);
    let results = dag.build_counted_loop(dag.int(8), &[scaled, zero, zero, zero], |index, carried| {
        let &[scaled, mut quadrant, mut remainder, mut rounding_error] = carried else { unreachable!() };
        let scaled = scaled * (1.0 / 16_777_216.0);
        let digit = (skipped_digits + index).unary(Op::TwoOverPi).cast(Type::F64);
        for part in [truncate_significand(scaled, 26), scaled - truncate_significand(scaled, 26)] {
            let product = part * digit;
            let (sum, sum_error) = two_sum(remainder, product - (product * 0.25).rint() * 4);
            quadrant = quadrant + sum.rint();
            remainder = sum - sum.rint();
            rounding_error = rounding_error + sum_error;
        }
        vec![scaled, quadrant, remainder, rounding_error]
    });
    let (remainder, tail) =
        multiply_double_double(two_sum(results[2], results[3]), (dag.float64(FRAC_PI_2), dag.float64(HALF_PI_TAIL)));
    ReducedAngle { quadrant: results[1].cast(Type::I32), remainder: (is_finite(x).select(remainder, f64::NAN), tail) }
}

fn reduce_angle(x: Value) -> ReducedAngle {
    let is_small = x.abs().le(MAX_NEAR_ANGLE);
    let small = reduce_cody_waite(x);
    let large = reduce_payne_hanek(x);
    ReducedAngle {
        quadrant: is_small.select(small.quadrant, large.quadrant),
        remainder: (
            is_small.select(small.remainder.0, large.remainder.0),
            is_small.select(small.remainder.1, large.remainder.1),
        ),
    }
}

/// sin(`x` + `quadrant_offset` * pi/2), where `reduced` is the range reduction of `x`.
fn evaluate_sine<'d>(x: Value<'d>, reduced: ReducedAngle<'d>, quadrant_offset: i32) -> Value<'d> {
    let (r, tail) = reduced.remainder;
    let quadrant = reduced.quadrant + quadrant_offset;
    let is_cosine = (quadrant & 1).cast(Type::Bool);
    let square = r * r;
    let higher_terms =
        evaluate_horner(square, COS.iter().zip(SIN).map(|(&cos, sin)| is_cosine.select(cos, sin))) * square;
    let (near_one, rounding_error) = fast_two_sum(x.dag.float64(1.0), square * -0.5);
    let leading_term = is_cosine.select(near_one, r);
    let correction = higher_terms * is_cosine.select(square, r)
        + tail * is_cosine.select(-r, near_one)
        + is_cosine.select(rounding_error, 0.0);
    let result = xor_sign(leading_term + correction, quadrant << 30);
    // The sums above would lose the sign of a zero.
    if quadrant_offset == 0 { magnitude_word(x).lt(0x3E00_0000).select(x, result) } else { result }
}

/// Reduces the angle to a multiple of pi/4 plus atan(t), with |t| <= tan(pi/8).
fn atan2<'d>(y: Value<'d>, x: Value<'d>) -> Value<'d> {
    let is_steep = x.abs().lt(y.abs());
    let small = is_steep.select(x, y).abs();
    let large = is_steep.select(y, x).abs();
    // Only the ratio matters, so replace an infinite `large` by 1, and scale a huge one so that sums cannot overflow.
    let huge = magnitude_word(large).ge(0x7FE0_0000);
    let small = huge.select(is_finite(large).select(small * 0.25, (!is_finite(small)).cast(Type::F64)), small);
    let large = huge.select(is_finite(large).select(large * 0.25, 1.0), large.equals(0).select(1.0, large));
    let is_near_diagonal = small.gt(large * 0.4142);
    let t = is_near_diagonal.select(small - large, small) / is_near_diagonal.select(small + large, large);
    let x_sign_mask = x.high_word() >> 31;
    let octant = is_steep.select(2 - is_near_diagonal.cast(Type::I32), is_near_diagonal);
    let octant = x_sign_mask.select(4 - octant, octant).cast(Type::F64);
    let t = xor_sign(t, is_steep.select(-1, 0) ^ x_sign_mask);
    let angle =
        octant * FRAC_PI_4 + (t + (t * (t * t) * evaluate_polynomial(t * t, &ATAN) + octant * (HALF_PI_TAIL / 2.0)));
    (x.is_nan() | y.is_nan()).select(f64::NAN, xor_sign(angle, y.high_word()))
}

/// e^x for |x| < 1100, as 2^k * e^r. The scaling takes two steps, so that each factor is a normal number.
fn exp((x, tail): DoubleDouble) -> Value {
    let rounded = x * LOG2_E + ROUNDING_BIAS;
    let exponent = rounded - ROUNDING_BIAS;
    let (r, rounding_error) = fast_two_sum(x - exponent * LN_2_TERMS[0], tail - exponent * LN_2_TERMS[1]);
    let (leading_term, remainder) = fast_two_sum(x.dag.float64(1.0), r);
    let unscaled = leading_term + (remainder + (rounding_error * leading_term + r * r * evaluate_polynomial(r, &EXP)));
    let half = rounded.low_word() >> 1;
    unscaled * power_of_two(half) * power_of_two(rounded.low_word() - half)
}

/// The natural logarithm of a positive, finite number, to about 64 bits.
fn log(x: Value) -> DoubleDouble {
    let subnormal = x.high_word().lt(1 << 20);
    let x = subnormal.select(x * 18_014_398_509_481_984.0, x);
    // The exponent that brings the number between sqrt(1/2) and sqrt(2).
    let exponent = (x.high_word() - 0x3FE6_A09F) >> 20;
    let f = x.low_word().join_words(x.high_word() - (exponent << 20)) - 1;
    let exponent = (exponent - subnormal.select(54, 0)).cast(Type::F64);
    // log(1 + f) is 2 atanh(s) + 2 atanh(d), where s has few enough bits to cube exactly and d is tiny.
    let s = truncate_significand(f / (f + 2), 17);
    let d = ((f - s * 2) - s * truncate_significand(f, 26) - s * (f - truncate_significand(f, 26))) / ((f + 2) - f * s);
    let cube = s * s * s;
    let third = truncate_significand(cube * (2.0 / 3.0), 21);
    let correction = (cube * 2 - third * 3) * (1.0 / 3.0) + d * (d * d * (2.0 / 3.0) + 2);
    let correction = correction + cube * (s * s) * evaluate_polynomial(s * s, &ATANH);
    let (sum, rounding_error) = fast_two_sum(s * 2, third);
    let (sum, second_error) = fast_two_sum(exponent * LN_2_TERMS[0], sum);
    fast_two_sum(sum, (correction + rounding_error) + (second_error + exponent * LN_2_TERMS[1]))
}

/// Extends a logarithm of positive, finite `x` to zero, negative, infinite and NaN arguments.
fn handle_log_special_cases<'d>(x: Value<'d>, (regular, _): DoubleDouble<'d>) -> Value<'d> {
    let positive = x.gt(0);
    (positive & is_finite(x)).select(regular, positive.select(x, x.equals(0).select(f64::NEG_INFINITY, f64::NAN)))
}

/// (-1)^`y`: NaN unless `y` is an integer.
pub(super) fn sign_of_power(y: Value) -> Value {
    let half = y * 0.5;
    y.floor().equals(y).select(half.floor().equals(half).select(1.0, -1.0), f64::NAN)
}

fn pow<'d>(x: Value<'d>, y: Value<'d>) -> Value<'d> {
    let base = x.abs();
    let logarithm = log(base);
    let regular = base.gt(0) & is_finite(base) & (logarithm.0 * y).abs().lt(1100);
    let limit = base.gt(1).equals(y.gt(0)).select(f64::INFINITY, 0.0);
    let limit = (x.is_nan() | y.is_nan()).select(f64::NAN, base.equals(1).select(1.0, limit));
    let magnitude = regular.select(exp(multiply_double_double(logarithm, (y, x.dag.float64(0.0)))), limit);
    // Negative zero and infinity have a defined power even for a non-integer exponent.
    let sign = sign_of_power(y);
    let signed = (sign.is_nan() & (base.equals(0) | !is_finite(base))).select(magnitude, magnitude * sign);
    (y.equals(0) | x.equals(1)).select(1.0, x.high_word().lt(0).select(signed, magnitude))
}

/// Scales extreme operands by a power of two, so that their squares neither overflow nor underflow.
fn hypot<'d>(x: Value<'d>, y: Value<'d>) -> Value<'d> {
    let word = magnitude_word(x).max(magnitude_word(y));
    let moderate = word.gt(0x2000_0000) & word.lt(0x5F00_0000);
    let scale = word.lt(0x4000_0000).select(600, -600);
    let [scaled_x, scaled_y] = [x, y].map(|operand| operand * power_of_two(scale));
    let extreme = (scaled_x * scaled_x + scaled_y * scaled_y).sqrt() * power_of_two(-scale);
    moderate.select((x * x + y * y).sqrt(), (x.is_infinite() | y.is_infinite()).select(f64::INFINITY, extreme))
}

fn sinh(x: Value) -> Value {
    let magnitude = x.abs();
    let large = magnitude.gt(700);
    let exponential = large.select(magnitude * 0.5, magnitude).exp();
    let from_exponential = large.select(exponential * 0.5 * exponential, (exponential - 1.0 / exponential) * 0.5);
    magnitude
        .lt(1)
        .select(x + x * (x * x) * evaluate_polynomial(x * x, &SINH), xor_sign(from_exponential, x.high_word()))
}
