//! Very large, machine-generated formulas, which are split into several kernels.

use pixjit::{Context, ErrorKind, FirstTier, Script};

use crate::common::{Clip, context_with, parse_picture, run_on, vulkan_context_with};
use crate::plan_graph;

/// Runs a graph on a ramp, compares each sample with `expected` of its column, row and value, and returns the
/// number of dispatches and of pipelines.
fn assert_samples(graph: &str, expected: impl Fn(f64, f64, f64) -> f64) -> (u64, u64) {
    assert_samples_on(&context_with(|options| options.first_tier = FirstTier::Off), graph, expected)
}

fn assert_samples_on(context: &Context, graph: &str, expected: impl Fn(f64, f64, f64) -> f64) -> (u64, u64) {
    let value = |x: usize, y: usize| ((x * 7 + y * 31) % 256) as f64;
    let input = Clip::from_fn(parse_picture("gray", "23x5"), 1, |_, _, x, y| value(x, y));
    let wrapped = |x: usize, y: usize| f64::from(expected(x as f64, y as f64, value(x, y)) as i32 as u8);
    let output = run_on(context, graph, &[&input]).unwrap();
    assert_eq!(output.bytes, Clip::from_fn(input.stream.picture, 1, |_, _, x, y| wrapped(x, y)).bytes);
    (context.statistics().dispatches, context.statistics().pipelines.misses)
}

fn join_terms(count: u32, separator: &str, term: impl Fn(u32) -> String) -> String {
    Vec::from_iter((0..count).map(term)).join(separator)
}

#[test]
fn a_sum_of_5000_terms_takes_a_few_pipelines() {
    let sum = join_terms(5000, "+", |n| format!("abs(X*{n}.5-Y*p(X,Y))/7"));
    let term = |x: f64, y: f64, p: f64, n: u32| (x * (f64::from(n) + 0.5) - y * p).abs() / 7.0;
    let (graph, expected) = (format!("geq='{sum}'"), |x, y, p| (0..5000).map(|n| term(x, y, p, n)).sum());
    assert_samples(&graph, expected);
    let vulkan = vulkan_context_with(|options| options.first_tier = FirstTier::Off);
    let (dispatches, pipelines) = assert_samples_on(&vulkan, &graph, expected);
    assert!(dispatches > 10 && pipelines < 10, "{dispatches} dispatches of {pipelines} pipelines");
}

#[test]
fn ifs_nest_500_deep() {
    let prefix = join_terms(500, "", |n| format!("if(lt(X*Y+p(X,Y),{n}),X*{n}+Y,"));
    assert_samples(&format!("geq='{prefix}9{}'", ")".repeat(500)), |x, y, p| x * (x * y + p + 1.0) + y);
}

#[test]
fn slots_and_loops_carry_across_kernel_splits() {
    let step = |n| format!("st(2,0);while(lt(st(2,ld(2)+1),mod(X,3)+1),st(0,ld(0)+ld(1)));st(1,mod(ld(0)+{n},17))");
    let graph = format!("geq='st(0,Y);st(1,p(X,Y));{};ld(0)+ld(1)'", join_terms(100, ";", step));
    let (dispatches, _) = assert_samples(&graph, |x, y, p| {
        let step =
            |(sum, last): (f64, f64), n| (sum + last * (x % 3.0), (sum + last * (x % 3.0) + f64::from(n)) % 17.0);
        let (sum, last) = (0..100).fold((y, p), step);
        sum + last
    });
    assert!(dispatches > 3, "{dispatches}");
}

#[test]
fn a_huge_curve_is_still_one_table() {
    let graph = format!("lut='({})/9000'", join_terms(3000, "+", |n| format!("abs(val-{}.25)", n % 200)));
    assert!(
        Script::parse(&graph).unwrap().explain(&crate::make_streams("gray")).unwrap().ends_with("passes a frame: 1\n")
    );
    assert_samples(&graph, |_, _, p| (0..3000).map(|n| (p - f64::from(n % 200) - 0.25).abs()).sum::<f64>() / 9000.0);
}

#[test]
fn formulas_too_expensive_to_compile_are_rejected() {
    let one_loop =
        format!("geq='st(0,X);while(lt(ld(0),Y),{})'", join_terms(200, ";", |n| format!("st(0,sin(ld(0)*{n}))")));
    let distinct_terms =
        |n: u32| join_terms(10, "", |bit| format!("+{}(X*Y*T*{bit})", ["sin", "cos"][(n >> bit & 1) as usize]));
    let many_shapes = join_terms(300, ",", |n| format!("geq='p(X+1,Y)+p(X,Y+1){}'", distinct_terms(n)));
    for (graph, message) in [(one_loop, "cannot be cut"), (many_shapes, "the graph takes")] {
        let error = plan_graph(&graph, "gray").unwrap_err();
        assert!(error.kind() == ErrorKind::Limit && error.message().contains(message), "{error}");
    }
}

#[test]
fn the_cpu_runs_a_loop_that_is_too_long_for_a_driver() {
    let steps = join_terms(6000, ";", |n| format!("st(0,abs(ld(0)*X-{n}.5)/32)"));
    let graph = format!("geq='st(0,Y);st(1,0);while(lt(st(1,ld(1)+1),p(X,Y)),{steps});ld(0)'");
    assert_eq!(plan_graph(&graph, "gray").unwrap_err().kind(), ErrorKind::Limit);
    let context = context_with(|options| options.device = Some("cpu".into()));
    let input = Clip::new(parse_picture("gray", "4x1"), vec![2; 4]);
    let compute = |x: f64| (0..6000).fold(0.0, |value: f64, n| (value * x - (f64::from(n) + 0.5)).abs() / 32.0) as u8;
    assert_eq!(run_on(&context, &graph, &[&input]).unwrap().bytes, [0.0, 1.0, 2.0, 3.0].map(compute));
}
