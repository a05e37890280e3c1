//! Well-formed formulas in each kind of hole. Each accepted formula must compile to SPIR-V that passes `spirv-val`.

#![no_main]

use std::io::Write;
use std::process::{Command, Stdio};

use pixjit::{PixelFormat, Script, stages};
use pixjit_fuzz::{check_result, make_streams};

/// Graphs with `_` where a formula goes, each with the two variables that replace `@0` and `@1`.
const HOLES: [(&str, [&str; 2]); 8] = [
    ("geq='_'", ["X", "p(X,Y)"]),
    ("geq='p(_,_)':precision=fast", ["Y", "X*T"]),
    ("lut=c0='_'", ["val", "maxval"]),
    ("blend=all_expr='_'", ["A", "B"]),
    ("xfade=custom:expr='_'", ["a0(Y,X)", "P"]),
    ("pixel='_'", ["c", "X"]),
    ("window=weight='_':radius=2", ["dx", "v"]),
    ("scale=9:17:kernel='_':radius=2", ["x", "T"]),
];
const LEAVES: &str = "@0 @1 @0 @1 $gain 0 1 2 3 255 0.5 1e10 (-1) ld(0) ld(1) (0/0) (1/0) random(0)";
const OPERATIONS: &str = "(_+_) (_-_) (_*_) (_/_) (-_) (_<_) (_==_) (_&&_) (_||_) (!_) if(_,_,_) ifnot(_,_) min(_,_) \
    clip(_,_,_) between(_,_,_) mod(_,_) floor(_) trunc(_) round(_) abs(_) sgn(_) sqrt(_) sin(_) atan2(_,_) hypot(_,_) \
    exp(_) log(_) pow(_,_) tanh(_) bitand(_,_) gcd(_,_) isnan(_) st(0,_) st(1,_) st(_,_) ld(_) (_;_) while(_,_) \
    taylor(_,_) root(_,_) randomi(_,_,_) vec3(_,_,_) length(_) smoothstep(_,_,_) (let#w=_;w*w+_)";

/// Replaces each `_` in `pattern` with a formula, recursively. Each byte of `choices` selects one production.
fn expand_pattern(pattern: &str, choices: &mut std::slice::Iter<u8>) -> String {
    let productions = || LEAVES.split(' ').chain(OPERATIONS.split_whitespace());
    let mut expand_next = || {
        let choice = choices.next().map_or(0, |&byte| usize::from(byte) % productions().count());
        expand_pattern(productions().nth(choice).expect("`choice` is in range"), choices)
    };
    pattern.chars().map(|character| if character == '_' { expand_next() } else { character.into() }).collect()
}

fn passes_validation(spirv: &[u32]) -> std::io::Result<bool> {
    let mut command = Command::new("spirv-val");
    let mut child = command.args(["--target-env", "vulkan1.2", "-"]).stdin(Stdio::piped()).spawn()?;
    let bytes: Vec<_> = spirv.iter().flat_map(|word| word.to_le_bytes()).collect();
    child.stdin.take().expect("stdin is piped").write_all(&bytes)?;
    Ok(child.wait()?.success())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [hole, format, choices @ ..] = bytes else { return };
    let (graph, variables) = HOLES[usize::from(*hole) % HOLES.len()];
    let (prefix, rest) = graph.split_once('\'').expect("the formula is quoted");
    let formula = expand_pattern(rest, &mut choices[..choices.len().min(200)].iter());
    let text = format!("{prefix}'{formula}").replace("@0", variables[0]).replace("@1", variables[1]).replace('#', " ");
    let format = PixelFormat::ALL[usize::from(*format) % PixelFormat::ALL.len()];
    let plan = Script::parse(&text).and_then(|script| script.plan(&make_streams(format, script.inputs())));
    for module in check_result(&text, plan).iter().flat_map(|plan| stages::lower(plan).fill().validate().write()) {
        assert!(passes_validation(&module).expect("spirv-val runs"), "{text} on {format}");
    }
});
