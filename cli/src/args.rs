//! Command-line arguments.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::error::ErrorKind;
use clap::{Args, CommandFactory, Parser, ValueEnum};
use pixjit::{Faults, FirstTier, LogLevel, Options, Picture, Rational, Stream};

use crate::error::print_note;
use crate::graph_source::GraphSource;

const EXAMPLES: &str = "\
Examples:
  pixjit run -i in.mp4 -o out.mp4 -g \"geq=lum='p(X+10*sin(Y/20+T),Y)':cb='p(X,Y)':cr='p(X,Y)'\"
  pixjit run -i photo.jpg -o small.png -g scale=640:-1:flags=lanczos
  ffmpeg -i in.mp4 -f yuv4mpegpipe - | pixjit run -i - -o - -g @graph.txt | ffplay -";

/// Runs FFmpeg's formulas and filter graphs on a GPU or the CPU.
#[derive(Parser)]
#[command(name = "pixjit", version, after_help = EXAMPLES)]
pub enum Command {
    /// Filter video or pictures
    #[command(after_help = EXAMPLES)]
    Run(RunArgs),
    /// Check a graph for errors; needs no device
    Check(GraphArgs),
    /// Print a graph's passes, formats, conversions and precision; needs no device
    Explain(GraphArgs),
    /// Compile a graph ahead of time; needs no device
    Compile(CompileArgs),
    /// Compile a WGSL template, or functions in WGSL or SPIR-V, to a module file
    Module(ModuleArgs),
    /// Time a graph's compilation and its frames
    Bench(BenchArgs),
    /// List the devices
    Devices,
}

impl Command {
    /// Parses the process's arguments, or exits with a usage error.
    pub fn from_environment() -> Self {
        Self::try_parse().unwrap_or_else(|error| {
            let mut own_arguments = std::env::args_os().take_while(|argument| argument != "--");
            match own_arguments.find(|argument| argument == "-vf" || argument == "-filter_complex") {
                Some(option) => {
                    let message = format!("`{}` is FFmpeg's option; pass the graph with `-g`", option.display());
                    Self::command().error(ErrorKind::UnknownArgument, message).exit()
                }
                None => error.exit(),
            }
        })
    }
}

/// A graph and its inputs.
#[derive(Args)]
pub struct GraphArgs {
    /// The filter graph, as for ffmpeg -filter_complex, or @FILE to read it from a file
    #[arg(short, long)]
    pub graph: String,
    /// A file, a sequence such as in%03d.png, or - for a pipe; one for each of the graph's inputs
    #[arg(short, long = "input", value_name = "FILE", allow_hyphen_values = true)]
    pub inputs: Vec<PathBuf>,
    /// The format of raw inputs, once for all or once for each input; pipes then carry raw frames instead of y4m
    #[arg(long, value_name = "PIX_FMT:WxH[@RATE]", value_parser = parse_raw_stream)]
    pub raw: Vec<Stream>,
    /// The frame rate of PNG and JPEG inputs
    #[arg(long, default_value = "25", value_parser = parse_rate)]
    pub rate: Rational,
    /// A directory to search for templates and imports, before the graph file's and the current one
    #[arg(short = 'I', long = "import-path", value_name = "DIRECTORY")]
    pub import_path: Vec<PathBuf>,
}

impl GraphArgs {
    /// The `--raw` value for the input with this index. The last value also applies to all later inputs.
    pub fn get_raw_stream(&self, input: usize) -> Option<Stream> {
        self.raw.get(input).or(self.raw.last()).copied()
    }
}

#[derive(Args)]
pub struct CompileArgs {
    #[command(flatten)]
    pub graph_args: GraphArgs,
    /// The kind of output
    #[arg(long, value_name = "KIND")]
    pub emit: EmitKind,
    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "FILE", allow_hyphen_values = true)]
    pub output: PathBuf,
    /// The name of a header's graph or bundle in C [default: from the file's name]
    #[arg(long)]
    pub name: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum EmitKind {
    /// The kernels, as one SPIR-V module
    Spirv,
    /// The kernels' bindings and dispatches
    Json,
    /// A C header with both
    C,
    /// The whole graph, for pixjit's runtime
    Bundle,
    /// A C header with the bundle
    CBundle,
    Wgsl,
    Glsl,
    Hlsl,
    Msl,
}

#[derive(Args)]
pub struct ModuleArgs {
    /// The WGSL or SPIR-V
    pub source: PathBuf,
    /// The module file to write
    #[arg(short, long, value_name = "FILE", allow_hyphen_values = true)]
    pub output: PathBuf,
}

