//! Every case on a Vulkan device. One test covers both tiers, so that the driver compiles each kernel once.

use pixjit::{DeviceKind, FirstTier};

use crate::common::vulkan_context_with;
use crate::compare::compare_output;
use crate::{reference, run_case, test_cases};

#[test]
fn kernels_match_the_reference_and_the_first_tier_matches_them() {
    let [interpreting, compiling] =
        [FirstTier::On, FirstTier::Off].map(|tier| vulkan_context_with(|options| options.first_tier = tier));
    println!("on {}", compiling.device().name);
    let report = test_cases(|case| {
        let inputs = case.generate_inputs();
        compare_output(case, &reference::load_or_record(case, &inputs)?, run_case(&compiling, case, &inputs))?;

        // A software driver interprets slowly, so it gets smaller inputs if the graph accepts them.
        let small = (interpreting.device().kind == DeviceKind::Cpu).then(|| case.generate_limited_inputs(14, 10));
        let inputs = small.filter(|inputs| run_case(&compiling, case, inputs).is_ok()).unwrap_or(inputs);
        let expected = run_case(&compiling, case, &inputs).ok();
        let interpreted_before = interpreting.statistics().interpreted;
        match (run_case(&interpreting, case, &inputs), expected) {
            (Err(error), Some(_)) => Err(format!("only the first tier fails: {error}")),
            (actual, expected) if actual.as_ref().ok() != expected.as_ref() => Err("the tiers differ".into()),
            _ => Ok(interpreting.statistics().interpreted > interpreted_before),
        }
    });
    for (file, passes) in &report.passes {
        let interpreted_count = passes.iter().filter(|&&was_interpreted| was_interpreted).count();
        println!("{file}: {} pass, {interpreted_count} of them interpreted", passes.len());
    }
    assert_eq!(report.failure_count, 0, "cases that fail");
    let any_interpreted = report.passes.values().flatten().any(|&was_interpreted| was_interpreted);
    assert!(any_interpreted && compiling.statistics().interpreted == 0, "the tiers were not forced");
}
