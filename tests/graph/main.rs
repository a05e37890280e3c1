//! Graph text, negotiation, planning and timing. Pixels are compared with FFmpeg's in `conformance`.

#![cfg(feature = "compiler")]

#[path = "../common/mod.rs"]
mod common;
#[cfg(feature = "runtime")]
mod differences;
mod editing;
mod errors;
#[cfg(feature = "runtime")]
mod filters;
#[cfg(feature = "runtime")]
mod large;
mod planning;
#[cfg(feature = "runtime")]
mod timing;

use pixjit::{Plan, Rational, Result, Script, Stream};

/// Streams of 64x36 at 25 frames per second, in these formats.
fn make_streams(formats: &str) -> Vec<Stream> {
    let stream = |format| Stream::new(common::parse_picture(format, "64x36"), Rational::new(25, 1));
    formats.split_whitespace().map(stream).collect()
}

fn plan_graph(graph: &str, formats: &str) -> Result<Plan> {
    Script::parse(graph)?.plan(&make_streams(formats))
}

/// The format and size of each output.
fn describe_outputs(graph: &str, formats: &str) -> String {
    let planned = plan_graph(graph, formats).unwrap_or_else(|error| panic!("{graph}: {error}"));
    planned.outputs().iter().map(|output| output.picture.to_string()).collect::<Vec<_>>().join(", ")
}
