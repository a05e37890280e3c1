//! Times text to SPIR-V, compared with other shader compilers, and text to a cached pipeline.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use pixjit::{Context, Graph, Library, Module, Picture, PixelFormat, Rational, Script, Stream, stages};

use crate::Result;
use crate::measure::{median, run_peer_timer};

/// The formula of `benches/peers/time_compilers.cpp`.
const SIX_TERMS: &str = "geq='p(X,Y)*0.8+X*Y*0.001+X*0.02-Y*0.03+T*4+16'";
/// A bilateral filter on a built-in template, and on one from a module file.
const BUILT_IN_TEMPLATE: &str = "window='exp(-(dx^2+dy^2)/8-(v-c)^2*200)':radius=3";
const USER_TEMPLATE: &str = "template=bilateral:RADIUS=3:weight='exp(-dot(offset,offset)/8-difference^2*200)'";

/// Returns the median microseconds of many calls of `operation`, which receives the call's index.
fn time_median<T>(operation: impl Fn(usize) -> pixjit::Result<T>) -> Result<f64> {
    let time_call = |call| {
        let start = Instant::now();
        operation(call).map(|_| start.elapsed().as_secs_f64() * 1e6)
    };
    Ok(median((0..2001).map(time_call).collect::<pixjit::Result<_>>()?))
}

pub fn run_suite(context: &Context, compilers: Option<&Path>) -> Result<()> {
    let streams = [Stream::new(Picture::new(PixelFormat::Gray, 1920, 1080), Rational::new(25, 1))];
    let library = Library::default();
    library.add("bilateral", Module::compile(include_bytes!("../../examples/modules/bilateral.wgsl"))?.file())?;
    let time_to_spirv = |text| {
        time_median(|_| {
            Ok(stages::lower(&Script::parse_with(text, &library)?.plan(&streams)?).fill().validate().write())
        })
    };
    let baseline = time_to_spirv(SIX_TERMS)?;
    println!("| Job | µs | Over pixjit's six terms |\n|---|--:|--:|");
    let print_row = |name: &str, time: f64| println!("| {name} | {time:.1} | {:.2} |", time / baseline);
    print_row("pixjit, six terms", baseline);
    let peers = compilers.map(|timer| run_peer_timer(&mut Command::new(timer))).transpose()?;
    peers.iter().flatten().for_each(|(name, time)| print_row(name, *time));
    print_row("pixjit, a bilateral filter on a built-in template", time_to_spirv(BUILT_IN_TEMPLATE)?);
    print_row("pixjit, the same on a user's template", time_to_spirv(USER_TEMPLATE)?);

    Graph::new(context, SIX_TERMS, &streams)?.wait_compiled()?;
    print_row("Cache hit, the same text", time_median(|_| Graph::new(context, SIX_TERMS, &streams))?);
    let texts = Vec::from_iter((0..2001).map(|call| SIX_TERMS.replace("0.8", &format!("0.8{call}1"))));
    print_row("Cache hit, a new literal", time_median(|call| Graph::new(context, &texts[call], &streams))?);
    Ok(())
}
