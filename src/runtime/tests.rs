//! Formulas on the device, against the host's evaluation of them.

use std::sync::{Arc, Mutex};

use crate::expr::tests::{generate_operands, load_scalar_cases, ulp_distance};
use crate::expr::{Bounds, Dag, Formula, Input, Interner, Precision, ScalarInterpreter, Scope, Type, Value, schedule};
use crate::plan::{Stage, Target, Timing};
use crate::planner::{Image, PlaneSampler, Planner, wrap_sample};
use crate::specialize::{DeviceProfile, lower_plan};
use crate::text::Snippet;
use crate::{
    Context, Faults, FirstTier, Frame, Graph, LogLevel, Options, Picture, PixelFormat, Plan, Rational, Result, Stream,
    cost,
};

const GAIN: f64 = 1.75;
const GPU: DeviceProfile = DeviceProfile::GPU;
const SOFTWARE: DeviceProfile =
    DeviceProfile { target: Target { costs: &cost::SOFTWARE, ..Target::GPU }, is_software: true, ..GPU };

/// Runs a test on the CPU, and on Vulkan under the validation layers. It fails if they report an error.
fn run_validated(first_tier: FirstTier, mut test: impl FnMut(&Context)) {
    let errors = Arc::new(Mutex::new(Vec::new()));
    let log_errors = errors.clone();
    let log = move |level, message: &str| {
        log_errors.lock().unwrap().extend((level == LogLevel::Error).then(|| message.to_owned()));
    };
    let faults = Some(Arc::new(Faults::poisoning()));
    let options = Options { validation: true, log: Some(Arc::new(log)), first_tier, faults, ..Options::default() };
    let vulkan = std::env::var("PIXJIT_DEVICE").ok().filter(|name| !name.starts_with("cpu"));
    let vulkan = cfg!(feature = "vulkan").then(|| vulkan.unwrap_or("llvmpipe".into()));
    for device in ["cpu".into()].into_iter().chain(vulkan) {
        test(&Context::new(&Options { device: Some(device), ..options.clone() }).unwrap());
    }
    assert_eq!(*errors.lock().unwrap(), [""; 0]);
}

/// Evaluates an expression at each pixel of a frame, with kernels for `profile` whatever the device is.
fn evaluate_on_device(
    context: &Context,
    profile: DeviceProfile,
    (picture, bytes): (Picture, &[u8]),
    build: impl for<'d> FnOnce(PlaneSampler<'_, 'd>, &Image<'d>) -> Result<Value<'d>>,
) -> Result<Vec<f64>> {
    let dag = Dag::default();
    let planner = Planner::new(&dag, profile.target);
    let value = build(planner.sampler(&picture, 0), &planner.add_input(0, picture))?.cast(Type::F64);
    // Each component holds 16 bits of the value.
    let output = Picture { format: PixelFormat::Rgba64, ..picture };
    let words = [value.low_word(), value.high_word()];
    let image = Image::new(output, |component| (words[component / 2] >> (component as i32 % 2 * 16)) & 0xFFFF);
    let mut parameters = Interner::default();
    let program = planner.finish(&[image], &mut parameters);
    let mut plan = Plan {
        links: [picture, output].map(|picture| Stream::new(picture, Rational::new(25, 1))).into(),
        input_count: 1,
        outputs: vec![1],
        stages: vec![Stage { timing: Timing::Each, inputs: vec![0], outputs: vec![1], program }],
        parameters: parameters.into_iter().collect(),
        precompiled: None,
    };
    plan.precompiled = Some(Arc::new(lower_plan(&plan, profile)?));
    let mut graph = Graph::from_plan(context, Arc::new(plan))?;
    if !graph.parameters().is_empty() {
        graph.set_parameter("gain", GAIN)?;
    }
    let bytes = graph.filter(&[&Frame::from_packed(context, picture, bytes)?])?.to_packed()?;
    Ok(bytes.as_chunks().0.iter().map(|&bits| f64::from_le_bytes(bits)).collect())
}

fn parse(text: &str) -> Result<Formula> {
    Formula::parse(&Snippet::from_text(text))
}

#[test]
fn constant_formulas_give_ffmpegs_values_unfolded() {
    run_validated(FirstTier::Off, |context| {
        let zero = (Picture::new(PixelFormat::Grayf32, 1, 1), &[0; 4][..]);
        let mut mismatches = Vec::new();
        for (text, expected) in load_scalar_cases() {
            let actual = evaluate_on_device(context, GPU, zero, |sampler, image| {
                let zero = image.components[0].to_bits();
                let make_opaque = |number| (Value::low_word(number) ^ zero).join_words(Value::high_word(number) ^ zero);
                parse(&text)?
                    .build(&Scope::new(sampler.planner.dag, Precision::Exact).with_literal_transform(make_opaque))
            });
            match (&actual, expected) {
                (Ok(actual), Some(expected)) if ulp_distance(actual[0], expected) <= 4 => {}
                (Err(_), None) => {}
                _ => mismatches.push((text, actual, expected)),
            }
        }
        assert!(mismatches.is_empty(), "{mismatches:#?}");
    });
}

