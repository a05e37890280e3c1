//! The manifests `samples/version-N.jsonl`, which describe one sample a line.
//!
//! A sample `NAME` has these files in `samples/version-N/`, both compressed with zlib:
//!
//! | File | Contents |
//! |---|---|
//! | `NAME.bundle.z` | The output of `pixjit compile --emit bundle` |
//! | `NAME.frames.z` | The raw frames from `pixjit run`: all of output 0, then all of output 1, and so on |
//!
//! Frames are compared byte for byte, so a sample's output must not depend on the device's
//! binary32 rounding.

#![cfg_attr(not(all(feature = "compiler", feature = "runtime")), allow(dead_code))]

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::path::PathBuf;

use pixjit::Rational;
use serde::Deserialize;

use crate::common::{Clip, parse_picture};

/// Parameter values by name.
pub type Parameters = BTreeMap<String, f64>;

/// A graph, and what the release that wrote its bundle did with it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sample {
    #[serde(skip)]
    directory: PathBuf,
    name: String,
    #[serde(rename = "about")]
    _about: String,
    pub graph: String,
    /// A module file in the sample's directory that the graph imports, written by `pixjit module`.
    pub module: Option<String>,
    inputs: Vec<Input>,
    #[serde(default)]
    pub parameters: Parameters,
    /// Each output's format, size, clock and colour tags.
    pub outputs: Vec<String>,
    #[serde(default)]
    pub failures: Vec<Failure>,
}

/// A clip from [`Clip::waves`], seeded with the input's index.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Input {
    pix_fmt: String,
    size: String,
    rate: u32,
    frames: usize,
}

/// Parameter values that make one of the graph's run-time checks fail.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Failure {
    /// Overrides of the sample's parameters.
    pub parameters: Parameters,
    /// A substring of the error message.
    pub keyword: String,
    /// The error's byte range in the graph text.
    pub span: Range<usize>,
}

impl Sample {
    /// Loads the samples of every format version.
    pub fn load_all() -> Vec<Self> {
        let mut samples = Vec::new();
        for entry in fs::read_dir("tests/stored/samples").expect("tests run from the repository's root") {
            let path = entry.unwrap().path();
            if path.extension().is_some_and(|extension| extension == "jsonl") {
                for line in fs::read_to_string(&path).unwrap().lines() {
                    let sample = serde_json::from_str(line).unwrap_or_else(|error| panic!("{line}: {error}"));
                    samples.push(Self { directory: path.with_extension(""), ..sample });
                }
            }
        }
        assert!(!samples.is_empty(), "no manifest in tests/stored/samples");
        samples
    }

    /// Whether its bundle has a plan that the CPU back end can run.
    pub fn has_neutral_plan(&self) -> bool {
        !self.directory.ends_with("version-1")
    }

    /// Whether its graph has a template or calls a shader's function.
    pub fn has_shader_code(&self) -> bool {
        self.graph.contains(".module")
    }

    /// The path of its files, without their extensions.
    pub fn label(&self) -> String {
        self.directory.join(&self.name).display().to_string()
    }

    pub fn generate_inputs(&self) -> Vec<Clip> {
        let generate_clip = |(seed, input): (usize, &Input)| {
            Clip::waves(parse_picture(&input.pix_fmt, &input.size), input.frames, seed)
                .at_rate(Rational::new(input.rate, 1))
        };
        self.inputs.iter().enumerate().map(generate_clip).collect()
    }

    pub fn read_file(&self, file_name: &str) -> Vec<u8> {
        fs::read(self.directory.join(file_name)).unwrap_or_else(|error| panic!("{file_name}: {error}"))
    }

    pub fn read_bundle(&self) -> Vec<u8> {
        self.decompress_file("bundle.z")
    }

    pub fn read_frames(&self) -> Vec<u8> {
        self.decompress_file("frames.z")
    }

    fn decompress_file(&self, extension: &str) -> Vec<u8> {
        miniz_oxide::inflate::decompress_to_vec_zlib(&self.read_file(&format!("{}.{extension}", self.name))).unwrap()
    }
}
