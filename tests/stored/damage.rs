//! Corrupt, truncated and inconsistent files are rejected.

use pixjit::{ErrorKind, Plan};
use serde_json::{Value, json};

use crate::manifest::Sample;
use crate::minimal::BUNDLE;

/// The signature, the version and the checksum.
const HEADER_BYTES: usize = 16;

/// Builds a bundle with the signature and version of `original`, these contents and a valid checksum.
fn encode_bundle(original: &[u8], contents: &Value) -> Vec<u8> {
    let contents = contents.to_string().into_bytes();
    [&original[..HEADER_BYTES - 4], &crc32fast::hash(&contents).to_le_bytes(), &contents].concat()
}

/// A sample's bundle, and its contents without the Vulkan kernels, which take long to parse.
fn read_neutral_plan(sample: &Sample) -> (Vec<u8>, Value) {
    let bundle = sample.read_bundle();
    let mut contents: Value = serde_json::from_slice(&bundle[HEADER_BYTES..]).unwrap();
    contents["vulkan"].as_array_mut().unwrap().iter_mut().for_each(|program| program["dispatches"] = json!([]));
    (bundle, contents)
}

fn assert_damage_is_rejected(file: &[u8], open: impl Fn(&[u8]) -> pixjit::Result<()>) {
    open(file).unwrap();
    for offset in (0..HEADER_BYTES).chain((HEADER_BYTES..file.len()).step_by(97)) {
        let mut corrupt = file.to_vec();
        corrupt[offset] ^= 0x10;
        let corruption_error = open(&corrupt).unwrap_err();
        let truncation_error = open(&file[..offset]).unwrap_err();
        let expected = ["not a pixjit", "not a pixjit", "format version", "checksum"][(offset / 4).min(3)];
        assert!(corruption_error.message().contains(expected), "byte {offset}: {corruption_error}");
        assert_eq!([corruption_error.kind(), truncation_error.kind()], [ErrorKind::File; 2]);
    }
}

#[test]
fn a_damaged_bundle_is_rejected() {
    assert_damage_is_rejected(BUNDLE, |bundle| Plan::from_bundle(bundle).map(drop));
}

#[cfg(feature = "compiler")]
#[test]
fn a_damaged_module_file_is_rejected() {
    assert_damage_is_rejected(crate::minimal::MODULE, |file| pixjit::Module::load(file).map(drop));
}

#[test]
fn a_bundle_with_an_out_of_range_value_is_rejected() {
    let valid: Value = serde_json::from_slice(&BUNDLE[HEADER_BYTES..]).unwrap();
    Plan::from_bundle(&encode_bundle(BUNDLE, &valid)).unwrap();
    let assert_rejected = |pointer: &str, value: Value| {
        let mut contents = valid.clone();
        *contents.pointer_mut(pointer).unwrap() = value;
        let result = Plan::from_bundle(&encode_bundle(BUNDLE, &contents));
        assert!(result.is_err_and(|error| error.kind() == ErrorKind::File), "{pointer}");
    };
    let out_of_range = || Value::from(0xFFFF_0000u32);

    for pointer in ["/input_count", "/outputs/0", "/links/0/picture/width", "/stages/0/inputs/0", "/stages/0/outputs/0"]
    {
        assert_rejected(pointer, out_of_range());
    }
    let program = "/stages/0/program";
    for field in [
        "outputs/0/0",
        "buffers/1/rows",
        "buffers/1/row_bytes",
        "host/results/0",
        "host/steps/0/args/2",
        "dispatches/0/buffers/0",
        "dispatches/0/uniforms/0",
        "dispatches/0/groups/0",
        "dispatches/0/kernel/bindings/0/windows",
        "dispatches/0/kernel/spirv/5",
    ] {
        assert_rejected(&format!("{program}/{field}"), out_of_range());
    }
    let instructions = valid.pointer(&format!("{program}/host/steps")).unwrap().as_array().unwrap();
    for (op, invalid_op) in [("Input", "Load"), ("Repeat", "Report")] {
        let index = instructions.iter().position(|instruction| instruction["op"] == op).unwrap();
        assert_rejected(&format!("{program}/host/steps/{index}/data"), out_of_range());
        assert_rejected(&format!("{program}/host/steps/{index}/op"), invalid_op.into());
    }
}

