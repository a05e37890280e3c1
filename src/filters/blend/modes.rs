//! The named blend modes.

use crate::PixelFormat;
use crate::expr::{Precision, Scope, Type, Value, math32};

/// The formula of the mode `normal`.
pub(super) const NORMAL: &str = "A";

/// Each mode's names and formula, in the order of FFmpeg's numbers. See [`create_scope`] for the symbols.
pub(super) const MODES: &[(&str, &str)] = &[
    ("normal", NORMAL),
    ("addition", "min(M, A+B)"),
    ("and", "and(A, B)"),
    ("average", "div(A+B, 2)"),
    ("burn", "if(A<=0, A, max(0, M-div((M-B)*D, A)))"),
    ("darken", "min(A, B)"),
    ("difference", "abs(A-B)"),
    ("grainextract|difference128", "clamp_sample(H+A-B)"),
    ("divide", "if(B==0, M, clamp_sample(div(M*A, B)))"),
    ("dodge", "if(A>=M, A, min(M, div(B*D, M-A)))"),
    ("exclusion", "A+B-div(2*A*B, M)"),
    ("hardlight", "if(B<H, 2*div(B*A, M), M-2*div((M-B)*(M-A), M))"),
    ("lighten", "max(A, B)"),
    ("multiply", "div(A*B, M)"),
    ("negation", "M-abs(M-A-B)"),
    ("or", "or(A, B)"),
    ("overlay", "if(A<H, 2*div(A*B, M), M-2*div((M-A)*(M-B), M))"),
    ("phoenix", "min(A, B)-max(A, B)+M"),
    ("pinlight", "if(B<H, min(A, 2*B), max(A, 2*(B-H)))"),
    ("reflect", "if(B==M, B, min(M, div(A*A, M-B)))"),
    ("screen", "M-div((M-A)*(M-B), M)"),
    ("softlight", "clamp_sample(div(A*A, M)+2*div(B*div(A*(M-A), M), M))"),
    ("subtract", "max(0, A-B)"),
    (
        "vividlight",
        "let v=if(A<H, 2*A, 2*(A-H));
         if(v<=0 && A<H || v>=M && A>=H, v, if(A<H, max(0, M-div((M-B)*D, v)), min(M, div(B*D, M-v))))",
    ),
    ("xor", "xor(A, B)"),
    ("hardmix", "if(A<M-B, 0, M)"),
    ("linearlight", "clamp_sample(if(B<H, B+2*A-M, B+2*(A-H)))"),
    ("glow", "if(A==M, A, min(M, div(B*B, M-A)))"),
    ("grainmerge|addition128", "clamp_sample(A+B-H)"),
    // FFmpeg computes this in binary32, which is exact up to 12 bits.
    ("multiply128", "clamp_sample(if(M<4096, div(4*(A-H)*B+H*H, H), trunc(single(single((A-H)*B)*4/H+H))))"),
    ("heat", "if(A==0, 0, M-min(M, div((M-B)*(M-B), A)))"),
    ("freeze", "if(B==0, 0, M-min(M, div((M-A)*(M-A), B)))"),
    ("extremity", "abs(M-A-B)"),
    ("softdifference", "clamp_sample(if(A>B, if(B==M, 0, div((A-B)*M, M-B)), if(B==0, 0, div((B-A)*M, B))))"),
    ("geometric", "round_sample(single(sqrt(single(max(A, 0)*max(B, 0)))))"),
    ("harmonic", "if(A==0 && B==0, 0, div(2*A*B, A+B))"),
    ("bleach", "M-B+(M-A)-M"),
    ("stain", "2*M-A-B"),
    ("interpolate", "let c(v)=single(cos(single(v*PI/M))); round_sample(single(M*single(single(2-c(A))-c(B)))*0.25)"),
    ("hardoverlay", "if(A==M, M, min(M, if(A>H, div(M*B, 2*M-2*A), div(2*A*B, M))))"),
];

/// `M` is the peak value, `D` the number of code values, and `H` half of `D`. For integer samples, `div` truncates,
/// `clamp_sample` clamps and `round_sample` rounds. For floats, `D` is 1 and they neither round nor clamp.
/// `single` rounds to binary32.
pub(super) fn create_scope<'d>(
    top: Value<'d>,
    bottom: Value<'d>,
    format: PixelFormat,
    precision: Precision,
) -> Scope<'d, 'd> {
    let dag = top.dag;
    let is_float = format.is_float();
    let peak = format.peak() as i32;
    let code_count = if is_float { 1.0 } else { f64::from(peak + 1) };
    // Limiting samples to their bit depth keeps products within 32 bits.
    let sample = |sample: Value<'d>| if is_float { sample } else { sample.min(peak) };
    let positive = |divisor: Value<'d>| divisor.as_integer().unwrap_or(divisor).max(1);
    let bitwise = |operation: fn(Value<'d>, Value<'d>) -> Value<'d>| {
        move |v: &[Value<'d>]| match is_float {
            true => operation(v[0].to_bits(), v[1].to_bits()).bits_as_f32(),
            false => operation(v[0].cast(Type::I32), v[1].cast(Type::I32)),
        }
    };
    Scope::new(dag, if is_float { Precision::Single } else { precision })
        .with_variable("A", sample(top))
        .with_variable("B", sample(bottom))
        .with_variable("M", dag.int(peak))
        .with_variable("H", dag.float64(code_count / 2.0))
        .with_variable("D", dag.float64(code_count))
        .with_function(
            "div",
            2,
            move |v| if is_float { math32::divide(v[0], v[1]) } else { (v[0] / positive(v[1])).trunc() },
        )
        .with_function("clamp_sample", 1, move |v| if is_float { v[0] } else { v[0].clamp(0, peak) })
        .with_function("round_sample", 1, move |v| if is_float { v[0] } else { v[0].rint() })
        .with_function("single", 1, |v| v[0].cast(Type::F32))
        .with_function("and", 2, bitwise(|a, b| a & b))
        .with_function("or", 2, bitwise(|a, b| a | b))
        .with_function("xor", 2, bitwise(|a, b| a ^ b))
}
