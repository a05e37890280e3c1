//! Users' shader code gives the same samples on the CPU as on a Vulkan device.

use std::fs;
use std::path::Path;

use pixjit::{ErrorKind, FirstTier};

use crate::common::{Clip, Validated, context_with, find_vulkan_device, parse_picture, run_on};
use crate::run_tool;

/// It has the modules and the lists of expressions.
const SHADER_DIRECTORY: &str = "tests/extending/shaders";
/// Vulkan allows `sin` and `cos` an absolute error of 2^-11, and derives other functions from them.
const TOLERANCE: f32 = 1e-3;
/// The number of sets of operands for each expression.
const OPERAND_COUNT: usize = 64;

type Word = [u8; 4];

/// Contexts on the CPU and on a Vulkan device, with the modules of the examples and of these tests.
fn open_contexts() -> [Validated; 2] {
    ["cpu".into(), find_vulkan_device()].map(open_context)
}

fn open_context(device: String) -> Validated {
    context_with(|options| {
        options.device = Some(device);
        options.first_tier = FirstTier::Off;
        options.library.add_folder("examples/modules");
        options.library.add_folder(SHADER_DIRECTORY);
    })
}

fn read_file(name: &str) -> String {
    fs::read_to_string(Path::new(SHADER_DIRECTORY).join(name)).unwrap()
}

/// Returns the words of each expression for each set of operands, on the CPU and on Vulkan.
fn evaluate_expressions(expressions: &[&str]) -> [Vec<Word>; 2] {
    let to_case = |(row, expression)| format!("case {row}: {{ return bitcast<vec4<i32>>({expression}); }}\n");
    let source = format!(
        "{}fn _evaluate(row: i32, x: i32, i: vec4<i32>, j: vec4<i32>, u: vec4<u32>, v: vec4<u32>,
            a: vec4<f32>, b: vec4<f32>, c: vec4<f32>, d: vec4<f64>) -> vec4<i32> {{
            switch row {{ {} default: {{ return vec4(0); }} }}
        }}",
        read_file("language.wgsl"),
        String::from_iter(expressions.iter().enumerate().map(to_case)),
    );
    let size = format!("{}x{}", 8 * OPERAND_COUNT, expressions.len());
    let graph = format!("nullsrc=s={size}:d=0.04,format=gray16le,geq='import cases.wgsl; probe(Y,X)'");
    open_contexts().map(|context| {
        context.library().add("cases.wgsl", source.as_bytes()).unwrap();
        run_on(&context, &graph, &[]).unwrap().bytes.as_chunks().0.to_vec()
    })
}

fn assert_expressions_match(file_name: &str, is_match: impl Fn(Word, Word) -> bool) {
    let text = read_file(file_name);
    let expressions: Vec<_> = text.lines().filter(|line| !line.starts_with('#')).collect();
    let [cpu, vulkan] = evaluate_expressions(&expressions);
    let rows = cpu.chunks(4 * OPERAND_COUNT).zip(vulkan.chunks(4 * OPERAND_COUNT));
    let describe_mismatch = |(expression, (cpu, vulkan)): (_, (&[Word], &[Word]))| {
        assert!(vulkan.iter().any(|word| *word != vulkan[0]), "`{expression}` is constant");
        let index = (0..cpu.len()).find(|&index| !is_match(cpu[index], vulkan[index]))?;
        let [cpu, vulkan] = [cpu, vulkan].map(|words| u32::from_le_bytes(words[index]));
        Some(format!("word {index} of `{expression}` is {cpu:#x} on the CPU and {vulkan:#x} on Vulkan"))
    };
    let mismatches: Vec<_> = expressions.iter().zip(rows).filter_map(describe_mismatch).collect();
    assert!(mismatches.is_empty(), "{}", mismatches.join("\n"));
}

#[track_caller]
fn assert_graph_matches(contexts: &[Validated; 2], graph: &str, inputs: &[&Clip], tolerance: u8) {
    let [cpu, vulkan] = contexts.each_ref().map(|context| run_on(context, graph, inputs).unwrap().bytes);
    assert!(vulkan.iter().any(|&sample| sample != vulkan[0]), "{graph} is constant");
    let mismatch = cpu.iter().zip(&vulkan).enumerate().find(|(_, (cpu, vulkan))| cpu.abs_diff(**vulkan) > tolerance);
    assert_eq!((mismatch, cpu.len()), (None, vulkan.len()), "{graph}");
}

