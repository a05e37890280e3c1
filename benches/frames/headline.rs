//! The headline jobs, each compared with its peers in the same run.

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;

use pixjit::{Context, DeviceKind, Picture};

use crate::measure::{FrameMemory, Job, run_peer_timer, time_bus_transfer};
use crate::{Args, Result, chart, ffmpeg};

const POINT: &str = "geq='p(X,Y)*0.8+16'";
const VIGNETTE: &str = "geq='p(X,Y)*cos(hypot(X-W/2,Y-H/2)/2500)'";
const PULSE: &str = "geq='p(X,Y)*cos(hypot(X-W/2,Y-H/2)/(2500+T))'";
const WARP: &str = "geq='p(X+10*sin(Y/20),Y+10*cos(X/20))'";
const CHAIN: &str = "geq='p(X,Y)*0.8+16',scale=iw/2:ih/2:flags=lanczos,format=gbrp,\
    geq=r='255*(p(X,Y)/255)^0.9':g='255*(p(X,Y)/255)^0.9':b='255*(p(X,Y)/255)^0.9'";
const PQ: &str = "setparams=color_primaries=bt2020:color_trc=smpte2084:colorspace=bt2020nc,";
const TONEMAP: &str = "setparams=color_primaries=bt2020:color_trc=smpte2084:colorspace=bt2020nc,\
    scale=iw/2:ih/2,tonemap=bt2390,format=yuv420p";
const PLACEBO_SDR: &str = "libplacebo=w=iw/2:h=ih/2:tonemapping=bt.2390:color_primaries=bt709:color_trc=bt709:\
    colorspace=bt709:format=yuv420p";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Peer {
    /// FFmpeg on the job's own graph.
    Geq,
    /// FFmpeg on an equivalent graph. With `on_gpu`, its input frames are already on the GPU.
    Ffmpeg { name: &'static str, on_gpu: bool, graph: &'static str },
    /// A job of `benches/peers/time_vapoursynth.py`.
    VapourSynth(&'static str),
}
use Peer::{Ffmpeg, Geq, VapourSynth};

struct Comparison {
    name: &'static str,
    graph: &'static str,
    /// The pixel format of the input.
    format: &'static str,
    /// The input's width and height are those of `--size` divided by this.
    size_divisor: u32,
    memory: FrameMemory,
    peers: &'static [Peer],
}

impl Comparison {
    /// A job on full-size yuv420p frames that stay on the device.
    const fn new(name: &'static str, graph: &'static str, peers: &'static [Peer]) -> Self {
        Self { name, graph, format: "yuv420p", size_divisor: 1, memory: FrameMemory::Device, peers }
    }

    fn make_job(&self, args: &Args) -> Result<Job<'static>> {
        let full = args.make_picture(self.format, 0)?;
        let picture =
            Picture { width: full.width / self.size_divisor, height: full.height / self.size_divisor, ..full };
        Ok(Job { graph: self.graph, picture })
    }
}

const COMPARISONS: &[Comparison] = &[
    Comparison::new("point formula", POINT, &[VapourSynth("Vulkan Expr")]),
    Comparison::new("vignette", VIGNETTE, &[VapourSynth("akarin vignette")]),
    Comparison::new("vignette that moves", PULSE, &[VapourSynth("akarin vignette")]),
    Comparison::new("bilinear warp", WARP, &[VapourSynth("akarin nearest warp")]),
    Comparison::new(
        "Lanczos to half size",
        "scale=iw/2:ih/2:flags=lanczos",
        &[
            VapourSynth("Vulkan Lanczos down"),
            Ffmpeg {
                name: "libplacebo",
                on_gpu: true,
                graph: "libplacebo=w=iw/2:h=ih/2:downscaler=lanczos:format=yuv420p",
            },
        ],
    ),
    Comparison {
        size_divisor: 2,
        ..Comparison::new(
            "Lanczos from half size",
            "scale=iw*2:ih*2:flags=lanczos",
            &[
                VapourSynth("Vulkan Lanczos up"),
                Ffmpeg {
                    name: "libplacebo",
                    on_gpu: true,
                    graph: "libplacebo=w=iw*2:h=ih*2:upscaler=lanczos:format=yuv420p",
                },
            ],
        )
    },
    Comparison::new(
        "to RGB",
        "format=rgba",
        &[
            VapourSynth("Vulkan to RGB"),
            Ffmpeg { name: "libplacebo", on_gpu: true, graph: "libplacebo=format=rgba:colorspace=gbr:range=pc" },
        ],
    ),
    Comparison::new(
        "13-tap blur",
        "gblur=sigma=2",
        &[
            VapourSynth("Vulkan blur"),
            Ffmpeg { name: "gblur_vulkan", on_gpu: true, graph: "gblur_vulkan=sigma=2:size=13" },
        ],
    ),
    Comparison::new("formula, Lanczos, RGB, formula", CHAIN, &[VapourSynth("Vulkan chain")]),
    Comparison {
        format: "yuv420p10",
        ..Comparison::new(
            "10-bit PQ to SDR at half size",
            TONEMAP,
            &[Ffmpeg { name: "libplacebo", on_gpu: true, graph: PLACEBO_SDR }],
        )
    },
    Comparison {
        memory: FrameMemory::Pooled,
        ..Comparison::new(
            "point formula, host to host",
            POINT,
            &[Geq, VapourSynth("Vulkan Expr round trip"), VapourSynth("CPU Expr")],
        )
    },
    Comparison { memory: FrameMemory::Pooled, ..Comparison::new("vignette, host to host", VIGNETTE, &[Geq]) },
    Comparison { memory: FrameMemory::Pooled, ..Comparison::new("bilinear warp, host to host", WARP, &[Geq]) },
    Comparison {
        memory: FrameMemory::Unregistered,
        ..Comparison::new(
            "point formula, unregistered memory",
            POINT,
            &[Ffmpeg {
                name: "hwupload and hwdownload",
                on_gpu: false,
                graph: "hwupload,hflip_vulkan,hwdownload,format=yuv420p",
            }],
        )
    },
];

