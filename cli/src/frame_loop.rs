//! Moves frames through a graph, with a thread for each file so that reading, filtering and writing overlap.

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread;

use indicatif::{ProgressBar, ProgressStyle};
use pixjit::{Context, Frame, Graph, Picture, Received, Stream};

use crate::conversion::FrameConverter;
use crate::error::{Error, ErrorContext, Result, print_note};
use crate::files::{Input, Output};
use crate::graph_source::GraphSource;

/// A queue between two threads. A writer's queue holds the frames in flight, so it is longer for small frames,
/// to hide the device's latency.
fn create_queue<T>(stream: &Stream) -> (SyncSender<T>, Receiver<T>) {
    sync_channel(((4 << 20) / stream.picture.packed_bytes()).clamp(3, 32))
}

/// Runs the graph until every output has ended or reached `max_frames`. Returns the first output's frame count.
/// An error on any thread ends the process, since the others may be blocked on pipes.
pub fn run_frame_loop(
    context: &Context,
    graph: &mut Graph,
    source: &GraphSource,
    inputs: Vec<Input>,
    outputs: &[Output],
) -> u64 {
    let progress = create_progress_bar(&inputs, outputs[0].max_frames);
    let readers: Vec<_> = inputs.into_iter().map(|input| spawn_reader(context.clone(), input)).collect();
    let frames = thread::scope(|scope| {
        let mut writers = Vec::new();
        for (output, &stream) in outputs.iter().zip(graph.outputs()) {
            let (sender, frames) = create_queue(&stream);
            scope.spawn(move || write_output(output, stream, frames).unwrap_or_else(|error| error.exit()));
            writers.push(Writer { frames: sender, frame_count: 0, max_frames: output.max_frames });
        }
        // Receiving from the output that lags most, even past its `max_frames`, keeps the graph's queues short.
        while writers.iter().any(|writer| writer.frame_count < writer.max_frames)
            && let Some(output) = graph.next_output()
        {
            advance_output(graph, output, &readers, &mut writers[output], source).unwrap_or_else(|error| error.exit());
            progress.set_position(writers[0].frame_count);
        }
        writers[0].frame_count
    });
    progress.finish_and_clear();
    frames
}

struct Writer {
    frames: SyncSender<Frame>,
    frame_count: u64,
    max_frames: u64,
}

/// Sends an output's next frame to its writer, or sends the graph the input frame that it requires.
fn advance_output(
    graph: &mut Graph,
    output: usize,
    readers: &[Receiver<Result<Frame>>],
    writer: &mut Writer,
    source: &GraphSource,
) -> Result<()> {
    let annotate = |error| source.annotate_error(error);
    match graph.receive(output).map_err(annotate)? {
        Received::Frame(frame) if writer.frame_count < writer.max_frames => match writer.frames.send(frame) {
            Ok(()) => writer.frame_count += 1,
            Err(_) => writer.max_frames = writer.frame_count,
        },
        Received::Frame(_) => (),
        Received::Ended => writer.max_frames = writer.frame_count,
        Received::Wants(input) => match readers[input].recv() {
            Ok(frame) => graph.send(input, &frame?).map_err(annotate)?,
            Err(_) => graph.finish(input).map_err(annotate)?,
        },
    }
    Ok(())
}

/// Reads until the input ends or the receiver is dropped. The thread is detached, as a pipe may block forever.
fn spawn_reader(context: Context, mut input: Input) -> Receiver<Result<Frame>> {
    let (sender, frames) = create_queue(&input.info.stream);
    thread::spawn(move || {
        while let Some(frame) = input.read_frame(&context).transpose() {
            let failed = frame.is_err();
            if sender.send(frame).is_err() || failed {
                break;
            }
        }
    });
    frames
}

/// Like ffmpeg, converts every frame to the size and format that the output starts with.
fn write_output(output: &Output, stream: Stream, frames: Receiver<Frame>) -> Result<()> {
    let mut sink = output.open(stream).context(&output.name)?;
    let first = frames.recv().map_err(|_| Error::new(format!("{}: the graph produced no frames", output.name)))?;
    let mut converter = FrameConverter::new(stream);
    let mut has_resized = false;
    for frame in [first].into_iter().chain(frames) {
        let Picture { width, height, .. } = frame.picture();
        let (output_width, output_height) = (stream.picture.width, stream.picture.height);
        if (width, height) != (output_width, output_height) && !std::mem::replace(&mut has_resized, true) {
            let size = format!("{output_width}x{output_height}");
            print_note(format!("{}: frames of {width}x{height} are scaled to the first frame's {size}", output.name));
        }
        let frame = converter.convert(frame)?;
        frame.wait()?;
        if output.print_frames {
            let picture = frame.picture();
            let pts = frame.pts.unwrap_or_default();
            print_note(format!("frame {pts} {} {picture} {}", stream.time_base, picture.pixel_aspect));
        }
        sink.write_frame(&frame).context(&output.name)?;
        if sink.is_complete() {
            break;
        }
    }
    sink.finish().context(&output.name)
}

/// Draws on standard error, if that is a terminal.
fn create_progress_bar(inputs: &[Input], max_frames: u64) -> ProgressBar {
    let length =
        if let [input] = inputs { input.info.frame_count.unwrap_or(u64::MAX) } else { u64::MAX }.min(max_frames);
    let template = match length {
        u64::MAX => "{spinner} {pos} frames, {per_sec:1}",
        _ => "{wide_bar} {pos}/{len} frames, {per_sec:1}, {eta} left",
    };
    ProgressBar::new(length).with_style(ProgressStyle::with_template(template).expect("the template is valid"))
}