#[test]
fn statements_types_and_exact_functions_give_the_same_bits() {
    assert_expressions_match("exact.txt", |cpu, vulkan| cpu == vulkan);
}

#[test]
fn division_and_transcendental_functions_differ_only_by_rounding() {
    assert_expressions_match("rounded.txt", |cpu, vulkan| {
        let [cpu, vulkan] = [cpu, vulkan].map(f32::from_le_bytes);
        (cpu - vulkan).abs() <= TOLERANCE * vulkan.abs().max(1.0)
    });
}

#[test]
fn spirv_functions_give_the_same_bytes() {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("functions.comp"), read_file("functions.comp")).unwrap();
    run_tool(&directory, "glslangValidator -V --keep-uncalled functions.comp -o functions.spv");
    let contexts = open_contexts();
    contexts.iter().for_each(|context| context.library().add_folder(directory.path()));
    for formula in ["fall_through(X)", "30000+use_matrices(X)", "classify(X/16)"] {
        let graph = format!("nullsrc=s=60x1:d=0.04,format=gray16le,geq='import functions.spv; {formula}'");
        assert_graph_matches(&contexts, &graph, &[], 0);
    }
}

#[test]
fn workgroup_memory_barriers_and_atomics_give_the_same_bytes() {
    let contexts = open_contexts();
    let with_loop = "template=workgroup.wgsl:mix='st(0,0);while(ld(0)*50<sum,st(0,ld(0)+1));ld(0)+N'";
    for (graph, format, size) in [("template=workgroup.wgsl", "gray", "403x7"), (with_loop, "yuv420p", "41x20")] {
        assert_graph_matches(&contexts, graph, &[&Clip::waves(parse_picture(format, size), 2, 0)], 0);
    }
}

#[test]
fn the_example_modules_differ_only_by_rounding() {
    let contexts = open_contexts();
    let clip = Clip::waves(parse_picture("yuv420p", "38x11"), 1, 0);
    for graph in [
        "template=bilateral.wgsl",
        "hflip,template=bilateral.wgsl:RADIUS=3:weight='import noise.wgsl; 0.1+clouds(offset+difference,2)',negate",
        "geq='import noise.wgsl; 255*clouds(vec2(X,Y)/9, p(X,Y)/25)'",
        "geq='import noise.wgsl; st(0,0); st(1,0); while(ld(0)<X/20, st(1,ld(1)+clouds(vec2(X,Y)/9,st(0,ld(0)+1)))); 60*ld(1)'",
    ] {
        assert_graph_matches(&contexts, graph, &[&clip], 1);
    }
}

#[test]
fn an_endless_loop_is_an_error() {
    let context = open_context("cpu".into());
    let source = "fn spin(step: i32) -> i32 { var sum = 1; while sum != 0 { sum += step; } return sum; }";
    context.library().add("spin.wgsl", source.as_bytes()).unwrap();
    let error =
        run_on(&context, "nullsrc=s=2x1:d=0.04,format=gray,geq='import spin.wgsl; spin(X-1)'", &[]).unwrap_err();
    assert!(error.kind() == ErrorKind::Formula && error.message().contains("iterations"), "{error}");
}

#[test]
fn code_that_exceeds_the_limits_of_the_translation_is_an_error() {
    let context = open_context("cpu".into());
    let nested_loops = "loop { sum += x; if sum > 99 { break; }".repeat(24) + &"}".repeat(24);
    let large_arrays = "{ var list: array<i32, 4096>; sum += list[7]; }".repeat(250);
    for (body, expected) in [(nested_loops, "nested more than 23 levels"), (large_arrays, "operations or variables")] {
        let source = format!("fn f(x: i32) -> i32 {{ var sum = x; {body} return sum; }}");
        context.library().add("large.wgsl", source.as_bytes()).unwrap();
        let error =
            run_on(&context, "nullsrc=s=2x1:d=0.04,format=gray,geq='import large.wgsl; f(X+1)'", &[]).unwrap_err();
        assert!(error.kind() == ErrorKind::Limit && error.message().contains(expected), "{error}");
    }
}
