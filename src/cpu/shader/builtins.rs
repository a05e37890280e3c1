//! The built-in functions of WGSL and SPIR-V, in terms of the primitive operations.

use std::f64::consts::{LN_2, PI};

use naga::{MathFunction, TypeInner};

use super::memory::is_unsigned;
use super::operators::{dot, to_signed_order, transpose};
use crate::expr::{Type, Value};

/// The difference between the exponent biases of binary32 and binary16, in a binary32's exponent field.
const BINARY16_BIAS_DIFFERENCE: i32 = (127 - 15) << 23;

/// Returns the scalars of a function's result, or `None` if the function is unknown. `ty` is its first argument's type.
pub(super) fn apply_builtin<'d>(
    function: MathFunction,
    ty: &TypeInner,
    arguments: &[Vec<Value<'d>>],
) -> Option<Vec<Value<'d>>> {
    use MathFunction::*;
    // Missing arguments repeat the first.
    let [a, b, c, d] = [0, 1, 2, 3].map(|index| arguments.get(index).unwrap_or(&arguments[0]).as_slice());
    let map = |function: &dyn Fn(Value<'d>) -> Value<'d>| a.iter().copied().map(function).collect::<Vec<_>>();
    let zip = |function: &dyn Fn(Value<'d>, Value<'d>) -> Value<'d>| -> Vec<_> {
        a.iter().zip(b).map(|(&a, &b)| function(a, b)).collect()
    };
    let pack_unorm = |scale: f64| pack_fields(&map(&|x| (x.clamp(0.0, 1.0) * scale).rint().cast(Type::I32)));
    let pack_snorm = |scale: f64| pack_fields(&map(&|x| (x.clamp(-1.0, 1.0) * scale).rint().cast(Type::I32)));
    let unpack_normalized = |count, is_unsigned, scale: f64| {
        unpack_fields(a[0], count, is_unsigned).into_iter().map(|x| (x.cast(Type::F32) / scale).max(-1.0)).collect()
    };
    Some(match function {
        Dot => vec![dot(a, b)],
        Dot4I8Packed | Dot4U8Packed => {
            let [a, b] = [a, b].map(|word| unpack_fields(word[0], 4, function == Dot4U8Packed));
            vec![dot(&a, &b)]
        }
        Outer => b.iter().flat_map(|&factor| map(&|x| x * factor)).collect(),
        Cross => [(1, 2), (2, 0), (0, 1)].map(|(i, j)| a[i] * b[j] - a[j] * b[i]).into(),
        Length => vec![compute_length(a)],
        Distance => vec![compute_length(&zip(&|a, b| a - b))],
        Normalize => map(&|x| x / compute_length(a)),
        FaceForward => map(&|x| dot(b, c).lt(0).select(x, -x)),
        Reflect => zip(&|incident, normal| incident - normal * (dot(a, b) * 2.0)),
        Refract => {
            let ratio = c[0].cast(a[0].ty());
            let cosine = dot(a, b);
            let k = 1.0 - ratio * (ratio * (1.0 - cosine * cosine));
            zip(&|incident, normal| k.lt(0).select(0.0, ratio * incident - (ratio * cosine + k.sqrt()) * normal))
        }
        Transpose => {
            let &TypeInner::Matrix { columns, .. } = ty else { return None };
            transpose(a, columns as usize)
        }
        Determinant => vec![compute_determinant(a)],
        Inverse => {
            let size = a.len().isqrt();
            (0..a.len()).map(|index| compute_cofactor(a, index % size, index / size) / compute_determinant(a)).collect()
        }
        Modf => [map(&|x| x - x.trunc()), map(&Value::trunc)].concat(),
        Frexp => [map(&|x| scale_by_power_of_two(x, -extract_exponent(x))), map(&extract_exponent)].concat(),
        Pack4x8unorm => pack_unorm(255.0),
        Pack4x8snorm => pack_snorm(127.0),
        Pack2x16unorm => pack_unorm(65535.0),
        Pack2x16snorm => pack_snorm(32767.0),
        Pack4xI8 | Pack4xU8 => pack_fields(a),
        Pack4xI8Clamp => pack_fields(&map(&|x| x.clamp(-128, 127))),
        Pack4xU8Clamp => pack_fields(&map(&|x| limit_unsigned(x, x.dag.int(255)))),
        Unpack4x8unorm => unpack_normalized(4, true, 255.0),
        Unpack4x8snorm => unpack_normalized(4, false, 127.0),
        Unpack2x16unorm => unpack_normalized(2, true, 65535.0),
        Unpack2x16snorm => unpack_normalized(2, false, 32767.0),
        Pack2x16float => pack_fields(&map(&encode_binary16)),
        Unpack2x16float => unpack_fields(a[0], 2, true).into_iter().map(decode_binary16).collect(),
        QuantizeToF16 => map(&|x| decode_binary16(encode_binary16(x))),
        Unpack4xI8 | Unpack4xU8 => unpack_fields(a[0], 4, function == Unpack4xU8),
        _ => {
            let length = arguments.iter().map(Vec::len).max()?;
            let get_components = |index: usize| [a, b, c, d].map(|argument| argument[index % argument.len()]);
            (0..length)
                .map(|index| apply_to_scalars(function, is_unsigned(ty), get_components(index)))
                .collect::<Option<_>>()?
        }
    })
}

