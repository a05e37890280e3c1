//! The language and its binary64 functions, on the host.

use super::lang::functions::TABLE;
use super::{Dag, Dependencies, Formula, Op, Precision, ScalarInterpreter, Scope, Type, Value, math, math32, schedule};
use crate::text::Snippet;
use crate::{ErrorKind, Result, limits};

/// The constant formulas, each with FFmpeg's value or `None` for an error.
pub(crate) fn load_scalar_cases() -> impl Iterator<Item = (String, Option<f64>)> {
    include_str!("../../tests/scalars.jsonl").lines().map(|line| {
        let case: serde_json::Value = serde_json::from_str(line).unwrap();
        let value = case["value"].as_str().map_or_else(|| case["value"].to_string(), String::from);
        (case["expr"].as_str().unwrap().into(), value.parse().ok())
    })
}

/// The distance between `a` and `b` in units in the last place; 0 for two NaNs.
pub(crate) fn ulp_distance(a: f64, b: f64) -> u64 {
    let rank = |x: f64| if x.is_sign_negative() { -(x.abs().to_bits() as i64) } else { x.to_bits() as i64 };
    match (a.is_finite(), b.is_finite()) {
        (true, true) => rank(a).abs_diff(rank(b)),
        _ if a == b || (a.is_nan() && b.is_nan()) => 0,
        _ => u64::MAX,
    }
}

fn evaluate(text: &str) -> Result<f64> {
    Formula::parse(&Snippet::from_text(text))?.evaluate(&[("W", 8.0), ("T", 0.5)])
}

#[test]
fn constant_formulas_match_ffmpeg() {
    let mismatches: Vec<_> = load_scalar_cases()
        .map(|(text, expected)| (evaluate(&text), expected, text))
        .filter(|(actual, expected, _)| match (actual, expected) {
            (Ok(actual), Some(expected)) => ulp_distance(*actual, *expected) > 4,
            _ => actual.is_ok() != expected.is_some(),
        })
        .collect();
    assert!(mismatches.is_empty(), "{mismatches:#?}");
}

#[test]
fn rounding_returns_positive_zero_except_in_round() {
    for (zero, is_negative) in [
        ("ceil(-0.25)", false),
        ("trunc(-0.25)", false),
        ("floor(-0)", false),
        ("gcd(0, -0.5)", false),
        ("round(-0.25)", true),
        ("-ceil(-0.25)", true),
        ("mod(-0, 3)", true),
    ] {
        for text in [
            format!("atan2({zero}, -1)"),
            format!("pow(2*({zero}), -1)"),
            format!("st(0, {zero}); ld(0)^-3"),
            format!("let z = {zero}; let angle(y) = atan2(y, -1); angle(z)"),
            format!("let angle(y) = atan2(y, -1); angle({zero})"),
        ] {
            assert_eq!(evaluate(&text).unwrap() < 0.0, is_negative, "{text}");
        }
    }
}

#[test]
fn the_sign_of_zero_is_corrected_only_where_it_is_observable() {
    for (text, expected) in [
        ("atan2(ceil(F), -1)", 1),
        ("ceil(F)^2 + trunc(F) + mod(F, 3)^(1/3)", 0),
        ("floor(atan2(F, -1))", 0),
        ("atan2(abs(ceil(F)), -1)", 0),
        ("atan2(trunc(I/8), -1)", 0),
    ] {
        let dag = Dag::default();
        let scope = Scope::new(&dag, Precision::Exact)
            .with_variable("F", dag.argument(0, Type::F64))
            .with_variable("I", dag.argument(1, Type::I32) >> 8);
        let result = Formula::parse(&Snippet::from_text(text)).unwrap().build(&scope).unwrap();
        let values = dag.post_order(&[result], |_| true);
        assert_eq!(values.iter().filter(|value| value.op() == Op::Eq).count(), expected, "{text}");
    }
}

