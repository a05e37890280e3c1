//! Parses, configures and changes graphs that are given as text.

use std::ffi::c_char;

use pixjit::{Context, Graph, Result, Script, Stream};

use crate::context::{pixjit_context, pixjit_options, read_options};
use crate::error::{guard_call, pixjit_error, pixjit_status};
use crate::ffi::{self, export_new, read_str, require_non_null, usage_error};
use crate::graph::{check_input_count, pixjit_graph, require_configured};
use crate::stream::pixjit_stream;

/// Like `pixjit_context_new`, for a job whose frames start and end in host memory: `frame_count` frames of the graph
/// `text` with these `inputs`, or a long job if `frame_count` is 0. Unless `options` names a device, it opens "cpu" if
/// that is estimated to finish first. `text` cannot import anything, as the context has no library yet.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pixjit_context_new_for_host_frames(
    options: *const pixjit_options,
    text: *const c_char,
    inputs: *const pixjit_stream,
    input_count: usize,
    frame_count: u64,
    context: Option<&mut *mut pixjit_context>,
    error: Option<&mut *mut pixjit_error>,
) -> pixjit_status {
    guard_call(error, || {
        // SAFETY: the header's rules for arrays, structs and strings hold.
        let (options, text, inputs) =
            unsafe { (read_options(options)?, read_str(text, "text")?, read_streams(inputs, input_count)?) };
        let plan = Script::parse(text)?.plan(&inputs)?;
        let options = options.for_host_frames(&plan, Some(frame_count).filter(|&count| count > 0));
        export_new(context, "context", || Ok(Context::new(&options)?.into()))
    })
}

/// Parses a graph in the syntax of `ffmpeg -filter_complex`. Configure it next.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pixjit_graph_parse(
    context: Option<&pixjit_context>,
    text: *const c_char,
    graph: Option<&mut *mut pixjit_graph>,
    error: Option<&mut *mut pixjit_error>,
) -> pixjit_status {
    guard_call(error, || {
        let context = require_non_null(context, "context")?.context.clone();
        // SAFETY: the header's rule for strings holds.
        let script = Script::parse_with(unsafe { ffi::read_str(text, "text") }?, context.library())?;
        let input_count = script.inputs();
        let output_count = script.outputs();
        export_new(graph, "graph", || {
            Ok(pixjit_graph { input_count, output_count, parsed: Some((context, script)), configured: None })
        })
    })
}

/// Compiles a parsed graph for `inputs`, which describes each of its inputs. It is an error to configure a graph
/// twice: if its inputs change, send the new frames or call `pixjit_graph_reconfigure`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pixjit_graph_configure(
    graph: Option<&mut pixjit_graph>,
    inputs: *const pixjit_stream,
    input_count: usize,
    error: Option<&mut *mut pixjit_error>,
) -> pixjit_status {
    guard_call(error, || {
        let graph = require_non_null(graph, "graph")?;
        let (context, script) = graph.parsed.as_ref().ok_or_else(|| usage_error("the graph is already configured"))?;
        check_input_count(input_count, script.inputs())?;
        // SAFETY: the header's rules for structs and strings hold.
        let inputs = unsafe { read_streams(inputs, input_count) }?;
        graph.configured = Some(Graph::from_script(context, script, &inputs)?);
        graph.parsed = None;
        Ok(())
    })
}

/// Compiles a configured graph again, for inputs with exactly the formats, sizes and tags of `inputs`. Their frame
/// rates and time bases are ignored. `pixjit_graph_send` does so when a frame differs from its input; call this to
/// change several inputs together, to remove a tag, or before `pixjit_graph_filter`. Parameters, frame counts and
/// queued frames are kept, and provided frames that no longer fit are freed. On an error the graph is unchanged.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pixjit_graph_reconfigure(
    graph: Option<&mut pixjit_graph>,
    inputs: *const pixjit_stream,
    input_count: usize,
    error: Option<&mut *mut pixjit_error>,
) -> pixjit_status {
    guard_call(error, || {
        let graph = require_configured(graph)?;
        check_input_count(input_count, graph.inputs().len())?;
        // SAFETY: the header's rules for structs and strings hold.
        let inputs = unsafe { read_streams(inputs, input_count) }?;
        graph.reconfigure(&Vec::from_iter(inputs.iter().map(|input| input.picture)))
    })
}

/// # Safety
/// `inputs` is null or has `input_count` elements, which follow the header's rules.
unsafe fn read_streams(inputs: *const pixjit_stream, input_count: usize) -> Result<Vec<Stream>> {
    // SAFETY: the caller guarantees the structs and their strings.
    unsafe { ffi::read_struct_array(inputs, input_count, "inputs")?.iter().map(|input| input.to_stream()).collect() }
}

/// Changes one option of one filter, such as a formula, for the frames computed from now on. `filter` is named as
/// in the text: "geq" or "geq@name". On an error the graph is unchanged. The span of an error, from this call or
/// from a later frame, is in `value`, or is -1 if the error is elsewhere in the graph.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pixjit_graph_set_option(
    graph: Option<&mut pixjit_graph>,
    filter: *const c_char,
    option: *const c_char,
    value: *const c_char,
    error: Option<&mut *mut pixjit_error>,
) -> pixjit_status {
    guard_call(error, || {
        // SAFETY: the header's rule for strings holds.
        let (filter, option, value) =
            unsafe { (read_str(filter, "filter")?, read_str(option, "option")?, read_str(value, "value")?) };
        require_configured(graph)?.set_option(filter, option, value)
    })
}

/// Replaces the graph with `text`, which must have the same outputs and frame timing. On an error the graph is unchanged.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pixjit_graph_replace(
    graph: Option<&mut pixjit_graph>,
    text: *const c_char,
    error: Option<&mut *mut pixjit_error>,
) -> pixjit_status {
    // SAFETY: the header's rule for strings holds.
    guard_call(error, || require_configured(graph)?.replace(unsafe { ffi::read_str(text, "text") }?))
}
