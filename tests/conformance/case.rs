//! The cases in `tests/cases/*.jsonl`, one JSON object per line.
//!
//! A case allows no difference from its reference by default. Any other `check` needs a `reason`,
//! which is a key of `tests/cases/reasons.json`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use pixjit::{Picture, Rational};
use serde::Deserialize;

use crate::common::{Clip, parse_picture};

/// The explanation of each tolerance, by name.
static REASONS: LazyLock<BTreeMap<String, String>> =
    LazyLock::new(|| serde_json::from_str(&fs::read_to_string("tests/cases/reasons.json").unwrap()).unwrap());

/// A graph, its inputs, and the allowed difference between its output and the reference.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    /// The stem of the file that holds the case.
    #[serde(skip)]
    pub file: String,
    pub id: String,
    kind: String,
    #[serde(rename = "about")]
    _about: Option<String>,
    pub graph: String,
    /// The graph for FFmpeg, where it differs.
    pub reference: Option<String>,
    #[serde(default)]
    pub oracle: Oracle,
    inputs: Inputs,
    pix_fmt: Option<String>,
    size: Option<String>,
    rate: Option<String>,
    frames: Option<usize>,
    pub out_pix_fmt: String,
    #[serde(default)]
    pub check: Check,
    /// Why the output may differ: a key of `tests/cases/reasons.json`.
    reason: Option<String>,
    /// In dB.
    pub min_psnr: Option<f64>,
    /// Pixels at each edge that are not compared.
    #[serde(default)]
    pub margin: usize,
}

/// A count of inputs with the case's own fields, or each input's overrides of them.
#[derive(Deserialize)]
#[serde(untagged)]
enum Inputs {
    Identical(usize),
    Each(Vec<Input>),
}

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Input {
    pix_fmt: Option<String>,
    size: Option<String>,
    rate: Option<String>,
    frames: Option<usize>,
}

/// The program whose output is the reference.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Oracle {
    /// FFmpeg 9.
    #[default]
    Ffmpeg,
    /// An FFmpeg that has zscale.
    Zimg,
}

/// What must hold in every plane.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Check {
    /// The same bytes.
    #[default]
    Exact,
    /// 99.9% of samples are within one code value, or within 1e-6 (relative above 1) in float formats.
    Samples,
    /// The same, or an error that names `st` or `ld`.
    SamplesOrRefusal,
    /// The mean and the standard deviation are within 3% of full scale.
    Noise,
    /// The peak signal-to-noise ratio is at least `min_psnr`.
    Psnr,
}

impl Case {
    fn load_all() -> Vec<Self> {
        let entries = fs::read_dir("tests/cases").expect("tests run from the repository's root");
        let mut files: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
        files.retain(|path| path.extension().is_some_and(|extension| extension == "jsonl"));
        files.sort();
        let mut cases = Vec::new();
        for path in files {
            for (index, line) in fs::read_to_string(&path).unwrap().lines().enumerate() {
                let case =
                    Self::parse(line).unwrap_or_else(|error| panic!("{}:{}: {error}", path.display(), index + 1));
                cases.push(Self { file: path.file_stem().unwrap().to_string_lossy().into(), ..case });
            }
        }
        cases
    }

    /// Parses one line, and rejects a tolerance that is incomplete or has no reason.
    fn parse(line: &str) -> Result<Self, String> {
        let case: Self = serde_json::from_str(line).map_err(|error| error.to_string())?;
        if case.min_psnr.is_some() != (case.check == Check::Psnr) {
            return Err("`min_psnr` and the check `psnr` require each other".into());
        }
        match (case.check, &case.reason) {
            (Check::Exact, None) if case.margin == 0 => Ok(case),
            (Check::Exact, _) => Err("an exact case cannot have a `reason` or a `margin`".into()),
            (_, None) => Err("a check other than `exact` requires a `reason`".into()),
            (_, Some(reason)) if REASONS.contains_key(reason) => Ok(case),
            (_, Some(reason)) => Err(format!("the reason `{reason}` is not in tests/cases/reasons.json")),
        }
    }

    /// Loads every case whose name contains one of the comma-separated substrings in `PIXJIT_CASES`.
    pub fn load_selected() -> Vec<Self> {
        let mut cases = Self::load_all();
        let filter = std::env::var("PIXJIT_CASES").unwrap_or_default();
        cases.retain(|case| filter.split(',').any(|text| case.name().contains(text)));
        assert!(!cases.is_empty(), "no case matches PIXJIT_CASES={filter}");
        cases
    }

    /// `file/kind/id`.
    pub fn name(&self) -> String {
        format!("{}/{}/{}", self.file, self.kind, self.id)
    }

    pub fn generate_inputs(&self) -> Vec<Clip> {
        self.generate_limited_inputs(u32::MAX, usize::MAX)
    }

    /// The inputs, limited to `max_side` pixels in each dimension and to `max_frames` frames.
    pub fn generate_limited_inputs(&self, max_side: u32, max_frames: usize) -> Vec<Clip> {
        let inputs = match &self.inputs {
            Inputs::Identical(count) => vec![Input::default(); *count],
            Inputs::Each(inputs) => inputs.clone(),
        };
        let clip = |(seed, input): (usize, Input)| {
            let format = input.pix_fmt.or(self.pix_fmt.clone())?;
            let size = input.size.or(self.size.clone())?;
            let rate = input.rate.or(self.rate.clone()).unwrap_or("25".into());
            let (num, den) = rate.split_once('/').unwrap_or((&rate, "1"));
            let rate = Rational::new(num.parse().ok()?, den.parse().ok()?);
            let full_size = parse_picture(&format, &size);
            let picture =
                Picture { width: full_size.width.min(max_side), height: full_size.height.min(max_side), ..full_size };
            Some(Clip::waves(picture, input.frames.or(self.frames)?.min(max_frames), seed).at_rate(rate))
        };
        let clips: Option<_> = inputs.into_iter().enumerate().map(clip).collect();
        clips
            .unwrap_or_else(|| panic!("{}: an input needs pix_fmt, size, frames and a rate like \"30/1\"", self.name()))
    }
}

#[test]
fn a_tolerance_requires_a_defined_reason() {
    let parse = |fields: &str| {
        Case::parse(&format!(r#"{{"id":"a","kind":"b","graph":"color","inputs":0,"out_pix_fmt":"gray"{fields}}}"#))
    };
    assert!(parse("").unwrap().check == Check::Exact);
    assert!(parse(r#","check":"noise","reason":"unseeded-random""#).unwrap().check == Check::Noise);
    for (fields, expected) in [
        (r#","check":"samples""#, "requires a `reason`"),
        (r#","check":"samples","reason":"none""#, "`none` is not in"),
        (r#","check":"psnr","reason":"unseeded-random""#, "`min_psnr`"),
        (r#","min_psnr":40"#, "`min_psnr`"),
        (r#","margin":1"#, "an exact case"),
        (r#","reason":"unseeded-random""#, "an exact case"),
    ] {
        assert!(parse(fields).is_err_and(|error| error.contains(expected)), "{fields}");
    }
}

#[test]
fn every_reason_is_used() {
    let used: BTreeSet<_> = Case::load_all().into_iter().filter_map(|case| case.reason).collect();
    assert_eq!(used, REASONS.keys().cloned().collect());
}
