//! Times frames through the public API, and compares with other libraries (peers). `docs/performance.md` has the method.

mod chart;
mod cpu;
mod ffmpeg;
mod front_end;
mod headline;
mod latency;
mod measure;
mod survey;

use std::path::PathBuf;

use clap::{Parser, Subcommand};
use measure::{FrameMemory, Job};
use pixjit::{Context, FirstTier, Options, Picture};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Parser)]
struct Args {
    #[command(subcommand)]
    suite: Option<Suite>,
    /// FFmpeg 9, to compare with pixjit.
    #[arg(long, global = true)]
    ffmpeg: Option<PathBuf>,
    /// A Python that has VapourSynth and akarin, to compare with pixjit.
    #[arg(long, global = true)]
    python: Option<PathBuf>,
    /// The device, as for `pixjit run`.
    #[arg(long, global = true)]
    device: Option<String>,
    /// The frame size. A survey takes several.
    #[arg(long, global = true, value_delimiter = ',', default_value = "3840x2160")]
    size: Vec<String>,
    /// Only the jobs whose name contains one of these.
    #[arg(long, global = true, value_delimiter = ',', default_value = "")]
    only: Vec<String>,
    /// Interprets every kernel that the first tier supports.
    #[arg(long, global = true)]
    interpret: bool,
    /// Cargo passes this.
    #[arg(long, global = true, hide = true)]
    bench: bool,
}

#[derive(Subcommand)]
enum Suite {
    /// The headline jobs, each compared with its peers. This is the default.
    Headline {
        /// Where to write a chart of the ratios, as SVG.
        #[arg(long)]
        chart: Option<PathBuf>,
    },
    /// The time from text to SPIR-V, and to a pipeline that is cached.
    FrontEnd {
        /// `benches/peers/time_compilers.cpp`, built, to compare with pixjit.
        #[arg(long)]
        compilers: Option<PathBuf>,
    },
    /// The binary64 operations left for each sample, in the graphs of a file of test cases.
    Binary64 { cases: PathBuf },
    /// The CPU back end beside FFmpeg's own filters.
    Cpu,
    /// The time from a new formula to its frame.
    Latency,
    /// Every filter and format family, ranked by its time relative to the memory bandwidth limit.
    Survey {
        /// Times the graphs of this file of test cases instead.
        #[arg(long)]
        cases: Option<PathBuf>,
    },
    /// Graphs of your own.
    Graphs {
        /// The inputs' pixel format.
        format: String,
        graphs: Vec<String>,
    },
}

impl Args {
    fn make_picture(&self, format: &str, size_index: usize) -> Result<Picture> {
        let (width, height) = self.size[size_index].split_once('x').ok_or("--size must be WIDTHxHEIGHT")?;
        Ok(Picture::new(format.parse()?, width.parse()?, height.parse()?))
    }

    fn is_selected(&self, name: &str) -> bool {
        self.only.iter().any(|part| name.contains(part))
    }
}

fn main() -> Result<()> {
    let args = Args::parse();
    let first_tier = if args.interpret { FirstTier::On } else { FirstTier::Auto };
    let start = std::time::Instant::now();
    let context =
        Context::new(&Options { device: args.device.clone(), first_tier, pool_bytes: 8 << 30, ..Options::default() })?;
    let core_count = std::thread::available_parallelism()?;
    println!("{}, {core_count} cores, opened in {:.0?}\n", context.device().name, start.elapsed());
    match &args.suite {
        None => headline::run_suite(&context, &args, None),
        Some(Suite::Headline { chart }) => headline::run_suite(&context, &args, chart.as_deref()),
        Some(Suite::FrontEnd { compilers }) => front_end::run_suite(&context, compilers.as_deref()),
        Some(Suite::Binary64 { cases }) => survey::count_binary64(&args, cases),
        Some(Suite::Cpu) => cpu::run_suite(&context, &args),
        Some(Suite::Latency) => latency::run_suite(&context, &args),
        Some(Suite::Survey { cases }) => survey::run_suite(&context, &args, cases.as_deref()),
        Some(Suite::Graphs { format, graphs }) => {
            println!("| On the device, µs | Host to host, µs | Graph |\n|--:|--:|---|");
            for graph in graphs {
                let job = Job { graph, picture: args.make_picture(format, 0)? };
                let [device, host] =
                    [FrameMemory::Device, FrameMemory::Pooled].map(|memory| job.time_frames(&context, memory));
                println!("| {:.1} | {:.0} | `{graph}` |", device?, host?);
            }
            Ok(())
        }
    }
}
