//! Conversions between binary32 and binary16, as expressions.
//!
//! They use only integer operations and exact products of normal numbers, so every device computes the same bits.

use crate::expr::{Type, Value};

/// The fraction bits that binary32 has and binary16 lacks.
const EXTRA_BITS: i32 = 13;
/// The difference between the exponent biases, at the position of the binary16 exponent.
const BIAS_DIFFERENCE: i32 = (127 - 15) << 10;
/// A subnormal binary16 is a multiple of the reciprocal of this.
const SUBNORMAL_SCALE: f64 = (1 << 24) as f64;

// Bit patterns of binary32 numbers.
const SIGN: i32 = i32::MIN;
const INFINITY: i32 = 0x7F80_0000;
const QUIET_NAN: i32 = 0x7FC0_0000;
/// 2^-14, the minimum normal binary16.
const MIN_NORMAL: i32 = 0x3880_0000;
/// 65520, the minimum number that rounds to infinity.
const MIN_OVERFLOW: i32 = 0x477F_F000;

/// Converts the `I32` bit pattern of a binary16 to the equal `F32`. A NaN keeps its payload.
pub(super) fn decode(bits: Value) -> Value {
    let magnitude = bits & 0x7FFF;
    let subnormal = (magnitude.cast(Type::F32) * SUBNORMAL_SCALE.recip()).to_bits();
    let normal = (magnitude + BIAS_DIFFERENCE) << EXTRA_BITS;
    let non_finite = (magnitude << EXTRA_BITS) | INFINITY;
    let widened = magnitude.lt(0x400).select(subnormal, magnitude.lt(0x7C00).select(normal, non_finite));
    (widened | ((bits >> 15) << 31)).bits_as_f32()
}

/// The inverse of [`decode`], for an `F32` that it or [`round`] returned.
pub(super) fn encode(value: Value) -> Value {
    let bits = value.to_bits();
    let magnitude = bits & !SIGN;
    let subnormal = scale_subnormal(magnitude).cast(Type::I32);
    let normal = (magnitude >> EXTRA_BITS) - BIAS_DIFFERENCE;
    let non_finite = (magnitude >> EXTRA_BITS) & 0x7FFF;
    let narrowed = magnitude.lt(MIN_NORMAL).select(subnormal, magnitude.lt(INFINITY).select(normal, non_finite));
    narrowed | ((bits >> 16) & 0x8000)
}

/// Rounds an `F32` to the nearest binary16, with ties to even, and returns it as an `F32`. Every NaN becomes the same
/// one, because the sign and payload of a computed NaN depend on the device.
pub(super) fn round(value: Value) -> Value {
    let bits = value.to_bits();
    let magnitude = bits & !SIGN;
    let subnormal = (scale_subnormal(magnitude).rint() * SUBNORMAL_SCALE.recip()).to_bits();
    let increment = ((magnitude >> EXTRA_BITS) & 1) + ((1 << (EXTRA_BITS - 1)) - 1);
    let normal = (magnitude.min(MIN_OVERFLOW) + increment) & (-1 << EXTRA_BITS);
    let rounded = magnitude.lt(MIN_NORMAL).select(subnormal, magnitude.lt(MIN_OVERFLOW).select(normal, INFINITY));
    magnitude.le(INFINITY).select(rounded | (bits & SIGN), QUIET_NAN).bits_as_f32()
}

/// Converts the bit pattern of a binary32 below 2^-14 to an `F32` count of binary16's subnormal steps.
fn scale_subnormal(magnitude: Value) -> Value {
    magnitude.min(MIN_NORMAL).bits_as_f32() * SUBNORMAL_SCALE
}
