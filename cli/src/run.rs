//! `pixjit run`: opens the device and the files, and compiles the graph between them.

use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::time::{Duration, Instant};

use pixjit::{Context, Graph, Options, Picture, Script, Stream};

use crate::args::{ExecutionArgs, RunArgs};
use crate::error::{Error, ErrorContext, Result, check_not_interrupted, print_note};
use crate::files::{self, AudioHandling, Input, Output};
use crate::frame_loop::run_frame_loop;
use crate::graph_settings::GraphSettings;
use crate::graph_source::GraphSource;
use crate::inspect::check_file_count;
use crate::timeline;

pub fn run_graph(args: RunArgs) -> Result<()> {
    let started = Instant::now();
    let source = GraphSource::read(&args.graph_args)?;
    let mut script = source.parse()?;
    check_file_count(script.inputs(), args.graph_args.inputs.len(), "input", "-i")?;
    check_file_count(script.outputs(), args.outputs.len(), "output", "-o")?;
    if args.graph_args.inputs.iter().filter(|path| files::is_stdio(path)).count() > 1 {
        return Err(Error::usage("only one input can be standard input"));
    }

    let settings = GraphSettings::new(&script);
    let inputs = Input::open_all(&args.graph_args, AudioHandling::for_run(&args)?);
    let mut inputs = files::unify_colour_spaces(inputs, &args, &settings);
    let streams: Vec<_> = inputs.iter().map(|input| input.info.stream).collect();
    let plan = script.plan(&streams).map_err(|error| source.annotate_error(error))?;
    let durations: Vec<_> = inputs.iter().map(|input| input.info.duration()).collect();
    let timeline = timeline::list_clips(&plan, &durations);
    for clip in &timeline {
        clip.input.into_iter().for_each(|input| inputs[input].extend_still(clip.min_duration()));
    }
    let mut outputs = Output::prepare(&args, &inputs, &timeline, &source.list_files())?;
    for (index, (output, stream)) in outputs.iter_mut().zip(plan.outputs()).enumerate() {
        let picture = Picture { colour: stream.picture.assumed_colour(), ..stream.picture };
        if let Some(mut filters) = output.conversion_filters(picture, &settings) {
            if args.outputs.len() > 1 {
                // Format negotiation would otherwise pass this output's format through `split` to the others.
                filters = format!("format={},{filters}", stream.picture.format);
            }
            script = script.with_output_filters(index, &filters)?;
        }
        if output.is_single_picture() {
            output.max_frames = 1;
            if args.frames != Some(1) && inputs.iter().any(|input| input.info.frame_count != Some(1)) {
                print_note(format!(
                    "{} holds only the first frame; use a pattern such as out%03d.png for all frames",
                    output.name
                ));
            }
        }
        if plan.is_endless(index) && output.is_unbounded_file() {
            let help = "help: add --frames N, or give the source a duration such as d=5";
            return Err(Error::usage(format!("{}: the stream is infinite\n{help}", output.name)));
        }
    }

    let cache_directory = args.cache.clone().or_else(|| Some(dirs::cache_dir()?.join("pixjit")));
    let options =
        Options { cache_folder: cache_directory.filter(|_| !args.no_cache), ..args.execution.to_options(&source) };
    let options = options.for_host_frames(&plan, estimate_frame_count(&inputs, &outputs));
    // Dropping the context would save the pipeline cache a second time.
    let context = ManuallyDrop::new(Context::new(&options)?);
    let mut graph = build_graph(&context, &source, &script, &streams, &args.execution)?;
    let startup_time = started.elapsed();
    let frame_count = run_frame_loop(&context, &mut graph, &source, inputs, &outputs);
    check_not_interrupted()?;
    outputs.into_iter().try_for_each(Output::commit)?;
    context.save_cache();
    if args.stats {
        print_statistics(&context, frame_count, startup_time, started.elapsed()).context("standard error")?;
    }
    Ok(())
}

/// The length of the longest input, limited by `--frames`, if either is known.
fn estimate_frame_count(inputs: &[Input], outputs: &[Output]) -> Option<u64> {
    let input_count = inputs.iter().map(|input| input.total_frame_count().unwrap_or(u64::MAX)).max();
    let output_count = outputs.iter().map(|output| output.max_frames).max();
    input_count.into_iter().chain(output_count).min().filter(|&count| count != u64::MAX)
}

/// Compiles the graph and sets its parameters.
pub fn build_graph(
    context: &Context,
    source: &GraphSource,
    script: &Script,
    inputs: &[Stream],
    execution: &ExecutionArgs,
) -> Result<Graph> {
    let mut graph = Graph::from_script(context, script, inputs).map_err(|error| source.annotate_error(error))?;
    for (name, value) in &execution.parameters {
        graph.set_parameter(name, *value)?;
    }
    match graph.parameters().iter().find(|&name| execution.parameters.iter().all(|(set_name, _)| set_name != name)) {
        Some(name) => Err(Error::new(format!("the parameter `${name}` has no value\nhelp: add --set {name}=VALUE"))),
        None => Ok(graph),
    }
}

fn print_statistics(context: &Context, frame_count: u64, startup_time: Duration, time: Duration) -> io::Result<()> {
    let statistics = context.statistics();
    let mut stderr = io::stderr();
    writeln!(stderr, "device      {}", context.device().name)?;
    writeln!(stderr, "start-up    {startup_time:.3?}")?;
    writeln!(
        stderr,
        "frames      {frame_count} in {time:.3?}, {:.1} a second",
        frame_count as f64 / time.as_secs_f64()
    )?;
    let caches = [("plans", statistics.plans), ("modules", statistics.modules), ("pipelines", statistics.pipelines)];
    for (name, cache) in caches {
        writeln!(stderr, "{name:11} {} hits, {} misses, {:.2?}", cache.hits, cache.misses, cache.time)?;
    }
    let (dispatches, interpreted) = (statistics.dispatches, statistics.interpreted);
    writeln!(stderr, "dispatches  {dispatches} in {} submissions, {interpreted} interpreted", statistics.submissions)?;
    writeln!(stderr, "buffers     {:.1} MiB", statistics.buffer_bytes as f64 / f64::from(1 << 20))
}
