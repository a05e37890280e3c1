//! Times FFmpeg's filters on a frame that repeats.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use pixjit::Picture;

use crate::Result;

/// The minimum duration of a run, excluding start-up.
const MIN_SECONDS: f64 = 0.25;

/// Returns the microseconds per frame of `graph`, on inputs that the filters in `setup` have processed once.
pub fn time_graph(ffmpeg: &Path, picture: Picture, input_count: usize, setup: &str, graph: &str) -> Result<f64> {
    let Picture { format, width, height, .. } = picture;
    let on_gpu = setup.contains("hwupload") || graph.contains("hwupload");
    let time_run = |frame_count: u32| {
        let source = |input| {
            format!(
                "testsrc2=s={width}x{height}:r=10000:d=0.0001,format={format},{setup}loop={frame_count}:1,setpts=N[in{input}];"
            )
        };
        let labels: String = (0..input_count).map(|input| format!("[in{input}]")).collect();
        let graph = (0..input_count).map(source).collect::<String>() + &labels + graph;
        let device = if on_gpu { &["-init_hw_device", "vulkan=gpu", "-filter_hw_device", "gpu"][..] } else { &[] };
        let mut command = Command::new(ffmpeg);
        command.args(["-v", "error"]).args(device).args(["-filter_complex", &graph, "-fps_mode", "passthrough"]);
        let start = Instant::now();
        let output = command.args(["-f", "null", "-"]).stdin(Stdio::null()).output()?;
        let error_message = || format!("FFmpeg failed: {}", String::from_utf8_lossy(&output.stderr));
        if output.status.success() { Result::Ok(start.elapsed().as_secs_f64()) } else { Err(error_message().into()) }
    };
    // Opening a GPU takes long and varies, so those runs must be longer.
    let min_seconds = if on_gpu { 4.0 * MIN_SECONDS } else { MIN_SECONDS };
    let mut frame_count = if on_gpu { 400 } else { 8 };
    let start_up = time_run(1)?.min(time_run(1)?);
    loop {
        let elapsed = time_run(1 + frame_count)? - start_up;
        if elapsed >= min_seconds || frame_count >= 100_000 {
            return Ok(elapsed * 1e6 / f64::from(frame_count));
        }
        frame_count = (f64::from(frame_count) * (1.5 * min_seconds / elapsed.max(min_seconds / 20.0))) as u32;
    }
}
