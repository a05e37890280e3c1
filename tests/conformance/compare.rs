//! Compares an output with its reference.

use crate::case::{Case, Check};
use crate::common::Clip;

/// How a case passed.
#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    Identical,
    WithinTolerance,
    Rejected,
}

/// Applies the case's check. The error describes the first mismatch.
pub fn compare_output(case: &Case, expected: &Clip, actual: pixjit::Result<Clip>) -> Result<Outcome, String> {
    let actual = match actual {
        Ok(actual) => actual,
        Err(error) if case.check == Check::SamplesOrRefusal && mentions_slots(&error.to_string()) => {
            return Ok(Outcome::Rejected);
        }
        Err(error) => return Err(error.to_string()),
    };
    let describe = |clip: &Clip| format!("{} frames of {}", clip.frames().len(), clip.stream.picture);
    if describe(&actual) != describe(expected) {
        return Err(format!("{}, expected {}", describe(&actual), describe(expected)));
    }
    if actual.bytes == expected.bytes {
        return Ok(Outcome::Identical);
    }
    let format = expected.stream.picture.format;
    let peak = f64::from(format.peak());
    let is_within_one_step = |expected: f64, actual: f64| {
        let step = if format.is_float() { 1e-6 * expected.abs().clamp(1.0, f64::MAX) } else { 1.0 };
        expected == actual || (expected - actual).abs() <= step || (expected.is_nan() && actual.is_nan())
    };
    for plane in 0..format.planes() {
        let expected = expected.samples(plane, case.margin);
        let actual = actual.samples(plane, case.margin);
        let result = match case.check {
            Check::Exact => compare_samples(&expected, &actual, 0, |a, b| a.to_bits() == b.to_bits()),
            Check::Samples | Check::SamplesOrRefusal => {
                compare_samples(&expected, &actual, expected.len() / 1000, is_within_one_step)
            }
            Check::Noise => compare_statistics(&expected, &actual, peak),
            Check::Psnr => compare_psnr(&expected, &actual, peak, case.min_psnr.expect("the case was validated")),
        };
        result.map_err(|mismatch| format!("plane {plane}: {mismatch}"))?;
    }
    match case.check {
        // Decoding a sample can lose a difference, such as a NaN's signalling bit.
        Check::Exact => Err("the samples are equal, but their bytes differ".into()),
        _ => Ok(Outcome::WithinTolerance),
    }
}

fn mentions_slots(message: &str) -> bool {
    message.split(|c: char| !c.is_alphanumeric()).any(|word| word == "st" || word == "ld")
}

fn compare_samples(
    expected: &[f64],
    actual: &[f64],
    max_mismatches: usize,
    is_match: impl Fn(f64, f64) -> bool,
) -> Result<(), String> {
    let mismatches: Vec<usize> =
        (0..expected.len()).filter(|&index| !is_match(expected[index], actual[index])).collect();
    if mismatches.len() <= max_mismatches {
        return Ok(());
    }
    let index = mismatches[0];
    Err(format!(
        "{} of {} samples differ; sample {index} is {}, expected {}",
        mismatches.len(),
        expected.len(),
        actual[index],
        expected[index]
    ))
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}

fn compare_statistics(expected: &[f64], actual: &[f64], peak: f64) -> Result<(), String> {
    let [expected, actual] = [expected, actual].map(|samples| {
        let average = mean(samples.iter().copied());
        [average, mean(samples.iter().map(|sample| (sample - average).powi(2))).sqrt()]
    });
    if expected.iter().zip(actual).all(|(expected, actual)| (expected - actual).abs() <= 0.03 * peak) {
        return Ok(());
    }
    Err(format!("mean and standard deviation are {actual:.1?}, expected {expected:.1?}"))
}

fn compare_psnr(expected: &[f64], actual: &[f64], peak: f64, min_psnr: f64) -> Result<(), String> {
    let psnr = 10.0 * (peak * peak / mean(expected.iter().zip(actual).map(|(a, b)| (a - b).powi(2)))).log10();
    if psnr >= min_psnr { Ok(()) } else { Err(format!("PSNR is {psnr:.1} dB, expected at least {min_psnr}")) }
}
