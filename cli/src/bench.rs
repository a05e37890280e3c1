//! `pixjit bench`: the medians of a graph's compile times and frame times.

use std::collections::VecDeque;
use std::env;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use pixjit::{Context, DeviceKind, Frame, Graph, Picture, Received, Residence, Stream};

use crate::args::BenchArgs;
use crate::error::{Error, ErrorContext, Result, print_line};
use crate::graph_source::GraphSource;
use crate::{inspect, run};

/// Processes that each time one first frame.
const COLD_SAMPLE_COUNT: usize = 5;
/// How long each of the other metrics is sampled for.
const SAMPLING_DURATION: Duration = Duration::from_millis(500);
/// The maximum number of frames submitted and not yet completed.
const MAX_IN_FLIGHT: usize = 8;
/// Inputs rotate through this many bytes, so that they do not stay in a GPU's cache.
const ROTATION_BYTES: usize = 256 << 20;

pub fn run_benchmark(args: &BenchArgs) -> Result<()> {
    let source = GraphSource::read(&args.graph_args)?;
    let script = source.parse()?;
    let streams = inspect::describe_inputs(&args.graph_args, &script)?;
    let context = Context::new(&args.execution.to_options(&source))?;
    let compile = || run::build_graph(&context, &source, &script, &streams, &args.execution);
    if args.cold_sample {
        return print_line(serde_json::json!(measure_cold_start(&context, &streams, compile)?));
    }

    compile()?.wait_compiled()?;
    let cold_samples = (0..COLD_SAMPLE_COUNT).map(|_| spawn_cold_sample()).collect::<Result<Vec<_>>>()?;
    let frame_time = |residence| {
        let mut generator = FrameGenerator::new(&context, &streams, residence, ROTATION_BYTES)?;
        sample_median(|| generator.measure_frame_time(&mut compile()?))
    };
    let metrics = [
        ("front_end_us", sample_median(|| Ok(context.time_front_end(script.text(), &streams)?))?),
        (
            "cache_hit_us",
            sample_median(|| measure_time(|| Ok(Graph::new(&context, script.text(), &streams)?)).map(|pair| pair.1))?,
        ),
        ("first_frame_us", median(cold_samples.iter().map(|times| times[0]).collect())),
        ("driver_compile_us", median(cold_samples.iter().map(|times| times[1]).collect())),
        ("resident_frame_us", frame_time(Residence::Device)?),
        ("host_frame_us", frame_time(Residence::Host)?),
    ];
    let metrics = metrics.map(|(name, time)| (name, time.as_nanos() as f64 / 1e3));
    if args.json {
        return print_line(serde_json::Value::from_iter(metrics));
    }
    print_line(&context.device().name)?;
    metrics.iter().try_for_each(|(name, time)| {
        print_line(format!("{:16}{time:12.1} µs", name[..name.len() - 3].replace('_', " ")))
    })
}