/// A formula's value for each list of arguments, by the host's interpreter, with no bounds known for them.
fn evaluate_on_host<const N: usize>(
    formula: &Formula,
    names: [&str; N],
    wrapped: bool,
    arguments: impl Iterator<Item = [f64; N]>,
) -> Vec<f64> {
    let dag = Dag::default();
    // The parameter is input 0, and the arguments follow it.
    dag.input(Input::Parameter("gain".into()), Bounds::of_type(Type::F64));
    let declare = |scope, (index, name)| Scope::with_variable(scope, name, dag.argument(index + 1, Type::F64));
    let value =
        formula.build(&names.into_iter().enumerate().fold(Scope::new(&dag, Precision::Exact), declare)).unwrap();
    let function = schedule(&dag, &[value], &[], &mut ());
    let mut interpreter = ScalarInterpreter::default();
    let run = |arguments: [f64; N]| {
        interpreter.run(&function, |index| index.checked_sub(1).map_or(GAIN, |index| arguments[index]), &mut [0; 2]);
        match interpreter.result(&function, 0) {
            value if !wrapped => value,
            value if value.abs() < 2f64.powi(31) => f64::from(value as i32 as u16),
            _ => 0.0,
        }
    };
    arguments.map(run).collect()
}

fn find_first_difference(actual: &[f64], expected: &[f64]) -> Option<(usize, f64, f64)> {
    let differs = |&index: &usize| {
        let flushed = expected[index].is_subnormal() && actual[index] == 0.0;
        actual[index].to_bits() != expected[index].to_bits()
            && !(actual[index].is_nan() && expected[index].is_nan())
            && !flushed
    };
    (0..expected.len()).find(differs).map(|index| (index, actual[index], expected[index]))
}

#[test]
fn binary64_arithmetic_gives_the_hosts_bits() {
    let formulas = "a+b a-b a*b a/b a*b+a sqrt(a) floor(a) ceil(a) trunc(a) round(a) bitand(clip(a*3e7,-1e9,1e9),65535) mod(a,b) min(a,b) max(a,b) clip(a,b,2) \
        sin(a) cos(a) tan(a) asin(a) acos(a) atan2(a,b) exp(a) log(a) log2(a) log10(a) pow(a,b) hypot(a,b) sinh(a) cosh(a) \
        tanh(a) isnan(a) isinf(a) sgn(a) !(a<b)+2*(a!=b)+4*(a==a) bitand(a,b) gcd(a,b) st(0,a);random(0)";
    // Old lavapipe runs every case of the interpreter's switch for each instruction.
    for (first_tier, count) in [(FirstTier::Off, 1 << 14), (FirstTier::On, 512)] {
        // Devices may flush subnormal numbers to zero, so no operand or ratio comes near them.
        let is_moderate =
            |number: &f64| !number.is_finite() || *number == 0.0 || (1e-100..1e100).contains(&number.abs());
        let pairs: Vec<_> =
            generate_operands(8 * count).into_iter().filter(|pair| pair.iter().all(is_moderate)).take(count).collect();
        let picture = Picture::new(PixelFormat::Rgba64, 256, pairs.len() as u32 / 128);
        let bytes: Vec<u8> = pairs.iter().flatten().flat_map(|number| number.to_le_bytes()).collect();
        run_validated(first_tier, |context| {
            let mismatches = formulas.split_whitespace().filter_map(|text| {
                let formula = parse(text).unwrap();
                let actual = evaluate_on_device(context, GPU, (picture, &bytes), |sampler, image| {
                    let [a, b] = [sampler.x & !1, sampler.x | 1].map(|x| {
                        let word = |index| {
                            sampler.load_once(image, index, x, sampler.y)
                                | sampler.load_once(image, index + 1, x, sampler.y) << 16
                        };
                        word(0).join_words(word(2))
                    });
                    formula.build(
                        &Scope::new(sampler.planner.dag, Precision::Exact).with_variable("a", a).with_variable("b", b),
                    )
                });
                let actual: Vec<_> = actual.unwrap().into_iter().step_by(2).collect();
                let (index, actual, expected) = find_first_difference(
                    &actual,
                    &evaluate_on_host(&formula, ["a", "b"], false, pairs.iter().copied()),
                )?;
                Some(format!("{text} at {:?} is {actual:?}, not {expected:?}", pairs[index]))
            });
            assert_eq!(mismatches.collect::<Vec<_>>(), [""; 0], "{first_tier:?}");
        });
    }
}

