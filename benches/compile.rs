//! Times each compiler stage from text to a pipeline, for a small, a typical and a long formula.

use criterion::{Criterion, criterion_group, criterion_main};
use pixjit::{Context, Graph, Options, Picture, PixelFormat, Rational, Script, Stream, stages};

fn make_formulas() -> [(&'static str, String); 4] {
    let star = |n: u32| format!("+{}*exp(-((X-{})^2+(Y-mod({}+T*{},H))^2)/9)", 90 + n, n * 53, n * 29, 10 + n);
    let stars = |count| format!("p(X,Y){}", (0..count).map(star).collect::<String>());
    [
        ("small", "p(X,Y)*0.8+16".into()),
        ("six terms", "p(X,Y)*0.8+X*Y*0.001+X*0.02-Y*0.03+T*4+16".into()),
        ("2,000 characters", stars(40)),
        ("20,000 characters", stars(385)),
    ]
}

fn time_stages(criterion: &mut Criterion) {
    let context = Context::new(&Options::default()).expect("a device");
    let streams = [Stream::new(Picture::new(PixelFormat::Gray, 1920, 1080), Rational::new(25, 1))];
    for (name, formula) in make_formulas() {
        let text = format!("geq='{formula}'");
        let script = Script::parse(&text).expect("a graph");
        let plan = script.plan(&streams).expect("a plan");
        let lowered = stages::lower(&plan);
        let filled = lowered.fill();
        let mut group = criterion.benchmark_group(name);
        let validated = filled.validate();
        group.bench_function("parse", |bencher| bencher.iter(|| Script::parse(&text)));
        group.bench_function("plan", |bencher| bencher.iter(|| script.plan(&streams)));
        group.bench_function("lower", |bencher| bencher.iter(|| stages::lower(&plan)));
        group.bench_function("fill", |bencher| bencher.iter(|| lowered.fill()));
        group.bench_function("validate", |bencher| bencher.iter(|| filled.validate()));
        group.bench_function("write", |bencher| bencher.iter(|| validated.write()));
        let all_stages =
            || Script::parse(&text)?.plan(&streams).map(|plan| stages::lower(&plan).fill().validate().write());
        group.bench_function("text to SPIR-V", |bencher| bencher.iter(all_stages));
        if formula.len() < 100 {
            Graph::new(&context, &text, &streams).and_then(|mut graph| graph.wait_compiled()).expect("pipelines");
            group.bench_function("cache hit", |bencher| bencher.iter(|| Graph::new(&context, &text, &streams)));
            let mut texts = (1_000_000..).map(|digits: u64| text.replace("0.8", &format!("0.{digits}")));
            let mut new_literal = || Graph::new(&context, &texts.next().expect("the iterator is infinite"), &streams);
            group.bench_function("cache hit, new literal", |bencher| bencher.iter(&mut new_literal));
        }
    }
}

criterion_group!(benches, time_stages);
criterion_main!(benches);
