//! Running a graph.

use std::ffi::c_char;

use pixjit::{Frame, Graph, Picture, Received, Residence, Result};

use crate::error::{guard_call, guard_call_with_status, pixjit_error, pixjit_status};
use crate::ffi::{self, export_new, free_object, require_non_null, usage_error};
use crate::frame::{pixjit_frame, to_optional_pts};
use crate::stream::{pixjit_planes, pixjit_stream};

/// A filter graph. Its inputs and outputs are numbered from 0.
pub struct pixjit_graph {
    pub(crate) input_count: usize,
    pub(crate) output_count: usize,
    /// The input of `pixjit_graph_configure`; `None` once it has succeeded.
    #[cfg(feature = "compiler")]
    pub(crate) parsed: Option<(pixjit::Context, pixjit::Script)>,
    pub(crate) configured: Option<Graph>,
}

const NOT_CONFIGURED: &str = "the graph is not configured; call pixjit_graph_configure first";

pub(crate) fn require_configured(graph: Option<&mut pixjit_graph>) -> Result<&mut Graph> {
    require_non_null(graph, "graph")?.configured.as_mut().ok_or_else(|| usage_error(NOT_CONFIGURED))
}

pub(crate) fn check_input_count(input_count: usize, expected: usize) -> Result<()> {
    (input_count == expected)
        .ok_or_else(|| usage_error(format!("`input_count` is {input_count}, but the graph has {expected}")))
}

/// Frees a graph and the frames queued in it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pixjit_graph_free(graph: Option<&mut *mut pixjit_graph>) {
    // SAFETY: the header's rule for ownership holds.
    unsafe { free_object(graph) }
}

/// The number of inputs, configured or not; 0 if `graph` is NULL.
#[unsafe(no_mangle)]
pub extern "C" fn pixjit_graph_input_count(graph: Option<&pixjit_graph>) -> usize {
    graph.map_or(0, |graph| graph.input_count)
}

/// The number of outputs, configured or not; 0 if `graph` is NULL.
#[unsafe(no_mangle)]
pub extern "C" fn pixjit_graph_output_count(graph: Option<&pixjit_graph>) -> usize {
    graph.map_or(0, |graph| graph.output_count)
}

/// Fills `stream` with the description of a configured graph's output. After an input has changed, earlier frames may
/// still have another format, size or colour: `pixjit_frame_describe` gives a frame's own.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pixjit_graph_output(
    graph: Option<&pixjit_graph>,
    output: usize,
    stream: *mut pixjit_stream,
    error: Option<&mut *mut pixjit_error>,
) -> pixjit_status {
    guard_call(error, || {
        let outputs =
            require_non_null(graph, "graph")?.configured.as_ref().ok_or_else(|| usage_error(NOT_CONFIGURED))?.outputs();
        let description =
            outputs.get(output).ok_or_else(|| usage_error(format!("the graph has no output {output}")))?;
        // SAFETY: the header's rule for structs holds.
        unsafe { ffi::write_struct(stream, "stream", (*description).into()) }
    })
}

/// Filters one frame synchronously: reads a frame from each of `inputs`, waits, and writes the result to `output`,
/// which may be an input's memory. The graph must have one output, which produces one frame for each input frame.
/// Calls may have `pts` in any order; a graph without inputs generates its frame at `pts`. If the inputs have a new
/// size, the graph is reconfigured, and `output` must have the new output's size.
///
/// A Vulkan device copies the planes. "cpu" accesses them in place, at any alignment. It copies only a frame with a
/// negative stride, an input that the graph holds for a later frame, and an output that overlaps an input or has a
/// formula that can fail. After a cancellation or a timeout, the samples of `output` are unspecified.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pixjit_graph_filter(
    graph: Option<&mut pixjit_graph>,
    inputs: *const pixjit_planes,
    input_count: usize,
    pts: i64,
    output: *const pixjit_planes,
    error: Option<&mut *mut pixjit_error>,
) -> pixjit_status {
    guard_call(error, || {
        let graph = require_configured(graph)?;
        check_input_count(input_count, graph.inputs().len())?;
        // SAFETY: the header's rule for structs holds.
        let (inputs, output) =
            unsafe { (ffi::read_struct_array(inputs, input_count, "inputs")?, ffi::read_struct(output, "output")?) };
        let previous = Vec::from_iter(graph.inputs().iter().map(|stream| stream.picture));
        let resize =
            |(planes, &picture): (&pixjit_planes, _)| Picture { width: planes.width, height: planes.height, ..picture };
        let pictures = Vec::from_iter(inputs.iter().zip(&previous).map(resize));
        let inputs = inputs.iter().zip(&pictures).map(|(planes, &picture)| planes.to_raw_planes(picture));
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        graph.reconfigure(&pictures)?;
        let output = match output.to_raw_planes(graph.outputs()[0].picture) {
            Ok(output) => output,
            Err(error) => return graph.reconfigure(&previous).and(Err(error)),
        };
        let pts = to_optional_pts(pts);
        if let Some(pts) = pts.filter(|_| inputs.is_empty()) {
            graph.seek(pts as f64 * graph.outputs()[0].time_base.to_f64())?;
        }
        let filter = |graph: &mut Graph, frames: &mut [Frame]| {
            frames.iter_mut().for_each(|frame| frame.pts = pts);
            graph.filter(&Vec::from_iter(&*frames)).map(Some)
        };
        // SAFETY: the planes are the caller's own, and the frames go only to the graph.
        unsafe { graph.run_in_place(&inputs, &output, filter) }.map(drop)
    })
}