fn apply_to_scalars<'d>(function: MathFunction, is_unsigned: bool, [a, b, c, d]: [Value<'d>; 4]) -> Option<Value<'d>> {
    use MathFunction::*;
    let dag = a.dag;
    let order = |value| to_signed_order(value, is_unsigned);
    // If one operand is NaN, the result is the other.
    let min = |a, b: Value<'d>| b.is_nan().select(a, order(order(a).min(order(b))));
    let max = |a, b: Value<'d>| b.is_nan().select(a, order(order(a).max(order(b))));
    let number = |value: f64| dag.constant(a.ty(), value);
    let cosh = || (a - LN_2).exp() + (-a - LN_2).exp();
    let cathetus = || ((1.0 - a) * (1.0 + a)).sqrt();
    Some(match function {
        Abs if is_unsigned => a,
        Abs => a.abs(),
        Min => min(a, b),
        Max => max(a, b),
        Clamp => min(max(a, b), c),
        Saturate => a.clamp(0.0, 1.0),
        Sign => a.gt(0).select(number(1.0), a.lt(0).select(number(-1.0), number(0.0))),
        Ceil => a.ceil(),
        Floor => a.floor(),
        Round => a.rint(),
        Trunc => a.trunc(),
        Fract => a - a.floor(),
        Fma => a.mul_add(b, c),
        Mix => a * (1.0 - c) + b * c,
        Step => b.lt(a).select(number(0.0), number(1.0)),
        SmoothStep => {
            let t = ((c - a) / (b - a)).clamp(0.0, 1.0);
            t * (t * (3.0 - t * 2.0))
        }
        Sqrt => a.sqrt(),
        InverseSqrt => 1.0 / a.sqrt(),
        Radians => a * (PI / 180.0),
        Degrees => a * (180.0 / PI),
        Sin => a.sin(),
        Cos => a.cos(),
        Tan => a.sin() / a.cos(),
        Asin => a.atan2(cathetus()),
        Acos => cathetus().atan2(a),
        Atan => a.atan2(1.0),
        Atan2 => a.atan2(b),
        Sinh => a.sinh(),
        Cosh => cosh(),
        Tanh => a.abs().gt(20).select(a.clamp(-1.0, 1.0), a.sinh() / cosh()),
        Asinh => (a.abs() + (a * a + 1.0).sqrt()).ln() * a.lt(0).select(number(-1.0), number(1.0)),
        Acosh => (a + (a * a - 1.0).sqrt()).ln(),
        Atanh => ((1.0 + a) / (1.0 - a)).ln() * 0.5,
        Exp => a.exp(),
        // It is exact for an integer.
        Exp2 => {
            let exponent = a.clamp(-4096.0, 4096.0);
            let power = ((exponent - exponent.rint()) * LN_2).exp();
            a.is_nan().select(a, scale_by_power_of_two(power, exponent.rint().cast(Type::I32)))
        }
        Ldexp => scale_by_power_of_two(a, b),
        Log => a.ln(),
        Log2 => a.log2(),
        Pow => a.pow(b),
        CountOneBits => count_ones(a),
        CountLeadingZeros => 32 - count_significant_bits(a),
        CountTrailingZeros => count_ones((a ^ -1) & (a - 1)),
        FirstLeadingBit => count_significant_bits(if is_unsigned { a } else { a ^ (a >> 31) }) - 1,
        FirstTrailingBit => count_significant_bits(a & -a) - 1,
        ReverseBits => [(1, 0x5555_5555), (2, 0x3333_3333), (4, 0x0F0F_0F0F), (8, 0x00FF_00FF), (16, 0xFFFF)]
            .into_iter()
            .fold(a, |word, (shift, mask): (i32, i32)| (word >> shift) & mask | (word & mask) << shift),
        ExtractBits => {
            let [offset, count] = limit_field(b, c);
            count.equals(0).select(0, extract_field(a, offset, count, is_unsigned))
        }
        InsertBits => {
            let [offset, count] = limit_field(c, d);
            let mask = dag.int(-1).logical_shift_right(32 - count) << offset;
            count.equals(0).select(a, a & (mask ^ -1) | (b << offset) & mask)
        }
        _ => return None,
    })
}

fn compute_length<'d>(vector: &[Value<'d>]) -> Value<'d> {
    if let [scalar] = vector { scalar.abs() } else { dot(vector, vector).sqrt() }
}

fn compute_determinant<'d>(matrix: &[Value<'d>]) -> Value<'d> {
    if let [scalar] = matrix {
        return *scalar;
    }
    let cofactors: Vec<_> = (0..matrix.len().isqrt()).map(|row| compute_cofactor(matrix, 0, row)).collect();
    dot(matrix, &cofactors)
}

