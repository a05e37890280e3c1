//! Formulas built from nodes.

use pixjit::{Emit, Expr, FormulaBuilder, Graph, Library, Result, Script};

use crate::common::{Clip, parse_picture, run_on, vulkan_context_with};
use crate::{assert_error, context_with_imports};

#[test]
fn a_built_formula_shares_the_pipeline_of_its_text_form() -> Result<()> {
    let context = vulkan_context_with(|options| options.library.add_folder("examples/modules"));
    context.library().add("half", b"let half(x) = x/2;")?;
    let clip = Clip::waves(parse_picture("gray", "19x5"), 2, 0);
    let formula = "if(X<9, half(p(X+1,Y)), 99*sin(vec2(X+1,-T).yx.y)) + 50*noise(vec2(X,Y))";
    let from_text = run_on(&context, &format!("geq='import half; import noise.wgsl; {formula}'"), &[&clip])?;
    let compile_count = context.statistics().pipelines.misses;

    let mut builder = FormulaBuilder::with_imports(context.library(), &["half", "noise.wgsl"])?;
    let [x, y, t] = ["X", "Y", "T"].map(|name| builder.variable(name, 1).unwrap());
    let [one, nine, wave_gain, noise_gain] = [1.0, 9.0, 99.0, 50.0].map(|number| builder.number(number).unwrap());
    let next = builder.apply("+", &[x, one])?;
    let sample = builder.sample("p", &[next, y], 1)?;
    let mut apply = |name, operands: &[Expr]| builder.apply(name, operands).unwrap();
    let (left, half, negated_time, position) =
        (apply("<", &[x, nine]), apply("half", &[sample]), apply("-", &[t]), apply("vec2", &[x, y]));
    let wave = [".yx", ".y", "sin"]
        .into_iter()
        .fold(apply("vec2", &[next, negated_time]), |value, name| apply(name, &[value]));
    let (wave, noise) = (apply("*", &[wave_gain, wave]), apply("noise", &[position]));
    let (choice, noise) = (apply("if", &[left, half, wave]), apply("*", &[noise_gain, noise]));
    let sum = apply("+", &[choice, noise]);
    context.library().define("built", builder.finish(sum)?);
    assert_eq!(run_on(&context, "geq=@built", &[&clip])?, from_text);
    assert_eq!(context.statistics().pipelines.misses, compile_count);
    Ok(())
}

#[test]
fn a_running_graph_applies_a_new_definition() -> Result<()> {
    let (context, mut builder) = (context_with_imports(&[]), FormulaBuilder::default());
    let mut define =
        |level| builder.number(level).and_then(|n| builder.finish(n)).map(|f| context.library().define("level", f));
    define(10.0)?;
    let mut graph = Graph::new(&context, "nullsrc=s=1x1,format=gray,geq=@level", &[])?;
    define(20.0)?;
    assert_eq!(graph.filter(&[])?.to_packed()?, [10]);
    graph.set_option("geq", "lum", "@level")?;
    assert_eq!(graph.filter(&[])?.to_packed()?, [20]);
    Ok(())
}

#[test]
fn shared_nodes_are_built_once_and_slots_are_read_at_each_use() -> Result<()> {
    let (context, mut builder) = (context_with_imports(&[]), FormulaBuilder::default());
    let (x, zero, one) = (builder.variable("X", 1)?, builder.number(0.0)?, builder.number(1.0)?);
    let deep = (0..100).try_fold(x, |value, _| builder.apply("max", &[value, value]))?;
    let (clear, count) = (builder.apply("st", &[zero, zero])?, builder.apply("ld", &[zero])?);
    let (condition, next) = (builder.apply("<", &[count, deep])?, builder.apply("+", &[count, one])?);
    let step = builder.apply("st", &[zero, next])?;
    let repeat = builder.apply("while", &[condition, step])?;
    let sequence = builder.apply(";", &[clear, repeat, count])?;
    context.library().define("count", builder.finish(sequence)?);
    assert_eq!(run_on(&context, "nullsrc=s=4x1:d=0.04,format=gray,geq=@count", &[])?.bytes, [0, 1, 2, 3]);
    Ok(())
}

#[test]
fn invalid_nodes_are_rejected() -> Result<()> {
    let (library, mut builder) = (Library::default(), FormulaBuilder::default());
    let (pair, triple, misspelled) = (builder.variable("a", 2)?, builder.variable("b", 3)?, builder.variable("t", 1)?);
    assert_error(builder.apply("+", &[pair, triple]), "", &["cannot combine a vec2 with a vec3"]);
    assert_error(builder.apply("sine", &[misspelled]), "", &["did you mean `sin`?"]);
    assert_error(builder.apply("hypot", &[misspelled]), "", &["expects 2 arguments"]);
    assert_error(builder.apply(".z", &[pair]), "", &["no component `z`"]);
    assert_error(builder.apply("(", &[misspelled, misspelled]), "", &["not an operator"]);
    assert_error(builder.apply("abs", &[Expr::from_index(99)]), "", &["no node 99"]);
    assert_error(builder.variable("X", 5), "", &["1 to 4"]);
    library.define("slip", builder.finish(misspelled)?);
    for (text, message) in [("geq=@slip", "did you mean `T`?"), ("geq=@slap", "did you mean `slip`?")] {
        assert_eq!(
            assert_error(Script::parse_with(text, &library).and_then(|s| s.check()), text, &[message]),
            &text[4..]
        );
    }
    Ok(())
}

#[test]
fn every_formula_that_the_builder_accepts_compiles() -> Result<()> {
    let names =
        "+ - * / % ^ < == && || ! ; .x .yx .xyz if sin st ld vec2 vec3 dot cross length mix random clip gcd noise";
    let (names, library) = (Vec::from_iter(names.split(' ')), Library::default());
    library.add_folder("examples/modules");
    let (mut random, mut compile_count) = (fastrand::Rng::with_seed(7), 0);
    for _ in 0..60 {
        let mut builder = FormulaBuilder::with_imports(&library, &["noise.wgsl"])?;
        let mut nodes =
            vec![builder.variable("X", 1)?, builder.parameter("a")?, builder.number(f64::NAN)?, builder.number(2.0)?];
        while nodes.len() < 16 {
            let operands = Vec::from_iter((0..random.usize(..4)).map(|_| nodes[random.usize(..nodes.len())]));
            nodes.extend(builder.apply(names[random.usize(..names.len())], &operands));
        }
        let result = builder.apply("length", &[nodes[15]])?;
        library.define("any", builder.finish(result)?);
        match Script::parse_with("nullsrc=s=8x8,format=gray,geq=@any", &library)?.emit(&[], Emit::Bundle) {
            Ok(_) => compile_count += 1,
            Err(error) => assert!(error.message().contains("earlier pixel"), "{error}"),
        }
    }
    assert!(compile_count > 50);
    Ok(())
}