/// Sends an input its next frame, at `pts` in the input's time base, and submits the work that is then ready.
/// You still own the frame, and may free it at once. It waits only for a kernel's compile, for work that may run
/// long (as a formula with a loop may), or as stated under "Blocking". So submit the signal for the `wait` of
/// `pixjit_context_synchronize` before sending, or from another thread.
///
/// If the frame's format, size or tags differ from the input's, the graph is reconfigured as by
/// `pixjit_graph_reconfigure`; a graph from a bundle returns an error. A tag that the frame leaves unspecified keeps
/// its value, unless the format changes.
#[unsafe(no_mangle)]
pub extern "C" fn pixjit_graph_send(
    graph: Option<&mut pixjit_graph>,
    input: usize,
    frame: Option<&pixjit_frame>,
    pts: i64,
    error: Option<&mut *mut pixjit_error>,
) -> pixjit_status {
    guard_call(error, || {
        let mut frame = require_non_null(frame, "frame")?.0.clone();
        frame.pts = to_optional_pts(pts);
        require_configured(graph)?.send(input, &frame)
    })
}

/// Like `pixjit_graph_send`, for a frame in your `planes` that has the format, size and colour of `stream`. They are
/// copied as for `pixjit_graph_filter`, and are not accessed after the call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pixjit_graph_send_planes(
    graph: Option<&mut pixjit_graph>,
    input: usize,
    stream: *const pixjit_stream,
    planes: *const pixjit_planes,
    pts: i64,
    error: Option<&mut *mut pixjit_error>,
) -> pixjit_status {
    // SAFETY: the header's rules for structs and strings hold, and the planes are the caller's own.
    guard_call(error, || unsafe {
        let picture = pixjit_stream::read_picture(stream)?;
        let planes = ffi::read_struct(planes, "planes")?.to_raw_planes(picture)?;
        require_configured(graph)?.send_planes(input, picture, &planes, to_optional_pts(pts))
    })
}

/// Marks the end of an input, so that the graph outputs the frames that it has buffered.
#[unsafe(no_mangle)]
pub extern "C" fn pixjit_graph_flush(
    graph: Option<&mut pixjit_graph>,
    input: usize,
    error: Option<&mut *mut pixjit_error>,
) -> pixjit_status {
    guard_call(error, || require_configured(graph)?.finish(input))
}

/// Receives an output's next frame, which you then own. Returns `PIXJIT_END` when there are no more frames, and
/// `PIXJIT_AGAIN` when an input needs a frame or a flush; `needed_input`, unless it is NULL, is then set to its
/// index.
///
/// It waits for the device only if a formula can fail at run time, as a loop can, and as `pixjit_graph_send` does.
/// To keep several frames in flight, read each one a few frames after you receive it. After an error in a frame, the
/// next call continues with the next frame.
#[unsafe(no_mangle)]
pub extern "C" fn pixjit_graph_receive(
    graph: Option<&mut pixjit_graph>,
    output: usize,
    frame: Option<&mut *mut pixjit_frame>,
    needed_input: Option<&mut usize>,
    error: Option<&mut *mut pixjit_error>,
) -> pixjit_status {
    guard_call_with_status(error, || {
        let result = require_non_null(frame, "frame")?;
        match require_configured(graph)?.receive(output)? {
            Received::Frame(frame) => {
                export_new(Some(result), "frame", || Ok(pixjit_frame(frame))).map(|()| pixjit_status::PIXJIT_OK)
            }
            Received::Wants(input) => {
                *needed_input.unwrap_or(&mut 0) = input;
                Ok(pixjit_status::PIXJIT_AGAIN)
            }
            Received::Ended => Ok(pixjit_status::PIXJIT_END),
        }
    })
}

/// Supplies `*frame` as the destination of an output's next frame, which `pixjit_graph_receive` then returns. The
/// graph takes ownership and sets `*frame` to NULL, even on failure. Call it before sending the input frames that
/// the output frame depends on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pixjit_graph_provide(
    graph: Option<&mut pixjit_graph>,
    output: usize,
    frame: Option<&mut *mut pixjit_frame>,
    error: Option<&mut *mut pixjit_error>,
) -> pixjit_status {
    guard_call(error, || {
        // SAFETY: the header's rule for ownership holds.
        let frame = require_non_null(unsafe { ffi::take_object(frame) }, "frame")?;
        require_configured(graph)?.provide(output, frame.0)
    })
}

/// Chooses whether an output's frames stay in the device's memory from now on, for sending to another graph.
/// By default they go to the host.
#[unsafe(no_mangle)]
pub extern "C" fn pixjit_graph_keep_on_device(
    graph: Option<&mut pixjit_graph>,
    output: usize,
    on_device: bool,
    error: Option<&mut *mut pixjit_error>,
) -> pixjit_status {
    guard_call(error, || {
        require_configured(graph)?.set_residence(output, if on_device { Residence::Device } else { Residence::Host })
    })
}

/// Sets the parameter `$name` of a configured graph, for the frames computed from now on. Nothing is compiled.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pixjit_graph_set_parameter(
    graph: Option<&mut pixjit_graph>,
    name: *const c_char,
    value: f64,
    error: Option<&mut *mut pixjit_error>,
) -> pixjit_status {
    // SAFETY: the header's rule for strings holds.
    guard_call(error, || require_configured(graph)?.set_parameter(unsafe { ffi::read_str(name, "name") }?, value))
}

/// Waits until the graph's own pipelines have replaced the first tier, as a benchmark should.
#[unsafe(no_mangle)]
pub extern "C" fn pixjit_graph_wait_compiled(
    graph: Option<&mut pixjit_graph>,
    error: Option<&mut *mut pixjit_error>,
) -> pixjit_status {
    guard_call(error, || require_configured(graph)?.wait_compiled())
}
