//! Every case, compiled with no device.

use std::collections::HashSet;
use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::Mutex;

use pixjit::{Emit, Graph, Plan, Script};
use serde_json::Value;

use crate::common::{context_with, run_to_end};
use crate::compare::compare_output;
use crate::{reference, test_cases};

fn validate_spirv(spirv: &[u8]) -> Result<(), String> {
    let mut command = Command::new("spirv-val");
    command.args(["--target-env", "vulkan1.2", "-"]).stdin(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().expect("spirv-val is installed");
    child.stdin.take().unwrap().write_all(spirv).unwrap();
    let output = child.wait_with_output().unwrap();
    if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into()) }
}

/// Extracts each kernel's SPIR-V from a bundle. It is the same SPIR-V that a device receives.
fn extract_kernels(bundle: &[u8]) -> Vec<Vec<u8>> {
    let plan: Value = serde_json::from_slice(&bundle[16..]).unwrap();
    let list = |value: &Value| value.as_array().unwrap().clone();
    let dispatches = list(&plan["vulkan"]).into_iter().flat_map(|program| list(&program["dispatches"]));
    let bytes = |word: Value| (word.as_u64().unwrap() as u32).to_le_bytes();
    dispatches.map(|dispatch| list(&dispatch["kernel"]["spirv"]).into_iter().flat_map(bytes).collect()).collect()
}

#[test]
fn spirv_val_accepts_every_kernel() {
    let seen = Mutex::new(HashSet::new());
    let report = test_cases(|case| {
        let streams = Vec::from_iter(case.generate_inputs().iter().map(|clip| clip.stream));
        // `cases_give_the_reference_pixels` checks which cases may be rejected.
        let Some(script) = Script::parse(&case.graph).ok().filter(|script| script.plan(&streams).is_ok()) else {
            return Ok(());
        };
        let bundle = script.emit(&streams, Emit::Bundle).map_err(|error| error.to_string())?;
        Plan::from_bundle(&bundle).map_err(|error| error.to_string())?;
        let mut modules = extract_kernels(&bundle);
        if !modules.is_empty() {
            modules.push(script.emit(&streams, Emit::Spirv).map_err(|error| error.to_string())?);
        }
        modules.retain(|module| seen.lock().unwrap().insert(module.clone()));
        modules.iter().try_for_each(|module| validate_spirv(module))
    });
    println!("{} modules", seen.lock().unwrap().len());
    assert_eq!(report.failure_count, 0, "cases whose SPIR-V is not valid");
}

#[test]
fn bundles_give_the_reference_pixels_on_the_cpu() {
    let context = context_with(|options| options.device = Some("cpu".into()));
    let report = test_cases(|case| {
        let inputs = case.generate_inputs();
        let streams = Vec::from_iter(inputs.iter().map(|clip| clip.stream));
        let actual = Script::parse(&case.graph).and_then(|script| {
            let plan = Plan::from_bundle(&script.emit(&streams, Emit::Bundle)?)?;
            let mut graph = Graph::from_plan(&context, plan.into())?;
            Ok(run_to_end(&context, &mut graph, &Vec::from_iter(&inputs))?.remove(0))
        });
        compare_output(case, &reference::load_or_record(case, &inputs)?, actual)
    });
    assert_eq!(report.failure_count, 0, "cases whose bundles fail");
}