#[test]
fn language_extensions_evaluate_correctly() {
    for (text, expected) in [
        ("let d = hypot(3, 4); d * d", 25.0),
        ("let sq(v) = v*v; let a = 2; let f(x, y) = sq(x) + y*a; let a = 100; f(3, sq(2))", 17.0),
        ("let W = W + 1; (let W = 3; W) + W", 12.0),
        ("let bump(n) = st(0, ld(0) + n); while(ld(0) < 10, bump(3))", 12.0),
        ("1 + 2 < 4 && 5 % 3 == 2 || 0", 1.0),
        ("0 && st(0, 1); 1 || st(0, 2); ld(0) + !0 + (2 != 2) + (3 >= 3)", 2.0),
        ("-7 % 3 + log2(8) + log10(1000)", 8.0),
        ("let v = vec3(1, vec2(2, 3)); dot(v, v.zyx) + length(vec2(3, 4)) + mix(v, vec3(5), 0.5).b", 19.0),
        ("let twice(v) = v * 2; twice(vec2(1, 2)).y + twice(3) + cross(vec3(1, 0, 0), vec3(0, 1, 0)).z", 11.0),
        ("smoothstep(0, 2, 1) + fract(-0.25) + step(1, 1) + saturate(7) + bitxor(6, 3)", 8.25),
    ] {
        assert_eq!(evaluate(text), Ok(expected), "{text}");
    }
}

#[test]
fn errors_have_the_expected_span_and_help() {
    for (text, expected_span, expected_message) in [
        ("1 + sin(t)", "t", "did you mean `T`"),
        ("iw / 2", "iw", "did you mean `W`"),
        ("max(1, sin(2)", "(", "never closed"),
        ("2*sine(1)", "sine", "did you mean `sin`"),
        ("2PI", "2PI", "`2*PI`"),
        ("W(1+2)", "W", "`W*(...)`"),
        ("clip(1, 2)", "clip", "clip(x, low, high)"),
        ("2**3", "*", "a^b"),
        ("W=3", "=", "`==`"),
        ("1 ? 2 : 3", "?", "if(condition, a, b)"),
        ("vec2(1, 2) + vec3(1)", "+", "cannot combine a vec2 with a vec3"),
        ("vec2(1, 2).z", ".z", "no component `z`"),
        ("let f(x) = f(x); f(1)", "f", "unknown function"),
        ("(let a = 1; a) + a", "a", "unknown name"),
        ("while(1, 1)", "while(1, 1)", "exceeded the limit of 1048576 iterations"),
    ] {
        let error = evaluate(text).unwrap_err();
        assert_eq!(&text[error.span().unwrap()], expected_span, "{text}");
        assert!(error.to_string().contains(expected_message), "{text}: {error}");
    }
}

