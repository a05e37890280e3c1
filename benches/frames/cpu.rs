//! Compares the CPU back end with FFmpeg's own filters, and times each graph's first frame.

use std::time::Instant;

use pixjit::{Context, Frame, Options, Script};

use crate::measure::{FrameMemory, Job, make_noise, median};
use crate::{Args, Result, ffmpeg};

/// Each job's name and graph. The frames are yuv420p, with alpha for `overlay`.
const JOBS: &[(&str, &str)] = &[
    ("geq: point", "geq='p(X,Y)*0.8+16'"),
    ("geq: gamma", "geq='255*(p(X,Y)/255)^0.45'"),
    ("geq: vignette", "geq='p(X,Y)*cos(hypot(X-W/2,Y-H/2)/2500)'"),
    ("geq: moving vignette", "geq='p(X,Y)*cos(hypot(X-W/2,Y-H/2)/(2500+N))'"),
    ("geq: moving warp", "geq='p(X+9*sin(Y/23+N/25),Y+7*cos(X/19+N/25))'"),
    ("geq: 3x3 edge", "geq='min(255,abs(p(X-1,Y-1)+2*p(X-1,Y)+p(X-1,Y+1)-p(X+1,Y-1)-2*p(X+1,Y)-p(X+1,Y+1)))'"),
    ("gblur, sigma 2", "gblur=sigma=2"),
    ("gblur, sigma 20", "gblur=sigma=20"),
    ("boxblur, radius 2", "boxblur=2"),
    ("boxblur, radius 30", "boxblur=30"),
    ("unsharp", "unsharp"),
    ("median, radius 1", "median=1"),
    ("median, radius 10", "median=10"),
    ("convolution", "convolution='0 -1 0 -1 5 -1 0 -1 0':'1 2 1 2 4 2 1 2 1':'1 2 1 2 4 2 1 2 1'"),
    ("blend", "blend=all_mode=multiply"),
    ("blend with opacity", "blend=all_mode=overlay:all_opacity=0.7"),
    ("overlay", "overlay=100:60"),
];

/// The microseconds from a graph's text to its first frame, in a context that has run only another graph.
fn time_first_frame(job: &Job, options: &Options) -> Result<f64> {
    let context = Context::new(options)?;
    let input = Frame::from_packed(&context, job.picture, &make_noise(job.picture))?;
    Job { graph: "geq='p(X,Y)+X*Y'", ..*job }.create_graph(&context)?.filter(&[&input])?;
    let start = Instant::now();
    let mut graph = job.create_graph(&context)?;
    graph.filter(&vec![&input; graph.inputs().len()])?;
    Ok(start.elapsed().as_secs_f64() * 1e6)
}

pub fn run_suite(context: &Context, args: &Args) -> Result<()> {
    let options = Options { device: args.device.clone(), ..Options::default() };
    println!("| Job | pixjit, µs | FFmpeg, µs | Speed-up | First frame, µs |\n|---|--:|--:|--:|--:|");
    for &(name, graph) in JOBS.iter().filter(|job| args.is_selected(job.0)) {
        let picture = args.make_picture(if name == "overlay" { "yuva420p" } else { "yuv420p" }, 0)?;
        let job = Job { graph, picture };
        let time = job.time_frames(context, FrameMemory::Pooled)?;
        let first_time = median((0..5).map(|_| time_first_frame(&job, &options)).collect::<Result<_>>()?);
        let input_count = Script::parse(graph)?.inputs();
        let time_peer = |path| ffmpeg::time_graph(path, picture, input_count, "", graph);
        let peer_time = args.ffmpeg.as_deref().map(time_peer).transpose()?.unwrap_or(f64::NAN);
        println!("| {name} | {time:.0} | {peer_time:.0} | {:.1} | {first_time:.0} |", peer_time / time);
    }
    Ok(())
}