#[test]
fn an_inconsistent_plan_is_rejected() {
    let samples = Sample::load_all();
    let mut cases = vec![
        ("fold", "expressions/nodes/2/instruction/args/0", json!(2), "does not precede"),
        ("fold", "expressions/nodes/0/instruction/op", json!("Uniform"), "invalid operation"),
        ("fold", "expressions/nodes/0/bounds/min", json!(f64::NAN.to_bits()), "invalid bounds"),
        ("fold", "buffers/1/layout/Plane/size/0", json!(0), "invalid layout"),
        ("fold", "views/0/Component/field/offset", json!(1), "does not match its buffer"),
        ("fold", "passes/0/stores/0/view/Component/buffer", json!(0), "writes an input"),
        ("fold", "views/0/Component/buffer", json!(1), "before it is written"),
        ("fold", "passes/0/size/1", json!(7), "size of loads"),
        ("fold", "passes/0/stores/0/value", json!(1_000_000), "lacks an expression"),
        ("fold", "passes/0/op/Fold/radius/0", json!(-1), "invalid radius"),
        ("fold", "passes/0/op/Fold/centre", json!(0), "invalid argument"),
        ("fold", "outputs/0/0", json!(9), "lacks a plane"),
        ("rank", "passes/0/op/Rank/rank", json!(81), "invalid radius or rank"),
        ("recurrence", "passes/0/op/Recurrence/segment_length", json!(0), "invalid axis or length"),
        ("checks", "expressions/loops/0/depth", json!(23), "a loop is invalid"),
    ];
    if cfg!(feature = "compiler") {
        cases.extend([
            ("wgsl-functions", "callees/0/name", json!("absent"), "lacks a function"),
            ("wgsl-functions", "callees/0/name", json!("rotate"), "does not match its function"),
            ("template", "passes/0/op/Custom/overrides", json!([]), "does not match its template"),
            ("template", "passes/0/op/Custom/holes/0/0", json!("load"), "does not match its hole"),
        ]);
    }
    for (name, field, value, expected) in cases {
        let sample = samples.iter().find(|sample| sample.label().ends_with(&format!("version-2/{name}"))).unwrap();
        let (bundle, mut contents) = read_neutral_plan(sample);
        *contents.pointer_mut(&format!("/stages/0/program/{field}")).expect(field) = value;
        let error = Plan::from_bundle(&encode_bundle(&bundle, &contents)).expect_err(field);
        assert!(error.kind() == ErrorKind::File && error.message().contains(expected), "{field}: {error}");
    }
}

#[cfg(feature = "runtime")]
mod mutation {
    use std::collections::BTreeMap;
    use std::panic::{AssertUnwindSafe, catch_unwind};

    use super::*;
    use crate::compatibility::on_device::{open_cpu_context, run_plan};
    use crate::manifest::Parameters;

    const MUTATIONS_PER_SAMPLE: usize = 40;
    /// Samples whose plans or frames are too large to run many times.
    const LARGE_SAMPLES: [&str; 2] = ["formats", "large-buffer"];

    /// Adds the JSON pointer of each part of `value` to `fields`, under that pointer without its array indices.
    fn list_fields(value: &Value, pointer: String, fields: &mut BTreeMap<String, Vec<String>>) {
        match value {
            Value::Array(items) => {
                items
                    .iter()
                    .enumerate()
                    .for_each(|(index, item)| list_fields(item, format!("{pointer}/{index}"), fields));
            }
            Value::Object(items) => {
                items.iter().for_each(|(key, item)| list_fields(item, format!("{pointer}/{key}"), fields))
            }
            _ => {}
        }
        fields.entry(pointer.replace(|character: char| character.is_ascii_digit(), "")).or_default().push(pointer);
    }

    /// A value for a field: a nearby or extreme number, a longer or shorter array, or the value of a similar field.
    fn mutate_value(value: &Value, similar: &Value, random: &mut fastrand::Rng) -> Value {
        match value {
            _ if value != similar && random.bool() => similar.clone(),
            Value::Bool(flag) => json!(!flag),
            Value::Number(number) => {
                let number = number.as_i64().unwrap_or(0);
                json!(random.choice([0, number - 1, number + 1, number / 2, number + 4, 65_536, i32::MAX.into()]))
            }
            Value::Array(items) if random.bool() => items.iter().chain(items.last()).cloned().collect(),
            Value::Array(items) => items.iter().skip(1).cloned().collect(),
            _ => similar.clone(),
        }
    }

    #[test]
    fn a_mutated_plan_is_rejected_or_runs_on_the_cpu() {
        let context = open_cpu_context();
        let mut random = fastrand::Rng::with_seed(1);
        let mut failures = Vec::new();
        let mut accepted_count = 0;
        for sample in Sample::load_all().iter().filter(|sample| sample.has_neutral_plan()) {
            if LARGE_SAMPLES.iter().any(|name| sample.label().ends_with(name)) {
                continue;
            }
            let (bundle, valid) = read_neutral_plan(sample);
            let mut fields = BTreeMap::new();
            for (index, stage) in valid["stages"].as_array().unwrap().iter().enumerate() {
                list_fields(&stage["program"], format!("/stages/{index}/program"), &mut fields);
            }
            for _ in 0..MUTATIONS_PER_SAMPLE {
                let pointers = random.choice(fields.values()).unwrap();
                let [pointer, similar] = [(); 2].map(|()| random.choice(pointers).unwrap());
                let value = mutate_value(valid.pointer(pointer).unwrap(), valid.pointer(similar).unwrap(), &mut random);
                let mut contents = valid.clone();
                *contents.pointer_mut(pointer).unwrap() = value.clone();
                let outcome = catch_unwind(AssertUnwindSafe(|| {
                    let plan = Plan::from_bundle(&encode_bundle(&bundle, &contents))?;
                    accepted_count += 1;
                    run_plan(&context, plan, sample, &Parameters::new())
                }));
                if !outcome.is_ok_and(|result| !result.is_err_and(|error| error.kind() == ErrorKind::Internal)) {
                    failures.push(format!("{} with {pointer} = {value}", sample.label()));
                }
            }
        }
        assert!(failures.is_empty(), "{}", failures.join("\n"));
        assert!(accepted_count > MUTATIONS_PER_SAMPLE, "only {accepted_count} plans were accepted");
    }
}