/// Returns the microseconds per frame of the VapourSynth script's jobs in `names`.
pub fn time_vapoursynth(args: &Args, size: &str, names: &[&str]) -> Result<HashMap<String, f64>> {
    let Some(python) = args.python.as_ref().filter(|_| !names.is_empty()) else { return Ok(HashMap::new()) };
    Ok(run_peer_timer(Command::new(python).args(["benches/peers/time_vapoursynth.py", size]).args(names))?
        .into_iter()
        .collect())
}

pub fn run_suite(context: &Context, args: &Args, chart: Option<&Path>) -> Result<()> {
    const CONTINUATION_CELLS: &str = "| | |";
    let selected = || COMPARISONS.iter().filter(|comparison| args.is_selected(comparison.name));
    let time_pixjit = |comparison: &Comparison| comparison.make_job(args)?.time_frames(context, comparison.memory);
    // A shared machine slows down for seconds at a time, so each job is timed both before and among its peers.
    let first_times = selected().map(time_pixjit).collect::<Result<Vec<_>>>()?;
    let vapoursynth_name = |peer: &Peer| if let VapourSynth(name) = *peer { Some(name) } else { None };
    let names: Vec<_> = selected().flat_map(|comparison| comparison.peers).filter_map(vapoursynth_name).collect();
    let vapoursynth_times = time_vapoursynth(args, &args.size[0], &names)?;
    let mut bars = Vec::new();
    let mut geq_log_ratios = Vec::new();
    println!("| Job | pixjit, µs | Peer | Peer, µs | Ratio |\n|---|--:|---|--:|--:|");
    for (comparison @ &Comparison { name, graph, peers, .. }, first_time) in selected().zip(first_times) {
        let picture = comparison.make_job(args)?.picture;
        let pixjit_time = time_pixjit(comparison)?.min(first_time);
        let mut leading_cells = format!("| {name} | {pixjit_time:.0} |");
        for &peer in peers {
            let time_ffmpeg = |setup: &str, graph| {
                args.ffmpeg.as_ref().map(|ffmpeg| ffmpeg::time_graph(ffmpeg, picture, 1, setup, graph))
            };
            let (peer_name, peer_time) = match peer {
                Geq => ("FFmpeg geq".into(), time_ffmpeg("", graph)),
                Ffmpeg { name, on_gpu, graph } => {
                    let setup = [if graph == PLACEBO_SDR { PQ } else { "" }, if on_gpu { "hwupload," } else { "" }];
                    (format!("FFmpeg {name}"), time_ffmpeg(&setup.concat(), graph))
                }
                VapourSynth(name) => (format!("VapourSynth {name}"), vapoursynth_times.get(name).copied().map(Ok)),
            };
            let Some(peer_time) = peer_time.transpose()? else { continue };
            let ratio = peer_time / pixjit_time;
            println!("{leading_cells} {peer_name} | {peer_time:.0} | {ratio:.1} |");
            leading_cells = CONTINUATION_CELLS.into();
            bars.push((format!("{name}: {peer_name}"), ratio));
            geq_log_ratios.extend((peer == Geq).then_some(ratio.ln()));
        }
        if leading_cells != CONTINUATION_CELLS {
            println!("{leading_cells} | | |");
        }
    }
    if !geq_log_ratios.is_empty() {
        let mean = geq_log_ratios.iter().sum::<f64>() / geq_log_ratios.len() as f64;
        println!("\nGeometric mean over geq: {:.1}", mean.exp());
    }
    if context.device().kind == DeviceKind::Discrete {
        let bus_time = time_bus_transfer(context, args.make_picture("yuv420p", 0)?)?;
        println!("\nThe bus, both ways at once: {bus_time:.0} µs");
    }
    let title = format!("Times faster than each peer: {}, {}", context.device().name, args.size[0]);
    Ok(chart.map_or(Ok(()), |path| std::fs::write(path, chart::render_svg(&title, &bars)))?)
}