#[test]
fn deep_and_long_formulas_fit_a_small_stack() {
    let run = || {
        let deep = |count| format!("{}1{}", "if(1,".repeat(count), ")".repeat(count));
        assert_eq!(evaluate(&deep(limits::NESTING)), Ok(1.0));
        assert_eq!(evaluate(&vec!["T"; 50_000].join("+")), Ok(25_000.0));
        assert_eq!(evaluate(&format!("{}0", "!".repeat(50_001))), Ok(1.0));
        let doubling: String = (1..60).map(|n| format!("let f{n}(x) = f{0}(x) + f{0}(x+1);", n - 1)).collect();
        let chained: String = (1..20_000).map(|n| format!("let f{n}(x) = f{}(x);", n - 1)).collect();
        for text in [
            deep(limits::NESTING + 1),
            format!("let f0(x) = x; {doubling} f59(1)"),
            format!("let f0(x) = x; {chained} f19999(1)"),
            format!("{}0{}", "while(0,".repeat(13), ")".repeat(13)),
            "1+".repeat(limits::TEXT_BYTES) + "1",
        ] {
            assert_eq!(evaluate(&text).unwrap_err().kind(), ErrorKind::Limit);
        }
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(run).unwrap().join().unwrap();
}

/// Operands for the binary64 functions: edge cases, then random values of every magnitude.
pub(crate) fn generate_operands(count: usize) -> Vec<[f64; 2]> {
    let edge_cases = [0.0, 0.5, 1.0, 2.0, 3.0, 10.0, 1e-310, 1e22, 709.9, 745.0, f64::MAX, f64::INFINITY, f64::NAN];
    let edge_cases: Vec<_> = edge_cases.into_iter().flat_map(|x| [x, -x]).collect();
    let mut random = fastrand::Rng::with_seed(1);
    let mut random_operand = || match random.u8(..4) {
        0 => f64::from_bits(random.u64(..)) + 0.0,
        1 => 1.0 + (random.f64() - 0.5) * 0.5f64.powi(random.i32(0..50)),
        _ => (random.f64() - 0.3) * 2f64.powi(random.i32(-6..24) / random.i32(1..4)),
    };
    let pairs = edge_cases.iter().flat_map(|&a| edge_cases.iter().map(move |&b| [a, b]));
    pairs.chain(std::iter::repeat_with(|| [random_operand(), random_operand()])).take(count).collect()
}

#[test]
fn binary64_functions_match_the_system_library() {
    type Reference = fn(f64, f64) -> f64;
    let functions: [(Op, u64, Reference); 10] = [
        (Op::Sin, 1, |a, _| a.sin()),
        (Op::Cos, 1, |a, _| a.cos()),
        (Op::Exp, 1, |a, _| a.exp()),
        (Op::Log, 1, |a, _| a.ln()),
        (Op::Log2, 1, |a, _| a.log2()),
        (Op::Log10, 2, |a, _| a.log10()),
        (Op::Pow, 1, f64::powf),
        (Op::Hypot, 1, f64::hypot),
        (Op::Atan2, 2, f64::atan2),
        (Op::Sinh, 2, |a, _| a.sinh()),
    ];
    for (op, max_ulps, reference) in functions {
        for [a, b] in generate_operands(10_000) {
            let (actual, expected) = (math::evaluate(op, [a, b]), reference(a, b));
            let same_sign = expected.is_nan() || actual.is_sign_negative() == expected.is_sign_negative();
            assert!(
                ulp_distance(actual, expected) <= max_ulps && same_sign,
                "{op:?}({a:e}, {b:e}) is {actual:e}, not {expected:e}"
            );
        }
    }
}

#[test]
fn exact_powers_and_logarithms_stay_exact() {
    for base in 2..40u64 {
        for (exponent, power) in
            (0..).map_while(|n| base.checked_pow(n).filter(|&power| power < 1 << 53).map(|power| (n, power)))
        {
            assert_eq!(math::evaluate(Op::Pow, [base as f64, exponent.into()]), power as f64);
        }
        assert_eq!(math::evaluate(Op::Pow, [(base * base) as f64, 0.5]), base as f64);
        assert_eq!(math::evaluate(Op::Log2, [(1u64 << base) as f64]), base as f64);
    }
    (0..23).for_each(|n| assert_eq!(math::evaluate(Op::Log10, [10f64.powi(n)]), f64::from(n)));
}

#[test]
fn the_manual_lists_every_function() {
    let format_row = |function: &super::lang::functions::Function| {
        let format_usage = |name: &&str| match (name.starts_with(char::is_alphabetic), *name) {
            (true, _) => format!("`{name}({})`", function.parameters),
            (_, "!") => "`!x`".into(),
            _ => format!("`a {name} b`"),
        };
        format!(
            "| {} | {} |\n",
            function.names.iter().map(format_usage).collect::<Vec<_>>().join(", "),
            function.summary
        )
    };
    let table: String = TABLE.iter().map(format_row).collect();
    assert!(include_str!("../../docs/language.md").contains(&table), "docs/language.md should contain:\n{table}");
}

#[test]
fn corrected_division_rounds_correctly_from_an_inexact_quotient() {
    let dag = Dag::default();
    let [a, b, inexact] = [0, 1, 2].map(|index| dag.argument(index, Type::F32));
    let quotient = a / b;
    let replace = |old, _: &[Value]| (old == quotient).then_some(inexact);
    let corrected = dag.rewrite(&[math32::divide(a, b)], Dependencies::VARYING, replace);
    let function = schedule(&dag, &corrected, &[], &mut ());
    let mut interpreter = ScalarInterpreter::default();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let [a, b] = [(); 2].map(|()| (random.f32() - 0.5) * 2f32.powi(random.i32(-20..20)));
        let inexact = f32::from_bits((a / b).to_bits().wrapping_add_signed(random.i32(-2..=2)));
        interpreter.run(&function, |index| [a, b, inexact][index].into(), &mut []);
        assert_eq!(interpreter.result(&function, 0), f64::from(a / b), "{a} / {b} from {inexact}");
    }
}