fn measure_time<T>(operation: impl FnOnce() -> Result<T>) -> Result<(T, Duration)> {
    let started = Instant::now();
    Ok((operation()?, started.elapsed()))
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

fn sample_median(mut time: impl FnMut() -> Result<Duration>) -> Result<Duration> {
    let started = Instant::now();
    let mut times = Vec::new();
    while times.len() < 5 || started.elapsed() < SAMPLING_DURATION {
        times.push(time()?);
    }
    Ok(median(times))
}

/// Drivers cache compiled kernels, so a cold sample needs a new process with the disk caches disabled.
fn spawn_cold_sample() -> Result<[Duration; 2]> {
    let mut command = Command::new(env::current_exe().context("pixjit")?);
    command.args(env::args_os().skip(1)).arg("--cold-sample").stdin(Stdio::null());
    let output = command
        .env("MESA_SHADER_CACHE_DISABLE", "true")
        .env("__GL_SHADER_DISK_CACHE", "0")
        .output()
        .context("pixjit")?;
    serde_json::from_slice(&output.stdout)
        .map_err(|_| Error { report: String::from_utf8_lossy(&output.stderr).into(), status: 1 })
}

/// The times to the first frame and in the driver's compiler, on a context that has run other formulas.
fn measure_cold_start(
    context: &Context,
    streams: &[Stream],
    compile: impl Fn() -> Result<Graph>,
) -> Result<[Duration; 2]> {
    let mut generator = FrameGenerator::new(context, streams, Residence::Device, 0)?;
    let source = if streams.is_empty() { "nullsrc," } else { "" };
    for function in ["sinh", "tanh", "cosh"] {
        let warm_up_graph = format!("{source}geq='{function}(p(Y,X)/300)*N+gcd(X,Y)'");
        let mut graph = Graph::new(context, &warm_up_graph, &streams[..streams.len().min(1)])?;
        graph.set_residence(0, Residence::Device)?;
        generator.submit_frame(&mut graph)?.map(|frame| frame.wait()).transpose()?;
        graph.wait_compiled()?;
    }
    let before = context.statistics().pipelines.time;
    let (mut graph, first_frame) = measure_time(|| {
        let mut graph = compile()?;
        generator.finish_first_frame(&mut graph)?;
        Ok(graph)
    })?;
    graph.wait_compiled()?;
    Ok([first_frame, context.statistics().pipelines.time - before])
}

/// An infinite sequence of frames for each of a graph's inputs.
struct FrameGenerator {
    inputs: Vec<VecDeque<Frame>>,
    residence: Residence,
}

impl FrameGenerator {
    fn new(context: &Context, streams: &[Stream], residence: Residence, bytes: usize) -> Result<Self> {
        let max_count = if context.device().kind == DeviceKind::Cpu { 4 } else { 64 };
        let frames = |picture: Picture| {
            let pattern = generate_pattern(picture);
            let count = bytes.div_ceil(picture.packed_bytes()).clamp(1, max_count);
            let frame = |_| {
                let frame = Frame::from_packed(context, picture, &pattern)?.to(residence)?;
                frame.wait().map(|()| frame)
            };
            (0..count).map(frame).collect::<pixjit::Result<_>>()
        };
        Ok(Self { inputs: streams.iter().map(|stream| frames(stream.picture)).collect::<Result<_, _>>()?, residence })
    }

    /// Starts the first output's next frame, and drops those of the others.
    fn submit_frame(&mut self, graph: &mut Graph) -> Result<Option<Frame>> {
        loop {
            match graph.receive(0)? {
                Received::Frame(frame) => {
                    for output in 1..graph.outputs().len() {
                        graph.receive(output)?;
                    }
                    return Ok(Some(frame));
                }
                Received::Ended => return Ok(None),
                Received::Wants(input) => {
                    self.inputs[input].rotate_left(1);
                    graph.send(input, &self.inputs[input][0])?;
                }
            }
        }
    }

    /// Finishes a new graph's first frame.
    fn finish_first_frame(&mut self, graph: &mut Graph) -> Result<()> {
        (0..graph.outputs().len()).try_for_each(|output| graph.set_residence(output, self.residence))?;
        Ok(self.submit_frame(graph)?.ok_or_else(|| Error::new("the graph produced no frames"))?.wait()?)
    }

    /// The mean time per frame over a batch of frames.
    fn measure_frame_time(&mut self, graph: &mut Graph) -> Result<Duration> {
        let ((), first) = measure_time(|| self.finish_first_frame(graph))?;
        let started = Instant::now();
        let mut count = 0;
        let mut in_flight = VecDeque::new();
        while count < 256 && started.elapsed() < SAMPLING_DURATION / 10 {
            let Some(frame) = self.submit_frame(graph)? else { break };
            count += 1;
            in_flight.push_back(frame);
            if in_flight.len() > MAX_IN_FLIGHT {
                in_flight.pop_front().map(|frame| frame.wait()).transpose()?;
            }
        }
        in_flight.iter().try_for_each(Frame::wait)?;
        Ok(started.elapsed().checked_div(count).unwrap_or(first))
    }
}

/// A frame of varied samples that are all in range.
fn generate_pattern(picture: Picture) -> Vec<u8> {
    let format = picture.format;
    let size = format.sample_bytes() as usize;
    let sample = |index: usize| {
        let level = (index % 251) as f32 / 250.0;
        let code = ((level * format.peak() as f32) as u32) << format.components()[0].shift;
        let bits = match (format.is_float(), size) {
            (true, 4) => level.to_bits(),
            // 0x3C00 is 1 in binary16.
            (true, _) => (level * 0x3C00 as f32) as u32,
            _ if format.is_big_endian() => (code as u16).swap_bytes().into(),
            _ => code,
        };
        bits.to_le_bytes().into_iter().take(size)
    };
    (0..picture.packed_bytes() / size).flat_map(sample).collect()
}
