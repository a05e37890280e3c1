//! Runs every case in `tests/cases/*.jsonl` and compares its pixels with FFmpeg's stored ones.
//!
//! A case must match byte for byte, unless it has both a `check` and a `reason`; see [`case`].
//! `scripts/record FILE` records the references of new and changed cases.
//!
//! | Variable | Effect |
//! |---|---|
//! | `PIXJIT_CASES=formulas/geq/,vignette` | Runs only the cases whose `file/kind/id` contains one of these substrings |
//! | `PIXJIT_DIGESTS=FILE` | Writes each case's name and the CRC-32 of its output to `FILE`, to compare two builds |

#![cfg(all(feature = "compiler", feature = "runtime"))]

mod ahead_of_time;
mod case;
#[path = "../common/mod.rs"]
mod common;
mod compare;
mod reference;
#[cfg(feature = "vulkan")]
mod vulkan;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{env, fs};

use case::Case;
use compare::{Outcome, compare_output};
use pixjit::Context;

/// The results of one test over all selected cases.
struct Report<T> {
    /// The result of each case that passed, by the stem of its file.
    passes: BTreeMap<String, Vec<T>>,
    failure_count: usize,
}

/// Runs `test` on every selected case, continuing after failures, and prints each failure.
fn test_cases<T>(mut test: impl FnMut(&Case) -> Result<T, String>) -> Report<T> {
    let mut report = Report { passes: BTreeMap::new(), failure_count: 0 };
    for case in Case::load_selected() {
        match catch_unwind(AssertUnwindSafe(|| test(&case))).unwrap_or_else(|_| Err("panicked".into())) {
            Ok(pass) => report.passes.entry(case.file).or_default().push(pass),
            Err(error) => {
                println!("FAIL {}: {error}", case.name());
                report.failure_count += 1;
            }
        }
    }
    report
}

fn run_case(context: &Context, case: &Case, inputs: &[common::Clip]) -> pixjit::Result<common::Clip> {
    common::run_on(context, &case.graph, &Vec::from_iter(inputs))
}

#[test]
fn every_case_has_a_reference() {
    let report = test_cases(|case| reference::load_or_record(case, &case.generate_inputs()).map(drop));
    assert_eq!(report.failure_count, 0, "cases without a reference");
}

#[test]
fn cases_give_the_reference_pixels() {
    let contexts = common::open_each_instruction_set();
    contexts.iter().for_each(|context| println!("on {} ({})", context.device().name, context.device().driver));
    let mut digests = String::new();
    let report = test_cases(|case| {
        let inputs = case.generate_inputs();
        let expected = reference::load_or_record(case, &inputs)?;
        let actual = run_case(&contexts[0], case, &inputs);
        let digest = actual.as_ref().map_or("error".into(), |clip| format!("{:08x}", crc32fast::hash(&clip.bytes)));
        digests += &format!("{} {digest}\n", case.name());
        match contexts[1..]
            .iter()
            .find(|context| run_case(context, case, &inputs).as_ref().ok() != actual.as_ref().ok())
        {
            Some(context) => Err(format!("{} differs from the interpreter", context.device().driver)),
            None => compare_output(case, &expected, actual),
        }
    });
    if let Some(path) = env::var_os("PIXJIT_DIGESTS") {
        fs::write(&path, digests).unwrap_or_else(|error| panic!("PIXJIT_DIGESTS={}: {error}", path.display()));
    }
    for (file, outcomes) in &report.passes {
        let [identical, within_tolerance, rejected] = [Outcome::Identical, Outcome::WithinTolerance, Outcome::Rejected]
            .map(|kind| outcomes.iter().filter(|&&outcome| outcome == kind).count());
        let total = outcomes.len();
        println!(
            "{file}: {total} pass: {identical} identical, {within_tolerance} within tolerance, {rejected} rejected"
        );
    }
    assert_eq!(report.failure_count, 0, "cases that fail");
}
