//! `pixjit check`, `explain` and `devices`.

use pixjit::{Context, DeviceInfo, Picture, PixelFormat, Rational, Script, Stream};

use crate::args::GraphArgs;
use crate::error::{Error, Result, print_line, print_note};
use crate::files::{AudioHandling, Input};
use crate::graph_source::GraphSource;

pub fn check_graph(graph_args: &GraphArgs) -> Result<()> {
    let source = GraphSource::read(graph_args)?;
    let script = source.parse()?;
    let is_described = !graph_args.inputs.is_empty() || !graph_args.raw.is_empty();
    let result =
        if is_described { script.plan(&describe_inputs(graph_args, &script)?).map(drop) } else { script.check() };
    result.map_err(|error| source.annotate_error(error))?;
    print_line(format!("ok: {}, {}", format_count(script.inputs(), "input"), format_count(script.outputs(), "output")))
}

pub fn explain_graph(graph_args: &GraphArgs) -> Result<()> {
    let source = GraphSource::read(graph_args)?;
    let script = source.parse()?;
    print_line(
        script
            .explain(&describe_inputs(graph_args, &script)?)
            .map_err(|error| source.annotate_error(error))?
            .trim_end(),
    )
}

pub fn list_devices() -> Result<()> {
    for device in Context::devices()? {
        let memory = device.memory_bytes >> 20;
        if device.vulkan == (0, 0) {
            print_line(format!("{0}: {0} ({memory} MiB, {1})", device.name, device.driver))?;
            continue;
        }
        let (major, minor) = device.vulkan;
        let kind = format!("{:?}", device.kind).to_lowercase();
        let limitation = match device.lacks {
            Some(feature) => format!(", unusable: it lacks {feature}"),
            None if !device.float64 => ", no f64".into(),
            None => String::new(),
        };
        let DeviceInfo { index, name, driver, .. } = device;
        print_line(format!("{index}: {name} ({kind}, {memory} MiB, {driver}, Vulkan {major}.{minor}{limitation})"))?;
    }
    Ok(())
}

/// The graph's input streams, from `-i` or else `--raw`, for commands that read no frames.
pub fn describe_inputs(graph_args: &GraphArgs, script: &Script) -> Result<Vec<Stream>> {
    if !graph_args.inputs.is_empty() || script.inputs() == 0 {
        check_file_count(script.inputs(), graph_args.inputs.len(), "input", "-i")?;
        return Ok(Input::open_all(graph_args, AudioHandling::Omitted).iter().map(|input| input.info.stream).collect());
    }
    let picture = Picture::new(PixelFormat::Yuv420p, 1920, 1080);
    if graph_args.raw.is_empty() {
        print_note(format!("assuming that the inputs are {picture}; use -i or --raw to specify them"));
    }
    let default_stream = Stream::new(picture, Rational::new(25, 1));
    Ok((0..script.inputs()).map(|input| graph_args.get_raw_stream(input).unwrap_or(default_stream)).collect())
}

/// Fails unless `flag` was given once for each of the graph's `expected` inputs or outputs.
pub fn check_file_count(expected: usize, actual: usize, noun: &str, flag: &str) -> Result<()> {
    if expected == actual {
        return Ok(());
    }
    Err(Error::usage(format!(
        "the graph has {}, but {flag} names {}",
        format_count(expected, noun),
        format_count(actual, "file")
    )))
}

fn format_count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