/// A formula over X, Y, W and the sample A, rich in what gets narrowed, hoisted and branched on.
fn generate_formula(random: &mut fastrand::Rng, depth: u32) -> String {
    const LEAVES: &str = "X Y A X Y A W $gain 0 1 2 3 7 255 0.5 1e10 (-1) (-4) 0.3 ld(0) ld(1) (X-3) (0/0) (1/0)";
    const SHAPES: &str = "(_+_) (_-_) (_*_) (_/_) (_+_) (_-_) (_*_) (-_) (_<_) (_<=_) (_==_) (_>_) (_!=_) (_&&_) (_||_) (!_) \
        if(_,_,_) if(_<_,_,_) ifnot(_,_) min(_,_) max(_,_) clip(_,_,_) between(_,_,_) mod(_,_) floor(_/_) trunc(_/_) abs(_) \
        floor(_) ceil(_) round(_) sgn(_) sqrt(_) sin(_) cos(_) atan2(_,_) hypot(_,_) exp(_/99) log(_) pow(_,_) (_^2) lerp(_,_,_) \
        bitand(_,_) bitor(_,_) isnan(_) st(0,_) st(1,_) (st(_,_);_) ld(_) (st(2,_);random(2)) \
        (let#v=_;v*v+_) (let#n=min(_,4);st(3,0);while(st(3,ld(3)+1)<n,st(1,ld(1)+X*_);ld(1)))";
    let choices: Vec<_> = if depth == 0 || random.u8(..8) == 0 { LEAVES } else { SHAPES }.split_whitespace().collect();
    let shape = choices[random.usize(..choices.len())];
    // Nothing inside a loop may touch its counter.
    let depth = if shape.contains("while") { 0 } else { depth.saturating_sub(1) };
    shape
        .chars()
        .map(|letter| match letter {
            '_' => generate_formula(random, depth),
            '#' => " ".into(),
            _ => letter.into(),
        })
        .collect()
}

#[test]
fn random_formulas_give_the_evaluators_result() {
    let count = std::env::var("PIXJIT_FORMULAS").map_or(100, |count| count.parse().unwrap());
    let picture = Picture::new(PixelFormat::Gray, 23, 11);
    let samples: Vec<u8> = (0..23 * 11).map(|index| (index * 77 % 256) as u8).collect();
    for (seed, first_tier) in [(1, FirstTier::Off), (2, FirstTier::On)] {
        run_validated(first_tier, |context| {
            let mut random = fastrand::Rng::with_seed(seed);
            let mismatches = (0..count).filter_map(|index| {
                let text = generate_formula(&mut random, 2 + index % 4);
                let formula = parse(&text).unwrap();
                let wrapped = random.bool();
                let mut profile = if random.u8(..4) == 0 { SOFTWARE } else { GPU };
                profile.target.has_host = random.u8(..6) != 0;
                let actual = evaluate_on_device(context, profile, (picture, &samples), |sampler, image| {
                    let scope =
                        Scope::new(sampler.planner.dag, Precision::Exact).with_variable("A", image.components[0]);
                    let value = formula.build(
                        &scope
                            .with_variable("X", sampler.x)
                            .with_variable("Y", sampler.y)
                            .with_variable("W", sampler.width),
                    )?;
                    Ok(if wrapped { wrap_sample(value, PixelFormat::Gray16) } else { value })
                });
                let arguments = samples
                    .iter()
                    .enumerate()
                    .map(|(index, &a)| [index % 23, index / 23, 23, a.into()].map(|n| n as f64));
                let difference = find_first_difference(
                    &actual.unwrap(),
                    &evaluate_on_host(&formula, ["X", "Y", "W", "A"], wrapped, arguments),
                )?;
                Some(format!("{text}, wrapped {wrapped}: {difference:?}"))
            });
            assert_eq!(mismatches.collect::<Vec<_>>(), [""; 0], "{first_tier:?}");
            assert_eq!(context.statistics().interpreted > 0, first_tier == FirstTier::On);
        });
    }
}

#[test]
fn sums_run_in_order_across_tiles() {
    let (width, height) = (301, 139);
    let mut random = fastrand::Rng::with_seed(1);
    let integers = Vec::from_iter((0..width * height).map(|_| random.u16(..)));
    let floats = Vec::from_iter(integers.iter().map(|&n| (f32::from(n) / 1500.0).exp() * (random.f32() - 0.5)));
    let inputs: [(_, Vec<u8>, Vec<f64>); 2] = [
        (
            PixelFormat::Gray16,
            integers.iter().flat_map(|n| n.to_le_bytes()).collect(),
            integers.iter().map(|&n| n.into()).collect(),
        ),
        (
            PixelFormat::Grayf32,
            floats.iter().flat_map(|n| n.to_le_bytes()).collect(),
            floats.iter().map(|&n| n.into()).collect(),
        ),
    ];
    run_validated(FirstTier::Off, |context| {
        for (format, bytes, mut expected) in inputs.clone() {
            let input = (Picture::new(format, width as u32, height as u32), &bytes[..]);
            for (area, step) in [(false, 1), (true, width)] {
                let has_neighbour = |&index: &usize| if area { index >= width } else { index % width > 0 };
                (0..expected.len()).filter(has_neighbour).for_each(|index| expected[index] += expected[index - step]);
                for profile in [GPU, SOFTWARE] {
                    let actual = evaluate_on_device(context, profile, input, |sampler, image| {
                        Ok(sampler.planner.build_prefix_sums(image, 0, area).load(
                            sampler.planner,
                            sampler.x,
                            sampler.y,
                        ))
                    });
                    assert!(actual.unwrap() == expected, "{format}, area {area}, {profile:?}");
                }
            }
        }
    });
}