fn compute_cofactor<'d>(matrix: &[Value<'d>], column: usize, row: usize) -> Value<'d> {
    let size = matrix.len().isqrt();
    let indices = (0..matrix.len()).filter(|index| index / size != column && index % size != row);
    let minor = compute_determinant(&Vec::from_iter(indices.map(|index| matrix[index])));
    if (column + row).is_multiple_of(2) { minor } else { -minor }
}

/// The exponent of `frexp`, for a finite number that is not subnormal.
fn extract_exponent(value: Value) -> Value {
    let exponent = match value.ty() {
        Type::F32 => ((value.to_bits() >> 23) & 0xFF) - 126,
        _ => ((value.high_word() >> 20) & 0x7FF) - 1022,
    };
    value.equals(0).select(0, exponent)
}

/// Multiplies by two powers of two, since one may overflow where the product does not.
fn scale_by_power_of_two<'d>(value: Value<'d>, exponent: Value<'d>) -> Value<'d> {
    let bias = if value.ty() == Type::F32 { 127 } else { 1023 };
    let build_power = |exponent: Value<'d>| match value.ty() {
        Type::F32 => ((exponent + bias) << 23).bits_as_f32(),
        _ => value.dag.int(0).join_words((exponent + bias) << 20),
    };
    let exponent = exponent.clamp(2 - 2 * bias, 2 * bias);
    value * build_power(exponent >> 1) * build_power(exponent - (exponent >> 1))
}

/// The bits of the binary16 nearest to an `F32`, with ties to even.
fn encode_binary16(value: Value) -> Value {
    let bits = value.to_bits() & i32::MAX;
    // The unit in the last place of 0.5 is the smallest binary16.
    let subnormal = (value.abs() + 0.5).to_bits() - 0.5f32.to_bits() as i32;
    let normal = ((bits - BINARY16_BIAS_DIFFERENCE + 0xFFF + ((bits >> 13) & 1)) >> 13).min(0x7C00);
    let magnitude =
        value.is_nan().select(0x7E00, bits.lt(BINARY16_BIAS_DIFFERENCE + (1 << 23)).select(subnormal, normal));
    magnitude | (value.to_bits() >> 16) & 0x8000
}

fn decode_binary16(bits: Value) -> Value {
    let magnitude = bits & 0x7FFF;
    let subnormal = (magnitude.cast(Type::F32) * 2f64.powi(-24)).to_bits();
    let normal =
        (magnitude << 13) + magnitude.lt(0x7C00).select(BINARY16_BIAS_DIFFERENCE, 2 * BINARY16_BIAS_DIFFERENCE);
    (magnitude.lt(0x400).select(subnormal, normal) | (bits & 0x8000) << 16).bits_as_f32()
}

fn count_ones(word: Value) -> Value {
    let pairs = word - ((word >> 1) & 0x5555_5555);
    let nibbles = (pairs & 0x3333_3333) + ((pairs >> 2) & 0x3333_3333);
    (((nibbles + (nibbles >> 4)) & 0x0F0F_0F0F) * 0x0101_0101).logical_shift_right(24)
}

/// The number of bits up to the highest one that is set.
fn count_significant_bits(word: Value) -> Value {
    count_ones([1, 2, 4, 8, 16].into_iter().fold(word, |word, shift| word | word.logical_shift_right(shift)))
}

/// The minimum of an unsigned integer and a limit below 2^31.
fn limit_unsigned<'d>(value: Value<'d>, limit: Value<'d>) -> Value<'d> {
    value.lt(0).select(limit, value.min(limit))
}

/// Limits the offset and the width of a bit field to a word.
fn limit_field<'d>(offset: Value<'d>, bit_count: Value<'d>) -> [Value<'d>; 2] {
    let offset = limit_unsigned(offset, offset.dag.int(32));
    [offset, limit_unsigned(bit_count, 32 - offset)]
}

fn extract_field<'d>(word: Value<'d>, offset: Value<'d>, bit_count: Value<'d>, is_unsigned: bool) -> Value<'d> {
    let aligned = word << (32 - offset - bit_count);
    if is_unsigned { aligned.logical_shift_right(32 - bit_count) } else { aligned >> (32 - bit_count) }
}

/// Packs the low bits of each field into one word, with the first field in the lowest bits.
fn pack_fields<'d>(fields: &[Value<'d>]) -> Vec<Value<'d>> {
    let bit_count = 32 / fields.len() as i32;
    let shifted = (0..).zip(fields).map(|(index, &field)| (field & ((1 << bit_count) - 1)) << (index * bit_count));
    Vec::from_iter(shifted.reduce(|word, field| word | field))
}

fn unpack_fields(word: Value, field_count: i32, is_unsigned: bool) -> Vec<Value> {
    let bit_count = word.dag.int(32 / field_count);
    (0..field_count).map(|index| extract_field(word, bit_count * index, bit_count, is_unsigned)).collect()
}