#[derive(Args)]
pub struct RunArgs {
    #[command(flatten)]
    pub graph_args: GraphArgs,
    /// A file, a sequence such as out%03d.png, or - for a pipe; one for each of the graph's outputs
    #[arg(short, long = "output", value_name = "FILE", required = true, allow_hyphen_values = true)]
    pub outputs: Vec<PathBuf>,
    /// Stop after this many frames of each output
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub frames: Option<u64>,
    #[command(flatten)]
    pub execution: ExecutionArgs,
    /// Print the caches' hits, misses and times at the end
    #[arg(long)]
    pub stats: bool,
    /// Print each output frame's timestamp, time base, format, size and sample aspect ratio, for scripts/fuzz-graphs
    #[arg(long, hide = true)]
    pub print_frames: bool,
    /// Where to keep compiled pipelines [default: pixjit in your cache directory]
    #[arg(long, value_name = "DIRECTORY")]
    pub cache: Option<PathBuf>,
    /// Keep no compiled pipelines between runs
    #[arg(long, conflicts_with = "cache")]
    pub no_cache: bool,
    /// Options for the ffmpeg that encodes other containers, such as -c:v libx265 -crf 20
    #[arg(last = true, value_name = "FFMPEG OPTIONS")]
    pub encoder_options: Vec<OsString>,
}

#[derive(Args)]
pub struct BenchArgs {
    #[command(flatten)]
    pub graph_args: GraphArgs,
    #[command(flatten)]
    pub execution: ExecutionArgs,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
    /// Print one sample of the cold-start times, which a process can measure only once
    #[arg(long, hide = true)]
    pub cold_sample: bool,
}

/// Options for executing a graph on a device.
#[derive(Args)]
pub struct ExecutionArgs {
    /// Set the graph's parameter $NAME
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = parse_parameter)]
    pub parameters: Vec<(String, f64)>,
    /// cpu, or a Vulkan device's index in `pixjit devices` or part of its name [default: $PIXJIT_DEVICE, or the fastest]
    #[arg(long)]
    device: Option<String>,
    /// The maximum number of threads that compute a frame on the CPU [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Interpret formulas on the device: until their pipelines are ready, always or never
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    first_tier: FirstTierMode,
    /// The maximum memory for the graph's frames and queues, in MiB [default: half of the machine's]
    #[arg(long, value_name = "MIB", value_parser = clap::value_parser!(u32).range(1..))]
    memory_budget: Option<u32>,
    /// The maximum time to compute one frame [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    time_budget: Option<Duration>,
    /// Print the choice of device and the slow steps
    #[arg(short, long)]
    verbose: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum FirstTierMode {
    Auto,
    On,
    Off,
}

impl ExecutionArgs {
    pub fn to_options(&self, source: &GraphSource) -> Options {
        let first_tier = match self.first_tier {
            FirstTierMode::Auto => FirstTier::Auto,
            FirstTierMode::On => FirstTier::On,
            FirstTierMode::Off => FirstTier::Off,
        };
        let verbose = self.verbose;
        let log = move |level, message: &str| {
            if verbose || level != LogLevel::Info {
                print_note(message);
            }
        };
        let library = source.library.clone();
        // For tests: fills recycled buffers with a pattern.
        let faults = std::env::var_os("PIXJIT_POISON").map(|_| Arc::new(Faults::poisoning()));
        Options {
            device: self.device.clone().or_else(|| std::env::var("PIXJIT_DEVICE").ok()),
            thread_count: self.threads.map_or(0, usize::from),
            first_tier,
            library,
            faults,
            log: Some(Arc::new(log)),
            memory_budget: self.memory_budget.map(|mebibytes| (mebibytes as usize).saturating_mul(1 << 20)),
            time_budget: self.time_budget.unwrap_or(Options::default().time_budget),
            ..Options::default()
        }
    }
}

fn parse_raw_stream(text: &str) -> Result<Stream, String> {
    let (picture, frame_rate) = text.split_once('@').unwrap_or((text, "25"));
    let parts = picture.split_once(':').and_then(|(format, size)| {
        let (width, height) = size.split_once(['x', 'X'])?;
        Some((format, width.parse().ok()?, height.parse().ok()?))
    });
    let (format, width, height) =
        parts.ok_or("expected PIX_FMT:WxH[@RATE], such as yuv420p:1920x1080 or rgb24:640x480@30")?;
    let picture = format.parse().map(|format| Picture::new(format, width, height));
    let picture = picture.and_then(|picture| picture.check().map(|()| picture)).map_err(|error| error.to_string())?;
    Ok(Stream::new(picture, parse_rate(frame_rate)?))
}

fn parse_rate(text: &str) -> Result<Rational, String> {
    let decimal = || {
        let (integer, fraction) = text.split_once('.').unwrap_or((text, ""));
        Some(Rational::new(format!("{integer}{fraction}").parse().ok()?, 10u32.checked_pow(fraction.len() as u32)?))
    };
    let rate = crate::files::parse_ratio(text).or_else(decimal).filter(|rate| rate.num > 0);
    rate.ok_or("expected a positive frame rate, such as 25, 29.97 or 30000/1001".into())
}

fn parse_seconds(text: &str) -> Result<Duration, String> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("expected a positive number of seconds, such as 0.5".into())
}

fn parse_parameter(text: &str) -> Result<(String, f64), String> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE, such as gain=1.5")?;
    let value = value.trim().parse().map_err(|_| format!("`{value}` is not a number"))?;
    Ok((name.trim().trim_start_matches('$').into(), value))
}
